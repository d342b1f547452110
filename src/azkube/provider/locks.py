"""Heeding Azure's management locks before a deletion begins, since it cannot be called off."""

import asyncio
from collections.abc import Iterable

from azkube.api.errors import UserError
from azkube.arm.errors import ArmError
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Change
from azkube.arm.session import Azure

_LOCKS = "Microsoft.Authorization/locks"


async def require_unlocked(cluster: str, changes: Iterable[Change], azure: Azure) -> None:
    going = [change.id for change in changes if change.action == "delete"]
    groups = {ResourceId.of_group(id.subscription, id.group) for id in going if id.group}
    listed = await asyncio.gather(*(_locks_of(group, azure) for group in groups))
    blocking = sorted({lock for locks in listed for lock in locks if _binds(lock, going)})
    if blocking:
        raise UserError(
            f"cannot delete cluster {cluster}: it is locked in Azure",
            cause="\n".join(f"ScopeLocked: the lock {id.name} is on {id.scope}" for id in blocking),
            state="this command changed nothing",
            fix="if it is meant to go, remove each lock with `az lock delete --ids ID`, then run "
            "the same command again:\n" + "\n".join(blocking),
            reason="ScopeLocked",
        )


async def _locks_of(group: ResourceId, azure: Azure) -> list[ResourceId]:
    try:
        return [ResourceId(lock["id"]) for lock in await azure.client.list(group, _LOCKS)]
    except (ArmError, ValueError):
        return []  # A role may not list them. Azure then refuses the deletion itself.


def _binds(lock: ResourceId, going: list[ResourceId]) -> bool:
    """Either level forbids deleting what is beneath the lock, and what holds it."""
    return any(id in lock.ancestors or lock.scope in id.ancestors for id in going)
