"""Which templates a ClusterClass uses, and which of their fields its patches may set.

A template of a class is only half of what a cluster gets, so what it lacks may be no fault.
This module imports no model of a class, and costs nothing where the input has none.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from azkube.api.base import Object
from azkube.api.paths import FieldPath, parse_path
from azkube.check.rule import At
from azkube.check.world import World
from azkube.core.topology.pointers import pointer_steps, selects_part

if TYPE_CHECKING:
    from azkube.api.class_patches import PatchSelector
    from azkube.api.cluster import Cluster
    from azkube.api.cluster_class import ClusterClass
    from azkube.api.topology import TemplateReference

Part = Literal["infrastructureCluster", "controlPlane", "machineDeployment", "machinePool"]


@dataclass(frozen=True)
class Slot:
    """A place where a class names a template."""

    at: At
    reference: "TemplateReference"
    part: Part
    job: Literal["cluster", "control plane", "machine", "machine pool", "bootstrap"]
    worker_class: str = ""

    def is_of(self, selector: "PatchSelector") -> bool:
        reference = self.reference
        return (reference.api_version, reference.kind) == (selector.api_version, selector.kind)

    def is_selected_by(self, selector: "PatchSelector") -> bool:
        return self.is_of(selector) and selects_part(selector, self.part, self.worker_class)


def classes(world: World) -> "list[ClusterClass]":
    return world.all_named("ClusterClass")


def class_of(cluster: "Cluster", world: World) -> "ClusterClass | None":
    if cluster.spec.topology is None:
        return None
    wanted = cluster.spec.topology.class_ref
    return world.derived(_by_name).get((wanted.namespace or cluster.namespace, wanted.name))


def slots(owner: "ClusterClass") -> Iterator[Slot]:
    spec, at = owner.spec, At(owner) / "spec"
    place = at / "infrastructure.templateRef"
    yield Slot(place, spec.infrastructure.template_ref, "infrastructureCluster", "cluster")
    place = at / "controlPlane.templateRef"
    yield Slot(place, spec.control_plane.template_ref, "controlPlane", "control plane")
    if machines := spec.control_plane.machine_infrastructure:
        place = at / "controlPlane.machineInfrastructure.templateRef"
        yield Slot(place, machines.template_ref, "controlPlane", "machine")
    for index, group in enumerate(spec.workers.machine_deployments):
        place, name = at / "workers.machineDeployments" / index, group.class_
        boot, vm = group.bootstrap.template_ref, group.infrastructure.template_ref
        yield Slot(place / "bootstrap.templateRef", boot, "machineDeployment", "bootstrap", name)
        yield Slot(place / "infrastructure.templateRef", vm, "machineDeployment", "machine", name)
    for index, pool in enumerate(spec.workers.machine_pools):
        place, name = at / "workers.machinePools" / index, pool.class_
        boot, vm = pool.bootstrap.template_ref, pool.infrastructure.template_ref
        yield Slot(place / "bootstrap.templateRef", boot, "machinePool", "bootstrap", name)
        yield Slot(place / "infrastructure.templateRef", vm, "machinePool", "machine pool", name)


def is_class_template(obj: Object, world: World) -> bool:
    """Whether a class names this template, or one that could not be read may."""
    key = (obj.KIND, obj.namespace, obj.name)
    return key in world.derived(_patched) or _may_be_in_an_unread_class(obj, world)


def is_patched(obj: Object, path: str | FieldPath, world: World) -> bool:
    """Whether a class's patch may set this field, something inside it, or something above it."""
    wanted = tuple(map(str, parse_path(path) if isinstance(path, str) else path))
    patched = world.derived(_patched).get((obj.KIND, obj.namespace, obj.name), ())
    return _may_be_in_an_unread_class(obj, world) or any(
        each[: len(wanted)] == wanted[: len(each)] for each in patched
    )


def _may_be_in_an_unread_class(obj: Object, world: World) -> bool:
    return obj.KIND.endswith("Template") and world.derived(_has_unread_class)


def _has_unread_class(world: World) -> bool:
    return any(problem.kind == "ClusterClass" for problem in world.manifest.problems)


def _by_name(world: World) -> "dict[tuple[str, str], ClusterClass]":
    return {(each.namespace, each.name): each for each in classes(world)}


def _patched(world: World) -> dict[tuple[str, str, str], set[tuple[str, ...]]]:
    found = defaultdict[tuple[str, str, str], set[tuple[str, ...]]](set)
    for owner in classes(world):
        for slot in slots(owner):
            paths = found[slot.reference.kind, owner.namespace, slot.reference.name]
            for patch in owner.spec.patches:
                if patch.external and patch.external.generate_patches_extension:
                    paths.add(("spec",))
                for definition in patch.definitions or ():
                    if slot.is_selected_by(definition.selector):
                        paths.update(pointer_steps(each.path) for each in definition.json_patches)
    return dict(found)
