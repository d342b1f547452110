"""A pool's defaults and rules, the same whether it is written alone or with its cluster."""

import ipaddress
import re
from collections.abc import Iterable

from azkube.sandbox.aks import versions
from azkube.sandbox.aks.base import check_unchanged, given, refusal
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import clone, dig, same
from azkube.sandbox.arm.errors import Json
from azkube.sandbox.catalog.catalog import Catalog

_READ_ONLY = (
    *("name", "provisioningState", "currentOrchestratorVersion", "nodeImageVersion"),
    *("powerState", "eTag", "status"),
)
_IMMUTABLE = (
    *("vmSize", "osType", "osDiskSizeGB", "osDiskType", "maxPods", "type", "vnetSubnetID"),
    *("podSubnetID", "availabilityZones", "scaleSetPriority", "scaleSetEvictionPolicy"),
    *("spotMaxPrice", "enableNodePublicIP", "enableEncryptionAtHost", "enableUltraSSD"),
)
_DEFAULTS: Json = {
    "count": 3,
    "vmSize": "Standard_D4ds_v5",
    "osDiskSizeGB": 128,
    "osDiskType": "Managed",
    "kubeletDiskType": "OS",
    "type": "VirtualMachineScaleSets",
    "scaleDownMode": "Delete",
    "powerState": {"code": "Running"},
    "enableNodePublicIP": False,
    "mode": "User",
    "osType": "Linux",
    "upgradeSettings": {"maxSurge": "10%", "maxUnavailable": "0"},
    "enableFIPS": False,
    "securityProfile": {"sshAccess": "LocalUser", "enableVTPM": False, "enableSecureBoot": False},
}
_SPOT_ONLY = ("scaleSetPriority", "scaleSetEvictionPolicy", "spotMaxPrice")
_SPOT_LABEL = "kubernetes.azure.com/scalesetpriority"
_NODE_IMAGES = {
    "Ubuntu": "AKSUbuntu-2204gen2containerd-202601.07.0",
    "AzureLinux": "AKSAzureLinux-V3gen2-202601.07.0",
    "Windows2019": "AKSWindows-2019-containerd-17763.8276.260114",
    "Windows2022": "AKSWindows-2022-containerd-20348.4648.260114",
}
_MOST_NODES = 1000


def built_pool(cloud: Cloud, cluster: Json, name: str, request: Json, old: Json | None) -> Json:
    """The properties to store. What a request leaves out stays as it was."""
    control_plane = cluster["properties"]
    sent = given(request, _READ_ONLY)
    for key in ("osDiskSizeGB", "maxPods"):
        if sent.get(key) == 0:
            del sent[key]
    pool = clone(old or _defaults(control_plane, sent)) | sent
    _settle_priority(pool)
    _settle_count(name, pool)
    for key in ("nodeLabels", "nodeTaints", "tags", "availabilityZones"):
        if not pool.get(key):
            pool.pop(key, None)
    if old:
        check_unchanged(pool, old, _IMMUTABLE, "properties.")
    else:
        _check_name(name, pool)
        _check_size(cloud, cluster["location"], pool)
        _check_network(cloud, control_plane, pool)
    _check_mode(name, pool)
    pool["nodeImageVersion"] = _NODE_IMAGES.get(pool["osSKU"], _NODE_IMAGES["Ubuntu"])
    newest = control_plane["currentKubernetesVersion"]
    running = old["currentOrchestratorVersion"] if old else None
    exact = versions.pool_version(cloud, pool["orchestratorVersion"], running, newest)
    versions.check_skew(exact, newest)
    pool["currentOrchestratorVersion"] = exact
    return pool


def check_system_pool(pools: Iterable[Json]) -> None:
    if not any(same(pool["mode"], "System") for pool in pools):
        raise refusal(
            "MustDefineAtLeastOneSystemPool",
            "Must define at least one system pool. See https://aka.ms/aks/nodepool/mode.",
        )


def autoscale(pool: Json) -> None:
    """All that the autoscaler does here: bring a pool up to its minimum."""
    pool["count"] = max(pool["count"], pool.get("minCount", 0))


def state_of_change(new: Json, old: Json) -> str:
    if new["currentOrchestratorVersion"] != old["currentOrchestratorVersion"]:
        return "Upgrading"
    return "Scaling" if new["count"] != old["count"] else "Updating"


