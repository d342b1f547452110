"""What others have changed of the settings that a VM was created with.

None of it is put back, since most such writes restart a node that nobody has drained.
What others have added, such as a volume or an identity, is no difference.
"""

from collections.abc import Iterator
from typing import Any

from azkube.api.paths import dig
from azkube.arm.resource import FieldChange, Json

_SETTINGS = (
    "hardwareProfile.vmSize",
    "diagnosticsProfile.bootDiagnostics.enabled",
    "securityProfile.encryptionAtHost",
    "securityProfile.uefiSettings.secureBootEnabled",
    "securityProfile.uefiSettings.vTpmEnabled",
    "additionalCapabilities.ultraSSDEnabled",
    "billingProfile.maxPrice",
)
_OF_A_DISK = ("name", "lun", "diskSizeGB", "caching", "managedDisk.storageAccountType")
_STORAGE = "properties.storageProfile"


def alterations(created: Json, live: Json) -> Iterator[FieldChange]:
    """Each from the value that was asked for to Azure's."""
    for path in _SETTINGS:
        yield from _setting("", f"properties.{path}", created, live)
    ours, theirs = (_at(body, f"{_STORAGE}.osDisk") for body in (created, live))
    yield from _disk(f"{_STORAGE}.osDisk.", ours, theirs)
    attached = {each.get("name", "").lower(): each for each in _data_disks(live)}
    for disk in _data_disks(created):
        label = f"{_STORAGE}.dataDisks[{disk['name']}]"
        if found := attached.get(disk["name"].lower()):
            yield from _disk(f"{label}.", disk, found)
        else:
            yield FieldChange(label, "attached", None)
    held = {each.lower() for each in _attachments(live)}
    for label in _attachments(created):
        if label.lower() not in held:
            yield FieldChange(label, "attached", None)


def _disk(label: str, created: Json | None, live: Json | None) -> Iterator[FieldChange]:
    for path in _OF_A_DISK:
        # An ephemeral disk lies on the host, whatever type was asked for.
        if not (_at(created, "diffDiskSettings") and path.startswith("managedDisk")):
            yield from _setting(label, path, created, live)


def _setting(
    label: str, path: str, created: Json | None, live: Json | None
) -> Iterator[FieldChange]:
    ours, theirs = _at(created, path), _at(live, path)
    # Azure leaves much unsaid, such as the size and type of a deallocated VM's disks.
    if ours not in (None, "") and theirs is not None and _plain(ours) != _plain(theirs):
        yield FieldChange(label + path, ours, theirs)


def _data_disks(vm: Json) -> list[Json]:
    return _at(vm, f"{_STORAGE}.dataDisks") or []


def _attachments(vm: Json) -> Iterator[str]:
    interfaces = "properties.networkProfile.networkInterfaces"
    yield from (f"{interfaces}[{each['id']}]" for each in _at(vm, interfaces) or ())
    identities = "identity.userAssignedIdentities"
    yield from (f"{identities}[{id}]" for id in _at(vm, identities) or ())
    if "systemassigned" in _plain(_at(vm, "identity.type") or ""):
        yield "identity.type[SystemAssigned]"


def _at(body: Json | None, path: str) -> Any:
    return dig(body, *path.split("."))


def _plain(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value
