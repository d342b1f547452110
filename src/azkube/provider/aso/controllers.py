"""The three holders' controllers: the groups and networks, then the cluster, then its pools."""

from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial

from azkube.api import labels, pools
from azkube.api.azure.aso import (
    AzureASOManagedCluster,
    AzureASOManagedControlPlane,
    AzureASOManagedMachinePool,
    ResourceName,
    ResourceStatus,
)
from azkube.api.cluster import Cluster
from azkube.api.conditions import get_condition
from azkube.api.errors import UserError
from azkube.api.machine_pool import MachinePool
from azkube.api.paths import dig_dotted as dig
from azkube.arm.resource import Converged, Kept, Resource
from azkube.arm.session import Azure
from azkube.provider.access import AzureAccess
from azkube.provider.aks import versions
from azkube.provider.aks.advice import advised, require_running
from azkube.provider.aks.kubeconfigs import keep_kubeconfigs
from azkube.provider.aks.pool import provider_ids
from azkube.provider.aks.turns import turn
from azkube.provider.aso.credentials import remember_place, secret_name
from azkube.provider.aso.desired import as_written, going_with, plane_resources
from azkube.provider.aso.detached import deletable, dropped, let_go, record_detached, staying
from azkube.provider.aso.embedded import Holder, embedded
from azkube.provider.aso.exports import keep_exports
from azkube.provider.aso.holding import hold_secret, release_secrets
from azkube.provider.aso.pool_steps import EmbeddedPool
from azkube.provider.aso.pools import PoolWork
from azkube.provider.aso.scope import AsoScope, Parts, connect
from azkube.provider.cluster import disown
from azkube.provider.lookup import orphaned
from azkube.provider.work import Recent, Work, stored_ledger
from azkube.runtime.controller import AnyController, Context, Controller, Done, Outcome, Waiting
from azkube.workload.client import Workloads

_HTTPS = 443


