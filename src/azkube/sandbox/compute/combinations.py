"""Features of a machine that Azure offers, but not together. The messages are our own."""

from collections.abc import Iterator

from azkube.sandbox.arm.documents import dig, same
from azkube.sandbox.arm.errors import Json, invalid_parameter
from azkube.sandbox.arm.types import Write

_DATA_ONLY = ("ultrassd_lrs", "premiumv2_lrs")


def check_combinations(write: Write) -> None:
    for target, message in (
        *_disks(write.properties),
        *_security(write.properties),
        *_place(write),
    ):
        raise invalid_parameter(target, message)


def _kind(disk: Json) -> str:
    return str(dig(disk, "managedDisk.storageAccountType", "")).lower()


def _disks(machine: Json) -> Iterator[tuple[str, str]]:
    os_disk = machine["storageProfile"]["osDisk"]
    if _kind(os_disk) in _DATA_ONLY:
        yield "osDisk.managedDisk.storageAccountType", "This type is only for data disks."
    for disk in machine["storageProfile"]["dataDisks"]:
        if _kind(disk) in _DATA_ONLY and not same(disk.get("caching", "None"), "None"):
            yield "dataDisk.caching", "A disk of this type supports only the caching type None."
    if "diffDiskSettings" in os_disk:
        if dig(os_disk, "managedDisk.diskEncryptionSet"):
            yield "osDisk.managedDisk.diskEncryptionSet", "An ephemeral OS disk cannot have one."
        if same(machine.get("evictionPolicy"), "Deallocate"):
            yield "evictionPolicy", "A machine with an ephemeral OS disk cannot be deallocated."


def _security(machine: Json) -> Iterator[tuple[str, str]]:
    profile = machine.get("securityProfile", {})
    uefi, kind = profile.get("uefiSettings", {}), profile.get("securityType")
    target = "osDisk.managedDisk.securityProfile.securityEncryptionType"
    encryption = dig(machine["storageProfile"], target)
    if any(uefi.values()) and not kind:
        yield "securityProfile.securityType", "Secure boot and a vTPM need a security type."
    if same(kind, "ConfidentialVM") != bool(encryption):
        yield target, "A confidential machine must set it, and no other can."
    if encryption and not uefi.get("vTpmEnabled"):
        yield "securityProfile.uefiSettings.vTpmEnabled", "A confidential machine needs a vTPM."
    if same(encryption, "DiskWithVMGuestState") and (
        profile.get("encryptionAtHost") or not uefi.get("secureBootEnabled")
    ):
        yield target, "DiskWithVMGuestState needs secure boot, and no encryption at host."


def _place(write: Write) -> Iterator[tuple[str, str]]:
    machine = write.properties
    in_set = "availabilitySet" in machine
    if in_set and dig(machine, "additionalCapabilities.ultraSSDEnabled"):
        yield "additionalCapabilities.ultraSSDEnabled", "An availability set takes no ultra disk."
    is_reserved = dig(machine, "capacityReservation.capacityReservationGroup.id")
    if is_reserved and (in_set or same(machine.get("priority"), "Spot")):
        yield "capacityReservation", "Neither a spot machine nor an availability set can use it."
    if write.body.get("extendedLocation") and write.body.get("zones"):
        yield "zones", "An edge zone has no availability zones."
