"""Moving to a directory, which leaves the source running, and back from one."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

from azkube.api.conditions import timestamp
from azkube.api.errors import TransientError, UserError
from azkube.api.labels import MOVE
from azkube.operations.amending import with_pause
from azkube.operations.audience import Audience
from azkube.operations.move import copying
from azkube.operations.move.handover import Asked, holding, look_into, take_back, unmanaged
from azkube.operations.move.luggage import Luggage
from azkube.operations.move.marks import (
    Mark,
    Phase,
    cluster_id,
    edit,
    mark_of,
    released,
    was_paused,
)
from azkube.operations.move.planning import (
    UNCHANGED,
    MovePlan,
    chosen,
    plan_copies,
    require_room,
    require_whole,
)
from azkube.operations.move.staleness import differences
from azkube.operations.move.stopping import pause, until_stopped
from azkube.operations.references import Bodies
from azkube.operations.state import annotated
from azkube.operations.target import Target
from azkube.store import directory
from azkube.store.directory import Origin
from azkube.store.home import SqliteHome
from azkube.store.protocol import Key

_MOST_NAMED = 8


async def back_up(
    target: Target, audience: Audience, folder: Path, cloud: str, asked: Asked
) -> MovePlan:
    home, plan = target.home, MovePlan(target.home.name, str(folder))
    bodies = await look_into(home)
    clusters = chosen(bodies.values(), asked.names, asked.namespace)
    if not clusters:  # A script that backs up nothing must not seem to succeed.
        fix = "check the namespace, --kubeconfig and --sandbox"
        raise UserError(f"{home.name} has no cluster to back up", fix=fix)
    plan_copies(plan, clusters, bodies, {})
    _require_settled(clusters, bodies, home.name)
    if earlier := directory.replaced_by_writing(folder):
        _require_no_loss(earlier, {key: bodies[key] for key in clusters}, folder)
        plan.warnings.append(f"the earlier backup in {folder} is replaced")
    if not asked.is_agreed(plan, audience, "Back up"):
        return plan
    async with holding(home, clusters) as source:
        _require_settled(clusters, await copying.bodies_in(source.store), home.name)
        try:
            for key in clusters:
                await pause(source.store, key, str(folder))
            bodies = await until_stopped(home, source.store, source.claim, clusters, asked.timeout)
            parts = Luggage(bodies).parts
            objects = {key: bodies[key] for cluster in clusters for key in parts[cluster]}
            paused = [_place(key) for key in clusters if was_paused(bodies[key])]
            objects |= {key: annotated(bodies[key], MOVE, None) for key in clusters}
            origin = Origin(cloud, home.name, timestamp(datetime.now(UTC)), paused)
            directory.write(folder, objects.values(), origin)
        except BaseException:
            for key in clusters:
                await take_back(source, key)
            raise
        for key in clusters:
            await edit(source.store, key, released)
    return plan


async def restore(
    target: Target,
    audience: Audience,
    folder: Path,
    objects: Bodies,
    origin: Origin,
    cloud: str,
    asked: Asked,
    *,
    keep_paused: bool,
    allow_stale: bool,
) -> MovePlan:
    if origin.cloud != cloud:
        is_real = origin.cloud != "sandbox"
        raise UserError(
            f"{folder} is a backup of {'real clusters' if is_real else 'clusters in the sandbox'}",
            state=UNCHANGED,
            fix="leave out --sandbox, and unset AZKUBE_SANDBOX" if is_real else "add --sandbox",
            reason="WrongCloud",
        )
    home, plan = target.home, MovePlan(str(folder), target.home.name)
    there, wanted = await look_into(home), chosen(objects.values(), asked.names, asked.namespace)
    plan.there_already = [key for key in wanted if _runs_in(there, key, objects)]
    clusters = [key for key in wanted if key not in plan.there_already]
    objects = {**objects} | {
        key: with_pause(objects[key], keep_paused or _place(key) in origin.paused)
        for key in clusters
    }
    if not keep_paused and home.identity is not None:
        await _require_no_rival(SqliteHome(target.state), clusters, objects)
    plan_copies(plan, clusters, objects, there)
    parts = Luggage(objects).parts
    for each in plan.clusters:
        if not (each.paused or allow_stale):
            own = {key: objects[key] for key in parts[each.cluster]}
            plan.warnings += await _require_current(target, each.cluster, own)
    if clusters:
        plan.warnings.append(
            f"this is the state of {origin.time}, from {origin.home}. If that home still has "
            "these clusters, forget them there first (`delete --orphan`): two homes would undo "
            "each other's work"
        )
    if not asked.is_agreed(plan, audience, "Restore"):
        return plan
    for each in plan.clusters:
        key, own = each.cluster, {key: objects[key] for key in parts[each.cluster]}
        async with holding(home, [key]) as end:
            require_room(key, own, await copying.bodies_in(end.store), home.name)
            mark = Mark(Phase.ARRIVING, uuid4().hex, str(folder), each.paused)
            await copying.copy(end.store, key, own, mark)
            await edit(end.store, key, released)
            plan.unmanaged += await unmanaged(end, key)
    return plan


async def _require_current(target: Target, cluster: Key, objects: Bodies) -> list[str]:
    try:
        found = await differences(target, cluster, objects)
    except TransientError as error:
        raise UserError(
            f"cannot compare the backup of cluster {cluster.name} with Azure just now",
            cause=str(error).partition("\n")[0],
            state=UNCHANGED,
            fix="run the same command again; or add --keep-paused, or --allow-stale",
        ) from error
    except UserError as error:
        # The cluster's credential may work only where it is going.
        why = str(error).partition("\n")[0]
        return [f"cluster {cluster.name} was not compared with Azure, and may be stale: {why}"]
    if found:
        more = [f"{len(found) - _MOST_NAMED} more"] if len(found) > _MOST_NAMED else []
        raise UserError(
            f"the backup of cluster {cluster.name} does not match what is in Azure now",
            cause="; ".join([*found[:_MOST_NAMED], *more]),
            state=UNCHANGED,
            fix="use a newer backup; or add --keep-paused to restore it and change nothing in "
            "Azure, or --allow-stale to have Azure made to match it, which leaves unmanaged any "
            "machine that is not in the backup",
            reason="StaleBackup",
        )
    return []


def _runs_in(bodies: Bodies, cluster: Key, objects: Bodies) -> bool:
    body = bodies.get(cluster)
    return (
        body is not None and not mark_of(body) and cluster_id(body) == cluster_id(objects[cluster])
    )


async def _require_no_rival(local: SqliteHome, clusters: list[Key], objects: Bodies) -> None:
    bodies: Bodies = {}
    with suppress(UserError):  # A damaged file is a common reason to restore.
        bodies = await look_into(local)
    for key in clusters:
        if _runs_in(bodies, key, objects):
            raise UserError(
                f"cluster {key.name} is still run from {local.name}",
                cause="a cluster with two homes has two managers, which undo each other's work",
                state=UNCHANGED,
                fix="move it from there, without --from-directory; or add --keep-paused",
                reason="StillLive",
            )


def _require_settled(clusters: list[Key], bodies: Bodies, home: str) -> None:
    for key in clusters:
        if key not in bodies:
            raise UserError(f"cluster {key.name} has just left {home}")
        require_whole(key, bodies, home)


def _require_no_loss(earlier: directory.Backup, clusters: Bodies, folder: Path) -> None:
    for key, body in earlier.objects.items():
        if key.kind == "Cluster" and not (
            key in clusters and cluster_id(clusters[key]) == cluster_id(body)
        ):
            raise UserError(
                f"{folder} holds the backup of another cluster, {key.name}",
                cause="a new backup replaces the whole directory",
                state="nothing was changed",
                fix="give another directory, or remove this one",
            )


def _place(cluster: Key) -> str:
    return f"{cluster.namespace}/{cluster.name}"
