"""The image that a machine boots: the one it names, or upstream's for its Kubernetes version."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from azkube.api.azure import windows
from azkube.arm.images import in_order
from azkube.arm.resource import Json

if TYPE_CHECKING:
    from azkube.api.azure.machine import Image

GALLERY = "ClusterAPI-f72ceb4f-5159-4c26-a0fe-2ea738f0d019"
DEFINITION = "capi-ubun2-2404"

# Before the gallery, images went to the marketplace under the date on which they were built.
_MARKETPLACE_DATES = {
    "1.27": "14:20240517 15:20240612 16:20240717",
    "1.28": """1:20230829 2:20230918 3:20231023 4:20231130 5:20240102 6:20240201 7:20240223
        8:20240327 9:20240418 10:20240517 11:20240612 12:20240717""",
    "1.29": "1:20240206 2:20240223 3:20240327 4:20240418 5:20240517 6:20240612 7:20240717",
    "1.30": "0:20240506 1:20240517 2:20240612 3:20240717",
}
# Where those of Windows differ.
_WINDOWS_DATES = {
    **dict.fromkeys(("1.27.14", "1.28.10", "1.29.5", "1.30.1"), "20240515"),
    **dict.fromkeys(("1.27.15", "1.27.16"), ""),
    "1.28.1": "20230830",
    "1.28.4": "20231122",
    "1.29.1": "20240201",
    "1.30.0": "20240418",
}


def definition(windows_release: str | None) -> str:
    """`windows_release` is None for Linux, and empty for the default release of Windows."""
    if windows_release is None:
        return DEFINITION
    year = (windows_release or windows.DEFAULT_RELEASE).removeprefix("windows-")
    return f"capi-win-{year}-containerd"


def default_image(version: str, windows_release: str | None = None) -> Json:
    version = version.removeprefix("v")
    minor, _, patch = version.rpartition(".")
    dates = dict(pair.split(":") for pair in _MARKETPLACE_DATES.get(minor, "").split())
    date, offer, sku = dates.get(patch), "capi", "ubuntu-2204-gen1"
    if windows_release is not None:
        offer, sku = "capi-windows", "windows-2019-containerd-gen1"
        date = _WINDOWS_DATES.get(version, date) if windows_release in ("", "windows-2019") else ""
    if not date:
        return _community(GALLERY, definition(windows_release), version)
    return {
        "publisher": "cncf-upstream",
        "offer": offer,
        "sku": sku,
        "version": f"{minor.replace('.', '')}.{patch}.{date}",
    }


def nearest_versions(versions: Sequence[str], wanted: str) -> list[str]:
    """Up to two on either side, of `versions` that are in order."""
    older = [each for each in versions if in_order(each) < in_order(wanted)]
    newer = [each for each in versions if in_order(each) > in_order(wanted)]
    return older[-2:] + newer[:2]


def version_advice(versions: Sequence[str], wanted: str, location: str) -> str:
    """What to do about a Kubernetes version that has no default image."""
    nearest = ", ".join(f"v{version}" for version in nearest_versions(versions, wanted))
    listed = f" (the nearest are {nearest})" if nearest else ""
    return f"choose a version that has an image in {location}{listed}, or name an image of your own"


def image_reference(image: "Image") -> Json:
    if market := image.marketplace:
        return {key: getattr(market, key) for key in ("publisher", "offer", "sku", "version")}
    gallery = image.compute_gallery or image.shared_gallery
    if gallery is None:
        return {"id": image.id}
    if not (gallery.subscription_id and gallery.resource_group):
        return _community(gallery.gallery, gallery.name, gallery.version)
    return {
        "id": f"/subscriptions/{gallery.subscription_id}/resourceGroups/{gallery.resource_group}"
        f"/providers/Microsoft.Compute/galleries/{gallery.gallery}"
        f"/images/{gallery.name}/versions/{gallery.version}"
    }


def purchase_plan(image: "Image") -> Json | None:
    """The terms that an image from a third party is bought under."""
    from azkube.api.azure.machine import ImagePlan

    plan: ImagePlan | None = None
    if image.marketplace and image.marketplace.third_party_image:
        plan = image.marketplace
    elif image.compute_gallery:
        plan = image.compute_gallery.plan
    elif (shared := image.shared_gallery) and shared.publisher and shared.offer and shared.sku:
        plan = ImagePlan(publisher=shared.publisher, offer=shared.offer, sku=shared.sku)
    return {"publisher": plan.publisher, "product": plan.offer, "name": plan.sku} if plan else None


def _community(gallery: str, image: str, version: str) -> Json:
    path = f"/CommunityGalleries/{gallery}/Images/{image}/Versions/{version}"
    return {"communityGalleryImageId": path}
