"""One pass over a running control plane: look, then take the one step that is due and safe.

Nothing records how far a rollout has got. Each step follows from the Machines and from etcd as
they are, so a process may die at any point.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from azkube.api import labels
from azkube.api.cluster import Cluster
from azkube.api.conditions import get_condition, timestamp
from azkube.api.control_plane import KubeadmControlPlane, LastRemediation
from azkube.api.errors import TransientError, UserError
from azkube.api.machine import Machine
from azkube.core import fleet
from azkube.core.blueprint import Blueprint
from azkube.core.plane import kubeadm_maps, preflight, quorum, remediation, steps, system_pods
from azkube.core.plane.observer import Observer, View
from azkube.core.plane.remediation import Deferred, Repair
from azkube.core.plane.seats import Seat, moment, rollout_after
from azkube.core.plane.steps import Add, Remove, Shape
from azkube.core.plane.versions import refused_version
from azkube.runtime.controller import Context, Done, Outcome, Waiting
from azkube.runtime.objects import Objects

HOOK = f"{labels.PRE_TERMINATE_HOOK}/kcp-cleanup"

_BOOTING = ("Creating", "Updating", "WaitingForNode")


@dataclass(frozen=True)
class Pass:
    plane: KubeadmControlPlane
    cluster: Cluster
    blueprint: Blueprint
    observer: Observer
    ctx: Context

    async def run(self, machines: Sequence[Machine]) -> Outcome:
        for machine in fleet.living(machines):
            if HOOK not in machine.metadata.annotations:
                await self.ctx.objects.edit(machine, _hook)
        is_due = any(map(_is_at_hook, machines))
        view = await self.observer.look(self.plane, self.cluster, self.blueprint, self.ctx, is_due)
        try:
            return await self._act(view)
        except TransientError as error:
            # The runner would leave Ready true, though an edit of a template has outdated it.
            if any(seat.outdated or seat.is_deleting or seat.needs_repair for seat in view.seats):
                return self._waiting("Retrying", str(error))
            raise

    async def _act(self, view: View) -> Outcome:
        held: dict[str, str] = {}
        for seat in (each for each in view.seats if _is_at_hook(view.machines[each.name])):
            if seat.is_healthy and all(each.is_deleting for each in view.seats):
                return await self._add(view, Add(seat.domain))
            if not (why := preflight.against_leaving(seat, view.seats, view.roster, view.spared)):
                return await self._release(view, seat)
            held[seat.name] = why
        if waiting := await self._drop_orphans(view):
            return waiting
        is_repairing, deferred = await self._repair(view, held)
        if deferred and is_repairing:
            return deferred
        if held:
            return self._waiting("WaitingForEtcd", "; ".join(held.values()))
        outcome = await self._scale(view)
        return deferred or outcome

    async def _release(self, view: View, seat: Seat) -> Waiting:
        """Take a drained machine out of etcd, and only then let its VM go."""
        if view.roster and (leaving := quorum.leavers(view.roster, seat, view.seats, view.spared)):
            others = [each for each in view.seats if each is not seat]
            await view.membership().remove(view.roster, others, leaving)
        await drop_hook(self.ctx.objects, view.machines[seat.name])
        return self._waiting("Deleting", f"waiting for {seat.name} to go")

    async def _drop_orphans(self, view: View) -> Waiting | None:
        if view.roster is None:
            return None
        orphans = quorum.strays(view.roster, view.seats, view.spared)
        if not orphans or quorum.against_removal(view.roster, orphans):
            return None
        await view.membership().remove(view.roster, view.seats, orphans)
        names = ", ".join(peer.label for peer in orphans)
        self.ctx.notify(self.plane, f"removed from etcd, as no Machine is behind it: {names}")
        return Waiting("WaitingForEtcd", f"removed {names} from etcd", retry_after=0)

    async def _repair(self, view: View, held: Collection[str]) -> tuple[bool, Waiting | None]:
        """Whether a machine was deleted, and what to say of the one that is broken.

        Those `held` cannot finish going, maybe because of the broken one, which must not wait.
        """
        seat = steps.next_repair(view.seats)
        if seat is None:
            return False, None
        machine = view.machines[seat.name]
        seats = [replace(s, is_deleting=False) if s.name in held else s for s in view.seats]
        why = remediation.against_repair(seat, seats, view.roster, view.spared)
        why = why or str(view.failure or "")
        # Another's replacement comes first, unless this one's dead member would keep it out.
        is_dead = view.roster is not None and bool(view.roster.fault_of(seat))
        record = self.plane.metadata.annotations.get(remediation.IN_PROGRESS)
        # On Kubernetes a kill can come between the record and the deletion that it tells of.
        is_own = (begun := Repair.read(record)) is not None and begun.machine == seat.name
        if record is not None and not (is_own or is_dead or held):
            why = why or "another machine is being replaced"
        if why:
            await _say(self.ctx, machine, why)
            return False, self._waiting("CannotRemediate", f"{seat.name} is not replaced: {why}")
        # The limits on retries must not hold back the edit that mends the cause.
        due = steps.next_step(view.seats, Shape.of(self.plane, steps.domains_of(self.cluster)))
        is_unwanted = bool(seat.outdated) or due == Remove(seat)
        return await repair(self.plane, machine, self.ctx, is_limited=not is_unwanted)

    async def _scale(self, view: View) -> Outcome:
        shape = Shape.of(self.plane, steps.domains_of(self.cluster))
        machines = list(view.machines.values())
        if going := [seat.name for seat in view.seats if seat.is_deleting]:
            said = fleet.departure(machines)
            return self._waiting("Deleting", f"waiting for {going[0]} to go{said}")
        if view.failure:
            raise view.failure
        step = steps.next_step(view.seats, shape)
        if not isinstance(step, Add):
            self.plane.metadata.annotations.pop(remediation.IN_PROGRESS, None)
        if step is None:
            return await self._settle(view, shape)
        is_replacement = remediation.IN_PROGRESS in self.plane.metadata.annotations
        if why := preflight.obstacle(step, view.seats, view.roster, is_replacement=is_replacement):
            return self._progress(view, shape, why)
        if isinstance(step, Add):
            return await self._add(view, step)
        return await self._remove(view, shape, step)

    async def _add(self, view: View, step: Add) -> Waiting:
        if refusal := refused_version(self.plane, list(view.machines.values())):
            raise refusal
        is_rolling = any(seat.outdated for seat in view.seats)
        await kubeadm_maps.prepare(view.workload, self.blueprint, is_rolling=is_rolling)
        machine = await add(self.ctx.objects, self.blueprint, step.domain, joins=True)
        reason = "RollingOut" if is_rolling else "WaitingForMachines"
        return self._waiting(reason, f"waiting for {machine.name} to join")

    async def _remove(self, view: View, shape: Shape, step: Remove) -> Waiting:
        machine = view.machines[step.seat.name]
        if self._may_be_joining(view, step.seat):
            return self._progress(view, shape, f"{machine.name} must finish booting before it goes")
        # With maxSurge 0 this comes before the first new machine, which must be possible.
        if len(view.seats) <= shape.replicas and step.seat.node:
            if refusal := refused_version(self.plane, list(view.machines.values())):
                raise refusal
            await kubeadm_maps.prepare(view.workload, self.blueprint, is_rolling=True)
        if view.roster and (peer := view.roster.peer_of(step.seat)):
            await view.membership().move_leader(view.roster, view.seats, [peer])
        await self.ctx.objects.delete(machine)
        return self._progress(view, shape, f"waiting for {machine.name} to go")

    def _may_be_joining(self, view: View, seat: Seat) -> bool:
        """If it joined a lone member and then lost its VM, the quorum would be gone for good."""
        ready, created = get_condition(view.machines[seat.name], "Ready"), moment(seat.created)
        if seat.node or not (view.roster and len(view.roster.peers) == 1 and ready and created):
            return False
        age = (self.ctx.clock.now() - created).total_seconds()
        return ready.reason in _BOOTING and age < self.ctx.timing.join_limit

    async def _settle(self, view: View, shape: Shape) -> Outcome:
        await kubeadm_maps.prepare(view.workload, self.blueprint, is_rolling=False)
        if why := preflight.unhealthy(view.seats):
            return self._progress(view, shape, why)
        await system_pods.keep_in_step(view.workload, self.plane, self.blueprint)
        self.plane.status.version = self.plane.spec.version
        outcome = fleet.standing(list(view.machines.values()), shape.replicas)
        after, now = rollout_after(self.plane), self.ctx.clock.now()
        if isinstance(outcome, Done) and after and after > now:
            left = min((after - now).total_seconds(), self.ctx.timing.resync)
            return replace(outcome, retry_after=left)
        return outcome

    def _progress(self, view: View, shape: Shape, why: str) -> Waiting:
        current = sum(not seat.outdated for seat in view.seats)
        if current < len(view.seats):
            return self._waiting("RollingOut", f"{current} of {shape.replicas} up to date; {why}")
        is_shrinking = len(view.seats) > shape.replicas
        return self._waiting("ScalingDown" if is_shrinking else "WaitingForMachines", why)

    def _waiting(self, reason: str, message: str) -> Waiting:
        return Waiting(reason, message, self.ctx.timing.poll)


async def add(
    objects: Objects, blueprint: Blueprint, domain: str | None, *, joins: bool
) -> Machine:
    made, name = next(blueprint.names(fleet.names_in_use(blueprint, objects)))
    new = blueprint.stamp(name, domain)
    fleet.require_no_dying_parts(objects, new)
    if joins:
        _hook(new.machine)
    # `fleet.add` stores the owner too, so the record moves in one transaction.
    if record := blueprint.owner.metadata.annotations.pop(remediation.IN_PROGRESS, None):
        new.machine.metadata.annotations[remediation.REPLACES] = record
    await fleet.add(objects, blueprint, new, made)
    return new.machine


async def repair(
    plane: KubeadmControlPlane, machine: Machine, ctx: Context, *, is_limited: bool = True
) -> tuple[bool, Waiting]:
    """Delete a machine that the cluster can spare, unless the limits on retries forbid it."""
    record = machine.metadata.annotations.get(remediation.REPLACES)
    last = Repair.read(record) if is_limited else None
    found = remediation.attempt(machine.name, last, plane.spec.remediation, ctx.clock.now())
    if isinstance(found, Deferred):
        await _say(ctx, machine, found.why)
        if found.seconds is None:
            fix = "mend the cause and apply, or raise spec.remediation.maxRetry"
            raise _beyond_repair(machine, found.why, fix)
        message = f"{machine.name} is not replaced yet: {found.why}"
        return False, Waiting("CannotRemediate", message, min(found.seconds, ctx.timing.resync))
    async with ctx.objects.cache.store.transaction():
        plane.metadata.annotations[remediation.IN_PROGRESS] = str(found)
        plane.status.last_remediation = LastRemediation(
            machine=machine.name, time=timestamp(found.time), retry_count=found.retries
        )
        await ctx.objects.save(plane)
        await ctx.objects.delete(machine)
    await fleet.note(
        ctx, machine, "OwnerRemediated", False, "MachineDeleting", "it is being deleted"
    )
    return True, Waiting("Remediating", f"replacing {machine.name}", ctx.timing.poll)


async def drop_hook(objects: Objects, machine: Machine) -> None:
    if HOOK in machine.metadata.annotations:
        await objects.edit(machine, lambda own: own.metadata.annotations.pop(HOOK, None))


def _hook(machine: Machine) -> None:
    machine.metadata.annotations[HOOK] = ""


def _is_at_hook(machine: Machine) -> bool:
    """Ours comes last: without its member, the kubelet can do nothing for another hook."""
    hooks = [k for k in machine.metadata.annotations if k.startswith(labels.PRE_TERMINATE_HOOK)]
    return hooks == [HOOK] and bool(machine.status.deletion.wait_for_pre_terminate_hook_start_time)


async def _say(ctx: Context, machine: Machine, why: str) -> None:
    if get_condition(machine, "OwnerRemediated"):
        message = f"not replaced: {why}"
        await fleet.note(ctx, machine, "OwnerRemediated", False, "CannotBeRemediated", message)


def _beyond_repair(machine: Machine, why: str, fix: str) -> UserError:
    found = get_condition(machine, "HealthCheckSucceeded")
    return UserError(
        f"{machine.ref} is broken, and is not replaced: {why}",
        cause=found.message if found else "",
        fix=fix,
        reason="CannotRemediate",
    )
