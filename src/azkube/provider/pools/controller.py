"""AzureMachinePool: one scale set. It alone writes to the set, so no two of our writes collide."""

from collections import defaultdict
from dataclasses import dataclass, field

from azkube.api import pools
from azkube.api.azure.machine_pool import AzureMachinePool, AzureMachinePoolMachine
from azkube.api.machine_pool import MachinePool
from azkube.api.refusal import raise_any
from azkube.arm.errors import MissingReference
from azkube.arm.resource import Json, Mode, Resource
from azkube.arm.scale_sets import SCALE_SET
from azkube.provider.access import AzureAccess
from azkube.provider.cloud_config import write_cloud_config
from azkube.provider.desired.identities import is_made_with_cluster, system_role
from azkube.provider.desired.scale_set import PoolScope
from azkube.provider.failures import explained
from azkube.provider.lookup import azure_cluster_of, connect, orphaned
from azkube.provider.pools.aim import Aim, data_secret, has_current_data
from azkube.provider.pools.memory import Memory, Record
from azkube.provider.pools.roster import Roster
from azkube.provider.pools.step import Step
from azkube.provider.unsupported import refused_fields
from azkube.provider.work import Recent, Work, stored_ledger
from azkube.runtime.controller import Context, Controller, Done, Outcome, Waiting


@dataclass(frozen=True)
class PoolController:
    access: AzureAccess
    recent: Recent = field(default_factory=Recent)
    memories: defaultdict[str | None, Memory] = field(default_factory=lambda: defaultdict(Memory))

    async def reconcile(self, obj: AzureMachinePool, ctx: Context) -> Outcome:
        pool, cluster = ctx.objects.owner_of(obj, MachinePool), ctx.objects.cluster_of(obj)
        if pool is None or cluster is None:
            return Waiting("WaitingForOwner", "no MachinePool refers to this yet")
        obj.status.infrastructure_machine_kind = AzureMachinePoolMachine.KIND
        leaving = Waiting("Deleting", "waiting for its turn to be deleted", ctx.timing.poll)
        is_leaving = bool(pool.metadata.deletion_timestamp or cluster.metadata.deletion_timestamp)
        if is_leaving and not stored_ledger(obj):
            return leaving
        azure_cluster = azure_cluster_of(cluster, ctx.objects)
        if not is_leaving:
            raise_any(refused_fields(obj), obj)
        if azure_cluster is None or not azure_cluster.takes_machines:
            return Waiting("WaitingForClusterInfrastructure", "the network is not ready")
        cluster_scope, azure = connect(cluster, azure_cluster, ctx.objects, self.access)
        scope, work = (
            PoolScope(cluster_scope, pool, obj),
            Work(obj, ctx, azure, cluster_scope.owner),
        )
        with explained(cluster_scope, obj):
            if is_leaving:
                await Step(scope, None, work, self.memories[obj.metadata.uid], ctx).take()
                return leaving
            try:
                return await self._provision(scope, work, ctx)
            except MissingReference as error:
                if error.id and is_made_with_cluster(cluster_scope, error.id) and not error.others:
                    message = f"{error.id.name} is being created"
                    return Waiting("WaitingForIdentity", message, ctx.timing.poll)
                raise

    async def _provision(self, scope: PoolScope, work: Work, ctx: Context) -> Outcome:
        obj, aim = scope.azure_pool, None
        if waiting := await write_cloud_config(obj, scope.cluster, work.azure, ctx):
            return waiting
        if has_current_data(scope.machine_pool, ctx.objects):
            aim = await Aim.of(scope, work.azure, ctx.objects)
        elif not work.ledger:
            # The Secret's coming wakes us, but the status of its config does not.
            again = ctx.timing.poll if data_secret(scope.machine_pool, ctx.objects) else None
            return Waiting("WaitingForBootstrapData", "the bootstrap data is not ready", again)
        step = Step(scope, aim, work, self.memories[obj.metadata.uid], ctx)
        outcome = await step.take()
        if aim is None:
            return outcome
        obj.status.version = scope.machine_pool.spec.template.spec.version or ""
        obj.status.image = obj.spec.template.image
        if step.live:
            await self._grant(scope, step.live, work, ctx)
        # Last, so that it is stored together with the Ready condition that answers it.
        if aim.secret and (revision := aim.secret.metadata.annotations.get(pools.REVISION)):
            obj.metadata.annotations[pools.REVISION] = revision
        return outcome

    async def _grant(self, scope: PoolScope, live: Json, work: Work, ctx: Context) -> None:
        principal = (live.get("identity") or {}).get("principalId")
        wanted = roles(scope)
        if principal if wanted else len(work.ledger.entries) > 1:
            # The principal is named so that a set that was made anew is not taken for the old.
            holder = Resource(scope.id, {"principalId": principal}, mode=Mode.REFERENCE)
            await self.recent.converge(scope.azure_pool, ctx, work, [holder, *wanted])

    async def finalize(self, obj: AzureMachinePool, ctx: Context) -> Outcome:
        self.recent.forget(obj)
        self.memories.pop(obj.metadata.uid, None)
        cluster = ctx.objects.cluster_of(obj)
        owners = (ref.name for ref in obj.metadata.owner_references if ref.kind == MachinePool.KIND)
        roster = Roster(obj, next(owners, ""), cluster.name if cluster else "", ctx.objects)
        if stored_ledger(obj):
            azure_cluster = azure_cluster_of(cluster, ctx.objects) if cluster else None
            if cluster is None or azure_cluster is None:
                raise orphaned(obj)
            if not cluster.metadata.deletion_timestamp:
                running = [r.name for r in roster.records if not r.metadata.deletion_timestamp]
                await roster.dismiss(running)
                if draining := roster.machines.keys() & running:
                    return Waiting("Deleting", f"waiting for {len(draining)} machines to drain")
            scope, azure = connect(cluster, azure_cluster, ctx.objects, self.access)
            work = Work(obj, ctx, azure, scope.owner)
            with explained(scope, obj):
                await _spare_volumes(work, Record.of(obj))
                destroyed = await work.destroy([])
            for kept in destroyed.kept:
                ctx.notify_kept(obj, kept.id, kept.why)
        for record in roster.records:
            await roster.strike(record)
        return Done()


def roles(scope: PoolScope) -> list[Resource]:
    if scope.spec.identity != "SystemAssigned":
        return []
    return [system_role(scope.cluster, scope.blueprint, scope.id)]


async def _spare_volumes(work: Work, record: Record) -> None:
    for id in [id for id in work.ledger.entries if id.is_a(SCALE_SET)]:
        scale_set = work.azure.engine.scale_set(id, work.ledger, work.owner)
        if live := await scale_set.read_if_ours():
            await scale_set.spare_volumes(await scale_set.instances(live), record.former_luns)


def controller(access: AzureAccess) -> Controller[AzureMachinePool]:
    own = PoolController(access)
    return Controller(AzureMachinePool, own.reconcile, own.finalize, pools.FINALIZER)
