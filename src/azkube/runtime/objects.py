"""Typed access to stored objects. Reads come from memory; writes never ask to handle a conflict."""

import builtins
import weakref
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Self, TypeVar

from azkube.api.base import Object, OwnerReference
from azkube.api.cluster import Cluster
from azkube.api.labels import CLUSTER_NAME, name_as_value
from azkube.runtime import indexes
from azkube.runtime.cache import Cache, ClusterKey, cluster_key
from azkube.runtime.merge import merge
from azkube.runtime.reading import read
from azkube.store.protocol import Conflict, Json, Key, Missing, Store
from azkube.store.sqlite import SqliteStore

T = TypeVar("T", bound=Object)


@dataclass(frozen=True, slots=True)
class Listing:
    """The objects of a kind, in one namespace or all, of one cluster or all.

    Not a tuple: as one it would equal the key of an object that is named after its cluster.
    """

    kind: str
    namespace: str | None
    cluster: str | None


@dataclass(frozen=True, slots=True)
class SpecsOf:
    """A read that depends only on which objects there are, and on their labels and specs."""

    read: "Read"


Read = Key | Listing | indexes.Index | SpecsOf


def key_of(obj: Object) -> Key:
    return Key(obj.KIND, obj.namespace, obj.name)


def set_owner(obj: Object, owner: Object, *, controller: bool = False) -> None:
    """Make `obj` go when `owner` does, unless it has other owners."""
    if any(ref.uid == owner.metadata.uid for ref in obj.metadata.owner_references):
        return
    obj.metadata.owner_references.append(
        OwnerReference(
            api_version=owner.api_version(),
            kind=owner.KIND,
            name=owner.name,
            uid=owner.metadata.uid or "",
            controller=controller or None,
            block_owner_deletion=controller or None,
        )
    )


def is_owned_by(obj: Object, owner: Object) -> bool:
    return any(
        ref.kind == owner.KIND and ref.name == owner.name for ref in obj.metadata.owner_references
    )


