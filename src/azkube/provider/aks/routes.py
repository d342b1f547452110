"""Why pods of a kubenet cluster may be cut off. Pure: it judges what was read from Azure."""

import json
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from azkube.api import paths
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Json

WRITE_TABLE = "Microsoft.Network/routeTables/write"
_EXPIRED = ("aadsts7000222", "serviceprincipalexpired")
_AT_REST = ("Succeeded", "Failed", "Canceled")
_MOST_NAMED = 20


@dataclass(frozen=True)
class Problem:
    cause: str
    fix: str


@dataclass(frozen=True)
class Pool:
    profile: Json
    scale_set: Json
    instances: list[Json]

    @property
    def nodes(self) -> list[str]:
        """Those that have had time to get a route."""
        return [
            field(each, "properties.osProfile.computerName").lower()
            for each in self.instances
            if field(each, "properties.provisioningState") == "Succeeded"
        ]


@dataclass(frozen=True)
class Network:
    subnets: list[Json]
    tables: list[Json]
    """Those on the subnets, then those in the node resource group."""


def field(body: Any, path: str) -> Any:
    return paths.dig(body, *path.split("."))


def is_kubenet(cluster: Json) -> bool:
    return str(field(cluster, "properties.networkProfile.networkPlugin")).lower() == "kubenet"


def is_at_rest(properties: Json) -> bool:
    """Of a cluster or a pool. While one changes or is stopped, its parts rightly disagree."""
    is_stopped = field(properties, "powerState.code") == "Stopped"
    return properties.get("provisioningState") in _AT_REST and not is_stopped


def subnets_of(scale_set: Json) -> list[str]:
    path = "properties.virtualMachineProfile.networkProfile.networkInterfaceConfigurations"
    return [
        id
        for interface in field(scale_set, path) or ()
        for address in field(interface, "properties.ipConfigurations") or ()
        if (id := field(address, "properties.subnet.id"))
    ]


def table_of(pools: list[Pool], network: Network) -> Json | None:
    """Azure does not say which table a cluster writes to: it is the one with its nodes' routes."""
    nodes = {node for pool in pools for node in pool.nodes}
    return max(network.tables, key=lambda table: len(nodes & _routed(table)), default=None)


def nodes_without_routes(cluster: Json, pools: list[Pool], network: Network) -> Iterator[Problem]:
    table = table_of(pools, network)
    if table is None:
        return  # Their subnet is told of instead.
    routed = _routed(table)
    for pool in pools:
        missing = [node for node in pool.nodes if node not in routed]
        if missing and is_at_rest(pool.profile):
            named = ", ".join(missing[:_MOST_NAMED])
            more = f" and {len(missing) - _MOST_NAMED} more" if missing[_MOST_NAMED:] else ""
            yield Problem(
                f"the route table {table['name']} has no route to {named}{more} of the pool "
                f"{pool.profile['name']}, so pods there are cut off from other nodes",
                "mend any other warning about this cluster's routes, then have AKS reconcile it: "
                f"`{_az(cluster, 'update')}`",
            )


def subnets_without_table(pools: list[Pool], network: Network) -> Iterator[Problem]:
    table = table_of(pools, network)
    for subnet in network.subnets:
        attached = field(subnet, "properties.routeTable.id")
        if attached and table and attached.lower() == table["id"].lower():
            continue
        has = f"the route table {attached.rpartition('/')[2]}" if attached else "no route table"
        where = f", while the nodes' routes are in {table['name']}" if table else ""
        words = ("--ids", subnet["id"], "--route-table", table["id"] if table else "TABLE")
        yield Problem(
            f"the subnet {subnet['name']} has {has}{where}",
            f"attach the cluster's table: `az network vnet subnet update {shlex.join(words)}`; "
            "and have whatever manages the subnet keep it attached",
        )


def changed_capacities(pools: list[Pool]) -> Iterator[Problem]:
    for pool in pools:
        profile, capacity = pool.profile, field(pool.scale_set, "sku.capacity")
        # The autoscaler, evictions and deallocated nodes all move a capacity off the count.
        is_free = (
            profile.get("enableAutoScaling")
            or profile.get("scaleSetPriority") == "Spot"
            or profile.get("scaleDownMode") == "Deallocate"
        )
        is_settled = is_at_rest(profile) and profile["provisioningState"] == "Succeeded"
        if is_settled and not is_free and capacity != profile.get("count"):
            yield Problem(
                f"the scale set {pool.scale_set['name']} has a capacity of {capacity}, but AKS "
                f"counts {profile.get('count')} in the pool {profile['name']}: it was changed "
                "outside AKS",
                "set the number of nodes with `azkube scale`, and never on the scale set",
            )


def service_principal(cluster: Json) -> str | None:
    """Its client id; None for a cluster with a managed identity."""
    client: str | None = field(cluster, "properties.servicePrincipalProfile.clientId")
    return None if client is None or client.lower() == "msi" else client


def managed_principal(cluster: Json) -> str | None:
    assigned = field(cluster, "identity.userAssignedIdentities") or {}
    holders = (cluster.get("identity"), *assigned.values())
    return next(filter(None, (field(each, "principalId") for each in holders)), None)


def expired_principal(cluster: Json) -> Iterator[Problem]:
    """ARM shows an expiry only in the error of an operation that it broke."""
    holders = (cluster["properties"], *(field(cluster, "properties.agentPoolProfiles") or ()))
    errors = json.dumps([field(each, "status.provisioningError") for each in holders]).lower()
    if (client := service_principal(cluster)) and any(sign in errors for sign in _EXPIRED):
        reset = _az(cluster, "update-credentials", "--reset-service-principal")
        yield Problem(
            f"the secret of the service principal {client} has expired, so AKS can write no route",
            f"make a new secret, then run `{reset} --service-principal {shlex.quote(client)} "
            "--client-secret SECRET`",
        )


def missing_permission(principal: str, table: Json) -> Problem:
    words = (
        *("--role", "Network Contributor", "--assignee-object-id", principal),
        *("--assignee-principal-type", "ServicePrincipal", "--scope", table["id"]),
    )
    return Problem(
        f"the cluster's identity {principal} has no role that allows {WRITE_TABLE} on the route "
        f"table {table['name']}, so new nodes get no route",
        f"have an Owner run `az role assignment create {shlex.join(words)}`",
    )


def _routed(table: Json) -> set[str]:
    """cloud-provider-azure names a route `NODE` or `NODE____RANGE`."""
    routes = field(table, "properties.routes") or ()
    return {route["name"].partition("____")[0].lower() for route in routes}


def _az(cluster: Json, *words: str) -> str:
    id = ResourceId(cluster["id"])
    return shlex.join(("az", "aks", *words, "-g", id.group or "", "-n", id.name))
