"""KubeadmControlPlane: makes the cluster's keys, starts it, and hands over to `core.plane`."""

from dataclasses import dataclass

from azkube.api import labels
from azkube.api.cluster import Cluster
from azkube.api.control_plane import KubeadmControlPlane
from azkube.api.labels import name_as_value
from azkube.api.machine import Machine
from azkube.api.machine_pool import MachinePool
from azkube.api.versions import Version
from azkube.core import contract, credentials, fleet
from azkube.core.blueprint import Blueprint, for_control_plane
from azkube.core.connections import Connections
from azkube.core.plane.observer import Observer
from azkube.core.plane.reconciler import Pass, add, drop_hook, repair
from azkube.core.plane.seats import seats_of
from azkube.core.plane.steps import domains_of
from azkube.core.startup import awaited_api, awaited_infrastructure, is_adopted
from azkube.core.verdicts import Verdicts
from azkube.runtime.controller import Context, Controller, Done, Outcome, Waiting


@dataclass(frozen=True)
class ControlPlaneController:
    connections: Connections
    verdicts: Verdicts
    observer: Observer

    async def reconcile(self, plane: KubeadmControlPlane, ctx: Context) -> Outcome:
        cluster = ctx.objects.owner_of(plane, Cluster)
        if cluster is None:
            return Waiting("WaitingForOwner", "no Cluster refers to this control plane yet")
        if cluster.metadata.deletion_timestamp:
            return Waiting("ClusterDeleting", "the cluster is being deleted")
        blueprint = for_control_plane(plane, cluster.name, ctx.objects)
        await fleet.claim_templates(ctx, blueprint, cluster)
        if waiting := awaited_infrastructure(cluster):
            return waiting
        configuration = plane.spec.kubeadm_config_spec.cluster_configuration
        await credentials.ensure(ctx, cluster, plane, configuration)

        await self.verdicts.drop_stale(fleet.machines_of(plane, cluster.name, ctx.objects), ctx)
        is_running = bool(plane.status.initialization.control_plane_initialized)
        machines = await fleet.tend(ctx, blueprint, judge=not is_running)
        _count(plane, cluster, machines)
        if is_running:
            outcome = await Pass(plane, cluster, blueprint, self.observer, ctx).run(machines)
        else:
            outcome = await self._start(plane, cluster, blueprint, machines, ctx)
        _count(plane, cluster, fleet.machines_of(plane, cluster.name, ctx.objects))
        contract.mirror(ctx, plane, "Available", None if isinstance(outcome, Done) else outcome)
        return outcome

    async def finalize(self, plane: KubeadmControlPlane, ctx: Context) -> Outcome:
        cluster = ctx.objects.cluster_of(plane)
        if cluster is None:
            return Done()
        machines = ctx.objects.list(Machine, cluster.namespace, cluster.name)
        pools = ctx.objects.list(MachinePool, cluster.namespace, cluster.name)
        if pools or any(labels.CONTROL_PLANE not in each.metadata.labels for each in machines):
            return Waiting("Deleting", "waiting for the workers to go first")
        own = fleet.machines_of(plane, cluster.name, ctx.objects)
        for machine in own:
            await drop_hook(ctx.objects, machine)  # etcd goes as a whole.
        return await fleet.delete_all(ctx, own, "its machines")

    async def _start(
        self,
        plane: KubeadmControlPlane,
        cluster: Cluster,
        blueprint: Blueprint,
        machines: list[Machine],
        ctx: Context,
    ) -> Outcome:
        if machines != fleet.living(machines):
            return Waiting("Deleting", "waiting for a first machine that never started to go")
        outdated = [machine for machine in machines if not blueprint.is_current(machine)]
        seats = seats_of(plane, blueprint, machines, ctx.objects, ctx.clock.now())
        broken = [m for m, seat in zip(machines, seats, strict=True) if seat.needs_repair]
        has_booted = is_adopted(cluster) or any(m.spec.provider_id for m in machines)
        if not (outdated or broken or has_booted):
            if not machines:
                domain = next(iter(domains_of(cluster)), None)
                await add(ctx.objects, blueprint, domain, joins=False)
            return Waiting("Initializing", "creating the first machine")
        # Ask even about an outdated one: it may have started while no command was watching.
        waiting = await awaited_api(cluster, self.connections, ctx)
        if waiting and outdated and not is_adopted(cluster):
            return await fleet.delete_all(ctx, outdated, "a first machine that never started")
        if waiting and broken and not is_adopted(cluster):
            return (await repair(plane, broken[0], ctx))[1]
        contract.mirror(ctx, plane, "Initialized", waiting)
        plane.status.initialization.control_plane_initialized = waiting is None
        return waiting or Waiting("Initialized", "the API server answers", retry_after=0)


def _count(plane: KubeadmControlPlane, cluster: Cluster, machines: list[Machine]) -> None:
    fleet.count(plane.status, machines)
    versions = [m.spec.version for m in machines if m.spec.version and m.status.node_ref]
    # It rises only once an upgrade is whole, kube-proxy and all, since workers wait for it.
    versions += filter(None, [plane.status.version])
    plane.status.version = min(versions, key=Version.parse, default=None)
    plane.status.selector = (
        f"{labels.CLUSTER_NAME}={cluster.name},"
        f"{labels.CONTROL_PLANE_NAME}={name_as_value(plane.name)}"
    )


def controller(connections: Connections, verdicts: Verdicts) -> Controller[KubeadmControlPlane]:
    own = ControlPlaneController(connections, verdicts, Observer(connections))
    return Controller(
        KubeadmControlPlane, own.reconcile, own.finalize, labels.CONTROL_PLANE_FINALIZER
    )
