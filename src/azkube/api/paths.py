"""Paths to fields, as tuples and in the form that people read: `spec.subnets[0].name`."""

import re
from typing import Any

FieldPath = tuple[str | int, ...]

_STEP = re.compile(r"\[([0-9]+)\]|\[([^\]]*)\]|([^.\[]+)")


def parse_path(text: str) -> FieldPath:
    """A key with a dot in it goes in brackets: `metadata.labels[cluster.x-k8s.io/paused]`."""
    return tuple(int(index) if index else key or name for index, key, name in _STEP.findall(text))


def format_path(path: FieldPath) -> str:
    steps = (f"[{step}]" if isinstance(step, int) or "." in step else f".{step}" for step in path)
    return "".join(steps).removeprefix(".")


def dig_dotted(value: Any, path: str) -> Any:
    return dig(value, *path.split("."))


def dig(value: Any, *path: str) -> Any:
    """The value at a path of keys, or None where the path ends early."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value
