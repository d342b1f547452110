"""Watches each Machine: times its symptoms, and asks its owner to replace it when that is allowed.

Times are those for which this process has itself seen a symptom, so nothing runs out while no
azkube is running, while the Machine is paused, or while the cluster's API is out of reach.
"""

from collections.abc import Awaitable, Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace

from azkube.api import labels
from azkube.api.base import Json
from azkube.api.cluster import Cluster
from azkube.api.conditions import get_condition, set_condition
from azkube.api.errors import TransientError, UserError
from azkube.api.health_check import MachineHealthCheck
from azkube.api.machine import Machine
from azkube.core import contract, symptoms
from azkube.core.connections import Connections
from azkube.core.contract import Provided
from azkube.core.symptoms import Symptom
from azkube.core.triage import Ward
from azkube.core.verdicts import HEALTHY, REMEDIATED, Verdicts
from azkube.runtime.controller import Context, Glance, Waiting
from azkube.runtime.objects import Objects

BootLog = Callable[[Machine, Objects], Awaitable[str]]
"""The last lines of a machine's boot log, fit to show. May raise either kind of error."""

_NEVER_JOINED = "NeverJoined"
_SECONDS_PER_NODE = 0.05
_STAGES = {
    "WaitingForNode": "its VM was created, but `kubeadm join` has registered no Node",
    "WaitingForControlPlane": (
        "its VM was created, but no API server from `kubeadm init` answers this computer"
    ),
}


class Stopwatch:
    """For how long each of some things has been seen at every look."""

    def __init__(self) -> None:
        self._seen: dict[Hashable, float] = {}
        self._last = 0.0

    def look(self, things: Iterable[Hashable], now: float, gap: float) -> dict[Hashable, float]:
        """Of the time since the last look, no more than `gap` counts as watched."""
        passed, self._last = min(now - self._last, gap), now
        self._seen = {each: self._seen.get(each, -passed) + passed for each in things}
        return self._seen


@dataclass
class _Record:
    stopwatch: Stopwatch = field(default_factory=Stopwatch)
    log: str | None = None
    has_symptoms: bool = False


def checks_of(cluster: Cluster, objects: Objects) -> list[MachineHealthCheck]:
    # Not tracked as a list: every count in a check's status would wake every Machine.
    found = Objects(objects.cache).list(MachineHealthCheck, cluster.namespace, cluster.name)
    return [each for each in found if objects.peek(MachineHealthCheck, each.namespace, each.name)]


def active_checks(
    machine: Machine, checks: Iterable[MachineHealthCheck]
) -> list[MachineHealthCheck]:
    selecting = (check for check in checks if symptoms.selects(check, machine))
    return [check for check in selecting if labels.PAUSED not in check.metadata.annotations]


def next_look(ctx: Context, nodes: int) -> float:
    """All of a cluster's Machines wake together, and so share one list of Nodes."""
    period = _period(ctx, nodes)
    return period - (ctx.clock.monotonic() - ctx.resync_began) % period


@dataclass(frozen=True)
class _Glance:
    """Equal for all of a cluster's Machines that have seen the same Nodes and health checks."""

    edition: object | None
    checks: tuple[str, ...]
    connections: Connections = field(compare=False)
    cluster: Cluster = field(compare=False)
    ctx: Context = field(compare=False)

    async def __call__(self) -> float | None:
        if self.edition is None:
            return None
        nodes = await self.connections.nodes(self.cluster, self.ctx, is_routine=True)
        is_same = glance(self.connections, self.cluster, nodes, self.ctx) == self
        return next_look(self.ctx, len(nodes)) if is_same else None


def glance(connections: Connections, cluster: Cluster, nodes: list[Json], ctx: Context) -> Glance:
    """Spares a reconcile for as long as the cluster has the same Nodes and health checks."""
    checks = tuple(each.name for each in checks_of(cluster, ctx.objects))
    return _Glance(connections.edition_of(cluster, nodes), checks, connections, cluster, ctx)


