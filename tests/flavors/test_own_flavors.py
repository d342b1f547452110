"""azkube's own flavors. Those that no upstream template resembles are also built."""

import pytest

from azkube.manifest.flavors.catalog import FLAVORS
from tests.support.scenarios import SUBSCRIPTION, is_ready, of_type
from tests.support.schemas import put_problems
from tests.support.shared import CHECKOUT
from tests.support.wiretap import wiretapped

SUPPLIES = f"{SUBSCRIPTION}/resourceGroups/supplies"
COMPUTE = f"{SUPPLIES}/providers/Microsoft.Compute"
VARIABLES = {
    "AZURE_SUBSCRIPTION_ID": SUBSCRIPTION.rpartition("/")[2],
    "AZURE_IMAGE_ID": f"{COMPUTE}/galleries/own/images/node/versions/1.0.0",
    "AZURE_CAPACITY_RESERVATION_GROUP_ID": f"{COMPUTE}/capacityReservationGroups/held",
    "AZURE_DISK_ENCRYPTION_SET_ID": f"{COMPUTE}/diskEncryptionSets/key",
    "AZURE_EXTENDEDLOCATION_NAME": "losangeles",
    "AZURE_PEER_VNET_ID": f"{SUPPLIES}/providers/Microsoft.Network/virtualNetworks/hub",
    "AZURE_PRIVATE_LINK_RESOURCE_ID": f"{SUPPLIES}/providers/Microsoft.Storage/storageAccounts/s",
    "AZURE_PRIVATE_LINK_GROUP": "blob",
    "AZURE_ZONE": "2",
    "FLATCAR_VERSION": "4230.2.1",
}
VERSION = ("--kubernetes-version", "v1.34.3")


def test_the_list_and_the_manual_name_every_flavor_and_variable(azkube):
    lines = azkube.run("generate", "--list").stdout.splitlines()[1:]
    listed = azkube.run("generate", "--list", "-o", "json").json()["flavors"]
    manual = (CHECKOUT / "docs" / "flavors.md").read_text()

    assert [line.split(maxsplit=1) for line in lines] == [[*each.values()] for each in listed]
    assert [each["name"] for each in listed] == list(FLAVORS)
    own = VARIABLES.keys() - {"AZURE_SUBSCRIPTION_ID"}
    assert [name for name in (*FLAVORS, *own) if f"`{name}`" not in manual] == []
    assert "NAME" in azkube.run("generate", status=2).stderr


def test_check_finds_no_fault_in_any_flavor(azkube):
    for name in FLAVORS:
        made = azkube.run("generate", "demo", "--flavor", name, *VERSION, env=VARIABLES)
        (azkube.folder / f"{name}.yaml").write_text(made.stdout)

    files = [f"{name}.yaml" for name in FLAVORS]
    report = azkube.run("check", "--offline", "--separately", *files, "-o", "json", status=None)

    assert [each for each in report.json()["findings"] if each["severity"] != "note"] == []


@pytest.mark.parametrize(
    ("flavor", "variable", "value"),
    [
        ("confidential", "AZURE_IMAGE_ID", ""),
        ("capacity-reservation", "AZURE_CAPACITY_RESERVATION_GROUP_ID", ""),
        ("capacity-reservation", "AZURE_CAPACITY_RESERVATION_GROUP_ID", "held"),
        ("endpoints", "AZURE_PRIVATE_LINK_GROUP", ""),
        ("private", "AZURE_PEER_VNET_ID", VARIABLES["AZURE_PEER_VNET_ID"].replace("01/", "02/")),
        ("private", "AZURE_PEER_VNET_ID", "hub\nkind: Secret"),
    ],
)
def test_a_missing_or_malformed_variable_is_named(azkube, flavor, variable, value):
    variables = VARIABLES | {variable: value}

    done = azkube.run("generate", "demo", "--flavor", flavor, *VERSION, env=variables, status=1)

    assert variable in done.stderr.partition("error:")[2]
    assert done.stdout == ""


