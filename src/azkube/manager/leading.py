"""Running the controllers over a store, for the one process that has the right to."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from dataclasses import dataclass
from functools import partial

from azkube.api.base import Object
from azkube.api.errors import TransientError
from azkube.arm.oversight import Oversight, oversight
from azkube.manager.fleet import Fleet
from azkube.manager.journal import Journal
from azkube.manager.metrics import Metrics
from azkube.manager.shard import Shard
from azkube.operations.target import Target
from azkube.provider.access import AzureAccess
from azkube.runtime.cache import Cache
from azkube.runtime.clock import Clock
from azkube.runtime.controller import AnyController
from azkube.runtime.notices import Notice
from azkube.runtime.objects import Objects
from azkube.runtime.runner import Runner
from azkube.runtime.step import Result
from azkube.store.protocol import Store
from azkube.workload.client import Workload, Workloads
from azkube.workload.helm import Installer, Release

AFTER_STATE_FAULT = 5.0
_BETWEEN_ROUNDS = 0.1
_LONGEST_REST = 1.0
"""Nothing tells when a lock is freed."""

Notify = Callable[[Object, Notice], None]
Controllers = Callable[[AzureAccess, Workloads, Installer], list[AnyController]]


@dataclass(frozen=True)
class Leader:
    target: Target
    journal: Journal
    metrics: Metrics
    controllers: Controllers
    access: Callable[[], AbstractAsyncContextManager[AzureAccess]]
    shard: Shard = Shard()  # noqa: RUF009
    handover: float = 0.0
    announcing: Callable[[Cache], AbstractAsyncContextManager[Notify]] | None = None
    foreign: frozenset[str] = frozenset()
    """Kinds whose controllers run elsewhere."""

    async def run(self, store: Store, guard: Callable[[], None] = lambda: None) -> None:
        """Until the target is restarted. `guard` is asked before each request to Azure."""
        target, journal, metrics = self.target, self.journal, self.metrics
        overseer = Oversight(guard, metrics.answered, metrics.paced)
        async with AsyncExitStack() as held:
            held.callback(oversight.reset, oversight.set(overseer))
            objects = await Objects.open(store)
            objects.cache.foreign = self.foreign
            objects.cache.listeners.append(journal.observe)
            access = await held.enter_async_context(self.access())
            workloads = await held.enter_async_context(Workloads(target.workload_proxy()))
            hearers: list[Notify] = [journal.notice]
            if self.announcing:
                hearers.append(await held.enter_async_context(self.announcing(objects.cache)))
            runner = Runner(
                objects,
                self.controllers(access, workloads, _CurrentInstaller(target)),
                (),
                clock=Clock(),
                timing=target.timing(),
                notify=partial(_tell, hearers),
                reconciled=self._reconciled,
                takes_loose=self.shard.has_loose,
            )
            fleet = Fleet(
                target.home,
                objects.cache,
                runner,
                access,
                journal,
                self.shard,
                handover=self.handover,
            )
            # In this order, so that no reconcile outlives its cluster's lock.
            await held.enter_async_context(fleet)
            await held.enter_async_context(runner)
            held.enter_context(metrics.leading(runner, fleet))
            while not target.has_restarted():
                await self._round(fleet, runner)
        journal.say("info", f"{target.name} has been restarted; connecting again")

    def _reconciled(self, kind: str, result: Result, took: float) -> None:
        self.metrics.reconciled(kind, result, took)
        self.journal.unsaved(result)

    async def _round(self, fleet: Fleet, runner: Runner) -> None:
        try:
            await fleet.tend()
        except TransientError as error:
            self.journal.say("error", str(error))
            await asyncio.sleep(_LONGEST_REST)
        await asyncio.sleep(_BETWEEN_ROUNDS)
        with suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_REST):
                await runner.changed()


def _tell(hearers: list[Notify], obj: Object, notice: Notice) -> None:
    for hear in hearers:
        hear(obj, notice)


class _CurrentInstaller:
    """Looks for helm at each use: a command may have fetched it since the manager started."""

    def __init__(self, target: Target) -> None:
        self._target = target

    async def install(self, release: Release, workload: Workload) -> None:
        await (await self._target.installer(is_needed=False)).install(release, workload)

    async def uninstall(self, release: Release, workload: Workload) -> None:
        await (await self._target.installer(is_needed=False)).uninstall(release, workload)
