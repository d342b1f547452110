"""Trusted launch and confidential machines."""

from collections.abc import Iterator

from azkube.check.machine_specs import VmSpec, vm_specs
from azkube.check.rule import Fault, rule
from azkube.check.world import World


@rule("security-profile-conflict", on=vm_specs)
def security_profile_conflict(spec: VmSpec, world: World) -> Iterator[Fault]:
    """A machine's security profile and its OS disk's do not fit together.

    A confidential machine has `securityType: ConfidentialVM`, a vTPM, and a
    `securityEncryptionType` on its OS disk. `DiskWithVMGuestState` also needs secure boot and no
    encryption at host, and is the only one to take an encryption set. On any other machine,
    secure boot and a vTPM need `securityType: TrustedLaunch`. Neither type boots a managed image.
    """
    profile, at = spec.vm.security_profile, spec.at / "securityProfile"
    disk = spec.vm.os_disk.managed_disk.security_profile
    disk_at = spec.at / "osDisk.managedDisk.securityProfile"
    encryption = disk.security_encryption_type if disk else None
    uefi = profile.uefi_settings
    if disk and disk.disk_encryption_set and encryption != "DiskWithVMGuestState":
        cause = "it needs securityEncryptionType DiskWithVMGuestState"
        yield Fault(disk_at / "diskEncryptionSet", cause, "set that, or remove the encryption set")
    image = spec.vm.image.id if spec.vm.image else None
    if profile.security_type and "/providers/microsoft.compute/images/" in (image or "").lower():
        cause = f"it is a managed image, and {profile.security_type} needs one from a gallery"
        yield Fault(spec.at / "image.id", cause, "publish it in a compute gallery, and name that")
    if encryption:
        yield from _confidential(spec, encryption)
    elif profile.security_type == "ConfidentialVM":
        cause = "securityType is ConfidentialVM, and the OS disk has no securityEncryptionType"
        fix = "set it to VMGuestStateOnly or DiskWithVMGuestState"
        yield Fault(disk_at / "securityEncryptionType", cause, fix)
    elif profile.security_type is None and (uefi.secure_boot_enabled or uefi.v_tpm_enabled):
        cause = "uefiSettings turns on secure boot or a vTPM, and no securityType is set"
        yield Fault(at / "securityType", cause, "set it to TrustedLaunch")


def _confidential(spec: VmSpec, encryption: str) -> Iterator[Fault]:
    profile, at = spec.vm.security_profile, spec.at / "securityProfile"
    because = f"the OS disk's securityEncryptionType is {encryption}, which"
    if profile.security_type != "ConfidentialVM":
        cause = f"{because} is for confidential machines"
        yield Fault(at / "securityType", cause, "set it to ConfidentialVM")
    if not profile.uefi_settings.v_tpm_enabled:
        yield Fault(at / "uefiSettings.vTpmEnabled", f"{because} needs a vTPM", "set it to true")
    if encryption == "DiskWithVMGuestState":
        if not profile.uefi_settings.secure_boot_enabled:
            cause = f"{because} needs secure boot"
            yield Fault(at / "uefiSettings.secureBootEnabled", cause, "set it to true")
        if profile.encryption_at_host:
            cause = f"{because} rules out encryption at host"
            yield Fault(at / "encryptionAtHost", cause, "remove it")
