"""A cluster's two locks as Leases in its own namespace, which exist only while they are held."""

import asyncio
import hashlib
import threading
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, TypeVar

from azkube.api.errors import UserError
from azkube.store.kubernetes.api import Conflict, KubeApi, Refused
from azkube.store.kubernetes.lease import LEASE_LABEL, LEASES, Lease
from azkube.store.kubernetes.liveness import Witness, holder_of, is_fresh
from azkube.store.locks import MANAGER, ClusterBusy, Holder
from azkube.store.protocol import Json

T = TypeVar("T")
_BETWEEN_TRIES = 0.5
_TRUSTED_SECONDS = 1.0


class LeaseLost(UserError):
    def __init__(self, cluster: str, why: str) -> None:
        super().__init__(
            f"this command has lost its Lease on cluster {cluster}, and has stopped",
            cause=why,
            state="the objects and the work done so far are stored",
            fix="run the same command again",
            reason="LeaseLost",
        )


class Keeper:
    """A thread and a connection for renewals, which go on while a question waits for its answer."""

    def __init__(self, api: KubeApi) -> None:
        self.api = api
        self._loop = asyncio.new_event_loop()

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))

    @asynccontextmanager
    async def running(self) -> AsyncIterator["Keeper"]:
        thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        thread.start()
        try:
            await self.run(self.api.__aenter__())
            try:
                yield self
            finally:
                await self.run(self.api.__aexit__())
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            thread.join()
            self._loop.close()


class Leases:
    """Those of one open home. Callers ask often, so that a Lease lives is believed for a moment."""

    def __init__(self, api: KubeApi, connect: Callable[[], KubeApi], held: AsyncExitStack) -> None:
        self._api = api
        self._connect = connect
        self._held = held
        self._keeper: Keeper | None = None
        self.witness = Witness()
        self.taken: dict[Lease, str] = {}
        """By this command, each with its cluster."""
        self._known: dict[tuple[str, str], tuple[float, list[Json]]] = {}

    def require_taken(self) -> None:
        """After a laptop's sleep this runs ahead of the timer that ends the command."""
        for lease, cluster in self.taken.items():
            if not lease.is_held:
                raise LeaseLost(cluster, lease.loss or "it was not renewed in time")

    async def keeper(self) -> Keeper:
        if self._keeper is None:
            self._keeper = await self._held.enter_async_context(Keeper(self._connect()).running())
        return self._keeper

    async def live(
        self,
        namespace: str,
        *,
        name: str = "",
        role: str = "",
        where: Callable[[Json], bool] = bool,
    ) -> Json | None:
        """One of that name or role whose holder may still be at work."""
        until, known = self._known.pop((namespace, name or role), (0.0, []))
        if time.monotonic() > until or not any(map(where, known)):
            if name:
                found = [await self._api.get(*LEASES, name, namespace)]
            else:
                found = [*await self._api.list(*LEASES, namespace, {LEASE_LABEL: role})]
            known = [each for each in found if each and self.witness.may_live(each)]
            until = time.monotonic() + _TRUSTED_SECONDS
        if known:
            self._known[namespace, name or role] = (until, known)
        return next(filter(where, known), None)


class LeaseLock:
    """`role` is cluster or command. A manager, which has a Lease of its own, only gives way."""

    def __init__(
        self, leases: Leases, role: str, namespace: str, cluster: str, command: str
    ) -> None:
        self._leases = leases
        self._role, self._namespace, self._cluster = role, namespace, cluster
        self._name = lease_name(role, cluster)
        self._command = command
        self._lease: Lease | None = None
        self._task: asyncio.Task[Any] | None = None
        self._loss: str | None = None

    async def __aenter__(self) -> object:
        if self._command == MANAGER:
            if found := await self._leases.live(self._namespace, name=self._name):
                raise ClusterBusy(self._cluster, holder_of(found))
            return self
        keeper, loop = await self._leases.keeper(), asyncio.get_running_loop()
        lease = self._lease = Lease(
            keeper.api,
            self._namespace,
            self._name,
            command=self._command,
            labels={LEASE_LABEL: self._role},
            witness=self._leases.witness,
            on_loss=lambda why: loop.call_soon_threadsafe(self._stop, why),
        )
        self._task = asyncio.current_task()
        try:
            await keeper.run(self._take(lease))
        except BaseException:
            await self.__aexit__()
            raise
        self._leases.taken[lease] = self._cluster
        return self

    async def _take(self, lease: Lease) -> None:
        """Wait until its holder either renews it, or has not for the Lease's whole time."""
        first = None
        while not await self._try(lease):
            if lease.seen:
                first = first or lease.seen["metadata"]["resourceVersion"]
                if lease.seen["metadata"]["resourceVersion"] != first:
                    raise ClusterBusy(self._cluster, lease.holder)
            await asyncio.sleep(_BETWEEN_TRIES)

    async def _try(self, lease: Lease) -> bool:
        try:
            return await lease.try_acquire()
        except Refused as refusal:
            if refusal.reason != "NoSuchNamespace":
                raise
            space = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self._namespace}}
            try:
                with suppress(Conflict):
                    await (await self._leases.keeper()).api.create("v1", "namespaces", space)
            except Refused:
                raise refusal from None
            return False

    def _stop(self, why: str) -> None:
        if self._task:
            self._loss = why
            self._task.cancel()

    async def __aexit__(self, *details: object) -> None:
        task, self._task = self._task, None
        lease, self._lease = self._lease, None
        if lease:
            self._leases.taken.pop(lease, None)
            keeper = await self._leases.keeper()
            releasing = asyncio.ensure_future(keeper.run(lease.release(remove=True)))
            # The cluster's other Lease may be lost just now, which ends the command anyway.
            while not releasing.done():
                with suppress(asyncio.CancelledError):
                    await asyncio.shield(releasing)
        if task and self._loss:
            task.uncancel()
            raise LeaseLost(self._cluster, self._loss) from None

    async def is_held(self) -> bool:
        return await self._leases.live(self._namespace, name=self._name) is not None

    async def holder(self) -> Holder | None:
        found = await self._leases.live(self._namespace, name=self._name)
        return holder_of(found) if found and is_fresh(found) else None


def lease_name(role: str, cluster: str) -> str:
    name = f"azkube-{role}-{cluster}"
    if len(name) <= 253:
        return name
    return f"azkube-{role}-{hashlib.sha256(cluster.encode()).hexdigest()}"
