"""The body of a virtual machine, and the parts that a scale set's model shares with it."""

import base64

from azkube.api.azure.machine import AzureMachineSpec, ManagedDisk
from azkube.api.errors import UserError
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Json
from azkube.provider.desired.blueprint import windows_release
from azkube.provider.desired.identities import identity_id
from azkube.provider.desired.images import default_image, image_reference, purchase_plan
from azkube.provider.desired.interfaces import interface_ids
from azkube.provider.desired.machine_scope import MachineFacts, MachineScope
from azkube.provider.desired.quantities import number
from azkube.provider.desired.scope import ref

ADMIN_USER = "capi"
ULTRA_DISK = "UltraSSD_LRS"
PROFILE_FIELDS = {
    "hardwareProfile.vmSize": "vmSize",
    "storageProfile.osDisk": "osDisk",
    "storageProfile.osDisk.diskSizeGB": "osDisk.diskSizeGB",
    "storageProfile.osDisk.diffDiskSettings": "osDisk.diffDiskSettings",
    "storageProfile.dataDisks": "dataDisks",
    "osProfile.linuxConfiguration.ssh.publicKeys": "sshPublicKey",
    "networkProfile.networkInterfaces": "networkInterfaces",
    "diagnosticsProfile.bootDiagnostics": "diagnostics.boot",
    "securityProfile": "securityProfile",
    "securityProfile.encryptionAtHost": "securityProfile.encryptionAtHost",
    "billingProfile.maxPrice": "spotVMOptions.maxPrice",
    "evictionPolicy": "spotVMOptions.evictionPolicy",
    "capacityReservation": "capacityReservationGroupID",
    "virtualMachineScaleSet": "virtualMachineScaleSetID",
}


def vm_body(scope: MachineScope, facts: MachineFacts, availability_set: ResourceId | None) -> Json:
    spec = scope.spec
    reservation = ref(spec.capacity_reservation_group_id)
    ultra = wants_ultra_disks(spec)
    nics = [
        {"id": id, "properties": {"primary": index == 0}}
        for index, id in enumerate(interface_ids(scope))
    ]
    return {
        **scope.cluster.place,
        "tags": scope.tags(scope.name, scope.role),
        "zones": [scope.zone] if scope.zone else None,
        "plan": purchase_plan(spec.image) if spec.image else None,
        "identity": identity_body(spec),
        "properties": {
            "hardwareProfile": {"vmSize": spec.vm_size},
            "storageProfile": storage_profile(spec, scope.name, _image(scope)),
            "osProfile": {"computerName": scope.name, **os_profile(spec, facts)},
            "networkProfile": {"networkInterfaces": nics},
            "diagnosticsProfile": diagnostics_profile(spec),
            "securityProfile": spec.security_profile.to_json() or None,
            "additionalCapabilities": None if ultra is None else {"ultraSSDEnabled": ultra},
            "availabilitySet": ref(availability_set),
            "virtualMachineScaleSet": ref(spec.virtual_machine_scale_set_id),
            "capacityReservation": reservation and {"capacityReservationGroup": reservation},
            **spot_properties(spec),
        },
    }


def vm_fields(scope: MachineScope) -> dict[str, str]:
    """The manifest field behind each part of the body."""
    image = scope.field("image") if scope.spec.image else scope.machine_field("version")
    return {f"properties.{body}": scope.field(path) for body, path in PROFILE_FIELDS.items()} | {
        "properties.storageProfile.imageReference": image,
        "tags": scope.field("additionalTags"),
        "extendedLocation": scope.cluster.field("extendedLocation"),
        "identity.userAssignedIdentities": scope.field("userAssignedIdentities"),
    }


def wants_ultra_disks(spec: AzureMachineSpec) -> bool | None:
    asked = spec.additional_capabilities.ultra_ssd_enabled
    has_one = any(disk.managed_disk.storage_account_type == ULTRA_DISK for disk in spec.data_disks)
    return (has_one or None) if asked is None else asked


def disk_name(machine: str, suffix: str = "OSDisk") -> str:
    return f"{machine}_{suffix}"


def storage_profile(spec: AzureMachineSpec, name: str, image: Json) -> Json:
    os_disk = spec.os_disk
    ephemeral = os_disk.diff_disk_settings
    data_disks = [
        {
            "name": disk_name(name, disk.name_suffix),
            "createOption": "Empty",
            "lun": disk.lun,
            "diskSizeGB": disk.disk_size_gb,
            "caching": disk.caching_type,
            "managedDisk": _managed(disk.managed_disk),
        }
        for disk in spec.data_disks
    ]
    return {
        "imageReference": image,
        "osDisk": {
            "name": disk_name(name),
            "createOption": "FromImage",
            "osType": os_disk.os_type,
            "diskSizeGB": os_disk.disk_size_gb,
            # Azure takes no other caching for an ephemeral disk, and `None` is only the default.
            "caching": (
                "ReadOnly" if ephemeral and os_disk.caching_type == "None" else os_disk.caching_type
            ),
            "managedDisk": _managed(os_disk.managed_disk),
            "diffDiskSettings": ephemeral.to_json() if ephemeral else None,
        },
        "dataDisks": data_disks or None,
    }


def _managed(disk: ManagedDisk) -> Json | None:
    # Upstream's field names are Azure's here.
    return disk.to_json() or None


def _image(scope: MachineScope) -> Json:
    if scope.spec.image:
        return image_reference(scope.spec.image)
    if scope.machine.spec.version:
        return default_image(scope.machine.spec.version, windows_release(scope.azure_machine))
    raise UserError(
        f"cannot choose an image for {scope.azure_machine.ref}",
        cause="it names no image, and its Machine no Kubernetes version",
        field=scope.machine_field("version"),
        fix="set the version, or name an image",
        reason="InvalidConfiguration",
    )


def os_profile(spec: AzureMachineSpec, facts: MachineFacts) -> Json:
    profile = {
        "adminUsername": ADMIN_USER,
        "customData": facts.custom_data,
        "allowExtensionOperations": False if spec.disable_extension_operations else None,
    }
    if spec.os_disk.is_windows:
        # An update would restart a node that nobody has drained.
        settings = {"enableAutomaticUpdates": False}
        return {**profile, "adminPassword": facts.admin_password, "windowsConfiguration": settings}
    given = base64.b64decode(spec.ssh_public_key).decode()
    key = {"path": f"/home/{ADMIN_USER}/.ssh/authorized_keys", "keyData": given or facts.ssh_key}
    settings = {"disablePasswordAuthentication": True}
    return {**profile, "linuxConfiguration": {**settings, "ssh": {"publicKeys": [key]}}}


def identity_body(spec: AzureMachineSpec) -> Json | None:
    if spec.identity != "UserAssigned":
        return None if spec.identity == "None" else {"type": spec.identity}
    ids = [str(identity_id(each.provider_id)) for each in spec.user_assigned_identities]
    return {"type": spec.identity, "userAssignedIdentities": {id: {} for id in ids}}


def diagnostics_profile(spec: AzureMachineSpec) -> Json:
    boot = spec.diagnostics.boot
    return {
        "bootDiagnostics": {
            "enabled": boot is None or boot.storage_account_type != "Disabled",
            "storageUri": boot.user_managed.storage_account_uri
            if boot and boot.user_managed
            else None,
        }
    }


def spot_properties(spec: AzureMachineSpec) -> Json:
    spot = spec.spot_vm_options
    if spot is None:
        return {}
    return {
        "priority": "Spot",
        "evictionPolicy": spot.eviction_policy,
        "billingProfile": None if spot.max_price is None else {"maxPrice": number(spot.max_price)},
    }
