"""An AKS cluster against the subnet that it is given and, with kubenet, its route table."""

import shlex
from collections.abc import AsyncIterator, Iterator, Sequence

from azkube.check.online import online_rule
from azkube.check.rule import Fault
from azkube.check.sites import Site
from azkube.provider.aks import route_reads, routes

_JOIN = "Microsoft.Network/virtualNetworks/subnets/join/action"
_OWNED = "sigs.k8s.io_cluster-api-provider-azure_cluster_"


def managed(found: Sequence[Site]) -> Iterator[Site]:
    """Only `check` asks: `apply` is often the cure, and need not wait for these reads."""
    return (site for site in found if site.scope is None and site.command == "check")


@online_rule("node-without-route", on=managed, severity="warning")
async def node_without_route(site: Site) -> AsyncIterator[Fault]:
    """A node of a kubenet AKS cluster has no route in the cluster's route table.

    With kubenet, other nodes reach a node's pods only through that route. The node is Ready all
    the same, so the fault shows as timeouts of whatever is scheduled there.
    """
    for fault in await _faults(route_reads.unrouted_nodes, site):
        yield fault


@online_rule("subnet-without-route-table", on=managed, severity="warning")
async def subnet_without_route_table(site: Site) -> AsyncIterator[Fault]:
    """A subnet of a kubenet AKS cluster's nodes lacks the table that holds their routes.

    Pods on different nodes then cannot reach each other. A tool that writes the subnet without
    its `routeTable` takes away the table that AKS attached.
    """
    for fault in await _faults(route_reads.bare_subnets, site):
        yield fault


@online_rule("route-table-permission", on=managed, severity="warning")
async def route_table_permission(site: Site) -> AsyncIterator[Fault]:
    """A kubenet AKS cluster's identity may not write the route table that you brought.

    Nodes then join without a route. The roles of a managed identity are read. Those of a service
    principal cannot be found without Microsoft Entra, and are reported as not checked.
    """
    for fault in await _faults(route_reads.missing_permission, site):
        yield fault


@online_rule("expired-service-principal", on=managed, severity="warning")
async def expired_service_principal(site: Site) -> AsyncIterator[Fault]:
    """The secret of a kubenet AKS cluster's service principal has expired.

    The cluster can then write no route. azkube does not ask Microsoft Entra, so it sees this only
    in the error of the cluster's or a pool's last operation. Where there is none and a node has no
    route, it is reported as not checked, with the command that shows the date.
    """
    for fault in await _faults(route_reads.expired_principal, site):
        yield fault


@online_rule("scale-set-changed-outside-aks", on=managed, severity="warning")
async def scale_set_changed_outside_aks(site: Site) -> AsyncIterator[Fault]:
    """The capacity of a kubenet AKS pool's scale set differs from the pool's count.

    AKS does not support changes made on the scale set, and a node added that way may get no route.
    Pools that autoscale, use spot machines or deallocate their nodes are not judged.
    """
    for fault in await _faults(route_reads.changed_capacities, site):
        yield fault


def _in_a_network(found: Sequence[Site]) -> Iterator[Site]:
    return (site for site in found if site.scope is None and site.vnet)


@online_rule("aks-subnet-permission", on=_in_a_network, severity="warning")
async def aks_subnet_permission(site: Site) -> AsyncIterator[Fault]:
    """An AKS cluster's identity has no role on the subnet of its nodes.

    It needs one for internal load balancers. `az aks create` would grant Network Contributor, and
    azkube grants nothing. A cluster that exists is looked at by `check` alone, and one whose
    network azkube makes only once it exists.
    """
    ask = site.inquiry
    vnet = site.vnet and await ask.get(site.vnet.id)
    if not vnet:
        return
    id = site.group.resource("Microsoft.ContainerService/managedClusters", site.name)
    if cluster := await ask.get(id):
        principal = routes.managed_principal(cluster)
        if principal is None or site.command != "check":
            return
    elif any(key.startswith(_OWNED) for key in vnet.get("tags") or ()):
        return
    else:
        own = [each.id for each in site.identities if "kubelet" not in str(each.at.path)]
        principal = routes.field(await ask.get(own[0]), "properties.principalId") if own else None
    for subnet in site.subnets:
        if principal and (
            not await ask.get(subnet.id)
            or await route_reads.is_allowed(ask, principal, _JOIN, subnet.id)
        ):
            continue
        words = (
            *("--role", "Network Contributor", "--assignee-object-id", principal or "PRINCIPAL"),
            *("--assignee-principal-type", "ServicePrincipal", "--scope", subnet.id),
        )
        fix = f"have an Owner run `az role assignment create {shlex.join(words)}`"
        if principal is None:
            fix += " once the cluster exists, with identity.principalId of `az aks show`"
        has = f"{principal} has" if principal else "will have"
        cause = f"the cluster's identity {has} no role that lets it use the subnet {subnet.id.name}"
        yield Fault(subnet.at, cause, fix)


async def _faults(question: route_reads.Question, site: Site) -> list[Fault]:
    id = site.group.resource("Microsoft.ContainerService/managedClusters", site.name)
    problems = await route_reads.ask(question, site.inquiry, id)
    return [Fault(site.at, each.cause, each.fix) for each in problems]
