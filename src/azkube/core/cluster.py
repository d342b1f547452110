"""Cluster: ties its parts together, sums up how they stand, and deletes them in order."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from azkube.api import labels
from azkube.api.base import Object
from azkube.api.cluster import Cluster, ClusterReplicas, Endpoint, FailureDomain
from azkube.api.helm import HelmReleaseProxy
from azkube.api.machine import Machine
from azkube.api.machine_deployment import MachineDeployment, MachineSet
from azkube.api.machine_pool import MachinePool
from azkube.api.resource_set import ClusterResourceSetBinding
from azkube.core import addons, contract, credentials, fleet, resource_sets
from azkube.core.connections import Connections
from azkube.core.contract import Provided
from azkube.core.machine import closed_gate
from azkube.core.managed_pool import is_managed
from azkube.core.startup import awaited_api, is_adopted
from azkube.runtime.controller import Context, Controller, Done, Outcome, Waiting
from azkube.runtime.objects import Objects, key_of

if TYPE_CHECKING:
    from azkube.core.topology.controller import Settled
    from azkube.store.protocol import Key

Workers = MachineDeployment | MachinePool | MachineSet | Machine


@dataclass(frozen=True)
class ClusterController:
    connections: Connections
    topologies: "dict[Key, Settled]" = field(default_factory=dict)

    async def reconcile(self, cluster: Cluster, ctx: Context) -> Outcome:
        # The uid, since a provider in another process may be giving it an id at this moment.
        cluster.metadata.annotations.setdefault(labels.CLUSTER_ID, cluster.metadata.uid or "")
        cluster.status.phase = cluster.status.phase or "Provisioning"
        await ctx.objects.save(cluster)
        await credentials.renew_kubeconfig(ctx, cluster)

        removing, gates = None, cluster.spec.availability_gates
        if cluster.spec.topology:
            from azkube.core.topology.controller import keep

            removing, gates = await keep(cluster, self.topologies, ctx)
        infrastructure = await _follow_infrastructure(cluster, ctx)
        contract.mirror(ctx, cluster, "InfrastructureReady", infrastructure)
        plane = await self._follow_control_plane(cluster, ctx)
        contract.mirror(ctx, cluster, "ControlPlaneAvailable", plane)
        started = cluster.status.initialization.control_plane_initialized
        contract.mirror(ctx, cluster, "ControlPlaneInitialized", None if started else plane)
        workers = _first_awaited(_workers(cluster, ctx.objects), ctx.objects)
        contract.mirror(ctx, cluster, "WorkersAvailable", workers)
        fault = await addons.select(cluster, ctx)
        await resource_sets.select(cluster, ctx)
        releases = _addons(cluster, ctx.objects)
        _count(cluster, ctx.objects)
        if fault:
            raise fault

        waiting = infrastructure or plane or _first_awaited(releases, ctx.objects) or workers
        waiting = waiting or removing or closed_gate(cluster, gates)
        contract.mirror(ctx, cluster, "Available", waiting)
        return waiting or Done()

    async def finalize(self, cluster: Cluster, ctx: Context) -> Outcome:
        cluster.status.phase = "Deleting"
        contract.mirror(ctx, cluster, "Available", Waiting("Deleting", ""))
        _count(cluster, ctx.objects)
        scope = (cluster.namespace, cluster.name)
        releases = _addons(cluster, ctx.objects)
        outcome = await fleet.delete_all(
            ctx, [*releases, *_workers(cluster, ctx.objects)], "the workers"
        )
        if isinstance(outcome, Waiting):
            return outcome
        if plane := contract.find(ctx.objects, cluster.spec.control_plane_ref, cluster.namespace):
            return await _delete(plane, ctx)
        if machines := ctx.objects.list(Machine, *scope):
            return await fleet.delete_all(ctx, machines, "the control plane")
        if network := contract.find(ctx.objects, cluster.spec.infrastructure_ref, scope[0]):
            return await _delete(network, ctx)
        self.connections.forget(cluster)
        self.topologies.pop(key_of(cluster), None)
        return Done()

    async def _follow_control_plane(self, cluster: Cluster, ctx: Context) -> Waiting | None:
        started = cluster.status.initialization
        if cluster.spec.control_plane_ref:
            plane = await contract.take(ctx, cluster.spec.control_plane_ref, cluster)
            if plane.has_reached("controlPlaneInitialized"):
                started.control_plane_initialized = True
            return plane.waiting()

        machines = ctx.objects.list(Machine, cluster.namespace, cluster.name)
        leaders = [m for m in machines if labels.CONTROL_PLANE in m.metadata.labels]
        if not started.control_plane_initialized:
            if not (is_adopted(cluster) or any(machine.spec.provider_id for machine in leaders)):
                return Waiting("WaitingForControlPlane", "no control-plane Machine exists yet")
            if waiting := await awaited_api(cluster, self.connections, ctx):
                return waiting
            started.control_plane_initialized = True
        return _first_awaited(leaders, ctx.objects)


async def _follow_infrastructure(cluster: Cluster, ctx: Context) -> Waiting | None:
    waiting = None
    if cluster.spec.infrastructure_ref:
        found = await contract.take(ctx, cluster.spec.infrastructure_ref, cluster)
        waiting = found.waiting()
        if not found.has_reached("provisioned"):
            return waiting or Waiting("WaitingForClusterInfrastructure", "")
        if not cluster.spec.control_plane_endpoint.host:
            endpoint = found.at("spec", "controlPlaneEndpoint") or {}
            cluster.spec.control_plane_endpoint = Endpoint(
                host=endpoint.get("host") or None, port=endpoint.get("port") or None
            )
        domains = found.at("status", "failureDomains") or {}
        if isinstance(domains, dict):  # The shape of the v1beta1 contract.
            domains = [{**domain, "name": name} for name, domain in sorted(domains.items())]
        cluster.status.failure_domains = [FailureDomain.model_validate(each) for each in domains]
    cluster.status.initialization.infrastructure_provisioned = True
    cluster.status.phase = "Provisioned"
    return waiting


def _addons(cluster: Cluster, objects: Objects) -> list[Object]:
    scope = (cluster.namespace, cluster.name)
    return [
        *objects.list(HelmReleaseProxy, *scope),
        *objects.list(ClusterResourceSetBinding, *scope),
    ]


def _workers(cluster: Cluster, objects: Objects) -> list[Workers]:
    """The worker objects that answer to the Cluster itself."""
    scope = (cluster.namespace, cluster.name)
    found: list[Workers] = [
        *objects.list(MachineDeployment, *scope),
        *objects.list(MachinePool, *scope),
        *objects.list(MachineSet, *scope),
        *objects.list(Machine, *scope),
    ]
    return [
        obj
        for obj in found
        if labels.CONTROL_PLANE not in obj.metadata.labels
        and not any(owner.controller for owner in obj.metadata.owner_references)
    ]


def _first_awaited(parts: Sequence[Object], objects: Objects) -> Waiting | None:
    for part in parts:
        body = objects.body(key_of(part))
        if body and (waiting := Provided(body).waiting()):
            return replace(waiting, message=f"{part.ref}: {waiting.message}")
    return None


def _count(cluster: Cluster, objects: Objects) -> None:
    machines = objects.list(Machine, cluster.namespace, cluster.name)
    plane = contract.find(objects, cluster.spec.control_plane_ref, cluster.namespace)
    leaders = [m for m in machines if labels.CONTROL_PLANE in m.metadata.labels]
    status = cluster.status
    status.control_plane = ClusterReplicas(
        desired_replicas=(plane.at("spec", "replicas") if plane else None) or len(leaders)
    )
    status.workers = ClusterReplicas(
        desired_replicas=sum(
            1 if isinstance(each, Machine) else each.spec.replicas or 0
            for each in _workers(cluster, objects)
        )
    )
    fleet.count(status.control_plane, leaders)
    workers = [m for m in machines if labels.CONTROL_PLANE not in m.metadata.labels]
    fleet.count(status.workers, workers)
    for pool in filter(is_managed, objects.list(MachinePool, cluster.namespace, cluster.name)):
        for name in ("replicas", "ready_replicas", "available_replicas", "up_to_date_replicas"):
            total = (getattr(status.workers, name) or 0) + (getattr(pool.status, name) or 0)
            setattr(status.workers, name, total)


async def _delete(part: Provided, ctx: Context) -> Waiting:
    await ctx.objects.delete(part.key)
    return Waiting("Deleting", f"waiting for {part.key} to go", ctx.timing.poll)


def controller(connections: Connections) -> Controller[Cluster]:
    own = ClusterController(connections)
    return Controller(Cluster, own.reconcile, own.finalize, labels.CLUSTER_FINALIZER)
