"""The part of a Cluster's reconcile that keeps the objects of its topology as they should be.

A command stores them itself, with the edit that implies them, and leaves only removals to do.
"""

from azkube.api import labels
from azkube.api.base import Json
from azkube.api.cluster import Cluster
from azkube.api.common import Gate
from azkube.api.errors import TransientError
from azkube.api.kinds import from_json
from azkube.api.paths import dig
from azkube.api.refusal import raise_any
from azkube.core import unsupported
from azkube.core.contract import Provided
from azkube.core.merge import laid_over
from azkube.core.topology.expansion import Expansion, expand
from azkube.core.topology.refusals import is_implied
from azkube.runtime.cache import ClusterKey
from azkube.runtime.controller import Context, Waiting
from azkube.runtime.objects import key_of
from azkube.store.protocol import Conflict, Key, Missing

_GROUPS = ("MachineDeployment", "MachinePool")

Settled = tuple[dict[Key, object], Expansion]
"""What was read when nothing was left to store. Few of a Cluster's reconciles change any of it."""


async def keep(
    cluster: Cluster, settled: dict[Key, Settled], ctx: Context
) -> tuple[Waiting | None, list[Gate]]:
    """Returns what is awaited, and the availability gates that hold for this cluster."""
    seen, expansion = settled.get(key_of(cluster), ({}, None))
    if not expansion or any(_mark(ctx.objects.body(key)) != seen[key] for key in seen):
        # Half of a command's edit would pass for a reason to undo its other half.
        await ctx.objects.cache.catch_up([key_of(cluster)])
        seen, expansion, edits = _look(ctx.objects.cluster_of(cluster) or cluster, ctx)
        if not edits:
            settled[key_of(cluster)] = seen, expansion
        elif not await _store(edits, ctx):
            raise TransientError("the objects of its topology are being edited")
    cluster.metadata.labels |= {labels.CLUSTER_NAME: cluster.name, labels.TOPOLOGY_OWNED: ""}
    cluster.spec.infrastructure_ref = expansion.cluster.spec.infrastructure_ref
    cluster.spec.control_plane_ref = expansion.cluster.spec.control_plane_ref
    await ctx.objects.save(cluster)
    return await _remove_surplus(expansion, ctx), expansion.gates


def _mark(body: Json | None) -> object:
    if body is None:
        return None
    metadata = body["metadata"]
    notes = {k: v for k, v in metadata.get("annotations", {}).items() if "azkube.io/" not in k}
    return [notes, *(metadata.get(each) for each in ("uid", "generation", "labels"))]


def _look(cluster: Cluster, ctx: Context) -> tuple[dict[Key, object], Expansion, dict[Key, Json]]:
    """What was read, what it implies, and what of that is not stored yet."""
    seen: dict[Key, object] = {}

    def find(key: Key) -> Json | None:
        body = ctx.objects.body(key)
        seen[key] = _mark(body)
        return body

    members = ctx.objects.members(ClusterKey(cluster.namespace, cluster.name))
    for body in filter(is_implied, members):
        find(Key.of(body))
    find(key_of(cluster))
    expansion, edits = expand(cluster, find, members), {}
    for key, each in expansion.implied.items():
        stored = find(key)
        body = laid_over(each.obj.to_json(), stored, each.omits_replicas)
        if body != stored:
            edits[key] = body
            raise_any(unsupported.refused_fields(each.obj), each.obj)
            if stored:
                raise_any(unsupported.refused_edits(from_json(stored), from_json(body)), each.obj)
    return seen, expansion, edits


async def _store(edits: dict[Key, Json], ctx: Context) -> bool:
    """Together, so that a new version and its new image make one rollout."""
    cache = ctx.objects.cache
    before = {key: cache.bodies.get(key) for key in edits}
    try:
        async with cache.store.transaction():
            for key, body in edits.items():
                if before[key]:
                    await cache.store.update(body)
                else:
                    await cache.store.create(body)
    except (Conflict, Missing):
        await cache.catch_up(edits)
        return False
    await cache.catch_up(edits)
    return True


async def _remove_surplus(expansion: Expansion, ctx: Context) -> Waiting | None:
    """A group goes once the newer ones, which may take its pods, are there; its parts after it."""
    left = {key: body for key in expansion.surplus if (body := ctx.objects.body(key))}
    groups = [key for key in left if key.kind in _GROUPS]
    staying = (ctx.objects.body(key) for key in expansion.implied if key.kind in _GROUPS)
    coming = [_born(body) for body in staying if groups and body and Provided(body).waiting()]
    for key in groups or left:
        is_going = dig(left[key], "metadata", "deletionTimestamp")
        if not is_going and all(born <= _born(left[key]) for born in coming):
            await ctx.objects.delete(key)
    awaited = [key for key in groups or left if ctx.objects.body(key)]
    return Waiting("Removing", f"waiting for {awaited[0]} to go") if awaited else None


def _born(body: Json) -> str:
    return str(body["metadata"].get("creationTimestamp", ""))
