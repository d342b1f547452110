"""From an AzureManagedControlPlane to the body of its managed cluster. Pure."""

import base64
import ipaddress

from azkube.api.azure import managed_profiles as profiles
from azkube.api.labels import SSH_KEY
from azkube.arm.resource import Json
from azkube.provider.aks import versions
from azkube.provider.aks.scope import AksScope

_DNS_HOST = 10


def cluster_body(scope: AksScope, pools: list[Json]) -> Json:
    """None stands for what the manifest leaves to Azure."""
    spec = scope.plane.spec
    channel = spec.auto_upgrade_profile and spec.auto_upgrade_profile.upgrade_channel
    kubelet = spec.kubelet_user_assigned_identity
    addons = {
        each.name: {"enabled": each.enabled, "config": each.config or None}
        for each in spec.addon_profiles
    }
    oidc = spec.oidc_issuer_profile
    return {
        "location": scope.location,
        "tags": scope.tags(scope.plane.name, "common"),
        "sku": {"name": "Base", "tier": spec.sku.tier if spec.sku else "Free"},
        "identity": _identity(spec.identity or profiles.Identity()),
        "properties": {
            "kubernetesVersion": versions.plain(spec.version),
            "dnsPrefix": spec.dns_prefix or None,
            "nodeResourceGroup": spec.node_resource_group_name or None,
            "enableRBAC": True,
            "servicePrincipalProfile": {"clientId": "msi"},
            "identityProfile": {"kubeletidentity": {"resourceId": kubelet}} if kubelet else None,
            "agentPoolProfiles": pools or None,
            "linuxProfile": _linux(scope),
            "networkProfile": _network(scope),
            "aadProfile": spec.aad_profile and _entra(spec.aad_profile),
            "disableLocalAccounts": spec.disable_local_accounts,
            "addonProfiles": addons or None,
            "apiServerAccessProfile": _access(spec.api_server_access_profile),
            "autoScalerProfile": spec.autoscaler_profile and _autoscaler(spec.autoscaler_profile),
            "autoUpgradeProfile": {"upgradeChannel": channel} if channel else None,
            "httpProxyConfig": spec.http_proxy_config and _proxy(spec.http_proxy_config),
            "oidcIssuerProfile": oidc and {"enabled": oidc.enabled},
            "securityProfile": spec.security_profile and _security(spec.security_profile),
        },
    }


def _identity(identity: profiles.Identity) -> Json:
    own = identity.user_assigned_identity_resource_id
    return {"type": identity.type, "userAssignedIdentities": {own: {}} if own else None}


def _linux(scope: AksScope) -> Json | None:
    given = scope.plane.spec.ssh_public_key
    if given is None:
        return None
    generated = scope.plane.metadata.annotations.get(SSH_KEY, "(known after apply)")
    key = base64.b64decode(given).decode().strip() if given else generated
    return {"adminUsername": "azureuser", "ssh": {"publicKeys": [{"keyData": key}]}}


def _network(scope: AksScope) -> Json:
    spec, ranges = scope.plane.spec, scope.cluster.spec.cluster_network
    services = next(iter(ranges.service_cidrs), None)
    # Without overlay, Azure CNI takes pods' addresses from the subnet.
    has_pod_range = spec.network_plugin != "azure" or spec.network_plugin_mode
    return {
        "networkPlugin": spec.network_plugin,
        "networkPluginMode": spec.network_plugin_mode,
        "networkPolicy": spec.network_policy,
        "networkDataplane": spec.network_dataplane,
        "outboundType": spec.outbound_type,
        "loadBalancerSku": spec.load_balancer_sku.lower(),
        "loadBalancerProfile": spec.load_balancer_profile and _balancer(spec.load_balancer_profile),
        "podCidr": next(iter(ranges.pod_cidrs), None) if has_pod_range else None,
        "serviceCidr": services,
        "dnsServiceIP": spec.dns_service_ip or (services and _dns_address(services)),
    }


def _dns_address(services: str) -> str | None:
    try:
        return str(ipaddress.ip_network(services, strict=False)[_DNS_HOST])
    except (ValueError, IndexError):
        return None  # Azure names what is wrong with the range.


def _balancer(profile: profiles.LoadBalancerProfile) -> Json:
    addresses = [{"id": id} for id in profile.outbound_ips]
    prefixes = [{"id": id} for id in profile.outbound_ip_prefixes]
    count = profile.managed_outbound_ips
    return {
        "managedOutboundIPs": None if count is None else {"count": count},
        "outboundIPs": {"publicIPs": addresses} if addresses else None,
        "outboundIPPrefixes": {"publicIPPrefixes": prefixes} if prefixes else None,
        "allocatedOutboundPorts": profile.allocated_outbound_ports,
        "idleTimeoutInMinutes": profile.idle_timeout_in_minutes,
    }


def _entra(profile: profiles.AadProfile) -> Json:
    return {
        "managed": profile.managed,
        "enableAzureRBAC": profile.managed,
        "adminGroupObjectIDs": profile.admin_group_object_ids,
    }


def _access(profile: profiles.ApiServerAccessProfile | None) -> Json | None:
    if profile is None:
        return None
    return {
        "authorizedIPRanges": profile.authorized_ip_ranges or None,
        "enablePrivateCluster": profile.enable_private_cluster,
        "enablePrivateClusterPublicFQDN": profile.enable_private_cluster_public_fqdn,
        "privateDNSZone": profile.private_dns_zone,
    }


def _autoscaler(profile: profiles.AutoscalerProfile) -> Json:
    return {name.replace("_", "-"): value for name, value in profile}


def _proxy(config: profiles.HttpProxyConfig) -> Json:
    return {
        "httpProxy": config.http_proxy,
        "httpsProxy": config.https_proxy,
        "noProxy": config.no_proxy or None,
        "trustedCa": config.trusted_ca,
    }


def _security(profile: profiles.SecurityProfile) -> Json:
    body: Json = {}
    if kms := profile.azure_key_vault_kms:
        body["azureKeyVaultKms"] = {
            "enabled": kms.enabled,
            "keyId": kms.key_id,
            "keyVaultNetworkAccess": kms.key_vault_network_access,
            "keyVaultResourceId": kms.key_vault_resource_id or None,
        }
    if defender := profile.defender:
        body["defender"] = {
            "logAnalyticsWorkspaceResourceId": defender.log_analytics_workspace_resource_id,
            "securityMonitoring": {"enabled": defender.security_monitoring.enabled},
        }
    if cleaner := profile.image_cleaner:
        body["imageCleaner"] = {"enabled": cleaner.enabled, "intervalHours": cleaner.interval_hours}
    if profile.workload_identity:
        body["workloadIdentity"] = {"enabled": profile.workload_identity.enabled}
    return body
