"""The arithmetic of a pool's rollout, the autoscaler's count, and the writes to its scale set."""

import copy
import functools
import itertools
import operator
from dataclasses import replace

import pytest

from azkube.api.azure.cluster import AzureCluster
from azkube.api.azure.machine_pool import AzureMachinePool, PoolRollingUpdate
from azkube.api.cluster import Cluster
from azkube.api.machine_pool import MachinePool
from azkube.arm import bodies
from azkube.arm.alteration import alteration
from azkube.arm.errors import ImmutableChange
from azkube.arm.ledger import Entry
from azkube.arm.scale_sets import identity_patch
from azkube.provider.desired.scale_set import REVISION_TAG, PoolScope, scale_set
from azkube.provider.desired.scope import Scope
from azkube.provider.pools import model
from azkube.provider.pools.rollout import Bounds, Count, Member, doomed, size_wanted, victims
from azkube.provider.unsupported import refused_fields
from tests.provider.clusters import FACTS, manifest
from tests.support.schemas import put_problems
from tests.support.shared import shared

POOL = "AzureMachinePool/demo-mp-0"
ZONES = "MachinePool/demo-mp-0/failureDomains"
A, B = (f"/subscriptions/s/resourceGroups/g/providers/M/userAssignedIdentities/{n}" for n in "ab")
EVERY_FIELD = {
    "vmSize": "Standard_D4s_v3",
    "image": {"marketplace": dict.fromkeys(("publisher", "offer", "sku", "version"), "x")},
    "osDisk/diskSizeGB": 64,
    "dataDisks": [{"nameSuffix": "d", "diskSizeGB": 8}],
    "sshPublicKey": "c3NoLXJzYSBCQkJC",
    "networkInterfaces": [{"subnetName": "control-plane-subnet", "privateIPConfigs": 2}, {}],
    "additionalCapabilities": {"ultraSSDEnabled": True},
    "diagnostics": {"boot": {"storageAccountType": "Disabled"}},
    "securityProfile": {"securityType": "TrustedLaunch", "uefiSettings": {"vTpmEnabled": True}},
    "vmExtensions": [
        {"name": "e", "publisher": "p", "version": "1.0", "protectedSettings": {"k": "hush-hush"}}
    ],
    "disableVMBootstrapExtension": False,
    "terminateNotificationTimeout": 7,
}


def scope_of(edits=None):
    path = shared("upstream", "templates", "cluster-template-machinepool.yaml")
    found = {type(each): each for each in manifest(path, edits)}
    cluster = Scope(found[Cluster], found[AzureCluster], found[AzureCluster].spec.subscription_id)
    return PoolScope(cluster, found[MachinePool], found[AzureMachinePool])


def wanted_for(edits=None):
    scope = scope_of(edits)
    resource = scale_set(scope, FACTS, "bootstrap")
    return resource, bodies.resolve(resource, scope.cluster.owner, {}, ())


def difference(edits, before=None, tamper=lambda live: None):
    resource, old = wanted_for(before)
    entry = Entry(applied=bodies.record(resource, old, None))
    tamper(old)
    return model.difference(*wanted_for(edits), old, entry)


@pytest.mark.parametrize("mode", ["Uniform", "Flexible"])
def test_a_scale_set_with_every_field_fits_microsofts_schema(mode):
    edits = {f"{POOL}/template/{path}": value for path, value in EVERY_FIELD.items()}
    edits |= {f"{POOL}/orchestrationMode": mode, f"{POOL}/zoneBalance": True, ZONES: ["2", "1"]}
    resource, body = wanted_for(edits | {f"{POOL}/template/spotVMOptions": {"maxPrice": "0.5"}})
    body = model.with_data(model.with_capacity(body, "Standard_D4s_v3", 2), "ZGF0YQ==", None)
    assert put_problems(resource.id, "2025-04-01", body) == []
    disks = body["properties"]["virtualMachineProfile"]["storageProfile"]
    assert ["name" in each for each in (disks["osDisk"], *disks["dataDisks"])] == [False] * 2
    assert (body["zones"], body["properties"]["zoneBalance"]) == (["1", "2"], True)
    assert body["properties"]["virtualMachineProfile"]["billingProfile"] == {"maxPrice": 0.5}


