"""What the pool controller would do, worked out by its own functions on a scratch copy."""

from dataclasses import dataclass, field, replace

from azkube.api import pools
from azkube.api.azure.machine_pool import AzureMachinePool
from azkube.arm import bodies
from azkube.arm.ledger import Entry, Ledger
from azkube.arm.resource import Action, Change, FieldChange, Json, Mode, Resource
from azkube.arm.scale_sets import SCALE_SET, Instance, capacity, is_flexible
from azkube.arm.session import Azure
from azkube.arm.survey import decide
from azkube.provider.desired.identities import identity_references, is_made_with_cluster
from azkube.provider.desired.scale_set import REVISION_TAG, PoolScope
from azkube.provider.desired.scope import Scope
from azkube.provider.pools import model, rollout, succession
from azkube.provider.pools.aim import Aim
from azkube.provider.pools.controller import roles
from azkube.provider.pools.memory import Record
from azkube.provider.pools.rollout import Bounds, Count
from azkube.provider.pools.roster import Roster, instance_id
from azkube.provider.power import GONE
from azkube.provider.work import stored_ledger
from azkube.runtime.objects import Objects

_UNKNOWN = "(known after apply)"


@dataclass(frozen=True)
class InstanceChange:
    action: Action
    name: str
    """Of its Machine. Azure names a new instance, so that has a stand-in."""
    owner: str
    old_size: str = ""
    new_size: str = ""
    why: str = ""
    fields: tuple[FieldChange, ...] = ()


@dataclass
class PoolPreview:
    changes: list[Change] = field(default_factory=list)
    instances: list[InstanceChange] = field(default_factory=list)


async def preview_pool(scope: PoolScope, azure: Azure, scratch: Objects) -> PoolPreview:
    pool, owner, ledger = scope.azure_pool, scope.cluster.owner, stored_ledger(scope.azure_pool)
    scale_set = azure.engine.scale_set(scope.id, ledger, owner)
    roster = Roster(pool, scope.machine_pool.name, scope.cluster.name, scratch)
    if pool.metadata.deletion_timestamp or scope.machine_pool.metadata.deletion_timestamp:
        live = await scale_set.read_if_ours()
        sizes = _sizes(roster, await scale_set.instances(live) if live else [])
        why, ref = "its pool goes", scope.machine_pool.ref
        changes = (await azure.engine.plan_destroy([], ledger, owner)).changes
        going = [InstanceChange("delete", name, ref, size, why=why) for name, size in sizes.items()]
        return PoolPreview([replace(each, why=why) for each in changes], going)

    aim = await Aim.of(scope, azure, scratch, _UNKNOWN)
    named = identity_references(scope.blueprint)
    foreign = [each for each in named if not is_made_with_cluster(scope.cluster, each.id)]
    await azure.engine.plan(foreign, Ledger(), owner)
    live = await scale_set.read(aim.resource)
    replicas = scope.machine_pool.spec.replicas or 0
    if live is None:
        body = model.with_capacity(aim.resource.body, aim.size, replicas)
        changes = await azure.engine.plan(
            [replace(aim.resource, body=body), *roles(scope)], ledger, owner
        )
        return PoolPreview(changes, _new(scope, aim, replicas))

    instances = await scale_set.instances(live)
    found = model.difference(aim.resource, aim.wanted, live, scale_set.entry)
    found = model.without(found, Record.of(pool).echoes)
    held = model.held_revision(aim.wanted, live, scale_set.entry, found)
    known = {each.name for each in roster.members(None) if not each.going}
    await roster.sync(instances, held, azure.client)
    await succession.recognise(scope, aim, live, instances, roster, scratch)
    gone = sorted(known - {each.name for each in roster.records})
    is_autoscaled = pools.is_autoscaled(scope.machine_pool.metadata.annotations)
    if is_autoscaled:
        count = Record.of(pool).count or Count(capacity(live), capacity(live))
        replicas = count.after(capacity(live), (each.id.name for each in instances)).replicas
    bounds = Bounds.of(scope.spec.strategy.rolling_update, replicas)
    edits, members = _edits(scope, aim, found), roster.members(aim.revision)
    turnover = _turnover(scope, aim, roster, _sizes(roster, instances), bounds, edits)
    fields = found.fields
    if replicas != capacity(live) and not is_autoscaled:
        fields += (FieldChange("sku.capacity", capacity(live), replicas),)
    changes = await _role_changes(scope, azure, live)
    if fields:
        is_drift = scale_set.entry.applied == bodies.record(aim.resource, aim.wanted, None)
        # A pool that had its count and no rollout under way was not resized by us.
        was_settled = len(known) == replicas and all(m.current for m in members)
        is_drift = is_drift and (bool(found.fields) or was_settled)
        why = "it was changed outside azkube" if is_drift else "the manifest changed"
        why = why if scale_set.entry.applied else "it is being taken over"
        changes.insert(0, Change("update", scope.id, fields, why, is_drift))
    return PoolPreview(changes, _in_place_of(gone, turnover))


