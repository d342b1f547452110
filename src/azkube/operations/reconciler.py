"""Who reconciles a command's clusters: a manager while one runs, and otherwise the command."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Self

from azkube.core.controllers import core_controllers
from azkube.operations.claim import Claim
from azkube.operations.requests import Request, read_answer, stored_requests
from azkube.operations.target import Target
from azkube.provider.access import AzureAccess
from azkube.provider.boot_log import boot_log_end
from azkube.provider.controllers import provider_controllers
from azkube.runtime.cache import Cache, Change
from azkube.runtime.controller import AnyController
from azkube.runtime.notices import Notice
from azkube.runtime.report import Report
from azkube.runtime.runner import Runner
from azkube.workload.client import Workloads
from azkube.workload.helm import Installer


def all_controllers(
    target: Target, access: AzureAccess, workloads: Workloads, installer: Installer
) -> list[AnyController]:
    return [
        *core_controllers(workloads, installer, target.token_life(), partial(boot_log_end, access)),
        *provider_controllers(access, workloads),
    ]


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
        if await self._claim.may_reconcile():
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
        if not await self._claim.may_reconcile():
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
