"""Machine: follows its bootstrap data, infrastructure and Node, and deletes them in turn."""

from dataclasses import dataclass, replace
from datetime import datetime

from azkube.api import labels
from azkube.api.base import Json
from azkube.api.cluster import Cluster
from azkube.api.common import Address, Gate
from azkube.api.conditions import HasStatus, get_condition, is_true, set_condition
from azkube.api.errors import TransientError, UserError
from azkube.api.machine import Machine, NodeInfo, NodeReference
from azkube.api.machine_pool import MachinePool
from azkube.core import contract, health, machine_deletion, nodes, symptoms
from azkube.core.connections import Connections
from azkube.core.contract import Provided
from azkube.core.health import BootLog, Health
from azkube.core.membership import join_cluster
from azkube.core.startup import awaited_network_edit
from azkube.core.verdicts import Verdicts
from azkube.runtime.controller import Context, Controller, Done, Outcome, Waiting


@dataclass(frozen=True)
class MachineController:
    connections: Connections
    health: Health

    async def reconcile(self, machine: Machine, ctx: Context) -> Outcome:
        cluster = await join_cluster(machine, ctx)
        if not isinstance(cluster, Cluster):
            return cluster
        is_pooled = any(each.kind == MachinePool.KIND for each in machine.metadata.owner_references)
        reference = machine.spec.infrastructure_ref
        if is_pooled and contract.find(ctx.objects, reference, machine.namespace) is None:
            return Waiting("InstanceGone", "its instance has left the pool")
        infrastructure = await contract.take(ctx, reference, machine)

        bootstrap = await _follow_bootstrap(machine, cluster, ctx)
        contract.mirror(ctx, machine, "BootstrapConfigReady", bootstrap)
        provisioning = _follow_infrastructure(machine, infrastructure)
        contract.mirror(ctx, machine, "InfrastructureReady", provisioning)
        machine.status.phase = _phase(machine)

        health.follow_vm(machine, infrastructure, ctx)
        try:
            listed = await self._nodes(machine, cluster, ctx)
        except TransientError:
            for condition in ("NodeHealthy", "NodeReady"):
                set_condition(machine, condition, None, "APIUnreachable", now=ctx.clock.now())
            down = provisioning if symptoms.vm_trouble(machine) else None
            if down := await self.health.examine(machine, cluster, None, down, ctx):
                contract.mirror(ctx, machine, "Available", down)
                return replace(down, retry_after=down.retry_after or ctx.timing.poll)
            raise
        node = await self._follow_node(machine, cluster, infrastructure, listed, ctx)
        contract.mirror(ctx, machine, "NodeHealthy", node)
        is_pressed = node is not None and node.reason.endswith("Pressure")
        contract.mirror(ctx, machine, "NodeReady", None if is_pressed else node)
        machine.status.phase = _phase(machine)

        waiting = bootstrap or provisioning or node
        waiting = waiting or closed_gate(machine, machine.spec.readiness_gates)
        try:
            waiting = await self.health.examine(machine, cluster, listed, waiting, ctx)
        except UserError as error:
            contract.mirror(ctx, machine, "Available", Waiting(error.reason, error.what))
            raise
        unsettled = waiting or _warming_up(machine, ctx)
        contract.mirror(ctx, machine, "Available", unsettled)
        again = health.next_look(ctx, len(listed or ()))
        again = min(again, (unsettled and unsettled.retry_after) or again)
        # One that is long overdue has been slowed down, and stays so.
        if listed is not None and again <= ctx.timing.poll and _holds_up_others(machine):
            again = min(again, ctx.timing.eager_poll(len(listed)))
        if waiting:
            return replace(waiting, retry_after=again)
        if unsettled or listed is None or self.health.is_timing(machine):
            return Done(retry_after=again)
        return Done("", again, health.glance(self.connections, cluster, listed, ctx))

    async def finalize(self, machine: Machine, ctx: Context) -> Outcome:
        self.health.forget(machine)
        return await machine_deletion.finalize(machine, ctx, self.connections)

    async def _nodes(self, machine: Machine, cluster: Cluster, ctx: Context) -> list[Json] | None:
        """None while the machine cannot have one."""
        if not (
            machine.spec.provider_id and cluster.status.initialization.control_plane_initialized
        ):
            return None
        is_routine = is_true(machine, "Ready") and not symptoms.vm_trouble(machine)
        is_eager = _holds_up_others(machine)
        return await self.connections.nodes(cluster, ctx, is_routine=is_routine, is_eager=is_eager)

    async def _follow_node(
        self,
        machine: Machine,
        cluster: Cluster,
        infrastructure: Provided,
        listed: list[Json] | None,
        ctx: Context,
    ) -> Waiting | None:
        if not machine.spec.provider_id:
            return Waiting("WaitingForInfrastructure", "the machine does not exist yet")
        if listed is None:
            return Waiting("WaitingForControlPlane", "booting; the API server does not answer yet")
        node = nodes.match(machine, listed)
        if isinstance(node, Waiting):
            return replace(node, retry_after=ctx.timing.poll)

        name = node["metadata"]["name"]
        machine.status.node_ref = NodeReference(name=name)
        machine.status.node_info = NodeInfo.model_validate(node["status"].get("nodeInfo", {}))
        interruptible = bool(infrastructure.at("status", "interruptible"))
        if patch := nodes.marking(machine, node, interruptible=interruptible):
            await self.connections.patch_node(cluster, ctx, name, patch)
        trouble = nodes.trouble(node)
        return replace(trouble, retry_after=ctx.timing.poll) if trouble else None


