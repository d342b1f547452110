"""What a changing command holds while it works: the state, its clusters' locks, and controllers."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Container, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import TYPE_CHECKING

from azkube.api.errors import UserError, as_one
from azkube.arm.oversight import Oversight, oversight
from azkube.operations.audience import Audience
from azkube.operations.claim import Claim
from azkube.operations.move.marks import refuse_if_moving
from azkube.operations.namespaces import namespace_labels
from azkube.operations.patience import STANDSTILL_SECONDS, Headway, timed_out
from azkube.operations.reach import Reach
from azkube.operations.references import parts_of_clusters
from azkube.operations.state import is_deleting
from azkube.operations.target import Target
from azkube.operations.tree import Branch, cluster_tree
from azkube.operations.upkeep import needs_of
from azkube.provider.access import AzureAccess
from azkube.runtime.cache import ClusterKey
from azkube.runtime.clock import Clock
from azkube.runtime.notices import Notice
from azkube.runtime.objects import Objects
from azkube.runtime.report import Report
from azkube.store.protocol import Json, Key
from azkube.workload.client import Workloads

if TYPE_CHECKING:
    from azkube.operations.reconciler import Reconciler
    from azkube.workload.helm import Installer

_BETWEEN_LOOKS = 0.1
_REST, _LONGEST_REST = 40, 1.0
"""So many times as long as drawing the trees took: a look takes its time from the controllers."""
_LONGEST_SILENCE = 0.5
"""Elapsed times on a terminal move on even while nothing happens."""


class Session:
    access: AzureAccess
    workloads: Workloads

    def __init__(
        self,
        target: Target,
        audience: Audience,
        objects: Objects,
        held: AsyncExitStack,
        only_reads: bool,
    ) -> None:
        self.only_reads = only_reads
        self.target = target
        self.audience = audience
        self.objects = objects
        self.store = objects.cache.store
        self.bodies = objects.cache.bodies
        self.clusters: list[Key] = []
        self._held = held
        self._claim = Claim(target.home, self.bodies, held)

    async def lock(self, clusters: Iterable[Key], command: str) -> None:
        """Take these clusters, and catch up with what their last holder did."""
        keys = sorted(set(clusters) - set(self.clusters))
        for key in keys:
            self.target.home.require_sight(key.namespace)
        if not self.only_reads:
            await self._claim.take((ClusterKey(*key[1:]) for key in keys), command)
            await self._claim.take_unmanaged()
        self.clusters += keys
        await self.objects.cache.refresh()
        if command != "delete" and not self.only_reads:  # `--orphan` clears away a remnant.
            for key in keys:
                refuse_if_moving(self.bodies.get(key))

    async def connect(self) -> None:
        """Make `access` and `workloads` usable. Nothing is sent to either yet."""
        self.access = await self._held.enter_async_context(self.target.access())
        # A command that takes no cluster, such as `logs`, may look at any.
        near = self.clusters or self.objects.cache.by_kind["Cluster"]
        namespaces = (key.namespace for key in near)
        self.access.namespace_labels = await namespace_labels(self.target.home, namespaces)
        proxy = self.target.workload_proxy()
        self.workloads = await self._held.enter_async_context(Workloads(proxy))

    def reconciler(self, installer: "Installer", notify: Callable[[Notice], None]) -> "Reconciler":
        # Imported late: a plan needs no controller.
        from azkube.operations.reconciler import Reconciler, all_controllers
        from azkube.runtime.runner import Runner

        def new_runner() -> Runner:
            return Runner(
                self.objects,
                all_controllers(self.target, self.access, self.workloads, installer),
                self._claim.own,
                clock=Clock(),
                timing=self.target.timing(),
                notify=lambda _, notice: notify(notice),
                takes_loose=self._takes_loose,
            )

        return Reconciler(self.objects.cache, self._claim, new_runner, notify)

    def _takes_loose(self, body: Json) -> bool:
        """In a shared home, other namespaces are other people's, but for what we are deleting."""
        is_near = any(each.namespace == Key.of(body).namespace for each in self._claim.own)
        return self.target.home.identity is None or is_near or is_deleting(body)

    async def unmet_needs(self, cluster: Key) -> list[str]:
        """Why it needs a manager. Empty while one runs."""
        key = ClusterKey(*cluster[1:])
        needs = list(needs_of(self.objects.members(key)))
        return [] if needs and await self._claim.is_managed(key) else needs

    def trees(self) -> list[Branch]:
        return [
            cluster_tree(self.bodies[key], self.objects.members(ClusterKey(*key[1:])))
            for key in self.clusters
            if key in self.bodies
        ]

    async def wait(
        self,
        reconciler: "Reconciler",
        *,
        until: Callable[[Report], Awaitable[bool]],
        outgoing: Container[Key],
        timeout: float | None,
    ) -> None:
        """Show progress until done, a permanent failure, the timeout or else a standstill."""
        limit, headway = asyncio.timeout(timeout or STANDSTILL_SECONDS), Headway(self.trees())
        reach = Reach(self.bodies, self.target.timing())
        try:
            async with limit:
                while not await until(await reconciler.report()):
                    began = time.thread_time()
                    self.audience.show_progress(trees := self.trees())
                    took = time.thread_time() - began
                    if failures := self._failures(await reconciler.report(), outgoing):
                        raise _distinct(failures)
                    if (await reconciler.report()).has_seen_all:  # Or it is old news.
                        reach.require(trees)
                    if timeout is None and headway.is_made(trees):
                        limit.reschedule(asyncio.get_running_loop().time() + STANDSTILL_SECONDS)
                    await asyncio.sleep(min(max(_BETWEEN_LOOKS, _REST * took), _LONGEST_REST))
                    with suppress(TimeoutError):
                        async with asyncio.timeout(_LONGEST_SILENCE):
                            await reconciler.changed()
        except TimeoutError:
            if not limit.expired():
                raise
            raise timed_out(timeout, self.trees()) from None
        self.audience.show_progress(self.trees())

    def _failures(self, report: Report, outgoing: Container[Key]) -> list[UserError]:
        """Those of our clusters. For an object on its way out, only a failure to go counts."""
        failures = {key: error for key, error in report.failures.items() if key in self.bodies}
        if not failures:
            return []
        parts = parts_of_clusters(self.bodies, self.clusters)
        return [
            error
            for key, error in failures.items()
            if any(key in parts.get(cluster, ()) for cluster in self.clusters)
            and (key not in outgoing or (is_deleting(self.bodies[key]) and not report.busy))
        ]


@asynccontextmanager
async def open_session(
    target: Target, audience: Audience, *, only_reads: bool = False
) -> AsyncIterator[Session]:
    """One that only reads works on a copy of the state in memory, and takes no lock."""
    if not only_reads:
        target.token_life()  # A bad value is told before anything is stored.
    async with AsyncExitStack() as held:
        if only_reads:
            store = await held.enter_async_context(target.home.open_copy())
        else:
            store = await held.enter_async_context(target.home.open())
            held.callback(oversight.reset, oversight.set(Oversight(target.home.require_locks)))
        yield Session(target, audience, await Objects.open(store), held, only_reads)


def _distinct(failures: list[UserError]) -> UserError:
    errors = list({str(error): error for error in failures}.values())
    return as_one(errors)
