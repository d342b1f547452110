"""From an AzureManagedMachinePool and its MachinePool to an agent pool's properties. Pure."""

from typing import Any

from azkube.api.azure.aso_patches import POOL_PATCHES
from azkube.api.azure.managed_pool import AzureManagedMachinePool
from azkube.api.base import Model
from azkube.api.machine_pool import MachinePool
from azkube.arm.resource import Json
from azkube.provider.aks import versions
from azkube.provider.aks.patches import patched
from azkube.provider.aks.pool_refusals import require_same_zones
from azkube.provider.aks.scope import AksScope
from azkube.provider.desired.quantities import number

# ARM spells these otherwise than the manifest does.
_SYSCTLS = {
    "netIpv4IPLocalPortRange": "netIpv4IpLocalPortRange",
    "netIpv4TCPFinTimeout": "netIpv4TcpFinTimeout",
    "netIpv4TCPkeepaliveIntvl": "netIpv4TcpkeepaliveIntvl",
    "netIpv4TCPKeepaliveProbes": "netIpv4TcpKeepaliveProbes",
    "netIpv4TCPKeepaliveTime": "netIpv4TcpKeepaliveTime",
    "netIpv4TCPMaxSynBacklog": "netIpv4TcpMaxSynBacklog",
    "netIpv4TCPMaxTwBuckets": "netIpv4TcpMaxTwBuckets",
    "netIpv4TCPTwReuse": "netIpv4TcpTwReuse",
}


def pool_name(managed_pool: AzureManagedMachinePool) -> str:
    return managed_pool.spec.name or managed_pool.name


def pool_properties(
    scope: AksScope, managed_pool: AzureManagedMachinePool, machine_pool: MachinePool
) -> Json:
    """What a new pool is made with. An entry of `agentPoolProfiles` needs `name` besides."""
    spec, scaling = managed_pool.spec, managed_pool.spec.scaling
    require_same_zones(machine_pool, spec.availability_zones, managed_pool.ref)
    count = 1 if machine_pool.spec.replicas is None else machine_pool.spec.replicas
    if scaling:
        count = max(count, scaling.min_size or 0)
        count = count if scaling.max_size is None else min(count, scaling.max_size)
    properties = {
        "type": "VirtualMachineScaleSets",
        "mode": spec.mode,
        "vmSize": spec.sku,
        "count": count,
        "orchestratorVersion": versions.plain(machine_pool.spec.template.spec.version),
        "enableAutoScaling": scaling is not None,
        "minCount": scaling and scaling.min_size,
        "maxCount": scaling and scaling.max_size,
        "osType": spec.os_type,
        "osDiskType": spec.os_disk_type,
        "osDiskSizeGB": spec.os_disk_size_gb or None,
        "kubeletDiskType": spec.kubelet_disk_type,
        "availabilityZones": spec.availability_zones,
        "scaleDownMode": spec.scale_down_mode,
        "scaleSetPriority": spec.scale_set_priority,
        "spotMaxPrice": None if spec.spot_max_price is None else number(spec.spot_max_price),
        "maxPods": spec.max_pods,
        "vnetSubnetID": scope.subnet_id(spec.subnet_name),
        "enableNodePublicIP": spec.enable_node_public_ip,
        "nodePublicIPPrefixID": spec.node_public_ip_prefix_id,
        "enableEncryptionAtHost": spec.enable_encryption_at_host,
        "enableFIPS": spec.enable_fips,
        "enableUltraSSD": spec.enable_ultra_ssd,
        "nodeLabels": spec.node_labels,
        "nodeTaints": [f"{each.key}={each.value}:{each.effect}" for each in spec.taints],
        "tags": spec.additional_tags,
        "kubeletConfig": _config(spec.kubelet_config),
        "linuxOSConfig": _config(spec.linux_os_config),
    }
    patches = spec.aso_managed_clusters_agent_pool_patches
    body: Json = patched({"properties": _stated(properties)}, POOL_PATCHES, patches)["properties"]
    return body


def _config(config: Model | None) -> Json:
    body = _stated(config.to_json()) if config else {}
    if sysctls := body.get("sysctls"):
        body["sysctls"] = {_SYSCTLS.get(key, key): value for key, value in sysctls.items()}
    return body


def _stated(body: dict[str, Any]) -> Json:
    return {key: value for key, value in body.items() if value not in (None, "", [], {})}
