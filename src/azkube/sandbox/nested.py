"""Reading nested JSON, for the cloud and its guests alike."""

from typing import Any


def dig(value: Any, *path: str) -> Any:
    """The value at a path of keys, or None where the path ends early."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def copied(value: Any) -> Any:
    """A deep copy of a tree of JSON values, without `copy.deepcopy`'s slow bookkeeping."""
    if isinstance(value, dict):
        return {key: item if type(item) is str else copied(item) for key, item in value.items()}
    if isinstance(value, list):
        return [copied(item) for item in value]
    return value
