"""Whether a size and an image support what a virtual machine asks of them."""

from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import dig, same
from azkube.sandbox.arm.errors import ArmError, Json, invalid_parameter
from azkube.sandbox.arm.types import Write
from azkube.sandbox.catalog.images import Image
from azkube.sandbox.catalog.sizes import Size
from azkube.sandbox.compute.base import not_allowed
from azkube.sandbox.compute.combinations import check_combinations

_MIB = 1024**2
# For each placement of an ephemeral disk: the capability that gives its room, and that unit.
_ROOM = {
    "CacheDisk": ("CachedDiskBytes", 1),
    "ResourceDisk": ("MaxResourceVolumeMB", _MIB),
    "NvmeDisk": ("NvmeDiskSizeInMiB", _MIB),
}


def check_image(write: Write, size: Size, image: Image) -> None:
    if image.generation not in size.capabilities["HyperVGenerations"]:
        raise _bad_request(
            f"The selected VM size '{size.name}' cannot boot Hypervisor Generation "
            f"'{image.generation[1:]}'. If this was a Create operation please check that the "
            "Hypervisor Generation of the Image matches the Hypervisor Generation of the selected "
            "VM Size."
        )
    architecture = size.capabilities["CpuArchitectureType"]
    if not same(architecture, image.architecture):
        raise _bad_request(
            f"Cannot create a VM of size '{size.name}' because this VM size only supports a CPU "
            f"Architecture of '{architecture}', but an image or disk with CPU Architecture "
            f"'{image.architecture}' was given."
        )
    security = write.properties.get("securityProfile", {})
    if image.generation == "V1" and security.keys() & {"uefiSettings", "securityType"}:
        raise _bad_request(
            "UEFI settings are not supported for VMs and VM Scale Sets using Generation 1 Image."
        )
    if "securityType" in security and "/microsoft.compute/images/" in image.name.lower():
        raise _bad_request(
            f"Use of {security['securityType']} setting is not supported for the provided image."
        )
    if image.needs_plan and "plan" not in write.body:
        raise ArmError(
            400,
            "VMMarketplaceInvalidInput",
            "Creating a virtual machine from Marketplace image or a custom image sourced from a "
            f"Marketplace image requires Plan information in the request. VM: '{write.id}'.",
        )


def check_features(write: Write, size: Size) -> None:
    _check_security(write.properties.get("securityProfile", {}), size)
    storage = write.properties["storageProfile"]
    most = int(size.capabilities["MaxDataDiskCount"])
    if len(storage["dataDisks"]) > most:
        raise not_allowed(
            "The maximum number of data disks allowed to be attached to a VM of this size is "
            f"{most}.",
            "dataDisks",
        )
    ultra = dig(write.properties, "additionalCapabilities.ultraSSDEnabled")
    if ultra and not size.supports("UltraSSDAvailable"):
        raise invalid_parameter(
            "additionalCapabilities.ultraSSDEnabled",
            f"The VM size '{size.name}' does not support additionalCapabilities.ultraSSDEnabled.",
        )
    for disk in (storage["osDisk"], *storage["dataDisks"]):
        _check_disk_type(dig(disk, "managedDisk.storageAccountType", ""), size, bool(ultra))
    if "diffDiskSettings" in storage["osDisk"]:
        _check_ephemeral(storage["osDisk"], size)
    check_combinations(write)


def check_host_encryption(cloud: Cloud, write: Write) -> None:
    feature = "Microsoft.Compute/EncryptionAtHost"
    is_off = any(same(feature, name) for name in cloud.setting("unregisteredFeatures", ()))
    if is_off and dig(write.properties, "securityProfile.encryptionAtHost"):
        raise invalid_parameter(
            "securityProfile.encryptionAtHost",
            "The property 'securityProfile.encryptionAtHost' is not valid because the "
            f"'{feature}' feature is not enabled for this subscription.",
        )


def _check_security(security: Json, size: Size) -> None:
    if security.get("encryptionAtHost") and not size.supports("EncryptionAtHostSupported"):
        raise invalid_parameter(
            "securityProfile.encryptionAtHost",
            "The property 'securityProfile.encryptionAtHost' is not valid because Encryption at "
            f"Host is not supported for VM size '{size.name}'.",
        )
    kind = security.get("securityType")
    confidential = "ConfidentialComputingType" in size.capabilities
    if same(kind, "ConfidentialVM") != confidential or (
        same(kind, "TrustedLaunch") and size.supports("TrustedLaunchDisabled")
    ):
        raise _bad_request(
            f"The VM size '{size.name}' is not supported for creation of VMs and Virtual Machine "
            f"Scale Set with '{kind or '<NULL>'}' security type."
        )


def _check_disk_type(kind: str, size: Size, ultra: bool) -> None:
    if kind.lower().startswith("premium") and not size.supports("PremiumIO"):
        raise invalid_parameter(
            "osDisk.managedDisk.storageAccountType",
            f"Requested operation cannot be performed because the VM size {size.name} does not "
            f"support the storage account type {kind} of the disk. Consider updating the VM to a "
            "size that supports Premium storage.",
        )
    if same(kind, "UltraSSD_LRS") and not ultra:
        raise invalid_parameter(
            "managedDisk.storageAccountType",
            "StorageAccountType UltraSSD_LRS can be used only when "
            "additionalCapabilities.ultraSSDEnabled is set.",
        )


def _check_ephemeral(disk: Json, size: Size) -> None:
    if not size.supports("EphemeralOSDiskSupported"):
        message = f"Ephemeral OS disk is not supported for VM size {size.name}."
        raise ArmError(409, "NotSupported", message)
    room = {
        place: int(size.capabilities.get(capability, 0)) * unit // (1024 * _MIB)
        for place, (capability, unit) in _ROOM.items()
    }
    first = next((place for place in room if room[place]), "ResourceDisk")
    place = disk["diffDiskSettings"].setdefault("placement", first)
    if disk["diskSizeGB"] > room.get(place, 0):
        raise ArmError(
            409,
            "NotSupported",
            f"OS disk of Ephemeral VM with size greater than {room.get(place, 0)} GB is not "
            f"allowed for VM size {size.name} when the DiffDiskPlacement is {place}.",
        )
    if not same(disk["caching"], "ReadOnly"):
        message = "Ephemeral OS disk is supported only with caching type ReadOnly."
        raise invalid_parameter("osDisk.caching", message)


def _bad_request(message: str) -> ArmError:
    return ArmError(400, "BadRequest", message)
