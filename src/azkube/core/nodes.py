"""A Machine's Node: finding it, telling why it is not ready, and marking it as the Machine's."""

from collections.abc import Callable

from azkube.api import labels
from azkube.api.base import Json
from azkube.api.conditions import get_condition
from azkube.api.errors import UserError
from azkube.api.machine import Machine
from azkube.runtime.controller import Waiting

_MACHINE_DOMAIN = "node.cluster.x-k8s.io"
_RESTRICTED_DOMAIN = "node-restriction.kubernetes.io"
_PRESSURES = ("MemoryPressure", "DiskPressure", "PIDPressure")


def match(machine: Machine, nodes: list[Json]) -> Json | Waiting:
    """The Node with exactly this providerID, or why there is none."""
    found = [n for n in nodes if n.get("spec", {}).get("providerID") == machine.spec.provider_id]
    if len(found) > 1:
        raise UserError(
            f"{machine.ref} matches more than one Node",
            cause=f"{' and '.join(n['metadata']['name'] for n in found)} have its providerID",
            fix="delete the stale one with `kubectl delete node`",
            reason="SeveralNodes",
        )
    if found:
        return found[0]
    if machine.status.node_ref:
        return Waiting("NodeDeleted", f"Node {machine.status.node_ref.name} has been deleted")
    if (node := unclaimed(machine, nodes)) is not None:
        return Waiting(
            "WaitingForCloudProvider",
            f"Node {node['metadata']['name']} has joined, and waits for the cloud provider",
        )
    return Waiting("WaitingForNode", "the machine is booting, and has not joined yet")


def unclaimed(machine: Machine, nodes: list[Json]) -> Json | None:
    """The Node under this machine's host name that no cloud provider has identified yet."""
    names = {machine.name, *(address.address.lower() for address in machine.status.addresses)}
    for node in nodes:
        if node["metadata"]["name"] in names and not node.get("spec", {}).get("providerID"):
            return node
    return None


def trouble(node: Json) -> Waiting | None:
    name = node["metadata"]["name"]
    conditions = {each["type"]: each for each in node.get("status", {}).get("conditions") or []}
    ready = conditions.get("Ready", {})
    if ready.get("status") != "True":
        said = ready.get("message") or "its kubelet has not reported yet"
        if "NetworkPluginNotReady" in said:
            return Waiting("WaitingForCNI", f"Node {name} waits for a CNI: {said}")
        return Waiting("NodeNotReady", f"Node {name} is not ready: {said}")
    for pressure in _PRESSURES:
        if conditions.get(pressure, {}).get("status") == "True":
            return Waiting(
                pressure, f"Node {name}: {conditions[pressure].get('message', pressure)}"
            )
    return None


def marking(machine: Machine, node: Json, *, interruptible: bool) -> Json | None:
    """The merge patch that gives a Node its Machine's marks and opens it to pods, if needed."""
    held = node["metadata"]
    held_labels, held_annotations = held.get("labels") or {}, held.get("annotations") or {}
    new_labels, label_keys = _copied(
        machine.metadata.labels, held_annotations.get(labels.LABELS_FROM_MACHINE), _is_node_label
    )
    new_annotations, annotation_keys = _copied(
        machine.metadata.annotations,
        held_annotations.get(labels.ANNOTATIONS_FROM_MACHINE),
        lambda key: _within(key, _MACHINE_DOMAIN),
    )
    new_labels[labels.INTERRUPTIBLE] = "" if interruptible else None
    owner = next((ref for ref in machine.metadata.owner_references if ref.controller), None)
    new_annotations |= {
        labels.CLUSTER_NAME: machine.spec.cluster_name,
        labels.NODE_CLUSTER_NAMESPACE: machine.namespace,
        labels.NODE_MACHINE: machine.name,
        labels.NODE_OWNER_KIND: owner.kind if owner else None,
        labels.NODE_OWNER_NAME: owner.name if owner else None,
        labels.LABELS_FROM_MACHINE: label_keys,
        labels.ANNOTATIONS_FROM_MACHINE: annotation_keys,
    }
    if machine.spec.taints or labels.TAINTS_FROM_MACHINE in held_annotations:
        always = (_name(t.to_json()) for t in machine.spec.taints if t.propagation == "Always")
        new_annotations[labels.TAINTS_FROM_MACHINE] = ",".join(sorted(always))
    metadata: Json = {
        "labels": {k: v for k, v in new_labels.items() if held_labels.get(k) != v},
        "annotations": {k: v for k, v in new_annotations.items() if held_annotations.get(k) != v},
    }
    taints = node.get("spec", {}).get("taints") or []
    kept = _propagated(machine, _taints(machine, taints), held_annotations)
    if kept != taints:
        # The list is replaced whole, so it must not have changed since it was read.
        metadata["resourceVersion"] = held["resourceVersion"]
        return {"metadata": metadata, "spec": {"taints": kept}}
    return {"metadata": metadata} if any(metadata.values()) else None


def _taints(machine: Machine, held: list[Json]) -> list[Json]:
    """Pods that a rollout evicts should not land on a worker that is to go next."""
    kept = [taint for taint in held if taint["key"] != labels.UNINITIALIZED_TAINT]
    others = [taint for taint in kept if taint["key"] != labels.OUTDATED_TAINT]
    state = get_condition(machine, "UpToDate")
    if not (state and state.status == "False" and labels.SET_NAME in machine.metadata.labels):
        return others
    outdated = {"key": labels.OUTDATED_TAINT, "effect": "PreferNoSchedule"}
    return [*kept, outdated] if others == kept else kept


def _propagated(machine: Machine, held: list[Json], annotations: dict[str, str]) -> list[Json]:
    """`Always` taints are kept up, and go with the Machine's. The others are set only once."""
    is_first = not annotations.keys() & {labels.TAINTS_FROM_MACHINE, labels.NODE_MACHINE}
    owned = set(annotations.get(labels.TAINTS_FROM_MACHINE, "").split(","))
    dropped = owned - {_name(each.to_json()) for each in machine.spec.taints}
    taints = {_name(taint): taint for taint in held if _name(taint) not in dropped}
    for each in machine.spec.taints:
        taint = {"key": each.key, "effect": each.effect}
        present = taints.get(_name(taint))
        differs = present is None or present.get("value", "") != (each.value or "")
        if differs and (is_first or each.propagation == "Always"):
            taints[_name(taint)] = taint | ({"value": each.value} if each.value else {})
    return list(taints.values())


def _name(taint: Json) -> str:
    return f"{taint['key']}:{taint['effect']}"


def _copied(
    source: dict[str, str], earlier: str | None, wanted: Callable[[str], bool]
) -> tuple[dict[str, str | None], str]:
    """The entries to set or, as None, to remove; and the record of which are the Machine's."""
    copied = {key: value for key, value in source.items() if wanted(key)}
    dropped: dict[str, str | None] = dict.fromkeys(filter(None, (earlier or "").split(",")))
    return {**dropped, **copied}, ",".join(sorted(copied))


def _is_node_label(key: str) -> bool:
    return (
        key.startswith("node-role.kubernetes.io/")
        or _within(key, _RESTRICTED_DOMAIN)
        or _within(key, _MACHINE_DOMAIN)
    )


def _within(key: str, domain: str) -> bool:
    prefix = key.partition("/")[0]
    return prefix == domain or prefix.endswith(f".{domain}")
