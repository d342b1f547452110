"""The Table form of a list, from which kubectl prints its columns."""

from collections.abc import Callable
from datetime import UTC, datetime

from azkube.sandbox.guest.cloud import Json
from azkube.sandbox.guest.kube import kinds
from azkube.sandbox.guest.kube.kinds import Kind
from azkube.sandbox.guest.kube.values import is_deleting, is_ready
from azkube.sandbox.nested import dig

Cell = Callable[[Json], object]
_ROLE_PREFIX = "node-role.kubernetes.io/"


def table(kind: Kind, objects: list[Json], revision: str) -> Json:
    narrow = {"Name": _at("metadata.name"), **_COLUMNS.get(kind, {"Age": _age})}
    columns = {**narrow, **_WIDE_COLUMNS.get(kind, {})}
    return {
        "kind": "Table",
        "apiVersion": "meta.k8s.io/v1",
        "metadata": {"resourceVersion": revision},
        "columnDefinitions": [
            {
                "name": name,
                "type": "string",
                "format": "name" if name == "Name" else "",
                "priority": 0 if name in narrow else 1,
            }
            for name in columns
        ],
        "rows": [
            {"cells": [cell(obj) for cell in columns.values()], "object": obj} for obj in objects
        ],
    }


def _at(path: str, absent: object = "<none>") -> Cell:
    return lambda obj: absent if (value := dig(obj, *path.split("."))) is None else value


def _count(field: str) -> Cell:
    return _at(f"status.{field}", 0)


def _age(obj: Json) -> str:
    created = datetime.fromisoformat(obj["metadata"]["creationTimestamp"])
    seconds = int((datetime.now(UTC) - created).total_seconds())
    for unit, length, least in (("d", 86400, 2), ("h", 3600, 3), ("m", 60, 2)):
        if seconds >= length * least:
            return f"{seconds // length}{unit}"
    return f"{seconds}s"


def _node_status(node: Json) -> str:
    cordon = ",SchedulingDisabled" if dig(node, "spec", "unschedulable") else ""
    return ("Ready" if is_ready(node) else "NotReady") + cordon


def _roles(node: Json) -> str:
    labels = sorted(node["metadata"].get("labels", ()))
    roles = [key.removeprefix(_ROLE_PREFIX) for key in labels if key.startswith(_ROLE_PREFIX)]
    return ",".join(roles) or "<none>"


def _address(kind: str) -> Cell:
    def cell(node: Json) -> object:
        addresses = dig(node, "status", "addresses") or []
        return next((each["address"] for each in addresses if each["type"] == kind), "<none>")

    return cell


def _containers_ready(pod: Json) -> str:
    ready = sum(bool(each.get("ready")) for each in dig(pod, "status", "containerStatuses") or [])
    return f"{ready}/{len(pod['spec']['containers'])}"


def _pod_status(pod: Json) -> object:
    if is_deleting(pod):
        return "Terminating"
    containers = dig(pod, "status", "containerStatuses") or [{}]
    return dig(containers[0], "state", "waiting", "reason") or dig(pod, "status", "phase")


def _ports(service: Json) -> str:
    ports = dig(service, "spec", "ports") or []
    return ",".join(f"{each.get('port')}/{each.get('protocol', 'TCP')}" for each in ports)


def _keys(obj: Json) -> int:
    return len(obj.get("data", ()))


_COLUMNS: dict[Kind, dict[str, Cell]] = {
    kinds.NODE: {
        "Status": _node_status,
        "Roles": _roles,
        "Age": _age,
        "Version": _at("status.nodeInfo.kubeletVersion", ""),
    },
    kinds.POD: {
        "Ready": _containers_ready,
        "Status": _pod_status,
        "Restarts": lambda pod: 0,
        "Age": _age,
    },
    kinds.NAMESPACE: {"Status": _at("status.phase"), "Age": _age},
    kinds.SECRET: {"Type": _at("type"), "Data": _keys, "Age": _age},
    kinds.CONFIG_MAP: {"Data": _keys, "Age": _age},
    kinds.SERVICE: {
        "Type": _at("spec.type", "ClusterIP"),
        "Cluster-IP": _at("spec.clusterIP"),
        "Port(s)": _ports,
        "Age": _age,
    },
    kinds.DEPLOYMENT: {
        "Ready": lambda obj: f"{_count('readyReplicas')(obj)}/{obj['spec']['replicas']}",
        "Up-to-date": _count("updatedReplicas"),
        "Available": _count("availableReplicas"),
        "Age": _age,
    },
    kinds.DAEMON_SET: {
        "Desired": _count("desiredNumberScheduled"),
        "Current": _count("currentNumberScheduled"),
        "Ready": _count("numberReady"),
        "Up-to-date": _count("updatedNumberScheduled"),
        "Available": _count("numberAvailable"),
        "Age": _age,
    },
    kinds.BUDGET: {
        "Min Available": _at("spec.minAvailable", "N/A"),
        "Max Unavailable": _at("spec.maxUnavailable", "N/A"),
        "Allowed Disruptions": _count("disruptionsAllowed"),
        "Age": _age,
    },
}
_WIDE_COLUMNS: dict[Kind, dict[str, Cell]] = {
    kinds.NODE: {
        "Internal-IP": _address("InternalIP"),
        "External-IP": _address("ExternalIP"),
        "OS-Image": _at("status.nodeInfo.osImage", "<unknown>"),
        "Kernel-Version": _at("status.nodeInfo.kernelVersion", "<unknown>"),
        "Container-Runtime": _at("status.nodeInfo.containerRuntimeVersion", "<unknown>"),
    },
    kinds.POD: {"IP": _at("status.podIP"), "Node": _at("spec.nodeName")},
}
