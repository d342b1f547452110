"""Reading what `az vm list-usage` and `az vm list-skus` print, or ARM's own replies."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager

from azkube.sandbox.arm.errors import Json
from azkube.sandbox.catalog.locations import find_location
from azkube.sandbox.catalog.sizes import all_sizes
from azkube.sandbox.catalog.tailoring import described, key_of, split
from azkube.sandbox.errors import SandboxError

_USAGES = "az vm list-usage --location LOCATION -o json"
_SKUS = "az vm list-skus --location LOCATION --all -o json"
_MOST_SIZES = 10_000
_NAME = re.compile(r"[\w .-]+", re.ASCII)
_COUNT = re.compile(r"vCPUs.*|GPUs|Max\w+Count|MaxNetworkInterfaces|\w+(MB|MiB)|CachedDiskBytes")


def quotas_in(content: bytes, source: str, location: str | None) -> Json:
    """What is left of each limit: the subscription's other machines are not in the sandbox."""
    quotas = {}
    with _items(content, source, _USAGES) as items:
        for item in items:
            name = item["name"]["value"]
            # `az` prints these numbers as text.
            left = int(item["limit"]) - int(item.get("currentValue") or 0)
            if _NAME.fullmatch(name):
                quotas[key_of(location, name)] = max(left, 0)
    return quotas


def sizes_in(content: bytes, source: str, location: str | None, *, only: bool) -> Json:
    """With `only`, the built-in sizes that it lacks are withdrawn from the locations it covers."""
    sizes: Json = {}
    with _items(content, source, _SKUS) as items:
        for item in items:
            if item["resourceType"] != "virtualMachines":
                continue
            for place in filter(None, map(find_location, item["locations"])):
                if location in (None, place.name):
                    sizes[key_of(place.name, item["name"])] = _size(item, place.name)
    if not sizes:
        where = location or "a location that the sandbox knows"
        raise SandboxError(f"{source} lists no machine size in {where}", f"save `{_SKUS}`")
    if len(sizes) > _MOST_SIZES:
        raise SandboxError(f"{source} covers too many locations", "choose one with --location")
    if only:
        listed = {key.lower() for key in sizes}
        for each in {split(key)[0] for key in sizes}:
            keys = (key_of(each, size.name) for size in all_sizes().values())
            sizes |= dict.fromkeys(key for key in keys if key.lower() not in listed)
    return sizes


def _size(item: Json, location: str) -> Json:
    def is_here(names: list[str]) -> bool:
        return any(find_location(name) is find_location(location) for name in names)

    capabilities = {each["name"]: str(each["value"]) for each in item["capabilities"]}
    counts = [value for name, value in capabilities.items() if _COUNT.fullmatch(name)]
    if not (
        _NAME.fullmatch(item["name"])
        and _NAME.fullmatch(item["family"])
        and all(re.fullmatch(r"\d+(\.\d+)?", value) for value in counts)
        and int(capabilities["vCPUs"]) > 0
        and 0 < float(capabilities["MemoryGB"]) < 1e9
    ):
        raise ValueError
    offers = [each for each in item.get("locationInfo") or () if is_here([each["location"]])]
    closed = [
        each
        for each in item.get("restrictions") or ()
        if is_here(each.get("values") or each["restrictionInfo"]["locations"])
    ]
    zonal = [each["restrictionInfo"] for each in closed if each["type"] == "Zone"]
    return described(item["name"], item["family"], capabilities) | {
        "zones": _zones(offers),
        "restrictedZones": _zones(zonal),
        "restricted": any(each["type"] == "Location" for each in closed),
    }


def _zones(holders: list[Json]) -> list[str]:
    return sorted({str(zone) for each in holders for zone in each.get("zones") or ()})


@contextmanager
def _items(content: bytes, source: str, command: str) -> Iterator[list[Json]]:
    """Whoever reads them may assume their shape."""
    fix = f"save the output of `{command}`"
    try:
        found = json.loads(content)  # From bytes it takes UTF-16 too, as PowerShell writes it.
    except (ValueError, RecursionError):
        raise SandboxError(f"{source} is not JSON", fix) from None
    try:
        items = found["value"] if isinstance(found, dict) else found
        if not items:
            raise SandboxError(f"{source} lists nothing", fix)
        yield items
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
        what = " ".join(command.split()[:3])
        raise SandboxError(f"{source} is not what `{what}` prints", fix) from None
