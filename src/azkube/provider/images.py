"""Which Kubernetes versions have a node image in a location."""

import re
from collections.abc import Collection

from azkube.api.azure.machine import AzureMachine
from azkube.api.azure.machine_pool import AzureMachinePool
from azkube.api.errors import UserError
from azkube.arm.errors import ArmError
from azkube.arm.session import Azure
from azkube.provider.desired.blueprint import Blueprint, Drafted, windows_release
from azkube.provider.desired.images import GALLERY, definition, version_advice
from azkube.runtime.objects import Objects

_RELEASE = re.compile(r"\d+\.\d+\.\d+")
_CHECK_LOCATION = "check the location's name; `az account list-locations` shows them"


async def newest_version(azure: Azure, location: str, minors: Collection[str] | None = None) -> str:
    """Such as `v1.35.4`. `minors`, such as `1.35`, are those to choose among."""
    what = f"cannot find a Kubernetes version with a node image in {location}"
    try:
        versions = await _versions(azure, location)
    except ArmError as error:
        fix = error.fix or _CHECK_LOCATION
        raise UserError(what, cause=str(error), fix=fix) from error
    fitting = [v for v in versions if minors is None or v.rpartition(".")[0] in minors]
    if not fitting:
        offered = f"only {', '.join(versions[-5:])}" if versions else "nothing"
        raise UserError(
            what,
            cause=f"the gallery {GALLERY} offers {offered} there",
            fix="check the location's name, choose another, or give --kubernetes-version",
        )
    return f"v{fitting[-1]}"


async def offered_versions(
    azure: Azure, location: str, windows_releases: Collection[str] = ()
) -> list[str]:
    """Those with an image of Linux, and of each of these releases of Windows."""
    try:
        versions = await _versions(azure, location)
        for release in windows_releases:
            also = await _versions(azure, location, release)
            versions = [version for version in versions if version in also]
        return versions
    except ArmError as error:
        what = f"cannot list the node images in {location}"
        raise UserError(what, cause=str(error), fix=error.fix or _CHECK_LOCATION) from error


def windows_releases(objects: Objects, namespace: str, cluster: str) -> set[str]:
    """Those whose default images the cluster's machines and pools boot."""
    made: list[Drafted] = [
        *objects.list(AzureMachine, namespace, cluster),
        *objects.list(AzureMachinePool, namespace, cluster),
    ]
    releases = {windows_release(each) for each in made if not Blueprint.of(each).spec.image}
    return {release for release in releases if release is not None}


async def image_advice(
    azure: Azure, location: str, wanted: str, windows_release: str | None = None
) -> str:
    """What to do about a version whose default image Azure refused."""
    try:
        versions = await _versions(azure, location, windows_release)
    except ArmError:
        versions = []
    return version_advice(versions, wanted, location)


async def _versions(azure: Azure, location: str, windows_release: str | None = None) -> list[str]:
    name = definition(windows_release)
    versions = await azure.catalog.community_image_versions(location, GALLERY, name)
    return [version for version in versions if _RELEASE.fullmatch(version)]
