"""Virtual networks and their subnets."""

from itertools import combinations, islice
from typing import ClassVar

from azkube.sandbox.arm.calls import Call, Reply
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import dig
from azkube.sandbox.arm.errors import Json
from azkube.sandbox.arm.ids import Id
from azkube.sandbox.arm.state import Record
from azkube.sandbox.arm.types import Action, Write
from azkube.sandbox.network import addresses, peerings
from azkube.sandbox.network.addresses import Network, contains, parse_prefix, ranges
from azkube.sandbox.network.base import NetworkChild, NetworkResource, answers
from azkube.sandbox.network.bodies import (
    children,
    former_children,
    keep_if_absent,
    member,
    refusal,
    stored_children,
    with_defaults,
    without,
)
from azkube.sandbox.network.references import (
    configurations_using,
    copy_of,
    link,
    set_references,
    users,
)

_KEEPS_SUBNETS_SINCE = "2023-11-01"
_SMALLEST_SUBNET = 29


def _check_address(cloud: Cloud, record: Record, call: Call) -> Reply:
    text = call.query.get("ipaddress")
    address = addresses.parse_address(text)
    for id, subnet in stored_children(record.body, "subnets"):
        for network in ranges(subnet):
            if address is None or address not in network:
                continue
            reserved = addresses.is_reserved(address, network)
            available = not reserved and not addresses.holder_of(cloud, id.text, address)
            body: Json = {"available": available, "isPlatformReserved": reserved}
            if not available:
                free = islice(addresses.free_addresses(cloud, id.text, network), 5)
                body["availableIPAddresses"] = [str(each) for each in free]
            return Reply(200, body)
    raise refusal(
        "PrivateIPAddressNotInAnySubnet",
        f"Private IP address {text} does not belong to any subnet in virtual network {record.id}.",
    )


class VirtualNetworks(NetworkResource):
    name = "Microsoft.Network/virtualNetworks"
    create, update, delete = answers(seconds=4, retry_after=3)
    exclusive = True
    actions: ClassVar[dict[str, Action]] = {"GET checkipaddressavailability": _check_address}

    def shape(self, cloud: Cloud, write: Write) -> None:
        with_defaults(
            write.properties, enableDdosProtection=False, privateEndpointVNetPolicies="Disabled"
        )
        without(write.properties, "enableVmProtection")
        if "dhcpOptions" in write.properties:
            member(member(write.properties, "dhcpOptions", dict), "dnsServers", list)
        space = _address_space(write)
        if write.call.api_version >= _KEEPS_SUBNETS_SINCE:
            keep_if_absent(write, "subnets")
        subnets = dict(children(write, "subnets"))
        for id, subnet in subnets.items():
            _shape_subnet(cloud, write, id, subnet, space)
        _check_overlaps(write, subnets)
        for id, before in former_children(write, "subnets").items():
            if id not in subnets:
                _check_unused(cloud, id)
            elif ranges(before) != ranges(subnets[id]):
                _check_addresses_fit(cloud, id, subnets[id])
        peerings.shape(cloud, write, space)

    def written(self, cloud: Cloud, record: Record, old: Record | None) -> None:
        peerings.settle(cloud, record, old)

    def check_delete(self, cloud: Cloud, record: Record) -> None:
        for id, _ in stored_children(record.body, "subnets"):
            _check_unused(cloud, id)

    def deleted(self, cloud: Cloud, record: Record) -> None:
        peerings.settle(cloud, None, record)

    def view(self, cloud: Cloud, record: Record, call: Call) -> Json:
        body = copy_of(record.body)
        body["properties"]["subnets"] = [copy_of(each) for each in record.properties["subnets"]]
        for subnet in body["properties"]["subnets"]:
            held = configurations_using(cloud, subnet["id"])
            set_references(subnet["properties"], "ipConfigurations", held)
            endpoints = users(cloud, subnet["id"], "privateEndpoints")
            set_references(subnet["properties"], "privateEndpoints", endpoints)
            subnet["properties"]["delegations"] = [
                each | {"etag": subnet["etag"]} for each in subnet["properties"]["delegations"]
            ]
        return body


class Subnets(NetworkChild):
    name = "Microsoft.Network/virtualNetworks/subnets"
    inline = "subnets"
    create, update, delete = answers(seconds=4, retry_after=3)