def _defaults(control_plane: Json, sent: Json) -> Json:
    network = control_plane["networkProfile"]
    most_pods = 110 if same(network["networkPlugin"], "kubenet") else 30
    if same(network.get("networkPluginMode"), "overlay") or "podSubnetID" in sent:
        most_pods = 250
    is_spot = same(sent.get("scaleSetPriority"), "Spot")
    return _DEFAULTS | {
        "upgradeSettings": {} if is_spot else _DEFAULTS["upgradeSettings"],
        "count": sent.get("minCount", _DEFAULTS["count"]),
        "maxPods": most_pods,
        "osSKU": "Windows2022" if same(sent.get("osType"), "Windows") else "Ubuntu",
        "orchestratorVersion": control_plane["kubernetesVersion"],
    }


def _settle_priority(pool: Json) -> None:
    if not same(pool.get("scaleSetPriority"), "Spot"):
        for key in _SPOT_ONLY:
            pool.pop(key, None)
        return
    pool.setdefault("scaleSetEvictionPolicy", "Delete")
    pool["spotMaxPrice"] = float(pool.get("spotMaxPrice", -1))
    pool["nodeLabels"] = pool.get("nodeLabels", {}) | {_SPOT_LABEL: "spot"}
    taints = [*pool.get("nodeTaints", ()), f"{_SPOT_LABEL}=spot:NoSchedule"]
    pool["nodeTaints"] = list(dict.fromkeys(taints))


def _settle_count(name: str, pool: Json) -> None:
    least = 1 if same(pool["mode"], "System") else 0
    if not isinstance(pool["count"], int) or not least <= pool["count"] <= _MOST_NODES:
        raise refusal(
            "InvalidParameter",
            f"The value of parameter agentPoolProfile.count is invalid. Agent pool '{name}' must "
            f"have from {least} to {_MOST_NODES} nodes.",
        )
    if not pool.setdefault("enableAutoScaling", False):
        pool.pop("minCount", None)
        pool.pop("maxCount", None)
    elif not least <= pool.get("minCount", -1) <= pool.get("maxCount", -1) <= _MOST_NODES:
        raise refusal(
            "InvalidParameter",
            f"Agent pool '{name}' has auto scaling enabled, so it needs a minCount of at least "
            f"{least} and a maxCount from minCount to {_MOST_NODES}.",
        )


def _check_name(name: str, pool: Json) -> None:
    longest = 6 if same(pool["osType"], "Windows") else 12
    if len(name) > longest or not re.fullmatch(r"[a-z][a-z0-9]*", name):
        raise refusal(
            "InvalidParameter",
            f"The value of parameter agentPoolProfile.name is invalid. '{name}' must start with a "
            f"lowercase letter, have max length of {longest}, and only have characters a-z0-9.",
        )


def _check_mode(name: str, pool: Json) -> None:
    if same(pool["mode"], "System") and (same(pool["osType"], "Windows") or "spotMaxPrice" in pool):
        message = f"Agent pool '{name}' cannot be a system pool: those are Linux and never Spot."
        raise refusal("InvalidParameter", message)


def _check_size(cloud: Cloud, location: str, pool: Json) -> None:
    size = Catalog(cloud.settings).size(location, pool["vmSize"])
    if size is None or not size.available():
        raise refusal(
            "BadRequest",
            f"The VM size of {pool['vmSize']} is not allowed in your subscription in location "
            f"'{location}'.",
        )
    for zone in pool.get("availabilityZones", ()):
        if not size.available(zone):
            raise refusal(
                "AvailabilityZoneNotSupported",
                f"The zone(s) '{zone}' for resource '{size.name}' is not supported. The supported "
                f"zones for location '{location}' are '{','.join(sorted(size.zones))}'",
            )


def _check_network(cloud: Cloud, control_plane: Json, pool: Json) -> None:
    network = control_plane["networkProfile"]
    if same(pool["osType"], "Windows") and same(network["networkPlugin"], "kubenet"):
        message = "Windows agent pools can only be added to AKS clusters using Azure-CNI."
        raise refusal("AzureCNIOnlyForWindows", message)
    services = ipaddress.ip_network(network["serviceCidr"], strict=False)
    for key in ("vnetSubnetID", "podSubnetID"):
        if key not in pool:
            continue
        subnet = cloud.state.item(pool[key])
        if subnet is None:
            message = f"The value of parameter agentPoolProfile.{key} is invalid."
            raise refusal("InvalidParameter", f"{message} Subnet {pool[key]} was not found.")
        one = dig(subnet, "properties.addressPrefix")
        for prefix in [one] if one else dig(subnet, "properties.addressPrefixes", ()):
            if services.overlaps(ipaddress.ip_network(prefix, strict=False)):
                raise refusal(
                    "ServiceCidrOverlapExistingSubnetsCidr",
                    f"The specified service CIDR {services} is conflicted with an existing subnet "
                    f"CIDR {prefix}. Please see https://aka.ms/aks/servicecidroverlap for how to "
                    "fix the error.",
                )
