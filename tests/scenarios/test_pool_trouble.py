"""Pools whose instances are slow, stopped or evicted, and an autoscaler that writes with us."""

import os

import pytest

from tests.support.pool_cluster import PoolCluster, pool_of
from tests.support.scenarios import is_ready, nodes, of_type, wait_until

THROTTLE = {"status": 429, "code": "TooManyRequests", "headers": {"Retry-After": 1}}


def plan(cluster, *options):
    return cluster.azkube("plan", "-f", cluster.write(), *options, status=None)


def instances(cluster, pool):
    """The id of each, by its Machine's name."""
    machines = cluster.stored("Machine").items()
    own = {name: each for name, each in machines if name.startswith(f"{pool}-")}
    return {name: each["spec"]["providerID"].removeprefix("azure://") for name, each in own.items()}


def act(azkube, vm, action):
    status, _, reply = azkube.arm.send("POST", azkube.arm.url(f"{vm}/{action}"), None)
    assert status < 300, reply


@pytest.mark.long
def test_r07_r12_a_slow_scale_up_is_one_write_and_only_dead_instances_are_replaced(
    azkube, programs
):
    """For R07's full size, set POOL_SIZE=50."""
    cluster = PoolCluster(azkube, sized=["uniform", "flex"], life="15m")
    for pool, mode, policy in (
        ("uniform", "Uniform", "Delete"),
        ("flex", "Flexible", "Deallocate"),
    ):
        cluster.find("MachinePool", pool)["spec"]["replicas"] = 2
        spec = cluster.find("AzureMachinePool", pool)["spec"]
        spec["orchestrationMode"] = mode
        spec["template"]["spotVMOptions"] = {"evictionPolicy": policy}
    cluster.apply()

    size, earlier = int(os.environ.get("POOL_SIZE", "12")), len(azkube.calls())
    written = len(azkube.writes())
    azkube.sandbox.configure({"scaleSets": {"uniform": {"seconds": 600}}})
    cluster.find("MachinePool", "uniform")["spec"]["replicas"] = size
    cluster.apply("--skip-checks")
    assert len(cluster.joined()["uniform"]) == size
    read = [c for c in azkube.calls()[earlier:] if "/userAssignedIdentities/" in c["path"]]
    assert len(read) < 20
    cluster.apply("--skip-checks")
    assert [(c["method"], pool_of(c["path"])) for c in azkube.writes()[written:]] == [
        ("PATCH", "uniform")
    ]
    azkube.sandbox.configure({"scaleSets": None})

    before = instances(cluster, "uniform") | instances(cluster, "flex")
    (stopped, deleted, *_), (evicted, _) = instances(cluster, "uniform"), instances(cluster, "flex")
    act(azkube, before[stopped], "powerOff")
    act(azkube, before[evicted], "simulateEviction")
    wait_until(lambda: sum(not is_ready(node) for node in nodes(azkube, programs)) == 2)
    wait_until(lambda: "its VM is deallocated" in plan(cluster).stdout)
    assert "no change in Azure" not in plan(cluster).stdout
    act(azkube, before[deleted], "simulateEviction")
    wait_until(lambda: azkube.arm.send("GET", azkube.arm.url(before[deleted]), None)[0] == 404)

    planned = plan(cluster, "-o", "json").json()["machines"]
    cluster.apply()

    said = {stopped: "is stopped", evicted: "as after a spot eviction", deleted: "or evicted"}
    assert {each["name"]: each["action"] for each in planned} == dict.fromkeys(said, "replace")
    assert all(said[each["name"]] in each["why"] for each in planned)
    after = instances(cluster, "uniform") | instances(cluster, "flex")
    assert (before.keys() - after.keys(), len(after)) == (said.keys(), len(before))
    assert [is_ready(node) for node in nodes(azkube, programs)] == [True] * (len(after) + 1)
    assert sum("/flex_" in disk for disk in of_type(azkube, "disks")) == 2


def test_r10_an_autoscaler_that_asks_for_the_very_capacity_of_our_surge_keeps_it(azkube):
    cluster = PoolCluster(azkube, autoscaled=["auto"], life="15m")
    cluster.apply()
    old, written, scale_set = instances(cluster, "auto"), len(azkube.writes()), cluster.scale_set
    cluster.find("AzureMachinePool", "auto")["spec"]["template"]["vmSize"] = "Standard_D4s_v3"

    # Throttling holds back the surge, which azkube has already worked out from its read.
    azkube.sandbox.configure({"rules": [THROTTLE | {"method": "PATCH", "path": "/auto$"}]})
    process = azkube.spawn("apply", "-f", cluster.write(), "--yes", "--timeout", "3m")
    wait_until(lambda: azkube.writes()[written:] or process.poll() is not None)
    live = azkube.arm.get(scale_set("auto"))
    azkube.arm.write("PUT", scale_set("auto"), live | {"sku": live["sku"] | {"capacity": 2}})
    azkube.sandbox.configure({"rules": None})

    assert process.wait() == 0, process.output()
    assert (
        cluster.capacity("auto") == cluster.stored("MachinePool")["auto"]["spec"]["replicas"] == 2
    )
    new = instances(cluster, "auto")
    assert [azkube.arm.get(id)["sku"]["name"] for id in new.values()] == ["Standard_D4s_v3"] * 2
    assert not old.keys() & new.keys()
