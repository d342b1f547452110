"""`manager` on Kubernetes: every replica serves the webhooks, and the elected one reconciles."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import NoReturn

from azkube.api.errors import TransientError, UserError
from azkube.core.addon_versions import chart_repository
from azkube.manager import modes, webhooks
from azkube.manager.election import Election, Terms
from azkube.manager.install.rivals import refuse_rivals
from azkube.manager.intake import with_intake
from azkube.manager.journal import Journal
from azkube.manager.leading import AFTER_STATE_FAULT, Leader
from azkube.manager.metrics import Metrics
from azkube.manager.modes import Mode
from azkube.manager.preflight import gate
from azkube.manager.probes import Address, Health, Listeners, observable
from azkube.manager.shard import Shard
from azkube.manager.tenancy import confined
from azkube.operations.target import Target
from azkube.provider.access import AzureAccess
from azkube.runtime.controller import AnyController
from azkube.runtime.events import announcing
from azkube.store.kubernetes.api import KubeApi
from azkube.store.kubernetes.home import KubernetesHome
from azkube.workload.client import Workloads
from azkube.workload.helm import Installer


@dataclass(frozen=True)
class Role:
    """What the command line says about this replica."""

    listeners: Listeners
    terms: Terms
    namespace: str | None
    watch_filter: str | None
    controllers: str | None
    webhook_address: Address | None
    webhook_url: str | None
    """How the API server reaches the webhooks, if not through the Service."""


class Replica:
    """`own` is the target's home once more, connected: the Lease and the webhooks use it."""

    def __init__(self, target: Target, journal: Journal, role: Role, own: KubernetesHome) -> None:
        assert isinstance(target.home, KubernetesHome)
        self._home = target.home
        self._target = target
        self._journal = journal
        self._role = role
        self._own = own
        self._repository = chart_repository(target.variables)

    async def run(self) -> NoReturn:
        """Only CAPZ, or what is wrong from the start, ends it."""
        role, journal = self._role, self._journal
        async with (
            observable(role.listeners, partial(journal.say, "info")) as (health, metrics),
            self._own.connected() as api,
        ):
            while True:
                mark = await self._own.require_mark()
                mode = await modes.choose(api, role.controllers, mark.get("mode"))
                await refuse_rivals(api, provider_only=mode.half == "provider")
                journal.say("info", str(mode))
                serving = self._serve(api, mode, health, metrics)
                await modes.while_current(api, mode, role.terms.lease_seconds / 3, serving)
                journal.say("info", "upstream Cluster API has come; the controllers have stopped")

    async def _serve(self, api: KubeApi, mode: Mode, health: Health, metrics: Metrics) -> NoReturn:
        role, journal, system = self._role, self._journal, self._own.system_namespace
        async with AsyncExitStack() as held:
            if role.webhook_address and mode.has_webhooks:
                host, port = role.webhook_address
                port = await held.enter_async_context(
                    webhooks.serve(
                        api,
                        listen=(host or None, port),
                        url=role.webhook_url,
                        namespace=system,
                        provider_only=mode.is_beneath,
                        say=journal.say,
                    )
                )
                journal.say("info", f"webhooks on port {port}")
            shard = Shard(role.namespace or "", role.watch_filter or "", mode.half)
            leader = Leader(
                self._target,
                journal,
                metrics,
                partial(self._controllers, mode),
                self._access,
                shard,
                role.terms.lease_seconds,
                partial(announcing, api, instance=socket.gethostname()),
                mode.foreign,
            )
            election = Election(api, system, shard, role.terms, journal)
            health.unready = ""
            journal.say("info", f"manager started on {self._own.name}, as process {os.getpid()}")
            while True:
                await election.term(partial(self._lead, mode, leader, election.guard))

    async def _lead(self, mode: Mode, leader: Leader, guard: Callable[[], None]) -> NoReturn:
        while True:
            try:
                async with self._home.connected() as api:
                    api.before_write = guard
                    kinds = await mode.kinds(api)
                    async with self._home.open(self._role.namespace, kinds) as store:
                        await leader.run(store, guard)
            except (UserError, TransientError) as error:
                self._journal.say("error", str(error))
                await asyncio.sleep(AFTER_STATE_FAULT)

    @asynccontextmanager
    async def _access(self) -> AsyncIterator[AzureAccess]:
        async with (
            self._own.connected() as api,
            self._target.access() as access,
            confined(access, api),
        ):
            yield access

    def _controllers(
        self, mode: Mode, access: AzureAccess, workloads: Workloads, installer: Installer
    ) -> list[AnyController]:
        controllers = mode.controllers(self._target, access, workloads, installer)
        controllers = with_intake(controllers, self._repository)
        return gate(controllers, access, provider_only=mode.is_beneath)
