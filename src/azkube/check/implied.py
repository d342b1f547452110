"""Two views of a world with topologies: as it is written, and as it would run."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from azkube.api.base import Json, Object
from azkube.api.cluster import Cluster
from azkube.api.labels import CLUSTER_NAME, TOPOLOGY_OWNED
from azkube.api.paths import FieldPath
from azkube.api.references import named_by
from azkube.check.classes import is_class_template
from azkube.check.world import Place, World, place_of

if TYPE_CHECKING:
    from azkube.core.topology.expansion import Expansion
    from azkube.core.topology.sources import TopologyError
    from azkube.store.protocol import Key


class _Running(World):
    """Each topology has given way to its objects, and so no class is left."""

    def __init__(self, written: World, expansions: "list[Expansion]") -> None:
        self._written = written
        self._traces = {tuple(k): v.trace for each in expansions for k, v in each.implied.items()}
        made: dict[Place, Object] = {}
        for each in expansions:
            spec = each.cluster.spec.model_copy(update={"topology": None})
            made[place_of(each.cluster)] = each.cluster.model_copy(update={"spec": spec})
            # What is to be stored has, besides, all that controllers have written there.
            made |= {key: written.find(*key) or one.obj for key, one in each.implied.items()}
        others = [obj for obj in written.objects if place_of(obj) not in made]
        plain = [
            o for o in others if o.KIND != "ClusterClass" and not is_class_template(o, written)
        ]
        named = {each[1:4] for obj in plain for each in named_by(obj.to_json())}
        shared = (obj for obj in others if place_of(obj) in named and obj.KIND != "ClusterClass")
        kept = {place_of(obj): obj for obj in (*plain, *shared)}
        documents = [each for each in written.manifest.documents if place_of(each.object) in kept]
        manifest = replace(written.manifest, documents=documents)
        super().__init__(manifest, (kept | made).values(), complete=written.complete)

    def origin(self, obj: Object, path: FieldPath) -> tuple[World, Object, FieldPath]:
        key = place_of(obj)
        if trace := self._traces.get(key):
            key, path = trace(path)
        return self._written, self._written.find(*key) or obj, path


def has_topologies(world: World) -> bool:
    return any(each.spec.topology for each in world.all(Cluster))


def as_written(world: World) -> World:
    """Without the stored objects that a topology has made."""
    if not has_topologies(world):
        return world
    kept = (_unreferring(obj) for obj in world.objects if not _is_implied(obj, world))
    return World(world.manifest, kept, complete=world.complete)


def as_run(world: World) -> World:
    return world.derived(_running)


def failures(world: World) -> "list[TopologyError]":
    return world.derived(_expanded)[1]


def _running(world: World) -> World:
    found = world.derived(_expanded)[0] if has_topologies(world) else []
    return _Running(world, found) if found else world


def _expanded(world: World) -> "tuple[list[Expansion], list[TopologyError]]":
    from azkube.core.topology.expansion import expand
    from azkube.core.topology.sources import TopologyError

    bodies: dict[Key, Json | None] = {}

    def find(key: "Key") -> Json | None:
        if key not in bodies:
            obj = world.find(*key)
            bodies[key] = obj.to_json() if obj else None
        return bodies[key]

    implied = [obj for obj in world.objects if _is_implied(obj, world)]
    found, errors = [], []
    for cluster in world.all(Cluster):
        try:
            if cluster.spec.topology:
                found.append(expand(cluster, find, _members(cluster, implied)))
        except TopologyError as error:
            errors.append(error)
    return found, errors


def _members(cluster: Cluster, implied: Iterable[Object]) -> Iterator[Json]:
    for obj in implied:
        owner = obj.namespace, obj.metadata.labels.get(CLUSTER_NAME)
        if owner == (cluster.namespace, cluster.name):
            yield obj.to_json()


def _is_implied(obj: Object, world: World) -> bool:
    is_marked = TOPOLOGY_OWNED in obj.metadata.labels and obj.KIND != Cluster.KIND
    return is_marked and world.document(obj) is None


def _unreferring(obj: Object) -> Object:
    if not (isinstance(obj, Cluster) and obj.spec.topology):
        return obj
    spec = obj.spec.model_copy(update={"infrastructure_ref": None, "control_plane_ref": None})
    return obj.model_copy(update={"spec": spec})