def supply(azkube, location="eastus"):
    """What the variables name."""
    here = {"location": location}
    azkube.arm.put(SUPPLIES, here)
    azkube.arm.put(f"{COMPUTE}/galleries/own", here)
    image = {"hyperVGeneration": "V2", "osType": "Linux"}
    azkube.arm.put(f"{COMPUTE}/galleries/own/images/node", here | {"properties": image})
    azkube.arm.put(VARIABLES["AZURE_IMAGE_ID"], here)
    azkube.arm.put(VARIABLES["AZURE_CAPACITY_RESERVATION_GROUP_ID"], here | {"zones": ["2"]})
    azkube.arm.put(VARIABLES["AZURE_DISK_ENCRYPTION_SET_ID"], here)


@pytest.mark.parametrize(
    ("flavor", "variables", "rule"),
    [
        ("capacity-reservation", {"AZURE_ZONE": "1"}, "reservation-in-other-zone"),
        ("capacity-reservation", {"AZURE_ZONE": ""}, "reservation-in-other-zone"),
        ("trusted-launch", {"AZURE_IMAGE_ID": f"{COMPUTE}/images/a"}, "security-profile-conflict"),
    ],
)
def test_what_azure_would_refuse_stops_create_before_any_write(azkube, flavor, variables, rule):
    supply(azkube)
    written = azkube.writes()

    create = ("create", "demo", "--flavor", flavor, *VERSION, "--yes")
    refusal = azkube(*create, env=VARIABLES | variables, status=1)

    assert f"error[{rule}]" in refusal.stderr
    assert azkube.writes() == written


SHOWN_BY_A_WORKER = {
    "multi-nic": ("networkProfile.networkInterfaces.1.properties.primary", False),
    "ultra-disks": ("storageProfile.dataDisks.0.managedDisk.storageAccountType", "UltraSSD_LRS"),
    "encryption": (
        "storageProfile.osDisk.managedDisk.diskEncryptionSet.id",
        VARIABLES["AZURE_DISK_ENCRYPTION_SET_ID"],
    ),
    "confidential": ("securityProfile.securityType", "ConfidentialVM"),
    "capacity-reservation": (
        "capacityReservation.capacityReservationGroup.id",
        VARIABLES["AZURE_CAPACITY_RESERVATION_GROUP_ID"],
    ),
}


@pytest.mark.parametrize("flavor", SHOWN_BY_A_WORKER)
@pytest.mark.thorough
def test_a_flavor_becomes_ready_writes_nothing_again_and_deletes_cleanly(azkube, flavor):
    create = ("create", "demo", "--flavor", flavor, "--node-machine-count", "1", *VERSION, "--yes")
    with wiretapped(azkube) as writes:
        supply(azkube)
        there_before, prepared = azkube.resources(), len(writes())

        azkube(*create, env=VARIABLES)

        assert [is_ready(cluster) for cluster in azkube.items("clusters")] == [True]
        puts = [write[1:] for write in writes()[prepared:] if write[0] == "PUT"]
        assert [problem for put in puts for problem in put_problems(*put)] == []
        (worker,) = [id for id in of_type(azkube, "virtualMachines") if "-md-0-" in id]
        found, (path, wanted) = azkube.arm.get(worker)["properties"], SHOWN_BY_A_WORKER[flavor]
        for step in path.split("."):
            found = found[int(step) if step.isdigit() else step]
        assert found == wanted

        written = azkube.writes()
        azkube(*create, env=VARIABLES)
        assert azkube.writes() == written
        azkube("delete", "demo", "--yes")
        assert azkube.resources() == there_before


def test_create_again_keeps_the_counts_of_a_topology(azkube):
    create = ("create", "demo", "--flavor", "clusterclass", *VERSION, "--yes")
    azkube(*create, "--node-machine-count", "0")
    written = azkube.writes()

    azkube(*create)

    assert azkube.writes() == written
    assert [each["spec"]["replicas"] for each in azkube.items("machinedeployments")] == [0]
