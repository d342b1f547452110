"""Instances that CAPZ made. By its rules one is up to date if it has the pool's image."""

from collections.abc import Sequence

from azkube.api import labels
from azkube.api.azure.machine_pool import AzureMachinePoolMachine
from azkube.api.paths import dig
from azkube.arm.resource import Json
from azkube.arm.scale_sets import Instance
from azkube.provider.desired.scale_set import REVISION_TAG, PoolScope
from azkube.provider.pools import model
from azkube.provider.pools.aim import Aim
from azkube.provider.pools.roster import MADE_FROM, Roster, instance_id
from azkube.runtime.objects import Objects

_EARLIER = "capz"


async def recognise(
    scope: PoolScope,
    aim: Aim,
    live: Json,
    instances: Sequence[Instance],
    roster: Roster,
    objects: Objects,
) -> None:
    """Give each its revision, before the set's model is first written."""
    is_taken = labels.TAKEN_OVER in scope.cluster.cluster.metadata.annotations
    unjudged = (None, "") if is_taken and not model.tag(live, REVISION_TAG) else (None,)
    by_id = {each.id: each for each in instances}
    for record in roster.records:
        instance = by_id.get(instance_id(record))
        if instance and record.metadata.annotations.get(MADE_FROM) in unjudged:
            revision = aim.revision if _is_current(scope, aim, live, instance) else _EARLIER
            await _stamp(record, revision, objects)


async def _stamp(record: AzureMachinePoolMachine, revision: str, objects: Objects) -> None:
    await objects.edit(record, lambda own: own.metadata.annotations.update({MADE_FROM: revision}))


def _is_current(scope: PoolScope, aim: Aim, live: Json, instance: Instance) -> bool:
    if str(dig(live, "sku", "name")).lower() != aim.size.lower():
        return False  # An edit that CAPZ has not begun on.
    image = dig(instance.body, "properties", "storageProfile", "imageReference") or dig(
        live, "properties", "virtualMachineProfile", "storageProfile", "imageReference"
    )
    held = {name: str(value).lower() for name, value in (image or {}).items()}
    if scope.spec.template.image is None and held.get("publisher") == "cncf-upstream":
        # Earlier releases chose from the marketplace, where 1.30.3 is 130.3.<date>.
        version = (scope.machine_pool.spec.template.spec.version or "").removeprefix("v")
        return held.get("version", "").startswith(f"{version.replace('.', '', 1)}.")
    return all(held.get(name) == str(value).lower() for name, value in scope.image.items() if value)
