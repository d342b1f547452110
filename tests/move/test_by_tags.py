"""`delete --by-tags`, from a home that has never heard of the cluster."""

import signal

import pytest

from tests.support.scenarios import GROUP, SUBSCRIPTION, apply_template, interrupt, of_type

NAME_TAG = "sigs.k8s.io_cluster-api-provider-azure_cluster_demo"
DELETE = ("delete", "demo", "--by-tags", "--subscription", SUBSCRIPTION.split("/")[-1], "--yes")


def test_it_deletes_one_cluster_of_the_name_and_nothing_of_others(built):
    arm, lost = built.arm, built.other_home()
    assert "is not lost" in built(*DELETE, status=1).stderr
    assert "--by-tags" in lost("delete", "demo", "--yes").stderr
    namesake = f"{SUBSCRIPTION}/resourceGroups/namesake"
    tags = {NAME_TAG: "owned", "azkube.io_cluster-id": "another"}
    arm.put(namesake, {"location": "eastus", "tags": tags})
    foreign = f"{GROUP}/providers/Microsoft.Network/routeTables/theirs"
    arm.put(foreign, {"location": "eastus"})
    writes = built.writes()
    assert "2 clusters named demo" in lost(*DELETE, status=1).stderr
    assert "virtualMachines" in lost(*DELETE[:-1], "-g", "demo", status=2).stderr
    assert built.writes() == writes

    # Killed when the machines are going, so that their disks have to be found without them.
    disks, machines = of_type(built, "disks"), of_type(built, "virtualMachines")
    process = lost.spawn(*DELETE, "-g", "demo")
    interrupt(built, process, signal.SIGKILL, len(writes) + len(disks) + len(machines) + 2)
    done = lost(*DELETE, "-g", "demo", "-o", "json").json()
    assert [each["id"] for each in done["kept"]] == [GROUP]
    assert built.resources() == sorted([GROUP, foreign, namesake])


@pytest.mark.parametrize("flavor", ["aks", "machinepool"])
def test_it_leaves_nothing_of_other_kinds_of_cluster(azkube, flavor):
    apply_template(azkube, flavor=flavor, WORKER_MACHINE_COUNT="1", CONTROL_PLANE_MACHINE_COUNT="1")
    lost = azkube.other_home()
    assert lost(*DELETE, "-o", "json").json()["kept"] == []
    assert azkube.resources() == []
    assert "Nothing to delete" in lost(*DELETE).stdout
