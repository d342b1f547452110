"""An embedded agent pool's way through its steps: nothing is deleted before it is drained."""

from collections.abc import Collection
from dataclasses import dataclass

from azkube.api.azure.aso import AzureASOManagedMachinePool
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Destroyed, Json, Resource
from azkube.provider.aks.pool_moves import Converge, Moves, Pools
from azkube.provider.aks.stand_ins import awaits_system_pool
from azkube.provider.aso.embedded import POOL, embedded
from azkube.provider.aso.pool_steps import INHERITED, EmbeddedPool, live_pools
from azkube.provider.aso.scope import AsoScope
from azkube.provider.work import Work
from azkube.runtime.controller import Context, Waiting
from azkube.workload.client import Workloads


@dataclass(frozen=True)
class PoolWork:
    scope: AsoScope
    holder: AzureASOManagedMachinePool
    work: Work
    ctx: Context
    workloads: Workloads

    async def converge(self, pool: EmbeddedPool, at_rest: Converge) -> Json | Waiting:
        ledger, annotations = self.work.ledger, self.holder.metadata.annotations
        live = await self._live()
        steps = pool.steps(live)
        own = live.get(pool.id, {}).get("properties", {})
        if (steps[-1].body["properties"].get("mode") or own.get("mode")) != "System" and (
            waiting := self._awaited_system_pool({pool.id, *ledger.entries}, live)
        ):
            return waiting
        if inherited := pool.inherited(live):
            annotations[INHERITED] = " ".join(inherited)
        else:
            annotations.pop(INHERITED, None)
        return await self._moves().take(steps, live, at_rest)

    async def remove(self, own: list[Resource]) -> Destroyed | Waiting:
        has_cluster = await self.work.azure.client.get(self.scope.cluster_id)
        live = await self._live() if has_cluster else {}
        going = {*self.work.ledger.entries, *(each.id for each in own)}
        return self._awaited_system_pool(going, live) or await self._moves().remove(own, live)

    async def _live(self) -> Pools:
        return await live_pools(self.work.azure, self.scope, self.holder)

    def _moves(self) -> Moves:
        cluster = self.scope.cluster
        return Moves(self.holder, cluster, self.work, self.ctx, self.workloads, self._live)

    def _awaited_system_pool(self, going: Collection[ResourceId], live: Pools) -> Waiting | None:
        modes = [
            embedded(other, POOL)[0].text("spec.mode")
            for group, other in self.scope.parts.pools
            if other.name != self.holder.name and not group.metadata.deletion_timestamp
        ]
        ref, path = self.holder.ref, embedded(self.holder, POOL)[0].path
        last = f"{ref} is the last System pool of cluster {self.scope.name}"
        if awaits_system_pool(going, live, modes, refusal=last, field=f"{ref} {path}.spec.mode"):
            poll = self.ctx.timing.poll
            return Waiting("WaitingForSystemPool", "no other System pool is ready", poll)
        return None
