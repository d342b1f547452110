"""What every owner of Machines does with them: make, refresh, count and delete."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from azkube.api import labels
from azkube.api.base import Object
from azkube.api.cluster import Cluster
from azkube.api.common import NodeDeletion, Reference, Replicas, TemplateMeta, VersionCount
from azkube.api.conditions import get_condition, is_true, set_condition
from azkube.api.errors import TransientError
from azkube.api.kinds import model_for
from azkube.api.machine import Machine, MachineSpec
from azkube.api.machine_deployment import MachineTemplate
from azkube.api.paths import dig
from azkube.core import contract
from azkube.core.blueprint import (
    IN_PLACE_FIELDS,
    MACHINES_MADE,
    REFRESHED,
    Blueprint,
    NewMachine,
    Template,
    inherit,
    inherit_more,
    inherited,
)
from azkube.runtime.cache import ClusterKey
from azkube.runtime.controller import Context, Done, Outcome, Waiting
from azkube.runtime.objects import Objects, is_owned_by, key_of
from azkube.store.protocol import Conflict, Key

_WAIVERS = (labels.EXCLUDE_DRAINING, labels.EXCLUDE_VOLUME_WAIT)
_HOOKS = (labels.PRE_DRAIN_HOOK, labels.PRE_TERMINATE_HOOK)


def machines_of(owner: Object, cluster: str, objects: Objects) -> list[Machine]:
    machines = objects.list(Machine, owner.namespace, cluster)
    return [machine for machine in machines if is_owned_by(machine, owner)]


def names_in_use(blueprint: Blueprint, objects: Objects) -> list[str]:
    machines = objects.list(Machine, blueprint.owner.namespace, blueprint.spec.cluster_name)
    return [machine.name for machine in machines]


def living(machines: Sequence[Machine]) -> list[Machine]:
    return [machine for machine in machines if not machine.metadata.deletion_timestamp]


async def claim_templates(ctx: Context, blueprint: Blueprint, cluster: Cluster) -> None:
    for template in (blueprint.infrastructure, blueprint.bootstrap):
        if template and template.origin:
            found = contract.require(ctx.objects, template.origin, blueprint.owner)
            await contract.claim(ctx, found, cluster)


def require_no_dying_parts(objects: Objects, new: NewMachine) -> None:
    """A stray that is being deleted would be taken for the new Machine's own part, and then go."""
    if objects.cache.store.is_atomic:  # As a plan's is, in which nothing would ever go.
        return
    for key in map(key_of, new.objects):
        if dig(objects.cache.bodies.get(key, {}), "metadata", "deletionTimestamp"):
            raise TransientError(f"{key}, left by an interrupted creation, is still being deleted")


async def add(objects: Objects, blueprint: Blueprint, new: NewMachine, made: int) -> None:
    # After an edit no Machine would take the name of parts that were left over. So it is all or
    # nothing where the store can promise that, and elsewhere `tend` removes them.
    async with objects.cache.store.transaction():
        for obj in new.objects:
            with suppress(Conflict):  # The name is taken, and the next pass tries another.
                await objects.create(obj)
        blueprint.owner.metadata.annotations[MACHINES_MADE] = str(made)
        await objects.save(blueprint.owner)


async def _drop_strays(objects: Objects, blueprint: Blueprint) -> None:
    """Delete the parts of a Machine that a killed `add` never made."""
    owner = blueprint.owner
    kinds = [each.kind for each in (blueprint.infrastructure, blueprint.bootstrap) if each]
    for body in objects.members(ClusterKey(owner.namespace, blueprint.spec.cluster_name)):
        key, metadata = Key.of(body), body["metadata"]
        owners = [each["uid"] for each in metadata.get("ownerReferences", [])]
        if key.kind not in kinds or owners != [owner.metadata.uid]:
            continue
        machine = key._replace(kind=Machine.KIND)
        is_used = labels.LEDGER in metadata.get("annotations", {}) or dig(
            body, "spec", "providerID"
        )
        if not is_used and machine not in objects.cache.bodies:
            await objects.cache.catch_up([machine])  # A cancelled write of it may have arrived.
            machines = objects.list(Machine, owner.namespace, blueprint.spec.cluster_name)
            refs = [
                r
                for m in machines
                for r in (m.spec.infrastructure_ref, m.spec.bootstrap.config_ref)
            ]
            if not any(ref and ref.name == key.name for ref in refs):
                await objects.delete(key)


async def tend(
    ctx: Context, blueprint: Blueprint, *, is_retired: bool = False, judge: bool = True
) -> list[Machine]:
    """Bring to an owner's Machines all that changes in place, and return them as they now are.

    Without `judge`, the owner sets `UpToDate` by rules of its own.
    """
    owner, cluster = blueprint.owner, blueprint.spec.cluster_name
    if not ctx.objects.cache.store.is_atomic:
        await _drop_strays(ctx.objects, blueprint)
    for machine in machines_of(owner, cluster, ctx.objects):
        if machine.metadata.deletion_timestamp:
            await _refresh_deletion(ctx.objects, machine, blueprint.metadata, blueprint.spec)
            continue
        await refresh(ctx.objects, blueprint, machine)
        current = not is_retired and blueprint.is_current(machine)
        reason = "UpToDate" if current else "NotUpToDate"
        if judge:
            await note(ctx, machine, "UpToDate", current, reason)
    return machines_of(owner, cluster, ctx.objects)


