"""The objects that rules look at: a manifest's, and for `apply` the stored ones that they join."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeVar

from azkube.api.base import Object
from azkube.api.paths import FieldPath
from azkube.manifest.documents import Document, Manifest

T = TypeVar("T", bound=Object)
V = TypeVar("V")
Place = tuple[str, str, str]


class World:
    """Every object is in its hub version, with its defaults. Rules change none."""

    def __init__(
        self, manifest: Manifest, stored: Iterable[Object] = (), *, complete: bool = False
    ) -> None:
        self.manifest = manifest
        self.complete = complete
        """Whether nothing exists but these objects, so that what is missing will stay missing."""
        self._documents = {place_of(each.object): each for each in manifest.documents}
        self._objects = {place_of(obj): obj for obj in stored}
        self._objects |= {key: each.object for key, each in self._documents.items()}
        self._by_kind: defaultdict[str, list[Any]] = defaultdict(list)
        for obj in self._objects.values():
            self._by_kind[obj.KIND].append(obj)
        self._unreadable = {(each.kind, each.name) for each in manifest.problems}
        if self._unreadable:
            named = {(kind, name) for kind, _, name in self._documents}
            partial = {(each.object.KIND, each.object.name) for each in manifest.partial}
            self._unreadable -= named - partial
        self._derived: dict[Callable[[World], Any], Any] = {}

    def with_partial(self) -> "World":
        """This world, and in it what was kept of the objects that lost a faulty value."""
        documents = [*self.manifest.documents, *self.manifest.partial]
        manifest = replace(self.manifest, documents=documents)
        return World(manifest, self._objects.values(), complete=self.complete)

    @property
    def objects(self) -> Iterable[Object]:
        return self._objects.values()

    def origin(self, obj: Object, path: FieldPath) -> "tuple[World, Object, FieldPath]":
        """Where a field was written: in the object itself, unless a topology has made that."""
        return self, obj, path

    @property
    def kinds(self) -> set[str]:
        return {kind for kind, objects in self._by_kind.items() if objects}

    def all(self, kind: type[T]) -> list[T]:
        return self._by_kind[kind.KIND]

    def all_named(self, kind: str) -> list[Any]:
        """As `all`, for a kind whose model should not be imported unless the input has one."""
        return self._by_kind[kind]

    def get(self, kind: type[T], namespace: str, name: str) -> T | None:
        found = self.find(kind.KIND, namespace, name)
        return found if isinstance(found, kind) else None

    def find(self, kind: str, namespace: str, name: str) -> Object | None:
        return self._objects.get((kind, namespace, name))

    def document(self, obj: Object) -> Document | None:
        """Where an object was written, and how; None for one that is only stored."""
        return self._documents.get(place_of(obj))

    def is_unreadable(self, kind: str, name: str | None = None) -> bool:
        """Whether that object, or any of that kind, may be one that failed to load.

        A rule must not report its absence: the person has been told of the real fault.
        """
        if name is None:
            return any(each in (kind, "") for each, _ in self._unreadable)
        return bool({(kind, name), (kind, ""), ("", "")} & self._unreadable)

    def derived(self, make: "Callable[[World], V]") -> V:
        """`make(self)`, worked out once. Indexes built this way keep a check linear."""
        if make not in self._derived:
            self._derived[make] = make(self)
        value: V = self._derived[make]
        return value


def place_of(obj: Object) -> Place:
    return obj.KIND, obj.namespace, obj.name
