"""Who uses a balancer or a managed identity. Azure deletes either from under a running VM."""

from collections.abc import Iterator

from azkube.arm import graph
from azkube.arm.client import Client
from azkube.arm.errors import AzureError
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Json

_BALANCER = "Microsoft.Network/loadBalancers"
_IDENTITY = "Microsoft.ManagedIdentity/userAssignedIdentities"
_BEARERS = (
    "Microsoft.Compute/virtualMachines",
    "Microsoft.Compute/virtualMachineScaleSets",
    "Microsoft.ContainerService/managedClusters",
)


async def borrowers(client: Client, id: ResourceId, live: Json) -> set[ResourceId]:
    """The top-level resources that would stop working without this one, ours among them."""
    if id.is_a(_BALANCER):
        return {ResourceId(each["id"]).top for each in _backends(live.get("properties") or {})}
    if not id.is_a(_IDENTITY):
        return set()
    # An identity does not name its users, and the call that does is only in preview.
    lists = await graph.together(_visible(client, id, type) for type in _BEARERS)
    return {ResourceId(each["id"]) for items in lists for each in items if _bears(each, id)}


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
