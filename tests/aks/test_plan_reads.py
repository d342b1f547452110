"""A plan of an unedited AKS cluster asks little, and still sees what others have done."""

import re

from tests.aks.helpers import CLUSTER, OLD, Manifest, pools
from tests.support.scenarios import OWN_GROUP
from tests.support.shared import shared

NOT_FOR_AKS = (
    "rich",
    "azkube.api.azure.machine",
    "azkube.check.rules.network.balancers",
    "azkube.core.bootstrap",
    "azkube.core.chart_values",
    "azkube.core.default_addons",
    "azkube.core.plane.seats",
    "azkube.core.triage",
    "azkube.provider.aks.pool_moves",
    "azkube.provider.aso",
    "azkube.provider.desired.machine",
    "azkube.runtime.runner",
    "azkube.workload.helm",
)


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


def test_a_plan_imports_nothing_of_other_kinds_of_cluster(aks):
    template = shared("upstream", "templates", "cluster-template-aks.yaml")
    arguments = ("-f", template, "--env-file", shared("upstream", "templates.env"))
    env = OWN_GROUP | OLD | {"PYTHONVERBOSE": "1"}

    done = aks.run("--sandbox", "plan", "--detailed-exitcode", *arguments, env=env)

    imported = set(re.findall(r"(?m)^import '([\w.]+)'", done.stderr))
    assert "azkube.provider.aks.preview" in imported
    assert not [name for name in imported if name.startswith(NOT_FOR_AKS)]
