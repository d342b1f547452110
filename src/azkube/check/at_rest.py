"""An AKS cluster that nothing is to be added to needs few of the online rules."""

from dataclasses import replace

from azkube.arm.errors import ArmError
from azkube.check.sites import Site


async def at_rest(site: Site) -> Site | None:
    """For an unedited cluster: what is left to judge, if Azure runs all the nodes that it wants."""
    cluster, *pools = (named.id for named, _ in site.versions)
    try:
        live = (await site.inquiry.get(cluster) or {}).get("properties", {})
    except ArmError as error:
        if error.transient:
            raise
        return None
    profiles = {each["name"]: each for each in live.get("agentPoolProfiles") or ()}
    if live.get("provisioningState") != "Succeeded" or len(pools) != len(site.fleets):
        return None
    for id, fleet in zip(pools, site.fleets, strict=True):
        held = profiles.get(id.name, {})
        is_full = held.get("enableAutoScaling") or (held.get("count") or 0) >= fleet.count
        is_alike = str(held.get("vmSize")).lower() == fleet.size.lower()
        if not (is_full and is_alike and held.get("provisioningState") == "Succeeded"):
            return None
    return replace(
        site, is_changing=False, resources=[], vnet=None, subnets=[], identities=[], fleets=[]
    )