@dataclass(frozen=True)
class Holders:
    access: AzureAccess
    workloads: Workloads
    recent: Recent = field(default_factory=Recent)
    finished: set[str | None] = field(default_factory=set)

    async def infrastructure(self, obj: AzureASOManagedCluster, ctx: Context) -> Outcome:
        if isinstance(cluster := _cluster_of(obj, ctx), Waiting):
            return cluster
        scope, azure = connect(cluster, ctx.objects, self.access)
        await hold_secret(ctx.objects, obj.namespace, secret_name(scope.parts.holders))
        with scope.explained(obj):
            await self._converge(obj, ctx, scope, azure, as_written(scope, obj))
        if plane := scope.parts.plane:
            obj.spec.control_plane_endpoint = plane.status.control_plane_endpoint.model_copy()
        obj.status.ready = obj.status.initialization.provisioned = True
        return Done()

    async def plane(self, obj: AzureASOManagedControlPlane, ctx: Context) -> Outcome:
        if isinstance(cluster := _cluster_of(obj, ctx), Waiting):
            return cluster
        scope, azure = connect(cluster, ctx.objects, self.access)
        if waiting := _awaited(scope.parts.infrastructure, ctx):
            return waiting
        id = scope.cluster_id
        with scope.explained(obj):
            async with turn(id):
                resources = plane_resources(scope, obj, await azure.client.get(id))
                live = (await self._converge(obj, ctx, scope, azure, resources)).bodies[id]
            require_running(id, live)
            renew_in = await keep_kubeconfigs(ctx, cluster, obj, azure, id, live)
            await keep_exports(ctx, scope, azure, live)
        properties, status = live["properties"], obj.status
        status.control_plane_endpoint.host = properties.get("fqdn") or properties["privateFQDN"]
        status.control_plane_endpoint.port = _HTTPS
        status.version = f"v{versions.running(properties)}"
        status.external_managed_control_plane = True
        status.ready = status.initialized = status.initialization.control_plane_initialized = True
        return Done(retry_after=renew_in)

    async def pool(self, obj: AzureASOManagedMachinePool, ctx: Context) -> Outcome:
        if isinstance(cluster := _cluster_of(obj, ctx), Waiting):
            return cluster
        if (group := ctx.objects.owner_of(obj, MachinePool)) is None:
            return Waiting("WaitingForOwner", "no MachinePool refers to this yet")
        if group.metadata.deletion_timestamp:
            return Waiting("Deleting", "its MachinePool is being deleted")
        scope, azure = connect(cluster, ctx.objects, self.access)
        waiting = _awaited(scope.parts.infrastructure, ctx) or _awaited_plane(scope, group)
        if waiting:
            return waiting
        pool = EmbeddedPool(scope, obj, group)
        id = pool.id
        with scope.explained(obj):
            async with turn(scope.cluster_id), advised(azure, scope.cluster_id, scope.name):
                work = await _begin(obj, ctx, scope, azure, [])
                steps = PoolWork(scope, obj, work, ctx, self.workloads)
                live = await steps.converge(pool, partial(self.recent.converge, obj, ctx, work))
                if isinstance(live, Waiting):
                    self.recent.forget(obj)
                    return live
                _list_as_ready(obj)
            managed_cluster = await azure.engine.shared(scope.cluster_id) or {"properties": {}}
            obj.spec.provider_id_list = await provider_ids(azure, managed_cluster, id)
        await _follow_autoscaler(group, live["properties"], ctx)
        obj.status.replicas = live["properties"].get("count") or 0
        wish = pools.wish(group.spec.replicas, group.spec.template.spec.version)
        obj.metadata.annotations[pools.ACTED_ON] = wish
        obj.status.ready = obj.status.initialization.provisioned = True
        return Done()

    async def finalize_last(self, obj: AzureASOManagedCluster, ctx: Context) -> Outcome:
        """kubectl deletes all at once, but the others need this holder's groups and Secret."""
        cluster = ctx.objects.cluster_of(obj)
        if cluster and (plane := Parts.of(cluster, ctx.objects).plane):
            return Waiting("Deleting", f"waiting for {plane.ref} to go")
        outcome = await self.finalize(obj, ctx)
        if isinstance(outcome, Done):
            self.finished.add(obj.metadata.uid)
            await release_secrets(ctx.objects, obj.namespace, self.finished)
        return outcome

    async def finalize(self, obj: Holder, ctx: Context) -> Outcome:
        self.recent.forget(obj)
        cluster = ctx.objects.cluster_of(obj)
        if isinstance(obj, AzureASOManagedMachinePool):
            if cluster is None or cluster.metadata.deletion_timestamp:
                return Done("it goes with the cluster")
        elif not stored_ledger(obj):
            return Done("nothing was created")
        if cluster is None:
            raise orphaned(obj)
        scope, azure = connect(cluster, ctx.objects, self.access)
        work = Work(obj, ctx, azure, scope.owner)
        with scope.explained(obj):
            if isinstance(obj, AzureASOManagedMachinePool):
                return await self._delete_pool(obj, ctx, scope, work)
            resources = as_written(scope, obj) if isinstance(obj, AzureASOManagedCluster) else []
            kept = staying(scope, obj, work.ledger.entries, cluster_goes=True)
            await _keep(obj, ctx, work, kept)
            let_go(work.ledger, resources, kept)
            async with nullcontext() if resources else turn(scope.cluster_id):
                destroyed = await work.destroy(deletable(scope, obj, resources))
            await _keep(obj, ctx, work, destroyed.kept)
        return Done()

    async def _delete_pool(
        self, obj: AzureASOManagedMachinePool, ctx: Context, scope: AsoScope, work: Work
    ) -> Outcome:
        own, kept = going_with(scope, obj, work.ledger)
        async with turn(scope.cluster_id):
            destroyed = await PoolWork(scope, obj, work, ctx, self.workloads).remove(own)
        if isinstance(destroyed, Waiting):
            return destroyed
        await _keep(obj, ctx, work, [*kept, *destroyed.kept])
        return Done()

    async def _converge(
        self, obj: Holder, ctx: Context, scope: AsoScope, azure: Azure, resources: list[Resource]
    ) -> Converged:
        async with advised(azure, scope.cluster_id, scope.name):
            work = await _begin(obj, ctx, scope, azure, resources)
            converged = await self.recent.converge(obj, ctx, work, resources)
        _list_as_ready(obj)
        return converged


