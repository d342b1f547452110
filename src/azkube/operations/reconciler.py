"""Who reconciles a command's clusters: a manager while one runs, and otherwise the command."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Self

from azkube.api.errors import TransientError
from azkube.core.controllers import core_controllers
from azkube.operations.claim import Claim
from azkube.operations.requests import Request, read_answer, stored_requests
from azkube.operations.takeover.guard import guarded
from azkube.operations.target import Target
from azkube.operations.watching import combined, watched_report
from azkube.provider.access import AzureAccess
from azkube.provider.boot_log import boot_log_end
from azkube.provider.controllers import provider_controllers
from azkube.runtime.cache import Cache, Change, ClusterKey
from azkube.runtime.controller import AnyController
from azkube.runtime.notices import Notice
from azkube.runtime.report import Report
from azkube.runtime.runner import Runner
from azkube.workload.client import Workloads
from azkube.workload.helm import Installer

_NOBODY_BUILDS = (
    "no azkube manager is running, and beneath Cluster API a command only watches: "
    "nothing happens in Azure until `azkube manager` runs"
)


def all_controllers(
    target: Target, access: AzureAccess, workloads: Workloads, installer: Installer
) -> list[AnyController]:
    core = core_controllers(
        workloads, installer, target.token_life(), partial(boot_log_end, access)
    )
    return guarded([*core, *provider_controllers(access, workloads)])


class Reconciler:
    """While entered, the claimed clusters are reconciled, from a fresh look at each object."""

    def __init__(
        self,
        cache: Cache,
        claim: Claim,
        new_runner: Callable[[], Runner],
        notify: Callable[[Notice], None],
    ) -> None:
        self._cache = cache
        self._claim = claim
        self._new_runner = new_runner
        self._notify = notify
        self._held = AsyncExitStack()
        self._runner: Runner | None = None
        self._requests: dict[ClusterKey, Request] = {}
        """One for each cluster, since each may have another manager."""
        self._only_watches = False
        self._following: asyncio.Task[None] | None = None
        self._heard: set[Notice] = set()
        self._stirred = asyncio.Event()

    async def __aenter__(self) -> Self:
        claim = self._claim
        # Their commands were killed, or this one could not have had its claim.
        for stale in list(stored_requests(self._cache)):
            if set(stale.clusters) & set(claim.clusters):
                self._cache.record(stale.key, await self._cache.store.delete(stale.key))
        self._only_watches = await claim.home.is_provider_only()
        await claim.take_unmanaged()
        for cluster in (each for each in claim.clusters if each not in claim.own):
            request = Request.new([cluster], claim.since, is_shared=self._only_watches)
            await self._cache.store.create(request.to_json())
            self._requests[cluster] = request
            if self._only_watches and not await claim.is_managed(cluster):
                self._notify(_NOBODY_BUILDS)
        if self._only_watches or (self._requests and not claim.own):
            self._cache.listeners.append(self._stir)
            self._following = asyncio.create_task(self._cache.follow())
        else:
            await self._run_here(claim.own)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._held.aclose()
        await self._stop_following()
        await self._withdraw(list(self._requests))

    async def report(self) -> Report:
        if self._following and self._following.done():
            self._following.result()
        reports = [self._answer(request) for request in self._requests.values()]
        if self._only_watches:
            return watched_report(self._cache, self._claim.clusters, combined(reports).failures)
        if self._requests and await self._take_over():
            return Report()
        if self._runner:
            reports.append(self._runner.report(self._claim.own))
        return combined(reports)

    async def changed(self) -> None:
        if self._runner:
            await self._runner.changed()
        else:
            await self._stirred.wait()
            self._stirred.clear()

    def _answer(self, request: Request) -> Report:
        report, notices = read_answer(self._cache, request)
        for notice in notices:
            if notice not in self._heard:
                self._heard.add(notice)
                self._notify(notice)
        return report

    async def _take_over(self) -> bool:
        with suppress(TransientError):  # A command that waits outlasts a restart of the server.
            await self._claim.take_unmanaged()
        if taken := [cluster for cluster in self._requests if cluster in self._claim.own]:
            self._notify("the manager has stopped, so this command goes on by itself")
            await self._stop_following()
            await self._withdraw(taken)
            await self._run_here(taken)
        return bool(taken)

    def _stir(self, _: Change) -> None:
        self._stirred.set()

    async def _run_here(self, clusters: list[ClusterKey]) -> None:
        await self._cache.refresh()
        if self._runner is None:
            self._runner = await self._held.enter_async_context(self._new_runner())
        else:
            for cluster in clusters:
                self._runner.look_afresh(cluster)

    async def _stop_following(self) -> None:
        following, self._following = self._following, None
        if following:
            self._cache.listeners.remove(self._stir)
            following.cancel()
            await asyncio.wait([following])
            with suppress(asyncio.CancelledError):
                following.exception()

    async def _withdraw(self, clusters: list[ClusterKey]) -> None:
        for key in [self._requests.pop(cluster).key for cluster in clusters]:
            with suppress(TransientError):  # A manager clears away what no command waits on.
                self._cache.record(key, await self._cache.store.delete(key))
