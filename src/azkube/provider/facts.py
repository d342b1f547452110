"""What the desired resources depend on that only Azure knows. Only reads."""

from collections.abc import Iterable

from azkube.api.labels import SSH_KEY
from azkube.arm.borrowers import zone_members
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Resource
from azkube.arm.session import Azure
from azkube.provider.desired.cluster import cluster_resources
from azkube.provider.desired.interfaces import free_ssh_port, ssh_rule_id
from azkube.provider.desired.machine_scope import MachineFacts, MachineScope
from azkube.provider.desired.private_dns import zone_id
from azkube.provider.desired.scope import CLUSTER_TAG_PREFIX, Scope
from azkube.provider.desired.sizes import architecture
from azkube.provider.lookup import identity_users
from azkube.provider.passwords import admin_password
from azkube.provider.work import stored_ledger
from azkube.runtime.objects import Objects

# Every region has at least this many.
_FEWEST_FAULT_DOMAINS = 2


class SshPorts:
    """Remembers the ports given away, since Azure shows a rule only once it has been made."""

    def __init__(self) -> None:
        self._promised: dict[ResourceId, int] = {}

    async def choose(self, scope: MachineScope, azure: Azure) -> int:
        rule = ssh_rule_id(scope)
        entry = stored_ledger(scope.azure_machine).entries.get(rule) if rule else None
        if rule is None or (entry and entry.applied):
            return free_ssh_port(scope, ())  # A rule that exists keeps its port regardless.
        live = (await azure.client.get(rule.top) or {}).get("properties", {})
        rules = [*live.get("inboundNatRules", ()), *live.get("loadBalancingRules", ())]
        taken = {each["properties"].get("frontendPort") for each in rules}
        taken |= {port for id, port in self._promised.items() if id != rule and id.top == rule.top}
        self._promised[rule] = free_ssh_port(scope, taken)
        return self._promised[rule]

    def release(self, ids: Iterable[ResourceId]) -> None:
        for id in ids:
            self._promised.pop(id, None)


async def zones_of(scope: Scope, azure: Azure) -> list[str]:
    return [] if scope.spec.extended_location else await azure.catalog.zones(scope.location)


async def wanted_by_cluster(scope: Scope, azure: Azure, objects: Objects) -> list[Resource]:
    return cluster_resources(
        scope,
        await zones_of(scope, azure),
        identity_users(scope.cluster, objects),
        borrowed_vnet=await _is_vnet_borrowed(scope, azure),
        zone_links=await _zone_links(scope, azure),
    )


async def machine_facts(
    scope: MachineScope, azure: Azure, custom_data: str, ssh_ports: SshPorts
) -> MachineFacts:
    cluster = scope.cluster
    # Whether the size will do is for the checks to say beforehand, and for Azure now.
    sku = await azure.catalog.vm_size(cluster.location, scope.spec.vm_size)
    return MachineFacts(
        ssh_key=cluster.azure_cluster.metadata.annotations.get(SSH_KEY, ""),
        custom_data=custom_data,
        admin_password=admin_password(scope.vm) if scope.spec.os_disk.is_windows else None,
        accelerated_networking=sku is not None and sku.has("AcceleratedNetworkingEnabled"),
        arm64=sku is not None and architecture(sku) == "arm64",
        availability_set_domains=await _availability_set_domains(scope, azure),
        ssh_port=await ssh_ports.choose(scope, azure),
        subnet_lacks_gateway=(
            scope.role == "node" and await lacks_gateway(cluster, scope.subnet().name, azure)
        ),
    )


async def lacks_gateway(cluster: Scope, subnet_name: str, azure: Azure) -> bool:
    """Asked only where there is an outbound load balancer to take the gateway's place."""
    subnet = cluster.subnet(subnet_name)
    has_balancer = bool(cluster.network.node_outbound_lb)
    if not has_balancer or subnet in stored_ledger(cluster.azure_cluster).entries:
        return False
    live = await azure.client.get(subnet)
    return live is not None and not live["properties"].get("natGateway")


async def _availability_set_domains(scope: MachineScope, azure: Azure) -> int | None:
    made = stored_ledger(scope.azure_machine).entries
    has_set = any(id.is_a("Microsoft.Compute/availabilitySets") for id in made)
    if not has_set and await zones_of(scope.cluster, azure):
        return None
    return await azure.catalog.fault_domains(scope.cluster.location) or _FEWEST_FAULT_DOMAINS


async def _zone_links(scope: Scope, azure: Azure) -> dict[ResourceId, str]:
    zone = zone_id(scope)
    if zone is None or scope.is_external:
        return {}
    links = await zone_members(azure.client, zone, "virtualNetworkLinks")
    return {ResourceId(each["properties"]["virtualNetwork"]["id"]): each["name"] for each in links}


async def _is_vnet_borrowed(scope: Scope, azure: Azure) -> bool:
    """Of a network in another group, the only one for which it decides anything."""
    azure_cluster = scope.azure_cluster
    if scope.network_group == scope.group or scope.vnet in stored_ledger(azure_cluster).entries:
        return False
    if azure_cluster.is_provisioned:
        return True
    live = await azure.client.get(scope.vnet)
    return live is not None and CLUSTER_TAG_PREFIX + scope.name not in (live.get("tags") or {})