def follow_vm(machine: Machine, infrastructure: Provided, ctx: Context) -> None:
    conditions = infrastructure.at("status", "conditions") or []
    found = next((each for each in conditions if each["type"] == labels.VM_RUNNING), None)
    trouble = None
    if found and found["status"] == "False":
        trouble = Waiting(found["reason"], found.get("message", ""))
    if trouble or get_condition(machine, labels.VM_RUNNING):
        contract.mirror(ctx, machine, labels.VM_RUNNING, trouble)


class Health:
    def __init__(self, boot_log: BootLog | None, verdicts: Verdicts) -> None:
        self._boot_log = boot_log
        self._verdicts = verdicts
        self._records: dict[str | None, _Record] = {}

    def forget(self, machine: Machine) -> None:
        self._records.pop(machine.metadata.uid, None)
        self._verdicts.forget(machine)

    def is_timing(self, machine: Machine) -> bool:
        """Whether it has a symptom, which may become a verdict though nothing changes."""
        return self._records.get(machine.metadata.uid, _Record()).has_symptoms

    async def examine(
        self,
        machine: Machine,
        cluster: Cluster,
        nodes: list[Json] | None,
        waiting: Waiting | None,
        ctx: Context,
    ) -> Waiting | None:
        """Takes and returns what the Machine waits for. Raises if only a person can help it.

        `nodes` is None if the API does not answer.
        """
        self._verdicts.forget(machine)
        checks = checks_of(cluster, ctx.objects)
        active = active_checks(machine, checks)
        stage = _stage(machine, nodes, waiting, ctx.objects)
        found = _symptoms(machine, active, nodes, stage, ctx)
        record = self._records.setdefault(machine.metadata.uid, _Record())
        record.has_symptoms = bool(found)
        # When the API comes back, as in a cluster that is being started, all times begin anew.
        reach = nodes is not None
        things = [(reach, each) for each in (*found, stage)]
        gap = 3 * _period(ctx, len(nodes or ()))
        lasted = record.stopwatch.look(things, ctx.clock.monotonic(), gap)
        verdict = next((each for each in found if lasted[reach, each] >= each.tolerated), None)
        _pronounce(machine, verdict, is_checked=bool(active) and reach, ctx=ctx)

        if verdict:
            waiting = Waiting(verdict.reason, verdict.message, ctx.timing.watch)
            waiting = await self._refer(machine, cluster, checks, nodes, waiting, record, ctx)
        elif waiting and found:
            left = min(each.tolerated - lasted[reach, each] for each in found)
            soon = min(max(left, ctx.timing.poll), waiting.retry_after or ctx.timing.watch)
            waiting = replace(waiting, retry_after=soon)
        if stage and waiting and not get_condition(machine, REMEDIATED):
            allowed = [check.spec.checks.node_startup_timeout_seconds or 0 for check in active]
            limit = max([ctx.timing.join_limit, *allowed])
            is_known = reach and _has_given_up(machine) and not any(allowed)
            if is_known or lasted[reach, stage] >= limit:
                raise await self._never_joined(machine, stage, record, ctx)
            slower = min(lasted[reach, stage] / 20, ctx.timing.watch)
            waiting = replace(waiting, retry_after=max(ctx.timing.poll, slower))
        return waiting

    async def _refer(
        self,
        machine: Machine,
        cluster: Cluster,
        checks: list[MachineHealthCheck],
        nodes: list[Json] | None,
        verdict: Waiting,
        record: _Record,
        ctx: Context,
    ) -> Waiting:
        """Hand an unhealthy machine to its owner, unless something holds that back."""
        stored = ctx.objects.list(Machine, cluster.namespace, cluster.name)
        machines = [machine if each.name == machine.name else each for each in stored]
        if hold := Ward(cluster, machines, checks, nodes).hold(machine):
            _withdraw(machine)
            if hold.fix and verdict.reason != symptoms.STARTUP_TIMEOUT:
                raise hold.error(machine, verdict.message)
            return replace(verdict, message=f"{verdict.message}; not replaced: {hold.cause}")
        asked = get_condition(machine, REMEDIATED)
        if asked is None:
            text = f"{machine.ref} is to be replaced: {verdict.message}"
            if verdict.reason == symptoms.STARTUP_TIMEOUT:
                text += f"\n{await self._log(machine, record, ctx)}"  # It goes with the VM.
            set_condition(machine, REMEDIATED, False, "WaitingForRemediation", now=ctx.clock.now())
            ctx.notify(machine, text)
        self._verdicts.uphold(machine, ctx)
        progress = asked.message if asked and asked.message else "it is to be replaced"
        return replace(verdict, message=f"{verdict.message}; {progress}")

    async def _never_joined(
        self, machine: Machine, stage: str, record: _Record, ctx: Context
    ) -> UserError:
        return UserError(
            f"{machine.ref} has booted, and has not joined its cluster in time",
            cause=f"{_STAGES[stage]}\n{await self._log(machine, record, ctx)}",
            state=f"its VM is kept; `azkube logs {machine.name}` prints the whole log",
            fix="correct its kubeadm config or image and apply again, which replaces it; "
            "if the cause has passed, a MachineHealthCheck that selects it does so",
            reason=_NEVER_JOINED,
        )

    async def _log(self, machine: Machine, record: _Record, ctx: Context) -> str:
        if record.log is None and self._boot_log:
            try:
                record.log = await self._boot_log(machine, ctx.objects)
            except UserError as error:
                return f"{error.what}: {error.cause}"
            except TransientError as error:
                return f"its boot log cannot be read just now: {error}"
        return f"its boot log ends:\n{record.log}" if record.log else "its boot log is empty"


