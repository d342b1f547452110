"""Dropping a sandbox home's clusters, since their cloud is itself being wiped."""

from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, ExitStack, contextmanager, suppress
from pathlib import Path

from azkube.api.errors import UserError
from azkube.operations.state import read_state
from azkube.store.home import Home
from azkube.store.locks import ClusterLock, ManagerLock
from azkube.store.protocol import Key


@contextmanager
def forgetting(state: Path) -> Iterator[None]:
    """Keep other commands off the file's clusters, and remove it once the block succeeds."""
    clusters = []
    with suppress(UserError):  # A damaged file is one more reason to start afresh.
        clusters = [Key.of(body) for body in read_state(state) if body["kind"] == "Cluster"]
    with ExitStack() as locks:
        if ManagerLock(state).is_held():
            raise _manager_runs()
        for cluster in clusters:
            locks.enter_context(ClusterLock(state, cluster.namespace, cluster.name, "reset"))
        yield
        for suffix in ("", "-wal", "-shm"):
            state.with_name(state.name + suffix).unlink(missing_ok=True)


async def forget_all(home: Home, wipe: Callable[[], None]) -> None:
    """The same for a shared home, where what belongs to no cluster stays."""
    from azkube.operations.orphan import forget

    async with home.open() as store, AsyncExitStack() as locks:
        bodies = await store.list("Cluster")
        clusters = [Key.of(body) for body in bodies]
        for key, body in zip(clusters, bodies, strict=True):
            if await home.has_manager(key.namespace, body["metadata"].get("labels", {})):
                raise _manager_runs()
            await locks.enter_async_context(home.command_lock(key.namespace, key.name, "reset"))
        await forget(store, clusters)
        wipe()


def _manager_runs() -> UserError:
    return UserError(
        "a manager is running on the sandbox's clusters",
        state="nothing was changed",
        fix="stop it first, with Ctrl-C or SIGTERM",
    )
