"""Text to objects. Whatever is wrong is collected, so that one run shows it all."""

import gc
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from azkube.api.base import Json, Object
from azkube.api.conversion import Converted, to_hub, v1beta1_path
from azkube.api.defaults import with_defaults
from azkube.api.kinds import CORE, KINDS, Kind
from azkube.api.labels import LAST_APPLIED
from azkube.api.paths import FieldPath
from azkube.manifest.documents import Document, Manifest, Other
from azkube.manifest.problems import Position, Problem
from azkube.manifest.reader import Origin, identity, read_documents
from azkube.manifest.salvage import Damage, salvage
from azkube.manifest.sources import Source, read_sources
from azkube.manifest.structure import (
    Fault,
    closest,
    metadata_faults,
    refuses_empty,
    validate,
    without_nulls,
)
from azkube.manifest.tree import Marks
from azkube.manifest.variables import Substituted

__all__ = ["Document", "Manifest", "Other", "Position", "Problem", "Source", "load", "read_sources"]

_KINDS = {kind.name: kind for kind in KINDS}
PATCHABLE = {
    "AzureMachineTemplate": ("spec", "template", "spec", "vmSize"),
    "AzureClusterTemplate": ("spec", "template", "spec", "location"),
}
"""Required fields that upstream's templates leave out for a ClusterClass to patch in."""
SET_BY_SERVER = {
    *("uid", "resourceVersion", "generation", "managedFields", "selfLink", "generateName"),
    *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
}


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Nearly all that loading makes is kept, and each collection would walk it all again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collector_paused()
def load(sources: Iterable[Source], variables: Mapping[str, str]) -> Manifest:
    loader = _Loader()
    problems = loader.manifest.problems
    for source in sources:
        earlier = len(problems)
        for value, origin in read_documents(source, variables, problems):
            for item, place in _items(value, origin):
                loader.add(item, place)
        problems[earlier:] = sorted(problems[earlier:], key=lambda each: each.position.line)
    problems.extend(_unpatched_templates(loader.manifest))
    return loader.manifest


def load_objects(values: Iterable[Json]) -> Manifest:
    """Objects that come from no file: `${VAR}` is plain text, and their class may be elsewhere."""
    loader, source = _Loader(), Substituted(Source("", ""))
    for value in values:
        loader.add(value, Origin(source, _marks(value)))
    return loader.manifest


def _marks(value: Any) -> Marks:
    if not isinstance(value, dict | list):
        return Marks((0, 0))
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return Marks((0, 0), {key: _marks(item) for key, item in items})


def _unpatched_templates(manifest: Manifest) -> Iterator[Problem]:
    kinds = {each.object.KIND for each in manifest.documents}
    if "ClusterClass" in kinds | {problem.kind for problem in manifest.problems}:
        return
    for document in (*manifest.documents, *manifest.partial):
        obj, path = document.object, PATCHABLE.get(document.object.KIND)
        if not path or any(_overlap(path, each) for each in document.damage.faulty):
            continue
        if not document.locate(path).written:
            document.damage.faulty.append(path)
            position, fix = document.locate(path), f"set {path[-1]}"
            yield Problem("missing-field", position, "it is required", fix, obj.KIND, obj.name)


def _items(value: Any, origin: Origin) -> Iterator[tuple[Any, Origin]]:
    """The objects of a `List`, or of a list of one kind such as `ClusterList`."""
    kind, _ = identity(value)
    items = value.get("items", "") if kind.endswith("List") else ""
    if not isinstance(items, list | None):
        yield value, origin
        return
    for index, item in enumerate(items or []):
        if kind != "List" and isinstance(item, dict):
            item = {"apiVersion": value.get("apiVersion"), "kind": kind[:-4], **item}
        yield from _items(item, origin.part(("items", index)))


class _Loader:
    def __init__(self) -> None:
        self.manifest = Manifest()
        self._seen: dict[tuple[str, ...], Position] = {}

    def add(self, value: Any, origin: Origin) -> None:
        warnings: list[Fault] = []
        faults = list(_header_faults(value))
        if not faults:
            group, _, version = value["apiVersion"].rpartition("/")
            kind = _KINDS.get(value["kind"])
            kind = kind if kind and kind.group == group else None
            faults += self._duplicate(value, group, origin)
            if kind:
                self._add_modelled(kind, version, value, origin, faults, warnings)
            else:
                name, position = identity(value)[1], origin.locate(())
                self.manifest.others.append(
                    Other(
                        value["apiVersion"], value["kind"], name, _namespace(value), position, value
                    )
                )
        for found, report in ((faults, self.manifest.problems), (warnings, self.manifest.warnings)):
            report.extend(
                Problem(each.rule, origin.locate(each.path), each.cause, each.fix, *identity(value))
                for each in dict.fromkeys(found)
            )

    def _duplicate(self, value: Json, group: str, origin: Origin) -> Iterator[Fault]:
        kind, name = identity(value)
        key = (group, kind, _namespace(value), name)
        if name and key in self._seen:
            cause = f"the same object is also at {self._seen[key]}"
            yield Fault("duplicate-object", ("metadata", "name"), cause, "remove or rename one")
        self._seen.setdefault(key, origin.locate(("metadata", "name")))

    def _add_modelled(
        self,
        kind: Kind,
        version: str,
        value: Json,
        origin: Origin,
        faults: list[Fault],
        warnings: list[Fault],
    ) -> None:
        is_duplicate, damage = bool(faults), Damage()
        written = _read(kind.model(version), value, faults, damage)
        arg_names: dict[FieldPath, list[str]] = {}
        if written and version != kind.hub:
            converted = to_hub(written)
            arg_names = converted.arg_names
            for each in converted.dropped:
                if each.changes_meaning:
                    fix = "keep a cluster's objects in one namespace, and remove this field"
                    faults.append(Fault("invalid-value", each.path, each.reason, fix))
                else:
                    cause = f"it has no effect: {each.reason}"
                    warnings.append(Fault("ignored-field", each.path, cause, "remove it"))
            written = _read_hub(kind, converted, faults, damage)
        damage.faulty += (fault.path for fault in faults)
        if written and not is_duplicate:
            document = Document(with_defaults(written), written, version, origin, arg_names, damage)
            (self.manifest.partial if damage.lost else self.manifest.documents).append(document)


