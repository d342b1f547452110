"""Which add-ons the sandbox really installs, and which it only records."""

from collections.abc import Callable

from azkube.api.errors import UserError
from azkube.cli.places import home
from azkube.cli.recording import RecordingInstaller
from azkube.cli.sandboxing import runs_real_kubernetes
from azkube.workload.client import Workload
from azkube.workload.helm import HelmInstaller, Installer
from azkube.workload.helm_arguments import Release
from azkube.workload.programs import find_helm


class SandboxInstaller:
    """It decides for each release, since a manager may outlive a change of the sandbox's mode."""

    def __init__(self, reaches: Callable[[str], bool]) -> None:
        self._reaches = reaches

    async def install(self, release: Release, workload: Workload) -> None:
        await self._choose(release).install(release, workload)

    async def uninstall(self, release: Release, workload: Workload) -> None:
        await self._choose(release).uninstall(release, workload)

    def _choose(self, release: Release) -> Installer:
        if not (self._reaches(release.repo_url) and runs_real_kubernetes()):
            return RecordingInstaller()
        if helm := find_helm(home()):
            return HelmInstaller(helm)
        raise UserError(
            f"chart {release.chart} needs helm, which is not on PATH",
            fix="put Helm 3 or 4 on PATH",
            reason="HelmNotFound",
        )
