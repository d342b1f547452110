"""Time, and how long the controllers wait for things."""

import asyncio
import time
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from typing import Self


class Clock:
    """Wall time. Tests may pass a subclass."""

    def now(self) -> datetime:
        return datetime.now(UTC)

    def monotonic(self) -> float:
        return time.monotonic()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


@dataclass(frozen=True)
class Timing:
    """Waits, in seconds. The life of a token or certificate is not one: it is never scaled."""

    poll: float = 5.0
    """Between looks at something outside the store that is expected to change soon."""
    first_retry: float = 1.0
    longest_retry: float = 30.0
    after_failure: float = 120.0
    """Before another try at something that failed for good; a person may have mended it."""
    resync: float = 600.0
    """Between searches for drift in an object that is done."""
    watch: float = 30.0
    """Between looks at the Node of a machine that is Ready."""
    vm_grace: float = 300.0
    """For which a VM may be stopped or failed before its machine is replaced."""
    join_limit: float = 900.0
    """For which a VM may run without joining before that is reported as a failure."""

    def eager_poll(self, nodes: int = 0) -> float:
        """For a step that all later ones wait for. It slows to `poll` in a large cluster."""
        return min(max(self.poll * max(0.2, nodes / _MANY_NODES), _SHORTEST), self.poll)

    def scaled(self, speed: float) -> Self:
        """These waits for a cloud that runs `speed` times as fast as Azure."""
        scaled = {f.name: max(getattr(self, f.name) / speed, _SHORTEST) for f in fields(self)}
        # Searching more often than this would only keep a fast simulator busy.
        scaled["resync"] = max(scaled["resync"], _SHORTEST_RESYNC)
        scaled["after_failure"] = max(scaled["after_failure"], _SHORTEST_AFTER_FAILURE)
        scaled |= {name: max(scaled[name], least) for name, least in _SHORTEST_FOR_HEALTH.items()}
        return type(self)(**scaled)


_MANY_NODES = 250
_SHORTEST = 0.05
_SHORTEST_FOR_HEALTH = {"watch": 2.0, "vm_grace": 3.0, "join_limit": 20.0}
_SHORTEST_AFTER_FAILURE = 2.0
_SHORTEST_RESYNC = 10.0
