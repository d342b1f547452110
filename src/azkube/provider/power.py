"""Whether a VM still runs. Azure calls a stopped one Succeeded: only its instance view tells."""

from contextlib import suppress
from typing import NamedTuple

from azkube.api import labels
from azkube.api.conditions import get_condition
from azkube.api.machine import Machine
from azkube.arm import kinds
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Json
from azkube.arm.session import Azure


class Down(NamedTuple):
    """The reason and message of the condition `VMRunning=False`."""

    reason: str
    message: str


FAILED = "VMFailed"
GONE = Down(labels.VM_DELETED, "its VM has been deleted or evicted outside azkube")
_SILENCES = {
    *(("NodeHealthy", each) for each in ("NodeNotReady", "NodeDeleted", "APIUnreachable")),
    *(("NodeHealthy", each) for each in ("WaitingForNode", "WaitingForControlPlane")),
    # Upstream's words for the same.
    *(("NodeReady", each) for each in ("NodeReadyUnknown", "InspectionFailed", "ConnectionDown")),
}


def vm_of(machine: Machine) -> ResourceId | None:
    with suppress(ValueError):
        if machine.spec.provider_id:
            return ResourceId(machine.spec.provider_id.removeprefix("azure://"))
    return None


def is_in_doubt(machine: Machine) -> bool:
    """Whether its Node gives cause to ask. A kubelet that reports anything has a VM under it."""
    found = (get_condition(machine, each) for each in ("NodeHealthy", "NodeReady"))
    return any(each is not None and (each.type, each.reason) in _SILENCES for each in found)


async def read_down(azure: Azure, vm: ResourceId) -> Down | None:
    body = await azure.client.get(vm, {"$expand": "instanceView"})
    if body is None or kinds.state(body) == "deleting":
        return GONE
    properties = body.get("properties") or {}
    statuses: list[Json] = (properties.get("instanceView") or {}).get("statuses") or []
    if kinds.has_failed(body):
        errors = (each for each in statuses if each.get("level") == "Error")
        said = "; ".join(f"{each.get('code')}: {each.get('message')}" for each in errors)
        return Down(FAILED, f"its VM has failed: {said or 'Azure gave no reason'}")
    codes = (str(each.get("code")).lower().partition("/") for each in statuses)
    power = next((state for kind, _, state in codes if kind == "powerstate"), "unknown")
    if power in ("running", "unknown"):
        return None
    is_evicted = power.startswith("dealloc") and properties.get("priority") == "Spot"
    note = ", as after a spot eviction" if is_evicted else ""
    return Down(f"VM{power.title()}", f"its VM is {power}{note}")
