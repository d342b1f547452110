"""Finding a cluster's resources by their tags alone, and rebuilding a ledger to delete them by."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from azkube.api import labels
from azkube.api.azure.cluster import AzureCluster
from azkube.api.cluster import Cluster
from azkube.api.paths import dig
from azkube.arm import graph
from azkube.arm.client import Client, Operation, url_of
from azkube.arm.errors import AzureError, ErrorClass
from azkube.arm.ids import GROUP_TYPE, ResourceId
from azkube.arm.ledger import Entry, Ledger
from azkube.arm.resource import Json, Kept, Owner
from azkube.arm.session import Azure
from azkube.provider import untagged
from azkube.provider.desired.scope import CLUSTER_ID_TAG, CLUSTER_TAG_PREFIX, Scope
from azkube.provider.leftovers import enlist_leftovers

Bodies = dict[ResourceId, Json]
_PEERING = "Microsoft.Network/virtualNetworks/virtualNetworkPeerings"
_DISK_OF = "azkube.io_disk-of"
"""Put on a machine's own disks before it goes, since nothing else then tells whose they were."""
# In the order of deletion. Anything else that bears the tags has them by copying.
_STAGES = (
    "authorization/roleassignments network/privatednszones/a",
    "containerservice/managedclusters compute/virtualmachinescalesets",
    "compute/virtualmachines",
    "network/networkinterfaces compute/disks compute/availabilitysets",
    "network/loadbalancers network/bastionhosts network/privateendpoints",
    "network/privatednszones/virtualnetworklinks network/virtualnetworks/virtualnetworkpeerings",
    "network/virtualnetworks/subnets",
    "network/virtualnetworks network/natgateways network/privatednszones",
    "network/networksecuritygroups network/routetables network/publicipaddresses "
    "managedidentity/userassignedidentities",
    "resources/resourcegroups",
)
_STAGE = {f"microsoft.{type}": n for n, types in enumerate(_STAGES) for type in types.split()}
# The list of all resources lags, so what is made and deleted most often is listed by type too.
_FRESH = ("Compute/virtualMachines", "Compute/virtualMachineScaleSets", "Network/networkInterfaces")


@dataclass
class Found:
    by_id: dict[str, Bodies]
    """For each cluster of the name. Under "" is what has no id, which azkube did not make."""
    is_partial: bool = False
    """The subscription could not be listed, and only the group that was given has been."""


@dataclass
class Rebuilt:
    owner: Owner
    ledger: Ledger = field(default_factory=Ledger)
    kept: list[Kept] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    holders: dict[ResourceId, ResourceId] = field(default_factory=dict)
    """For what has no tags: the resource that it goes with, and stays with."""


def cluster_id_of(resource: Json) -> str:
    return _tags(resource).get(CLUSTER_ID_TAG, "")


def is_owned_by(resource: Json, cluster: str) -> bool:
    """Or by a namesake."""
    return _tags(resource).get(f"{CLUSTER_TAG_PREFIX}{cluster}".lower()) == "owned"


async def find(azure: Azure, name: str, group: str | None) -> Found:
    client, tag, found = azure.client, CLUSTER_TAG_PREFIX + name, Found({})
    subscription = ResourceId.of_subscription(azure.subscription)
    groups = {ResourceId.of_group(azure.subscription, group)} if group else set()
    query = {"$filter": "tagName eq '{}'".format(tag.replace("'", "''"))}
    listed: list[Json] = []
    try:
        for collection in ("resources", "resourcegroups"):
            listed += await client.pages(
                url_of(f"{subscription.path}/{collection}", GROUP_TYPE, query)
            )
    except AzureError as error:
        if not group or error.kind is not ErrorClass.FORBIDDEN:
            raise
        found.is_partial = True
    ids = {ResourceId(each["id"]) for each in listed}
    groups |= {ResourceId.of_group(id.subscription, id.group) for id in ids if id.group}
    for each in await graph.together(_tagged_in(client, each, tag) for each in groups):
        ids |= each
    ordered = sorted(ids | groups)
    bodies = await graph.together(_read(client, id) for id in ordered)
    live = {id: body for id, body in zip(ordered, bodies, strict=True) if body is not None}
    # AKS hands its tags down to its node resource group, and deletes that itself.
    managed = {id for id, body in live.items() if id in groups and body.get("managedBy")}
    managed |= {
        ResourceId.of_group(id.subscription, nodes)
        for id, body in live.items()
        if (nodes := dig(body, "properties", "nodeResourceGroup"))
    }
    by_id = defaultdict[str, Bodies](dict)
    for id, body in live.items():
        if is_owned_by(body, name) and managed.isdisjoint((id, *id.ancestors)):
            by_id[cluster_id_of(body)][id] = body
    found.by_id = dict(by_id)
    return found


