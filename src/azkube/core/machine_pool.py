"""MachinePool: workers whose provider makes and removes the instances. Core follows them."""

from dataclasses import dataclass

from azkube.api import pools
from azkube.api.cluster import Cluster
from azkube.api.common import Reference
from azkube.api.kubernetes import Secret
from azkube.api.machine import Machine, NodeReference
from azkube.api.machine_pool import MachinePool
from azkube.core import contract, fleet, managed_pool, pool_data, pool_machines
from azkube.core.connections import Connections
from azkube.core.contract import Provided
from azkube.core.membership import join_cluster
from azkube.core.verdicts import Verdicts
from azkube.runtime.controller import Context, Controller, Done, Outcome, Waiting


@dataclass(frozen=True)
class MachinePoolController:
    connections: Connections
    verdicts: Verdicts

    async def reconcile(self, pool: MachinePool, ctx: Context) -> Outcome:
        cluster = await join_cluster(pool, ctx)
        if not isinstance(cluster, Cluster):
            return cluster
        infrastructure = await contract.take(ctx, pool.spec.template.spec.infrastructure_ref, pool)
        if managed_pool.is_managed(pool):
            provisioning = _follow_infrastructure(pool, infrastructure)
            return managed_pool.follow(pool, infrastructure, provisioning, ctx)
        bootstrap = await _follow_bootstrap(pool, ctx)
        secret = _data_secret(pool, ctx)
        held = None
        if pool.spec.template.spec.bootstrap.config_ref:
            held = pool_data.held_version(pool, secret, cluster, ctx.objects)
        contract.mirror(ctx, pool, "BootstrapConfigReady", held or bootstrap)
        provisioning = _follow_infrastructure(pool, infrastructure)
        contract.mirror(ctx, pool, "InfrastructureReady", provisioning)

        await pool_machines.tend(pool, infrastructure, ctx)
        await self.verdicts.drop_stale(pool_machines.of(pool, ctx.objects), ctx)
        await pool_machines.remediate(pool, held, ctx)
        machines = pool_machines.of(pool, ctx.objects)
        fleet.count(pool.status, machines)
        standing = fleet.standing(machines, pool.spec.replicas or 0)
        waiting = held or bootstrap or provisioning or _unseen_edit(pool, secret, infrastructure)
        waiting = waiting or (standing if isinstance(standing, Waiting) else None)
        contract.mirror(ctx, pool, "Available", waiting)
        pool.status.phase = _phase(pool)
        await self._follow_nodes(pool, machines, cluster, ctx)
        return waiting or standing

    async def finalize(self, pool: MachinePool, ctx: Context) -> Outcome:
        pool.status.phase = "Deleting"
        contract.mirror(ctx, pool, "Available", Waiting("Deleting", ""))
        spec, cluster = pool.spec.template.spec, ctx.objects.cluster_of(pool)
        stays = cluster is not None and not cluster.metadata.deletion_timestamp
        machines = pool_machines.of(pool, ctx.objects)
        fleet.count(pool.status, machines)
        # Where nothing is drained, one call to the cloud can take all instances at once.
        if not stays:
            await _delete(spec.infrastructure_ref, pool, ctx)
        if isinstance(going := await fleet.delete_all(ctx, machines, "its machines"), Waiting):
            return going
        for reference in (spec.infrastructure_ref, spec.bootstrap.config_ref):
            if waiting := await _delete(reference, pool, ctx):
                return waiting
        if cluster and stays:
            pool.spec.provider_id_list = []
            await self._follow_nodes(pool, [], cluster, ctx)
        return Done()

    async def _follow_nodes(
        self, pool: MachinePool, machines: list[Machine], cluster: Cluster, ctx: Context
    ) -> None:
        """List the pool's Nodes, and delete any that has outlived its instance and its Machine."""
        names = {m.status.node_ref.name for m in machines if m.status.node_ref}
        for name in {each.name for each in pool.status.node_refs} - names:
            workload = self.connections.to(cluster, ctx)
            node = await workload.get("v1", "Node", name)
            provider_id = node and node.get("spec", {}).get("providerID")
            if provider_id in pool.spec.provider_id_list:
                names.add(name)
            elif provider_id and all(m.spec.provider_id != provider_id for m in machines):
                await workload.delete("v1", "Node", name)
        pool.status.node_refs = [NodeReference(name=name) for name in sorted(names)]


