"""A plan of an unedited AKS cluster asks little, and still sees what others have done."""

from tests.aks.helpers import CLUSTER, Manifest, pools


def test_few_reads_show_drift_and_a_lost_pool_brings_the_checks_back(aks):
    def plan():
        before = len(aks.calls())
        changes = Manifest().run(aks, "plan", "-o", "json").json()["changes"]
        asked = [call["path"].rpartition("/")[2] for call in aks.calls()[before:]]
        return [(each["action"], each["id"].rpartition("/")[2]) for each in changes], asked

    changes, asked = plan()
    assert changes == []
    # The cluster, its group, network and subnet, and the versions on offer.
    assert len(asked) <= 5, asked

    pool = f"{CLUSTER}/agentPools/pool1"
    aks.arm.put(pool, {"properties": pools(aks)["pool1"] | {"count": 3}})
    assert plan()[0] == [("update", "pool1")]

    aks.arm.delete(pool)
    changes, asked = plan()
    assert changes == [("create", "pool1")]
    assert "usages" in asked
