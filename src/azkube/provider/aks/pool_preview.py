"""What the controllers of a cluster's node pools would do. Only reads."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from azkube.api.errors import UserError
from azkube.api.refusal import raise_any
from azkube.arm import bodies
from azkube.arm.errors import ArmError
from azkube.arm.ids import ResourceId
from azkube.arm.ledger import Entry
from azkube.arm.resource import Change, FieldChange, Json, Resource
from azkube.arm.session import Azure
from azkube.arm.survey import decide
from azkube.provider.aks import stand_ins
from azkube.provider.aks.pool_steps import Pool
from azkube.provider.aks.scope import AksScope, managed_pools_of
from azkube.provider.failures import explained
from azkube.provider.unsupported import refused_fields
from azkube.provider.work import stored_ledger
from azkube.runtime.objects import Objects


async def preview_pools(scope: AksScope, azure: Azure, objects: Objects) -> list[Change]:
    """A pool is its cluster's, so whose that is need not be asked again here."""
    with explained(scope, scope.plane):
        cluster = await azure.client.get(scope.cluster_id)
    # The cluster's own reply shows its pools. Like a list, it is believed only if all is well.
    with suppress(UserError):
        if cluster and not _all_changes(scope, objects, cluster, _profiles(scope, cluster)):
            return []
    from azkube.provider.aks.pool import live_pools

    with explained(scope, scope.plane):
        live = await live_pools(azure, scope) if cluster else {}
    return _all_changes(scope, objects, cluster, live)


def _profiles(scope: AksScope, cluster: Json) -> dict[ResourceId, Json]:
    profiles = cluster.get("properties", {}).get("agentPoolProfiles") or ()
    return {
        scope.pool_id(each["name"]): {"name": each["name"], "properties": each} for each in profiles
    }


def _all_changes(
    scope: AksScope, objects: Objects, cluster: Json | None, live: dict[ResourceId, Json]
) -> list[Change]:
    pools = [Pool(scope, each, owner) for owner, each in managed_pools_of(scope.cluster, objects)]
    staying = [pool for pool in pools if not pool.machine_pool.metadata.deletion_timestamp]
    changes: list[Change] = []
    for pool in staying:
        raise_any(refused_fields(pool.managed), pool.managed)
        with explained(scope, pool.managed):
            changes += pool_changes(pool, cluster, live)
    recorded = {
        id: pool for pool in pools for id in (pool.id, *stored_ledger(pool.managed).entries)
    }
    accounted = {change.id for change in changes} | {pool.id for pool in staying}
    for id in sorted((recorded.keys() & live.keys()) - accounted):
        changes.append(_deleted(recorded[id], id, live[id], "the manifest no longer has it"))
    return changes


def pool_changes(
    pool: Pool, cluster: Json | None, live: dict[ResourceId, Json]
) -> Iterator[Change]:
    own, stand_in = live.get(pool.id), live.get(pool.stand_in_id)
    *bridges, final = pool.steps(cluster, own, stand_in)
    if not bridges and own and stand_in and stand_ins.is_past_saving(own, stand_in):
        yield stand_ins.made_again(pool.id, own, final)
        yield _deleted(pool, pool.stand_in_id, stand_in, f"{pool.id.name} is back")
        return
    if not bridges or own is None:
        yield from _decided(pool, final, own, stored_ledger(pool.managed).entries.get(pool.id))
        return
    name, fields = pool.id.name, tuple(pool.outgrown(cluster, own))
    for change in _decided(pool, bridges[0], stand_in, None):
        yield replace(change, why=f"it runs the pods of {name} while that is made anew")
    why = (
        f"{', '.join(final.field_behind(each.path) for each in fields)} cannot change in place: "
        f"once {pool.stand_in_id.name} is ready, its {own['properties'].get('count', 0)} nodes are "
        f"{_fate(pool)}, and it is created again"
    )
    had, has = (body["properties"].get("count", 0) for body in (own, final.body))
    fields += (FieldChange("properties.count", had, has),) if had != has else ()
    yield Change("replace", pool.id, fields, why)
    yield _deleted(pool, pool.stand_in_id, bridges[0].body, f"{name} is back")


def _decided(
    pool: Pool, resource: Resource, live: Json | None, entry: Entry | None
) -> Iterator[Change]:
    wanted = bodies.resolve(resource, pool.scope.owner, {}, ())
    try:
        change = decide(resource, wanted, live, entry).change
    except ArmError as error:
        error.id, error.resource, error.action = resource.id, resource, "update"
        raise
    if change:
        yield change


def _deleted(pool: Pool, id: ResourceId, body: Json, why: str) -> Change:
    count = FieldChange("properties.count", body["properties"].get("count", 0), None)
    return Change("delete", id, (count,), f"{why}; its nodes are {_fate(pool)}")


def _fate(pool: Pool) -> str:
    from azkube.provider.aks.pool_drain import is_drained_first

    return "drained and deleted" if is_drained_first(pool.machine_pool) else "deleted undrained"
