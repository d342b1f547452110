"""What the controllers of the AzureASOManaged kinds would do in Azure. Only reads."""

from dataclasses import replace

from azkube.api.cluster import Cluster
from azkube.arm.ledger import Ledger
from azkube.arm.resource import Change, Destroyed, Kept
from azkube.arm.session import Azure
from azkube.provider.access import AzureAccess
from azkube.provider.aks import stand_ins
from azkube.provider.aks.advice import stop_note
from azkube.provider.aks.pool_drain import is_drained_first
from azkube.provider.aso.desired import as_written, going_with, plane_resources
from azkube.provider.aso.detached import deletable, dropped, let_go, staying
from azkube.provider.aso.embedded import Holder
from azkube.provider.aso.pool_steps import EmbeddedPool, live_pools
from azkube.provider.aso.scope import AsoScope, Parts, connect
from azkube.provider.locks import require_unlocked
from azkube.provider.work import stored_ledger
from azkube.runtime.objects import Objects


async def preview_aso(cluster: Cluster, objects: Objects, access: AzureAccess) -> list[Change]:
    scope, azure = connect(cluster, objects, access)
    plane, engine, live = scope.parts.plane, azure.engine, None
    changes: list[Change] = []
    if holder := scope.parts.infrastructure:
        with scope.explained(holder):
            resources = as_written(scope, holder)
            changes += await engine.plan(resources, _ledger(scope, holder), scope.owner)
    if plane:
        with scope.explained(plane):
            live = await azure.client.get(scope.cluster_id)
            if note := stop_note(scope.cluster_id, live):
                access.tell_once(note)
            resources = plane_resources(scope, plane, live)
            changes += await engine.plan(resources, _ledger(scope, plane), scope.claimant)
    for group, each in scope.parts.pools:
        with scope.explained(each):
            changes += await _pool(EmbeddedPool(scope, each, group), azure, has_cluster=bool(live))
    return changes


def _ledger(scope: AsoScope, holder: Holder) -> Ledger:
    ledger = stored_ledger(holder)
    return let_go(ledger, [], dropped(scope, holder, ledger))


async def _pool(pool: EmbeddedPool, azure: Azure, *, has_cluster: bool) -> list[Change]:
    scope, engine, ledger = pool.scope, azure.engine, _ledger(pool.scope, pool.holder)
    how = "drained and deleted" if is_drained_first(pool.group) else "deleted undrained"
    if pool.group.metadata.deletion_timestamp:
        own, _ = going_with(scope, pool.holder, ledger)
        going = await engine.plan_destroy(own, ledger, scope.owner)
        why = f"its MachinePool goes; its nodes are {how}"
        return [replace(each, why=why) for each in going.changes]
    live = await live_pools(azure, scope, pool.holder) if has_cluster else {}
    *bridges, final = pool.steps(live)
    name, held = pool.id.name, live.get(pool.id)
    back = Change("delete", pool.stand_in_id, why=f"{name} is back; its nodes are {how}")
    if not bridges and held and stand_ins.is_past_saving(held, live.get(pool.stand_in_id)):
        return [stand_ins.made_again(pool.id, held, final), back]
    if not bridges:
        return [
            replace(each, why=f"{each.why}; its nodes are {how}")
            if each.action == "delete"
            else each
            for each in await engine.plan([final], ledger, scope.claimant)
        ]
    fields = tuple(pool.outgrown(live))
    made = await engine.plan(bridges, Ledger(), scope.claimant)
    why = (
        f"{', '.join(final.field_behind(each.path) for each in fields)} cannot change in place: "
        f"once {pool.stand_in_id.name} is ready, its {live[pool.id]['properties'].get('count', 0)} "
        f"nodes are {how}, and it is created again"
    )
    return [
        *(
            replace(each, why=f"it runs the pods of {name} while that is made anew")
            for each in made
        ),
        Change("replace", pool.id, fields, why),
        back,
    ]


async def preview_aso_delete(cluster: Cluster, objects: Objects, access: AzureAccess) -> Destroyed:
    holders, ledger = Parts.of(cluster, objects).holders, Ledger()
    for holder in holders:
        ledger.entries |= stored_ledger(holder).entries
    if not ledger:
        return Destroyed([], [])
    scope, azure = connect(cluster, objects, access)
    infrastructure = scope.parts.infrastructure
    kept: list[Kept] = []
    for holder in holders:
        kept += staying(scope, holder, stored_ledger(holder).entries, cluster_goes=True)
    with scope.explained(holders[0]):
        resources = as_written(scope, infrastructure) if infrastructure else []
        let_go(ledger, resources, kept)
        if infrastructure:
            resources = deletable(scope, infrastructure, resources)
        going = await azure.engine.plan_destroy(resources, ledger, scope.owner)
    await require_unlocked(f"cluster {cluster.name}", going.changes, azure)
    return Destroyed(going.changes, [*kept, *going.kept])
