"""A copy of the store in memory, indexed by kind and by cluster, that tells of each change."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from typing import NamedTuple, NoReturn, TypeVar
from weakref import WeakValueDictionary

from azkube.api.base import Object
from azkube.api.labels import CLUSTER_NAME
from azkube.runtime.indexes import Index, indexes_of
from azkube.runtime.reading import Unreadable, read, salvage
from azkube.store.protocol import Expired, Json, Key, Store
from azkube.store.sharing import sharing
from azkube.store.sqlite import SqliteStore

T = TypeVar("T", bound=Object)


class ClusterKey(NamedTuple):
    namespace: str
    name: str


class Change(NamedTuple):
    key: Key
    old: Json | None
    new: Json | None
    author: Key | None
    """The object whose reconcile made the change, if it was made in this process."""


def cluster_key(body: Json) -> ClusterKey | None:
    """The cluster that an object belongs to. Identities and add-on definitions belong to none."""
    metadata = body["metadata"]
    if body["kind"] == "Cluster":
        name = metadata["name"]
    else:
        name = body.get("spec", {}).get("clusterName") or metadata.get("labels", {}).get(
            CLUSTER_NAME
        )
    if not name:
        owners = metadata.get("ownerReferences", [])
        name = next((owner["name"] for owner in owners if owner["kind"] == "Cluster"), None)
    return ClusterKey(metadata.get("namespace", ""), name) if name else None


class Cache:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.bodies: dict[Key, Json] = {}
        self.by_kind: defaultdict[str, set[Key]] = defaultdict(set)
        self.by_cluster: defaultdict[ClusterKey, set[Key]] = defaultdict(set)
        self.indexed: defaultdict[Index, set[Key]] = defaultdict(set)
        self.loose: set[Key] = set()
        """What belongs to no cluster."""
        self.listeners: list[Callable[[Change], None]] = []
        self.foreign: Container[str] = ()
        """Kinds that others run, perhaps at a newer release: what we cannot read is passed over."""
        self._models: dict[Key, Object] = {}
        self._written: dict[Key, tuple[type[Object], Json]] = {}
        self._compact: set[Key] = set()
        self._version = 0
        self._turns: WeakValueDictionary[Key, asyncio.Lock] = WeakValueDictionary()

    async def load(self) -> None:
        bodies, self._version = await self.store.snapshot()
        found = {Key.of(body): body for body in bodies}
        for key in [*found, *(self.bodies.keys() - found.keys())]:
            self.record(key, found.get(key))

    async def refresh(self) -> None:
        """As `load`, but from a state file it reads only what has changed."""
        if isinstance(self.store, SqliteStore):
            with suppress(Expired):
                for event in self.store.changes_after(self._version):
                    self._version = event.version
                    self.record(event.key, event.body)
                return
        await self.load()

    async def catch_up(self, keys: Iterable[Key] = ()) -> None:
        """Learn the newest state of `keys`, and the whole of any transaction that touched them."""
        if self.store.is_atomic:
            await self.refresh()
        for key in keys:
            self.record(key, await self.store.get(key))

    def turn(self, key: Key) -> asyncio.Lock:
        """Held while saving, so that a slow write of an older state cannot land last."""
        return self._turns.setdefault(key, asyncio.Lock())

    async def follow(self) -> NoReturn:
        """Keep up with the store until cancelled."""
        while True:
            try:
                async for event in self.store.watch(self._version):
                    self._version = event.version
                    self.record(event.key, event.body)
            except Expired:
                await self.load()

    def record(self, key: Key, new: Json | None, author: Key | None = None) -> None:
        old = self.bodies.get(key)
        if _version_of(old) == _version_of(new):
            return  # Our own writes were recorded as they were made.
        if old and new and old["metadata"].get("uid") != new["metadata"].get("uid"):
            self.record(key, None)  # It was deleted and made again between two looks.
            old = None
        self._models.pop(key, None)
        self._written.pop(key, None)
        self._compact.discard(key)
        if old is not None:
            del self.bodies[key]
            self.by_kind[key.kind].discard(key)
            self.loose.discard(key)
            for index in indexes_of(old):
                self.indexed[index].discard(key)
                if not self.indexed[index]:
                    del self.indexed[index]
            if cluster := cluster_key(old):
                self.by_cluster[cluster].discard(key)
                if not self.by_cluster[cluster]:
                    del self.by_cluster[cluster]
        if new is not None:
            self.bodies[key] = new
            self.by_kind[key.kind].add(key)
            for index in indexes_of(new):
                self.indexed[index].add(key)
            if cluster := cluster_key(new):
                self.by_cluster[cluster].add(key)
            else:
                self.loose.add(key)
        for listener in self.listeners:
            listener(Change(key, old, new, author))

    def models(self, kind: type[T], keys: Iterable[Key], *, lenient: bool = False) -> list[T]:
        """Parsed once per version, and shared by all readers.

        Raises `Unreadable`; or, if `lenient`, gives as much of such an object as can be read.
        """
        models = []
        for key in sorted(keys):
            model = self._models.get(key)
            if not isinstance(model, kind):
                try:
                    model = self._models[key] = self._read(kind, key)
                except Unreadable:
                    if not lenient:
                        raise
                    if (model := salvage(kind, self.bodies[key])) is None:
                        continue
            models.append(model)
        return models

    def own_copy(self, kind: type[T], key: Key) -> tuple[T, Json]:
        """A new model, and the shared JSON that it gives for as long as it is unchanged."""
        obj = self._read(kind, key)
        written = self._written.get(key)
        if written is None or written[0] is not kind:
            written = self._written[key] = (kind, obj.to_json())
        return obj, written[1]

    def shed(self, cluster: ClusterKey) -> None:
        """Free a cluster's models, and make its JSON smaller."""
        texts: dict[str, str] = {}
        for key in self.by_cluster.get(cluster, ()):
            if key not in self._compact:
                self._compact.add(key)
                self.bodies[key] = sharing(texts, self.bodies[key])
            self._models.pop(key, None)
            self._written.pop(key, None)

    def _read(self, kind: type[T], key: Key) -> T:
        try:
            return read(kind, self.bodies[key])
        except Unreadable:
            if key.kind in self.foreign and (obj := salvage(kind, self.bodies[key])):
                return obj
            raise


def _version_of(body: Json | None) -> int:
    return 0 if body is None else int(body["metadata"]["resourceVersion"])
