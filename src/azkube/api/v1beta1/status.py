"""A status in v1beta1 and in the hub. Keys that are not named here are the same in both."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

from azkube.api.base import Json

_FLAGS = {
    "infrastructureReady": "infrastructureProvisioned",
    "bootstrapReady": "bootstrapDataSecretCreated",
}
# The flags that the hub has under `initialization`.
_INITIALIZATION = {
    "Cluster": {
        "infrastructureReady": "infrastructureProvisioned",
        "controlPlaneReady": "controlPlaneInitialized",
    },
    "Machine": _FLAGS,
    "MachinePool": _FLAGS,
    "KubeadmConfig": {"ready": "dataSecretCreated"},
    "KubeadmControlPlane": {"initialized": "controlPlaneInitialized"},
}
_COUNTS = ("readyReplicas", "availableReplicas")
# What v1beta1 has under `v1beta2`, and what the hub has under `deprecated.v1beta1`.
_NEWER = ("conditions", *_COUNTS, "upToDateReplicas", "controlPlane", "workers")
_OLDER = (
    *("conditions", *_COUNTS, "updatedReplicas", "unavailableReplicas", "fullyLabeledReplicas"),
    *("failureMessage", "failureReason"),
)


def status_from_hub(kind: str, hub: Json) -> Json:
    status = deepcopy(hub)
    older = status.pop("deprecated", {}).get("v1beta1", {})
    if newer := {key: status.pop(key) for key in _NEWER if key in status}:
        status["v1beta2"] = newer
    reached = status.pop("initialization", {})
    flags = _INITIALIZATION.get(kind, {})
    status |= {old: reached[new] for old, new in flags.items() if new in reached}
    if isinstance(domains := status.get("failureDomains"), list):
        status["failureDomains"] = {each.pop("name"): each for each in domains}
    _change(status, "lastRemediation", lambda last: _renamed(last, "time", "timestamp"))
    return status | _echo(kind, status) | dict(older)


def status_to_hub(kind: str, written: Json) -> Json:
    status, echo = deepcopy(written), _echo(kind, written)
    if kind == "KubeadmControlPlane":
        status.pop("ready", None)
    found = {key: status.pop(key) for key in _OLDER if key in status}
    if older := {key: value for key, value in found.items() if value != echo.get(key)}:
        status["deprecated"] = {"v1beta1": older}
    status |= status.pop("v1beta2", {})
    flags = _INITIALIZATION.get(kind, {})
    if reached := {new: status.pop(old) for old, new in flags.items() if old in status}:
        status["initialization"] = reached
    if isinstance(domains := status.get("failureDomains"), dict):
        status["failureDomains"] = [{"name": name, **domains[name]} for name in sorted(domains)]
    _change(status, "lastRemediation", lambda last: _renamed(last, "timestamp", "time"))
    _change(status, "nodeRef", lambda node: {"name": node.get("name", "")})
    return status


def _echo(kind: str, status: Json) -> Json:
    """The older fields as the newer ones imply them, for readers such as `kubectl wait -f`."""
    newer = status.get("v1beta2", {})
    echo = {key: newer[key] for key in _COUNTS if key in newer}
    if "upToDateReplicas" in newer and kind in ("MachineDeployment", "KubeadmControlPlane"):
        echo["updatedReplicas"] = newer["upToDateReplicas"]
    if kind == "KubeadmControlPlane":
        echo.pop("availableReplicas", None)
        if "initialized" in status:
            echo["ready"] = status["initialized"]
    if "conditions" in newer:
        echo["conditions"] = [
            {key: value for key, value in each.items() if key != "observedGeneration"}
            for each in newer["conditions"]
        ]
    return echo


def _change(status: Json, key: str, change: Callable[[Json], Any]) -> None:
    if isinstance(status.get(key), dict):
        status[key] = change(status[key])


def _renamed(value: Json, old: str, new: str) -> Json:
    return {new if key == old else key: item for key, item in value.items()}
