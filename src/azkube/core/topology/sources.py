"""Where a field of an implied object comes from, so that a fault is shown where it was written."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from azkube.api.base import Object
from azkube.api.errors import UserError
from azkube.api.paths import FieldPath, format_path
from azkube.store.protocol import Key


class Source(NamedTuple):
    """A field of a Cluster, class or template, in its hub version."""

    key: Key
    path: FieldPath = ()

    def at(self, *steps: str | int) -> "Source":
        return Source(self.key, (*self.path, *steps))


Trace = Callable[[FieldPath], Source]


@dataclass(frozen=True)
class Implied:
    obj: Object
    """In its hub version, with its defaults."""
    trace: Trace
    omits_replicas: bool = False
    withholds_edits: bool = False
    """It stays as it is stored until its group's upgrade is let go."""


class TopologyError(UserError):
    def __init__(self, source: Source, cause: str, fix: str) -> None:
        super().__init__(
            "a cluster's topology cannot be turned into objects",
            cause=cause,
            field=f"{source.key} {format_path(source.path)}",
            fix=fix,
            reason="InvalidTopology",
        )
        self.source = source


class OutOfReach(TopologyError):
    """The class may be sound, but needs an object or a program that is not here."""


def traced(sources: dict[FieldPath, Source], otherwise: Trace) -> Trace:
    """The longest path that leads to a field decides."""

    def trace(path: FieldPath) -> Source:
        for depth in range(len(path), 0, -1):
            if source := sources.get(path[:depth]):
                return source.at(*path[depth:])
        return otherwise(path)

    return trace
