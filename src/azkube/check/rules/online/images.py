"""Whether the image that machines boot exists in their location, and suits them."""

from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass

from azkube.arm.images import Absent, Image, look_up
from azkube.arm.resource import Json
from azkube.arm.skus import Sku
from azkube.check.machine_specs import VmSpec
from azkube.check.online import online_rule
from azkube.check.rule import At, Fault
from azkube.check.rules.online.size_features import ephemeral_room
from azkube.check.sites import Fleet, Site, fleets
from azkube.provider.desired.images import (
    GALLERY,
    default_image,
    definition,
    image_reference,
    nearest_versions,
    purchase_plan,
    version_advice,
)


@dataclass(frozen=True)
class Boot:
    fleet: Fleet
    spec: VmSpec
    reference: Json
    at: At
    version: str | None = None
    """The Kubernetes version, if it is what chooses the image."""
    windows_release: str | None = None

    async def image(self) -> Image | Absent | None:
        """None where the location or the id is wrong, which other rules tell."""
        site = self.fleet.site
        if not await site.sizes():
            return None
        try:
            return await look_up(site.inquiry, site.location, self.reference)
        except ValueError:
            return None


def boots(sites: Sequence[Site]) -> Iterator[Boot]:
    for fleet in fleets(sites):
        spec, use = fleet.spec, fleet.use
        if spec and spec.vm.image:
            yield Boot(fleet, spec, image_reference(spec.vm.image), spec.at / "image")
        elif spec and use and use.version:
            release = spec.windows_release(use)
            reference = default_image(use.version, release)
            yield Boot(fleet, spec, reference, use.version_at, use.version, release)


@online_rule("no-image-for-version", on=boots)
async def no_image_for_version(boot: Boot) -> AsyncIterator[Fault]:
    """No node image is published for the Kubernetes version in this location.

    A machine that names no image boots the one that Cluster API's Azure provider publishes for its
    version. Not every patch release has one, and old ones are withdrawn. The finding names the
    nearest versions that do.
    """
    if boot.version and isinstance(found := await boot.image(), Absent):
        site, versions = boot.fleet.site, list(found.versions)
        if "publisher" in boot.reference:
            catalog, name = site.inquiry.azure.catalog, definition(boot.windows_release)
            versions = await catalog.community_image_versions(site.location, GALLERY, name)
        system = f" of {definition(boot.windows_release)}" * boot.spec.is_windows
        yield Fault(
            boot.at,
            f"there is no node image{system} for Kubernetes {boot.version} in {site.location}",
            version_advice(versions, boot.version, site.location),
        )


@online_rule("missing-image", on=boots)
async def missing_image(boot: Boot) -> AsyncIterator[Fault]:
    """The image that a spec names does not exist in the cluster's location.

    This covers the marketplace, community and shared galleries, a gallery of your own and managed
    images. A gallery's version must be replicated to the location.
    """
    if boot.version or not isinstance(found := await boot.image(), Absent):
        return
    name, location = ":".join(boot.reference.values()), boot.fleet.site.location
    if found.regions:
        cause = f"the image {name} is in {', '.join(found.regions)}, and not in {location}"
        yield Fault(boot.at, cause, f"replicate or copy it to {location}")
        return
    wanted = boot.reference.get("version") or name.rpartition("/")[2]
    near = ", ".join(nearest_versions(found.versions, wanted))
    fix = f"choose a version that exists (the nearest are {near})" if near else "correct its name"
    yield Fault(boot.at, f"there is no image {name} in {location}", fix)


@online_rule("image-mismatch", on=boots)
async def image_mismatch(boot: Boot) -> AsyncIterator[Fault]:
    """The image does not suit the machine's size, security type, OS type or purchase plan.

    An image has one hypervisor generation and one CPU architecture, and the size must run both.
    Trusted launch and confidential machines need generation 2.
    """
    if isinstance(image := await boot.image(), Image):
        sku = await boot.fleet.sku()
        for fault in (
            *(_against_size(boot, image, sku) if sku else ()),
            *_against_spec(boot, image),
        ):
            yield fault


@online_rule("os-disk-too-small", on=boots)
async def os_disk_too_small(boot: Boot) -> AsyncIterator[Fault]:
    """The OS disk is smaller than the image.

    Azure can grow an image's disk, and never shrinks it. An ephemeral disk with no size of its own
    takes the image's, which must fit the VM size's local storage. A marketplace image is not
    judged.
    """
    image = await boot.image()
    if not isinstance(image, Image) or not image.size_gb:
        return
    size, at = boot.spec.vm.os_disk.disk_size_gb, boot.spec.at / "osDisk"
    if size and 0 < size < image.size_gb:
        cause = f"{size} GB is less than the image's {image.size_gb} GB"
        yield Fault(at / "diskSizeGB", cause, f"set it to {image.size_gb} or more, or remove it")
    sku = await boot.fleet.sku()
    if (
        not size
        and sku
        and (room := ephemeral_room(boot.spec, sku))
        and 0 < room[1] < image.size_gb
    ):
        cause = (
            f"the image's {image.size_gb} GB do not fit the {room[1]} GB {room[0]} of {sku.name}"
        )
        yield Fault(at / "diffDiskSettings", cause, "choose a larger size, or remove it")


def _what(boot: Boot) -> str:
    return "the default node image" if boot.version else "the image"


def _against_size(boot: Boot, image: Image, sku: Sku) -> Iterator[Fault]:
    at, fix = boot.fleet.at, "choose another size, or name an image that suits this one"
    has, generations = sku.capability("CpuArchitectureType"), sku.capability("HyperVGenerations")
    if has and image.architecture and has.lower() != image.architecture.lower():
        cause = f"{sku.name} has the architecture {has}, and {_what(boot)} {image.architecture}"
        yield Fault(at, cause, fix)
    elif generations and image.generation and image.generation.upper() not in generations.upper():
        cause = f"{sku.name} boots only generation {generations}, and {_what(boot)} is "
        yield Fault(at, cause + image.generation, fix)


def _against_spec(boot: Boot, image: Image) -> Iterator[Fault]:
    vm, at = boot.spec.vm, boot.spec.at
    if (kind := vm.security_profile.security_type) and image.generation == "V1":
        cause = f"{kind} needs an image of generation V2, and {_what(boot)} is V1"
        yield Fault(at / "securityProfile.securityType", cause, "name an image of generation V2")
    if image.os_type and image.os_type.lower() != vm.os_disk.os_type.lower():
        cause = f"it is {vm.os_disk.os_type}, and {_what(boot)} is {image.os_type}"
        yield Fault(at / "osDisk.osType", cause, "correct it, or name another image")
    if image.plan and vm.image and not purchase_plan(vm.image):
        plan = ", ".join(f"{key} {value}" for key, value in image.plan.items())
        fix = "set thirdPartyImage: true" if vm.image.marketplace else "give computeGallery.plan"
        yield Fault(
            boot.at, f"the image is sold under a purchase plan ({plan}) that is not named", fix
        )
