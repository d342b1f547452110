"""Conversion of a spec between v1beta1 and the hub, with an account of what it leaves behind."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from azkube.api.base import Json, Object
from azkube.api.kinds import model_for
from azkube.api.paths import FieldPath
from azkube.api.v1beta1.moves import ARGS, MOVES, OTHER_NAMESPACE, Move


@dataclass(frozen=True)
class Dropped:
    path: FieldPath
    """In the version that it was converted from."""
    reason: str
    changes_meaning: bool = False
    """Without it the object says something else, so it must not be used."""


@dataclass
class Converted:
    data: Json
    dropped: list[Dropped] = field(default_factory=list)
    arg_names: dict[FieldPath, list[str]] = field(default_factory=dict)
    """The keys of each map that became a list, in the list's order."""


def to_hub(obj: Object) -> Converted:
    """The hub's JSON for an object of an older version. It has yet to be validated."""
    result = Converted(obj.to_json() | {"apiVersion": model_for(obj.KIND).api_version()})
    result.data.setdefault("spec", {})
    for move in MOVES.get(obj.KIND, []):
        for place, value in _apply(result.data, move, move.old, move.new, move.codec.up, move.copy):
            foreign = move.loss == OTHER_NAMESPACE
            if move.codec is ARGS:
                result.arg_names[place] = sorted(value)
            elif move.loss and value and not (foreign and value == obj.namespace):
                result.dropped.append(Dropped(place, move.loss, changes_meaning=foreign))
    return result


def from_hub(obj: Object) -> Converted:
    """The v1beta1 JSON of a hub object, without its status."""
    result = Converted(obj.to_json() | {"apiVersion": f"{obj.GROUP}/v1beta1"})
    result.data.pop("status", None)
    for move in reversed(MOVES[obj.KIND]):
        for place, _ in _apply(result.data, move, move.new, move.old, move.codec.down):
            if move.loss:
                result.dropped.append(Dropped(place, move.loss))
    return result


def moved(kind: str, spec: Json, *, up: bool) -> Json:
    """A spec, or any part of one, in the other version. Nothing is validated."""
    data = {"spec": deepcopy(spec)}
    for move in MOVES[kind] if up else reversed(MOVES[kind]):
        if up:
            list(_apply(data, move, move.old, move.new, move.codec.up, move.copy))
        else:
            list(_apply(data, move, move.new, move.old, move.codec.down))
    return data["spec"]


def v1beta1_path(kind: str, path: FieldPath, arg_names: dict[FieldPath, list[str]]) -> FieldPath:
    """Where a hub field is, or would be, in the v1beta1 object."""
    for move in reversed(MOVES.get(kind, [])):
        depth, end = len(move.scope), len(move.scope) + len(move.new)
        if not (move.old and move.new) or path[depth:end] != move.new:
            continue
        if all(want in ("*", step) for want, step in zip(move.scope, path, strict=False)):
            place, rest = path[:depth] + move.old, path[end:]
            if move.codec is ARGS and rest and isinstance(index := rest[0], int):
                rest = tuple(arg_names.get(place, [])[index : index + 1])
            path = place + rest
    return path


def _apply(
    data: Json,
    move: Move,
    source: FieldPath,
    target: FieldPath,
    convert: Callable[[Any], Any],
    keep: bool = False,
) -> Iterator[tuple[FieldPath, Any]]:
    """Make the move wherever its source is set, and yield that place with its former value."""
    if not source:
        return
    for place, scope in _scopes(data, move.scope, ()):
        value = _take(scope, source, keep)
        if value is None:
            continue
        if target and (converted := convert(value)) is not None:
            for step in target[:-1]:
                scope = scope.setdefault(step, {})
            scope[target[-1]] = converted
        yield place + source, value


def _scopes(data: Any, scope: FieldPath, place: FieldPath) -> Iterator[tuple[FieldPath, Any]]:
    if not scope:
        yield place, data
    elif scope[0] == "*":
        for index, item in enumerate(data):
            yield from _scopes(item, scope[1:], (*place, index))
    elif scope[0] in data:
        yield from _scopes(data[scope[0]], scope[1:], (*place, scope[0]))


def _take(data: Any, path: FieldPath, keep: bool) -> Any:
    """The value at a path. Unless it is kept, it goes, and so do the parents that it empties."""
    step, rest = path[0], path[1:]
    if step not in data:
        return None
    value = _take(data[step], rest, keep) if rest else data[step]
    if not keep and value is not None and not (rest and data[step]):
        del data[step]
    return value
