"""The fields of an AzureCluster that azkube refuses by name. Pure."""

from collections.abc import Iterator

from azkube.api.azure.cluster import AzureCluster
from azkube.api.azure.network import LoadBalancer, Subnet
from azkube.api.common import ObjectReference
from azkube.api.defaults.azure_cluster import BASTION_RANGE
from azkube.api.kinds import INFRASTRUCTURE
from azkube.api.refusal import Refusal
from azkube.provider.desired.identities import identity_id

_NETWORK = "spec.networkSpec"
_BASTION_SUBNET = "spec.bastionSpec.azureBastion.subnet"


def cluster_refusals(obj: AzureCluster) -> Iterator[Refusal]:
    spec, network = obj.spec, obj.spec.network_spec
    yield from identity_reference(spec.identity_ref)
    yield from _api_balancer(obj)
    yield from _private_settings(obj)
    for key, outbound in (
        ("nodeOutboundLB", network.node_outbound_lb),
        ("controlPlaneOutboundLB", network.control_plane_outbound_lb),
    ):
        if outbound:
            yield from _balancer(outbound, f"{_NETWORK}.{key}", spec.resource_group, ("Public",))
            yield from _outbound_frontends(outbound, f"{_NETWORK}.{key}")
    vnet = network.vnet
    yield from _id(vnet.id, f"{_NETWORK}.vnet", vnet.resource_group, vnet.name)
    for index, subnet in enumerate(network.subnets):
        yield from _subnet(obj, subnet, f"{_NETWORK}.subnets[{index}]")
    yield from _bastion(obj)


def identity_reference(reference: ObjectReference | None) -> Iterator[Refusal]:
    written = reference.to_json() if reference else {}
    if written.get("kind") not in (None, "AzureClusterIdentity"):
        yield Refusal("spec.identityRef.kind", "it must be AzureClusterIdentity", "correct it")
    if written.get("apiVersion") and not written["apiVersion"].startswith(f"{INFRASTRUCTURE}/"):
        cause = f"an AzureClusterIdentity is of the group {INFRASTRUCTURE}"
        yield Refusal("spec.identityRef.apiVersion", cause, "correct it")
    for key in ("fieldPath", "resourceVersion", "uid"):
        if written.get(key):
            yield _remove(f"spec.identityRef.{key}", "an identity is found by its name alone")


def _private_settings(obj: AzureCluster) -> Iterator[Refusal]:
    network = obj.spec.network_spec
    zone = {
        "privateDNSZoneName": network.private_dns_zone_name,
        "privateDNSZoneResourceGroup": network.private_dns_zone_resource_group,
    }
    if not obj.spec.is_private:
        cause = "it needs an apiServerLB of type Internal"
        used = {"controlPlaneOutboundLB": network.control_plane_outbound_lb, **zone}
        yield from (_remove(f"{_NETWORK}.{key}", cause) for key, value in used.items() if value)
    elif network.private_dns_zone == "None" and network.private_dns_zone_resource_group:
        cause = "with privateDNSZone: None there is no zone"
        yield _remove(f"{_NETWORK}.privateDNSZoneResourceGroup", cause)
    elif "/" in network.private_dns_zone_name + network.private_dns_zone_resource_group:
        key = next(key for key, value in zone.items() if "/" in value)
        cause = f"{zone[key]!r} cannot be the name of anything in Azure"
        yield Refusal(f"{_NETWORK}.{key}", cause, "give the name alone, with no slash")


def _api_balancer(obj: AzureCluster) -> Iterator[Refusal]:
    network, at = obj.spec.network_spec, f"{_NETWORK}.apiServerLB"
    balancer = network.api_server_lb
    if not obj.spec.control_plane_enabled:
        cause = "with controlPlaneEnabled: false there is no API server load balancer"
        if balancer:
            yield _remove(at, cause)
        if network.additional_api_server_lb_ports:
            yield _remove(f"{_NETWORK}.additionalAPIServerLBPorts", cause)
    elif balancer:
        yield from _balancer(balancer, at, obj.spec.resource_group, ("Public", "Internal"))
        if balancer.type in ("Public", "Internal"):
            yield from _api_frontends(balancer, at)


