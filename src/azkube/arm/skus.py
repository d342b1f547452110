"""What a location offers to a subscription, as plain values."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from weakref import WeakValueDictionary

from azkube.arm.resource import Json

_in_use: "WeakValueDictionary[bytes, Sku]" = WeakValueDictionary()


@dataclass(frozen=True)
class Usage:
    name: str
    label: str
    used: int
    limit: int


@dataclass(frozen=True)
class Sku:
    name: str
    resource_type: str
    family: str
    zones: tuple[str, ...]
    """Where this subscription may use it, sorted."""
    restricted: str | None
    """Azure's reason, if this subscription may not use it anywhere in the location."""
    capabilities: Mapping[str, str]
    """By names in lower case."""
    zonal: frozenset[tuple[str, str]] = frozenset()
    """Pairs of a capability in lower case and a zone that has it."""

    @classmethod
    def shared(cls, body: Json, location: str) -> "Sku":
        """One for all sessions that are told the same: a region's list takes megabytes."""
        key = hashlib.sha256(json.dumps([body, location]).encode()).digest()
        return _in_use.get(key) or _in_use.setdefault(key, cls.from_json(body, location))

    @classmethod
    def from_json(cls, body: Json, location: str) -> "Sku":
        here = [
            info
            for info in body.get("locationInfo") or ()
            if str(info.get("location")).lower() == location
        ]
        zones = {zone for info in here for zone in info.get("zones") or ()}
        restricted = None
        for restriction in body.get("restrictions") or ():
            if location not in [value.lower() for value in restriction.get("values") or [location]]:
                continue
            if restriction.get("type") == "Zone":
                zones -= set((restriction.get("restrictionInfo") or {}).get("zones") or ())
            else:
                zones, restricted = set(), restriction.get("reasonCode") or "NotAvailable"
        zonal = frozenset(
            (name, zone)
            for info in here
            for detail in info.get("zoneDetails") or ()
            for name, value in _capabilities(detail).items()
            # Azure spells this key both ways.
            for zone in detail.get("name") or detail.get("Name") or ()
            if value.lower() == "true"
        )
        return cls(
            name=body.get("name") or "",
            resource_type=body.get("resourceType") or "",
            family=body.get("family") or "",
            zones=tuple(sorted(zones)),
            restricted=restricted,
            capabilities=_capabilities(body),
            zonal=zonal,
        )

    def capability(self, name: str) -> str | None:
        return self.capabilities.get(name.lower())

    def has(self, capability: str) -> bool:
        return (self.capability(capability) or "").lower() == "true"

    def has_in_zone(self, capability: str, zone: str) -> bool:
        return (capability.lower(), zone) in self.zonal

    def number(self, capability: str) -> float | None:
        try:
            return float(self.capability(capability) or "")
        except ValueError:
            return None


def _capabilities(body: Json) -> dict[str, str]:
    return {each["name"].lower(): str(each["value"]) for each in body.get("capabilities") or ()}
