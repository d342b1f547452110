"""Which controllers a manager runs: all, or one half beside another's. Never a second core."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from azkube.api.errors import TransientError
from azkube.api.kinds import ADDONS, KINDS, Kind
from azkube.core.controllers import core_controllers
from azkube.kube.errors import Refused
from azkube.manager.install.names import is_ours
from azkube.manager.install.rivals import cluster_api_runs
from azkube.operations.target import Target
from azkube.provider.access import AzureAccess
from azkube.provider.boot_log import boot_log_end
from azkube.provider.controllers import provider_controllers
from azkube.runtime.controller import AnyController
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

    def controllers(
        self, target: Target, access: AzureAccess, workloads: Workloads, installer: Installer
    ) -> list[AnyController]:
        if self.half == "provider":
            return provider_controllers(access, workloads)
        boot_log = None if self.half else partial(boot_log_end, access)
        core = core_controllers(workloads, installer, target.token_life(), boot_log)
        return core if self.half else [*core, *provider_controllers(access, workloads)]

    async def kinds(self, api: KubeApi) -> list[Kind] | None:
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
        return [k for k in wanted if (k.api_version(), k.plural) in served or k.name == "Cluster"]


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


async def until_outdated(api: KubeApi, mode: Mode, seconds: float) -> None:
    """Returns once upstream Cluster API has come, and this mode must be chosen again."""
    if mode.is_beneath and mode.half == "provider":
        await asyncio.Event().wait()
    has_come = cluster_api_runs if mode.is_beneath else has_upstream
    while True:
        await asyncio.sleep(seconds)
        with suppress(TransientError):
            if await has_come(api):
                return
