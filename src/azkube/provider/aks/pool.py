"""AzureManagedMachinePool: one AKS node pool, which takes its turn after the control plane."""

from dataclasses import dataclass
from functools import partial

from azkube.api import pools
from azkube.api.azure.managed_control_plane import AzureManagedControlPlane
from azkube.api.azure.managed_pool import AzureManagedMachinePool
from azkube.api.conditions import get_condition
from azkube.api.errors import UserError
from azkube.api.machine_pool import MachinePool
from azkube.api.refusal import raise_any
from azkube.arm import kinds
from azkube.arm.client import url_of
from azkube.arm.errors import AzureError, ErrorClass
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Json, Resource
from azkube.arm.scale_sets import SCALE_SET
from azkube.arm.session import Azure
from azkube.provider.access import AzureAccess
from azkube.provider.aks import versions
from azkube.provider.aks.advice import advised
from azkube.provider.aks.pool_body import pool_name
from azkube.provider.aks.pool_moves import Moves
from azkube.provider.aks.pool_steps import STATED, Pool
from azkube.provider.aks.scope import AksScope, connect, control_plane_of, managed_pools_of
from azkube.provider.aks.stand_ins import awaits_system_pool, claimed
from azkube.provider.aks.turns import turn
from azkube.provider.failures import explained
from azkube.provider.unsupported import refused_fields
from azkube.provider.work import Work, stored_ledger
from azkube.runtime.controller import Context, Controller, Done, Outcome, Waiting
from azkube.workload.client import Workloads


@dataclass(frozen=True)
class ManagedPoolController:
    access: AzureAccess
    workloads: Workloads

    async def reconcile(self, obj: AzureManagedMachinePool, ctx: Context) -> Outcome:
        owner, cluster = ctx.objects.owner_of(obj, MachinePool), ctx.objects.cluster_of(obj)
        if owner is None or cluster is None:
            return Waiting("WaitingForOwner", "no MachinePool refers to this yet")
        if owner.metadata.deletion_timestamp or cluster.metadata.deletion_timestamp:
            return Waiting("Deleting", "waiting for its turn to be deleted", ctx.timing.poll)
        raise_any(refused_fields(obj), obj)
        plane = control_plane_of(cluster, ctx.objects)
        if plane is None or not _is_settled(plane):
            return Waiting(
                "WaitingForControlPlane", "the control plane goes first", ctx.timing.poll
            )
        scope, azure = connect(cluster, plane, ctx.objects, self.access)
        with explained(scope, obj):
            async with turn(scope.cluster_id):
                work = Work(obj, ctx, azure, scope.owner)
                return await _converge(Pool(scope, obj, owner), work, ctx, self.workloads)

    async def finalize(self, obj: AzureManagedMachinePool, ctx: Context) -> Outcome:
        cluster = ctx.objects.cluster_of(obj)
        # Pools go with their cluster, and AKS would refuse to delete the last System pool.
        if cluster is None or cluster.metadata.deletion_timestamp:
            return Done()
        plane = control_plane_of(cluster, ctx.objects)
        if plane is None or not plane.status.initialized:
            return Done()
        scope, azure = connect(cluster, plane, ctx.objects, self.access)
        work = Work(obj, ctx, azure, scope.owner)
        going = {scope.pool_id(pool_name(obj)), *work.ledger.entries}
        going -= _hand_over(scope, obj, work, ctx)
        with explained(scope, obj):
            async with turn(scope.cluster_id):
                list_pools = partial(live_pools, azure, scope)
                live = await list_pools()
                if waiting := _awaited_system_pool(scope, obj, going, live, ctx):
                    return waiting
                moves = Moves(obj, cluster, work, ctx, self.workloads, list_pools)
                destroyed = await moves.remove([Resource(id) for id in going], live)
        if isinstance(destroyed, Waiting):
            return destroyed
        for kept in destroyed.kept:
            ctx.notify_kept(obj, kept.id, kept.why)
        return Done()


def _is_settled(plane: AzureManagedControlPlane) -> bool:
    ready = get_condition(plane, "Ready")
    if ready is None or ready.status != "True":
        return False
    return ready.observed_generation in (None, plane.metadata.generation)


async def live_pools(azure: Azure, scope: AksScope) -> dict[ResourceId, Json]:
    id = scope.cluster_id
    listed = await azure.client.pages(url_of(f"{id.path}/agentPools", id.type))
    return {scope.pool_id(each["name"]): each for each in listed}


