"""The built-in catalogue with a sandbox's own settings laid over it.

    quotas: {"cores" | "lowPriorityCores" | a family | another usage name: limit}
    sizes:  {name: null to withdraw it, or any of {"restricted": bool, "restrictedZones": [...],
             "zones": [...], "family": text, "capabilities": {name: text or null}}}
    images: {"gallery/definition" | "publisher:offer:sku": [versions]}

A size or image that is not built in is added. A quota or size named `location/name` holds in that
location alone, over what is set for all.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from azkube.sandbox.catalog.images import Image, all_images
from azkube.sandbox.catalog.locations import Location, find_location
from azkube.sandbox.catalog.sizes import Size, all_sizes

_VCPU_QUOTA = 1000
_COUNT_QUOTAS = {"availabilitysets": 2500, "virtualmachines": 25000}

# As in Azure, not every size is in every zone, and some are listed but closed.
_QUIRKS: dict[tuple[str, str], dict[str, Any]] = {
    ("eastus", "standard_d13_v2_promo"): {"restricted": True, "restrictedZones": ["1", "2", "3"]},
    ("eastus", "standard_nv6"): {"zones": ["2", "3"], "restrictedZones": ["1", "2", "3"]},
    ("southcentralus", "standard_a0"): {"zones": []},
    ("southcentralus", "standard_d2as_v6"): {"zones": ["2", "3"]},
    ("southcentralus", "standard_dc8s_v3"): {"zones": ["1"]},
    ("southcentralus", "standard_m8-2ms"): {"zones": ["2", "3"]},
    ("southcentralus", "standard_nc24ads_a100_v4"): {"zones": ["1", "3"]},
    ("southcentralus", "standard_nc6s_v3"): {"zones": []},
}


class Catalog:
    """Cheap to make: build one from the current settings wherever one is needed."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._quotas = {name.lower(): n for name, n in settings.get("quotas", {}).items()}
        self._sizes = {name.lower(): (name, s) for name, s in settings.get("sizes", {}).items()}
        self._images = {name.lower(): (name, v) for name, v in settings.get("images", {}).items()}

    def quota(self, location: str, name: str, default: int = _VCPU_QUOTA) -> int:
        key = name.lower()
        everywhere = self._quotas.get(key, _COUNT_QUOTAS.get(key, default))
        return int(self._quotas.get(f"{location}/{key}", everywhere))

    def size(self, location: str, name: str) -> Size | None:
        place, key = find_location(location), name.lower()
        if place is None:
            return None
        size = all_sizes().get(key)
        layers = [self._sizes[k] for k in (key, f"{place.name}/{key}") if k in self._sizes]
        if (layers and layers[-1][1] is None) or not (size or layers):
            return None
        if size is None:
            size = replace(all_sizes()["standard_d2s_v3"], name=layers[0][0].rpartition("/")[2])
        changes = {field: value for _, layer in layers for field, value in (layer or {}).items()}
        return _offered(size, place, _QUIRKS.get((place.name, key), {}) | changes)

    def sizes(self, location: str) -> list[Size]:
        names = dict.fromkeys(key.rpartition("/")[2] for key in (*all_sizes(), *self._sizes))
        found = (self.size(location, name) for name in names)
        return [size for size in found if size is not None]

    def image(self, name: str) -> Image | None:
        image = all_images().get(name.lower())
        if name.lower() not in self._images:
            return image
        spelling, versions = self._images[name.lower()]
        return replace(image or Image(spelling, ()), versions=tuple(versions))

    def images(self, prefix: str) -> list[Image]:
        names = (n for n in {**all_images(), **self._images} if n.startswith(prefix.lower()))
        return [image for image in map(self.image, names) if image is not None]

    def resolve(self, reference: Mapping[str, Any]) -> tuple[Image, str] | None:
        """The image and exact version behind a VM's community or marketplace `imageReference`."""
        if community := reference.get("communityGalleryImageId"):
            parts = str(community).strip("/").split("/")
            name = "/".join(parts[1:4:2])
            version = parts[5] if len(parts) > 5 else "latest"
        else:
            name = ":".join(str(reference.get(key)) for key in ("publisher", "offer", "sku"))
            version = str(reference.get("version"))
        image = self.image(name)
        exact = image.exact_version(version) if image else None
        return (image, exact) if image and exact else None


def _offered(size: Size, location: Location, changes: Mapping[str, Any]) -> Size:
    # Azure lists zones in no order, so a client must not rely on one.
    turn = len(size.name) % 3
    zones = location.zones[turn:] + location.zones[:turn]
    capabilities = {**size.capabilities, **changes.get("capabilities", {})}
    return replace(
        size,
        family=changes.get("family", size.family),
        capabilities={name: value for name, value in capabilities.items() if value is not None},
        zones=tuple(changes.get("zones", zones)) if zones else (),
        restricted_zones=tuple(changes.get("restrictedZones", ())) if zones else (),
        restricted=changes.get("restricted", False),
    )
