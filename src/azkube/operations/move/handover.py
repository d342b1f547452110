"""Moving clusters between two homes, one after another. `marks` has the protocol."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace

from azkube.api.errors import TransientError, UserError
from azkube.api.paths import dig
from azkube.operations.audience import Audience
from azkube.operations.claim import Claim
from azkube.operations.move import copying
from azkube.operations.move.copying import bodies_in
from azkube.operations.move.luggage import Luggage, is_member
from azkube.operations.move.marks import (
    Mark,
    Phase,
    cluster_id,
    edit,
    mark_of,
    marked,
    released,
    was_paused,
    way_out,
)
from azkube.operations.move.planning import (
    UNCHANGED,
    ClusterMove,
    MovePlan,
    chosen,
    plan_copies,
    require_revisions,
    require_room,
    require_whole,
    sign_in_warnings,
)
from azkube.operations.move.stopping import pause, until_stopped
from azkube.operations.references import Bodies
from azkube.operations.target import Target
from azkube.runtime.cache import ClusterKey
from azkube.store.home import Home
from azkube.store.protocol import Json, Key, Store

_COPIES = 3
"""How often a cluster is copied before giving up on one that somebody keeps editing."""


@dataclass(frozen=True)
class Asked:
    names: Sequence[str]
    namespace: str | None
    show: Callable[[MovePlan], None]
    dry_run: bool = False
    timeout: float | None = None

    def is_agreed(self, plan: MovePlan, audience: Audience, verb: str) -> bool:
        if self.dry_run or not plan.clusters:
            return False
        self.show(plan)
        names = ", ".join(f"cluster {each.cluster.name}" for each in plan.clusters)
        audience.confirm(f"{verb} {names} to {plan.destination}?")
        return True


@dataclass(frozen=True)
class End:
    """An open home, in which no other command can touch the clusters."""

    home: Home
    store: Store
    claim: Claim


@asynccontextmanager
async def holding(home: Home, clusters: Sequence[Key]) -> AsyncIterator[End]:
    async with AsyncExitStack() as held:
        store = await held.enter_async_context(home.open())
        claim = Claim(home, await bodies_in(store), held)
        await claim.take((ClusterKey(*key[1:]) for key in clusters), "move")
        yield End(home, store, claim)


async def look_into(home: Home) -> dict[Key, Json]:
    """Makes nothing. Refuses a Kubernetes home that is not installed, or is of the other cloud."""
    if home.identity is not None:
        async with home.open() as store:
            return await bodies_in(store)
    return {Key.of(body): body for body in await home.snapshot()}


async def move_clusters(target: Target, audience: Audience, to: Home, asked: Asked) -> MovePlan:
    here = await look_into(target.home)
    plan = _plan(target.home, to, here, await look_into(to), asked)
    is_beneath = await target.home.is_provider_only()
    if plan.clusters and is_beneath != await to.is_provider_only():
        for each in plan.clusters:
            if is_beneath and not each.is_resumed:
                require_revisions(each.cluster, here)
        plan.warnings.append(
            "upstream Cluster API runs the machines at one end and azkube at the other: "
            "the one that takes over may replace them"
        )
    if asked.is_agreed(plan, audience, "Move"):
        for each in plan.clusters:
            key = each.cluster
            async with holding(target.home, [key]) as source, holding(to, [key]) as destination:
                await _move(source, destination, key, asked.timeout)
                plan.unmanaged += await unmanaged(destination, key)
            audience.note(f"cluster {key.name} has moved")
    return plan


async def unmanaged(end: End, cluster: Key) -> list[Key]:
    labels = dig(await end.store.get(cluster) or {}, "metadata", "labels") or {}
    return [] if await end.home.has_manager(cluster.namespace, labels) else [cluster]


async def take_back(source: End, cluster: Key) -> None:
    """After a failure. If this fails too, the mark stays for the next run."""

    def undone(body: Json) -> Json:
        mark = mark_of(body)
        return released(body) if mark and mark.phase is Phase.LEAVING else body

    with suppress(UserError, TransientError):
        await edit(source.store, cluster, undone)


def _plan(source: Home, to: Home, here: Bodies, there: Bodies, asked: Asked) -> MovePlan:
    plan, fresh = MovePlan(source.name, to.name), []
    for key in chosen([*there.values(), *here.values()], asked.names, asked.namespace):
        if _is_copied(here.get(key), there.get(key), plan):
            plan.clusters.append(ClusterMove(key, was_paused(there[key]), is_resumed=True))
        elif key in here:
            fresh.append(key)
        elif asked.names:
            require_whole(key, there, to.name)
            plan.there_already.append(key)
    for key in fresh:
        to.require_sight(key.namespace)
    plan_copies(plan, fresh, here, there, Luggage(here).only_of(*fresh, sees_all=_sees_all(source)))
    if source.identity is None and to.identity is not None:
        plan.warnings += sign_in_warnings(plan, here, there)
    return plan


def _is_copied(ours: Json | None, theirs: Json | None, plan: MovePlan) -> bool:
    """Whether an earlier run got past the point of no return."""
    mark, other = mark_of(ours), mark_of(theirs)
    if ours is None:
        return other is not None and other.phase is Phase.ARRIVED
    if theirs is not None and theirs["metadata"]["uid"] == ours["metadata"]["uid"]:
        raise UserError(
            f"{plan.source} and {plan.destination} are the same home, or one is a copy",
            state=UNCHANGED,
            fix="name another destination",
        )
    if mark is None or mark.phase is not Phase.LEFT:
        return False
    if theirs and (other.id == mark.id if other else cluster_id(theirs) == cluster_id(ours)):
        return True
    name = Key.of(ours).name
    raise UserError(
        f"cluster {name} has left {plan.source} already",
        cause=f"it went to {mark.other}, and its copy is not in {plan.destination}",
        state=UNCHANGED,
        fix=f"{way_out(name, mark)}. If the cluster runs elsewhere by now, forget what is left of "
        f"it here with `azkube delete {name} --orphan`",
        reason="UnfinishedMove",
    )


async def _move(source: End, destination: End, cluster: Key, timeout: float | None) -> None:
    ours, theirs = await source.store.get(cluster), await destination.store.get(cluster)
    if not _is_copied(ours, theirs, MovePlan(source.home.name, destination.home.name)):
        if ours is None:
            raise UserError(f"cluster {cluster.name} has just left {source.home.name}")
        require_whole(cluster, {cluster: ours}, source.home.name)
        try:
            await _copy_and_commit(source, destination, cluster, timeout)
        except (UserError, TransientError):
            await take_back(source, cluster)
            raise
    bodies = await bodies_in(source.store)
    if left := mark_of(bodies.get(cluster)):
        await _require_copy(destination.store.get(cluster), destination, cluster, left)
        # First, since any move can unpause a copy that has arrived, without asking this source.
        spent = replace(left, is_whole=False)
        await edit(source.store, cluster, lambda body: marked(body, spent))
        await _require_copy(edit(destination.store, cluster, _arrived), destination, cluster, spent)
        going = Luggage(bodies).only_of(cluster, also=left.going)
        # What it has come to use since it was copied exists only here.
        going = {key for key in going if key in left.going or is_member(bodies[key], cluster)}
        await copying.remove(source.store, cluster, going)
    await edit(destination.store, cluster, released)


async def _require_copy(
    copy: Awaitable[Json | None], destination: End, cluster: Key, left: Mark
) -> None:
    """A look at the destination before the source gives up more."""
    try:
        if await copy:
            return
        cause = "its copy there has gone"
    except (UserError, TransientError) as error:
        cause = str(error).partition("\n")[0]
    raise UserError(
        f"cannot finish the move of cluster {cluster.name} to {destination.home.name}",
        cause=cause,
        state="the cluster is paused at the source; Azure is untouched",
        fix=way_out(cluster.name, left),
        reason="UnfinishedMove",
    )


async def _copy_and_commit(
    source: End, destination: End, cluster: Key, timeout: float | None
) -> None:
    mark = await pause(source.store, cluster, destination.home.name)
    bodies = await until_stopped(source.home, source.store, source.claim, [cluster], timeout)
    arriving = Mark(Phase.ARRIVING, mark.id, source.home.name, mark.was_paused)
    for _ in range(_COPIES):
        objects = _objects_of(cluster, bodies)
        require_room(cluster, objects, await bodies_in(destination.store), destination.home.name)
        await copying.copy(destination.store, cluster, objects, arriving)
        bodies = await bodies_in(source.store)
        if _essence(_objects_of(cluster, bodies)) == _essence(objects):
            going = Luggage(bodies).only_of(cluster, sees_all=_sees_all(source.home))
            await copying.commit(source.store, cluster, mark, bodies, going)
            return
    raise UserError(
        f"cluster {cluster.name} keeps changing in {source.home.name}, although it is paused",
        state=UNCHANGED,
        fix="stop whatever edits its objects, such as a GitOps tool, and run the move again",
    )


def _sees_all(home: Home) -> bool:
    try:
        home.require_sight("")
    except UserError:
        return False
    return True


def _objects_of(cluster: Key, bodies: Bodies) -> Bodies:
    if mark_of(bodies.get(cluster)) is None:
        cause = "somebody has deleted it, or taken off the mark that pauses it"
        raise UserError(f"the move of cluster {cluster.name} was disturbed", cause=cause)
    return {key: bodies[key] for key in Luggage(bodies).parts[cluster]}


def _essence(objects: Bodies) -> dict[Key, object]:
    """All but the status, which can be worked out again."""
    names = ("labels", "annotations", "deletionTimestamp")
    return {
        key: (body | {"status": None, "metadata": [body["metadata"].get(each) for each in names]})
        for key, body in objects.items()
    }


def _arrived(cluster: Json) -> Json:
    mark = mark_of(cluster)
    return marked(cluster, replace(mark, phase=Phase.ARRIVED)) if mark else cluster
