"""What belongs to a cluster and takes no tag, told from the tagged resource that it goes with."""

from collections.abc import Iterator, Mapping

from azkube.api.paths import dig
from azkube.arm import graph
from azkube.arm.borrowers import zone_members
from azkube.arm.client import Client
from azkube.arm.errors import AzureError
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Json

VM = "Microsoft.Compute/virtualMachines"
DISK = "Microsoft.Compute/disks"
_NETWORK = "Microsoft.Network/virtualNetworks"
_ZONE = "Microsoft.Network/privateDnsZones"
_ASSIGNMENT = "Microsoft.Authorization/roleAssignments"

Bodies = Mapping[ResourceId, Json]
Holders = dict[ResourceId, ResourceId]


def own_disks(ours: Bodies) -> Iterator[tuple[ResourceId, ResourceId]]:
    """Each disk that was made with a machine, and that machine. A volume's is attached later."""
    for id, body in ours.items():
        if id.is_a(VM) and not dig(body, "properties", "virtualMachineScaleSet"):
            storage = dig(body, "properties", "storageProfile") or {}
            for disk in (storage.get("osDisk") or {}, *(storage.get("dataDisks") or ())):
                is_made = str(disk.get("createOption")).lower() in ("fromimage", "empty")
                is_named_so = str(disk.get("name")).lower().startswith(f"{id.name.lower()}_")
                if is_made and is_named_so and (found := dig(disk, "managedDisk", "id")):
                    yield ResourceId(found), id


async def children(client: Client, ours: Bodies) -> tuple[Holders, list[str]]:
    """Subnets, peerings, the API's DNS record and role assignments; and what could not be seen."""
    holders: Holders = {}
    unseen: list[str] = []

    async def visit(id: ResourceId) -> None:
        try:
            if id.is_a(_NETWORK):
                await _of_network(client, id, ours[id], holders)
            elif id.top.is_a(_ZONE):
                await _of_zone(client, id.top, ours, holders)
            else:
                await _of_principal(client, id, ours[id], holders)
        except AzureError as error:
            if error.transient:
                raise
            unseen.append(
                f"the role assignments, peerings or records of {id.label} may be left behind: "
                f"Azure refused to show them ({error.code})"
            )

    await graph.together(map(visit, ours))
    return holders, sorted(unseen)


async def _of_network(client: Client, id: ResourceId, body: Json, holders: Holders) -> None:
    holders |= {ResourceId(each["id"]): id for each in dig(body, "properties", "subnets") or ()}
    for peering in dig(body, "properties", "virtualNetworkPeerings") or ():
        remote = ResourceId(peering["properties"]["remoteVirtualNetwork"]["id"])
        # One under another name than azkube gives was made by somebody else, who needs the network.
        if peering["name"].lower() == f"{id.name}-to-{remote.name}".lower():
            holders[ResourceId(peering["id"])] = id
            reverse = remote.child("virtualNetworkPeerings", f"{remote.name}-To-{id.name}")
            back = await client.get(reverse) or {}
            if id == dig(back, "properties", "remoteVirtualNetwork", "id"):
                holders[reverse] = id


async def _of_zone(client: Client, zone: ResourceId, ours: Bodies, holders: Holders) -> None:
    """In a borrowed zone, the record is the cluster's only if it points at its balancer."""
    addresses = {
        dig(frontend, "properties", "privateIPAddress"): id
        for id, body in ours.items()
        for frontend in dig(body, "properties", "frontendIPConfigurations") or ()
    }
    for record in await zone_members(client, zone, "A"):
        named = [each.get("ipv4Address") for each in dig(record, "properties", "aRecords") or ()]
        if record["name"].lower() == "apiserver":
            if named and all(each in addresses for each in named):
                holders[ResourceId(record["id"])] = addresses[named[0]]
            elif zone in ours:
                holders[ResourceId(record["id"])] = zone


async def _of_principal(client: Client, id: ResourceId, body: Json, holders: Holders) -> None:
    principal = dig(body, "identity", "principalId") or dig(body, "properties", "principalId")
    if principal:
        query = {"$filter": f"principalId eq '{principal}'"}
        subscription = ResourceId.of_subscription(id.subscription)
        for each in await client.list(subscription, _ASSIGNMENT, query):
            is_inside = each["id"].lower().startswith(f"{subscription.lower()}/")
            if is_inside and each["properties"].get("principalId") == principal:
                holders[ResourceId(each["id"])] = id