def _list_as_ready(obj: Holder) -> None:
    obj.status.resources = []
    for each in embedded(obj):
        group, _, version = each.text("apiVersion").partition("/")
        name = ResourceName(group=group, version=version, kind=each.kind, name=each.name)
        obj.status.resources.append(ResourceStatus(resource=name, ready=True))


async def _begin(
    obj: Holder, ctx: Context, scope: AsoScope, azure: Azure, resources: list[Resource]
) -> Work:
    remember_place(obj, azure)
    record_detached(scope, obj)
    work = Work(obj, ctx, azure, scope.claimant)
    kept = dropped(scope, obj, work.ledger)
    await _keep(obj, ctx, work, kept)
    let_go(work.ledger, resources, kept)
    await work.ledger.flush()
    return work


async def _keep(obj: Holder, ctx: Context, work: Work, kept: list[Kept]) -> None:
    for each in kept:
        await disown(work, each)
        ctx.notify_kept(obj, each.id, each.why)


def _cluster_of(obj: Holder, ctx: Context) -> Cluster | Waiting:
    cluster = ctx.objects.cluster_of(obj)
    if cluster is None or labels.CLUSTER_ID not in cluster.metadata.annotations:
        return Waiting("WaitingForOwner", "no Cluster refers to this yet")
    if cluster.metadata.deletion_timestamp:
        return Waiting("Deleting", "the cluster is being deleted")
    return cluster


def _awaited(holder: AzureASOManagedCluster | None, ctx: Context) -> Waiting | None:
    """Until the groups and subnets that the manifest now lists exist."""
    if holder is None:
        return None
    ready = get_condition(holder, "Ready")
    if ready and ready.status == "True" and ready.observed_generation == holder.metadata.generation:
        return None
    return Waiting("WaitingForClusterInfrastructure", f"waiting for {holder.ref}", ctx.timing.poll)


def _awaited_plane(scope: AsoScope, group: MachinePool) -> Waiting | None:
    plane, version = scope.parts.plane, group.spec.template.spec.version
    if plane is None or not plane.status.initialized:
        return Waiting("WaitingForControlPlane", "the cluster does not exist yet")
    if not versions.rises(version, plane.status.version):
        return None
    wanted = plane.spec.version or dig(scope.managed_cluster.body, "spec.kubernetesVersion")
    if versions.rises(wanted, plane.status.version):
        return Waiting("WaitingForControlPlane", "the control plane is upgraded first")
    raise UserError(
        f"{group.ref} cannot run {version}",
        cause=f"its control plane runs {plane.status.version}, and no pool may be newer",
        field=f"{group.ref} spec.template.spec.version",
        fix=f"raise {plane.ref} spec.version too",
        reason="NewerThanControlPlane",
    )


async def _follow_autoscaler(group: MachinePool, live: dict[str, object], ctx: Context) -> None:
    def change(pool: MachinePool) -> None:
        annotations, count = pool.metadata.annotations, live.get("count")
        if live.get("enableAutoScaling") and isinstance(count, int):
            annotations[pools.REPLICAS_MANAGED_BY] = "aks"
            pool.spec.replicas = count
        elif annotations.get(pools.REPLICAS_MANAGED_BY) == "aks":
            del annotations[pools.REPLICAS_MANAGED_BY]

    await ctx.objects.edit(group, change)


def controllers(access: AzureAccess, workloads: Workloads) -> list[AnyController]:
    own = Holders(access, workloads)
    return [
        Controller(
            AzureASOManagedCluster, own.infrastructure, own.finalize_last, _finalizer("cluster")
        ),
        Controller(
            AzureASOManagedControlPlane, own.plane, own.finalize, _finalizer("controlplane")
        ),
        Controller(AzureASOManagedMachinePool, own.pool, own.finalize, _finalizer("machinepool")),
    ]


def _finalizer(kind: str) -> str:
    return f"azureasomanaged{kind}.infrastructure.cluster.x-k8s.io"
