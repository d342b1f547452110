"""Install charts with the real `helm`, version 3 or 4, apart from the person's own Helm set-up."""

import asyncio
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from azkube.api.errors import TransientError, UserError, as_one
from azkube.workload.helm_arguments import Release as Release
from azkube.workload.helm_arguments import install_arguments, problems, uninstall_arguments
from azkube.workload.helm_values import masked
from azkube.workload.registry_names import is_loopback

if TYPE_CHECKING:
    from azkube.workload.client import Workload

_UNFINISHED = ("pending-install", "pending-upgrade", "pending-rollback", "uninstalling")
# helm's exit status is always 1, so its words are all there is to go by.
_CHART_FAULT = re.compile(r"execution error|parse error|error converting YAML|template: |x509: ")
_PASSING = re.compile(
    r"cluster unreachable|connection (refused|reset|lost)|no such host|server misbehaving"
    r"|no route to host|network is unreachable|broken pipe|i/o timeout|handshake timeout"
    r"|timed out|deadline exceeded|\bEOF\b|too many ?requests|bad gateway|gateway timeout"
    r"|service unavailable|internal (server )?error|status code:? (429|5\d\d)"
    r"|unable to handle the request|etcdserver:|object has been modified"
    r"|another operation|already exists",
    re.IGNORECASE,
)
_MISSING_CRD = "ensure CRDs are installed first"
_NO_TLS, _PLAIN_HTTP = b"server gave HTTP response to HTTPS client", "--plain-http=true"
_CRD_PAUSES = (1, 3)
_GET_HELM = "install Helm 3 or 4 on PATH"


class Installer(Protocol):
    async def install(self, release: Release, workload: "Workload") -> None:
        """Install or upgrade. Unless its options say `wait`, no pod need be running yet."""

    async def uninstall(self, release: Release, workload: "Workload") -> None:
        """A release that is not there is no error."""


class HelmInstaller:
    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self._major: int | None = None

    async def install(self, release: Release, workload: "Workload") -> None:
        if errors := problems(release):
            raise as_one(errors)
        last = await _last_revision(release, workload)
        if last and last["labels"].get("status") in _UNFINISHED:
            # A helm that was killed leaves its claim behind, and no later helm will pass it.
            # What it had created bears the release's name, so the next run takes that over.
            await workload.delete("v1", "Secret", last["name"], release.namespace)
        arguments = install_arguments(release, await self._major_version())
        what = f"install chart {release.chart} as {release.namespace}/{release.name}"
        for pause in (*_CRD_PAUSES, None):
            try:
                await self._run(what, arguments, workload.access.kubeconfig, release)
                return
            except UserError as error:
                # Helm 4 can look for a kind before the CRD that it has just created is served.
                # A CRD that nothing creates gives the same words, so these tries are few.
                if pause is None or _MISSING_CRD not in error.cause:
                    raise
                await asyncio.sleep(pause)

    async def uninstall(self, release: Release, workload: "Workload") -> None:
        if problems(release):
            return  # Such a release was never installed.
        last = await _last_revision(release, workload)
        if last and last["labels"].get("status") != "uninstalled":
            what = f"uninstall {release.namespace}/{release.name}"
            await self._run(what, uninstall_arguments(release), workload.access.kubeconfig)

    async def _major_version(self) -> int:
        if self._major is None:
            version = await self._run("tell its version", ["version", "--short"])
            match = re.match(r"v([34])\.", version)
            if not match:
                cause = f"it says {version.strip()!r}"
                raise UserError(f"{self._path} is not Helm 3 or 4", cause=cause, fix=_GET_HELM)
            self._major = int(match[1])
        return self._major

    async def _run(
        self, what: str, arguments: list[str], kubeconfig: str = "", release: Release | None = None
    ) -> str:
        """Given a release, helm reads its values from stdin, and may use its repository."""
        with (
            tempfile.TemporaryDirectory(prefix="azkube-helm-") as home,
            _private_file(kubeconfig, home) as (path, descriptor),
            repository_access(release, home) as (flags, descriptors),
        ):
            try:
                helm = await asyncio.create_subprocess_exec(
                    self._path,
                    arguments[0],
                    *flags,
                    *arguments[1:],
                    cwd=home,  # Empty, since helm prefers a local folder to a chart of that name.
                    env=_environment(home, path),
                    pass_fds=[descriptor, *descriptors],
                    stdin=asyncio.subprocess.PIPE,
                    stdout=asyncio.subprocess.PIPE,
                    stderr=asyncio.subprocess.PIPE,
                )
            except OSError as error:
                cause = error.strerror or str(error)
                raise UserError(f"Cannot run {self._path}", cause=cause, fix=_GET_HELM) from error
            try:
                output, complaint = await helm.communicate(
                    (release.values if release else "").encode()
                )
            finally:
                if helm.returncode is None:
                    with suppress(ProcessLookupError):
                        helm.kill()
                    await helm.wait()
        is_local = release is not None and is_loopback(release.repo_url)
        if is_local and _NO_TLS in complaint and _PLAIN_HTTP not in arguments:
            # Docker and containerd also let a registry on this machine go without TLS.
            plain = [arguments[0], _PLAIN_HTTP, *arguments[1:]]
            return await self._run(what, plain, kubeconfig, release)
        if helm.returncode:
            values = release.values if release else ""
            raise _failure(what, helm.returncode, complaint.decode(errors="replace"), values)
        return output.decode(errors="replace")