class Objects:
    """Use as `objects = await Objects.open(store)`. A `Runner` keeps it up to date."""

    def __init__(
        self,
        cache: Cache,
        reader: Key | None = None,
        on_read: Callable[[Read], None] = lambda _: None,
    ) -> None:
        self.cache = cache
        self._reader = reader
        self._on_read = on_read
        self._as_read: dict[int, Json] = {}

    @classmethod
    async def open(cls, store: Store) -> Self:
        cache = Cache(store)
        await cache.load()
        return cls(cache)

    @classmethod
    @asynccontextmanager
    async def scratch(cls, objects: Iterable[Object] = ()) -> AsyncIterator[Self]:
        """A copy of some objects in memory, uids and all, on which to try changes out."""
        async with SqliteStore(None) as store:
            store.restore(obj.to_json() for obj in objects)
            yield await cls.open(store)

    def for_specs(self) -> "Objects":
        """The same objects, for a reader whom no change of a status or an annotation concerns."""
        return Objects(self.cache, self._reader, lambda read: self._on_read(SpecsOf(read)))

    def get(self, kind: type[T], namespace: str, name: str) -> T | None:
        """Your own copy, to change and `save`."""
        key = Key(kind.KIND, namespace, name)
        self._on_read(key)
        if key not in self.cache.bodies:
            return None
        obj, as_read = self.cache.own_copy(kind, key)
        self._remember(obj, as_read)
        return obj

    def peek(self, kind: type[T], namespace: str, name: str) -> T | None:
        """As `get`, but cheaper: the object is shared, so do not change it."""
        key = Key(kind.KIND, namespace, name)
        self._on_read(key)
        return self.cache.models(kind, [key])[0] if key in self.cache.bodies else None

    def body(self, key: Key) -> Json | None:
        """As `peek`, for an object whose kind is known only from a reference."""
        self._on_read(key)
        return self.cache.bodies.get(key)

    def list(
        self, kind: type[T], namespace: str | None = None, cluster: str | None = None
    ) -> list[T]:
        """Shared objects in order of name, not to be changed. `cluster` needs `namespace`."""
        self._on_read(Listing(kind.KIND, namespace, cluster))
        keys = self.cache.by_kind[kind.KIND]
        if namespace is not None and cluster is not None:
            keys = keys & self.cache.by_cluster.get(ClusterKey(namespace, cluster), set())
        wanted = (key for key in keys if namespace in (None, key.namespace))
        # One cluster's unreadable object must not stop those who look across clusters.
        return self.cache.models(kind, wanted, lenient=cluster is None)

    def of_pool(self, kind: type[T], namespace: str, pool: str) -> builtins.list[T]:
        """As `list`, for one MachinePool: what happens in the others costs it nothing."""
        index = indexes.of_pool(kind.KIND, namespace, name_as_value(pool))
        return self.cache.models(kind, self._indexed(index))

    def addons_near(self, kind: type[T], cluster: Cluster) -> builtins.list[T]:
        """As `list`, without most of the add-ons whose selector is for other clusters."""
        labels = {CLUSTER_NAME: cluster.name, **cluster.metadata.labels}
        keys = self._indexed(*indexes.of_selectors(kind.KIND, cluster.namespace, labels))
        return self.cache.models(kind, keys, lenient=True)

    def users_of(self, kind: type[T], identity: Object) -> builtins.list[T]:
        """As `list`, for those whose `identityRef` names it."""
        index = indexes.of_identity(kind.KIND, identity.namespace, identity.name)
        return self.cache.models(kind, self._indexed(index), lenient=True)

    def _indexed(self, *wanted: indexes.Index) -> builtins.list[Key]:
        for index in wanted:
            self._on_read(index)
        return [key for index in wanted for key in self.cache.indexed.get(index, ())]

    def members(self, cluster: ClusterKey) -> builtins.list[Json]:
        """Every object of a cluster, whatever its kind, as shared JSON."""
        return [self.cache.bodies[key] for key in sorted(self.cache.by_cluster.get(cluster, ()))]

    def cluster_of(self, obj: Object) -> Cluster | None:
        """The shared Cluster that an object belongs to."""
        cluster = cluster_key(self.cache.bodies.get(key_of(obj)) or obj.to_json())
        return self.peek(Cluster, *cluster) if cluster else None

    def owner_of(self, obj: Object, kind: type[T]) -> T | None:
        """The shared owner of that kind."""
        for ref in obj.metadata.owner_references:
            if ref.kind == kind.KIND:
                return self.peek(kind, obj.namespace, ref.name)
        return None

    async def create(self, obj: T) -> T:
        """Store a new object and return your own copy of it. Raises `Conflict` if it exists."""
        try:
            body = await self.cache.store.create(obj.to_json())
        except Conflict:
            await self.cache.catch_up([key_of(obj)])
            raise
        self.cache.record(key_of(obj), body, self._reader)
        created = read(type(obj), body)
        self._remember(created, created.to_json())
        return created

    async def save(self, obj: Object) -> None:
        """Store what you have changed since `get`, on top of what others have. Gone is fine."""
        async with self.cache.turn(key_of(obj)):
            base, ours = self._as_read[id(obj)], obj.to_json()
            generation = await self._write(base, ours)
            obj.metadata.generation = ours["metadata"]["generation"] = generation
            self._as_read[id(obj)] = ours

    async def set_fields(self, key: Key, section: str, fields: Json) -> None:
        """Set, or with None remove, fields of an object whose kind is known only by name."""
        base = self.cache.bodies.get(key)
        if base is not None:
            merged = {**base.get(section, {}), **fields}
            kept = {field: value for field, value in merged.items() if value is not None}
            if kept != base.get(section, {}):
                async with self.cache.turn(key):
                    await self._write(base, {**base, section: kept})

    async def edit(self, obj: T, change: Callable[[T], object]) -> None:
        """Change and save a copy of an object, which may be a shared one."""
        own = self.get(type(obj), obj.namespace, obj.name)
        if own is not None:
            change(own)
            await self.save(own)

    async def delete(self, obj: Object | Key) -> None:
        """Never a namesake that has been made since we last heard of it."""
        key = obj if isinstance(obj, Key) else key_of(obj)
        uid = None if isinstance(obj, Key) else obj.metadata.uid
        uid = uid or self.cache.bodies.get(key, {}).get("metadata", {}).get("uid")
        self.cache.record(key, await self.cache.store.delete(key, uid), self._reader)

    async def _write(self, base: Json, ours: Json) -> int:
        """Returns the generation that `ours` stands for afterwards."""
        key, uid, generation = Key.of(base), base["metadata"]["uid"], _generation(base)
        theirs = self.cache.bodies.get(key)
        while ours != base and theirs and theirs["metadata"]["uid"] == uid:
            try:
                stored = await self.cache.store.update(merge(base, ours, theirs))
            except (Conflict, Missing):
                # Half of a command's edit would pass for a revision of its own.
                await self.cache.catch_up([key])
                theirs = self.cache.bodies.get(key)
                continue
            self.cache.record(key, stored, self._reader)
            # If another has changed the spec meanwhile, `ours` knows nothing of that generation.
            is_newest = _generation(theirs) == generation
            return _generation(stored) if stored and is_newest else generation
        return generation

    def _remember(self, obj: Object, body: Json) -> None:
        self._as_read[id(obj)] = body
        weakref.finalize(obj, self._as_read.pop, id(obj), None)


def _generation(body: Json) -> int:
    return int(body["metadata"].get("generation", 1))
