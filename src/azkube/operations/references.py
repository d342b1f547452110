"""What a cluster is made of before any controller has run, going by what names what."""

from collections.abc import Iterator, Mapping

from azkube.api.labels import CLUSTER_NAME, LabelSelector
from azkube.api.references import named_by
from azkube.runtime.cache import cluster_key
from azkube.store.protocol import Json, Key

Bodies = Mapping[Key, Json]


def references(body: Json) -> Iterator[tuple[str, Key]]:
    """The key of each object that this one names, with the path of the reference."""
    return ((each.path, Key(each.kind, each.namespace, each.name)) for each in named_by(body))


def parts_of_clusters(bodies: Bodies) -> dict[Key, set[Key]]:
    """For each Cluster: itself, its members, its add-ons, and all that those name."""
    parts: dict[Key, set[Key]] = {key: set() for key in bodies if key.kind == "Cluster"}
    for key, body in bodies.items():
        owner = cluster_key(body)
        users = [Key("Cluster", *owner)] if owner else []
        if key.kind in ("HelmChartProxy", "ClusterResourceSet"):
            users += [cluster for cluster in parts if _selects(body, bodies[cluster])]
        for cluster in users:
            if cluster in parts:
                _gather(key, bodies, parts[cluster])
    return parts


def parts_of_classes(bodies: Bodies) -> dict[Key, set[Key]]:
    """For each ClusterClass: itself, its templates, and all that those name."""
    parts: dict[Key, set[Key]] = {key: set() for key in bodies if key.kind == "ClusterClass"}
    for key, found in parts.items():
        _gather(key, bodies, found)
    return parts


def _gather(key: Key, bodies: Bodies, found: set[Key]) -> None:
    if key in bodies and key not in found:
        found.add(key)
        for _, named in references(bodies[key]):
            if named.kind != "Cluster":
                _gather(named, bodies, found)


def _selects(proxy: Json, cluster: Json) -> bool:
    metadata = cluster["metadata"]
    selector = LabelSelector.model_validate(proxy["spec"].get("clusterSelector", {}))
    if selector.is_empty and proxy["kind"] == "ClusterResourceSet":
        return False
    return proxy["metadata"]["namespace"] == metadata["namespace"] and selector.matches(
        {CLUSTER_NAME: metadata["name"], **metadata.get("labels", {})}
    )