def _api_frontends(balancer: LoadBalancer, at: str) -> Iterator[Refusal]:
    if balancer.type == "Public":
        rule = "the API server has one public IP, and at most one private IP beside it"
        fix, most_public = "list one frontend with a publicIP, and perhaps one with a privateIP", 1
    else:
        rule = "an Internal load balancer has exactly one frontend, with a private IP"
        fix, most_public = "list one frontend with a privateIP, or none at all", 0
    if balancer.frontend_ips_count not in (None, 1):
        yield _remove(f"{at}.frontendIPsCount", rule)
    public = private = 0
    for index, frontend in enumerate(balancer.frontend_ips):
        public += frontend.public_ip is not None
        private += bool(frontend.private_ip)
        is_empty = frontend.public_ip is None and not frontend.private_ip
        if is_empty or public > most_public or private > 1:
            yield Refusal(f"{at}.frontendIPs[{index}]", rule, fix)
            return
    if public < most_public:
        yield Refusal(f"{at}.frontendIPs", rule, fix)


def _outbound_frontends(balancer: LoadBalancer, at: str) -> Iterator[Refusal]:
    for index, frontend in enumerate(balancer.frontend_ips):
        path = f"{at}.frontendIPs[{index}]"
        if frontend.private_ip:
            yield _remove(f"{path}.privateIP", "an outbound load balancer has only public IPs")
        if index >= (balancer.frontend_ips_count or 0):
            cause = f"frontendIPsCount is only {balancer.frontend_ips_count}"
            yield Refusal(path, cause, "remove it, or raise the count")


def _balancer(
    balancer: LoadBalancer, at: str, group: str, types: tuple[str, ...]
) -> Iterator[Refusal]:
    if balancer.type not in types:
        cause = f"this load balancer cannot be of type {balancer.type}"
        yield Refusal(f"{at}.type", cause, f"set it to {' or '.join(types)}")
    if balancer.sku != "Standard":
        yield Refusal(f"{at}.sku", f"the SKU {balancer.sku} is not supported", "set it to Standard")
    yield from _id(balancer.id, at, group, balancer.name)


def _bastion(obj: AzureCluster) -> Iterator[Refusal]:
    bastion = obj.spec.bastion_spec.azure_bastion
    if bastion is None:
        return
    if bastion.enable_tunneling and bastion.sku == "Basic":
        at = "spec.bastionSpec.azureBastion.enableTunneling"
        yield Refusal(at, "a Basic bastion cannot tunnel", "set sku to Standard")
    own = bastion.subnet
    if own.role != "bastion":
        cause = "the bastion's subnet holds nothing else"
        yield Refusal(f"{_BASTION_SUBNET}.role", cause, "set it to bastion")
    listed = next((each for each in obj.spec.network_spec.subnets if each.name == own.name), None)
    if listed is None:
        yield from _subnet(obj, own, _BASTION_SUBNET)
        return
    theirs = listed.to_json()
    for key, value in own.to_json().items():
        if key != "role" and value not in (theirs.get(key), [BASTION_RANGE]):
            cause = f"networkSpec.subnets describes {own.name} in another way"
            yield _remove(f"{_BASTION_SUBNET}.{key}", cause)


def _subnet(obj: AzureCluster, subnet: Subnet, at: str) -> Iterator[Refusal]:
    gateway, table, security = subnet.nat_gateway, subnet.route_table, subnet.security_group
    if subnet.role == "bastion":
        if not (subnet.name and subnet.cidr_blocks):
            cause = "a listed subnet of role bastion has no default name or range"
            yield Refusal(at, cause, "give it a name and cidrBlocks")
        for key, value in (
            ("routeTable", table.to_json()),
            ("privateEndpoints", subnet.private_endpoints),
        ):
            if value:
                yield _remove(f"{at}.{key}", "Azure allows none in a bastion's subnet")
        if security.to_json() and not security.name:
            cause = "without a name no security group is made"
            yield Refusal(f"{at}.securityGroup", cause, "give it a name")
    if gateway.to_json() and not gateway.name:
        yield Refusal(f"{at}.natGateway", "without a name no gateway is made", "give it a name")
    group = obj.spec.network_spec.vnet.resource_group
    yield from _id(subnet.id, at, group, subnet.name)
    yield from _id(security.id, f"{at}.securityGroup", group, security.name)
    yield from _id(table.id, f"{at}.routeTable", group, table.name)
    yield from _id(gateway.id, f"{at}.natGateway", obj.spec.resource_group, gateway.name)


def _id(text: str, at: str, group: str, name: str) -> Iterator[Refusal]:
    """Resources are found by name, so an id that says otherwise would be ignored."""
    if text and _group_and_name(text) != (group.lower(), name.lower()):
        cause = f"it is not the id of {name!r} in resource group {group!r}, which the names give"
        yield Refusal(f"{at}.id", cause, "remove it, and choose the resource by name")


def _group_and_name(text: str) -> tuple[str, str] | None:
    try:
        id = identity_id(text)
    except ValueError:
        return None
    return str(id.group).lower(), id.name.lower()


def _remove(path: str, cause: str) -> Refusal:
    return Refusal(path, cause, "remove it")
