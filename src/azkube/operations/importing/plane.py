"""An AKS cluster's settings as the spec of an AzureManagedControlPlane.

A field is written where the manifest's default differs from what runs, or where it says something
that AKS would not have chosen by itself.
"""

import base64
import re
from ipaddress import ip_network

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_ssh_public_key

from azkube.api.azure import managed_profiles as profiles
from azkube.api.base import Model
from azkube.api.defaults.aks import node_resource_group
from azkube.api.defaults.azure_cluster import location_name
from azkube.operations.importing.credentials import is_secret
from azkube.operations.importing.found import Settings, own_tags, pruned
from azkube.store.protocol import Json

_OBSERVED = """
    id name type eTag etag kind systemData provisioningState powerState status fqdn privateFQDN
    azurePortalFQDN maxAgentPools resourceUID agentPoolProfiles
    identity.principalId identity.tenantId identityProfile aadProfile.tenantID
    oidcIssuerProfile.issuerURL networkProfile.loadBalancerProfile.effectiveOutboundIPs
    privateLinkResources
"""
_USUAL = {
    "enableRBAC": True,
    "supportPlan": "KubernetesOfficial",
    "sku.name": "Base",
    "servicePrincipalProfile.clientId": "msi",
    "networkProfile.ipFamilies": ["IPv4"],
    "networkProfile.loadBalancerProfile.backendPoolType": "nodeIPConfiguration",
    "autoUpgradeProfile.nodeOSUpgradeChannel": "NodeImage",
    "bootstrapProfile.artifactSource": "Direct",
    "nodeProvisioningProfile.mode": "Manual",
    "nodeProvisioningProfile.defaultNodePools": "Auto",
    "storageProfile.diskCSIDriver.enabled": True,
    "storageProfile.diskCSIDriver.version": "v1",
    "storageProfile.fileCSIDriver.enabled": True,
    "storageProfile.snapshotController.enabled": True,
}
_DNS_HOST = 10
_SECRET_NAME = re.compile(r"(password|secret|token|key|connection_?string)$", re.IGNORECASE)


def plane_spec(live: Settings, group: str, name: str) -> Json:
    location = location_name(live.take("location"))
    usual_node_group = node_resource_group(group, name, location)
    spec = {
        "location": location,
        "nodeResourceGroupName": live.take("nodeResourceGroup", usual_node_group),
        "dnsPrefix": live.take("dnsPrefix", name),
        # The field cannot say Premium. Standard leaves such a cluster as it is.
        "sku": {"tier": live.take("sku.tier", "Free") and "Standard"},
        "additionalTags": own_tags(live.take_harmless("tags")),
        **_network(live),
        **_identity(live),
        "sshPublicKey": _ssh_key(live),
        "apiServerAccessProfile": _api_access(live),
        "httpProxyConfig": _proxy(live),
        "oidcIssuerProfile": {"enabled": live.take("oidcIssuerProfile.enabled", False)},
        "securityProfile": _security(live),
        "autoUpgradeProfile": {
            "upgradeChannel": live.take("autoUpgradeProfile.upgradeChannel", "none")
        },
        "autoscalerProfile": live.take_as("autoScalerProfile", profiles.AutoscalerProfile),
        "addonProfiles": _addons(live),
    }
    return pruned(spec) | _entra(live)


def cluster_network(live: Settings) -> Json:
    """Cluster API allows AKS one range of each kind: the second of a dual stack is left over."""
    network = {}
    for part, path in (
        ("pods", "networkProfile.podCidr"),
        ("services", "networkProfile.serviceCidr"),
    ):
        if part == "services" and not _holds_usual_dns(live.peek(path)):
            continue
        if cidr := live.take(path):
            network[part] = {"cidrBlocks": [cidr]}
        if live.peek(f"{path}s") == [cidr]:
            live.take(f"{path}s")
    return network


def _holds_usual_dns(services: str | None) -> bool:
    """A manifest's DNS address ends in .10, so it cannot say a range that has no such address."""
    if not services or ":" in services:
        return True
    network = ip_network(services, strict=False)
    return network.network_address.packed[-1] == 0 and network.num_addresses > _DNS_HOST


def left_of_plane(live: Settings) -> list[str]:
    return live.left(_OBSERVED.split(), _USUAL)


