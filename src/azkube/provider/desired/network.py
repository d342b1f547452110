"""The virtual network, its subnets and peerings, and what the subnets are attached to.

Any of these may exist already, and is then borrowed. What serves a subnet is made only for a
subnet of our own: a borrowed one is never changed, so nothing could be attached to it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from azkube.api.azure.network import Peering, Subnet
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Json, Mode, Resource
from azkube.provider.desired.addresses import public_ip
from azkube.provider.desired.private_endpoints import private_endpoints
from azkube.provider.desired.scope import Scope, ref
from azkube.provider.desired.security import rule_body, rules_of


def network(scope: Scope, zones: Sequence[str]) -> list[Resource]:
    resources = [_vnet(scope)]
    for subnet, users in _distinct(scope, security_group_id):
        resources.append(replace(_security_group(scope, subnet), only_if_ours=users))
    for subnet, users in _distinct(scope, route_table_id):
        resources.append(replace(_route_table(scope, subnet), only_if_ours=users))
    for subnet, users in _distinct(scope, nat_gateway_id):
        resources += [replace(r, only_if_ours=users) for r in _nat_gateway(scope, subnet, zones)]
    resources += [_subnet(scope, subnet) for subnet in scope.subnets]
    for subnet in scope.subnets:
        id, path = scope.subnet(subnet.name), subnet_path(scope, subnet)
        resources += private_endpoints(scope, subnet.private_endpoints, id, path, scope.group)
    for index, peering in enumerate(scope.network.vnet.peerings):
        resources += _peerings(scope, peering, f"networkSpec.vnet.peerings[{index}]")
    return resources


def security_group_id(scope: Scope, subnet: Subnet) -> ResourceId | None:
    name = subnet.security_group.name
    return scope.beside_vnet("networkSecurityGroups", name) if name else None


def route_table_id(scope: Scope, subnet: Subnet) -> ResourceId | None:
    name = subnet.route_table.name
    return scope.beside_vnet("routeTables", name) if name else None


def nat_gateway_id(scope: Scope, subnet: Subnet) -> ResourceId | None:
    name = subnet.nat_gateway.name
    return scope.network_id("natGateways", name) if name else None


def subnet_path(scope: Scope, subnet: Subnet) -> str:
    if subnet not in scope.network.subnets:
        return "bastionSpec.azureBastion.subnet"
    return f"networkSpec.subnets[{scope.network.subnets.index(subnet)}]"


def _distinct(
    scope: Scope, id_of: Callable[[Scope, Subnet], ResourceId | None]
) -> Iterator[tuple[Subnet, tuple[ResourceId, ...]]]:
    """For each thing that subnets may share: the first to name it, and the ids of all that do."""
    users: dict[ResourceId, list[Subnet]] = {}
    for subnet in scope.subnets:
        if id := id_of(scope, subnet):
            users.setdefault(id, []).append(subnet)
    for subnets in users.values():
        yield subnets[0], tuple(scope.subnet(subnet.name) for subnet in subnets)


def _vnet(scope: Scope) -> Resource:
    vnet = scope.network.vnet
    return Resource(
        scope.vnet,
        {
            **scope.place,
            "tags": scope.tags(vnet.name, "common", vnet.tags),
            "properties": {"addressSpace": {"addressPrefixes": vnet.cidr_blocks}},
        },
        mode=Mode.CREATE_OR_BORROW,
        field=scope.field("networkSpec.vnet"),
        fields=scope.fields(
            {"properties.addressSpace.addressPrefixes": "networkSpec.vnet.cidrBlocks"}
        ),
    )


def _subnet(scope: Scope, subnet: Subnet) -> Resource:
    attached = {
        "networkSecurityGroup": security_group_id(scope, subnet),
        "routeTable": route_table_id(scope, subnet),
        "natGateway": nat_gateway_id(scope, subnet),
    }
    blocks = subnet.cidr_blocks
    # Of one range, every tool reads `addressPrefix`, and only newer ones the list.
    ranges: Json = {"addressPrefix": blocks[0]} if len(blocks) == 1 else {"addressPrefixes": blocks}
    path = subnet_path(scope, subnet)
    return Resource(
        scope.subnet(subnet.name),
        {
            "properties": {
                **ranges,
                **{key: ref(id) for key, id in attached.items()},
                "serviceEndpoints": [each.to_json() for each in subnet.service_endpoints] or None,
            }
        },
        needs=tuple(filter(None, attached.values())),
        mode=Mode.CREATE_OR_BORROW,
        field=scope.field(path),
        fields={
            f"properties.{next(iter(ranges))}": scope.field(f"{path}.cidrBlocks"),
            "properties.serviceEndpoints": scope.field(f"{path}.serviceEndpoints"),
        },
    )


def _security_group(scope: Scope, subnet: Subnet) -> Resource:
    name = subnet.security_group.name
    sharing = [s.security_group for s in scope.subnets if s.security_group.name == name]
    tags = {key: value for group in sharing for key, value in group.tags.items()}
    path = f"{subnet_path(scope, subnet)}.securityGroup"
    return Resource(
        scope.beside_vnet("networkSecurityGroups", name),
        {
            "location": scope.location,
            "tags": scope.tags(name, extra=tags),
            "properties": {"securityRules": [rule_body(rule) for rule in rules_of(scope, name)]},
        },
        mode=Mode.CREATE_OR_BORROW,
        field=scope.field(path),
        fields=scope.fields({"properties.securityRules": f"{path}.securityRules"}),
    )


def _route_table(scope: Scope, subnet: Subnet) -> Resource:
    name = subnet.route_table.name
    return Resource(
        scope.beside_vnet("routeTables", name),
        {"location": scope.location, "tags": scope.tags(name), "properties": {}},
        mode=Mode.CREATE_OR_BORROW,
        field=scope.field(f"{subnet_path(scope, subnet)}.routeTable"),
        fields=scope.fields(),
    )


def _nat_gateway(scope: Scope, subnet: Subnet, zones: Sequence[str]) -> list[Resource]:
    spec, path = subnet.nat_gateway, f"{subnet_path(scope, subnet)}.natGateway"
    address = public_ip(scope, spec.ip, spec.zones or zones, f"{path}.ip")
    # A gateway cannot stand in an edge zone, and its address must be where it is.
    address = replace(address, body={**address.body, "extendedLocation": None})
    gateway = Resource(
        scope.network_id("natGateways", spec.name),
        {
            "location": scope.location,
            "tags": scope.tags(spec.name),
            "sku": {"name": "Standard"},
            "zones": spec.zones or None,
            "properties": {"publicIpAddresses": [ref(address.id)]},
        },
        needs=(address.id,),
        mode=Mode.CREATE_OR_BORROW,
        immutable=("sku", "zones"),
        field=scope.field(path),
        fields=scope.fields({"zones": f"{path}.zones"}),
    )
    return [address, gateway]


def _peerings(scope: Scope, spec: Peering, path: str) -> list[Resource]:
    remote, field = scope.peer(spec), scope.field(path)
    forward = _peering(scope.vnet, remote, spec.forward_peering_properties.to_json(), field)
    reverse = _peering(remote, scope.vnet, spec.reverse_peering_properties.to_json(), field)
    # The side that offers its gateway must do so before the other asks to use it.
    uses_remote = spec.forward_peering_properties.use_remote_gateways
    first, second = (reverse, forward) if uses_remote else (forward, reverse)
    return [
        Resource(remote, mode=Mode.REFERENCE, field=f"{field}.remoteVnetName"),
        first,
        replace(second, needs=(*second.needs, first.id)),
    ]


def _peering(source: ResourceId, remote: ResourceId, flags: Json, field: str) -> Resource:
    return Resource(
        source.child("virtualNetworkPeerings", f"{source.name}-To-{remote.name}"),
        {"properties": {"remoteVirtualNetwork": ref(remote), **flags}},
        needs=(remote,),
        mode=Mode.CREATE_OR_BORROW,
        immutable=("properties.remoteVirtualNetwork",),
        replaceable=True,
        field=field,
    )
