"""How a pool stands when no write is due, in the words of its Ready condition. Pure."""

from collections.abc import Mapping, Sequence

from azkube.api.conditions import get_condition, has_failed
from azkube.api.machine import Machine
from azkube.provider.pools.rollout import Member
from azkube.runtime.controller import Waiting


def shortfall(
    members: Sequence[Member], wanted: int, machines: Mapping[str, Machine], retry_after: float
) -> Waiting | None:
    """None once there are just the instances wanted, and all are current and available."""
    outdated = sum(not each.is_kept for each in members)
    available = sum(each.available for each in members)
    if not outdated and available == len(members) == wanted:
        return None
    message, failed = f"{available} of {wanted} instances are available", False
    if outdated:
        message += f", and {outdated} outdated"
    for member in sorted(members, key=lambda each: not each.going):
        machine = None if member.available else machines.get(member.name)
        if machine and (ready := get_condition(machine, "Ready")) and ready.message:
            message += f"; {machine.ref}: {ready.message}"
            failed = has_failed(machine.status.to_json())
            break
    scaling = "ScalingDown" if len(members) > wanted else "ScalingUp"
    return Waiting("RollingOut" if outdated else scaling, message, retry_after, failed)