def _period(ctx: Context, nodes: int) -> float:
    return max(ctx.timing.watch, nodes * _SECONDS_PER_NODE)


def _stage(
    machine: Machine, nodes: list[Json] | None, waiting: Waiting | None, objects: Objects
) -> str | None:
    """How far a booting machine has got. None if it has joined, or the delay may not be its own."""
    if waiting is None or waiting.reason not in _STAGES or machine.status.node_ref:
        return None
    if nodes is None:
        return waiting.reason if labels.CONTROL_PLANE in machine.metadata.labels else None
    # Until a cloud provider identifies it, a Node under an unknown name could be this machine's.
    unidentified = (n["metadata"]["name"] for n in nodes if not n.get("spec", {}).get("providerID"))
    is_sure = all(objects.peek(Machine, machine.namespace, name) for name in unidentified)
    return waiting.reason if is_sure else None


def _symptoms(
    machine: Machine,
    checks: list[MachineHealthCheck],
    nodes: list[Json] | None,
    stage: str | None,
    ctx: Context,
) -> list[Symptom]:
    id = machine.spec.provider_id
    node = next((n for n in nodes or () if id and n.get("spec", {}).get("providerID") == id), None)
    timing = ctx.timing
    found = list(symptoms.of_any_machine(machine, node, confirm=timing.poll, grace=timing.vm_grace))
    if nodes is None or (checks and symptoms.lacks_network(node) and symptoms.awaits_cni(nodes)):
        return found
    for check in checks:
        found += symptoms.by_check(check, machine, node, is_booting=stage is not None)
    return found


def is_overdue(machine: Machine) -> bool:
    """When last looked at, it had been booting for longer than it may."""
    found = get_condition(machine, HEALTHY)
    is_late = found is not None and found.reason == symptoms.STARTUP_TIMEOUT
    return not machine.status.node_ref and (is_late or _has_given_up(machine))


def _has_given_up(machine: Machine) -> bool:
    """An earlier run has waited out the limit."""
    ready = get_condition(machine, "Ready")
    return ready is not None and ready.reason == _NEVER_JOINED


def _pronounce(
    machine: Machine, verdict: Symptom | None, *, is_checked: bool, ctx: Context
) -> None:
    now = ctx.clock.now()
    if verdict:
        set_condition(machine, HEALTHY, False, verdict.reason, verdict.message, now=now)
        return
    _withdraw(machine)
    if is_checked:
        set_condition(machine, HEALTHY, True, HEALTHY, now=now)
    else:
        machine.status.conditions = [c for c in machine.status.conditions if c.type != HEALTHY]


def _withdraw(machine: Machine) -> None:
    machine.status.conditions = [c for c in machine.status.conditions if c.type != REMEDIATED]
