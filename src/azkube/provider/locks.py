"""Heeding Azure's management locks before a deletion begins, since it cannot be called off."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

from azkube.api.errors import UserError
from azkube.api.paths import dig
from azkube.arm.errors import ArmError
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Change
from azkube.arm.session import Azure

_LOCKS = "Microsoft.Authorization/locks"
_AKS = "Microsoft.ContainerService/managedClusters"


async def require_unlocked(what: str, changes: Iterable[Change], azure: Azure) -> None:
    going = [change.id for change in changes if change.action == "delete"]
    going += await _node_groups(going, azure)
    groups = {ResourceId.of_group(id.subscription, id.group) for id in going if id.group}
    listed = await asyncio.gather(*(_locks_of(group, azure) for group in groups))
    blocking = sorted({lock for locks in listed for lock in locks if _binds(lock, going)})
    if blocking:
        raise UserError(
            f"cannot delete {what}: it is locked in Azure",
            cause="\n".join(f"ScopeLocked: the lock {id.name} is on {id.scope}" for id in blocking),
            state="this command changed nothing",
            fix="if it is meant to go, remove each lock with `az lock delete --ids ID`, then run "
            "the same command again:\n" + "\n".join(blocking),
            reason="ScopeLocked",
        )


async def _node_groups(going: list[ResourceId], azure: Azure) -> list[ResourceId]:
    """AKS removes neither a cluster nor a pool while anything in that group is locked."""
    groups = []
    for cluster in {id.top for id in going if id.is_a(_AKS) or id.is_a(f"{_AKS}/agentPools")}:
        with suppress(ArmError, ValueError):
            if name := dig(
                await azure.client.get(cluster) or {}, "properties", "nodeResourceGroup"
            ):
                groups.append(ResourceId.of_group(cluster.subscription, name))
    return groups


async def _locks_of(group: ResourceId, azure: Azure) -> list[ResourceId]:
    try:
        return [ResourceId(lock["id"]) for lock in await azure.client.list(group, _LOCKS)]
    except (ArmError, ValueError):
        return []  # A role may not list them. Azure then refuses the deletion itself.


def _binds(lock: ResourceId, going: list[ResourceId]) -> bool:
    """Either level forbids deleting what is beneath the lock, and what holds it."""
    return any(id in lock.ancestors or lock.scope in id.ancestors for id in going)
