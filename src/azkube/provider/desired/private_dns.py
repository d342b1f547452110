"""The private DNS zone in which a private cluster's API has its name."""

from collections.abc import Mapping

from azkube.arm.ids import ResourceId
from azkube.arm.resource import Mode, Resource
from azkube.provider.desired.scope import Scope, ref

_RECORD = "apiserver"
_TTL_SECONDS = 300


def private_host(scope: Scope) -> str:
    """With `privateDNSZone: None` too, where making it resolve is left to the person."""
    return f"{_RECORD}.{_zone_name(scope)}"


def zone_id(scope: Scope) -> ResourceId | None:
    if not scope.is_private or scope.network.private_dns_zone == "None":
        return None
    group = scope.group_named(scope.network.private_dns_zone_resource_group)
    return group.resource("Microsoft.Network/privateDnsZones", _zone_name(scope))


def private_dns(scope: Scope, links: Mapping[ResourceId, str]) -> list[Resource]:
    """`links` names the link that the zone has to each network. Azure allows no second one."""
    zone, balancer = zone_id(scope), scope.network.api_server_lb
    if zone is None or balancer is None:
        return []
    field = scope.field("networkSpec.privateDNSZoneName")
    tagged = {"location": "global", "tags": scope.tags()}
    fields = {"tags": scope.field("additionalTags")}
    resources = [Resource(zone, tagged, mode=Mode.CREATE_OR_BORROW, field=field, fields=fields)]
    for network, name in _link_names(scope).items():
        if links.get(network, name).lower() != name.lower():
            continue
        properties = {"virtualNetwork": ref(network), "registrationEnabled": False}
        is_name_taken = network not in links and name.lower() in map(str.lower, links.values())
        resources.append(
            Resource(
                zone.child("virtualNetworkLinks", name),
                {**tagged, "properties": properties},
                needs=(network,),
                # A link of this name to another network is of no use to the cluster.
                mode=Mode.OWNED if is_name_taken else Mode.CREATE_OR_BORROW,
                immutable=("properties.virtualNetwork",),
                replaceable=True,
                field=field,
                fields=fields,
            )
        )
    addresses = [{"ipv4Address": each.private_ip} for each in balancer.frontend_ips]
    record = {"properties": {"ttl": _TTL_SECONDS, "aRecords": addresses}}
    return [*resources, Resource(zone.child("A", _RECORD), record, field=field)]


def _zone_name(scope: Scope) -> str:
    name = scope.network.private_dns_zone_name or f"{scope.name}.capz.io"
    return name.lower().removesuffix(".")


def _link_names(scope: Scope) -> dict[ResourceId, str]:
    names: dict[ResourceId, str] = {}
    for network in (scope.vnet, *map(scope.peer, scope.network.vnet.peerings)):
        # Networks in different groups may have one name.
        is_namesake = any(other.name.lower() == network.name.lower() for other in names)
        prefix = f"{network.name}-{network.group}" if is_namesake else network.name
        names.setdefault(network, f"{prefix}-link")
    return names
