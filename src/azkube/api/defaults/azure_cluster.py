"""Defaults of AzureCluster. The names are CAPZ's, so that each can adopt the other's clusters."""

import re

from azkube.api.azure.cluster import AzureBastion, AzureCluster, AzureClusterSpec
from azkube.api.azure.network import (
    FrontendIp,
    LoadBalancer,
    NatGateway,
    NetworkSpec,
    PublicIp,
    RouteTable,
    SecurityGroup,
    Subnet,
    Vnet,
)

MAX_OUTBOUND_IPS = 16
BASTION_RANGE = "10.255.255.224/27"


def location_name(location: str) -> str:
    """`East US`, as the portal shows it, is `eastus`."""
    return "".join(location.split()).lower()


def azure_cluster(obj: AzureCluster) -> None:
    name, spec, network = obj.name, obj.spec, obj.spec.network_spec
    spec.location = location_name(spec.location)
    spec.resource_group = spec.resource_group or name
    spec.azure_environment = spec.azure_environment or "AzurePublicCloud"
    endpoint = spec.control_plane_endpoint
    endpoint.host, endpoint.port = endpoint.host or None, endpoint.port or None

    _names_from_ids(spec)
    vnet = network.vnet
    vnet.name = vnet.name or f"{name}-vnet"
    vnet.resource_group = vnet.resource_group or spec.resource_group
    vnet.cidr_blocks = vnet.cidr_blocks or ["10.0.0.0/8"]
    for peering in vnet.peerings:
        peering.resource_group = peering.resource_group or spec.resource_group

    _subnets(name, network, spec.control_plane_enabled)
    if spec.bastion_spec.azure_bastion:
        _bastion(name, spec.bastion_spec.azure_bastion)
    if spec.control_plane_enabled:
        network.api_server_lb = network.api_server_lb or LoadBalancer()
        _api_balancer(name, network.api_server_lb)
    _outbound_balancers(name, network)


def _names_from_ids(spec: AzureClusterSpec) -> None:
    """A part that has only an id is the resource of that id."""
    network, bastion = spec.network_spec, spec.bastion_spec.azure_bastion
    parts: list[Vnet | LoadBalancer | Subnet | SecurityGroup | RouteTable | NatGateway | None] = [
        network.vnet,
        *(network.api_server_lb, network.node_outbound_lb, network.control_plane_outbound_lb),
    ]
    for subnet in (*network.subnets, *([bastion.subnet] if bastion else [])):
        parts += (subnet, subnet.security_group, subnet.route_table, subnet.nat_gateway)
    for each in filter(None, parts):
        each.name = each.name or each.id.rpartition("/")[2]
    group = re.search("/resourceGroups/([^/]+)/", network.vnet.id, re.IGNORECASE)
    if group and group[1].lower() != spec.resource_group.lower():
        network.vnet.resource_group = network.vnet.resource_group or group[1]


def _subnets(name: str, network: NetworkSpec, control_plane_enabled: bool) -> None:
    declared = [subnet for subnet in network.subnets if subnet.role == "node"]
    for number, subnet in enumerate(declared, 1):
        _node_subnet(subnet, f"{name}-node", f"-{number}", f"10.{number}.0.0/16")
    if control_plane_enabled and not network.subnets_for("control-plane"):
        network.subnets.append(Subnet(role="control-plane"))
    if not network.subnets_for("node"):
        network.subnets.append(Subnet(role="node"))
        _node_subnet(network.subnets[-1], f"{name}-node", "", "10.1.0.0/16")

    for subnet in network.subnets:
        if subnet.role == "cluster":
            _node_subnet(subnet, name, "", "10.0.0.0/16")
        _locations(subnet)
    for subnet in network.subnets:
        if subnet.role == "control-plane":
            _subnet(subnet, f"{name}-controlplane", "", "10.0.0.0/16")
            # Pod routes must reach the control plane too.
            table = network.subnets_for("node")[0].route_table
            subnet.route_table.name = subnet.route_table.name or table.name


def _subnet(subnet: Subnet, prefix: str, index: str, cidr: str) -> None:
    subnet.name = subnet.name or f"{prefix}-subnet{index}"
    subnet.cidr_blocks = subnet.cidr_blocks or [cidr]
    subnet.security_group.name = subnet.security_group.name or f"{prefix}-nsg"
    _gateway_address(subnet)


def _node_subnet(subnet: Subnet, prefix: str, index: str, cidr: str) -> None:
    subnet.route_table.name = subnet.route_table.name or f"{prefix}-routetable"
    # A NAT gateway carries no IPv6, and a subnet with an id has its own way out.
    if not subnet.has_ipv6 and not subnet.id:
        subnet.nat_gateway.name = subnet.nat_gateway.name or f"{prefix}-natgw{index}"
    _subnet(subnet, prefix, index, cidr)


