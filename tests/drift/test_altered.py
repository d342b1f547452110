"""`plan` tells what others did to a VM, and `apply` neither restarts nor replaces it."""

from azkube.provider.altered import alterations
from tests.support.others import Others


def test_a_changed_vm_is_reported_and_left_running(built, draft):
    draft.add_workers("own")
    template = draft.template("AzureMachineTemplate", "own")
    template |= {"identity": "SystemAssigned", "userAssignedIdentities": []}
    template["dataDisks"] = [{"nameSuffix": "logs", "diskSizeGB": 8, "lun": 0}]
    draft.run(built, "apply", "--yes", "--timeout", "3m")
    others = Others(built)
    vm = others.one("virtualMachines", "own-")
    name = vm.rpartition("/")[2]
    others.volume(others.one("virtualMachines", "control-plane"))

    def meddle(body):
        body["identity"] = {"type": "None"}
        body["properties"]["hardwareProfile"]["vmSize"] = "Standard_D4s_v3"
        body["properties"]["storageProfile"]["dataDisks"] = []

    others.edit(vm, meddle)
    others.edit(others.one("disks", f"{name}_OS"), lambda d: d["properties"].update(diskSizeGB=512))
    writes, calls = built.writes(), len(built.calls())

    text = draft.run(built, "plan", "--detailed-exitcode").stdout
    assert not [call for call in built.calls()[calls:] if f"/virtualMachines/{name}" in str(call)]
    applied = draft.run(built, "apply", "-o", "json", "--timeout", "1m").json()

    assert 'vmSize: "Standard_D4s_v3", where the manifest asked for "Standard_D2s_v3"' in text
    assert "No changes, but `apply` will leave 1 VM unlike the manifest." in text
    (found,) = applied["altered"]
    assert (found["name"], found["owner"]) == (name, "MachineDeployment/own")
    assert {each["path"]: each["to"] for each in found["fields"]} == {
        "properties.hardwareProfile.vmSize": "Standard_D4s_v3",
        "properties.storageProfile.osDisk.diskSizeGB": 512,
        f"properties.storageProfile.dataDisks[{name}_logs]": None,
        "identity.type[SystemAssigned]": None,
    }
    assert built.writes() == writes


def test_azures_spelling_and_silences_are_no_difference_but_a_lost_identity_is():
    def vm(size, disk, *identities):
        properties = {"hardwareProfile": {"vmSize": size}, "storageProfile": {"osDisk": disk}}
        identity = {"userAssignedIdentities": {id: {} for id in identities}}
        return {"properties": properties, "identity": identity}

    disk = {"diskSizeGB": 128, "managedDisk": {"storageAccountType": "Premium_LRS"}}
    created = vm("standard_d2s_v3", disk, "/resourceGroups/a", "/resourceGroups/b")
    deallocated = vm("Standard_D2s_v3", {"managedDisk": {}}, "/resourcegroups/A", "/theirs")

    assert [each.path for each in alterations(created, deallocated)] == [
        "identity.userAssignedIdentities[/resourceGroups/b]"
    ]
