"""Which controllers a manager runs: all, or one half beside another's. Never a second core."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from azkube.api.defaults import with_defaults
from azkube.api.errors import TransientError, UserError
from azkube.api.kinds import ADDONS, KINDS, UPSTREAM_KINDS
from azkube.core.controllers import core_controllers
from azkube.kube.errors import Refused
from azkube.manager.install.names import is_ours
from azkube.manager.install.rivals import cluster_api_runs, refuse_returned_capz
from azkube.operations.takeover.guard import guarded
from azkube.operations.target import Target
from azkube.provider.access import AzureAccess
from azkube.provider.boot_log import boot_log_end
from azkube.provider.contract import standing_alone
from azkube.provider.controllers import provider_controllers
from azkube.runtime.controller import AnyController, Context, Outcome
from azkube.store.kubernetes.api import KubeApi
from azkube.workload.client import Workloads
from azkube.workload.helm import Installer

_DEFINITIONS = ("apiextensions.k8s.io/v1", "customresourcedefinitions")
_CLUSTERS = {"metadata.name": "clusters.cluster.x-k8s.io"}


@dataclass(frozen=True)
class Mode:
    half: str
    """`core`, `provider`, or empty for both."""
    is_beneath: bool
    """The core kinds are upstream's: its webhooks judge them, and it rolls no edited template."""

    def __str__(self) -> str:
        if self.half == "provider":
            return "provider-only mode: only the Azure controllers run"
        return "only the Cluster API controllers run" if self.half else "all controllers run"

    @property
    def has_webhooks(self) -> bool:
        """Beneath upstream there are only the provider's."""
        return not (self.is_beneath and self.half == "core")

    @property
    def foreign(self) -> frozenset[str]:
        return UPSTREAM_KINDS if self.half == "provider" else frozenset()

    def controllers(
        self, target: Target, access: AzureAccess, workloads: Workloads, installer: Installer
    ) -> list[AnyController]:
        if self.half == "provider":
            return list(map(standing_alone, provider_controllers(access, workloads)))
        boot_log = None if self.half else partial(boot_log_end, access)
        core = core_controllers(workloads, installer, target.token_life(), boot_log)
        if self.is_beneath:
            core = list(map(_defaulting, core))
        return guarded(core if self.half else [*core, *provider_controllers(access, workloads)])

    async def kinds(self, api: KubeApi) -> list[str] | None:
        """Those to watch; None for all. Beside another bootstrap provider, kubeadm's are absent."""
        if self.half != "provider":
            return None
        wanted = [kind for kind in KINDS if kind.group != ADDONS]
        served = {
            (version, each["name"])
            for version in {kind.api_version() for kind in wanted}
            for each in await api.resources(version)
        }
        # Asking for Cluster all the same gets the store's account of what is missing.
        return sorted(
            {"Cluster", *(k.name for k in wanted if (k.api_version(), k.plural) in served)}
        )


async def has_upstream(api: KubeApi) -> bool:
    """Whether the CRD of Cluster is another project's, or upstream's controllers run on ours."""
    with suppress(Refused):
        found, _ = await api.listing(*_DEFINITIONS, fields=_CLUSTERS, only_metadata=True)
        if not all(map(is_ours, found)):
            return True
    return await cluster_api_runs(api)


async def choose(api: KubeApi, asked: str | None, marked: str | None) -> Mode:
    """`asked` is the value of `--controllers`, and `marked` the mode that was installed."""
    is_beneath = marked == "provider-only" or await has_upstream(api)
    half = asked or ("provider" if is_beneath else "all")
    return Mode("" if half == "all" else half, is_beneath)


async def while_current(
    api: KubeApi, mode: Mode, seconds: float, work: Coroutine[Any, Any, None]
) -> None:
    """Run `work` until upstream Cluster API comes, and the mode must be chosen again.

    Raises if CAPZ comes.
    """
    task = asyncio.create_task(work)
    has_come = cluster_api_runs if mode.is_beneath else has_upstream
    try:
        while not (await asyncio.wait([task], timeout=seconds))[0]:
            await refuse_returned_capz(api)
            with suppress(TransientError, UserError):  # The store meets it too, and reports it.
                if not (mode.is_beneath and mode.half == "provider") and await has_come(api):
                    return
        task.result()
    finally:
        task.cancel()
        await asyncio.wait([task])


def _defaulting(inner: AnyController) -> AnyController:
    """Upstream's CRDs alone have no webhook, so each object gets its defaults here."""

    async def reconcile(obj: Any, ctx: Context) -> Outcome:
        # What a controller has made stays as it is, or each would undo the other's write.
        if not any(each.controller for each in obj.metadata.owner_references):
            full = with_defaults(obj)
            obj.spec, obj.metadata.labels = full.spec, full.metadata.labels
            await ctx.objects.save(obj)
        return await inner.reconcile(obj, ctx)

    return replace(inner, reconcile=reconcile)
