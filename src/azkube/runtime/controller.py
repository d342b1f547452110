"""What a controller is: functions that look at one object, take a step, and say how it stands.

A controller declares no watches. Whatever a reconcile reads through `ctx.objects`, found or not,
brings another reconcile when it changes (`runtime.triggers` has the exact rule).
"""

import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeGuard, TypeVar

from azkube.api.base import Object
from azkube.api.conditions import HasStatus, Status, set_ready
from azkube.runtime.clock import Clock, Timing
from azkube.runtime.notices import LeftBehind, Notice
from azkube.runtime.objects import Objects

T = TypeVar("T", bound=Object)
Glance = Callable[[], Awaitable[float | None]]
"""A cheap look outside the store: the seconds until the next, or None if something has changed.

Equal ones are taken once for all who hold them.
"""


@dataclass(frozen=True)
class Done:
    """The object is as its spec asks; or, from `finalize`, it may go."""

    message: str = ""
    retry_after: float | None = None
    glance: Glance | None = field(default=None, compare=False, repr=False)
    """Takes the place of the reconcile that `retry_after` asks for, but not of a resync."""
    is_final: bool = False
    """Only a change in the store could give it more to do, so it needs no resync."""


@dataclass(frozen=True)
class Waiting:
    """Not yet. Give `retry_after` when what is awaited lies outside the store."""

    reason: str
    message: str
    retry_after: float | None = None
    has_failed: bool = False
    """What is awaited has ended in an error, which the message repeats."""


Outcome = Done | Waiting


@dataclass(frozen=True)
class Context:
    objects: Objects
    clock: Clock
    timing: Timing
    notify: Callable[[Object, Notice], None]
    """Tell the person something once."""
    fresh_after: float = -math.inf
    """A command has asked that nothing learned before this `clock.monotonic()` be trusted."""
    resync_began: float = 0.0
    """The `clock.monotonic()` of the last resync, which all of a cluster's objects share."""

    @property
    def drift_known_after(self) -> float:
        """A search for drift that began before this `clock.monotonic()` is to be made again."""
        a_period_ago = self.clock.monotonic() - self.timing.resync
        return max(self.fresh_after, self.resync_began, a_period_ago)

    def notify_kept(self, obj: Object, id: str, why: str) -> None:
        """Say that deleting `obj` has left a resource behind."""
        self.notify(obj, LeftBehind(str(id), why))

    async def report(self, obj: Object, reason: str, message: str) -> None:
        """Say what is going on in the middle of a long reconcile, and save the object."""
        if has_status(obj):
            set_ready(obj, False, reason, message, now=self.clock.now())
        await self.objects.save(obj)


@dataclass(frozen=True)
class Controller(Generic[T]):
    """Both functions may raise `UserError` or `TransientError`, and be cancelled at any await.

    The runner saves the object afterwards, with the outcome as its `Ready` condition.
    """

    kind: type[T]
    reconcile: Callable[[T, Context], Awaitable[Outcome]]
    finalize: Callable[[T, Context], Awaitable[Outcome]] | None = None
    """Runs in place of `reconcile` once deletion has begun, until it is `Done`."""
    finalizer: str | None = None
    """Stored before the first reconcile, and removed when `finalize` is done."""
    hands_off: str | None = None
    """An annotation that leaves an object's spec and status to another. Outcomes become notices."""


AnyController = Controller[Any]


def has_status(obj: object) -> TypeGuard[HasStatus]:
    return isinstance(getattr(obj, "status", None), Status)
