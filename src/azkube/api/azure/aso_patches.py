"""Reads the merge patches of an AKS cluster or pool, which are written for ASO's objects. Pure."""

import json
from collections.abc import Iterator
from typing import Any

from azkube.api.refusal import Refusal

CLUSTER_PATCHES = "asoManagedClusterPatches"
POOL_PATCHES = "asoManagedClustersAgentPoolPatches"

_EXAMPLE = 'write a merge patch, such as {"spec": {"field": "value"}}'
_USE_ASO = "use the AzureASOManaged kinds"
_DEEPEST = 20
# What azkube steers by, and so must find in the manifest's own fields.
_RESERVED = {
    CLUSTER_PATCHES: {
        "azureName": "the control plane's name",
        "owner": "resourceGroupName",
        "location": "location",
        "kubernetesVersion": "version",
        "agentPoolProfiles": "MachinePools",
    },
    POOL_PATCHES: {
        "azureName": "name",
        "owner": "the MachinePool's clusterName",
        "count": "the MachinePool's replicas",
        "orchestratorVersion": "the MachinePool's version",
        "mode": "mode",
        "vmSize": "sku",
        "scaleDownMode": "scaleDownMode",
        **dict.fromkeys(("enableAutoScaling", "minCount", "maxCount"), "scaling"),
    },
}
_SECRETS = (
    "spec.servicePrincipalProfile.secret",
    "spec.windowsProfile.adminPassword",
    "spec.aadProfile.serverAppSecret",
)
_FREE_MAPS = ("tags", "nodeLabels", "config")
_OBJECTS = (*_FREE_MAPS, "spec", "sku", "identity", "addonProfiles")


def read_patch(text: str) -> Any:
    """JSON, or YAML as upstream also takes it. Raises ValueError with the cause."""
    import yaml

    try:
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            cause = f"it is not JSON or YAML: {error.msg} at character {error.pos + 1}"
        try:
            if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
                raise ValueError("it has a YAML alias")
            return json.loads(json.dumps(yaml.safe_load(text), default=str))
        except (yaml.YAMLError, TypeError):
            raise ValueError(cause) from None
    except RecursionError:
        raise ValueError("it is too deep to be read") from None


def patch_faults(field: str, text: str) -> Iterator[Refusal]:
    """Each has its path within the patch, which is empty for the patch as a whole."""
    try:
        patch = read_patch(text)
    except ValueError as error:
        yield Refusal("", str(error), _EXAMPLE)
        return
    if not isinstance(patch, dict):
        yield Refusal("", "it is not an object", _EXAMPLE)
        return
    for key in sorted(patch.keys() - {"spec"}):
        yield Refusal(key, f"it sets {key!r}, but only spec reaches Azure", _EXAMPLE)
    spec = patch.get("spec", {})
    if not isinstance(spec, dict):
        yield Refusal("spec", "its spec is not an object", _EXAMPLE)
        return
    for key, instead in _RESERVED[field].items():
        if key in spec:
            yield Refusal(f"spec.{key}", f"spec.{key} cannot be patched", f"set it by {instead}")
    yield from _value_faults(spec, "spec")


def _value_faults(value: Any, path: str) -> Iterator[Refusal]:
    key = path.rpartition(".")[2]
    if value is None:
        return
    if path.count(".") + path.count("[") > _DEEPEST:
        yield Refusal(path, "it is too deep to be read", _EXAMPLE)
    elif path in (*_SECRETS, "spec.operatorSpec") or key.endswith("FromConfig"):
        yield Refusal(path, f"{path} needs a Secret or ConfigMap, which no patch gets", _USE_ASO)
    elif key.lower().endswith("reference") and not _has_arm_id(value):
        yield Refusal(path, f"{path} names no resource by its id", "give its armId")
    elif (key in _OBJECTS or key.endswith(("Profile", "Config"))) and not isinstance(value, dict):
        yield Refusal(path, f"{path} is not an object", "correct it")
    elif key == "nodeTaints" and not _are_texts(value):
        yield Refusal(path, f"{path} is not a list of texts", "correct it")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _value_faults(item, f"{path}[{index}]")
    elif isinstance(value, dict) and key not in _FREE_MAPS:
        for name, item in value.items():
            yield from _value_faults(item, f"{path}.{name}")


def _has_arm_id(value: object) -> bool:
    return isinstance(value, dict) and str(value.get("armId")).lower().startswith("/subscriptions/")


def _are_texts(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)