def _network(live: Settings) -> Json:
    at = "networkProfile"
    balancer = f"{at}.loadBalancerProfile"
    services = (live.peek(f"{at}.serviceCidr") or "").rpartition(".")[0]
    dns = f"{at}.dnsServiceIP"
    is_sayable = (live.peek(dns) or "").endswith(".10")
    is_basic = (live.take(f"{at}.loadBalancerSku") or "").lower() == "basic"
    addresses = live.take(f"{balancer}.outboundIPs.publicIPs") or []
    prefixes = live.take(f"{balancer}.outboundIPPrefixes.publicIPPrefixes") or []
    return {
        "networkPlugin": live.take(f"{at}.networkPlugin", "azure"),
        "networkPluginMode": (live.take(f"{at}.networkPluginMode") or "").lower() or None,
        "networkPolicy": live.take(f"{at}.networkPolicy", "none") or None,
        "networkDataplane": live.take(f"{at}.networkDataplane", "azure"),
        "outboundType": live.take(f"{at}.outboundType", "loadBalancer")
        if live.peek(f"{at}.outboundType") != "none"
        else None,
        "dnsServiceIP": live.take(dns, f"{services}.10") if is_sayable else None,
        "loadBalancerSKU": "Basic" if is_basic else None,
        "loadBalancerProfile": {
            "managedOutboundIPs": live.take(f"{balancer}.managedOutboundIPs.count", 1) or None,
            "outboundIPs": [each["id"] for each in addresses],
            "outboundIPPrefixes": [each["id"] for each in prefixes],
            "allocatedOutboundPorts": live.take(f"{balancer}.allocatedOutboundPorts", 0),
            "idleTimeoutInMinutes": live.take(f"{balancer}.idleTimeoutInMinutes", 30) or None,
        },
    }


def _identity(live: Settings) -> Json:
    assigned = list(live.take("identity.userAssignedIdentities") or ())
    if live.take("identity.type") != "UserAssigned" or not assigned:
        return {}
    kubelet = live.peek("identityProfile.kubeletidentity.resourceId") or ""
    is_made_by_aks = f"/resourcegroups/{live.peek('nodeResourceGroup')}/".lower() in kubelet.lower()
    return {
        "identity": {"type": "UserAssigned", "userAssignedIdentityResourceID": assigned[0]},
        "kubeletUserAssignedIdentity": None if is_made_by_aks else kubelet or None,
    }


def _entra(live: Settings) -> Json:
    if not live.take("aadProfile.managed"):
        return {}
    groups = live.take("aadProfile.adminGroupObjectIDs") or []
    local = pruned({"disableLocalAccounts": live.take("disableLocalAccounts", False)})
    return {"aadProfile": {"managed": True, "adminGroupObjectIDs": groups}, **local}


def _ssh_key(live: Settings) -> str | None:
    """A manifest can say only one key, of the user `azureuser`."""
    keys = live.peek("linuxProfile.ssh.publicKeys") or []
    if live.peek("linuxProfile.adminUsername") != "azureuser" or len(keys) != 1:
        return None
    key = keys[0]["keyData"].encode()
    try:
        load_ssh_public_key(key)
    except (ValueError, UnsupportedAlgorithm):
        return None
    live.take("linuxProfile")
    return base64.b64encode(key).decode()


def _api_access(live: Settings) -> Json:
    at = "apiServerAccessProfile"
    access = {"authorizedIPRanges": live.take(f"{at}.authorizedIPRanges")}
    if live.take(f"{at}.enablePrivateCluster"):
        zone = live.take(f"{at}.privateDNSZone") or "system"
        access |= {
            "enablePrivateCluster": True,
            "enablePrivateClusterPublicFQDN": live.take(f"{at}.enablePrivateClusterPublicFQDN"),
            "privateDNSZone": {"system": None, "none": "None"}.get(zone.lower(), zone),
        }
    return access


def _proxy(live: Settings) -> Json | None:
    urls = (live.peek(f"httpProxyConfig.{name}") or "" for name in ("httpProxy", "httpsProxy"))
    if any("@" in url for url in urls):  # It holds a password.
        return None
    live.take("httpProxyConfig.effectiveNoProxy")
    return live.take_as("httpProxyConfig", profiles.HttpProxyConfig)


def _security(live: Settings) -> Json:
    features: dict[str, tuple[type[Model], str]] = {
        "azureKeyVaultKms": (profiles.KeyVaultKms, "enabled"),
        "defender": (profiles.Defender, "securityMonitoring.enabled"),
        "imageCleaner": (profiles.ImageCleaner, "enabled"),
        "workloadIdentity": (profiles.Switch, "enabled"),
    }
    security = {}
    for name, (model, switch) in features.items():
        if live.peek(f"securityProfile.{name}.{switch}"):
            security[name] = live.take_as(f"securityProfile.{name}", model)
        else:
            live.take(f"securityProfile.{name}")
    return security


def _addons(live: Settings) -> list[Json]:
    addons = []
    for name, addon in sorted((live.peek("addonProfiles") or {}).items()):
        config = addon.get("config") or {}
        if addon.get("enabled") and any(
            _SECRET_NAME.search(key) or is_secret(key, value or "", live.secrets)
            for key, value in config.items()
        ):
            continue
        live.take(f"addonProfiles.{name}")
        if addon.get("enabled"):
            addons.append(pruned({"name": name, "enabled": True, "config": config}))
    return addons