@pytest.mark.parametrize("path", EVERY_FIELD)
def test_each_field_of_the_template_reaches_azure_and_makes_a_new_revision(path):
    found = difference({f"{POOL}/template/{path}": EVERY_FIELD[path]})
    assert found.reaches_instances
    assert f"tags.{REVISION_TAG}" in [each.path for each in found.fields]
    assert "hush-hush" not in str(found.fields)


def test_tags_identity_strategy_and_a_further_zone_make_no_new_revision():
    edits = {f"{POOL}/additionalTags": {"a": "b"}, f"{POOL}/identity": "SystemAssigned"}
    edits |= {f"{POOL}/strategy/rollingUpdate/maxSurge": 3, ZONES: ["1", "2"]}
    edits |= {f"{POOL}/template/networkInterfaces": [{"subnetName": "node-subnet"}]}
    found = difference(edits, {ZONES: ["1"]})
    assert [each.path for each in found.fields] == ["tags.a", "zones", "identity"]


@pytest.mark.parametrize(
    ("place", "value", "field"),
    [
        (f"{POOL}/orchestrationMode", "Flexible", "spec.orchestrationMode"),
        (f"{POOL}/template/spotVMOptions", {}, "spec.template.spotVMOptions"),
        (ZONES, ["2"], "spec.failureDomains"),
    ],
)
def test_what_azure_fixes_is_refused_by_name(place, value, field):
    with pytest.raises(ImmutableChange) as raised:
        difference({ZONES: ["1"], place: value}, {ZONES: ["1"]})
    assert raised.value.field.endswith(field)


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        yield path
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from leaves(item, (*path, key))


def test_no_field_that_azure_drops_or_respells_rolls_an_instance_or_is_written_again():
    edits = {f"{POOL}/template/{path}": value for path, value in EVERY_FIELD.items()}
    resource, wanted = wanted_for(edits | {f"{POOL}/template/spotVMOptions": {"maxPrice": "0.5"}})
    entry, aim = Entry(applied=bodies.record(resource, wanted, None)), wanted["tags"][REVISION_TAG]
    for (*parents, key), said in itertools.product(leaves(wanted["properties"]), (None, "other")):
        if said and key in ("orchestrationMode", "priority", "evictionPolicy"):
            continue  # Another value of these is refused by name.
        live = copy.deepcopy(wanted)
        functools.reduce(operator.getitem, parents, live["properties"])[key] = said
        found = model.difference(resource, wanted, live, entry)
        left = model.without(found, model.echoes(resource, wanted, live, entry))
        assert (left.patch, model.held_revision(wanted, live, entry, left)) == ({}, aim), key
        if said is None and "publicKeys" not in parents:  # Keys are compared as one value.
            # As after a kill between the write and the record of its reply.
            assert model.held_revision(wanted, live, entry, found) == aim, key


def test_an_instance_of_a_model_that_somebody_else_changed_is_outdated():
    resource, wanted = wanted_for()
    entry = Entry(applied=bodies.record(resource, wanted, None))
    live = wanted | {"sku": {"name": "Standard_D8s_v3"}}
    found = model.difference(resource, wanted, live, entry)
    assert model.held_revision(wanted, live, entry, found) == ""


def test_an_unknown_system_is_refused_by_name():
    pool = scope_of({f"{POOL}/template/osDisk/osType": "Plan9"}).azure_pool
    assert [each.path for each in refused_fields(pool)] == ["spec.template.osDisk.osType"]


def test_a_foreign_backend_pool_is_no_drift_and_survives_a_change_of_subnet():
    def join(live):
        network = live["properties"]["virtualMachineProfile"]["networkProfile"]
        (address,) = network["networkInterfaceConfigurations"][0]["properties"]["ipConfigurations"]
        address["properties"]["loadBalancerBackendAddressPools"] = [{"id": "theirs"}]

    assert difference(None, tamper=join).fields == ()
    edit = {f"{POOL}/template/networkInterfaces": [{"subnetName": "control-plane-subnet"}]}
    assert "theirs" in str(difference(edit, tamper=join).patch)


