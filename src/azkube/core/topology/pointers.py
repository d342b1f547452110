"""What a patch selects, and its three operations.

A stored template has lost its empty lists and maps, so what a path lacks counts as empty. A path
that the kind does not have is caught when the result is read.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from azkube.api.class_patches import PatchSelector


def name_matches(pattern: str, name: str) -> bool:
    if pattern.startswith("*"):
        return name.endswith(pattern[1:])
    return name.startswith(pattern[:-1]) if pattern.endswith("*") else name == pattern


def pointer_steps(pointer: str) -> tuple[str, ...]:
    return tuple(step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:])


def operated(node: Any, op: str, steps: tuple[str, ...], value: Any) -> Any:
    """A copy of `node` after the operation. Raises `ValueError` where the path cannot lead."""
    step, rest = steps[0], steps[1:]
    if node is None:
        if op == "remove":
            return None
        node = [] if step in ("0", "-") else {}
    if isinstance(node, dict):
        if rest:
            value = operated(node.get(step), op, rest, value)
        elif op == "remove":
            value = None
        return {key: item for key, item in (node | {step: value}).items() if item is not None}
    if not isinstance(node, list):
        raise ValueError(f"what holds {step!r} is neither a list nor a map")
    if op != "add" or step not in ("0", "-") or (rest and step == "-"):
        raise ValueError("a list takes only add, at 0 or at -")
    if rest:
        return [operated(node[0] if node else None, op, rest, value), *node[1:]]
    return [value, *node] if step == "0" else [*node, value]


def selects_part(selector: "PatchSelector", part: str, worker_class: str) -> bool:
    """Whether it names this part of a class, whatever the template's kind."""
    match = selector.match_resources
    names = {
        "infrastructureCluster": ["*"] if match.infrastructure_cluster else [],
        "controlPlane": ["*"] if match.control_plane else [],
        "machineDeployment": match.machine_deployment_class.names,
        "machinePool": match.machine_pool_class.names,
    }[part]
    return any(name_matches(each, worker_class) for each in names)
