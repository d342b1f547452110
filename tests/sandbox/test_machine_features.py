"""Features of a machine that the sandbox, like Azure, refuses together."""

import copy

import pytest

from tests.sandbox.test_compute import change

OS = "storageProfile.osDisk"
ULTRA = {"additionalCapabilities.ultraSSDEnabled": True}
ULTRA_DISK = {"lun": 0, "createOption": "Empty", "diskSizeGB": 8}
ULTRA_DISK["managedDisk"] = {"storageAccountType": "UltraSSD_LRS"}
EPHEMERAL = {f"{OS}.diffDiskSettings": {"option": "Local"}, f"{OS}.caching": "ReadOnly"}
GEN2 = {"publisher": "Canonical", "offer": "ubuntu-24_04-lts", "sku": "cvm", "version": "latest"}
ENCRYPTION = f"{OS}.managedDisk.securityProfile.securityEncryptionType"
CONFIDENTIAL = {
    "hardwareProfile.vmSize": "Standard_DC2as_v5",
    "storageProfile.imageReference": GEN2,
    "securityProfile.securityType": "ConfidentialVM",
    "securityProfile.uefiSettings.vTpmEnabled": True,
    ENCRYPTION: "VMGuestStateOnly",
}
TRUSTED = {"storageProfile.imageReference": GEN2, "securityProfile.securityType": "TrustedLaunch"}


@pytest.mark.parametrize(
    ("accepted", "path", "value"),
    [
        (ULTRA, f"{OS}.managedDisk.storageAccountType", "UltraSSD_LRS"),
        (
            ULTRA | {"storageProfile.dataDisks": [ULTRA_DISK]},
            "storageProfile.dataDisks.0.caching",
            "ReadOnly",
        ),
        (
            EPHEMERAL | {"priority": "Spot", "evictionPolicy": "Delete"},
            "evictionPolicy",
            "Deallocate",
        ),
        (TRUSTED, ENCRYPTION, "VMGuestStateOnly"),
        (CONFIDENTIAL, ENCRYPTION, "DiskWithVMGuestState"),
        (CONFIDENTIAL, "securityProfile.uefiSettings.vTpmEnabled", False),
    ],
)
async def test_one_change_makes_an_accepted_machine_a_refused_one(azure, accepted, path, value):
    id, body = await azure.machine()
    for place, setting in accepted.items():
        change(body["properties"], place, setting)
    spoilt = copy.deepcopy(body)
    change(spoilt["properties"], path, value)

    assert (await azure.send("PUT", id, spoilt)).code == "InvalidParameter"
    assert (await azure.send("PUT", id, body)).status == 201
