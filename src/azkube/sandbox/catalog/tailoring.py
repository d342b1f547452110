"""Turning what a person says of their subscription into the catalogue's settings."""

import difflib
import re
from collections.abc import Iterable, Mapping

from azkube.sandbox.arm.errors import Json
from azkube.sandbox.catalog.catalog import Catalog
from azkube.sandbox.catalog.images import all_images
from azkube.sandbox.catalog.locations import LOCATIONS, find_location
from azkube.sandbox.catalog.sizes import all_sizes
from azkube.sandbox.control import Sandbox
from azkube.sandbox.database import read_settings
from azkube.sandbox.errors import SandboxError
from azkube.sandbox.files import Files

_ENFORCED = ("cores", "lowPriorityCores", "PublicIPAddresses")
_IMAGE = re.compile(r"[\w.-]+/[\w.-]+|[\w.-]+:[\w.-]+:[\w.-]+", re.ASCII)
_VERSION = re.compile(r"\d{1,10}\.\d{1,10}\.\d{1,10}", re.ASCII)
_AT_ONCE = 500  # Entries in a request, which may hold 4 MB.
# The sandbox needs these of every size.
_ALWAYS = {
    "vCPUs",
    "MemoryGB",
    "OSVhdSizeMB",
    "MaxResourceVolumeMB",
    "MaxDataDiskCount",
    "MaxNetworkInterfaces",
    "HyperVGenerations",
    "CpuArchitectureType",
}


def current(sandbox: Sandbox) -> dict[str, Json]:
    """The quotas, sizes and images that are set, whether or not the sandbox runs."""
    return read_settings(Files(sandbox.directory).state, "quotas", "sizes", "images")


def put(sandbox: Sandbox, setting: str, entries: Json) -> None:
    """Each entry replaces the one of its name, however that was spelt."""
    spelt = {key.lower(): key for key in current(sandbox)[setting]}
    items = [(spelt.get(key.lower(), key), value) for key, value in entries.items()]
    sandbox.start()
    for start in range(0, len(items), _AT_ONCE):
        sandbox.configure({setting: dict(items[start : start + _AT_ONCE])})


def clear(sandbox: Sandbox, setting: str, name: str | None, location: str | None) -> None:
    """Undo what is set of this name, or of any, in this location, or in any."""
    entries = current(sandbox)[setting]
    if name and setting == "images":
        name = image_name(name)

    def is_meant(key: str) -> bool:
        place, own = ("", key) if setting == "images" else split(key)
        return location in (None, place) and (name or own).lower() == own.lower()

    kept = {key: value for key, value in entries.items() if not is_meant(key)}
    if len(kept) < len(entries):
        sandbox.start()
        sandbox.configure({setting: None})
        put(sandbox, setting, kept)
    elif name:
        where = f" in {location}" if location else ""
        raise SandboxError(
            f"nothing is set for {name}{where}", "`azkube sandbox set` shows what is"
        )


def key_of(location: str | None, name: str) -> str:
    return f"{location}/{name}" if location else name


def split(key: str) -> tuple[str, str]:
    location, _, name = key.rpartition("/")
    return location, name


def location_name(given: str | None) -> str | None:
    if given is None:
        return None
    if place := find_location(given):
        return place.name
    raise _unknown("location", given, LOCATIONS, "give one such as westeurope")


def quota_name(settings: Mapping[str, Json], given: str) -> str:
    """Only a quota that the sandbox enforces: a misspelt one would limit nothing."""
    families = {size.family for size in all_sizes().values()}
    families |= {size["family"] for size in settings["sizes"].values() if "family" in (size or ())}
    names = {name.lower(): name for name in (*_ENFORCED, *families)}
    names |= {split(key)[1].lower(): split(key)[1] for key in settings["quotas"]}
    if given.lower() in names:
        return names[given.lower()]
    if size := all_sizes().get(given.lower()):
        raise SandboxError(f"{size.name} is a size, not a quota", f"give its family, {size.family}")
    fix = f"give {', '.join(_ENFORCED)} or a family such as standardDSv5Family"
    raise _unknown("quota", given, names.values(), fix)


def size_entry(
    settings: Mapping[str, Json], given: str, location: str | None, like: str | None
) -> tuple[str, Json]:
    """The key of a size, and what of its entry says what it is, rather than where it is offered."""
    own = [split(key)[1] for key in settings["sizes"]]
    names = {name.lower(): name for name in (*own, *(s.name for s in all_sizes().values()))}
    name = names.get(given.lower(), given)
    if like is not None:
        model = Catalog(settings).size(location or "eastus", like)
        if model is None:
            raise _unknown("size", like, names.values(), "give one such as Standard_D2s_v5")
        if not re.fullmatch(r"Standard_[\w-]+", name, re.ASCII):
            raise SandboxError(f"{name!r} is no name of a size", "write it as in Standard_D2s_v5")
        return key_of(location, name), described(name, model.family, model.capabilities)
    if given.lower() not in names:
        fix = "add it with --like SIZE, or load `az vm list-skus` with --file"
        raise _unknown("size", given, names.values(), fix)
    key = key_of(location, name)
    # Its description may have been given for another location.
    entries = sorted(settings["sizes"].items(), key=lambda item: item[0].lower() != key.lower())
    for other, entry in entries:
        same = other.lower() == key.lower()
        added = name.lower() not in all_sizes() and split(other)[1].lower() == name.lower()
        if (same or added) and "family" in (entry or ()):
            kept = ("family", "capabilities", "zones") if same else ("family", "capabilities")
            return key, {field: entry[field] for field in kept if field in entry}
    return key, {}


def described(name: str, family: str, capabilities: Mapping[str, str]) -> Json:
    """The entry of a size that has these capabilities, and none of a built-in size's besides."""
    base = all_sizes().get(name.lower()) or all_sizes()["standard_d2s_v3"]
    lacking = dict.fromkeys(set(base.capabilities) - _ALWAYS)
    return {"family": family, "capabilities": lacking | dict(capabilities)}


def zones_of(text: str, location: str | None) -> list[str]:
    offered = LOCATIONS[location].zones if location else ("1", "2", "3")
    zones = sorted({zone.strip() for zone in text.split(",")} - {""})
    if unknown := [zone for zone in zones if zone not in offered]:
        fix = f"give some of {','.join(offered)}" if offered else "leave the zones out"
        raise SandboxError(f"{location or 'Azure'} has no zone {unknown[0]!r}", fix)
    return zones


def image_name(given: str) -> str:
    """A gallery's image is known by its own name too."""
    names = [image.name for image in all_images().values()]
    for name in names:
        if given.lower() in (name.lower(), name.lower().rpartition("/")[2]):
            return name
    if _IMAGE.fullmatch(given):
        return given
    fix = "give GALLERY/IMAGE or PUBLISHER:OFFER:SKU"
    raise _unknown("image", given, (name.rpartition("/")[2] for name in names), fix)


def image_versions(given: Iterable[str]) -> list[str]:
    versions = [part.strip().removeprefix("v") for text in given for part in text.split(",")]
    for version in versions:
        if not _VERSION.fullmatch(version):
            fix = "write three numbers, such as 1.34.1"
            raise SandboxError(f"{version!r} is not a version of an image", fix)
    return list(dict.fromkeys(versions))


def _unknown(what: str, given: str, known: Iterable[str], fix: str) -> SandboxError:
    names = {name.lower(): name for name in known}
    close = difflib.get_close_matches(given.lower(), names, 1, 0.8)
    guess = f"did you mean {names[close[0]]}? If not, " if close else ""
    return SandboxError(f"the sandbox has no {what} {given!r}", guess + fix)
