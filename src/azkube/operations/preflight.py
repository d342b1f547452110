"""Every rule in its turn: the offline ones, azkube's own refusals, then those that ask Azure."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from azkube.api.errors import UserError
from azkube.api.kinds import from_json
from azkube.check.clusters import clusters, is_made_by_controller
from azkube.check.findings import Finding, in_order
from azkube.check.implied import as_run, has_topologies
from azkube.check.offline import check_offline
from azkube.check.reporting import STORED
from azkube.check.rules.refusals import UNSUPPORTED_FIELD
from azkube.check.sites import Command
from azkube.check.survey import Baseline
from azkube.check.world import World
from azkube.manifest.load import Manifest
from azkube.operations.addon_check import AddonCheck
from azkube.operations.admission import refusals
from azkube.operations.online import OnlineCheck
from azkube.operations.reach import weighed_by_proxy
from azkube.operations.references import Bodies, parts_of_clusters, references
from azkube.operations.staging import staged
from azkube.operations.state import is_deleting, is_paused
from azkube.operations.target import Target
from azkube.operations.topology_admission import topology_refusals
from azkube.operations.wishes import Wishes
from azkube.runtime.objects import key_of
from azkube.store.protocol import Key

if TYPE_CHECKING:
    from azkube.operations.session import Session

_WEIGHT = {"note": 0, "warning": 1, "error": 2}


async def preflight(
    session: "Session",
    manifest: Manifest,
    stored: Bodies,
    wanted: Bodies,
    ignored: Collection[str] = (),
    *,
    skip_checks: bool = False,
    command: Command = "apply",
) -> list[Finding]:
    """For `plan` and the commands that change a cluster, on a session that is connected.

    `wanted` is the whole state with the manifest laid over it.
    """
    refused = list(refusals(manifest, stored, wanted))
    refused += topology_refusals(manifest, session.clusters, stored, wanted)
    if skip_checks:
        return in_order([*(Finding.of(each, "error") for each in manifest.problems), *refused])
    keys = concerned(manifest, wanted, session.clusters)
    world = World(manifest, (from_json(wanted[key]) for key in keys), complete=True)
    findings = with_refusals(check_offline(world, ignored), refused)
    if not (manifest.problems or refused):
        world = as_run(world)
        active = {key for key in session.clusters if key in wanted and not is_paused(wanted[key])}
        check = OnlineCheck(
            world, session.access, command, ignored, baseline_of(stored, wanted, active)
        )
        views = (view for view in clusters(world) if key_of(view.cluster) in active)
        findings = _joined(findings, await check.run(views))
    findings = weighed_by_proxy(findings, session.target.workload_proxy())
    # What is merely odd about a stored object was said when it was applied.
    return [f for f in findings if f.severity == "error" or f.position.file != STORED]


async def check_online(
    target: Target, manifest: Manifest, ignored: Collection[str] = ()
) -> list[Finding]:
    """All that `check` finds without `--offline`, the offline findings included. Needs no state."""
    world = World(manifest)
    wanted = staged(manifest, {}) if has_topologies(world) else {}
    notes = [
        replace(each, severity="note")
        for each in (*refusals(manifest, {}, {}), *topology_refusals(manifest, wanted, {}, wanted))
        if each.rule not in ignored
    ]
    findings = check_offline(world, ignored)
    world = as_run(world)
    async with target.access() as access:
        online = await OnlineCheck(world, access, "check", ignored).run(clusters(world))
    addons = [] if manifest.problems else await _check_addons(target, manifest, ignored)
    return in_order([*with_refusals(_joined(findings, online), notes), *addons])


async def _check_addons(
    target: Target, manifest: Manifest, ignored: Collection[str]
) -> list[Finding]:
    """As for a first `apply`, which would add the default ones."""
    from azkube.operations.addons import stage_addons

    wanted = staged(manifest, {})
    written = set(wanted)
    keys = sorted(key for key in written if key.kind == "Cluster")
    for key in keys:
        with suppress(UserError, ValueError):  # Other rules tell what is wrong with the cluster.
            stage_addons(key, written, {}, wanted, Wishes(), target.variables)
    return await AddonCheck(target, manifest, keys, {}, wanted, ignored).run()


def concerned(manifest: Manifest, wanted: Bodies, locked: Iterable[Key]) -> list[Key]:
    """The stored objects that the manifest joins, but for a controller's copies of templates."""
    keys = set[Key]().union(*parts_of_clusters(wanted, locked).values())
    keys |= {key for each in manifest.documents for _, key in references(each.object.to_json())}
    keys |= {named for key in keys & wanted.keys() for _, named in references(wanted[key])}
    for key in keys & wanted.keys():
        if key.kind == "HelmReleaseProxy" or is_deleting(wanted[key]):
            keys.discard(key)
        if key.kind.startswith("Machine") and is_made_by_controller(from_json(wanted[key])):
            named = (each for _, each in references(wanted[key]))
            keys -= {
                key,
                *(each for each in named if each.kind in ("AzureMachine", "KubeadmConfig")),
            }
    return sorted(keys & wanted.keys())


def baseline_of(stored: Bodies, wanted: Bodies, active: Iterable[Key]) -> Baseline:
    active = list(active)
    parts = parts_of_clusters(stored, active)
    kinds = ("AzureCluster", "AzureMachine", "Machine")
    keys = {key for cluster in active for key in parts.get(cluster, ()) if key.kind in kinds}
    edited = {key for key in keys if wanted.get(key, {}).get("spec") != stored[key].get("spec")}
    parts = parts_of_clusters(wanted, active)
    unedited = {
        cluster
        for cluster in active
        if all(
            key in stored and stored[key].get("spec") == wanted[key].get("spec")
            for key in parts.get(cluster, {cluster}) & wanted.keys()
        )
    }
    return Baseline(World(Manifest(), (from_json(stored[key]) for key in keys)), edited, unedited)


def with_refusals(findings: list[Finding], refused: list[Finding]) -> list[Finding]:
    """A rule's error at, above or below a refused field tells of the same mistake, and better."""
    faulted: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for each in findings:
        if each.severity == "error":
            faulted[each.kind, each.name].append(_stem(each))
    news = [
        each
        for each in refused
        if each.rule != UNSUPPORTED_FIELD.name
        or not any(
            stem.startswith(_stem(each)) or _stem(each).startswith(stem)
            for stem in faulted[each.kind, each.name]
        )
    ]
    return _joined(findings, news)


def _stem(finding: Finding) -> str:
    """The field, ending so that it is a prefix only of what lies beneath it."""
    path = finding.position.field.replace("[", ".[") + "."
    return path.replace(".userAssignedIdentities.", ".identity.")


def _joined(first: list[Finding], second: list[Finding]) -> list[Finding]:
    """Where both speak of one field the graver remains, and of equals the first."""
    said, added = _gravest(first), _gravest(second)
    kept = [each for each in first if added.get(_field(each), -1) <= _WEIGHT[each.severity]]
    new = [each for each in second if _WEIGHT[each.severity] > said.get(_field(each), -1)]
    # What was not checked is no opinion on the field where it is told.
    return in_order([*kept, *new, *(f for f in (*first, *second) if f.rule == "not-checked")])


def _gravest(findings: list[Finding]) -> dict[tuple[object, ...], int]:
    ordered = sorted(findings, key=lambda each: _WEIGHT[each.severity])
    return {_field(each): _WEIGHT[each.severity] for each in ordered}


def _field(finding: Finding) -> tuple[object, ...]:
    return finding.kind, finding.name, finding.position
