"""The private endpoints of a subnet, for any kind of cluster. Pure."""

from collections.abc import Iterator, Sequence

from azkube.api.azure.network import PrivateEndpoint
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Json, Resource
from azkube.provider.desired.scope import Scope

_TYPE = "Microsoft.Network/privateEndpoints"
_CONNECTIONS = ("privateLinkServiceConnections", "manualPrivateLinkServiceConnections")
_IMMUTABLE = (
    "properties.subnet",
    "properties.customNetworkInterfaceName",
    *(
        f"properties.{connections}.properties.{key}"
        for connections in _CONNECTIONS
        for key in ("privateLinkServiceId", "groupIds")
    ),
)
# A fixed address is for one member of a group. Most groups have one, of their own name.
_MEMBERS = {"vault": "default"}


def private_endpoints(
    scope: Scope,
    endpoints: Sequence[PrivateEndpoint],
    subnet: ResourceId,
    path: str,
    group: ResourceId | None = None,
) -> Iterator[Resource]:
    """`path` is the subnet's, within the spec. Azure makes and deletes each one's interface.

    They stand in `group`, or else in the network's.
    """
    for index, endpoint in enumerate(endpoints):
        groups = [{"id": id} for id in endpoint.application_security_groups]
        yield Resource(
            (group or scope.network_group).resource(_TYPE, endpoint.name),
            {
                "location": endpoint.location or scope.location,
                "tags": scope.tags(endpoint.name, "common"),
                "properties": {
                    "subnet": {"id": subnet},
                    "customNetworkInterfaceName": endpoint.custom_network_interface_name or None,
                    "applicationSecurityGroups": groups or None,
                    "ipConfigurations": _addresses(endpoint) or None,
                    _CONNECTIONS[bool(endpoint.manual_approval)]: _connections(endpoint),
                },
            },
            needs=(subnet,),
            immutable=_IMMUTABLE,
            field=scope.field(f"{path}.privateEndpoints[{index}]"),
        )


def _connections(endpoint: PrivateEndpoint) -> list[Json]:
    return [
        {
            "name": each.name or f"{endpoint.name}-{index}",
            "properties": {
                "privateLinkServiceId": each.private_link_service_id,
                "groupIds": each.group_ids or None,
                "requestMessage": each.request_message or None,
            },
        }
        for index, each in enumerate(endpoint.private_link_service_connections)
    ]


def _addresses(endpoint: PrivateEndpoint) -> list[Json]:
    groups = [id for each in endpoint.private_link_service_connections for id in each.group_ids]
    group = groups[0] if groups else None
    member = group and _MEMBERS.get(group.lower(), group)
    return [
        {
            "name": f"ipconfig{index}",
            "properties": {"privateIPAddress": address, "groupId": group, "memberName": member},
        }
        for index, address in enumerate(endpoint.private_ip_addresses)
    ]
