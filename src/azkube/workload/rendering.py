"""`helm template`: what a chart would install, with no cluster, and why it would not."""

import asyncio
import re
from contextlib import suppress
from pathlib import Path

import yaml

from azkube.api.errors import TransientError, UserError
from azkube.api.paths import dig
from azkube.workload.helm import HelmInstaller
from azkube.workload.helm_arguments import Release
from azkube.workload.helm_values import masked
from azkube.workload.registry import Registries
from azkube.workload.registry_mirrors import origin
from azkube.workload.registry_names import parse_image

_PATIENCE = 45
_FLAGS = {"disableHooks": "--no-hooks", "dependencyUpdate": "--dependency-update"}
# helm's exit status is always 1, so its words are all there is to go by.
_TEMPLATE_FAULT = re.compile(
    r"execution error|parse error|YAML parse error|template: |executing \""
)
_CERTAIN_FAULT = re.compile(
    r"chart requires kubeVersion|parse error at|library charts are not installable"
    r"|values don't meet the specifications(?!.*failing loading)",
    re.DOTALL,
)
_ABSENT = re.compile(
    r"not found in \S+ repository|: not found$|name unknown|manifest unknown|: 404 Not Found"
    r"|unable to locate any tags|could not locate a version matching",
    re.IGNORECASE,
)


class NoSuchChart(Exception):
    """The repository answered that it lacks the chart or the version."""


class Unavailable(Exception):
    """The chart could not be had, which says nothing about it."""


class Unrenderable(Exception):
    def __init__(self, message: str, *, is_certain: bool) -> None:
        super().__init__(message)
        self.is_certain = is_certain
        """Whether it would fail against a real cluster too."""


class Renderer(HelmInstaller):
    """Reaches a repository just as an install does."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._turns = asyncio.Semaphore(4)

    async def render(self, release: Release, kubernetes: str | None, *, is_upgrade: bool) -> str:
        flags = [flag for option, flag in _FLAGS.items() if release.options.get(option)]
        flags += ["--is-upgrade"] * is_upgrade
        flags += [f"--kube-version={kubernetes}"] if kubernetes else []
        flags += ["--values=-", f"--namespace={release.namespace}"]
        source, chart = _source(release)
        try:
            text = await self._ask(
                ["template", *flags, *source, "--", release.name, chart], release
            )
        except Unrenderable as error:
            # Without a version helm assumes its own.
            error.is_certain &= bool(kubernetes) or "kubeVersion" not in str(error)
            raise
        return re.sub(r"\A((Pulled|Digest): .*\n)+", "", text)

    async def version_of(self, release: Release) -> str:
        """The one that an absent version or a range comes to. Empty if that cannot be told."""
        if re.fullmatch(r"v?[0-9]+\.[0-9]+\.[0-9]+", release.version or ""):
            return release.version or ""
        source, chart = _source(release)
        with suppress(NoSuchChart, Unavailable, Unrenderable):
            text = await self._ask(["show", "chart", *source, "--", chart], release)
            if match := re.search(r"^version: \"?([\w.+-]+)", text, re.MULTILINE):
                return match[1]
        return ""

    async def _ask(self, arguments: list[str], release: Release) -> str:
        try:
            async with self._turns, asyncio.timeout(_PATIENCE):
                return await self._run("fetch it", arguments, release=release)
        except TimeoutError:
            raise Unavailable(f"helm did not finish in {_PATIENCE} seconds") from None
        except TransientError as error:
            raise _fault(str(error).partition(": ")[2], release.values) from None
        except UserError as error:
            if error.reason != "HelmFailed":
                raise Unavailable(f"{error.what}: {error.cause}") from None
            raise _fault(error.cause, release.values) from None


def _source(release: Release) -> tuple[list[str], str]:
    flags = [f"--version={release.version}"] if release.version else []
    if release.repo_url.startswith("oci://"):
        return flags, f"{release.repo_url.rstrip('/')}/{release.chart}"
    return [*flags, f"--repo={release.repo_url}"], release.chart


def _fault(complaint: str, values: str) -> Exception:
    message = complaint.partition("\n\nUse --debug")[0].strip()
    if message.startswith("failed to parse -"):
        return Unrenderable("its values are not a YAML map", is_certain=True)
    if _CERTAIN_FAULT.search(message) or _TEMPLATE_FAULT.search(message):
        is_certain = bool(_CERTAIN_FAULT.search(message))
        return Unrenderable(masked(message, values)[:1000], is_certain=is_certain)
    return NoSuchChart() if _ABSENT.search(message) else Unavailable(message[:1000])


async def versions_on_offer(release: Release, registries: Registries) -> list[str]:
    if release.repo_url.startswith("oci://"):
        chart = parse_image(_source(release)[1].removeprefix("oci://"))
        tags = await registries.tags(origin(chart.host), chart) if chart else []
        return [tag.replace("_", "+") for tag in tags]  # A tag cannot hold a plus.
    index = await registries.page(f"{release.repo_url.rstrip('/')}/index.yaml")
    with suppress(yaml.YAMLError, RecursionError, TypeError):
        entries = yaml.load(index, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        return [str(dig(each, "version")) for each in dig(entries, "entries", release.chart)]
    return []