async def enlist_pool(pool: AzureMachinePool, scope: Scope, azure: Azure, ledger: Ledger) -> None:
    """Put into a cluster's ledger all that goes with a pool, for the preview of a deletion.

    A Flexible set's VMs, interfaces and disks are resources of their own, on nobody's record.
    """
    network = [str(id) for id in stored_ledger(scope.azure_cluster).entries]
    own = stored_ledger(pool).entries
    ledger.entries |= own
    for id in (id for id in own if id.is_a(SCALE_SET)):
        own[id].needs = network
        scale_set = azure.engine.scale_set(id, ledger, scope.owner)
        live = await scale_set.read_if_ours()
        luns = {*scale_set.luns, *Record.of(pool).former_luns}
        for instance in await scale_set.instances(live) if live and is_flexible(live) else ():
            parts = instance.parts(luns)
            ledger.entries |= {part: Entry(network, implicit=True) for part in parts}
            ledger.entries[instance.id] = Entry([id, *parts], implicit=True)


async def _role_changes(scope: PoolScope, azure: Azure, live: Json) -> list[Change]:
    ledger, owner, wanted = stored_ledger(scope.azure_pool), scope.cluster.owner, roles(scope)
    if wanted and not (live.get("identity") or {}).get("principalId"):
        decisions = (decide(r, bodies.resolve(r, owner, {}, ()), None, None) for r in wanted)
        return [each.change for each in decisions if each.change]
    if not wanted and len(ledger.entries) <= 1:
        return []
    holder = Resource(scope.id, mode=Mode.REFERENCE)
    return await azure.engine.plan([holder, *wanted], ledger, owner)


def _sizes(roster: Roster, instances: list[Instance]) -> dict[str, str]:
    by_id = {each.id: each.size for each in instances}
    return {each.name: by_id.get(instance_id(each), "") for each in roster.records}


def _turnover(
    scope: PoolScope,
    aim: Aim,
    roster: Roster,
    sizes: dict[str, str],
    bounds: Bounds,
    edits: tuple[FieldChange, ...],
) -> list[InstanceChange]:
    members, failed = roster.members(aim.revision), roster.stillborn()
    if pools.is_autoscaled(scope.machine_pool.metadata.annotations):
        failed = failed if any(not each.is_kept for each in members) else []
    members = [replace(each, going=True) if each.name in failed else each for each in members]
    surplus, outdated = rollout.doomed(members, bounds)
    kept = sum(each.is_kept and not each.going for each in members) - len(surplus)
    to_come = bounds.replicas - kept
    changes = []
    # Where the count drops as well, those that go first have no successor.
    for member in [*reversed(outdated), *(each for each in members if each.going), *surplus]:
        why, fields = "the count is lower", edits if not member.current else ()
        if member.going:
            why = "Azure failed to make it" if member.name in failed else "its deletion has begun"
        elif not member.is_kept and to_come:
            why = "only a new machine can take the edit" if fields else "it is marked for deletion"
        change = InstanceChange(
            "delete", member.name, scope.machine_pool.ref, sizes[member.name], why=why
        )
        if to_come:
            change = replace(change, action="replace", new_size=aim.size, fields=fields)
            to_come -= 1
        changes.append(change)
    return [*sorted(changes, key=lambda each: each.name), *_new(scope, aim, to_come)]


def _in_place_of(gone: list[str], changes: list[InstanceChange]) -> list[InstanceChange]:
    """Name the instance that a new one stands in for."""
    names = iter(gone)
    return [
        replace(each, action="replace", name=name, why=GONE.message)
        if each.action == "create" and (name := next(names, None))
        else each
        for each in reversed(changes)
    ][::-1]


def _new(scope: PoolScope, aim: Aim, count: int) -> list[InstanceChange]:
    names = (f"{scope.azure_pool.name}-(new {number + 1})" for number in range(count))
    owner = scope.machine_pool.ref
    return [InstanceChange("create", name, owner, new_size=aim.size) for name in names]


def _edits(scope: PoolScope, aim: Aim, found: model.Difference) -> tuple[FieldChange, ...]:
    """Why instances are outdated, by the fields of the manifest."""
    edits = [
        replace(each, path=aim.resource.field_behind(model.plain_path(each.path)))
        for each in found.fields
        if each.path.startswith(("sku", "plan", "properties", "zones"))
    ]
    config = scope.machine_pool.spec.template.spec.bootstrap.config_ref
    was = _bootstrap_revision(scope.azure_pool)
    now = aim.secret.metadata.annotations.get(pools.REVISION) if aim.secret else None
    if config and was != now:
        edits.append(FieldChange(f"{config.kind}/{config.name} revision", was, now))
    return tuple(edits) or (FieldChange(f"tags.{REVISION_TAG}", "(earlier)", aim.revision),)


def _bootstrap_revision(pool: AzureMachinePool) -> str | None:
    return pool.metadata.annotations.get(pools.REVISION)