async def _last_revision(release: Release, workload: "Workload") -> dict[str, Any] | None:
    """The metadata of the newest Secret in which Helm keeps this release."""
    labels = {"owner": "helm", "name": release.name}
    records = await workload.list("v1", "Secret", release.namespace, labels=labels)
    revisions = [record["metadata"] for record in records]
    return max(revisions, key=lambda meta: int(meta["labels"].get("version", 0)), default=None)


@contextmanager
def repository_access(
    release: Release | None, folder: str
) -> Iterator[tuple[list[str], list[int]]]:
    """helm's flags for a repository's login and CA, and the descriptors that it must inherit."""
    flags = ["--insecure-skip-tls-verify"] if release and release.skips_tls_check else []
    texts = (
        {"--registry-config": release.registry_config, "--ca-file": release.ca} if release else {}
    )
    descriptors = []
    with ExitStack() as files:
        for flag, text in texts.items():
            if text:
                path, descriptor = files.enter_context(_private_file(text, folder))
                flags.append(f"{flag}={path}")
                descriptors.append(descriptor)
        yield flags, descriptors


@contextmanager
def _private_file(text: str, folder: str) -> Iterator[tuple[str, int]]:
    """An owner-only file. On Linux it has no name, so that not even kill -9 leaves it behind."""
    nameless = sys.platform == "linux"
    create = tempfile.TemporaryFile if nameless else tempfile.NamedTemporaryFile
    with create(dir=folder) as file:
        file.write(text.encode())
        file.flush()
        yield f"/proc/self/fd/{file.fileno()}" if nameless else file.name, file.fileno()


def _environment(home: str, kubeconfig: str) -> dict[str, str]:
    """The person's proxies and trusted CAs, but none of their clusters, repositories or plugins."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("HELM_", "KUBE"))}
    homes = ["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "DOCKER_CONFIG"]
    own = {name: f"{home}/.{name.lower()}" for name in [*homes, "KUBECACHEDIR"]}
    return {**kept, **own, "KUBECONFIG": kubeconfig}


def _failure(what: str, status: int, complaint: str, values: str) -> Exception:
    # Warnings come first, and their words must not decide the class.
    message = re.split(r"^Error: ", complaint, maxsplit=1, flags=re.MULTILINE)[-1].strip()
    if status < 0:
        return TransientError(f"helm could not {what}: signal {-status} ended it")
    is_passing = _PASSING.search(message) and not _CHART_FAULT.search(message)
    message = masked(message, values, only_secrets=True)
    if is_passing:
        return TransientError(f"helm could not {what}: {message}")
    return UserError(
        f"helm could not {what}",
        cause=message,
        fix="check the HelmChartProxy's repoURL, chartName, version, valuesTemplate, credentials "
        "and tlsConfig",
        reason="HelmFailed",
    )