def test_a_change_of_identity_leaves_what_others_attached():
    ours = {"type": "UserAssigned", "userAssignedIdentities": {A: {}}}
    live = {"type": "SystemAssigned, UserAssigned", "userAssignedIdentities": {A.upper(): {}}}
    assert identity_patch(ours, live, [ours]) is None
    assert identity_patch(None, live, [ours]) == {"type": "SystemAssigned"}
    both = {"type": "UserAssigned", "userAssignedIdentities": {A: {}, B: {}}}
    assert identity_patch(None, both, [ours])["userAssignedIdentities"] == {A: None, B: {}}


def test_policy_is_suspected_only_of_a_value_that_was_not_sent():
    said = "The value '{}' of parameter 'identity' is not allowed."
    body = {"identity": {"type": "SystemAssigned"}}
    assert alteration(body, said.format("SystemAssigned")) is None
    assert alteration(body, said.format("SystemAssigned, UserAssigned")).sent == (
        '{"type": "SystemAssigned"}'
    )
    assert alteration({"tags": {}}, said.format("SystemAssigned")).sent == ""


def test_every_rollout_ends_within_its_bounds_and_removes_whom_the_plan_names():
    limits = [(1, 0), (0, 1), (2, 1), ("25%", "25%"), (0, "10%"), ("100%", "100%")]
    orders = ("Oldest", "Newest", "Random")
    for old, new, replicas, (surge, down), order in itertools.product(
        range(5), range(4), range(6), limits, orders
    ):
        update = PoolRollingUpdate(max_surge=surge, max_unavailable=down, delete_policy=order)
        bounds = Bounds.of(update, replicas)
        members = [Member(str(n), current=n >= old) for n in range(old + new)]
        planned = {each.name for each in itertools.chain(*doomed(members, bounds))}
        numbers, removed = itertools.count(len(members)), set()
        for _ in range(40):
            more = size_wanted(members, bounds) - len(members)
            members += [Member(str(next(numbers)), available=False) for _ in range(more)]
            going = victims(members, bounds)
            removed |= {each.name for each in going}
            members = [
                replace(m, going=True, available=False) if m in going else m for m in members
            ]
            assert len(members) <= max(old + new, replicas + bounds.surge)
            ready = sum(each.available for each in members)
            assert ready >= min(old + new, replicas - bounds.unavailable)
            # One thing happens at a time, and new instances are the slowest.
            if leaving := next((each for each in members if each.going), None):
                members.remove(leaving)
            elif joining := next((each for each in members if not each.available), None):
                members[members.index(joining)] = replace(joining, available=True)
            elif not (more or going):
                break
        assert [each.current for each in members] == [True] * replicas
        assert removed == planned


def test_no_old_instance_goes_while_the_new_one_is_broken_even_if_all_look_broken():
    members = [Member(name, current=False, available=False) for name in "abc"]
    assert victims([*members, Member("d", available=False)], Bounds(3, 1, 0)) == []


@pytest.mark.parametrize(("order", "first"), [("Oldest", "p-9"), ("Newest", "p-11")])
def test_the_delete_policy_chooses_unless_one_is_marked(order, first):
    members, bounds = [Member(f"p-{n}") for n in (9, 10, 11)], Bounds(2, 1, 0, order)
    assert [each.name for each in victims(members, bounds)] == [first]
    members[1] = replace(members[1], marked=True)
    assert [each.name for each in victims(members, bounds)] == ["p-10"]


@pytest.mark.parametrize(
    ("count", "capacities", "replicas"),
    [
        (Count(7, 7, raising_to=8), [8], 7),
        (Count(7, 7, raising_to=8), [7], 7),
        (Count(7, 7, raising_to=8), [10], 10),
        (Count(7, 8), [5], 5),
        (Count(7, 8, removing=("a",), owed=1), [7, 7], 7),
        (Count(7, 8, removing=("a",), owed=1), [8, 7], 7),
        (Count(7, 8, removing=("a",), owed=1), [7, 10], 10),
        # The autoscaler asked for 10 just before our deletion took one off.
        (Count(7, 8, removing=("a",), owed=1), [9, 9], 10),
    ],
)
def test_the_autoscalers_last_word_is_the_count(count, capacities, replicas):
    for capacity in capacities[:-1]:
        count = count.after(capacity, ["a"])
    assert count.after(capacities[-1], []).replicas == replicas
