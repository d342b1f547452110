"""Who reconciles a command's clusters: a manager while one runs, and otherwise the command."""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack, ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Self

from azkube.core.controllers import core_controllers
from azkube.operations.requests import Request, read_answer, stored_requests
from azkube.operations.target import Target
from azkube.provider.access import AzureAccess
from azkube.provider.boot_log import boot_log_end
from azkube.provider.controllers import provider_controllers
from azkube.runtime.cache import Cache, Change, ClusterKey
from azkube.runtime.controller import AnyController
from azkube.runtime.notices import Notice
from azkube.runtime.report import Report
from azkube.runtime.runner import Runner
from azkube.store.locks import MANAGER, ClusterBusy, ClusterLock, CommandLock, ManagerLock
from azkube.workload.client import Workloads
from azkube.workload.helm import Installer


def all_controllers(
    target: Target, access: AzureAccess, workloads: Workloads, installer: Installer
) -> list[AnyController]:
    return [
        *core_controllers(workloads, installer, target.token_life(), partial(boot_log_end, access)),
        *provider_controllers(access, workloads),
    ]


class Claim(ExitStack):
    """A command's hold on its clusters, which keeps other commands off them."""

    def __init__(self, state: Path) -> None:
        super().__init__()
        self.clusters: list[ClusterKey] = []
        self.since = time.time()
        self._state = state
        self._command = ""
        self._reconcilable: set[ClusterKey] = set()

    def take(self, clusters: Iterable[ClusterKey], command: str) -> None:
        self._command = command
        for cluster in clusters:
            self.enter_context(CommandLock(self._state, *cluster, command))
            # Earlier releases know only this lock.
            holder = ClusterLock(self._state, *cluster).holder()
            if holder and holder.command != MANAGER:
                raise ClusterBusy(cluster.name, holder)
            self.clusters.append(cluster)

    def may_reconcile(self) -> bool:
        """Take the right to reconcile all the clusters, unless a manager runs."""
        lacking = [cluster for cluster in self.clusters if cluster not in self._reconcilable]
        if lacking and ManagerLock(self._state).is_held():
            return False
        try:
            with ExitStack() as locks:
                for cluster in lacking:
                    locks.enter_context(ClusterLock(self._state, *cluster, self._command))
                self.enter_context(locks.pop_all())
        except ClusterBusy:
            return False  # A manager is just starting, or dying.
        self._reconcilable.update(lacking)
        return True


class Reconciler:
    """While entered, the claimed clusters are reconciled, from a fresh look at each object."""

    def __init__(
        self, cache: Cache, claim: Claim, runner: Runner, notify: Callable[[Notice], None]
    ) -> None:
        self._cache = cache
        self._claim = claim
        self._runner = runner
        self._notify = notify
        self._held = AsyncExitStack()
        self._request: Request | None = None
        self._following: asyncio.Task[None] | None = None
        self._heard: set[Notice] = set()
        self._stirred = asyncio.Event()

    async def __aenter__(self) -> Self:
        # Their commands were killed, or this one could not have had its claim.
        for stale in list(stored_requests(self._cache)):
            if set(stale.clusters) & set(self._claim.clusters):
                self._cache.record(stale.key, await self._cache.store.delete(stale.key))
        if self._claim.may_reconcile():
            await self._run_here()
        else:
            self._request = Request.new(self._claim.clusters, self._claim.since)
            await self._cache.store.create(self._request.to_json())
            self._cache.listeners.append(self._stir)
            self._following = asyncio.create_task(self._cache.follow())
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stop_watching()
        await self._held.aclose()

    async def report(self) -> Report:
        if self._request is None:
            return self._runner.report(self._claim.clusters)
        if self._following and self._following.done():
            self._following.result()
        report, notices = read_answer(self._cache, self._request)
        for notice in notices:
            if notice not in self._heard:
                self._heard.add(notice)
                self._notify(notice)
        if not self._claim.may_reconcile():
            return report
        self._notify("the manager has stopped, so this command goes on by itself")
        await self._stop_watching()
        await self._run_here()
        return Report()

    async def changed(self) -> None:
        if self._request is None:
            await self._runner.changed()
        else:
            await self._stirred.wait()
            self._stirred.clear()

    def _stir(self, _: Change) -> None:
        self._stirred.set()

    async def _run_here(self) -> None:
        await self._cache.load()
        await self._held.enter_async_context(self._runner)

    async def _stop_watching(self) -> None:
        request, self._request = self._request, None
        if request and self._following:
            self._cache.listeners.remove(self._stir)
            self._following.cancel()
            await asyncio.wait([self._following])
            with suppress(asyncio.CancelledError):
                self._following.exception()
            self._cache.record(request.key, await self._cache.store.delete(request.key))