async def _follow_bootstrap(pool: MachinePool, ctx: Context) -> Waiting | None:
    bootstrap, waiting = pool.spec.template.spec.bootstrap, None
    if bootstrap.config_ref:
        config = await contract.take(ctx, bootstrap.config_ref, pool)
        waiting = config.waiting()
        if not config.has_reached("dataSecretCreated"):
            return waiting or Waiting("WaitingForBootstrapData", "")
        bootstrap.data_secret_name = config.at("status", "dataSecretName")
    pool.status.initialization.bootstrap_data_secret_created = True
    return waiting


def _data_secret(pool: MachinePool, ctx: Context) -> Secret | None:
    name = pool.spec.template.spec.bootstrap.data_secret_name
    return ctx.objects.peek(Secret, pool.namespace, name) if name else None


def _follow_infrastructure(pool: MachinePool, infrastructure: Provided) -> Waiting | None:
    provisioned = infrastructure.has_reached("provisioned")
    pool.status.initialization.infrastructure_provisioned = provisioned
    pool.spec.provider_id_list = list(infrastructure.at("spec", "providerIDList") or [])
    waiting = infrastructure.waiting()
    return waiting or (None if provisioned else Waiting("WaitingForInfrastructure", ""))


def _unseen_edit(pool: MachinePool, secret: Secret | None, found: Provided) -> Waiting | None:
    """A part's Ready condition says nothing of an edit of another object that it has yet to see."""
    rendered = secret.metadata.annotations if secret else {}
    version = pool.spec.template.spec.version
    if rendered.get(pools.KUBERNETES_VERSION, version) != version:
        return Waiting("WaitingForBootstrapData", f"there is no bootstrap data for {version} yet")
    seen = found.at("metadata", "annotations", pools.REVISION)
    if seen and seen != rendered.get(pools.REVISION, seen):
        return Waiting("RollingOut", f"{found.key} has not taken the new bootstrap data yet")
    return None


def _phase(pool: MachinePool) -> str:
    status, wanted = pool.status, pool.spec.replicas or 0
    if not status.initialization.infrastructure_provisioned:
        return "Provisioning" if status.initialization.bootstrap_data_secret_created else "Pending"
    if status.available_replicas == status.replicas == wanted:
        return "Running"
    if pools.is_autoscaled(pool.metadata.annotations):
        return "Scaling"
    return "ScalingDown" if status.replicas > wanted else "ScalingUp"


async def _delete(reference: Reference | None, pool: MachinePool, ctx: Context) -> Waiting | None:
    """None once the part has gone. One that another pool has claimed is not ours to delete."""
    part = contract.find(ctx.objects, reference, pool.namespace)
    if part is None:
        return None
    owners = part.at("metadata", "ownerReferences") or []
    if any(each["kind"] == pool.KIND and each["name"] != pool.name for each in owners):
        return None
    if not part.at("metadata", "deletionTimestamp"):
        await ctx.objects.delete(part.key)
    if ctx.objects.body(part.key) is None:
        return None
    if (doing := part.waiting()) and doing.reason == "DrainingNode":
        return Waiting(doing.reason, doing.message, ctx.timing.poll)
    return Waiting("Deleting", f"waiting for {part.key} to go", ctx.timing.poll)


def controller(connections: Connections, verdicts: Verdicts) -> Controller[MachinePool]:
    own = MachinePoolController(connections, verdicts)
    return Controller(MachinePool, own.reconcile, own.finalize, pools.FINALIZER)
