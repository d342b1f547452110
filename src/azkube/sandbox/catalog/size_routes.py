"""Locations, resource SKUs, machine sizes and Compute's usages, as Azure lists them."""

import re

from azkube.sandbox.arm.calls import Call, Reply
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.errors import Json
from azkube.sandbox.arm.paging import page
from azkube.sandbox.catalog.catalog import Catalog
from azkube.sandbox.catalog.locations import LOCATIONS, Location, find_location
from azkube.sandbox.catalog.lookups import known_location
from azkube.sandbox.catalog.sizes import Size

TOTALS = {
    "availabilitySets": "Availability Sets",
    "cores": "Total Regional vCPUs",
    "virtualMachines": "Virtual Machines",
    "lowPriorityCores": "Total Regional Low-priority vCPUs",
}
_DISK_SKUS = ("Standard_LRS", "StandardSSD_LRS", "Premium_LRS")
_ZONAL_DISK_SKUS = ("StandardSSD_ZRS", "Premium_ZRS", "PremiumV2_LRS", "UltraSSD_LRS")


def list_locations(cloud: Cloud, call: Call, subscription: str) -> Reply:
    def entry(name: str, display_name: str, kind: str) -> Json:
        id = f"/subscriptions/{subscription}/locations/{name}"
        return {"id": id, "name": name, "displayName": display_name, "type": kind}

    listed = []
    for place in LOCATIONS.values():
        region = entry(place.name, place.display_name, "Region")
        region["metadata"] = {"regionType": "Physical"}
        if place.zones:
            region["availabilityZoneMappings"] = [
                {"logicalZone": zone, "physicalZone": f"{place.name}-az{zone}"}
                for zone in place.zones
            ]
        listed.append(region)
        for name in place.edge_zones if _wants_edge_zones(call) else ():
            home = {"regionType": "Physical", "homeLocation": place.name}
            listed.append(entry(name, name, "EdgeZone") | {"metadata": home})
    return Reply(200, {"value": listed})


def list_skus(cloud: Cloud, call: Call, subscription: str) -> Reply:
    """Azure knows only the location filter, and answers an unknown location with nothing."""
    wanted = re.fullmatch(r"location eq '(.*)'", call.query.get("$filter", "").strip(), re.I)
    places = filter(None, [find_location(wanted[1])]) if wanted else LOCATIONS.values()
    catalog, edge = Catalog(cloud.settings), _wants_edge_zones(call)
    skus: list[Json] = []
    for place in places:
        skus += _other_skus(place)
        skus += [_size_sku(size, place, edge) for size in catalog.sizes(place.name)]
    return page(cloud, call, skus)


def list_sizes(cloud: Cloud, call: Call, subscription: str, location: str) -> Reply:
    sizes = Catalog(cloud.settings).sizes(known_location(location, call).name)
    return Reply(200, {"value": [_size_summary(size) for size in sizes]})


def list_usages(cloud: Cloud, call: Call, subscription: str, location: str) -> Reply:
    place, catalog = known_location(location, call).name, Catalog(cloud.settings)
    names = TOTALS | {size.family: _family_label(size.family) for size in catalog.sizes(place)}
    counted = cloud.state.table("cores")
    used = {name: counted.get(f"{subscription}/{place}/{name}".lower(), 0) for name in names}
    sets = cloud.state.of_type("Microsoft.Compute/availabilitySets", subscription)
    used["availabilitySets"] = sum(each.location == place for each in sets)
    usages = [
        {
            "limit": catalog.quota(place, name),
            "unit": "Count",
            "currentValue": used[name],
            "name": {"value": name, "localizedValue": label},
        }
        for name, label in names.items()
    ]
    return Reply(200, {"value": usages})


def _wants_edge_zones(call: Call) -> bool:
    return call.query.get("includeextendedlocations", "").lower() == "true"


def _family_label(family: str) -> str:
    return f"Standard {family[len('standard') : -len('Family')].strip()} Family vCPUs"


def _size_summary(size: Size) -> Json:
    return {
        "name": size.name,
        "numberOfCores": size.vcpus,
        "osDiskSizeInMB": int(size.capabilities["OSVhdSizeMB"]),
        "resourceDiskSizeInMB": int(size.capabilities["MaxResourceVolumeMB"]),
        "memoryInMB": int(float(size.capabilities["MemoryGB"]) * 1024),
        "maxDataDiskCount": int(size.capabilities["MaxDataDiskCount"]),
    }


def _sku(kind: str, name: str, place: Location, zones: tuple[str, ...], abilities: Json) -> Json:
    return {
        "resourceType": kind,
        "name": name,
        "locations": [place.name],
        "locationInfo": [{"location": place.name, "zones": list(zones), "zoneDetails": []}],
        "capabilities": [{"name": key, "value": value} for key, value in abilities.items()],
        "restrictions": [],
    }


def _other_skus(place: Location) -> list[Json]:
    domains = {"Classic": "3", "Aligned": str(place.fault_domains)}
    disks = _DISK_SKUS + (_ZONAL_DISK_SKUS if place.zones else ())
    return [
        *(
            _sku("availabilitySets", name, place, (), {"MaximumPlatformFaultDomainCount": count})
            for name, count in domains.items()
        ),
        *(_sku("disks", name, place, place.zones, {}) for name in disks),
    ]


def _size_sku(size: Size, place: Location, edge: bool) -> Json:
    sku = _sku("virtualMachines", size.name, place, size.zones, dict(size.capabilities))
    sku.update(tier="Standard", size=size.name.removeprefix("Standard_"), family=size.family)
    if size.zones and size.supports("UltraSSDAvailable"):
        ultra = [{"name": "UltraSSDAvailable", "value": "True"}]
        # Azure does spell this one key with a capital.
        sku["locationInfo"][0]["zoneDetails"] = [{"Name": list(size.zones), "capabilities": ultra}]
    if edge and place.edge_zones:
        extended = {"extendedLocations": list(place.edge_zones), "type": "EdgeZone"}
        sku["locationInfo"].append({"location": place.name, "zones": [], **extended})
    closed = {"values": [place.name], "reasonCode": "NotAvailableForSubscription"}
    where = {"locations": [place.name]}
    if size.restricted:
        sku["restrictions"].append({"type": "Location", "restrictionInfo": where, **closed})
    if size.restricted_zones:
        where = {**where, "zones": list(size.restricted_zones)}
        sku["restrictions"].append({"type": "Zone", "restrictionInfo": where, **closed})
    return sku
