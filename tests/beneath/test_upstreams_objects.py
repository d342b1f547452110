"""Objects in the shapes that upstream's real controllers and webhooks leave them in."""

import pytest

from azkube.api.cluster import Cluster
from azkube.api.kinds import from_json, model_for
from azkube.api.pools import REVISION
from azkube.api.round_trip import convert
from azkube.core.projection import project
from azkube.operations.beneath import chart_notes
from azkube.operations.listing import row
from azkube.operations.tree import State, cluster_tree, state_of
from azkube.runtime.objects import Objects
from azkube.store.protocol import Key

LABELS = {"cluster.x-k8s.io/cluster-name": "demo"}


def made(kind, name="demo", owner=None, **rest):
    metadata = {"name": name, "namespace": "default", "uid": kind, "generation": 1}
    metadata["labels"] = dict(LABELS)
    if owner:
        reference = {"apiVersion": model_for(owner).api_version(), "kind": owner, "name": "demo"}
        metadata["ownerReferences"] = [reference | {"uid": owner}]
    return {"apiVersion": model_for(kind).api_version(), "kind": kind, "metadata": metadata, **rest}


def said(type, status, reason):
    return {"conditions": [{"type": type, "status": status, "reason": reason}]}


AVAILABLE = made("Cluster", status=said("Available", "True", "Available"))


def pool(wanted=2, **status):
    config = {"apiGroup": "bootstrap.cluster.x-k8s.io", "kind": "KubeadmConfig", "name": "demo"}
    machines = config | {"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "AzureMachinePool"}
    spec = {"clusterName": "demo", "bootstrap": {"configRef": config}, "version": "v1.34.3"}
    template = {"spec": spec | {"infrastructureRef": machines}}
    status |= said("Paused", "False", "NotPaused") | {"observedGeneration": 1}
    spec = {"clusterName": "demo", "replicas": wanted, "template": template}
    return made("MachinePool", spec=spec, status=status)


@pytest.mark.parametrize("kind", ["KubeadmConfigTemplate", "KubeadmControlPlaneTemplate"])
def test_a_template_without_a_spec_is_an_empty_one(kind):
    empty = made(kind, spec={"template": {}})
    assert from_json(made(kind)).to_json() == from_json(empty).to_json() == empty
    older = model_for(kind).api_version().replace("v1beta2", "v1beta1")
    assert convert(made(kind), older)["apiVersion"] == older


def test_the_tree_has_the_groups_that_are_only_available():
    cluster = made("Cluster", status=said("Available", "False", "NotAvailable"))
    members = [
        made("KubeadmControlPlane", owner="Cluster", status=said("Available", "True", "Available")),
        made("MachineDeployment", owner="Cluster", status=said("Available", "False", "TooFew")),
        made("MachineSet", owner="MachineDeployment", status=said("Paused", "False", "NotPaused")),
        made("Machine", owner="MachineSet", status=said("Ready", "True", "Ready")),
    ]
    tree = cluster_tree(cluster, iter([cluster, *members]))
    assert [(each.key.kind, each.reason, len(each.children)) for each in tree.walk()] == [
        ("Cluster", "NotAvailable", 2),
        ("KubeadmControlPlane", "Available", 0),
        ("MachineDeployment", "TooFew", 1),
        ("Machine", "Ready", 0),
    ]
    assert row(cluster)["STATUS"] == "NotAvailable"


@pytest.mark.parametrize(
    ("body", "state"),
    [
        (pool(phase="Running", replicas=2, readyReplicas=2), State.READY),
        (pool(0, phase="Running"), State.READY),
        (pool(0, phase="Provisioning"), State.WAITING),
        (pool(phase="Running", replicas=2, readyReplicas=1), State.WAITING),
        (pool(phase="ScalingDown", replicas=3, readyReplicas=2), State.WAITING),
    ],
)
def test_a_cluster_waits_for_a_pool_by_its_counts(body, state):
    assert state_of(body) is state
    assert cluster_tree(AVAILABLE, [body]).state is state


@pytest.mark.parametrize(
    ("kind", "owner", "state"),
    [
        ("AzureManagedControlPlane", "Cluster", State.WAITING),
        ("AzureManagedMachinePool", "MachinePool", State.WAITING),
        ("KubeadmConfig", "MachinePool", State.READY),  # On AKS nothing needs its data.
    ],
)
def test_an_available_cluster_is_not_ready_during_an_upgrade(kind, owner, state):
    part = made(kind, owner=owner, status=said("Ready", "False", "Updating"))
    running = pool(phase="Running", replicas=2, readyReplicas=2)
    assert cluster_tree(AVAILABLE, [running, part]).state is state


@pytest.mark.parametrize("is_beneath", [True, False])
async def test_a_plan_gives_upstreams_bootstrap_data_no_revision(is_beneath):
    """With one, it would announce the replacement of every instance."""
    cluster = made("Cluster", spec={"paused": False})
    bodies = [cluster, pool(), made("KubeadmConfig"), made("Secret")]
    async with Objects.scratch(list(map(from_json, bodies))) as scratch:
        await project(scratch, Cluster.from_json(cluster), is_beneath=is_beneath)
        secret = scratch.body(Key("Secret", "default", "demo"))
    assert (REVISION in secret["metadata"].get("annotations", {})) is not is_beneath


def test_charts_that_nothing_has_installed_are_told_of():
    spec = {"clusterSelector": {"matchLabels": LABELS}, "chartName": "cni", "repoURL": "oci://x"}
    cluster, chart = made("Cluster", spec={}), made("HelmChartProxy", spec=spec)

    def notes(*bodies):
        return chart_notes([Key.of(cluster)], {Key.of(each): each for each in (cluster, *bodies)})

    assert "--addon helm" in notes(chart)[0]
    assert notes() == notes(chart, made("HelmReleaseProxy", spec={})) == []
