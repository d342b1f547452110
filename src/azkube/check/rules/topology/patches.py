"""A class's patches: their form, the templates that they select, and their paths."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from azkube.check.class_kinds import misfit
from azkube.check.classes import Slot, classes, slots
from azkube.check.rule import At, Fault, rule
from azkube.check.world import World
from azkube.core.topology.pointers import name_matches

if TYPE_CHECKING:
    from azkube.api.class_patches import JsonPatch, Patch, PatchDefinition
    from azkube.api.cluster_class import ClusterClass


@dataclass(frozen=True)
class Definition:
    owner: "ClusterClass"
    patch: "Patch"
    spec: "PatchDefinition"
    at: At
    slots: list[Slot]
    """All those of the class."""

    @property
    def selected(self) -> list[Slot]:
        return [slot for slot in self.slots if slot.is_selected_by(self.spec.selector)]

    def operations(self) -> "Iterator[tuple[At, JsonPatch]]":
        for index, operation in enumerate(self.spec.json_patches):
            yield self.at / "jsonPatches" / index, operation


def definitions_of(owner: "ClusterClass") -> list[Definition]:
    places = list(slots(owner))
    return [
        Definition(owner, patch, each, At(owner) / "spec.patches" / i / "definitions" / j, places)
        for i, patch in enumerate(owner.spec.patches)
        for j, each in enumerate(patch.definitions or ())
    ]


def definitions(world: World) -> list[Definition]:
    return [each for owner in classes(world) for each in definitions_of(owner)]


@rule("invalid-class-patch", on=classes)
def invalid_class_patch(owner: "ClusterClass", world: World) -> Iterator[Fault]:
    """A class's patch has a name that is taken, or does not say in one way what it does.

    A patch has either `definitions` or `external`, and an external one names an extension that
    generates or validates. Cluster API keeps the name `inline` for itself.
    """
    seen = {"inline"}
    for index, patch in enumerate(owner.spec.patches):
        at, external = At(owner) / "spec.patches" / index, patch.external
        if patch.name in seen:
            why = "is reserved" if patch.name == "inline" else "names an earlier patch too"
            yield Fault(at / "name", f"{patch.name!r} {why}", "rename the patch")
        seen.add(patch.name)
        if external is None:
            if patch.definitions is None:
                cause = "the patch has neither definitions nor external"
                yield Fault(at / "definitions", cause, "set one")
        elif patch.definitions is not None:
            yield Fault(at / "external", "the patch has definitions too", "remove one")
        elif not (external.generate_patches_extension or external.validate_topology_extension):
            cause = "it names no extension to generate patches or to validate"
            yield Fault(at / "external", cause, "name one")


@rule("patch-selects-nothing", on=definitions)
def patch_selects_nothing(definition: Definition, world: World) -> Iterator[Fault]:
    """A patch's selector, or a part of it, matches no template of its class.

    `apiVersion` and `kind` must be exactly those of the class's reference. A worker class is named
    in full, or with one `*` at its start or end.
    """
    selector, at = definition.spec.selector, definition.at / "selector.matchResources"
    match = selector.match_resources
    wanted = [
        (at / part, part, "*")
        for part, is_on in (
            ("infrastructureCluster", match.infrastructure_cluster),
            ("controlPlane", match.control_plane),
        )
        if is_on
    ]
    for part, names in (
        ("machineDeployment", match.machine_deployment_class.names),
        ("machinePool", match.machine_pool_class.names),
    ):
        wanted += [(at / f"{part}Class.names" / i, part, name) for i, name in enumerate(names)]
    if not wanted:
        yield Fault(at, "it selects nothing", "turn on a part of the cluster, or name a class")
    for place, part, name in wanted:
        if name.count("*") > 1 or "*" in name[1:-1]:
            yield Fault(place, f"{name!r} is not a pattern", "use one *, at the start or the end")
            continue
        there = [
            s for s in definition.slots if s.part == part and name_matches(name, s.worker_class)
        ]
        if not there:
            yield Fault(place, f"no {part} class matches {name!r}", "name one under spec.workers")
        elif not any(slot.is_of(selector) or misfit(slot) for slot in there):
            has = dict.fromkeys(f"{s.reference.kind} of {s.reference.api_version}" for s in there)
            cause = f"the class has no {selector.kind} of {selector.api_version} there"
            yield Fault(place, cause, f"select {' or '.join(has)}")


@rule("invalid-patch-path", on=definitions)
def invalid_patch_path(definition: Definition, world: World) -> Iterator[Fault]:
    """A patch's path is outside `/spec`, or picks an item of a list.

    Cluster API lets a patch only add to a list, at its start (`0`) or its end (`-`).
    """
    for at, operation in definition.operations():
        if fault := path_fault(at, operation):
            yield fault


def path_fault(at: At, operation: "JsonPatch") -> Fault | None:
    at, path, op = at / "path", operation.path, operation.op
    steps = path.split("/")
    indexes = [int(step) for step in steps if re.fullmatch(r"[-+]?[0-9]{1,18}", step)]
    if steps[:2] != ["", "spec"]:
        return Fault(at, f"{path!r} is not under /spec", "start it with /spec/template/spec/")
    if op == "add" and any(indexes):
        return Fault(at, f"{path!r} picks an item of a list", "use 0 to prepend, or - to append")
    if op != "add" and (indexes or steps[-1] == "-"):
        return Fault(at, f"{op} cannot pick an item of a list, as in {path!r}", "replace the list")
    return None
