"""Reading a cluster, its pools and its network from Azure."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress

from azkube.api.errors import UserError
from azkube.arm.client import Client, url_of
from azkube.arm.errors import AzureError
from azkube.arm.ids import ResourceId
from azkube.operations.importing.found import CLUSTER_TYPE, Found
from azkube.store.protocol import Json

_FLEETS = "Microsoft.ContainerService/fleets"


async def find_in_azure(client: Client, subscription: str, group: str, name: str) -> Found:
    try:
        id = ResourceId.of_group(subscription, group).resource(CLUSTER_TYPE, name)
    except ValueError as error:
        raise UserError(str(error), fix="give the plain names of the group and cluster") from None
    cluster = await client.get(id)
    if cluster is None:
        raise UserError(
            f"there is no AKS cluster {name} in resource group {group}",
            cause=f"Azure has none by that name in subscription {subscription}",
            fix="`az aks list -o table` shows the clusters; --subscription looks in another",
        )
    pools = cluster["properties"].get("agentPoolProfiles") or []
    found = Found(ResourceId(cluster["id"]), cluster, pools)
    for subnet in {ResourceId(pool["vnetSubnetID"]) for pool in pools if pool.get("vnetSubnetID")}:
        # The network may be another team's, and closed to us. The manifest can do without it.
        with suppress(AzureError):
            inner = (await client.get(subnet) or {}).get("properties", {})
            prefixes = inner.get("addressPrefixes") or [inner.get("addressPrefix")]
            found.ranges[subnet] = list(filter(None, prefixes))
            outer = (await client.get(subnet.top) or {}).get("properties", {})
            found.ranges[subnet.top] = outer.get("addressSpace", {}).get("addressPrefixes", [])
    found.companions = await _companions(client, found.id)
    return found


async def _companions(client: Client, id: ResourceId) -> list[str]:
    windows = client.pages(url_of(f"{id.path}/maintenanceConfigurations", CLUSTER_TYPE))
    named = await asyncio.gather(
        _named("extension", client.list(id, "Microsoft.KubernetesConfiguration/extensions")),
        _named("maintenance configuration", windows),
        _named("membership of fleet", _fleets_of(client, id)),
    )
    return [each for names in named for each in names]


async def _named(what: str, listing: Awaitable[list[Json]]) -> list[str]:
    try:
        return sorted(f"{what} {each['name']}" for each in await listing)
    except AzureError as error:
        if error.code == "MissingSubscriptionRegistration":
            return []  # Nobody has ever made one.
        return [f"any {what.replace(' of ', ' of a ')}: Azure refused to list them ({error.code})"]


async def _fleets_of(client: Client, id: ResourceId) -> list[Json]:
    """A cluster does not name its fleet, so only those in its own subscription are found."""
    fleets = await client.list(ResourceId.of_subscription(id.subscription), _FLEETS)
    urls = (url_of(f"{ResourceId(each['id']).path}/members", _FLEETS) for each in fleets)
    lists = await asyncio.gather(*map(client.pages, urls))
    return [
        fleet
        for fleet, members in zip(fleets, lists, strict=True)
        if any(id == each["properties"].get("clusterResourceId") for each in members)
    ]
