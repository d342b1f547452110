"""A manager's clusters: taking each when it is free, and answering the commands that wait on it."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from typing import Self

from azkube.api.errors import UserError
from azkube.manager.journal import Journal
from azkube.manager.shard import Shard
from azkube.operations.requests import Request, stored_requests, write_answer
from azkube.provider.access import AzureAccess
from azkube.runtime.cache import Cache, Change, ClusterKey
from azkube.runtime.runner import Runner
from azkube.store.home import Home
from azkube.store.locks import MANAGER, ClusterBusy
from azkube.store.protocol import Key

_FIRST_LOOKS_AT_ONCE = 8
"""To begin on every cluster at once would take more memory than all later work does."""
_LONGEST_FIRST_LOOK = 4.0
"""Seconds after which a cluster is taken to wait for Azure, and makes way for the next."""
_LONGEST_TURN = 0.02
"""Of the event loop. Beyond it, what a cluster waits for is the processor."""
_LONGEST_PLACE = 60.0
"""Even so: a few clusters that build or retry must not keep the rest of a busy fleet waiting."""


class Fleet:
    """Leaving it as a context manager lets go of every cluster."""

    def __init__(
        self,
        home: Home,
        cache: Cache,
        runner: Runner,
        access: AzureAccess,
        journal: Journal,
        shard: Shard,
        *,
        handover: float = 0.0,
    ) -> None:
        """`handover` is how long another shard's manager may take to let go of a cluster."""
        self._home = home
        self._cache = cache
        self._runner = runner
        self._access = access
        self._journal = journal
        self._shard = shard
        self._handover = handover
        self._locks: dict[ClusterKey, AsyncExitStack] = {}
        self._elsewhere: dict[ClusterKey, float] = {}
        """When each was last seen in another shard."""
        self._sorted: tuple[set[ClusterKey], set[ClusterKey]] | None = None
        """The clusters of this shard and of others, until one changes."""
        self._queued: dict[ClusterKey, None] = {}
        self._first_looks: dict[ClusterKey, float] = {}
        self._slow_turn = 0.0
        self._begun: set[Request] = set()
        self._refused: set[Key] = set()

    async def __aenter__(self) -> Self:
        self._cache.listeners.append(self._on_change)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._cache.listeners.remove(self._on_change)
        while self._locks:
            await self._locks.popitem()[1].aclose()

    def __len__(self) -> int:
        return len(self._locks)

    async def tend(self) -> None:
        wanted = self._own_clusters()
        await self._let_go(self._locks.keys() & self._elsewhere.keys())
        requests = await self._live_requests()
        # A delete outlasts its Cluster.
        asked = {each for request in requests for each in request.clusters}
        gone = {each for each in asked if Key("Cluster", *each) not in self._cache.bodies}
        wanted |= gone & self._locks.keys() if self._shard.watch_filter else asked
        await self._let_go(self._locks.keys() - wanted)
        await self._take(wanted - self._locks.keys())
        self._begun &= set(requests)
        for request in requests:
            if self._locks.keys() >= set(request.clusters):
                await self._answer(request)
        if self._queued:
            await self._admit()

    async def _admit(self) -> None:
        before = time.monotonic()
        await asyncio.sleep(0)
        if (now := time.monotonic()) - before > _LONGEST_TURN:
            self._slow_turn = now
        self._first_looks = {
            cluster: began
            for cluster, began in self._first_looks.items()
            if now < min(max(began, self._slow_turn) + _LONGEST_FIRST_LOOK, began + _LONGEST_PLACE)
            and self._runner.is_busy(cluster)
        }
        for cluster in list(self._queued)[: _FIRST_LOOKS_AT_ONCE - len(self._first_looks)]:
            del self._queued[cluster]
            self._first_looks[cluster] = now
            self._runner.adopt(cluster)

    def _on_change(self, change: Change) -> None:
        if change.key.kind == "Cluster":
            self._sorted = None

    def _own_clusters(self) -> set[ClusterKey]:
        if self._sorted is None:
            self._sorted = set(), set()
            for key in self._cache.by_kind["Cluster"]:
                is_others = not self._shard.has_cluster(self._cache.bodies[key])
                self._sorted[is_others].add(ClusterKey(*key[1:]))
        now, (own, others) = time.monotonic(), self._sorted
        self._elsewhere |= dict.fromkeys(others, now)
        self._elsewhere = {
            cluster: seen
            for cluster, seen in self._elsewhere.items()
            if now - seen <= self._handover
        }
        return own - self._elsewhere.keys()

    async def _live_requests(self) -> list[Request]:
        live = []
        for request in list(stored_requests(self._cache)):
            if any([await self._home.command_lock(*each).is_held() for each in request.clusters]):
                live.append(request)
            else:
                with self._alone(request):
                    await self._cache.store.delete(request.key)
        return live

    async def _let_go(self, clusters: set[ClusterKey]) -> None:
        for cluster in clusters:
            self._queued.pop(cluster, None)
            has_left = cluster in self._elsewhere
            if self._runner.drop(cluster) if has_left else self._runner.release(cluster):
                await self._locks.pop(cluster).aclose()
                why = "its watch-filter label has changed" if has_left else "gone"
                self._journal.say("info", f"{why}, and no longer managed", cluster)

    async def _take(self, clusters: set[ClusterKey]) -> None:
        async with AsyncExitStack() as unless_taken:
            locks: dict[ClusterKey, AsyncExitStack] = {}
            for cluster in sorted(clusters):
                with suppress(ClusterBusy):  # A command that began before this manager has it.
                    held = await unless_taken.enter_async_context(AsyncExitStack())
                    await held.enter_async_context(self._home.cluster_lock(*cluster, MANAGER))
                    locks[cluster] = held
            if any(map(self._may_have_a_past, locks)):
                await self._cache.refresh()  # All that their last holders did.
            unless_taken.pop_all()
        self._locks |= locks
        for cluster in locks:
            self._journal.say("info", "managed from now on", cluster)
            self._queued[cluster] = None

    def _may_have_a_past(self, cluster: ClusterKey) -> bool:
        """To read a whole API server again for each new cluster would slow a large fleet."""
        body = self._cache.bodies.get(Key("Cluster", *cluster), {})
        return self._home.identity is None or bool(body.get("metadata", {}).get("finalizers"))

    async def _answer(self, request: Request) -> None:
        if request not in self._begun:
            await self._cache.refresh()  # A watch may lag behind what the command has stored.
            self._begun.add(request)
            self._access.forget_answers()
            for cluster in request.clusters:
                self._queued.pop(cluster, None)
                self._runner.look_afresh(cluster)
        notices = self._journal.notices(request.clusters, request.since)
        report = self._runner.report(request.clusters)
        with self._alone(request):
            await write_answer(self._cache, request, report, notices)

    @contextmanager
    def _alone(self, request: Request) -> Iterator[None]:
        """One namespace's policy may refuse the write, which is no reason to stop the fleet."""
        try:
            yield
        except UserError as error:
            if request.key not in self._refused:
                self._refused = {k for k in self._refused if k in self._cache.bodies} | {
                    request.key
                }
                self._journal.say("error", str(error), key=request.key)
