"""The Machines that a cluster's objects imply, worked out on a scratch copy before anything runs.

It uses the controllers' own functions, so the names and zones are those that they will choose.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice

from azkube.api.base import Json, Object
from azkube.api.cluster import Cluster
from azkube.api.control_plane import KubeadmControlPlane
from azkube.api.machine import Machine
from azkube.api.machine_deployment import MachineDeployment, MachineSet
from azkube.api.machine_pool import MachinePool
from azkube.core import contract, fleet, pool_machines, revisions, rollout, victims
from azkube.core.blueprint import Blueprint, for_control_plane, for_machine_set
from azkube.core.pool_projection import project_pool
from azkube.runtime.objects import Objects, key_of
from azkube.store.protocol import Key


@dataclass(frozen=True)
class Removal:
    machine: Machine
    owner: str
    """The object of the manifest that asks for it, as `Kind/name`."""
    parts: dict[Key, Json]
    """Its infrastructure and bootstrap objects, as they are."""
    successor: Blueprint | None = None
    """If it goes for an edit: what a machine is to be from now on."""
    is_pruned: bool = False
    ailment: str = ""
    """If it goes for being unhealthy: in what way."""
    reason: str = ""
    """Why it goes, where its owner's own rules say."""

    @property
    def why(self) -> str:
        if self.ailment or self.reason:
            return self.ailment or self.reason
        if self.is_pruned:
            return "the manifest no longer has it"
        if self.successor:
            is_same = self.successor.is_current(self.machine)
            return "rollout.after has passed" if is_same else "only a new machine can take the edit"
        if victims.needs_repair(self.machine):
            return "it is unhealthy"
        if self.machine.metadata.deletion_timestamp:
            return "its deletion has begun"
        return "the count is lower"


@dataclass
class Projection:
    added: list[Machine] = field(default_factory=list)
    removed: list[Removal] = field(default_factory=list)


async def project(
    scratch: Objects,
    cluster: Cluster,
    zones: Sequence[str] = (),
    pruned: Collection[Key] = (),
    *,
    is_beneath: bool = False,
) -> Projection:
    """Change `scratch` to hold the machines to come; those to go are marked for deletion.

    `zones` stand in for the Cluster's failure domains until its infrastructure has told them.
    """
    projection = Projection()
    reference = cluster.spec.control_plane_ref
    if reference and (plane := scratch.get(KubeadmControlPlane, cluster.namespace, reference.name)):
        from azkube.core.plane.steps import domains_of

        domains = domains_of(cluster) or sorted(zones)
        await _project_control_plane(scratch, plane, cluster, domains, projection)

    def prune(machines: Iterable[Machine], owner: Object) -> None:
        projection.removed += [
            Removal(each, owner.ref, _parts(each, scratch), is_pruned=True) for each in machines
        ]
        ending.append(owner)

    scope = (cluster.namespace, cluster.name)
    ending: list[Object] = []
    for machine in scratch.list(Machine, *scope):
        if key_of(machine) in pruned:
            prune([machine], machine)
    for shared in scratch.list(MachineSet, *scope):
        is_managed = any(owner.controller for owner in shared.metadata.owner_references)
        if key_of(shared) in pruned:
            prune(fleet.machines_of(shared, cluster.name, scratch), shared)
        elif not is_managed and (own := scratch.get(MachineSet, shared.namespace, shared.name)):
            await _project_lone_set(scratch, own, projection)
    for pool in scratch.list(MachinePool, *scope):
        if key_of(pool) in pruned:
            prune(pool_machines.of(pool, scratch), pool)
            await scratch.delete(
                contract.key_for(pool.spec.template.spec.infrastructure_ref, pool.namespace)
            )
        else:
            await project_pool(scratch, pool, cluster, is_beneath=is_beneath)
    for deployment in scratch.list(MachineDeployment, *scope):
        sets = revisions.sets_of(deployment, scratch)
        if key_of(deployment) in pruned:
            held = (m for each in sets for m in fleet.machines_of(each, cluster.name, scratch))
            prune(held, deployment)
            ending += sets
        else:
            ending += await _project_deployment(scratch, deployment, projection)

    for removal in projection.removed:
        machine = removal.machine
        await scratch.delete(contract.key_for(machine.spec.infrastructure_ref, machine.namespace))
        await scratch.delete(machine)
    for obj in ending:
        await scratch.delete(obj)
    return projection


