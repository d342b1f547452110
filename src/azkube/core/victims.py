"""Which of a set's machines go, and in what order. Pure, so that a plan names the same ones."""

from collections.abc import Callable, Sequence

from azkube.api import labels
from azkube.api.common import DeletionOrder
from azkube.api.conditions import is_false, is_true
from azkube.api.machine import Machine
from azkube.core.fleet import living
from azkube.core.rollout import Tally

Serves = Callable[[Machine], bool]

REMEDIATED = "OwnerRemediated"


def is_available(machine: Machine) -> bool:
    return is_true(machine, "Available") and not needs_repair(machine)


def needs_repair(machine: Machine) -> bool:
    return is_false(machine, "HealthCheckSucceeded") and is_false(machine, REMEDIATED)


def tally(machines: Sequence[Machine], serves: Serves = is_available) -> Tally:
    alive = living(machines)
    joined = [machine for machine in alive if machine.status.node_ref]
    return Tally(
        living=len(alive),
        available=sum(map(serves, joined)),
        leaving=len(machines) - len(alive),
        unjoined=len(alive) - len(joined),
    )


def surplus(machines: Sequence[Machine], wanted: int, order: DeletionOrder | None) -> list[Machine]:
    """For a lower count: those marked for it, then the unhealthy, then by the set's order."""
    return _all_but(_ranked(machines, order), wanted)


def outdated_surplus(
    machines: Sequence[Machine],
    wanted: int,
    order: DeletionOrder | None,
    serves: Serves = is_available,
) -> list[Machine]:
    """Those without a Node go first, then the unavailable: the arithmetic counts on it."""
    ranked = _ranked(machines, order)
    ranked.sort(key=lambda m: (bool(m.status.node_ref), serves(m)))
    return _all_but(ranked, wanted)


def repairs(machines: Sequence[Machine], most: int | None) -> list[Machine]:
    """Those to replace now, newest first, so that no more than `most` are under way at once."""
    marked = [machine for machine in machines if needs_repair(machine)]
    waiting = sorted(living(marked), key=_age, reverse=True)
    return waiting if most is None else waiting[: max(most - (len(marked) - len(waiting)), 0)]


def _ranked(machines: Sequence[Machine], order: DeletionOrder | None) -> list[Machine]:
    ranked = sorted(living(machines), key=lambda machine: machine.name)
    if order in ("Oldest", "Newest"):
        ranked.sort(key=_age, reverse=order == "Newest")
    ranked.sort(key=lambda m: (labels.DELETE_MACHINE not in m.metadata.annotations, _is_healthy(m)))
    return ranked


def _all_but(ranked: list[Machine], wanted: int) -> list[Machine]:
    return ranked[: max(len(ranked) - wanted, 0)]


def _age(machine: Machine) -> str:
    return machine.metadata.creation_timestamp or ""


def _is_healthy(machine: Machine) -> bool:
    return machine.status.node_ref is not None and not any(
        is_false(machine, condition) for condition in ("NodeHealthy", "HealthCheckSucceeded")
    )
