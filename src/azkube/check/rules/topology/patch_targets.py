"""A patch's path, held to the template that it will be applied to."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from azkube.api.kinds import find_kind
from azkube.check.classes import Slot, classes
from azkube.check.rule import At, Fault, rule
from azkube.check.rules.topology.patches import definitions_of, path_fault
from azkube.check.world import World
from azkube.core.topology.pointers import pointer_steps
from azkube.manifest.structure import closest, fields_at

if TYPE_CHECKING:
    from azkube.api.cluster_class import ClusterClass

_Steps = tuple[str, ...]
_SPEC = ("spec", "template", "spec")


@rule("patch-misses-template", on=classes, severity="warning")
def patch_misses_template(owner: "ClusterClass", world: World) -> Iterator[Fault]:
    """A patch's path names a field that the template's kind lacks, or one that is not there yet.

    Cluster API takes the class, and fails when a cluster first uses the patch. `replace` and
    `remove` need the field itself, and `add` needs its parent. It is a warning because a webhook
    may fill in more of a template than azkube knows of.
    """
    touched = defaultdict[tuple[Any, ...], set[_Steps]](set)
    for definition in definitions_of(owner):
        for slot in definition.selected:
            earlier = touched[slot.at.path]
            for at, operation in definition.operations():
                steps = pointer_steps(operation.path)
                needed = steps[:-1] if operation.op == "add" else steps
                if path_fault(at, operation):
                    continue
                if fault := _unknown_field(slot, steps, at / "path"):
                    yield fault
                elif not _made(needed, earlier) and _is_absent(slot, needed, world):
                    template = f"{slot.reference.kind}/{slot.reference.name}"
                    fix = "add it to the template" + ", or use add" * (operation.op == "replace")
                    yield Fault(at / "path", f"{template} has no /{'/'.join(needed)}", fix)
                earlier.add(steps)


def _made(steps: _Steps, earlier: set[_Steps]) -> bool:
    return any(steps[:depth] in earlier for depth in range(len(steps) + 1))


def _unknown_field(slot: Slot, steps: _Steps, at: At) -> Fault | None:
    """A patch may also set what only the object that is made from the template has."""
    name, version = slot.reference.kind, slot.reference.api_version.rpartition("/")[2]
    if steps[:3] != _SPEC:
        return None
    path = tuple(0 if step in ("0", "-") else step for step in steps[3:])
    fault = None
    for kind, prefix in ((find_kind(name), _SPEC), (find_kind(name[:-8]), ("spec",))):
        if not (kind and version in kind.versions):
            return None
        for depth, step in enumerate(path):
            fields = fields_at(kind.model(version), (*prefix, *path[:depth]))
            if fields and isinstance(step, str) and step not in fields:
                near = closest(step, fields)
                fix = f"did you mean {near}?" if near else "correct the path"
                fault = Fault(at, f"{name} {version} has no field {step!r} there", fix)
                break
        else:
            return None
    return fault


def _is_absent(slot: Slot, steps: _Steps, world: World) -> bool:
    reference = slot.reference
    template = world.find(reference.kind, slot.at.obj.namespace, reference.name)
    document = template and world.document(template)
    if not document or not reference.api_version.endswith(f"/{document.version}"):
        return False
    path = tuple(0 if step == "0" else step for step in steps)
    if document.origin.locate(path).written:
        return False
    value: Any = document.object.to_json()
    for step in path:
        try:
            value = value[step]
        except (LookupError, TypeError):
            return True
    return False
