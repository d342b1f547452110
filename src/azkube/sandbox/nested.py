"""Reading nested JSON, for the cloud and its guests alike."""

from typing import Any


def dig(value: Any, *path: str) -> Any:
    """The value at a path of keys, or None where the path ends early."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value