def closed_gate(obj: HasStatus, gates: list[Gate]) -> Waiting | None:
    """The first of the conditions that a manifest asks to wait for that does not hold."""
    for gate in gates:
        wanted = "False" if gate.polarity == "Negative" else "True"
        condition = get_condition(obj, gate.condition_type)
        if condition is None or condition.status != wanted:
            return Waiting("WaitingForGate", f"condition {gate.condition_type} is not {wanted}")
    return None


def _holds_up_others(machine: Machine) -> bool:
    """Control-plane machines join one at a time."""
    return labels.CONTROL_PLANE in machine.metadata.labels and not machine.status.node_ref


async def _follow_bootstrap(machine: Machine, cluster: Cluster, ctx: Context) -> Waiting | None:
    bootstrap = machine.spec.bootstrap
    if bootstrap.config_ref:
        config = await contract.take(ctx, bootstrap.config_ref, machine)
        if not config.has_reached("dataSecretCreated"):
            return config.waiting() or Waiting("WaitingForBootstrapData", "")
        # A provider builds the machine as soon as it sees the name of its data.
        if not bootstrap.data_secret_name and (waiting := awaited_network_edit(cluster, ctx)):
            return waiting
        bootstrap.data_secret_name = config.at("status", "dataSecretName")
    machine.status.initialization.bootstrap_data_secret_created = True
    return None


def _follow_infrastructure(machine: Machine, infrastructure: Provided) -> Waiting | None:
    provider_id = infrastructure.at("spec", "providerID")
    if not (provider_id and infrastructure.has_reached("provisioned")):
        return infrastructure.waiting() or Waiting("WaitingForProviderID", "")
    machine.spec.provider_id = provider_id
    status = machine.status
    status.initialization.infrastructure_provisioned = True
    status.failure_domain = infrastructure.at("status", "failureDomain")
    addresses = infrastructure.at("status", "addresses") or []
    status.addresses = [Address.model_validate(address) for address in addresses]
    return infrastructure.waiting()


def _warming_up(machine: Machine, ctx: Context) -> Waiting | None:
    """A machine counts as available once it has been ready for `minReadySeconds`."""
    ready, needed = get_condition(machine, "Ready"), machine.spec.min_ready_seconds or 0
    elapsed = 0.0
    if ready and is_true(machine, "Ready"):
        since = datetime.fromisoformat(ready.last_transition_time)
        elapsed = (ctx.clock.now() - since).total_seconds()
    if needed and elapsed < needed:
        return Waiting("WaitingForMinReadySeconds", f"must stay ready {needed} s", needed - elapsed)
    return None


def _phase(machine: Machine) -> str:
    if machine.status.node_ref:
        return "Running"
    if machine.spec.provider_id:
        return "Provisioned"
    return "Provisioning" if machine.spec.bootstrap.data_secret_name else "Pending"


def controller(
    connections: Connections, verdicts: Verdicts, boot_log: BootLog | None
) -> Controller[Machine]:
    own = MachineController(connections, Health(boot_log, verdicts))
    return Controller(Machine, own.reconcile, own.finalize, labels.MACHINE_FINALIZER)
