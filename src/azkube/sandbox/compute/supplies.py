"""What a subscription prepares for its machines: own images, encryption sets, reserved capacity.

They are stored as they are written. What counts is that a machine which names one needs it to
exist, in its own region.
"""

from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import dig, same
from azkube.sandbox.arm.errors import ArmError, Json
from azkube.sandbox.arm.ids import Id
from azkube.sandbox.arm.state import Record
from azkube.sandbox.arm.types import ResourceType, Write
from azkube.sandbox.catalog.images import Image, version_order
from azkube.sandbox.catalog.locations import find_location
from azkube.sandbox.compute.base import ComputeType


class Images(ComputeType):
    name = "Microsoft.Compute/images"


class Galleries(ComputeType):
    name = "Microsoft.Compute/galleries"


class GalleryImages(ComputeType):
    name = f"{Galleries.name}/images"


class GalleryImageVersions(ComputeType):
    name = f"{GalleryImages.name}/versions"

    def build(self, cloud: Cloud, write: Write) -> None:
        profile = write.properties.setdefault("publishingProfile", {})
        for region in profile.setdefault("targetRegions", [{"name": write.location}]):
            if place := find_location(region.get("name", "")):
                region["name"] = place.display_name


class DiskEncryptionSets(ComputeType):
    name = "Microsoft.Compute/diskEncryptionSets"


class CapacityReservationGroups(ComputeType):
    name = "Microsoft.Compute/capacityReservationGroups"


TYPES: list[ResourceType] = [
    Images(),
    Galleries(),
    GalleryImages(),
    GalleryImageVersions(),
    DiskEncryptionSets(),
    CapacityReservationGroups(),
]


def own_image(cloud: Cloud, text: str, location: str) -> Image:
    """A managed image, a gallery's image version, or the newest version of its definition."""
    if text.lower().endswith("/versions/latest"):
        text = text[: -len("/versions/latest")]
    id = Id.parse(text)
    if id is None or not id.type.lower().startswith(Galleries.name.lower()):
        return _managed_image(cloud, text, location)
    is_version = same(id.type, GalleryImageVersions.name)
    definition = cloud.state.get(id.scope if is_version else id.text)
    versions = cloud.state.in_scope(definition.id, GalleryImageVersions.name) if definition else []
    here = [v for v in versions if _is_in(v, location) and (v.id == id or not is_version)]
    if definition is None or not here:
        raise not_replicated(text, location)
    version = max(here, key=lambda each: version_order(each.id.name))
    return Image(
        text,
        (version.id.name,),
        definition.properties.get("osType", "Linux"),
        definition.properties.get("hyperVGeneration", "V1"),
        definition.properties.get("architecture", "x64"),
        needs_plan="purchasePlan" in definition.properties,
        disk_gb=dig(version.properties, "storageProfile.osDiskImage.sizeInGB"),
    )


def not_replicated(image: str, location: str) -> ArmError:
    return ArmError(
        404,
        "GalleryImageNotFound",
        f"The gallery image {image} is not available in {location} region. Please contact "
        "image owner to replicate to this region, or change your requested region.",
        target="imageReference",
    )


def check_supplies(cloud: Cloud, write: Write, disks: list[Json]) -> None:
    for disk in disks:
        for path in ("managedDisk", "managedDisk.securityProfile"):
            id = dig(disk, f"{path}.diskEncryptionSet.id")
            if id and not _find(cloud, id, DiskEncryptionSets.name, write.location):
                message = f"DiskEncryptionSet '{id}' was not found."
                raise ArmError(400, "BadRequest", message)
    id = dig(write.properties, "capacityReservation.capacityReservationGroup.id")
    if not id:
        return
    group = _find(cloud, id, CapacityReservationGroups.name, write.location)
    if group is None:
        message = f"The Capacity Reservation Group '{id}' cannot be found."
        raise ArmError(404, "NotFound", message, target="capacityReservation")
    reserved, zones = group.body.get("zones") or [], write.body.get("zones") or []
    if bool(reserved) != bool(zones) or not set(zones) <= set(reserved):
        message = f"The zones {zones} are not those of the Capacity Reservation Group '{id}'."
        raise ArmError(409, "OperationNotAllowed", message, target="capacityReservation")


def _managed_image(cloud: Cloud, id: str, location: str) -> Image:
    record = _find(cloud, id, Images.name, location)
    if record is None:
        message = f"The Image '{id}' cannot be found in '{location}' region."
        raise ArmError(404, "NotFound", message, target="imageReference")
    disk = dig(record.properties, "storageProfile.osDisk", {})
    generation = record.properties.get("hyperVGeneration", "V1")
    return Image(id, (), disk.get("osType", "Linux"), generation, disk_gb=disk.get("diskSizeGB"))


def _find(cloud: Cloud, id: str, kind: str, location: str) -> Record | None:
    record = cloud.state.get(id)
    return record if record and same(record.id.type, kind) and record.location == location else None


def _is_in(version: Record, location: str) -> bool:
    regions = dig(version.properties, "publishingProfile.targetRegions", ())
    return any(find_location(each.get("name", "")) is find_location(location) for each in regions)
