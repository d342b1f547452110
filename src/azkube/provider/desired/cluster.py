"""Everything that an AzureCluster asks for, and what its status says once that exists."""

from collections.abc import Iterable, Mapping, Sequence

from azkube.api.azure.cluster import FailureDomainSpec
from azkube.api.azure.network import PublicIp
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Json, Mode, Resource
from azkube.provider.desired.addresses import address_id
from azkube.provider.desired.balancers import api_balancer, balancers
from azkube.provider.desired.bastion import bastion
from azkube.provider.desired.blueprint import Blueprint
from azkube.provider.desired.identities import cluster_identities
from azkube.provider.desired.network import network
from azkube.provider.desired.private_dns import private_dns, private_host, zone_id
from azkube.provider.desired.scope import Scope


def cluster_resources(
    scope: Scope,
    zones: Sequence[str] = (),
    blueprints: Iterable[Blueprint] = (),
    *,
    borrowed_vnet: bool = False,
    zone_links: Mapping[ResourceId, str] | None = None,
) -> list[Resource]:
    """`zones` are the region's, and `blueprints` those of the cluster's machines and templates."""
    resources = [
        _group(scope, scope.group, "resourceGroup"),
        _group(scope, scope.network_group, "networkSpec.vnet.resourceGroup"),
        *network(scope, zones),
        *balancers(scope, zones),
        *private_dns(scope, zone_links or {}),
        *bastion(scope, zones),
    ]
    if zone_id(scope):
        group = scope.group_named(scope.network.private_dns_zone_resource_group)
        resources.append(_group(scope, group, "networkSpec.privateDNSZoneResourceGroup"))
    if scope.is_external:
        resources = _only_read(scope, resources)
    resources += cluster_identities(scope, blueprints, borrowed_vnet=borrowed_vnet)
    distinct: dict[ResourceId, Resource] = {}
    for resource in resources:
        distinct.setdefault(resource.id, resource)
    return list(distinct.values())


def failure_domains(scope: Scope, zones: Sequence[str]) -> dict[str, FailureDomainSpec]:
    """Each zone takes control plane machines, unless the spec lists it without saying so."""
    unlisted = FailureDomainSpec(control_plane=True)
    listed = {zone: scope.spec.failure_domains.get(zone, unlisted) for zone in sorted(zones)}
    return {
        zone: FailureDomainSpec(control_plane=bool(spec.control_plane), attributes=spec.attributes)
        for zone, spec in listed.items()
    }


def api_host(scope: Scope, bodies: Mapping[ResourceId, Json]) -> str | None:
    """The name that the manifest chose, or else the one that Azure gave the address."""
    chosen = _chosen_host(scope)
    if scope.is_private:
        return chosen or private_host(scope)
    address = _api_address(scope)
    if chosen or address is None:
        return chosen
    if "." in address.dns_name:
        return address.dns_name
    live = bodies[address_id(scope, address.name)]["properties"]
    host: str | None = (live.get("dnsSettings") or {}).get("fqdn") or live.get("ipAddress")
    return host


def _api_address(scope: Scope) -> PublicIp | None:
    balancer = api_balancer(scope)
    frontends = balancer.frontend_ips if balancer else []
    return next((each.public_ip for each in frontends if each.public_ip), None)


def _only_read(scope: Scope, resources: list[Resource]) -> list[Resource]:
    """Of infrastructure that another tool manages, what machines need to find there."""
    needed = {scope.group, scope.vnet, *(scope.subnet(each.name) for each in scope.network.subnets)}
    needed |= {each.id for each in resources if each.id.is_a("Microsoft.Network/loadBalancers")}
    address = _api_address(scope)
    if address and not (_chosen_host(scope) or "." in address.dns_name):
        needed.add(address_id(scope, address.name))
    return [
        Resource(each.id, mode=Mode.REFERENCE, field=each.field)
        for each in resources
        if each.id in needed
    ]


def _chosen_host(scope: Scope) -> str | None:
    return scope.spec.control_plane_endpoint.host or scope.cluster.spec.control_plane_endpoint.host


def _group(scope: Scope, id: ResourceId, path: str) -> Resource:
    return Resource(
        id,
        {"location": scope.location, "tags": scope.tags(id.name, "common")},
        mode=Mode.CREATE_OR_BORROW,
        field=scope.field(path),
        fields=scope.fields(),
    )
