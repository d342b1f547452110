"""The run-time scenarios of tags, autoscalers and deletion, on an AKS cluster."""

from tests.aks.helpers import CLUSTER, PATIENT, Manifest, pools, writes, written_since
from tests.support.azkube import azkube  # noqa: F401
from tests.support.scenarios import GROUP, kubectl, nodes
from tests.workers.test_rollouts import guarded_pod


def tags(program):
    url = f"{program.arm.endpoint}{CLUSTER}?api-version=2025-08-01"
    return program.arm.send("GET", url)[2]["tags"]


def test_r05_a_policys_tag_is_no_drift_and_r02_all_objects_go_undrained(azkube, programs):  # noqa: F811
    azkube.start_sandbox()
    azkube.sandbox.configure({"policies": {"tags": {"costCenter": "42"}}})
    manifest = Manifest()
    plane = manifest.find("AzureManagedControlPlane")["spec"]
    plane["additionalTags"] = {"team": "blue", "old": "1"}
    told = manifest.run(azkube, "apply", *PATIENT).stderr
    assert "Machines: 4 to add. vCPUs: 8 added, 0 removed." in told
    before, earlier = tags(azkube), writes(azkube)
    assert (before["costCenter"], before.pop("old")) == ("42", "1")
    for _ in range(3):
        again = manifest.run(azkube, "apply", *PATIENT, "-o", "json").json()
        assert (again["changes"], again["machines"], again["objects"]) == ([], [], [])
    assert written_since(azkube, earlier) == []

    plane["additionalTags"] = {"team": "blue", "new": "2"}
    assert manifest.run(azkube, "apply", *PATIENT, "-o", "json").json()["machines"] == []
    assert tags(azkube) == before | {"new": "2"}
    assert not [each for each in written_since(azkube, earlier) if "pool" in each]

    node = nodes(azkube, programs)[0]["metadata"]["name"]
    kubectl(azkube, programs, "create", "--validate=false", "-f", "-", input=guarded_pod(node))
    manifest.run(azkube, "delete", *PATIENT)
    assert azkube.resources() == azkube.items("azureclusteridentities") == []


def test_r10_the_autoscalers_count_stays_and_r01_what_is_gone_is_deleted(aks):
    assert "2 to add. vCPUs: 4 added" in (
        aks("scale", "demo", "--pool", "pool1", "--replicas", 4, *PATIENT).stderr
    )
    manifest = Manifest()
    manifest.find("AzureManagedMachinePool", "pool1")["spec"]["scaling"] = {
        "minSize": 1,
        "maxSize": 9,
    }
    assert manifest.run(aks, "apply", *PATIENT, "-o", "json").json()["machines"] == []
    assert pools(aks)["pool1"]["count"] == 4

    rule = {"path": "managedClusters/demo", "status": 403, "code": "AuthorizationFailed"}
    aks.sandbox.configure({"rules": [rule]})
    aks("delete", "demo", "--yes", "--timeout", "1s", status=1)
    assert len(aks.items("clusters")) == 1
    aks.sandbox.configure({"rules": []})
    aks.arm.delete(GROUP)
    earlier = writes(aks)
    aks("delete", "demo", *PATIENT)
    aks("delete", "demo", *PATIENT)
    assert {method for method, _, _ in writes(aks)[len(earlier) :]} <= {"DELETE"}
    assert aks.resources() == aks.items("clusters") == []
