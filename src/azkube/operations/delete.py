"""`delete`: remove clusters from Azure, and then the objects that only they used."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from azkube.api import labels
from azkube.api.base import Object
from azkube.api.cluster import Cluster
from azkube.api.conditions import timestamp
from azkube.api.errors import UserError
from azkube.api.paths import dig
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Kept
from azkube.core.merge import LEAVES_WITH
from azkube.core.topology.refusals import is_implied
from azkube.operations.addon_changes import addon_changes
from azkube.operations.admission import read_manifest
from azkube.operations.amending import amend
from azkube.operations.audience import Audience
from azkube.operations.dropped import WORKERS
from azkube.operations.plan import ObjectChange, Plan
from azkube.operations.plan import plan as plan_changes
from azkube.operations.readable import models_around
from azkube.operations.references import Bodies, parts_of_classes, parts_of_clusters, references
from azkube.operations.session import Session, open_session
from azkube.operations.state import NoSuchCluster, annotated, find_cluster, is_paused
from azkube.operations.takeover.sources import require_taken_over
from azkube.operations.target import Target
from azkube.operations.unblocking import eased_machines
from azkube.provider.preview import preview_delete, require_removable
from azkube.runtime.notices import LeftBehind, Notice
from azkube.runtime.objects import Objects, key_of
from azkube.runtime.report import Report
from azkube.store.protocol import Json, Key

_ADDONS = ("HelmChartProxy", "ClusterResourceSet")


@dataclass
class Deleted:
    objects: list[Key] = field(default_factory=list)
    kept: list[Kept] = field(default_factory=list)


async def delete_cluster(
    target: Target,
    audience: Audience,
    name: str,
    namespace: str | None,
    *,
    volumes: bool,
    timeout: float | None,
) -> Deleted:
    async with open_session(target, audience) as session:
        try:
            asked = [find_cluster(session.bodies.values(), name, namespace)]
        except NoSuchCluster as absent:
            audience.note(f"{absent.what}, or it is already deleted ({absent.cause})")
            audience.note(absent.fix)
            audience.note("if its state is lost, add --by-tags to find what it left in Azure")
            asked = []
        return await _delete(session, asked, volumes, timeout)


async def delete_files(
    target: Target,
    audience: Audience,
    files: Sequence[str],
    *,
    volumes: bool,
    timeout: float | None,
) -> Deleted:
    manifest = read_manifest(files, target.variables)
    manifest.raise_problems()
    written = [document.object for document in manifest.documents]
    async with open_session(target, audience) as session:
        asked = [key for key in map(key_of, written) if key in session.bodies]
        if not asked:
            audience.note("none of these objects exists: they may be deleted already")
        return await _delete(session, asked, volumes, timeout, written)


async def _delete(
    session: Session,
    asked: list[Key],
    volumes: bool,
    timeout: float | None,
    written: Sequence[Object] = (),
) -> Deleted:
    parts = parts_of_clusters(session.bodies)
    await session.lock((c for c, members in parts.items() if members & set(asked)), "delete")
    asked = [key for key in asked if key in session.bodies]
    clusters = [key for key in asked if key.kind == "Cluster"]
    require_taken_over(session.clusters, session.bodies)
    _refuse_if_paused(session.clusters, session.bodies)
    first, later = _in_order(session, asked)
    plan = Plan([ObjectChange("delete", key) for key in [*first, *later]])
    if not plan.objects and not _leftovers(session.bodies):
        return Deleted()
    are_groups = all(key.kind in WORKERS and not _is_managed(session.bodies[key]) for key in first)
    await session.connect()
    if plan.objects:
        await _preview(session, clusters, volumes, plan)
        await _preview_workers(session, [key for key in first if key.kind in WORKERS], plan)
        for staying in (key for key in session.clusters if key not in clusters):
            plan.addons += addon_changes(staying, session.bodies, session.bodies, first)
        session.audience.show_plan(plan)
        eased = list(eased_machines(written, session.objects))
        for machine in eased:
            session.audience.note(f"{machine.ref} takes this file's timeouts, exclusions and hooks")
        names = ", ".join(f"cluster {key.name}" for key in clusters)
        session.audience.confirm(f"Delete {names or 'these objects'}?")
        for machine in eased:
            await session.objects.save(machine)
        await _begin(session, first, later, volumes)
    kept = await _finish(session, first, timeout, settles=not are_groups)
    return Deleted([each.key for each in plan.objects], kept)


def _refuse_if_paused(clusters: list[Key], bodies: Bodies) -> None:
    for key in clusters:
        if key in bodies and is_paused(bodies[key]):
            raise UserError(
                f"cluster {key.name} is paused, so nothing of it can be deleted",
                state="nothing was changed",
                fix="apply its manifest with the pause removed, then delete it",
            )


def _in_order(session: Session, asked: list[Key]) -> tuple[list[Key], list[Key]]:
    """What controllers take down now, and what is removed after that, as they may still read it."""
    parts = parts_of_clusters(session.bodies)
    going = {key for cluster in asked if cluster in parts for key in parts[cluster]}
    staying = {key for cluster in parts if cluster not in asked for key in parts[cluster]}
    for owner, named in parts_of_classes(session.bodies).items():
        if owner not in going and owner not in asked:
            staying |= named
    first = [
        key
        for key in asked
        if key.kind == "Cluster" or (key.kind in (*WORKERS, *_ADDONS) and key in staying)
    ]
    named = _named({k: body for k, body in session.bodies.items() if not _goes(body, first)})
    staying -= {key for key in asked if key.kind.endswith("Template") and key not in named}
    for key in asked:
        if key.kind in WORKERS and key in first:
            _refuse_if_not_a_worker(key, session.bodies[key])
        if key in staying and key in named and key not in first:
            session.audience.note(f"{key} stays: a cluster still uses it")
    if any(key.kind == "Cluster" for key in first):
        first = [key for key in first if key.kind == "Cluster"]
    rest = ({*asked, *going} - staying) - set(first)
    later = [key for key in rest if key in asked or not _has_owner(session.bodies[key])]
    return first, sorted(later, key=_identity_last)


def _refuse_if_not_a_worker(key: Key, body: Json) -> None:
    if dig(body, "metadata", "labels", labels.CONTROL_PLANE) is not None:
        cause, fix = "it is part of the control plane", "lower its replicas, or delete the cluster"
    elif is_implied(body):
        cause, fix = "its cluster's topology would make it again", "remove it there, and apply"
    elif key.kind == "MachineSet" and _is_managed(body):
        cause, fix = "its deployment would make it again", "scale or delete the deployment"
    else:
        return
    what = f"cannot delete {key} from a cluster that stays"
    raise UserError(what, cause=cause, state="nothing was changed", fix=fix)


def _is_managed(body: Json) -> bool:
    return any(owner.get("controller") for owner in body["metadata"].get("ownerReferences", []))


def _goes(body: Json, first: list[Key]) -> bool:
    key, owners = Key.of(body), body["metadata"].get("ownerReferences", [])
    return key in first or any(Key(o["kind"], key.namespace, o["name"]) in first for o in owners)


def _named(bodies: Bodies) -> set[Key]:
    return {key for body in bodies.values() for _, key in references(body)}


def _has_owner(body: Json) -> bool:
    return bool(body["metadata"].get("ownerReferences"))


def _identity_last(key: Key) -> tuple[bool, Key]:
    return key.kind == "AzureClusterIdentity", key


async def _preview(session: Session, clusters: list[Key], volumes: bool, plan: Plan) -> None:
    bodies = dict(session.bodies)
    bodies |= {key: _with_volumes(bodies[key], volumes) for key in clusters}
    async with Objects.scratch(models_around(clusters, bodies)) as scratch:
        for key in clusters:
            found = await preview_delete(Cluster.from_json(bodies[key]), scratch, session.access)
            plan.changes += found.changes
            plan.kept += found.kept


async def _preview_workers(session: Session, workers: list[Key], plan: Plan) -> None:
    if not workers:
        return
    bodies, pruned = dict(session.bodies), []
    for key in workers:
        if _is_managed(body := bodies[key]):  # Its owner will make another.
            leaving = {"deletionTimestamp": timestamp(datetime.now(UTC))}
            bodies[key] = {**body, "metadata": leaving | body["metadata"]}
        else:
            pruned.append(key)
    found = await plan_changes(
        bodies, bodies, session.clusters, session.access, session.workloads, pruned
    )
    async with Objects.scratch(models_around(session.clusters, bodies)) as scratch:
        for key in session.clusters:
            cluster = Cluster.from_json(bodies[key])
            await require_removable(cluster, found.changes, scratch, session.access)
    plan.changes += found.changes
    plan.machines = [replace(m, why="") if m.action == "delete" else m for m in found.machines]
    plan.vcpus_added, plan.vcpus_removed = found.vcpus_added, found.vcpus_removed


async def _begin(session: Session, first: list[Key], later: list[Key], volumes: bool) -> None:
    store, awaited = session.store, json.dumps(first)
    async with store.transaction():
        for key in later:
            await amend(store, key, lambda body: annotated(body, LEAVES_WITH, awaited))
        for key in first:
            if key.kind == "Cluster":
                await amend(store, key, lambda body: _with_volumes(body, volumes))
            await store.delete(key)
    await session.objects.cache.refresh()


def _with_volumes(cluster: Json, volumes: bool) -> Json:
    # Each run says so anew: a delete that is resumed without the flag keeps the disks.
    return annotated(cluster, labels.DELETE_VOLUMES, "true" if volumes else None)


async def _finish(
    session: Session, first: list[Key], timeout: float | None, *, settles: bool
) -> list[Kept]:
    """Returns what really stayed in Azure, which may have changed since the plan was made.

    Without `settles`, nothing is to take their place, so trouble elsewhere is no reason to wait.
    """
    bodies = session.bodies
    kept: dict[ResourceId, str] = {}
    # Releases are uninstalled only from a cluster that stays.
    installer = await session.target.installer(is_needed=not {*session.clusters} <= {*first})

    async def is_done(report: Report) -> bool:
        if any(key in bodies for key in first):
            return False
        for key in _leftovers(bodies):
            await session.objects.delete(key)
        return not _leftovers(bodies) and (report.settled if settles else not report.busy)

    def hear(notice: Notice) -> None:
        if isinstance(notice, LeftBehind):
            kept[ResourceId(notice.id)] = notice.why
        else:
            session.audience.note(notice)

    async with session.reconciler(installer, hear) as reconciler:
        await session.wait(reconciler, until=is_done, outgoing=bodies, timeout=timeout)
    return [Kept(id, why) for id, why in kept.items()]


def _leftovers(bodies: Bodies) -> list[Key]:
    """What was waiting for a cluster that is now gone, unless another has come to use it."""
    named = _named(bodies)
    parts = set().union(*parts_of_clusters(bodies).values())
    in_use = {key for key in parts if key in named or not key.kind.endswith("Template")}
    return [
        key
        for key in sorted(bodies.keys() - in_use, key=_identity_last)
        if (awaited := dig(bodies[key], "metadata", "annotations", LEAVES_WITH))
        and not any(Key(*each) in bodies for each in json.loads(awaited))
    ]