async def rebuild(
    azure: Azure, name: str, cluster_id: str, tagged: Bodies, *, volumes: bool
) -> Rebuilt:
    rebuilt = Rebuilt(Owner({CLUSTER_TAG_PREFIX + name: "owned"}, CLUSTER_ID_TAG, cluster_id))
    entries, disks = rebuilt.ledger.entries, dict(untagged.own_disks(tagged))
    for id, body in tagged.items():
        if _is_made_by_azure(id, body, tagged) or id in disks:
            continue
        is_marked = _tags(body).get(_DISK_OF, "").lower() == id.name.lower()
        if is_marked if id.is_a(untagged.DISK) else id.type.lower() in _STAGE:
            entries[id] = Entry()
        else:
            rebuilt.kept.append(Kept(id, "it has the cluster's tags, but perhaps only as a copy"))
    ours = {id: body for id, body in tagged.items() if id in entries}
    children, rebuilt.warnings = await untagged.children(azure.client, ours)
    rebuilt.holders = disks | children
    entries |= {id: Entry(implicit=id in disks) for id in rebuilt.holders}
    for group in _groups_of_nodes(ours):
        scope = _scope(name, cluster_id, group, volumes)
        rebuilt.kept += await enlist_leftovers(scope, azure, rebuilt.ledger)
    rebuilt.kept = list({each.id: each for each in rebuilt.kept if each.id not in entries}.values())
    stages = {id: _STAGE[id.type.lower()] for id in entries}
    for id, entry in entries.items():
        entry.needs = [other for other in entries if stages[other] > stages[id]]
    for id, holder in children.items():
        # A peering in another network is found through its twin in ours, so it goes first.
        if id.is_a(_PEERING) and id.top != holder:
            entries[id].needs += (
                other for other in children if other.top == holder and other.is_a(_PEERING)
            )
    return rebuilt


async def mark_disks(client: Client, rebuilt: Rebuilt) -> None:
    """So that a run which is killed after a machine has gone still finds its disks."""

    async def mark(disk: ResourceId) -> None:
        if await client.get(disk) is not None:
            tags = rebuilt.owner.marks | {_DISK_OF: disk.name}
            if operation := Operation.of(await client.start_tagging(disk, "Merge", tags)):
                await client.finish(operation)

    going = (id for id in rebuilt.holders if id in rebuilt.ledger.entries)
    await graph.together(mark(id) for id in going if id.is_a(untagged.DISK))


async def _tagged_in(client: Client, group: ResourceId, tag: str) -> set[ResourceId]:
    lists = await graph.together(
        [
            client.pages(url_of(f"{group.path}/resources", GROUP_TYPE)),
            *(client.list(group, f"Microsoft.{type}") for type in _FRESH),
        ]
    )
    return {
        ResourceId(each["id"]) for items in lists for each in items if tag.lower() in _tags(each)
    }


async def _read(client: Client, id: ResourceId) -> Json | None:
    if id.type.lower() in _STAGE:
        return await client.get(id)
    # We know no api-version for it, but the Tags API is the same for every type.
    tags = await client.get(id.resource("Microsoft.Resources/tags", "default"))
    return tags and tags.get("properties")


def _is_made_by_azure(id: ResourceId, body: Json, tagged: Bodies) -> bool:
    """Along with another of the cluster's resources, and deleted with that one."""
    paths = ("virtualMachineScaleSet", "privateEndpoint", "virtualMachine")
    makers = [dig(body, "properties", each, "id") for each in paths] + [body.get("managedBy")]
    for maker in (ResourceId(each) for each in makers if each):
        if maker in tagged and (
            not maker.is_a(untagged.VM) or _is_made_by_azure(maker, tagged[maker], tagged)
        ):
            return True
    return id.type.lower() not in _STAGE and id.top != id and id.top in tagged


def _groups_of_nodes(ours: Mapping[ResourceId, Json]) -> list[ResourceId]:
    """Where the cluster's cloud provider and disk driver may have made things."""
    types = (GROUP_TYPE, untagged.VM, "Microsoft.Network/loadBalancers")
    ids = (id for id in ours if any(map(id.is_a, types)))
    return sorted({ResourceId.of_group(id.subscription, id.group or "") for id in ids})


def _scope(name: str, cluster_id: str, group: ResourceId, volumes: bool) -> Scope:
    annotations = {labels.CLUSTER_ID: cluster_id, labels.DELETE_VOLUMES: str(volumes).lower()}
    metadata = {"name": name, "annotations": annotations}
    spec = {"location": "", "resourceGroup": group.name, "networkSpec": {"vnet": {"name": name}}}
    azure_cluster = AzureCluster.model_validate({"metadata": metadata, "spec": spec})
    cluster = Cluster.model_validate({"metadata": metadata, "spec": {}})
    return Scope(cluster, azure_cluster, group.subscription)


def _tags(resource: Json) -> dict[str, str]:
    return {key.lower(): str(value) for key, value in (resource.get("tags") or {}).items()}
