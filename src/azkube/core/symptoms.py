"""What is wrong with one Machine, and for how long each thing may last. Pure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from azkube.api import labels
from azkube.api.base import Json
from azkube.api.conditions import Condition, get_condition
from azkube.api.health_check import MachineHealthCheck
from azkube.api.machine import Machine

STARTUP_TIMEOUT = "NodeStartupTimeout"
_UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized"


@dataclass(frozen=True)
class Symptom:
    reason: str
    message: str
    tolerated: float
    """Seconds for which it must be seen before the machine counts as unhealthy."""
    episode: str = ""
    """Tells it from an earlier bout of the same that ended between two looks."""


def selects(check: MachineHealthCheck, machine: Machine) -> bool:
    exempt = {labels.PAUSED, labels.SKIP_REMEDIATION} & machine.metadata.annotations.keys()
    return (
        not exempt
        and check.spec.cluster_name == machine.spec.cluster_name
        and check.spec.selector.matches(machine.metadata.labels)
    )


def vm_trouble(machine: Machine) -> Condition | None:
    found = get_condition(machine, labels.VM_RUNNING)
    return found if found and found.status == "False" else None


def is_gone(machine: Machine) -> bool:
    trouble = vm_trouble(machine)
    return trouble is not None and trouble.reason == labels.VM_DELETED


def node_conditions(node: Json | None) -> dict[str, Json]:
    return {each["type"]: each for each in (node or {}).get("status", {}).get("conditions") or []}


def is_ready(node: Json | None) -> bool:
    return node_conditions(node).get("Ready", {}).get("status") == "True"


def lacks_network(node: Json | None) -> bool:
    ready = node_conditions(node).get("Ready", {})
    return "NetworkPluginNotReady" in (ready.get("message") or "")


def lacks_cloud_provider(node: Json) -> bool:
    taints = node.get("spec", {}).get("taints") or ()
    return any(each.get("key") == _UNINITIALIZED for each in taints)


def of_any_machine(
    machine: Machine, node: Json | None, *, confirm: float, grace: float
) -> Iterator[Symptom]:
    """Those that need no health check."""
    if labels.REMEDIATE_MACHINE in machine.metadata.annotations:
        yield Symptom("HasRemediateAnnotation", f"it is annotated {labels.REMEDIATE_MACHINE}", 0)
    # A kubelet that still reports outweighs whatever was read from the cloud.
    if (trouble := vm_trouble(machine)) and not is_ready(node):
        yield Symptom(trouble.reason, trouble.message, confirm if is_gone(machine) else grace)


def by_check(
    check: MachineHealthCheck, machine: Machine, node: Json | None, *, is_booting: bool
) -> Iterator[Symptom]:
    """`is_booting`: its VM exists, and nothing but the machine itself keeps it from joining."""
    checks = check.spec.checks
    if node is None and machine.status.node_ref:
        yield Symptom("NodeDeleted", f"Node {machine.status.node_ref.name} has been deleted", 0)
    elif is_booting and (limit := checks.node_startup_timeout_seconds):
        yield Symptom(STARTUP_TIMEOUT, f"it has no Node, and {check.ref} allows {limit}s", limit)
    held = node_conditions(node)
    for rule in checks.unhealthy_node_conditions:
        if (found := held.get(rule.type)) and found.get("status") == rule.status:
            said = f"its Node is {rule.type}={rule.status}, and {check.ref} allows"
            since = found.get("lastTransitionTime") or ""
            yield Symptom(
                "UnhealthyNode", f"{said} {rule.timeout_seconds}s", rule.timeout_seconds, since
            )
    for watched in checks.unhealthy_machine_conditions:
        if (own := get_condition(machine, watched.type)) and own.status == watched.status:
            limit = watched.timeout_seconds
            said = f"it is {watched.type}={watched.status}, and {check.ref} allows {limit}s"
            yield Symptom("UnhealthyMachine", said, limit, own.last_transition_time)


def awaits_cni(nodes: Sequence[Json]) -> bool:
    """Then no Node can be Ready, and a new machine would fare no better."""
    return any(map(lacks_network, nodes)) and not any(map(is_ready, nodes))
