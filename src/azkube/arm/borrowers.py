"""Who uses a balancer, a managed identity or a DNS zone, which Azure would delete regardless."""

from collections.abc import Iterator

from azkube.arm import graph
from azkube.arm.client import Client, is_missing, url_of
from azkube.arm.errors import AzureError
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Json

_BALANCER = "Microsoft.Network/loadBalancers"
_IDENTITY = "Microsoft.ManagedIdentity/userAssignedIdentities"
_ZONE = "Microsoft.Network/privateDnsZones"
_BEARERS = (
    "Microsoft.Compute/virtualMachines",
    "Microsoft.Compute/virtualMachineScaleSets",
    "Microsoft.ContainerService/managedClusters",
)


async def borrowers(client: Client, id: ResourceId, live: Json) -> set[ResourceId]:
    """The resources that would stop working without this one, ours among them."""
    if id.is_a(_BALANCER):
        return {ResourceId(each["id"]).top for each in _backends(live.get("properties") or {})}
    if id.is_a(_ZONE):
        held = await graph.together(
            zone_members(client, id, each) for each in ("virtualNetworkLinks", "ALL")
        )
        ids = {ResourceId(each["id"]) for items in held for each in items}
        return {each for each in ids if not each.is_a(f"{_ZONE}/SOA")}
    if not id.is_a(_IDENTITY):
        return set()
    # An identity does not name its users, and the call that does is only in preview.
    lists = await graph.together(_visible(client, id, type) for type in _BEARERS)
    return {ResourceId(each["id"]) for items in lists for each in items if _bears(each, id)}


async def zone_members(client: Client, zone: ResourceId, collection: str) -> list[Json]:
    """A private DNS zone's links, or with `ALL` its record sets. A missing zone has none."""
    try:
        return await client.pages(url_of(f"{zone.path}/{collection}", zone.type))
    except AzureError as error:
        if not is_missing(error):
            raise
    return []


def _backends(properties: Json) -> Iterator[Json]:
    for pool in properties.get("backendAddressPools") or ():
        yield from (pool.get("properties") or {}).get("backendIPConfigurations") or ()
    for rule in properties.get("inboundNatRules") or ():
        if backend := (rule.get("properties") or {}).get("backendIPConfiguration"):
            yield backend


async def _visible(client: Client, near: ResourceId, type: str) -> list[Json]:
    """Those of the subscription; or of one group, for whoever may read no further."""
    group = ResourceId.of_group(near.subscription, near.group or "")
    for scope in (ResourceId.of_subscription(near.subscription), group):
        try:
            return await client.list(scope, type)
        except AzureError as error:
            if error.transient:
                raise
    return []


def _bears(resource: Json, identity: ResourceId) -> bool:
    if "aks-managed-poolname" in map(str.lower, resource.get("tags") or {}):
        return False  # The nodes of AKS come and go with their cluster, which speaks for them.
    assigned = (resource.get("identity") or {}).get("userAssignedIdentities") or {}
    of_nodes = (resource.get("properties") or {}).get("identityProfile") or {}
    ids = [*assigned, *(each.get("resourceId") for each in of_nodes.values())]
    return any(identity == each for each in ids)
