"""What every home for state provides: the semantics of a Kubernetes API server, on plain JSON."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager
from typing import Any, NamedTuple, Protocol

Json = dict[str, Any]


class Key(NamedTuple):
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, body: Json) -> "Key":
        metadata = body["metadata"]
        return cls(body["kind"], metadata.get("namespace", ""), metadata["name"])

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"


class Event(NamedTuple):
    """The newest state of an object; `body` is None once it is gone.

    `version` is where to watch on from. It cannot be compared with a resourceVersion.
    """

    key: Key
    version: int
    body: Json | None


class Conflict(Exception):
    """The object exists already, or has changed since it was read."""


class Missing(Exception):
    """The object to update is gone."""


class Expired(Exception):
    """A watch has fallen too far behind. Take a new snapshot."""


class Store(Protocol):
    @property
    def is_atomic(self) -> bool:
        """Whether a transaction is all or nothing, and a snapshot cheap and of one moment."""

    async def get(self, key: Key) -> Json | None: ...

    async def list(self, kind: str, namespace: str | None = None) -> list[Json]:
        """The objects of one kind, ordered by namespace and name."""

    async def snapshot(self) -> tuple[tuple[Json, ...], int]:
        """Every object, and the version from which to watch."""

    def watch(self, version: int) -> AsyncIterator[Event]:
        """Every change after `version`, without end. States in between may be skipped."""

    async def create(self, body: Json) -> Json:
        """Add an object, giving it a uid, generation 1 and a resourceVersion."""

    async def update(self, body: Json) -> Json | None:
        """Replace an object, provided that its resourceVersion is still the stored one.

        The generation rises when anything but metadata and status changes. A write that changes
        nothing keeps the resourceVersion. An object under deletion goes when it loses its last
        finalizer, and then the result is None.
        """

    async def delete(self, key: Key, uid: str | None = None) -> Json | None:
        """Remove an object, or only mark it while it has finalizers, and return what is left.

        Once it is gone, so are the objects that it was the last owner of: at once if the store
        `is_atomic`, and otherwise soon. Given a `uid`, a namesake is left, and returned.
        """

    def transaction(self) -> AbstractAsyncContextManager[None]:
        """Keep all the writes made inside, or none. Await nothing but the store meanwhile.

        Unless the store `is_atomic`, each write counts as it is made. So order them such that
        others may act on, and a later run can finish, any first part of them.
        """
