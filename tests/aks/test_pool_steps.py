"""What is sent for a node pool, given what Azure holds."""

import pytest

from azkube.api.azure.managed_control_plane import AzureManagedControlPlane
from azkube.api.azure.managed_pool import AzureManagedMachinePool
from azkube.api.cluster import Cluster
from azkube.api.defaults import with_defaults
from azkube.api.errors import UserError
from azkube.api.machine_pool import MachinePool
from azkube.arm import bodies
from azkube.arm.errors import ImmutableChange
from azkube.arm.ledger import Entry
from azkube.arm.survey import decide
from azkube.operations.aks_upgrade import AksLadder
from azkube.provider.aks import versions
from azkube.provider.aks.pool_preview import pool_changes
from azkube.provider.aks.pool_steps import STATED, Pool
from azkube.provider.aks.scope import AksScope
from azkube.provider.unsupported import refused_fields

META = {"name": "demo", "namespace": "default", "annotations": {"azkube.io/cluster-id": "1"}}


def pool(replicas=4, version="v1.33.2", **spec):
    plane = {
        "version": version,
        "location": "westus",
        "resourceGroupName": "demo",
        "identityRef": {"name": "me"},
    }
    scope = AksScope.of(
        Cluster.from_json({"metadata": META, "spec": {}}),
        with_defaults(AzureManagedControlPlane.from_json({"metadata": META, "spec": plane})),
        "00000000-0000-0000-0000-000000000001",
    )
    reference = {"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "Pool", "name": "demo"}
    machine = {"clusterName": "demo", "bootstrap": {"dataSecretName": ""}, "version": version}
    template = {"spec": machine | {"infrastructureRef": reference}}
    owner = {"clusterName": "demo", "replicas": replicas, "template": template}
    spec = {"name": "main", "mode": "System", "sku": "Standard_D2s_v3"} | spec
    return Pool(
        scope,
        AzureManagedMachinePool.from_json({"metadata": META, "spec": spec}),
        MachinePool.from_json({"metadata": META, "spec": owner}),
    )


def made(wanted):
    return bodies.resolve(wanted.steps(None, None, None)[0], wanted.scope.owner, {}, ())


def live(original=None, **properties):
    return {"properties": made(original or pool())["properties"] | properties}


def difference(wanted, held, original=None):
    (step,) = wanted.steps(None, held, None)
    body = bodies.resolve(step, wanted.scope.owner, {}, ())
    return decide(step, body, held, Entry(applied=made(original or pool()))).diff


def test_r15_a_pool_that_aks_moved_past_its_manifest_is_never_sent_a_lower_version():
    held = live(orchestratorVersion="1.33.7", currentOrchestratorVersion="1.33.7")
    assert difference(pool(), held).fields == []
    assert difference(pool(5), held).merged["properties"]["orchestratorVersion"] == "1.33.7"


def test_r15_a_new_pool_follows_a_control_plane_that_aks_has_moved():
    (step,) = pool().steps({"properties": {"currentKubernetesVersion": "1.33.7"}}, None, None)
    assert step.body["properties"]["orchestratorVersion"] == "1.33.7"


@pytest.mark.parametrize(
    ("wanted", "running", "rises"),
    [("v1.33", "1.33.9", False), ("v1.33.10", "1.33.9", True), ("1.34", "1.33.9", True)],
)
def test_versions_are_compared_as_numbers_and_a_minor_is_all_its_patches(wanted, running, rises):
    assert versions.rises(wanted, running) is rises


def test_r16_scaling_changes_the_count_alone_and_keeps_what_the_manifest_cannot_say():
    found = difference(pool(5), live(osSKU="AzureLinux", nodeImageVersion="old"))
    assert [each.path for each in found.fields] == ["properties.count"]
    assert found.merged == live(osSKU="AzureLinux", count=5)


def test_r16_an_empty_offer_is_never_printed_as_a_list():
    with pytest.raises(UserError, match="no later version is on offer"):
        AksLadder("demo", "1.20.9", "1.20.9", False, []).resolve("1.21")
    assert "`azkube upgrade demo`" in versions.way_up("demo", [])


def test_r10_the_count_that_the_autoscaler_chose_is_sent_back_as_it_is():
    before = pool(2, scaling={"minSize": 1, "maxSize": 9})
    found = difference(
        pool(2, scaling={"minSize": 1, "maxSize": 10}), live(before, count=7), before
    )
    assert [each.path for each in found.fields] == ["properties.maxCount"]
    assert found.merged["properties"]["count"] == 7


def test_dropped_labels_and_taints_are_sent_as_empty():
    taint = {"key": "a", "value": "b", "effect": "NoSchedule"}
    before = pool(nodeLabels={"a": "b"}, taints=[taint])
    sent = difference(pool(), live(before), before).merged["properties"]
    assert (sent["nodeLabels"], sent["nodeTaints"]) == ({}, [])


def test_r17_a_pool_made_anew_keeps_its_version_and_what_the_manifest_cannot_say():
    held = live(osSKU="AzureLinux", currentOrchestratorVersion="1.33.7")
    steps = pool(sku="Standard_D4s_v3").steps(None, held, None)
    assert [step.id.name == "main" for step in steps] == [False, True]
    for sent in (step.body["properties"] for step in steps):
        kept = (sent["mode"], sent["osSKU"], sent["orchestratorVersion"])
        assert kept == ("System", "AzureLinux", "1.33.7")


def test_a_resize_undone_while_the_pool_is_being_deleted_keeps_what_it_had():
    had = {"osSKU": "AzureLinux", "currentOrchestratorVersion": "1.33.7", "count": 7}
    had["nodeLabels"] = {"team": "pay"}
    wanted = pool(scaling={"minSize": 1, "maxSize": 9})
    going = live(wanted, provisioningState="Deleting", **had)
    (step,) = wanted.steps(None, going, live(wanted, vmSize="Standard_D4s_v3", **had))
    sent = bodies.with_carried(step.body, step.carried)["properties"]
    kept = [sent[key] for key in ("vmSize", "osSKU", "orchestratorVersion", "count", "nodeLabels")]
    assert kept == ["Standard_D2s_v3", "AzureLinux", "1.33.7", 7, {"team": "pay"}]


def test_a_resize_undone_too_late_is_planned_as_a_replacement():
    wanted = pool()
    held = {
        wanted.id: live(wanted, provisioningState="Deleting"),
        wanted.stand_in_id: live(wanted, vmSize="Standard_D4s_v3"),
    }
    planned = [(each.action, each.id) for each in pool_changes(wanted, None, held)]
    assert planned == [("replace", wanted.id), ("delete", wanted.stand_in_id)]


def test_what_cannot_change_or_be_honoured_is_refused_by_name():
    with pytest.raises(ImmutableChange, match="maxPods"):
        difference(pool(maxPods=50), live(maxPods=30))
    (refusal,) = refused_fields(pool(asoManagedClustersAgentPoolPatches=["[]"]).managed)
    assert refusal.path == "spec.asoManagedClustersAgentPoolPatches[0]"


def test_sysctls_are_spelled_as_arm_has_them():
    sysctls = {"netIpv4TCPTwReuse": True, "netIpv4IPLocalPortRange": "32000 60000"}
    sent = made(pool(linuxOSConfig={"sysctls": sysctls}))["properties"]["linuxOSConfig"]
    assert set(sent["sysctls"]) == {"netIpv4TcpTwReuse", "netIpv4IpLocalPortRange"}


def test_failure_domains_may_only_repeat_the_zones():
    wanted = pool(availabilityZones=["2", "1"])
    wanted.machine_pool.spec.failure_domains = ["1", "2"]
    assert made(wanted)["properties"]["availabilityZones"] == ["2", "1"]
    wanted.managed.spec.availability_zones = []
    with pytest.raises(UserError) as refused:
        made(wanted)
    assert refused.value.field == "MachinePool/demo spec.failureDomains"


@pytest.mark.parametrize("sku", ["Standard_D2s_v3", "Standard_D4s_v3"])
def test_a_fixed_field_cannot_be_removed_unless_the_pool_is_another(sku):
    before, after = pool(maxPods=50, enableFIPS=False), pool(sku=sku)
    after.managed.metadata.annotations[STATED] = before.stated(None)
    with pytest.raises(UserError) as refused:
        after.steps(None, live(before), None)
    assert refused.value.field == "AzureManagedMachinePool/demo spec.maxPods"
    after.managed.spec.name = "other"
    assert after.steps(None, live(before), None)


def test_an_autoscaler_that_azkube_did_not_turn_on_is_not_turned_off():
    with pytest.raises(UserError) as refused:
        pool().steps(None, live(enableAutoScaling=True, minCount=1, maxCount=9), None)
    assert "scaling: {minSize: 1, maxSize: 9}" in refused.value.fix


def test_a_spot_pool_that_was_built_elsewhere_is_made_anew_as_one():
    aks_own = "kubernetes.azure.com/scalesetpriority"
    held = live(scaleSetPriority="Spot", nodeLabels={aks_own: "spot", "team": "pay"})
    for step in pool(sku="Standard_D4s_v3", nodeLabels={"a": "b"}).steps(None, held, None):
        sent = bodies.with_carried(step.body, step.carried)["properties"]
        assert (sent["scaleSetPriority"], sent["nodeLabels"]) == ("Spot", {"a": "b", "team": "pay"})
