"""When each cluster has its resync.

All objects of one cluster have theirs at the same moment, whenever they were last reconciled, so
that they share Azure's lists. Clusters are spread evenly over the period, however many come.
"""

from collections.abc import Hashable
from itertools import count

from azkube.runtime.clock import Clock

_GOLDEN_RATIO = (5**0.5 - 1) / 2
_PAST_THE_TURN = 0.01


class Schedule:
    def __init__(self, clock: Clock, period: float) -> None:
        self._clock = clock
        self._period = period
        self._start = clock.monotonic()
        self._places = count()
        self._origins: dict[Hashable, float] = {}

    def began(self, whose: Hashable) -> float:
        """When its current period did. The first to ask gets a whole one."""
        if whose not in self._origins:
            phase = next(self._places) * _GOLDEN_RATIO % 1
            self._origins[whose] = self._start + phase * self._period
        now = self._clock.monotonic()
        return now - (now - self._origins[whose]) % self._period

    def next(self, whose: Hashable) -> float:
        return self.began(whose) + self._period + _PAST_THE_TURN

    def forget(self, whose: Hashable) -> None:
        self._origins.pop(whose, None)
