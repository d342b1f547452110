"""`get`: stored objects of one kind, whole or as the rows of a table."""

from collections.abc import Callable
from datetime import UTC, datetime
from difflib import get_close_matches
from typing import Any

from azkube.api.errors import UserError
from azkube.api.kinds import KINDS, find_kind
from azkube.api.paths import dig
from azkube.operations.redaction import redacted
from azkube.operations.tree import State, readiness, state_of
from azkube.store.home import Home
from azkube.store.protocol import Json, Key

Column = Callable[[Json], Any]


def stored_objects(home: Home, word: str, name: str | None, namespace: str | None) -> list[Json]:
    """Redacted. `word` is any of a kind's names, or `all`."""
    kinds = [kind.name for kind in KINDS] if word == "all" else [_kind_named(word)]
    found = [
        redacted(body)
        for body in home.read(None if word == "all" else kinds)
        if body["kind"] in kinds
        and name in (None, body["metadata"]["name"])
        and namespace in (None, body["metadata"]["namespace"])
    ]
    if name is not None and not found:
        raise UserError(
            f"there is no {'object' if word == 'all' else kinds[0]} {name!r}",
            fix=f"`azkube get {word}` lists those that exist",
        )
    return sorted(found, key=lambda body: (kinds.index(body["kind"]), Key.of(body)))


def _kind_named(word: str) -> str:
    if kind := find_kind(word):
        return kind.name
    plurals = [kind.plural for kind in KINDS if kind.runs]
    close = get_close_matches(word.lower(), plurals, n=1)
    if word.lower() in ("node", "nodes", "pod", "pods"):
        fix = "ask the cluster itself with kubectl; `azkube get machines` names each machine's Node"
    elif close:
        fix = f"did you mean {close[0]}?"
    else:
        fix = (
            f"put a kind before a name, as in `azkube get cluster NAME`: all, {', '.join(plurals)}"
        )
    raise UserError(f"there is no kind {word!r}", fix=fix)


def age(time: str) -> float:
    return (datetime.now(UTC) - datetime.fromisoformat(time)).total_seconds()


def row(body: Json) -> dict[str, str]:
    """The columns of an object's kind, between its name and its age."""
    columns = _COLUMNS.get(body["kind"], {})
    if body["kind"] not in ("Secret", "ConfigMap"):
        columns = columns | {"STATUS": _status}
    values = {title: column(body) for title, column in columns.items()}
    return {title: "<none>" if value is None else str(value) for title, value in values.items()}


def _status(body: Json) -> Any:
    state = state_of(body)
    return readiness(body).get("reason") if state is State.WAITING else state.value


def _at(path: str) -> Column:
    return lambda body: dig(body, *path.split("."))


def _cluster(body: Json) -> Any:
    return dig(body, "metadata", "labels", "cluster.x-k8s.io/cluster-name")


def _ready_of(part: str, desired: str) -> Column:
    return lambda body: f"{_at(f'{part}.readyReplicas')(body) or 0}/{_at(desired)(body) or 0}"


def _replicated(version: str) -> dict[str, Column]:
    ready = _ready_of("status", "spec.replicas")
    return {"CLUSTER": _cluster, "READY": ready, "VERSION": _at(version)}


def _keys(body: Json) -> int:
    return len(body.get("data", {})) + len(body.get("binaryData", {}))


_COLUMNS: dict[str, dict[str, Column]] = {
    "Cluster": {
        "CONTROL-PLANE": _ready_of("status.controlPlane", "status.controlPlane.desiredReplicas"),
        "WORKERS": _ready_of("status.workers", "status.workers.desiredReplicas"),
        "ENDPOINT": _at("spec.controlPlaneEndpoint.host"),
    },
    "KubeadmControlPlane": _replicated("spec.version"),
    "MachineDeployment": _replicated("spec.template.spec.version"),
    "MachinePool": _replicated("spec.template.spec.version"),
    "MachineSet": _replicated("spec.template.spec.version"),
    "Machine": {
        "CLUSTER": _cluster,
        "NODE": _at("status.nodeRef.name"),
        "ZONE": _at("spec.failureDomain"),
        "VERSION": _at("spec.version"),
        "PHASE": _at("status.phase"),
    },
    "KubeadmConfig": {"CLUSTER": _cluster},
    "KubeadmConfigTemplate": {"CLUSTER": _cluster},
    "AzureCluster": {
        "CLUSTER": _cluster,
        "GROUP": _at("spec.resourceGroup"),
        "LOCATION": _at("spec.location"),
    },
    "AzureMachine": {"CLUSTER": _cluster, "SIZE": _at("spec.vmSize")},
    "AzureMachineTemplate": {"CLUSTER": _cluster, "SIZE": _at("spec.template.spec.vmSize")},
    "AzureMachinePool": {
        "CLUSTER": _cluster,
        "SIZE": _at("spec.template.vmSize"),
        "MODE": _at("spec.orchestrationMode"),
    },
    "AzureMachinePoolMachine": {"CLUSTER": _cluster, "INSTANCE": _at("status.instanceName")},
    "AzureClusterIdentity": {"TYPE": _at("spec.type")},
    "ClusterResourceSet": {"STRATEGY": _at("spec.strategy")},
    "ClusterResourceSetBinding": {"CLUSTER": _cluster},
    "HelmChartProxy": {"CHART": _at("spec.chartName"), "VERSION": _at("spec.version")},
    "HelmReleaseProxy": {
        "CLUSTER": _cluster,
        "CHART": _at("spec.chartName"),
        "VERSION": _at("spec.version"),
    },
    "Secret": {"TYPE": _at("type"), "DATA": _keys},
    "ConfigMap": {"DATA": _keys},
}