async def _converge(pool: Pool, work: Work, ctx: Context, workloads: Workloads) -> Outcome:
    obj, scope, azure = pool.managed, pool.scope, work.azure
    cluster = await azure.client.settle(scope.cluster_id)
    if cluster is None:
        return Waiting("WaitingForControlPlane", "the cluster does not exist", ctx.timing.poll)
    _require_control_plane_first(pool, cluster)
    _hand_over(scope, obj, work, ctx, but=pool.id)
    live = await live_pools(azure, scope)
    if obj.spec.mode != "System":
        going = {pool.id, *work.ledger.entries}
        if waiting := _awaited_system_pool(scope, obj, going, live, ctx):
            return waiting
    steps = pool.steps(cluster, live.get(pool.id), live.get(pool.stand_in_id))
    moves = Moves(obj, scope.cluster, work, ctx, workloads, partial(live_pools, azure, scope))
    async with advised(azure, scope.cluster_id, scope.cluster.name):
        held = await moves.take(steps, live, work.converge)
    if isinstance(held, Waiting):
        return held
    if kinds.is_busy(held):
        return Waiting("Updating", f"AKS is at work on it: {kinds.state(held)}", ctx.timing.poll)
    if stated := pool.stated(cluster):
        obj.metadata.annotations[STATED] = stated
    else:
        obj.metadata.annotations.pop(STATED, None)
    obj.spec.provider_id_list = await provider_ids(azure, cluster, pool.id)
    obj.status.replicas = held["properties"].get("count") or 0
    obj.status.ready = obj.status.initialization.provisioned = True
    wish = pools.wish(pool.machine_pool.spec.replicas, pool.machine_pool.spec.template.spec.version)
    obj.metadata.annotations[pools.ACTED_ON] = wish
    return Done(f"{obj.status.replicas} nodes on {versions.running(held['properties'])}")


def _hand_over(
    scope: AksScope,
    obj: AzureManagedMachinePool,
    work: Work,
    ctx: Context,
    but: ResourceId | None = None,
) -> set[ResourceId]:
    """Take off the record the pools that other objects now stand for, and give those."""
    theirs: set[ResourceId] = set()
    for other in _others(scope, obj, ctx):
        if (id := scope.pool_id(pool_name(other))) != but:
            theirs |= claimed(id, stored_ledger(other))
    for id in theirs:
        work.ledger.entries.pop(id, None)
    return theirs


def _require_control_plane_first(pool: Pool, cluster: Json) -> None:
    running = versions.running(cluster["properties"])
    if versions.rises(pool.version, running):
        raise UserError(
            f"{pool.machine_pool.ref} cannot be newer than its control plane",
            cause=f"it asks for {pool.version}, and the control plane runs {running}",
            field=f"{pool.machine_pool.ref} spec.template.spec.version",
            fix=f"raise spec.version of {pool.scope.plane.ref} too",
            reason="NewerThanControlPlane",
        )


def _others(
    scope: AksScope, obj: AzureManagedMachinePool, ctx: Context
) -> list[AzureManagedMachinePool]:
    return [
        each
        for owner, each in managed_pools_of(scope.cluster, ctx.objects)
        if each.name != obj.name and not owner.metadata.deletion_timestamp
    ]


def _awaited_system_pool(
    scope: AksScope,
    obj: AzureManagedMachinePool,
    going: set[ResourceId],
    live: dict[ResourceId, Json],
    ctx: Context,
) -> Waiting | None:
    """None if the cluster keeps a working System pool without those that are `going`."""
    modes = [each.spec.mode for each in _others(scope, obj, ctx)]
    last = f"{obj.ref} is the last System pool of cluster {scope.cluster.name}"
    if awaits_system_pool(going, live, modes, refusal=last, field=f"{obj.ref} spec.mode"):
        return Waiting("WaitingForSystemPool", "no other System pool is ready", ctx.timing.poll)
    return None


async def provider_ids(azure: Azure, cluster: Json, pool: ResourceId) -> list[str]:
    """From Azure and not the Nodes, since a private cluster's API may be out of reach."""
    name = cluster["properties"].get("nodeResourceGroup")
    if not name:
        return []
    found, group = [], ResourceId.of_group(pool.subscription, name.lower())
    try:
        for each in await azure.client.list(group, SCALE_SET):
            tags = each.get("tags") or {}
            if pool.name in (tags.get("aks-managed-poolName"), tags.get("poolName")):
                id = group.resource(SCALE_SET, each["name"])
                listed = await azure.client.pages(url_of(f"{id.path}/virtualMachines", id.type))
                found += [f"azure://{id}/virtualMachines/{vm['instanceId']}" for vm in listed]
    except AzureError as error:
        # Running a cluster takes no role on its node resource group.
        if error.kind is not ErrorClass.FORBIDDEN:
            raise
    return sorted(found)


def controller(access: AzureAccess, workloads: Workloads) -> Controller[AzureManagedMachinePool]:
    own = ManagedPoolController(access, workloads)
    return Controller(AzureManagedMachinePool, own.reconcile, own.finalize, pools.FINALIZER)
