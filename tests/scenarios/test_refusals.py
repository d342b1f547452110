"""Azure has no room, or a lock or policy forbids: azkube says which, and goes on afterwards."""

import json

import pytest

from tests.support.scenarios import GROUP, of_type

LOCK = "/providers/Microsoft.Authorization/locks/keep"


def create(azkube, *options, status=0):
    small = ("--node-machine-count", "1", "--timeout", "120s", "--yes")
    return azkube("create", "demo", *options, *small, status=status).stderr


def test_a_machine_is_built_once_the_policy_and_the_shortage_are_over(azkube):
    azkube("sandbox", "fault", "policy", "--match", "virtualNetworks")
    errors = create(azkube, status=1)
    assert "RequestDisallowedByPolicy" in errors
    assert "meet the policy assignment azkube-sandbox-deny" in errors

    azkube("sandbox", "fault", "policy", "--clear")
    azkube("sandbox", "fault", "allocation")
    errors = create(azkube, status=1)
    assert "ZonalAllocationFailed" in errors
    assert "choose another zone or size" in errors
    assert "spec.vmSize" in errors

    azkube("sandbox", "fault", "--clear")
    create(azkube)
    assert len(of_type(azkube, "virtualMachines")) == len(of_type(azkube, "disks")) - 1 == 2
    assert {call.get("fault") for call in azkube.calls()} == {None, "policy", "allocation"}


@pytest.mark.parametrize(
    ("flavor", "match", "machines"), [("machinepool", "ScaleSets", 2), ("aks", "pool0", 1)]
)
@pytest.mark.thorough
def test_a_pool_fills_once_there_is_room(azkube, flavor, match, machines):
    azkube("sandbox", "fault", "allocation", "--match", match)
    errors = create(azkube, "--flavor", flavor, status=1)
    assert "AllocationFailed: Allocation failed." in errors
    assert "choose another" in errors

    azkube("sandbox", "fault", "--clear")
    create(azkube, "--flavor", flavor)
    instances = [azkube.arm.get(id) for id in of_type(azkube, "virtualMachines")]
    states = [each["properties"]["provisioningState"] for each in instances]
    assert states == ["Succeeded"] * machines


def test_a_locked_delete_names_the_lock_and_loses_no_state(built):
    resources, ca = built.resources(), built("kubeconfig", "demo").stdout
    built.arm.put(GROUP + LOCK, {"properties": {"level": "CanNotDelete"}})

    assert GROUP + LOCK in built("delete", "demo", "--yes", status=1).stderr
    workers = json.dumps(built.items("machinedeployments")[0])
    assert GROUP + LOCK in built("delete", "-f", "-", "--yes", input=workers, status=1).stderr
    for each in built.items("clusters") + built.items("machines"):
        assert "deletionTimestamp" not in each["metadata"]
    built.arm.delete(GROUP + LOCK)

    built("sandbox", "fault", "lock")  # Which no list shows, so the deletion begins.
    errors = built("delete", "demo", "--yes", "--timeout", "60s", status=1).stderr
    assert f"remove the lock on {GROUP}" in errors
    assert "az lock list --resource-group demo" in errors
    assert built.resources() == resources
    assert built("kubeconfig", "demo").stdout == ca

    built("sandbox", "fault", "--clear")
    built("delete", "demo", "--yes")
    assert built.resources() == []


def test_a_lock_binds_what_is_beneath_it_and_keeps_what_is_above(azkube):
    arm, here = azkube.arm, {"location": "eastus"}
    one, other = (f"{GROUP}/providers/Microsoft.Network/routeTables/{n}" for n in ("a", "ab"))
    for id in (GROUP, one, other):
        arm.put(id, here)

    def refused():
        tried = [("PUT", one), ("PUT", f"{one}/routes/r"), ("PUT", other), ("DELETE", GROUP)]
        route = {"properties": {"addressPrefix": "10.0.0.0/8", "nextHopType": "None"}}
        replies = [arm.send(m, arm.url(id), route if "/r" in id[-2:] else here) for m, id in tried]
        return [(reply[2] or {}).get("error", {}).get("code") == "ScopeLocked" for reply in replies]

    for level, expected in (("ReadOnly", [1, 1, 0, 1]), ("CanNotDelete", [0, 0, 0, 1])):
        arm.put(one + LOCK, {"properties": {"level": level}})
        assert refused() == expected
    listed = arm.get(GROUP + LOCK.removesuffix("/keep"))["value"]
    assert [lock["id"] for lock in listed] == [one + LOCK]
    assert arm.send("PUT", arm.url(one + LOCK), {"properties": {"level": "x"}})[0] == 400
    arm.delete(one + LOCK)

    azkube("sandbox", "fault", "read-only-lock", "--match", "routeTables/ab")
    assert refused() == [0, 0, 1, 1]
    azkube("sandbox", "fault", "--clear")
    azkube("sandbox", "fault", "lock")
    status, _, reply = arm.send("DELETE", arm.url(one))
    assert status == 409
    assert f"are locked: '{GROUP}'." in reply["error"]["message"]
