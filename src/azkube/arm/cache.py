"""Answers that concurrent callers share, and that later ones reuse for a while."""

import asyncio
import math
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, Generic, TypeVar

from azkube.arm.settings import Clock

T = TypeVar("T")


class Cache(Generic[T]):
    """A failure is shared by those who waited for it, and then forgotten."""

    def __init__(self, clock: Clock, ttl: float) -> None:
        self._clock = clock
        self._ttl = ttl
        self._values: dict[Hashable, tuple[float, T]] = {}
        self._fetching: dict[Hashable, asyncio.Task[T]] = {}
        self._outdated: set[asyncio.Task[T]] = set()
        self._sweep: asyncio.TimerHandle | None = None

    def peek(self, key: Hashable, max_age: float | None = None) -> tuple[T] | None:
        """The stored value in a tuple, since it may itself be None."""
        found = self._values.get(key)
        limit = self._ttl if max_age is None else max_age
        return (found[1],) if found and self._clock.monotonic() - found[0] < limit else None

    def put(self, key: Hashable, value: T) -> None:
        self._values.pop(key, None)
        self._values[key] = (self._clock.monotonic(), value)
        if self._sweep is None:
            self._free_expired()

    async def get(self, key: Hashable, fetch: Callable[[], Coroutine[Any, Any, T]]) -> T:
        if found := self.peek(key):
            return found[0]
        if key not in self._fetching:
            self._fetching[key] = asyncio.create_task(fetch())
            self._fetching[key].add_done_callback(lambda task: self._arrived(key, task))
        # One caller's cancellation must not take the answer from the others.
        return await asyncio.shield(self._fetching[key])

    def clear(self) -> None:
        """Answers that are on their way still reach those who wait, and are then forgotten."""
        self._values.clear()
        self._outdated.update(self._fetching.values())
        self._fetching.clear()

    def close(self) -> None:
        if self._sweep is not None:
            self._sweep.cancel()
        for task in (*self._fetching.values(), *self._outdated):
            task.cancel()

    def _free_expired(self) -> None:
        """On a timer: a session that serves one cluster is not used again until its resync."""
        self._sweep = None
        # The oldest comes first.
        while self._values and not self.peek(oldest := next(iter(self._values))):
            del self._values[oldest]
        if self._values and math.isfinite(self._ttl):
            self._sweep = asyncio.get_running_loop().call_later(self._ttl / 4, self._free_expired)

    def _arrived(self, key: Hashable, task: asyncio.Task[T]) -> None:
        has_answer = not task.cancelled() and task.exception() is None
        if task in self._outdated:
            self._outdated.remove(task)
            return
        del self._fetching[key]
        if has_answer and not self.peek(key):
            self.put(key, task.result())
