"""How a machine is reached: its network interfaces, public address and SSH forwarding rule."""

from collections.abc import Collection

from azkube.api.errors import UserError
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Json, Resource
from azkube.provider.desired.addresses import address_body, address_id
from azkube.provider.desired.balancers import (
    api_balancer,
    balancer_id,
    control_plane_pools,
    frontend_ids,
    pool_id,
)
from azkube.provider.desired.machine_scope import MachineFacts, MachineScope
from azkube.provider.desired.scope import ref
from azkube.provider.desired.security import SSH_PORT, admits_outside_ssh

_SSH_PORTS = (SSH_PORT, *range(2201, 2220))


def networking(scope: MachineScope, facts: MachineFacts, *, pooled: bool = True) -> list[Resource]:
    """Without `pooled`, the interfaces are in no backend pool, as suits those with no VM."""
    nics = [_interface(scope, facts, index, pooled) for index in range(len(scope.interfaces))]
    return [*_address(scope), *_ssh_rule(scope, facts), *nics]


def interface_ids(scope: MachineScope) -> list[ResourceId]:
    count = len(scope.interfaces)
    suffixes = [f"-{index}" for index in range(count)] if count > 1 else [""]
    return [scope.cluster.network_id("networkInterfaces", f"{scope.name}-nic{s}") for s in suffixes]


def machine_address_id(scope: MachineScope) -> ResourceId | None:
    return address_id(scope.cluster, f"pip-{scope.name}") if scope.spec.allocate_public_ip else None


def ssh_rule_id(scope: MachineScope) -> ResourceId | None:
    """A port is forwarded only to a control plane machine that would accept the connection."""
    balancer = api_balancer(scope.cluster)
    if balancer is None or scope.cluster.is_private or scope.role != "control-plane":
        return None
    if not admits_outside_ssh(scope.cluster, scope.subnet()):
        return None
    return balancer_id(scope.cluster, balancer).child("inboundNatRules", scope.name)


def free_ssh_port(scope: MachineScope, taken: Collection[int]) -> int:
    for port in _SSH_PORTS:
        if port not in taken:
            return port
    raise UserError(
        f"no port is left on the API server's load balancer for SSH to {scope.name}",
        cause="22 and 2201 to 2219 are all in use",
        fix="delete the inbound NAT rules that are no longer needed",
    )


def backend_pools(scope: MachineScope, facts: MachineFacts) -> list[ResourceId]:
    has_gateway = scope.subnet().nat_gateway.name and not facts.subnet_lacks_gateway
    if scope.role == "control-plane":
        return control_plane_pools(scope.cluster)
    if scope.spec.allocate_public_ip or has_gateway:
        balancer = None
    else:
        balancer = scope.cluster.network.node_outbound_lb
    return [pool_id(scope.cluster, balancer)] if balancer else []


def _address(scope: MachineScope) -> list[Resource]:
    id = machine_address_id(scope)
    if id is None:
        return []
    tags = scope.cluster.tags(id.name, extra=scope.spec.additional_tags)
    body = address_body(scope.cluster, tags, scope.cluster.azure_cluster.status.zones)
    return [Resource(id, body, create_only=("zones",), field=scope.field("allocatePublicIP"))]


def _ssh_rule(scope: MachineScope, facts: MachineFacts) -> list[Resource]:
    id, balancer = ssh_rule_id(scope), api_balancer(scope.cluster)
    if id is None or balancer is None:
        return []
    properties = {
        "protocol": "Tcp",
        "frontendIPConfiguration": ref(frontend_ids(scope.cluster, balancer)[0]),
        "frontendPort": facts.ssh_port,
        "backendPort": SSH_PORT,
        "idleTimeoutInMinutes": 4,
        "enableFloatingIP": False,
    }
    return [
        Resource(
            id,
            {"properties": properties},
            create_only=("properties.frontendPort",),
            field=scope.cluster.field("networkSpec.apiServerLB"),
        )
    ]


def _interface(scope: MachineScope, facts: MachineFacts, index: int, pooled: bool) -> Resource:
    id, spec, subnet = interface_ids(scope)[index], scope.interfaces[index], scope.subnet(index)
    in_subnet: Json = {
        "subnet": ref(scope.cluster.subnet(subnet.name)),
        "privateIPAllocationMethod": "Dynamic",
    }
    first = {**in_subnet, "primary": True}
    needs: tuple[ResourceId, ...] = ()
    if index == 0:
        address, rule = machine_address_id(scope), ssh_rule_id(scope)
        needs = tuple(filter(None, (address, rule)))
        pools = backend_pools(scope, facts) if pooled else []
        first |= {
            "publicIPAddress": ref(address),
            "loadBalancerInboundNatRules": [ref(rule)] if rule else None,
            "loadBalancerBackendAddressPools": [ref(pool) for pool in pools] or None,
        }
    configurations = {"pipConfig": first}
    for extra in range(1, spec.private_ip_configs or 1):
        configurations[f"{id.name}-{extra}"] = {**in_subnet, "primary": False}
    if subnet.has_ipv6:
        version = {"primary": False, "privateIPAddressVersion": "IPv6"}
        configurations["ipConfigv6"] = in_subnet | version

    accelerated = spec.accelerated_networking
    dns_servers = scope.spec.dns_servers if index == 0 else []
    properties = {
        "enableAcceleratedNetworking": (
            facts.accelerated_networking if accelerated is None else accelerated
        ),
        "enableIPForwarding": bool(scope.spec.enable_ip_forwarding),
        "dnsSettings": {"dnsServers": dns_servers} if dns_servers else None,
        "ipConfigurations": [{"name": k, "properties": v} for k, v in configurations.items()],
    }
    field = scope.field(f"networkInterfaces[{index}]")
    return Resource(
        id,
        {**scope.cluster.place, "tags": scope.tags(id.name), "properties": properties},
        needs=needs,
        # Azure changes it only on a stopped VM, and the default follows a catalogue that moves.
        create_only=("properties.enableAcceleratedNetworking",),
        field=field,
        fields={
            "tags": scope.field("additionalTags"),
            "properties.dnsSettings.dnsServers": scope.field("dnsServers"),
            "properties.ipConfigurations.properties.subnet": f"{field}.subnetName",
        },
    )
