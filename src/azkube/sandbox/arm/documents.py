"""Small operations on JSON."""

import json
from datetime import UTC, datetime
from typing import Any, TypeVar

from azkube.sandbox import nested
from azkube.sandbox.arm.errors import Json

T = TypeVar("T")


def clone(value: T) -> T:
    copy: T = json.loads(json.dumps(value))  # Several times faster than copy.deepcopy.
    return copy


def dig(value: Any, path: str, default: Any = None) -> Any:
    """The value at a dotted path, or the default where any step is absent."""
    value = nested.dig(value, *path.split("."))
    return default if value is None else value


def without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [without_nulls(item) for item in value if item is not None]
    return value


def merge_patch(target: Any, patch: Any) -> Any:
    """RFC 7396: objects merge, null removes, and all else replaces."""
    if not isinstance(patch, dict):
        return patch
    merged: Json = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = merge_patch(merged.get(key), value)
    return merged


def same(left: object, right: object) -> bool:
    """Names, ids and enum values are equal without case."""
    return str(left).lower() == str(right).lower()


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()