def _address_space(write: Write) -> list[Network]:
    texts = member(member(write.properties, "addressSpace", dict), "addressPrefixes", list)
    if not texts:
        raise refusal(
            "VirtualNetworkMustHaveAddressSpace",
            f"Virtual network {write.id} must have at least one address prefix.",
        )
    space = [parse_prefix(text, write.id) for text in texts]
    for one, other in combinations(space, 2):
        if one.overlaps(other):
            raise refusal(
                "NetcfgInvalidAddressSpace",
                f"The address space of virtual network '{write.id.name}' is not valid: "
                f"{one} overlaps with {other}.",
            )
    return space


def _shape_subnet(cloud: Cloud, write: Write, id: Id, subnet: Json, space: list[Network]) -> None:
    without(subnet, "ipConfigurations", "privateEndpoints")
    # A subnet comes back with one of the two fields, even where both were sent.
    listed = member(subnet, "addressPrefixes", list)
    single = not listed or listed == [subnet.get("addressPrefix")]
    without(subnet, "addressPrefixes" if single else "addressPrefix")
    if "addressPrefix" not in subnet and "addressPrefixes" not in subnet:
        raise refusal(
            "NoAddressPrefixOrPoolProvided",
            f"Address prefix string for resource {id} cannot be null or empty.",
        )
    for text in subnet.get("addressPrefixes") or [subnet["addressPrefix"]]:
        _check_range(write, id, parse_prefix(text, id), space)
    with_defaults(
        subnet,
        privateEndpointNetworkPolicies="Disabled",
        privateLinkServiceNetworkPolicies="Enabled",
    )
    link(cloud, write, subnet, "networkSecurityGroup", "networkSecurityGroups")
    link(cloud, write, subnet, "routeTable", "routeTables")
    link(cloud, write, subnet, "natGateway", "natGateways")
    for endpoint in subnet.get("serviceEndpoints", []):
        with_defaults(endpoint, locations=[write.location], provisioningState="Succeeded")
    for delegation in member(subnet, "delegations", list):
        delegation["id"] = f"{id}/delegations/{delegation.get('name')}"
        delegation["type"] = "Microsoft.Network/virtualNetworks/subnets/delegations"
        member(delegation, "properties", dict).update(
            provisioningState="Succeeded",
            actions=["Microsoft.Network/virtualNetworks/subnets/join/action"],
        )


def _check_range(write: Write, id: Id, network: Network, space: list[Network]) -> None:
    if network.version == 6 and network.prefixlen != 64:
        raise refusal(
            "IPv6SubnetPrefixLengthMustBe64",
            f"The IPv6 address prefix {network} of subnet {id} must have a length of 64.",
        )
    if network.version == 4 and network.prefixlen > _SMALLEST_SUBNET:
        raise refusal(
            "NetcfgInvalidSubnet",
            f"Subnet '{id.name}' is not valid in virtual network '{write.id.name}'.",
        )
    if not any(contains(outer, network) for outer in space):
        raise refusal(
            "NetcfgSubnetRangeOutsideVnet",
            f"Subnet '{id.name}' is not valid because its IP address range is outside the "
            f"IP address range of virtual network '{write.id.name}'.",
        )


def _check_overlaps(write: Write, subnets: dict[Id, Json]) -> None:
    spans = [(id, network) for id, subnet in subnets.items() for network in ranges(subnet)]
    for (_, one), (id, other) in combinations(spans, 2):
        if one.overlaps(other):
            raise refusal(
                "NetcfgSubnetRangesOverlap",
                f"Subnet '{id.name}' is not valid because its IP address range overlaps with "
                f"that of an existing subnet in virtual network '{write.id.name}'.",
            )


def _check_unused(cloud: Cloud, id: Id) -> None:
    if held := cloud.state.users(id):
        raise refusal(
            "InUseSubnetCannotBeDeleted",
            f"Subnet {id.name} is in use by {held[0]} and cannot be deleted. In order to delete "
            "the subnet, delete all the resources within the subnet. See aka.ms/deletesubnet.",
        )


def _check_addresses_fit(cloud: Cloud, id: Id, subnet: Json) -> None:
    for user in cloud.state.users(id):
        held = addresses.parse_address(dig(cloud.state.item(user), "properties.privateIPAddress"))
        if held is not None and not any(held in network for network in ranges(subnet)):
            raise refusal(
                "InUseSubnetCannotBeUpdated", f"Subnet {id.name} is in use and cannot be updated."
            )
