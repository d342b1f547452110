"""Defaults of the AzureManaged kinds. A template gets none that depend on a cluster's name."""

from azkube.api.azure.managed_control_plane import (
    AzureManagedControlPlane,
    AzureManagedControlPlaneTemplate,
    ManagedSubnet,
    ManagedVnet,
    SharedControlPlaneSpec,
)
from azkube.api.azure.managed_pool import AzureManagedMachinePool
from azkube.api.azure.managed_profiles import AutoscalerProfile, OidcIssuerProfile, Sku
from azkube.api.defaults.azure_cluster import location_name
from azkube.api.defaults.unwritten import as_written, note_unwritten
from azkube.api.labels import CLUSTER_NAME

# What has a default that a cluster which was built elsewhere may differ from.
_DEFAULTED = (
    *("sku.tier", "dnsPrefix", "nodeResourceGroupName", "networkPlugin", "loadBalancerSKU"),
    *("oidcIssuerProfile.enabled", "identity.type", "virtualNetwork.subnet.name"),
    "securityProfile.azureKeyVaultKms.keyVaultNetworkAccess",
    *(f"autoscalerProfile.{key}" for key in AutoscalerProfile().to_json()),
)


def control_plane(obj: AzureManagedControlPlane) -> None:
    name, spec, written = obj.name, obj.spec, as_written(obj)
    cluster = obj.metadata.labels.get(CLUSTER_NAME, "")
    vnet, subnet = _shared(spec, overlay=spec.network_plugin_mode == "overlay")
    group = spec.resource_group_name = spec.resource_group_name or cluster
    if group and not spec.node_resource_group_name:
        spec.node_resource_group_name = node_resource_group(group, name, spec.location)
    vnet.name, subnet.name = vnet.name or name, subnet.name or name
    vnet.resource_group = vnet.resource_group or group
    spec.oidc_issuer_profile = spec.oidc_issuer_profile or OidcIssuerProfile()
    if spec.dns_prefix is None:
        spec.dns_prefix = name
    if spec.fleets_member:
        spec.fleets_member.name = spec.fleets_member.name or cluster
    for plan in (extension.plan for extension in spec.extensions if extension.plan):
        plan.name = plan.name or f"{name}-{plan.product}"
    endpoint = spec.control_plane_endpoint
    endpoint.host, endpoint.port = endpoint.host or None, endpoint.port or None
    upgrades = (f"extensions.{n}.autoUpgradeMinorVersion" for n in range(len(spec.extensions)))
    note_unwritten(obj, written, (*_DEFAULTED, *upgrades))


def control_plane_template(obj: AzureManagedControlPlaneTemplate) -> None:
    # Upstream gives a template the wide ranges whatever its plugin mode.
    _, subnet = _shared(obj.spec.template.spec, overlay=False)
    subnet.name = subnet.name or obj.name


def pool(obj: AzureManagedMachinePool) -> None:
    obj.spec.name = obj.spec.name or obj.name
    note_unwritten(obj, as_written(obj), ["scaleDownMode"])


def node_resource_group(group: str, cluster: str, location: str) -> str:
    return f"MC_{group}_{cluster}_{location}"


def _shared(spec: SharedControlPlaneSpec, *, overlay: bool) -> tuple[ManagedVnet, ManagedSubnet]:
    spec.version = "v" + spec.version.removeprefix("v")
    spec.location = location_name(spec.location)
    spec.azure_environment = spec.azure_environment or "AzurePublicCloud"
    spec.sku = spec.sku or Sku()
    if spec.sku.tier == "Paid":
        spec.sku.tier = "Standard"
    vnet = spec.virtual_network = spec.virtual_network or ManagedVnet(cidr_block="")
    subnet = vnet.subnet = vnet.subnet or ManagedSubnet(cidr_block="")
    vnet.cidr_block = vnet.cidr_block or ("10.224.0.0/12" if overlay else "10.0.0.0/8")
    subnet.cidr_block = subnet.cidr_block or ("10.224.0.0/16" if overlay else "10.240.0.0/16")
    return vnet, subnet
