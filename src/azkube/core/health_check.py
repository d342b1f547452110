"""MachineHealthCheck: tells how its machines stand against its limit. `core.health` acts on it."""

from dataclasses import dataclass

from azkube.api import labels
from azkube.api.cluster import Cluster
from azkube.api.conditions import get_condition
from azkube.api.errors import TransientError
from azkube.api.health_check import MachineHealthCheck
from azkube.api.machine import Machine
from azkube.core import contract, health
from azkube.core.connections import Connections
from azkube.core.membership import join_cluster
from azkube.core.triage import TOO_MANY, Ward
from azkube.core.verdicts import HEALTHY
from azkube.runtime.controller import Context, Controller, Done, Outcome, Waiting

_ALLOWED = "RemediationAllowed"


@dataclass(frozen=True)
class HealthCheckController:
    connections: Connections

    async def reconcile(self, check: MachineHealthCheck, ctx: Context) -> Outcome:
        cluster = await join_cluster(check, ctx)
        if not isinstance(cluster, Cluster):
            return cluster
        if not cluster.status.initialization.control_plane_initialized:
            return Waiting("WaitingForControlPlane", "checks begin once the API server answers")
        try:
            nodes = await self.connections.nodes(cluster, ctx, is_routine=True)
        except TransientError as error:
            held = Waiting("APIUnreachable", f"it repairs nothing: {error}", ctx.timing.watch)
            check.status.remediations_allowed = 0
            contract.mirror(ctx, check, _ALLOWED, held)
            return held

        machines = ctx.objects.list(Machine, cluster.namespace, cluster.name)
        tally = Ward(cluster, machines, [check], nodes).tally(check)
        status, again = check.status, health.next_look(ctx, len(nodes))
        status.targets, status.expected_machines = tally.targets, len(tally.targets)
        status.current_healthy = len(tally.targets) - len(tally.unhealthy)
        status.remediations_allowed = tally.most - len(tally.unhealthy) if tally.allows else 0
        held = Waiting(TOO_MANY, f"it holds: {tally}", again)
        contract.mirror(ctx, check, _ALLOWED, None if tally.allows else held)
        if not tally.allows and any(_is_ill(m) for m in machines if m.name in tally.unhealthy):
            return held
        message = f"{status.current_healthy} of {len(tally.targets)} machines healthy"
        return Done(message, again, health.glance(self.connections, cluster, nodes, ctx))


def _is_ill(machine: Machine) -> bool:
    """As against one that is only starting."""
    conditions = (get_condition(machine, type) for type in (HEALTHY, labels.VM_RUNNING))
    return any(each is not None and each.status == "False" for each in conditions)


def controller(connections: Connections) -> Controller[MachineHealthCheck]:
    return Controller(MachineHealthCheck, HealthCheckController(connections).reconcile)
