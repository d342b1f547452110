"""An AKS node pool's settings as the spec of an AzureManagedMachinePool."""

import re

from azkube.api.azure.managed_pool import KubeletConfig, LinuxOsConfig, Sysctls
from azkube.arm.ids import ResourceId
from azkube.operations.importing.credentials import is_secret
from azkube.operations.importing.found import Settings, own_tags, pruned
from azkube.store.protocol import Json

_SET_BY_AKS = "kubernetes.azure.com/"
_TAINT = re.compile(r"(?P<key>[^=:]+)(=(?P<value>[^:]*))?:(?P<effect>\w+)")
_OBSERVED = """
    eTag provisioningState powerState status nodeImageVersion
"""
_USUAL = {
    "type": "VirtualMachineScaleSets",
    "osSKU": "Ubuntu",
    "workloadRuntime": "OCIContainer",
    "scaleSetEvictionPolicy": "Delete",
    "upgradeSettings.maxSurge": "10%",
    "upgradeSettings.maxUnavailable": "0",
    "securityProfile.sshAccess": "LocalUser",
}


def pool_spec(live: Settings, subnet: ResourceId | None, usual_max_pods: int) -> Json:
    """`subnet` is the one that the control plane names."""
    price = live.take("spotMaxPrice", -1)
    labels = live.take_harmless("nodeLabels")
    spec = {
        "name": live.take("name"),
        "mode": live.take("mode") or "User",
        "sku": live.take("vmSize"),
        "osType": live.take("osType", "Linux"),
        "osDiskSizeGB": live.take("osDiskSizeGB", 128) or None,
        "osDiskType": live.take("osDiskType", "Managed"),
        "kubeletDiskType": live.take("kubeletDiskType", "OS"),
        "availabilityZones": live.take("availabilityZones"),
        "scaling": _scaling(live),
        "scaleDownMode": live.take("scaleDownMode", "Delete"),
        "scaleSetPriority": live.take("scaleSetPriority", "Regular"),
        "spotMaxPrice": f"{price:.5f}".rstrip("0").rstrip(".") if price else None,
        "maxPods": live.take("maxPods", usual_max_pods) or None,
        "subnetName": _subnet_name(live, subnet),
        "enableNodePublicIP": live.take("enableNodePublicIP", False),
        "nodePublicIPPrefixID": live.take("nodePublicIPPrefixID"),
        "enableEncryptionAtHost": live.take("enableEncryptionAtHost", False),
        "enableFIPS": live.take("enableFIPS", False),
        "enableUltraSSD": live.take("enableUltraSSD", False),
        "nodeLabels": {k: v for k, v in labels.items() if not k.startswith(_SET_BY_AKS)},
        "taints": _taints(live),
        "additionalTags": own_tags(live.take_harmless("tags")),
        "kubeletConfig": live.take_as("kubeletConfig", KubeletConfig),
        "linuxOSConfig": _linux(live),
    }
    return pruned(spec)


def left_of_pool(live: Settings) -> list[str]:
    return live.left(_OBSERVED.split(), _USUAL)


def _scaling(live: Settings) -> Json | None:
    least, most = live.take("minCount"), live.take("maxCount")
    return {"minSize": least or 0, "maxSize": most} if live.take("enableAutoScaling") else None


def _subnet_name(live: Settings, usual: ResourceId | None) -> str | None:
    if not live.peek("vnetSubnetID") or usual is None:
        return None
    own = ResourceId(live.peek("vnetSubnetID"))
    if own.parent != usual.parent:
        return None
    live.take("vnetSubnetID")
    return None if own == usual else own.name


def _taints(live: Settings) -> list[Json]:
    texts = [text for text in live.peek("nodeTaints") or [] if not text.startswith(_SET_BY_AKS)]
    taints = [found.groupdict("") for text in texts if (found := _TAINT.fullmatch(text))]
    is_withheld = any(is_secret(each["key"], each["value"], live.secrets) for each in taints)
    if is_withheld or len(taints) != len(texts):
        return []
    live.take("nodeTaints")
    return taints


def _linux(live: Settings) -> Json:
    sysctls = live.take_as("linuxOSConfig.sysctls", Sysctls)
    names = (spec.alias for name, spec in LinuxOsConfig.model_fields.items() if name != "sysctls")
    return {name: live.take(f"linuxOSConfig.{name}") or None for name in names if name} | {
        "sysctls": sysctls
    }
