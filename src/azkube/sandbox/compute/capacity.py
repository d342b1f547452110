"""Whether a size can be had: in this location and zone, and within the subscription's quota."""

from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import dig, same
from azkube.sandbox.arm.errors import ArmError, invalid_parameter, missing_parameter
from azkube.sandbox.arm.state import Record
from azkube.sandbox.arm.types import Write
from azkube.sandbox.catalog.catalog import Catalog
from azkube.sandbox.catalog.locations import LOCATIONS
from azkube.sandbox.catalog.sizes import Size
from azkube.sandbox.compute.base import not_allowed

_USAGE = "cores"
_QUOTA_NAMES = {"cores": "Total Regional Cores", "lowPriorityCores": "LowPriorityCores"}


def find_size(cloud: Cloud, write: Write) -> Size:
    name = dig(write.properties, "hardwareProfile.vmSize")
    if name is None:
        raise missing_parameter("hardwareProfile")
    catalog = Catalog(cloud.settings)
    size = catalog.size(write.location, name)
    if size is None:
        valid = ",".join(size.name for size in catalog.sizes(write.location))
        raise invalid_parameter(
            "vmSize",
            f"The value {name} provided for the VM size is not valid. The valid sizes in the "
            f"current region are: {valid}. Find out more on the valid VM sizes in each region at "
            "https://aka.ms/azure-regionservices.",
        )
    return size


def checked_zone(write: Write) -> str | None:
    """Of a machine or a disk."""
    zones = write.body.get("zones")
    if not zones:
        return None
    offered = LOCATIONS[write.location].zones
    what = f"{write.id.type}/{write.id.name}"
    if not offered:
        raise ArmError(
            400,
            "AvailabilityZoneNotSupported",
            f"The resource '{what}' does not support availability zones at location "
            f"'{write.location}'.",
        )
    if len(zones) > 1 or zones[0] not in offered:
        raise ArmError(
            400,
            "AvailabilityZoneNotSupported",
            f"The zone(s) '{','.join(zones)}' for resource '{what}' is not supported. The "
            f"supported zones for location '{write.location}' are '{','.join(offered)}'",
        )
    return str(zones[0])


def is_spot(properties: object) -> bool:
    return dig(properties, "priority", "").lower() in ("spot", "low")


def claim(cloud: Cloud, write: Write, size: Size, zone: str | None, count: int = 1) -> None:
    """Refuse a new size of which `count` are not to be had, and note what one machine uses."""
    if write.old and same(dig(write.old.properties, "hardwareProfile.vmSize"), size.name):
        return
    spot = is_spot(write.properties)
    if not size.available(zone) or (spot and not size.supports("LowPriorityCapable")):
        raise ArmError(
            409,
            "SkuNotAvailable",
            "The requested VM size for resource 'Following SKUs have failed for Capacity "
            f"Restrictions: {size.name}' is currently not available in location "
            f"'{write.location}'. Please try another size or deploy to a different location or "
            "different zone. See https://aka.ms/azureskunotavailable for details.",
            target="vmSize",
        )
    prefix = f"{write.id.subscription}/{write.location}/"
    uses = {(prefix + "virtualMachines").lower(): 1}
    for quota in ("lowPriorityCores",) if spot else (size.family, "cores"):
        key = (prefix + quota).lower()
        uses[key] = size.vcpus
        more = count * (size.vcpus - write.hidden.get("uses", {}).get(key, 0))
        _check_quota(cloud, quota, write.location, cloud.state.table(_USAGE).get(key, 0), more)
    write.hidden["uses"] = uses


def settle_usage(cloud: Cloud, new: Record | None, old: Record | None) -> None:
    """Keep the running totals. A deallocated machine still counts, as it does on Azure."""
    for record, sign in ((new, 1), (old, -1)):
        for key, amount in (record.hidden["uses"] if record else {}).items():
            cloud.state.put(_USAGE, key, cloud.state.table(_USAGE).get(key, 0) + sign * amount)


def _check_quota(cloud: Cloud, quota: str, location: str, used: int, more: int) -> None:
    limit = Catalog(cloud.settings).quota(location, quota)
    if more > 0 and used + more > limit:
        raise not_allowed(
            "Operation could not be completed as it results in exceeding approved "
            f"{_QUOTA_NAMES.get(quota, f'{quota} Cores')} quota. Additional details - Deployment "
            f"Model: Resource Manager, Location: {location}, Current Limit: {limit}, Current "
            f"Usage: {used}, Additional Required: {more}, (Minimum) New Limit Required: "
            f"{used + more}."
        )
