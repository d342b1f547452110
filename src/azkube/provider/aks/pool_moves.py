"""Takes any kind of AKS pool through its steps, and drains just what is then deleted."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass

from azkube.api.base import Object
from azkube.api.cluster import Cluster
from azkube.arm.ids import ResourceId
from azkube.arm.ledger import Entry
from azkube.arm.resource import Converged, Destroyed, Json, Mode, Resource
from azkube.provider.aks.pool_drain import drain_pools
from azkube.provider.work import Work
from azkube.runtime.controller import Context, Waiting
from azkube.workload.client import Workloads

Pools = dict[ResourceId, Json]
Converge = Callable[[list[Resource]], Awaitable[Converged]]


@dataclass(frozen=True)
class Moves:
    obj: Object
    cluster: Cluster
    work: Work
    ctx: Context
    workloads: Workloads
    list_pools: Callable[[], Awaitable[Pools]]

    async def take(self, steps: list[Resource], live: Pools, at_rest: Converge) -> Json | Waiting:
        """Gives the last step's pool. `at_rest` writes one that takes no other's place."""
        *bridges, final = steps
        entries = self.work.ledger.entries
        if not bridges and entries.keys() <= {final.id}:
            await self._drain((), live)
            return (await at_rest([final])).bodies[final.id]
        for bridge in bridges:
            # The engine deletes what is on record and no longer wanted, once the rest is ready.
            entries.setdefault(final.id, Entry())
            if isinstance(taken := await self._take(bridge, live), Waiting):
                return taken
        return await self._take(final, live)

    async def remove(self, own: list[Resource], live: Pools) -> Destroyed | Waiting:
        """Delete these and all on record. What proves to be another's is not cordoned either."""
        work = self.work
        going = await work.azure.engine.plan_destroy(own, work.ledger, work.owner)
        waiting = await self._drain({each.id for each in going.changes}, live)
        return waiting or await work.destroy(own)

    async def _take(self, step: Resource, live: Pools) -> Json | Waiting:
        """Make the pool of `step`, then drain and delete any other that is on record."""
        old = self.work.ledger.entries.keys() - {step.id}
        resources = [step, *map(_spared, sorted(old))]
        if await self._replaces(step, resources, live) and (
            waiting := await self._drain([step.id], live)
        ):
            return waiting
        held = (await self.work.converge(resources)).bodies[step.id]
        if waiting := await self._drain(old, await self.list_pools()):
            return waiting
        await self.work.converge([_spared(step.id)])
        await self._drain((), {})  # A pool that is made again under its name starts afresh.
        return held

    async def _replaces(self, step: Resource, resources: list[Resource], live: Pools) -> bool:
        """A stand-in that has failed may run pods all the same."""
        if not step.replaceable or step.id not in live:
            return False
        changes = await self.work.azure.engine.plan(resources, self.work.ledger, self.work.owner)
        return any(each.action == "replace" for each in changes)

    async def _drain(self, going: Collection[ResourceId], live: Pools) -> Waiting | None:
        return await drain_pools(
            self.obj,
            self.cluster,
            self.ctx,
            self.workloads,
            going=[id.name for id in live if id in going],
            staying=[id.name for id in live if id not in going],
        )


def _spared(id: ResourceId) -> Resource:
    """It stays on record, and is neither written nor deleted."""
    return Resource(id, mode=Mode.IMPLICIT)