async def _project_deployment(
    scratch: Objects, deployment: MachineDeployment, projection: Projection
) -> list[MachineSet]:
    """Returns the sets that will be left empty."""
    current, earlier = revisions.split(deployment, scratch, datetime.now(UTC))
    if not current.metadata.uid:
        current = await scratch.create(current)
    blueprint = for_machine_set(current, scratch)
    new = await _refreshed_workers(scratch, blueprint)
    olds = [
        await _refreshed_workers(scratch, revisions.blueprint_of(each, deployment, scratch))
        for each in earlier
    ]
    bounds, order = revisions.bounds(deployment), deployment.spec.deletion.order
    sizes = rollout.Sizes(bounds.replicas, [0] * len(olds))
    if not revisions.rolls(deployment):
        tallies = [victims.tally(_sound(each)) for each in olds]
        sizes = rollout.hold(bounds.replicas, bounds.surge, victims.tally(_sound(new)), tallies)
        sizes = sizes._replace(new=max(sizes.new, bounds.replicas - sum(sizes.old)))
    for machines, size in zip(olds, sizes.old, strict=True):
        sound = _sound(machines)
        staying = _without(sound, victims.outdated_surplus(sound, size, order))
        for machine in _without(machines, staying):
            is_replaced = revisions.rolls(deployment) or not machine.status.node_ref
            successor = blueprint if is_replaced else None
            projection.removed.append(
                Removal(machine, deployment.ref, _parts(machine, scratch), successor)
            )
    await _project_workers(scratch, blueprint, new, sizes.new, deployment, projection)
    return [each for each, size in zip(earlier, sizes.old, strict=True) if not size]


def _removal(machine: Machine, owner: str, blueprint: Blueprint, scratch: Objects) -> Removal:
    successor = None if blueprint.is_current(machine) else blueprint
    return Removal(machine, owner, _parts(machine, scratch), successor)


def _parts(machine: Machine, scratch: Objects) -> dict[Key, Json]:
    named = filter(None, (machine.spec.infrastructure_ref, machine.spec.bootstrap.config_ref))
    keys = (contract.key_for(reference, machine.namespace) for reference in named)
    return {key: body for key in keys if (body := scratch.body(key))}


async def _project_control_plane(
    scratch: Objects,
    plane: KubeadmControlPlane,
    cluster: Cluster,
    domains: Sequence[str],
    projection: Projection,
) -> None:
    from azkube.core.plane.forecast import forecast
    from azkube.core.plane.seats import seats_of
    from azkube.core.plane.steps import Add

    blueprint = for_control_plane(plane, cluster.name, scratch)
    await _refreshed(scratch, blueprint)
    machines = {each.name: each for each in fleet.machines_of(plane, cluster.name, scratch)}
    seats = seats_of(plane, blueprint, list(machines.values()), scratch, datetime.now(UTC))
    names = blueprint.names(fleet.names_in_use(blueprint, scratch))
    for step in forecast(plane, seats, domains):
        if isinstance(step, Add):
            made, name = next(names)
            new = blueprint.stamp(name, step.domain)
            await fleet.add(scratch, blueprint, new, made)
            projection.added.append(new.machine)
        else:
            machine, why = machines[step.seat.name], step.seat.outdated
            parts, successor = _parts(machine, scratch), blueprint if why else None
            projection.removed.append(Removal(machine, plane.ref, parts, successor, reason=why))


async def _project_lone_set(
    scratch: Objects, machine_set: MachineSet, projection: Projection
) -> None:
    blueprint = for_machine_set(machine_set, scratch)
    machines = await _refreshed_workers(scratch, blueprint)
    wanted = machine_set.spec.replicas or 0
    await _project_workers(scratch, blueprint, machines, wanted, machine_set, projection)


async def _project_workers(
    scratch: Objects,
    blueprint: Blueprint,
    machines: list[Machine],
    wanted: int,
    owner: MachineDeployment | MachineSet,
    projection: Projection,
) -> None:
    fit = [machine for machine in _sound(machines) if blueprint.is_current(machine)]
    staying = _without(fit, victims.surplus(fit, wanted, owner.spec.deletion.order))
    projection.removed += [
        _removal(machine, owner.ref, blueprint, scratch) for machine in _without(machines, staying)
    ]
    names = blueprint.names(fleet.names_in_use(blueprint, scratch))
    for made, name in islice(names, wanted - len(staying)):
        new = blueprint.stamp(name)
        await fleet.add(scratch, blueprint, new, made)
        projection.added.append(new.machine)


def _sound(machines: list[Machine]) -> list[Machine]:
    return [machine for machine in fleet.living(machines) if not victims.needs_repair(machine)]


def _without(machines: list[Machine], others: list[Machine]) -> list[Machine]:
    names = {machine.name for machine in others}
    return [machine for machine in machines if machine.name not in names]


async def _refreshed_workers(scratch: Objects, blueprint: Blueprint) -> list[Machine]:
    """With those that are on their way out."""
    machines = fleet.machines_of(blueprint.owner, blueprint.spec.cluster_name, scratch)
    await _refreshed(scratch, blueprint)
    return machines


async def _refreshed(scratch: Objects, blueprint: Blueprint) -> list[Machine]:
    machines = fleet.machines_of(blueprint.owner, blueprint.spec.cluster_name, scratch)
    for machine in machines:
        await fleet.refresh(scratch, blueprint, machine)
    return fleet.living(machines)
