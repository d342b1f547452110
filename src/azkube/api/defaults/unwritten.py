"""Remembers which values of a spec are defaults, so that none changes what was built elsewhere."""

import json
from collections.abc import Iterable
from typing import Any

from azkube.api.base import Json, Object

_ANNOTATION = "azkube.io/defaults"


def note_unwritten(obj: Object, written: Json, paths: Iterable[str]) -> None:
    """`written` is what `as_written` gave before the defaults were filled in."""
    spec = obj.to_json()["spec"]
    noted = {
        path: value
        for path in paths
        if (value := _at(spec, path)) is not None
        and (_at(written, path) in (None, "") or _noted(obj).get(path) == value)
    }
    if noted:
        obj.metadata.annotations[_ANNOTATION] = json.dumps(noted, separators=(",", ":"))
    else:
        obj.metadata.annotations.pop(_ANNOTATION, None)


def as_written(obj: Object) -> Json:
    spec: Json = obj.model_dump(mode="json", by_alias=True, exclude_unset=True).get("spec", {})
    return spec


def unwritten(obj: Object) -> set[str]:
    """The paths within the spec that still hold the default which they were given."""
    spec = obj.to_json()["spec"]
    return {path for path, value in _noted(obj).items() if _at(spec, path) == value}


def _noted(obj: Object) -> Json:
    try:
        noted = json.loads(obj.metadata.annotations.get(_ANNOTATION, "{}"))
    except (ValueError, RecursionError):
        return {}
    return noted if isinstance(noted, dict) else {}


def _at(value: Any, path: str) -> Any:
    for key in path.split("."):
        if isinstance(value, list):
            value = {str(index): item for index, item in enumerate(value)}
        value = value.get(key) if isinstance(value, dict) else None
    return value
