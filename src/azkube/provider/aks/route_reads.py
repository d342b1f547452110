"""The reads behind each question about a kubenet cluster's routes.

Each question raises `ArmError` for what it cannot read, and leaves the others to be answered.
"""

import asyncio
import shlex
from collections.abc import Awaitable, Callable

from azkube.arm.errors import ArmError
from azkube.arm.ids import ResourceId
from azkube.arm.inquiry import Inquiry, allows
from azkube.arm.resource import Json
from azkube.provider.aks import routes
from azkube.provider.aks.routes import Network, Pool, Problem, field

_AUTHORIZATION = "Microsoft.Authorization"
_POOL_TAGS = ("aks-managed-poolName", "poolName")
Question = Callable[[Inquiry, Json], Awaitable[list[Problem]]]


async def ask(question: Question, inquiry: Inquiry, id: ResourceId) -> list[Problem]:
    """Nothing is wrong with a cluster that is absent, changing, stopped, or not kubenet."""
    cluster = await inquiry.get(id)
    if cluster and routes.is_kubenet(cluster) and routes.is_at_rest(cluster["properties"]):
        return await question(inquiry, cluster)
    return []


async def unrouted_nodes(inquiry: Inquiry, cluster: Json) -> list[Problem]:
    return list(routes.nodes_without_routes(cluster, *await _layout(inquiry, cluster)))


async def bare_subnets(inquiry: Inquiry, cluster: Json) -> list[Problem]:
    return list(routes.subnets_without_table(*await _layout(inquiry, cluster)))


async def changed_capacities(inquiry: Inquiry, cluster: Json) -> list[Problem]:
    return list(routes.changed_capacities(await _pools(inquiry, cluster)))


async def missing_permission(inquiry: Inquiry, cluster: Json) -> list[Problem]:
    table = routes.table_of(*await _layout(inquiry, cluster))
    # AKS sees to the roles on its own group.
    if table is None or _node_group(cluster) in ResourceId(table["id"]).ancestors:
        return []
    principal = routes.managed_principal(cluster)
    if principal is None:
        client = routes.service_principal(cluster) or "CLIENT"
        words = ("--assignee", client, "--scope", table["id"], "--include-inherited")
        raise ArmError(
            f"only Microsoft Entra can tell which roles are the service principal {client}'s",
            fix=f"look for Network Contributor in `az role assignment list {shlex.join(words)}`",
        )
    if await is_allowed(inquiry, principal, routes.WRITE_TABLE, ResourceId(table["id"])):
        return []
    return [routes.missing_permission(principal, table)]


async def is_allowed(inquiry: Inquiry, principal: str, action: str, id: ResourceId) -> bool:
    query = {"$filter": f"assignedTo('{principal}')"}
    held = await inquiry.azure.client.list(id, f"{_AUTHORIZATION}/roleAssignments", query)
    for assignment in held:
        name = assignment["properties"]["roleDefinitionId"].rpartition("/")[2]
        kind = f"{_AUTHORIZATION}/roleDefinitions"
        permissions = field(
            await inquiry.read(kind, *kind.split("/"), name), "properties.permissions"
        )
        if any(allows(each, action) for each in permissions or ()):
            return True
    return False


async def expired_principal(inquiry: Inquiry, cluster: Json) -> list[Problem]:
    problems, client = list(routes.expired_principal(cluster)), routes.service_principal(cluster)
    if client and not problems and await unrouted_nodes(inquiry, cluster):
        raise ArmError(
            f"only Microsoft Entra can tell whether the service principal {client} has expired",
            fix=f"look at endDateTime in `az ad app credential list --id {shlex.quote(client)}`",
        )
    return problems


QUESTIONS: dict[str, Question] = {
    "node-without-route": unrouted_nodes,
    "subnet-without-route-table": bare_subnets,
    "route-table-permission": missing_permission,
    "expired-service-principal": expired_principal,
    "scale-set-changed-outside-aks": changed_capacities,
}
"""By the name of the rule that asks it."""


def _node_group(cluster: Json) -> ResourceId:
    subscription = ResourceId(cluster["id"]).subscription
    return ResourceId.of_group(subscription, cluster["properties"]["nodeResourceGroup"])


async def _pools(inquiry: Inquiry, cluster: Json) -> list[Pool]:
    profiles = {each["name"]: each for each in cluster["properties"]["agentPoolProfiles"]}
    found = await inquiry.members(_node_group(cluster), "Microsoft.Compute/virtualMachineScaleSets")

    async def read(scale_set: Json) -> Pool | None:
        names = (field(scale_set, f"tags.{tag}") for tag in _POOL_TAGS)
        profile = profiles.get(next(filter(None, names), None))
        if profile is None:
            return None
        instances = await inquiry.children(ResourceId(scale_set["id"]), "virtualMachines")
        return Pool(profile, scale_set, instances)

    return list(filter(None, await asyncio.gather(*map(read, found))))


async def _layout(inquiry: Inquiry, cluster: Json) -> tuple[list[Pool], Network]:
    pools = await _pools(inquiry, cluster)
    subnets = await _each(inquiry, [id for p in pools for id in routes.subnets_of(p.scale_set)])
    attached = await _each(inquiry, [field(each, "properties.routeTable.id") for each in subnets])
    own = await inquiry.members(_node_group(cluster), "Microsoft.Network/routeTables")
    return pools, Network(subnets, [*attached, *own])


async def _each(inquiry: Inquiry, ids: list[str]) -> list[Json]:
    distinct = dict.fromkeys(ResourceId(id) for id in ids if id)
    return list(filter(None, await asyncio.gather(*map(inquiry.get, distinct))))
