"""The Network types and routes that the sandbox serves."""

from azkube.sandbox.arm.calls import Route
from azkube.sandbox.arm.types import ResourceType
from azkube.sandbox.network import private_dns
from azkube.sandbox.network.bastions import Bastions
from azkube.sandbox.network.interfaces import InterfaceConfigurations, Interfaces
from azkube.sandbox.network.load_balancers import (
    BackendPools,
    BalancingRules,
    Frontends,
    InboundNatPools,
    InboundNatRules,
    LoadBalancers,
    OutboundRules,
    Probes,
)
from azkube.sandbox.network.nat_gateways import NatGateways
from azkube.sandbox.network.peerings import Peerings
from azkube.sandbox.network.private_endpoints import PrivateEndpoints
from azkube.sandbox.network.public_addresses import PublicAddresses, PublicPrefixes, check_name
from azkube.sandbox.network.route_tables import Routes, RouteTables
from azkube.sandbox.network.security_groups import (
    ApplicationSecurityGroups,
    SecurityGroups,
    SecurityRules,
)
from azkube.sandbox.network.usages import list_usages
from azkube.sandbox.network.virtual_networks import Subnets, VirtualNetworks

TYPES: list[ResourceType] = [
    VirtualNetworks(),
    Subnets(),
    Peerings(),
    SecurityGroups(),
    SecurityRules(),
    ApplicationSecurityGroups(),
    RouteTables(),
    Routes(),
    PublicAddresses(),
    PublicPrefixes(),
    NatGateways(),
    LoadBalancers(),
    BackendPools(),
    InboundNatRules(),
    Frontends(),
    Probes(),
    BalancingRules(),
    OutboundRules(),
    InboundNatPools(),
    Interfaces(),
    InterfaceConfigurations(),
    PrivateEndpoints(),
    Bastions(),
    *private_dns.TYPES,
]

_LOCATION = "/subscriptions/{subscription}/providers/Microsoft.Network/locations/{location}"
ROUTES = [
    Route("GET", _LOCATION + "/usages", list_usages),
    Route("GET", _LOCATION + "/CheckDnsNameAvailability", check_name),
]
