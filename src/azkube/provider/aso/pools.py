"""An embedded agent pool's way through its steps: nothing is deleted before it is drained."""

from collections.abc import Collection
from dataclasses import dataclass

from azkube.api.azure.aso import AzureASOManagedMachinePool
from azkube.arm.ids import ResourceId
from azkube.arm.ledger import Entry
from azkube.arm.resource import Mode, Resource
from azkube.provider.aks.pool_drain import drain_pools
from azkube.provider.aks.stand_ins import awaits_system_pool
from azkube.provider.aso.embedded import POOL, embedded
from azkube.provider.aso.pool_steps import INHERITED, EmbeddedPool, Pools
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

    async def make_way(self, pool: EmbeddedPool, live: Pools) -> Resource | Waiting:
        """Gives the last step, once all that it would delete is drained."""
        ledger, annotations = self.work.ledger, self.holder.metadata.annotations
        *bridges, final = pool.steps(live)
        own = live.get(pool.id, {}).get("properties", {})
        if (final.body["properties"].get("mode") or own.get("mode")) != "System" and (
            waiting := self._awaited_system_pool({pool.id, *ledger.entries}, live)
        ):
            return waiting
        if inherited := pool.inherited(live):
            annotations[INHERITED] = " ".join(inherited)
        else:
            annotations.pop(INHERITED, None)
        for bridge in bridges:
            # The engine deletes what is on record and no longer wanted, once the rest is ready.
            ledger.entries.setdefault(pool.id, Entry())
            if waiting := await self._hand_over(bridge, live):
                return waiting
            live = {bridge.id: (await self.work.converge([bridge])).bodies[bridge.id]}
        return await self._hand_over(final, live) or final

    async def empty(self, ids: Collection[ResourceId], live: Pools) -> Waiting | None:
        """None once these pools, which have no successor, may be deleted."""
        return self._awaited_system_pool(ids, live) or await self._drain(live.keys() & ids, ())

    async def _hand_over(self, step: Resource, live: Pools) -> Waiting | None:
        going = (self.work.ledger.entries.keys() & live.keys()) - {step.id}
        if going:
            await self.work.converge([step, *(Resource(id, mode=Mode.REFERENCE) for id in going)])
        return await self._drain(going, [step.id.name])

    async def _drain(self, ids: set[ResourceId], staying: Collection[str]) -> Waiting | None:
        going, cluster = [id.name for id in ids], self.scope.cluster
        return await drain_pools(
            self.holder, cluster, self.ctx, self.workloads, going=going, staying=staying
        )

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
