"""A MachinePool through its life: its Machines, its Nodes, its edits and its end."""

import time

import pytest

from tests.support.manager import running_manager
from tests.support.pool_cluster import PoolCluster
from tests.support.scenarios import nodes, of_type, wait_until

ROLE = "node-role.kubernetes.io/batch"
SCALE_SETS = "virtualMachineScaleSets"


@pytest.mark.parametrize("flavor", ["machinepool", "spot"])
def test_check_is_silent_on_a_pool_flavor(azkube, flavor):
    text = azkube("generate", "demo", "-k", "v1.34.3", "--flavor", flavor).stdout
    assert ("spotVMOptions" in text) == (flavor == "spot")
    assert azkube("check", "-f", "-", "-o", "json", input=text).json()["findings"] == []


@pytest.mark.thorough
def test_a_pool_follows_its_autoscaler_and_its_edits_and_goes_in_order(azkube, programs):
    cluster = PoolCluster(azkube, autoscaled=["auto"], sized=["sized"], life="1h")
    cluster.find("MachinePool", "auto")["spec"]["replicas"] = 2
    cluster.apply()
    first = cluster.joined()
    workers = cluster.stored("Cluster")["demo"]["status"]["workers"]
    assert (workers["desiredReplicas"], workers["readyReplicas"]) == (3, 3)
    assert azkube("get", "mp", "auto").stdout.split()[-5:-1] == ["demo", "2/2", "v1.34.3", "Ready"]

    def pool_nodes():
        stored = cluster.stored("MachinePool").values()
        listed = {ref["name"] for each in stored for ref in each["status"]["nodeRefs"]}
        found = {
            each["metadata"]["name"]: each["metadata"]["labels"]
            for each in nodes(azkube, programs)
            if "control-plane" not in each["metadata"]["name"]
        }
        assert found.keys() == listed
        return list(found.values())

    cluster.autoscale("auto", 1)
    template = cluster.find("MachinePool", "auto")["spec"]["template"]
    template["metadata"] = {"labels": {ROLE: ""}}
    template["spec"]["deletion"] = {"nodeDrainTimeoutSeconds": 90}
    cluster.find("KubeadmConfig", "sized")["spec"]["preKubeadmCommands"] = ["echo edited"]
    cluster.apply()

    joined = cluster.joined()
    assert joined["auto"] < first["auto"]
    assert len(joined["sized"] - first["sized"]) == len(joined["sized"]) == 1
    assert sorted(ROLE in labels for labels in pool_nodes()) == [False, True]
    (kept,) = (m for m in cluster.stored("Machine").values() if ROLE in m["metadata"]["labels"])
    assert kept["spec"]["deletion"]["nodeDrainTimeoutSeconds"] == 90
    assert kept["spec"]["version"] == "v1.34.3"
    writes = len(azkube.writes())
    assert "No changes" in azkube("plan", "-f", cluster.write()).stdout

    cluster.drop("sized")
    cluster.apply("--prune")
    assert len(pool_nodes()) == len(of_type(azkube, SCALE_SETS)) == 1
    assert not any("/auto" in call["path"] for call in azkube.writes()[writes:])
    assert not any(name.startswith("sized") for name in cluster.stored("Secret"))

    azkube("delete", "demo", "--yes", "--timeout", "120s")
    assert azkube.resources() == []
    assert azkube.items("all") == []


@pytest.mark.thorough
def test_a_pool_upgrades_after_its_control_plane_and_replaces_a_stopped_instance(azkube):
    cluster = PoolCluster(azkube, sized=["sized"], life="1h")
    cluster.apply()
    start = len(azkube.writes())
    cluster.find("MachinePool", "sized")["spec"]["template"]["spec"]["version"] = "v1.34.4"
    cluster.find("KubeadmControlPlane", "demo-control-plane")["spec"]["version"] = "v1.34.4"
    cluster.apply()

    calls = [(call["method"], call["path"].split("/")[-2]) for call in azkube.writes()[start:]]
    assert calls.index(("DELETE", "virtualMachines")) < calls.index(("PATCH", SCALE_SETS))
    assert [each["spec"]["version"] for each in azkube.items("machines")] == ["v1.34.4"] * 2

    (stopped,) = cluster.stored("AzureMachinePoolMachine").values()
    azkube.arm.write("POST", stopped["spec"]["providerID"].removeprefix("azure://") + "/deallocate")
    before = cluster.joined()["sized"]
    with running_manager(azkube):
        wait_until(lambda: cluster.joined().get("sized", before) != before or time.sleep(0.2))
    assert len(cluster.joined()["sized"]) == cluster.capacity("sized") == 1
