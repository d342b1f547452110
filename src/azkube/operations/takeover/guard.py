"""Keeps controllers off a cluster that upstream has built, until a person hands it over."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace

from azkube.api import labels
from azkube.api.base import Object
from azkube.api.cluster import Cluster
from azkube.operations.takeover import sources
from azkube.runtime.cache import ClusterKey
from azkube.runtime.controller import AnyController, Context, Outcome, Waiting
from azkube.runtime.objects import key_of

_Step = Callable[[Object, Context], Awaitable[Outcome]]
_BEGUN = Waiting("TakingOver", "the cluster is being taken over from CAPZ")
_HELD = Waiting(
    "AwaitingTakeover",
    "CAPZ built this cluster; see `azkube plan --kubeconfig`, then annotate the Cluster with "
    f"{labels.ADOPT}=true or run `azkube apply --adopt --kubeconfig`",
)


def guarded(controllers: Iterable[AnyController]) -> list[AnyController]:
    return [
        replace(
            each,
            reconcile=_guarded(each.reconcile),
            finalize=_guarded(each.finalize) if each.finalize else None,
        )
        for each in controllers
    ]


def _guarded(step: _Step) -> _Step:
    async def run(obj: Object, ctx: Context) -> Outcome:
        cluster = ctx.objects.cluster_of(obj)
        if cluster is None or labels.CLUSTER_ID in cluster.metadata.annotations:
            return await step(obj, ctx)
        if labels.TAKEN_OVER in cluster.metadata.annotations:
            # News of the Cluster may outrun that of its machines. Its first pass gives it an id.
            if not (isinstance(obj, Cluster) or cluster.metadata.deletion_timestamp):
                return _BEGUN
            await ctx.objects.cache.refresh()
            return await step(obj, ctx)
        key, bodies = key_of(cluster), ctx.objects.cache.bodies
        if not sources.is_upstreams(bodies[key], ctx.objects.members(ClusterKey(*key[1:]))):
            return await step(obj, ctx)
        if not isinstance(obj, Cluster) or obj.metadata.annotations.get(labels.ADOPT) != "true":
            return _HELD
        from azkube.operations.takeover.conversion import convert, store_conversion

        conversion = await convert(sources.parts_of([key], bodies), [key], in_place=True)
        await store_conversion(ctx.objects.cache.store, conversion)
        await ctx.objects.cache.catch_up(conversion.bodies)
        return replace(_BEGUN, retry_after=0)

    return run
