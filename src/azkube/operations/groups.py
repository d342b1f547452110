"""A cluster's groups of machines, as stored: its control plane, deployments, pools and sets."""

from collections.abc import Iterable

from azkube.api import pools
from azkube.api.paths import dig
from azkube.operations.state import is_deleting
from azkube.runtime.cache import cluster_key
from azkube.store.protocol import Json, Key

PLANE = "KubeadmControlPlane"
WORKERS = ("MachineDeployment", "MachinePool", "MachineSet")


def groups_of(cluster: Key, bodies: Iterable[Json]) -> dict[Key, Json]:
    """The control plane first. A deployment's own sets are not among them."""
    stored = {Key.of(body): body for body in bodies}
    named = dig(stored[cluster], "spec", "controlPlaneRef", "name")
    workers = [
        key
        for key, body in sorted(stored.items())
        if key.kind in WORKERS and cluster_key(body) == cluster[1:] and not has_controller(body)
    ]
    keys = [Key(PLANE, cluster.namespace, named), *workers]
    return {key: stored[key] for key in keys if key in stored and not is_deleting(stored[key])}


def has_controller(body: Json) -> bool:
    owners = body["metadata"].get("ownerReferences", [])
    return any(owner.get("controller") and owner["kind"] != "Cluster" for owner in owners)


def short_name(group: Key, cluster: Key) -> str:
    return group.name.removeprefix(f"{cluster.name}-")


def is_autoscaled(body: Json) -> bool:
    annotations = body["metadata"].get("annotations", {})
    return body["kind"] == "MachinePool" and pools.is_autoscaled(annotations)


def version_path(group: Key) -> str:
    return "spec.version" if group.kind == PLANE else "spec.template.spec.version"