async def note(
    ctx: Context, machine: Machine, condition: str, holds: bool, reason: str, message: str = ""
) -> None:
    """Set on a Machine one of the conditions that its owner keeps."""
    old = get_condition(machine, condition)
    if old is None or (old.status, old.reason, old.message) != (str(holds), reason, message):
        now = ctx.clock.now()
        await ctx.objects.edit(
            machine, lambda own: set_condition(own, condition, holds, reason, message, now=now)
        )


async def refresh(objects: Objects, blueprint: Blueprint, shared: Machine) -> None:
    if shared.metadata.annotations.get(REFRESHED) == blueprint.fingerprint:
        return
    for reference, template in (
        (shared.spec.infrastructure_ref, blueprint.infrastructure),
        (shared.spec.bootstrap.config_ref, blueprint.bootstrap),
    ):
        if reference and template:
            await _refresh_part(objects, blueprint, reference, template)

    def change(machine: Machine) -> None:
        inherit(machine.metadata, blueprint.metadata)
        machine.metadata.annotations[REFRESHED] = blueprint.fingerprint
        machine.spec.readiness_gates = blueprint.spec.readiness_gates
        machine.spec.taints = blueprint.spec.taints
        machine.spec.min_ready_seconds = blueprint.spec.min_ready_seconds
        machine.spec.deletion = blueprint.spec.deletion

    await objects.edit(shared, change)


async def dismiss(objects: Objects, machine: Machine, template: MachineTemplate) -> None:
    """Delete a machine, with the hooks and timeouts of an edit that has not reached it yet."""
    wanted = template.metadata.annotations
    if hooks := {key: value for key, value in wanted.items() if key.startswith(_HOOKS)}:
        await objects.edit(machine, lambda own: inherit_more(own.metadata, hooks))
    await _refresh_deletion(objects, machine, template.metadata, template.spec)
    await objects.delete(machine)


async def _refresh_deletion(
    objects: Objects, shared: Machine, metadata: TemplateMeta, spec: MachineSpec
) -> None:
    passed_on = inherited(shared.metadata)
    await objects.edit(shared, lambda own: ease(own, metadata, spec.deletion, passed_on))


def ease(
    machine: Machine, metadata: TemplateMeta, limits: NodeDeletion, removable: Sequence[str]
) -> None:
    """A machine on its way out takes only the edits that can end a wait.

    `removable` are those of its annotations that `metadata` speaks for.
    """
    wanted, annotations = metadata.annotations, machine.metadata.annotations
    machine.spec.deletion = limits
    annotations.update({key: wanted[key] for key in _WAIVERS if key in wanted})
    for key in removable:
        if key.startswith(_HOOKS) and key not in wanted:
            annotations.pop(key, None)


async def _refresh_part(
    objects: Objects, blueprint: Blueprint, reference: Reference, template: Template
) -> None:
    namespace = blueprint.owner.namespace
    part = objects.get(model_for(reference.kind), namespace, reference.name)
    if part is None:
        return
    inherit(part.metadata, blueprint.metadata_for(template))
    await objects.save(part)
    in_place = {field: template.spec.get(field) for field in IN_PLACE_FIELDS}
    await objects.set_fields(contract.key_for(reference, namespace), "spec", in_place)


def count(status: Replicas, machines: Sequence[Machine]) -> None:
    status.replicas = len(machines)
    status.ready_replicas = sum(is_true(machine, "Ready") for machine in machines)
    status.available_replicas = sum(is_true(machine, "Available") for machine in machines)
    status.up_to_date_replicas = sum(is_true(machine, "UpToDate") for machine in machines)
    versions = Counter(m.status.node_info.kubelet_version for m in machines if m.status.node_info)
    status.versions = [VersionCount(version=v, replicas=n) for v, n in sorted(versions.items())]


def standing(machines: Sequence[Machine], wanted: int) -> Outcome:
    """Done once there are just the machines wanted, and all are available."""
    available = sum(is_true(machine, "Available") for machine in living(machines))
    summary = f"{available} of {wanted} machines ready"
    if available == len(machines) == wanted:
        return Done(summary)
    reason = "ScalingDown" if len(machines) > wanted else "WaitingForMachines"
    return Waiting(reason, summary + departure(machines))


def departure(machines: Sequence[Machine]) -> str:
    """What holds up the first machine that is on its way out, as the end of a message."""
    going = [machine for machine in machines if machine.metadata.deletion_timestamp]
    for machine in sorted(going, key=lambda each: each.metadata.deletion_timestamp or ""):
        stage = get_condition(machine, "Deleting")
        if stage and stage.reason != "Deleting":
            return f"; {machine.ref}: {stage.message}"
    return ""


async def delete_all(ctx: Context, objects: Sequence[Object], what: str) -> Outcome:
    """Done once none is left."""
    for obj in objects:
        if not obj.metadata.deletion_timestamp:
            await ctx.objects.delete(obj)
    if objects:
        held = departure([obj for obj in objects if isinstance(obj, Machine)])
        return Waiting("Deleting", f"waiting for {what} to go{held}", ctx.timing.poll)
    return Done()
