"""Keeps one subscription's requests within ARM's limits, so that few are ever throttled."""

import asyncio
import contextlib
import re
from collections import deque
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass

from azkube.arm.settings import Clock, Settings

# ARM's published buckets: their size, and the tokens that come back each second.
_BUCKETS = {"reads": (250, 25.0), "writes": (200, 10.0), "deletes": (200, 10.0)}
# Seconds of refill that are left unspent: tokens come back in steps, and requests bunch on the way.
_MARGIN = 2
# Network's own limit: so many writes in so many seconds.
_NETWORK_WRITES = (1000, 300)
# Close enough, so that rounding cannot keep a loop going.
_ONE_TOKEN, _SOON = 0.999, 0.001


@dataclass(frozen=True)
class Lane:
    """Requests that Azure throttles together."""

    kind: str
    namespace: str

    @classmethod
    def of(cls, method: str, url: str) -> "Lane":
        namespaces = re.findall(r"/providers/([^/?]+)", url.lower().partition("?")[0])
        kind = {"GET": "reads", "DELETE": "deletes"}.get(method, "writes")
        return cls(kind, namespaces[-1] if namespaces else "")


class _Bucket:
    def __init__(self, size: int, rate: float, scale: float, clock: Clock) -> None:
        self._margin = _MARGIN * rate
        self._size = size - self._margin
        self._rate = rate * scale
        self._clock = clock
        self._tokens = self._size
        self._at = clock.monotonic()
        self._queue = asyncio.Lock()
        self._unanswered = 0

    async def take(self) -> None:
        """In turn, so that what a reply tells meanwhile slows those who already wait."""
        async with self._queue:
            self._refill()
            while self._tokens < _ONE_TOKEN:
                await self._clock.sleep((1 - self._tokens) / self._rate)
                self._refill()
            self._tokens -= 1
            self._unanswered += 1

    def answered(self) -> None:
        self._refill()
        self._unanswered -= 1

    def at_most(self, tokens: int) -> None:
        self._refill()
        self._tokens = min(self._tokens, tokens - self._margin)

    def _refill(self) -> None:
        now = self._clock.monotonic()
        # A request may not have reached Azure yet, whose bucket cannot refill for it until it has.
        room = self._size - self._unanswered
        self._tokens = min(room, self._tokens + (now - self._at) * self._rate)
        self._at = now


class _Window:
    """A bucket would let twice the limit through in the first period."""

    def __init__(self, size: int, seconds: float, clock: Clock) -> None:
        self._seconds = seconds
        self._clock = clock
        self._turns: deque[float] = deque(maxlen=size)
        self._queue = asyncio.Lock()

    @contextlib.asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """It counts from when the caller leaves, who may have had more to wait for."""
        async with self._queue:
            if len(self._turns) == self._turns.maxlen:
                wait = self._turns[0] + self._seconds - self._clock.monotonic()
                await self._clock.sleep(max(wait, 0))
            yield
            self._turns.append(self._clock.monotonic())


class Limiter:
    def __init__(self, clock: Clock, settings: Settings) -> None:
        self._clock = clock
        self._pause = settings.poll_interval
        scale = settings.rate_scale
        self._buckets = {k: _Bucket(n, rate, scale, clock) for k, (n, rate) in _BUCKETS.items()}
        self._network = _Window(_NETWORK_WRITES[0], _NETWORK_WRITES[1] / scale, clock)
        self._held_until: dict[Lane, float] = {}

    @contextlib.asynccontextmanager
    async def admitted(self, lane: Lane) -> AsyncIterator[None]:
        """Wait for a request's turn. Leave once it has been answered."""
        is_network_write = lane.namespace == "microsoft.network" and lane.kind != "reads"
        bucket = self._buckets[lane.kind]
        async with self._network.turn() if is_network_write else contextlib.nullcontext():
            await self._take(bucket, lane)
        try:
            yield
        finally:
            bucket.answered()

    def observe(self, lane: Lane, headers: Mapping[str, str]) -> None:
        """Learn from a reply what other clients have used of the same allowance."""
        for scope in ("", "global-"):
            with contextlib.suppress(KeyError, ValueError):
                left = headers[f"x-ms-ratelimit-remaining-subscription-{scope}{lane.kind}"]
                self._buckets[lane.kind].at_most(int(left))
        if re.search(r";0\s*(,|$)", headers.get("x-ms-ratelimit-remaining-resource", "")):
            self.hold(lane, self._pause)

    def hold(self, lane: Lane, seconds: float, *, everywhere: bool = False) -> None:
        """Stop a lane, or that kind of request to every provider: more would prolong a penalty."""
        lane = Lane(lane.kind, "*") if everywhere else lane
        until = self._clock.monotonic() + seconds
        self._held_until[lane] = max(until, self._held_until.get(lane, until))

    async def _take(self, bucket: _Bucket, lane: Lane) -> None:
        while True:
            while (wait := self._held(lane) - self._clock.monotonic()) > _SOON:
                await self._clock.sleep(wait)
            await bucket.take()
            if self._held(lane) - self._clock.monotonic() <= _SOON:
                return
            bucket.answered()  # A hold has begun, and other providers' requests need the room.

    def _held(self, lane: Lane) -> float:
        return max(self._held_until.get(each, 0.0) for each in (lane, Lane(lane.kind, "*")))
