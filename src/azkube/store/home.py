"""Where clusters' objects live, and who may act on them there. Importing this loads no asyncio."""

from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Protocol

from azkube.store import locks
from azkube.store.database import read_all
from azkube.store.locks import Holder
from azkube.store.protocol import Json, Key, Store


class Lock(Protocol):
    """Entering takes it, or raises ClusterBusy.

    One that can be lost then cancels the task that entered it, and leaving it raises a UserError.
    """

    async def __aenter__(self) -> object: ...

    async def __aexit__(self, *details: object) -> None: ...

    async def is_held(self) -> bool: ...

    async def holder(self) -> Holder | None: ...


class Home(Protocol):
    @property
    def name(self) -> str:
        """For people."""

    @property
    def identity(self) -> str | None:
        """What tells it from the other homes that share a person's folder. None for a file."""

    @property
    def handover_seconds(self) -> float:
        """How long it may take another replica to follow a manager that has stopped."""

    def require_same_cloud(self) -> None:
        """Refuse if it holds the sandbox's clusters and we aim at Azure, or the other way round."""

    def require_sight(self, namespace: str) -> None:
        """Refuse if what was read leaves that namespace out."""

    def read(
        self, kinds: Collection[str] | None = None, about: str | None = None
    ) -> tuple[Json, ...]:
        """The objects, for a command that only looks and runs no event loop. Makes nothing.

        Given the name of the cluster that it is `about`, the parts of others may be left out.
        """

    def sees_manager(self, namespace: str, labels: Mapping[str, str] | None) -> bool:
        """`has_manager`, for such a command."""

    async def snapshot(self) -> tuple[Json, ...]:
        """Every object. Makes nothing, and needs nothing installed."""

    async def sent_by_kubectl(self, keys: Collection[Key]) -> dict[Key, Json]:
        """The manifests that `kubectl apply` has recorded on any of these objects."""

    def open_copy(self) -> AbstractAsyncContextManager[Store]:
        """A `snapshot` in memory, on which to try changes out."""

    def open(self) -> AbstractAsyncContextManager[Store]:
        """For writing. What follows is for use while it is open."""

    def cluster_lock(self, namespace: str, cluster: str, command: str = "") -> Lock:
        """Only its holder reconciles the cluster: a manager, or else a command."""

    def command_lock(self, namespace: str, cluster: str, command: str = "") -> Lock:
        """Keeps commands apart, whoever reconciles."""

    def require_locks(self) -> None:
        """Raises if a lock that this command has taken may now be another's. Only while open."""

    async def has_manager(self, namespace: str, labels: Mapping[str, str] | None) -> bool:
        """Whether one runs that looks after a Cluster with these labels, or for None any."""

    async def is_provider_only(self) -> bool:
        """Whether the core controllers here are somebody else's."""

    async def is_run_by_upstream(self) -> bool:
        """As `is_provider_only`, unless azkube's own `--controllers core` stands in for them."""


class SqliteHome:
    identity = None
    handover_seconds = 0.0

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = str(path)

    def require_same_cloud(self) -> None:
        """Each cloud has a file of its own."""

    def require_sight(self, namespace: str) -> None:
        """Whoever can read the file sees all of it."""

    def read(
        self, kinds: Collection[str] | None = None, about: str | None = None
    ) -> tuple[Json, ...]:
        return read_all(self.path, kinds, about) if self.path.exists() else ()

    def sees_manager(self, namespace: str, labels: Mapping[str, str] | None) -> bool:
        return locks.ManagerLock(self.path).is_held()

    async def snapshot(self) -> tuple[Json, ...]:
        return self.read()

    async def sent_by_kubectl(self, keys: Collection[Key]) -> dict[Key, Json]:
        return {}

    def open_copy(self) -> AbstractAsyncContextManager[Store]:
        from azkube.store.sqlite import SqliteStore

        return SqliteStore(self.path, is_copy=True)

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Store]:
        from azkube.store.sqlite import SqliteStore

        async with SqliteStore(self.path) as store:
            yield store

    def cluster_lock(self, namespace: str, cluster: str, command: str = "") -> Lock:
        return _FileLock(locks.ClusterLock(self.path, namespace, cluster, command))

    def command_lock(self, namespace: str, cluster: str, command: str = "") -> Lock:
        return _FileLock(locks.CommandLock(self.path, namespace, cluster, command))

    def require_locks(self) -> None:
        """They last as long as the process."""

    async def has_manager(self, namespace: str, labels: Mapping[str, str] | None) -> bool:
        return self.sees_manager(namespace, labels)

    async def is_provider_only(self) -> bool:
        return False

    async def is_run_by_upstream(self) -> bool:
        return False


class _FileLock:
    def __init__(self, lock: locks.ClusterLock) -> None:
        self._lock = lock

    async def __aenter__(self) -> object:
        return self._lock.__enter__()

    async def __aexit__(self, *details: object) -> None:
        self._lock.__exit__()

    async def is_held(self) -> bool:
        return self._lock.is_held()

    async def holder(self) -> Holder | None:
        return self._lock.holder()
