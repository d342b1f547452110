"""An AKS version is judged only where it would be sent: for something new, or where it rises."""

from collections.abc import AsyncIterator, Iterator, Sequence

from azkube.arm.ids import ResourceId
from azkube.check.online import online_rule
from azkube.check.rule import Fault
from azkube.check.sites import Site
from azkube.provider.aks import offer, versions


def managed(sites: Sequence[Site]) -> Iterator[Site]:
    return (site for site in sites if site.versions)


@online_rule("aks-version-not-offered", on=managed)
async def version_not_offered(site: Site) -> AsyncIterator[Fault]:
    """A new AKS cluster, or a version that rises, asks for one that AKS does not offer there.

    The finding lists the versions on offer. A version that already runs is never an error.
    """
    listed, plane = await _offered(site), await _running(site, site.versions[0][0].id)
    for named, wanted in site.versions if listed else ():
        # Only Azure can tell whether a new pool may join a cluster on its retired version.
        running = await _running(site, named.id) or plane
        if versions.rises(wanted, running) and not versions.is_offered(wanted, listed):
            yield Fault(
                named.at,
                f"AKS does not offer Kubernetes {versions.plain(wanted)} in {site.location}",
                f"use one of {', '.join(listed)}",
            )


@online_rule("aks-version-retired", on=managed, severity="warning")
async def version_retired(site: Site) -> AsyncIterator[Fault]:
    """An AKS cluster or pool stays on a version that AKS no longer offers.

    azkube goes on changing it, and leaves its version as it is. AKS may refuse some changes until
    it is upgraded.
    """
    listed, told = await _offered(site), {""}
    for named, wanted in site.versions if listed else ():
        running = await _running(site, named.id)
        if running in told or versions.rises(wanted, running):
            continue
        told.add(running)
        if not versions.is_offered(running, listed):
            way = await offer.way_up(site.inquiry.azure.client, named.id.top, site.cluster)
            yield Fault(named.at, f"it runs Kubernetes {running}, which AKS has retired", way)


async def _offered(site: Site) -> list[str]:
    """Empty if Azure names none, which proves nothing about any version."""
    id, inquiry = site.versions[0][0].id, site.inquiry
    live = await inquiry.get(id)
    return await inquiry.once(
        ("versions", id), lambda: offer.offered(inquiry.azure.client, id, site.location, live)
    )


async def _running(site: Site, id: ResourceId) -> str:
    live = (await site.inquiry.get(id.top) or {}).get("properties", {})
    if id != id.top:
        profiles = live.get("agentPoolProfiles") or ()
        live = next((each for each in profiles if id.name.lower() == each["name"].lower()), {})
    return versions.running(live) if live else ""
