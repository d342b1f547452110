"""What a cluster is made of before any controller has run, going by what names what."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from azkube.api.labels import CLUSTER_NAME, LabelSelector
from azkube.api.references import named_by
from azkube.runtime.cache import cluster_key
from azkube.store.protocol import Json, Key

Bodies = Mapping[Key, Json]


def references(body: Json) -> Iterator[tuple[str, Key]]:
    """The key of each object that this one names, with the path of the reference."""
    return ((each.path, Key(each.kind, each.namespace, each.name)) for each in named_by(body))


def parts_of_clusters(bodies: Bodies, only: Iterable[Key] | None = None) -> dict[Key, set[Key]]:
    """For each Cluster, or `only` some: itself, its members, its add-ons and all they name."""
    keys = bodies if only is None else filter(bodies.__contains__, only)
    return _parts((key for key in keys if key.kind == "Cluster"), bodies)


def parts_among(clusters: Iterable[Key], bodies: Bodies) -> set[Key]:
    """Those of some clusters, together. One whose Cluster is gone still has its members."""
    return set[Key]().union(*_parts(clusters, bodies).values())


def _parts(clusters: Iterable[Key], bodies: Bodies) -> dict[Key, set[Key]]:
    parts: dict[Key, set[Key]] = {key: set() for key in clusters}
    labelled = _Labelled({key: bodies[key] for key in parts if key in bodies})
    for key, body in bodies.items():
        owner = cluster_key(body)
        users = [Key("Cluster", *owner)] if owner else []
        if key.kind in ("HelmChartProxy", "ClusterResourceSet"):
            users += labelled.selected_by(body)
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


def with_named(keys: Iterable[Key], bodies: Bodies) -> set[Key]:
    """Those that exist, and all that they name."""
    found: set[Key] = set()
    for key in keys:
        _gather(key, bodies, found)
    return found


def _gather(key: Key, bodies: Bodies, found: set[Key]) -> None:
    if key in bodies and key not in found:
        found.add(key)
        for _, named in references(bodies[key]):
            if named.kind != "Cluster":
                _gather(named, bodies, found)


class _Labelled:
    """Clusters by their labels: in a fleet, each has add-ons that select it alone."""

    def __init__(self, clusters: Bodies) -> None:
        self._labels = {
            key: {CLUSTER_NAME: key.name, **body["metadata"].get("labels", {})}
            for key, body in clusters.items()
        }
        self._having: defaultdict[tuple[str, ...], list[Key]] = defaultdict(list)
        for key, labels in self._labels.items():
            for label in ((), *labels.items()):
                self._having[key.namespace, *label].append(key)

    def selected_by(self, addon: Json) -> list[Key]:
        try:
            selector = LabelSelector.model_validate(
                addon.get("spec", {}).get("clusterSelector", {})
            )
        except ValueError:  # Its own status says so, and it is installed nowhere.
            return []
        if selector.is_empty and addon["kind"] == "ClusterResourceSet":
            return []
        namespace, demanded = addon["metadata"]["namespace"], ((), *selector.match_labels.items())
        fewest = min((self._having[namespace, *label] for label in demanded), key=len)
        return [key for key in fewest if selector.matches(self._labels[key])]