def _gateway_address(subnet: Subnet) -> None:
    gateway = subnet.nat_gateway
    if gateway.name:
        gateway.ip.name = gateway.ip.name or f"pip-{gateway.name}"


def _locations(subnet: Subnet) -> None:
    for service in subnet.service_endpoints:
        service.locations = [location_name(location) for location in service.locations]
    for endpoint in subnet.private_endpoints:
        endpoint.location = location_name(endpoint.location)


def _bastion(name: str, bastion: AzureBastion) -> None:
    bastion.name = bastion.name or f"{name}-azure-bastion"
    bastion.public_ip.name = bastion.public_ip.name or f"{name}-azure-bastion-pip"
    bastion.subnet.name = bastion.subnet.name or "AzureBastionSubnet"
    bastion.subnet.cidr_blocks = bastion.subnet.cidr_blocks or [BASTION_RANGE]
    # A bastion's subnet needs no security group, and a template cannot name one.
    if (group := bastion.subnet.security_group).security_rules or group.tags:
        group.name = group.name or f"{name}-azure-bastion-nsg"
    _gateway_address(bastion.subnet)
    _locations(bastion.subnet)


def _balancer(balancer: LoadBalancer, name: str) -> None:
    balancer.name = balancer.name or name
    balancer.type = balancer.type or "Public"
    balancer.sku = balancer.sku or "Standard"
    if balancer.idle_timeout_in_minutes is None:
        balancer.idle_timeout_in_minutes = 4


def _api_balancer(name: str, balancer: LoadBalancer) -> None:
    internal = balancer.type == "Internal"
    _balancer(balancer, f"{name}-internal-lb" if internal else f"{name}-public-lb")
    balancer.backend_pool.name = balancer.backend_pool.name or f"{balancer.name}-backendPool"
    if not balancer.frontend_ips:
        balancer.frontend_ips = [
            FrontendIp(
                name=f"{balancer.name}-frontEnd",
                private_ip="10.0.0.100" if internal else "",
                public_ip=None if internal else PublicIp(),
            )
        ]
    for frontend in balancer.frontend_ips:
        if frontend.public_ip:
            frontend.public_ip.name = frontend.public_ip.name or f"pip-{name}-apiserver"


def _outbound_balancers(name: str, network: NetworkSpec) -> None:
    private = network.api_server_lb is not None and network.api_server_lb.type == "Internal"
    ipv6 = any(subnet.has_ipv6 and subnet.role in ("node", "cluster") for subnet in network.subnets)
    if ipv6 and not private:
        network.node_outbound_lb = network.node_outbound_lb or LoadBalancer()
    if nodes := network.node_outbound_lb:
        _balancer(nodes, name)
        _outbound(nodes, pool_prefix=nodes.name, address=f"pip-{name}-node-outbound")
    if plane := network.control_plane_outbound_lb:
        _balancer(plane, f"{name}-outbound-lb")
        _outbound(plane, f"{name}-outbound-lb", f"pip-{name}-controlplane-outbound")


def _outbound(balancer: LoadBalancer, pool_prefix: str, address: str) -> None:
    balancer.backend_pool.name = balancer.backend_pool.name or f"{pool_prefix}-outboundBackendPool"
    own = {i: each for i, each in enumerate(balancer.frontend_ips) if not is_derived(each)}
    if balancer.frontend_ips_count is None:
        balancer.frontend_ips_count = max(own, default=0) + 1
    # A count that is too large stays as written, to be refused, as do frontends beyond the count.
    total = min(balancer.frontend_ips_count, MAX_OUTBOUND_IPS)
    indexes = [""] if total == 1 else [f"-{number + 1}" for number in range(total)]
    balancer.frontend_ips = [
        FrontendIp(
            name=f"{balancer.name}-frontEnd{index}", public_ip=PublicIp(name=address + index)
        )
        for index in indexes
    ]
    for number, frontend in own.items():
        if number >= total:
            balancer.frontend_ips.append(frontend)
            continue
        frontend.public_ip = frontend.public_ip or PublicIp()
        frontend.public_ip.name = frontend.public_ip.name or address + indexes[number]
        balancer.frontend_ips[number] = frontend


def is_derived(frontend: FrontendIp) -> bool:
    """Whether an outbound frontend says no more than what a count gives, and so follows it."""
    address = frontend.public_ip or PublicIp()
    return bool(
        re.search(r"-frontEnd(-\d+)?$", frontend.name)
        and re.fullmatch(r"pip-.+-(node|controlplane)-outbound(-\d+)?", address.name)
        and not (address.dns_name or address.ip_tags or frontend.private_ip)
    )
