"""Cheap looks outside the store, each taken once for all the objects that wait on it."""

import asyncio
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from azkube.runtime.clock import Clock
from azkube.runtime.controller import Glance


class Glances:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._tasks: dict[Glance, asyncio.Task[None]] = {}
        self._waiters: Counter[asyncio.Task[None]] = Counter()

    async def until_change(self, glance: Glance, end: float, is_wanted: Callable[[], bool]) -> None:
        """Or until `end`. One who comes with an equal glance shares the first one's wait."""
        task = self._tasks.get(glance)
        if task is None or task.done():
            task = self._tasks[glance] = asyncio.create_task(self._repeat(glance, end, is_wanted))
        self._waiters[task] += 1
        try:
            await asyncio.shield(task)
        finally:
            self._waiters[task] -= 1
            if not self._waiters[task]:
                del self._waiters[task]
                task.cancel()
                if self._tasks.get(glance) is task:
                    del self._tasks[glance]

    async def _repeat(self, glance: Glance, end: float, is_wanted: Callable[[], bool]) -> None:
        clock = self._clock
        with suppress(Exception):  # The reconcile meets it again, and tells of it.
            while clock.monotonic() < end and is_wanted() and (again := await glance()) is not None:
                await clock.sleep(min(again, end - clock.monotonic()))
