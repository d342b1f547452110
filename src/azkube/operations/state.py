"""Reading stored objects as plain JSON, which is far quicker to start than the typed models."""

from collections.abc import Iterable
from pathlib import Path

from azkube.api.errors import UserError
from azkube.api.paths import dig
from azkube.store.home import Home, SqliteHome
from azkube.store.protocol import Json, Key


class NoSuchCluster(UserError):
    def __init__(self, name: str, known: Iterable[Key]) -> None:
        names = ", ".join(sorted({key.name for key in known}))
        super().__init__(
            f"there is no cluster {name!r}",
            cause=f"this azkube home has: {names}" if names else "this azkube home has none",
            fix="check the name and namespace; clusters in the sandbox are seen only with "
            "--sandbox, and real ones only without",
        )


def read_state(state: Path) -> tuple[Json, ...]:
    """Every stored object. Looking never makes a state file."""
    return SqliteHome(state).read()


def find_cluster(bodies: Iterable[Json], name: str, namespace: str | None) -> Key:
    """The cluster of that name. A namespace is needed only to tell two apart."""
    clusters = [Key.of(body) for body in bodies if body["kind"] == "Cluster"]
    found = [key for key in clusters if key.name == name and namespace in (None, key.namespace)]
    if not found:
        raise NoSuchCluster(name, clusters)
    if len(found) > 1:
        raise UserError(
            f"{len(found)} clusters are named {name!r}",
            fix=f"choose a namespace with -n: {', '.join(sorted(k.namespace for k in found))}",
        )
    return found[0]


def annotated(body: Json, name: str, value: str | None) -> Json:
    """A copy with that annotation set, or without it for None."""
    annotations = {**body["metadata"].get("annotations", {}), name: value}
    kept = {key: text for key, text in annotations.items() if text is not None}
    return body | {"metadata": body["metadata"] | {"annotations": kept}}


def is_managed(cluster: Json) -> bool:
    """AKS keeps such a cluster's keys, and brings its cloud provider and CNI."""
    return str(dig(cluster, "spec", "controlPlaneRef", "kind")).endswith("ManagedControlPlane")


def is_deleting(body: Json) -> bool:
    return "deletionTimestamp" in body["metadata"]


def is_paused(body: Json) -> bool:
    annotations = body["metadata"].get("annotations", {})
    # A MachineDeployment's own spec.paused holds back only its rollouts.
    by_spec = body["kind"] == "Cluster" and bool(dig(body, "spec", "paused"))
    return by_spec or "azkube.io/move" in annotations or "cluster.x-k8s.io/paused" in annotations


def condition(body: Json, type: str) -> Json:
    """That condition, or an empty dict."""
    return next((c for c in body.get("status", {}).get("conditions", []) if c["type"] == type), {})


def cluster_names(home: Home, namespace: str | None) -> list[str]:
    keys = map(Key.of, home.read(["Cluster"]))
    return sorted(
        {k.name for k in keys if k.kind == "Cluster" and namespace in (None, k.namespace)}
    )