def _read_hub(
    kind: Kind, converted: Converted, faults: list[Fault], damage: Damage
) -> Object | None:
    obj, found = validate(kind.model(), converted.data)
    if obj:
        return obj
    for fault in (_in_v1beta1(kind, each, converted.arg_names) for each in found):
        if not any(_overlap(fault.path, path) for path in damage.faulty):
            faults.append(fault)
    late = Damage()
    obj = salvage(kind.model(), converted.data, found, late)
    damage.faulty += (v1beta1_path(kind.name, path, converted.arg_names) for path in late.faulty)
    damage.lost += (v1beta1_path(kind.name, path, converted.arg_names) for path in late.lost)
    return obj


def _overlap(one: FieldPath, other: FieldPath) -> bool:
    return one[: len(other)] == other[: len(one)]


def _in_v1beta1(kind: Kind, fault: Fault, arg_names: dict[FieldPath, list[str]]) -> Fault:
    path = v1beta1_path(kind.name, fault.path, arg_names)
    if fault.rule == "missing-field":
        fix = "set it to group/version" if path[-1] == "apiVersion" else f"set {path[-1]}"
        return fault._replace(path=path, fix=fix)
    return fault._replace(path=path)


def _read(model: type[Object], value: Json, faults: list[Fault], damage: Damage) -> Object | None:
    empties: list[FieldPath] = []
    data = without_nulls(_as_written(value), (), empties)
    obj, found = validate(model, data)
    patchable = PATCHABLE.get(model.KIND)
    if patchable and any(
        fault.rule == "missing-field" and fault.path == patchable for fault in found
    ):
        # Whether that is a fault is known only once every document has been read.
        data["spec"]["template"]["spec"][patchable[-1]] = ""
        obj, found = validate(model, data)
    explained = {fault.path[:depth] for fault in found for depth in range(len(fault.path) + 1)}
    faults += found
    for fault in metadata_faults(data.get("metadata")):
        faults.append(fault)
        if fault.path in (("metadata", "name"), ("metadata", "namespace")):
            damage.lost.append(fault.path)  # Other names are made from it, and refer to it.
    faults += (
        Fault("invalid-value", path, f"{model.VERSION} does not let it be empty", "leave it out")
        for path in empties
        if path not in explained and refuses_empty(model, path)
    )
    return obj or salvage(model, data, found, damage)


def _as_written(value: Json) -> Json:
    """Without what a server adds, so that the output of `kubectl get` can be applied."""
    data = {key: item for key, item in value.items() if key != "status"}
    if isinstance(data.get("metadata"), dict):
        metadata = {key: item for key, item in data["metadata"].items() if key not in SET_BY_SERVER}
        if isinstance(metadata.get("annotations"), dict):
            # It repeats the whole object, a Secret's values included.
            metadata["annotations"] = {**metadata["annotations"], LAST_APPLIED: None}
        if metadata.get("namespace") == "":
            del metadata["namespace"]
        data["metadata"] = metadata
    return data


def _namespace(value: Json) -> str:
    metadata = value.get("metadata")
    namespace = metadata.get("namespace") if isinstance(metadata, dict) else None
    return namespace if namespace and isinstance(namespace, str) else "default"


def _header_faults(value: Any) -> Iterator[Fault]:
    if not isinstance(value, dict):
        cause = "this is not a Kubernetes object"
        yield Fault("wrong-type", (), cause, "start each with apiVersion and kind, after a ---")
        return
    absent = [
        key for key in ("apiVersion", "kind") if not value.get(key) or type(value[key]) is not str
    ]
    for key in absent:
        yield Fault("missing-field", (key,), "every object needs it, as text", f"set {key}")
    if absent:
        return
    name, api_version = value["kind"], value["apiVersion"]
    group, _, version = api_version.rpartition("/")
    kind = _KINDS.get(name)
    # In anyone else's group, a kind is theirs whatever it is called.
    if group and not closest(".".join(group.split(".")[-3:]), [CORE], cutoff=0.9):
        return
    if kind is None:
        name = unicodedata.normalize("NFKC", name).strip()
        near = closest(name, _KINDS, cutoff=0.9)
        if near and _KINDS[near].group == group and near[:2].lower() == name[:2].lower():
            yield Fault("unknown-kind", ("kind",), "there is no such kind", f"did you mean {near}?")
    elif group != kind.group or version not in kind.versions:
        served = " or ".join(kind.api_version(each) for each in kind.versions)
        cause = f"{name} does not come in this group and version"
        yield Fault("unknown-version", ("apiVersion",), cause, f"use {served}")
