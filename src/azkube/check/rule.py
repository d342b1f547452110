"""What a rule is: a function from one subject to its faults, whose docstring is its manual page."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from azkube.api.base import Object
from azkube.api.paths import FieldPath, parse_path
from azkube.check.findings import Severity
from azkube.check.world import World

S = TypeVar("S")
T = TypeVar("T", bound=Object)


@dataclass(frozen=True, slots=True)
class At:
    """A field of an object in its hub version: `At(pool) / "spec.taints" / 0 / "key"`."""

    obj: Object
    path: FieldPath = ()

    def __truediv__(self, step: str | int) -> "At":
        steps = parse_path(step) if isinstance(step, str) else (step,)
        return At(self.obj, (*self.path, *steps))

    def key(self, key: str) -> "At":
        """An entry of a map, whose key may hold any character."""
        return At(self.obj, (*self.path, key))


@dataclass(frozen=True, slots=True)
class Fault:
    at: At
    cause: str
    fix: str
    severity: Severity | None = None
    """Where it differs from the rule's own, such as for what could not be checked."""
    line: int | None = None
    """Within the field's own text."""


@dataclass(frozen=True)
class Page:
    """A rule's name and manual. Alone, it stands for faults that are found while reading."""

    name: str
    severity: Severity
    text: str
    """One sentence on what is wrong, a blank line, then why it matters."""

    @property
    def summary(self) -> str:
        return " ".join(self.text.partition("\n\n")[0].split())


@dataclass(frozen=True)
class Rule(Page, Generic[S]):
    subjects: Callable[[World], Sequence[S]]
    judge: Callable[[S, World], Iterable[Fault]]


def rule(
    name: str, *, on: Callable[[World], Sequence[S]], severity: Severity = "error"
) -> Callable[[Callable[[S, World], Iterable[Fault]]], Rule[S]]:
    """Declare an offline rule. Its name is public, and never changes.

    `on` gives its subjects, and is called once for all the rules that share it.
    """
    return lambda judge: Rule(name, severity, page_text(judge), on, judge)


def page_text(judge: Callable[..., Any]) -> str:
    return inspect.cleandoc(judge.__doc__ or "")


def every(kind: type[T]) -> Callable[[World], list[T]]:
    """The subjects of a rule about one kind."""
    return lambda world: world.all(kind)
