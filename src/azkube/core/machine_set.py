"""MachineSet: keeps a number of like Machines, and replaces those that are found unhealthy.

A deployment moves from one set to the next. A set that has none rolls its own machines.
"""

from dataclasses import dataclass
from itertools import islice

from azkube.api import labels
from azkube.api.cluster import Cluster
from azkube.api.machine import Machine
from azkube.api.machine_deployment import MachineDeployment, MachineSet
from azkube.core import fleet, revisions, rollout, turnover, victims, worker_preflight
from azkube.core.blueprint import Blueprint
from azkube.core.connections import Connections
from azkube.core.membership import join_cluster
from azkube.core.verdicts import Verdicts
from azkube.runtime.controller import Context, Controller, Outcome, Waiting


@dataclass(frozen=True)
class MachineSetController:
    connections: Connections
    verdicts: Verdicts

    async def reconcile(self, machine_set: MachineSet, ctx: Context) -> Outcome:
        cluster = await join_cluster(machine_set, ctx)
        if not isinstance(cluster, Cluster):
            return cluster
        deployment = ctx.objects.owner_of(machine_set, MachineDeployment)
        is_retired = deployment is not None and not revisions.is_current(
            machine_set, deployment, ctx.objects, ctx.clock.now()
        )
        blueprint = revisions.blueprint_of(machine_set, deployment, ctx.objects)
        await fleet.claim_templates(ctx, blueprint, cluster)
        work = _Pass(machine_set, deployment, cluster, blueprint, ctx)

        # First, so that a machine that goes now has the timeouts that came with the edit.
        await fleet.tend(ctx, blueprint, is_retired=is_retired)
        await self.verdicts.drop_stale(work.machines, ctx)
        deferred = await work.repair(is_retired=is_retired)
        waiting = None
        if not is_retired:
            is_rolling = deployment is None and not all(map(blueprint.is_current, work.machines))
            waiting = await (work.roll(self.connections) if is_rolling else work.scale())

        machines = await fleet.tend(ctx, blueprint, is_retired=is_retired)
        fleet.count(machine_set.status, machines)
        machine_set.status.selector = machine_set.spec.selector.as_text()
        return waiting or deferred or fleet.standing(machines, work.wanted)


@dataclass(frozen=True)
class _Pass:
    machine_set: MachineSet
    deployment: MachineDeployment | None
    cluster: Cluster
    blueprint: Blueprint
    ctx: Context

    @property
    def wanted(self) -> int:
        return self.machine_set.spec.replicas or 0

    @property
    def machines(self) -> list[Machine]:
        return fleet.machines_of(self.machine_set, self.cluster.name, self.ctx.objects)

    async def scale(self) -> Waiting | None:
        order = self.machine_set.spec.deletion.order
        await self._delete(victims.surplus(self.machines, self.wanted, order))
        return await self._add(self.wanted - len(self.machines))

    async def roll(self, connections: Connections) -> Waiting:
        ctx, order = self.ctx, self.machine_set.spec.deletion.order
        outdated = self._by_revision()[1]
        serves = await turnover.who_serves(
            self.machine_set, outdated, self.cluster, connections, ctx
        )
        if isinstance(serves, Waiting):
            return serves
        new, old = self._by_revision()
        fresh, stale = victims.tally(new, serves), [victims.tally(old, serves)]
        bounds = rollout.Bounds.of(self.wanted)
        obstacle = worker_preflight.obstacle(self.machine_set, self.cluster, ctx)
        if obstacle:
            sizes = rollout.hold(bounds.replicas, bounds.surge, fresh, stale)
        else:
            sizes = rollout.roll(bounds, fresh.living, fresh, stale)
        await self._delete(victims.outdated_surplus(old, sizes.old[0], order, serves))
        await self._delete(victims.surplus(new, sizes.new, order))
        if obstacle:
            return turnover.raised(obstacle)
        held = await self._add(sizes.new - fresh.living)
        return held or turnover.rolling(*self._by_revision(), self.wanted, ctx)

    async def repair(self, *, is_retired: bool) -> Waiting | None:
        marked = [m for m in fleet.living(self.machines) if victims.needs_repair(m)]
        if not marked:
            return None
        deployment, ctx = self.deployment, self.ctx
        group, most = self.machines, None
        if deployment and (limit := deployment.spec.remediation.max_in_flight) is not None:
            group = revisions.machines_of(deployment, ctx.objects)
            most = rollout.amount(limit, deployment.spec.replicas or 0, round_up=True)
        due = {machine.name for machine in victims.repairs(group, most)}
        obstacle = worker_preflight.obstacle(deployment or self.machine_set, self.cluster, ctx)
        for machine in marked:
            reason = "RemediationDeferred"
            if is_retired and deployment and revisions.rolls(deployment):
                reason, why = "CannotBeRemediated", "the rollout under way replaces it"
            elif obstacle:
                why = obstacle.message if isinstance(obstacle, Waiting) else obstacle.cause
            elif machine.name not in due:
                why = f"maxInFlight allows {most} at a time"
            else:
                reason, why = "MachineDeleting", "it is being replaced"
            await fleet.note(ctx, machine, victims.REMEDIATED, False, reason, why)
            if reason == "MachineDeleting":
                await ctx.objects.delete(machine)
        return obstacle if isinstance(obstacle, Waiting) else None

    def _by_revision(self) -> tuple[list[Machine], list[Machine]]:
        machines, is_current = self.machines, self.blueprint.is_current
        return [m for m in machines if is_current(m)], [m for m in machines if not is_current(m)]

    async def _delete(self, machines: list[Machine]) -> None:
        for machine in machines:
            await self.ctx.objects.delete(machine)

    async def _add(self, count: int) -> Waiting | None:
        if count <= 0:
            return None
        ctx, blueprint = self.ctx, self.blueprint
        if labels.DISABLE_MACHINE_CREATE in self.machine_set.metadata.annotations:
            return Waiting("CreationDisabled", f"{labels.DISABLE_MACHINE_CREATE} is set")
        workers = self.deployment or self.machine_set
        if obstacle := worker_preflight.obstacle(workers, self.cluster, ctx):
            return turnover.raised(obstacle)
        taken = fleet.names_in_use(blueprint, ctx.objects)
        for made, name in islice(blueprint.names(taken), count):
            fleet.require_no_dying_parts(ctx.objects, new := blueprint.stamp(name))
            await fleet.add(ctx.objects, blueprint, new, made)
        return None


async def finalize(machine_set: MachineSet, ctx: Context) -> Outcome:
    machines = fleet.machines_of(machine_set, machine_set.spec.cluster_name, ctx.objects)
    return await fleet.delete_all(ctx, machines, "its machines")


def controller(connections: Connections, verdicts: Verdicts) -> Controller[MachineSet]:
    own = MachineSetController(connections, verdicts)
    return Controller(MachineSet, own.reconcile, finalize, labels.MACHINE_SET_FINALIZER)
