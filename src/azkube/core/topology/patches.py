"""One template of a class, as its patches leave it for one use in one cluster."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from pydantic import ValidationError

from azkube.api.base import Json, Object
from azkube.api.class_patches import JsonPatch, PatchSelector
from azkube.api.cluster_class import ClusterClass
from azkube.api.conversion import from_hub, to_hub, v1beta1_path
from azkube.api.kinds import find_kind, from_json, model_for
from azkube.api.paths import FieldPath, dig, format_path
from azkube.api.topology import TemplateReference
from azkube.api.v1beta1.moves import MOVES
from azkube.core.topology.pointers import operated, pointer_steps, selects_part
from azkube.core.topology.sources import Source, TopologyError, Trace
from azkube.core.topology.values import evaluated, value_of
from azkube.core.topology.variables import Variables
from azkube.runtime.objects import key_of
from azkube.store.protocol import Key

Part = Literal["infrastructureCluster", "controlPlane", "machineDeployment", "machinePool"]
_Edits = list[tuple[tuple[str, ...], Source]]


@dataclass(frozen=True)
class Use:
    part: Part
    variables: Variables
    worker_class: str = ""


@dataclass(frozen=True)
class Patched:
    key: Key
    template: Json
    """Its `spec.template`, in the hub version."""
    trace: Trace


def patched(body: Json, reference: TemplateReference, use: Use, owner: ClusterClass) -> Patched:
    """Paths are those of the version in which the class names the template."""
    key, operations = Key.of(body), list(_operations(reference, use, owner))
    is_old = bool(operations) and key.kind in MOVES and reference.api_version.endswith("/v1beta1")
    if is_old:
        body = from_hub(from_json(body)).data
    edits: _Edits = []
    for at, operation in operations:
        steps = pointer_steps(operation.path)
        value, source = value_of(operation, use.variables, at)
        try:
            if steps[:1] != ("spec",):
                raise ValueError("it does not start with /spec")
            body = operated(body, operation.op, steps, value)
        except ValueError as error:
            cause = f"{key} cannot be patched at this path: {error}"
            raise TopologyError(at.at("path"), cause, "correct the path") from None
        edits.append((steps, source))

    def as_patched(path: FieldPath) -> Source:
        return _editor(path, body, edits) or Source(key, path)

    if not is_old:
        return Patched(key, _template(body, as_patched), as_patched)
    kind = find_kind(key.kind)
    assert kind
    converted = to_hub(read(kind.model("v1beta1"), body, as_patched))

    def trace(path: FieldPath) -> Source:
        old = v1beta1_path(key.kind, path, converted.arg_names)
        return _editor(old, body, edits) or Source(key, path)

    hub = read(model_for(key.kind), converted.data, trace).to_json()
    return Patched(key, _template(hub, trace), trace)


def read(model: type[Object], body: Json, trace: Trace) -> Object:
    try:
        return model.from_json(body)
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
    path = tuple(first["loc"])
    what = {"extra_forbidden": "there is no such field", "missing": "it is required"}
    cause = what.get(first["type"], first["msg"][:1].lower() + first["msg"][1:])
    cause = f"this gives {model.KIND} an invalid {format_path(path)}: {cause}"
    raise TopologyError(trace(path), cause, "correct the template, the patch or the variable")


def _template(body: Json, trace: Trace) -> Json:
    template = dig(body, "spec", "template") or {}
    at: FieldPath = ("spec", "template")
    for path, known in ((at[:1], {"template"}), (at, {"metadata", "spec"})):
        found = dig(body, *map(str, path)) or {}
        for name, value in found.items() if isinstance(found, dict) else [("", None)]:
            if name not in known or not isinstance(value, dict):
                cause = "a template holds only the maps spec.template.metadata and .spec"
                raise TopologyError(trace((*path, name)), cause, "correct the patch")
    for name, value in template.get("metadata", {}).items():
        if name not in ("labels", "annotations") or not isinstance(value, dict):
            cause = "a template's metadata holds only the maps labels and annotations"
            raise TopologyError(trace((*at, "metadata", name)), cause, "correct the patch")
    return template


def _operations(
    reference: TemplateReference, use: Use, owner: ClusterClass
) -> Iterator[tuple[Source, JsonPatch]]:
    for index, patch in enumerate(owner.spec.patches):
        at = Source(key_of(owner), ("spec", "patches", index))
        selected = [
            (at.at("definitions", number, "jsonPatches", position), operation)
            for number, definition in enumerate(patch.definitions or ())
            if _selects(definition.selector, reference, use)
            for position, operation in enumerate(definition.json_patches)
        ]
        condition, values = patch.enabled_if, use.variables.values
        if selected and (not condition or evaluated(condition, values, at.at("enabledIf")) is True):
            yield from selected


def _selects(selector: PatchSelector, reference: TemplateReference, use: Use) -> bool:
    is_of_kind = (selector.api_version, selector.kind) == (reference.api_version, reference.kind)
    return is_of_kind and selects_part(selector, use.part, use.worker_class)


def _editor(path: FieldPath, body: Json, edits: _Edits) -> Source | None:
    """The last patch that wrote this field, or else one that made it on the way to its own."""
    wanted, appended = tuple(map(str, path)), dict[tuple[str, ...], int]()
    inside = None
    for written, source in reversed(edits):
        steps = written
        if steps[-1] == "-":
            later = appended[steps] = appended.get(steps, 0) + 1
            items = dig(body, *steps[:-1])
            steps = (*steps[:-1], str(len(items) - later if isinstance(items, list) else 0))
        if wanted[: len(steps)] == steps:
            return source
        if len(wanted) > 3 and steps[: len(wanted)] == wanted:
            inside = inside or source
    return inside
