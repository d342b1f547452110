"""The preflight of add-ons: which are new or change, and what their charts and registries say."""

import asyncio
import base64
import gzip
import json
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from azkube.api.errors import UserError
from azkube.api.kinds import from_json
from azkube.api.paths import dig
from azkube.check.findings import CheckFailed, Finding, has_errors, in_order
from azkube.check.reporting import STORED, report
from azkube.check.rules.online.charts import Addon, judge_addon
from azkube.check.world import World
from azkube.manifest.load import Manifest
from azkube.operations.references import Bodies, parts_of_clusters, references
from azkube.operations.state import is_deleting, is_paused
from azkube.operations.target import Target
from azkube.store.protocol import Json, Key
from azkube.workload.registry_mirrors import Endpoint, Mirrors, own_mirrors

_DEFAULT = "(default add-on)"


class AddonCheck:
    def __init__(
        self,
        target: Target,
        manifest: Manifest,
        clusters: Iterable[Key],
        stored: Bodies,
        wanted: Bodies,
        ignored: Collection[str],
    ) -> None:
        self._target = target
        self._manifest = manifest
        self._ignored = ignored
        self._addons = [
            addon
            for addon in _changing(clusters, stored, wanted, own_mirrors(target.variables))
            if addon.release is None or target.reaches(addon.release.repo_url)
        ]
        self._put_off: list[Addon] = []

    async def run(self) -> list[Finding]:
        return await self._judge(self._addons)

    async def joined_to(self, findings: list[Finding]) -> list[Finding]:
        """Raises `CheckFailed` if there is an error."""
        findings = in_order([*findings, *await self.run()])
        if has_errors(findings):
            raise CheckFailed(findings)
        return findings

    async def finish(self) -> list[Finding]:
        """As `joined_to`, for the charts that had to wait until helm was fetched."""
        findings = await self._judge(self._put_off) if self._put_off and self._target.helm() else []
        if has_errors(findings):
            raise CheckFailed(findings)
        return findings

    async def _judge(self, addons: list[Addon]) -> list[Finding]:
        if not addons:
            return []
        from azkube.workload.registry import Registries
        from azkube.workload.rendering import Renderer

        helm = self._target.helm()
        self._put_off = [] if helm else [each for each in addons if each.release]
        renderer = Renderer(helm) if helm else None
        async with Registries(self._target.reaches) as registries:
            found = await asyncio.gather(*(judge_addon(a, renderer, registries) for a in addons))
        world = World(self._manifest)
        findings = [
            _placed(finding, addon)
            for addon, verdicts in zip(addons, found, strict=True)
            for page, fault in verdicts
            for finding in report(page, [fault], world, self._ignored)
        ]
        # With no helm, every chart would say the same.
        unasked = [each for each in findings if each.kind == "HelmChartProxy"] * (helm is None)
        return in_order(each for each in findings if each not in unasked[1:])


def _placed(finding: Finding, addon: Addon) -> Finding:
    if addon.is_default and finding.position.file == STORED:
        return replace(finding, position=replace(finding.position, file=_DEFAULT))
    return finding


def _changing(
    clusters: Iterable[Key], stored: Bodies, wanted: Bodies, own: dict[str, Endpoint]
) -> Iterator[Addon]:
    """What is installed is not asked about again: a registry's lapse must not stop `scale`."""
    clusters = list(clusters)
    before, after = parts_of_clusters(stored, clusters), parts_of_clusters(wanted, clusters)
    for cluster in clusters:
        if cluster not in wanted or is_paused(wanted[cluster]):
            continue
        is_built = cluster in stored and not is_paused(stored[cluster])
        parts = after[cluster]
        if is_built and parts == before[cluster] and all(stored[k] is wanted[k] for k in parts):
            continue
        old = _addons_of(cluster, before[cluster], stored, own) if is_built else {}
        has_run = dig(stored.get(cluster), "status", "initialization", "controlPlaneInitialized")
        for key, addon in _addons_of(cluster, parts, wanted, own).items():
            is_upgrade = bool(has_run) and key in old
            is_once = dig(wanted[key], "spec", "reconcileStrategy") == "InstallOnce"
            if addon != old.get(key) and not (is_once and is_upgrade):
                known = old[key].objects if key in old else ()
                is_same_systems = key in old and old[key].has_windows == addon.has_windows
                news = [each for each in addon.objects if not (is_same_systems and each in known)]
                yield replace(addon, objects=news, is_upgrade=is_upgrade)


def _addons_of(
    cluster: Key, parts: Collection[Key], bodies: Bodies, own: dict[str, Endpoint]
) -> dict[Key, Addon]:
    """Without those whose faults are for the offline rules and the plan to tell."""
    members = [bodies[key] for key in sorted(parts) if not is_deleting(bodies[key])]
    holders = [each for each in members if each["kind"] in ("HelmChartProxy", "ClusterResourceSet")]
    if not holders:
        return {}
    from azkube.api.helm import HelmChartProxy
    from azkube.core.chart_values import release_for, with_endpoint
    from azkube.workload.helm_arguments import problems

    machines = (each for each in members if each["kind"].startswith("Azure"))
    has_windows = any('"osType": "Windows"' in json.dumps(each.get("spec")) for each in machines)
    mirrors = Mirrors(own, [file for each in members for file in _files(each, bodies)])
    version = _kubernetes(bodies[cluster], bodies)
    addons = {}
    for body in holders:
        obj, release, objects = from_json(body), None, []
        with suppress(UserError, ValueError):
            if isinstance(obj, HelmChartProxy):
                release = release_for(obj, with_endpoint(bodies[cluster]), bodies.get)
                if problems(release):
                    continue
            else:
                objects = list(held_by(body, bodies))
            addons[Key.of(body)] = Addon(obj, release, objects, has_windows, version, mirrors)
    return addons


def held_by(resource_set: Json, bodies: Bodies) -> Iterator[Json]:
    """The objects in a ClusterResourceSet's ConfigMaps and Secrets."""
    from azkube.core.resource_set_sources import contents, objects_in

    for each in dig(resource_set, "spec", "resources") or ():
        source = bodies.get(Key(each["kind"], resource_set["metadata"]["namespace"], each["name"]))
        with suppress(ValueError):
            for content in contents(source).values() if source else ():
                yield from objects_in(content)


def _kubernetes(cluster: Json, bodies: Bodies) -> str | None:
    named = (bodies.get(key) for _, key in references(cluster) if "ControlPlane" in key.kind)
    version = dig(next(named, None), "spec", "version") or dig(
        cluster, "spec", "topology", "version"
    )
    return str(version) if version else None


def _files(body: Json, bodies: Bodies) -> Iterator[tuple[str, str]]:
    """The TOML files that a control plane or a bootstrap template gives its machines."""
    if not body["kind"].startswith("Kubeadm"):
        return
    from azkube.core.resource_set_sources import contents

    spec = body.get("spec", {})
    spec = spec.get("kubeadmConfigSpec") or dig(spec, "template", "spec") or spec
    for file in spec.get("files") or ():
        if not file["path"].endswith(".toml"):
            continue
        with suppress(ValueError, LookupError, OSError, EOFError, zlib.error):
            content = file.get("content", "").encode()
            if source := dig(file, "contentFrom", "secret"):
                secret = bodies[Key("Secret", body["metadata"]["namespace"], source["name"])]
                content = contents(secret)[source["key"]]
            encoding = file.get("encoding") or ""
            content = base64.b64decode(content) if "base64" in encoding else content
            content = gzip.decompress(content) if "gzip" in encoding else content
            yield file["path"].replace("\\", "/"), content.decode()
