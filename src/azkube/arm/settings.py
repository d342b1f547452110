"""Time, as this package is handed it."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Protocol

SHORTEST_POLL = 0.05


class Clock(Protocol):
    def now(self) -> datetime: ...

    def monotonic(self) -> float: ...

    async def sleep(self, seconds: float, /) -> None: ...


@dataclass(frozen=True)
class Settings:
    """All times are in seconds."""

    poll_interval: float = 5.0
    """Between polls where Azure names no wait. A VM's request budget runs dry below 5."""
    first_poll: float = 1.0
    """Where Azure names no wait, polls begin at this and double: many operations take seconds."""
    backoff_first: float = 1.0
    backoff_limit: float = 60.0
    retry_for: float = 900.0
    """How long one request is retried after transient errors."""
    in_use_for: float = 240.0
    """How long a deletion waits for the resource's users to go."""
    operation_timeout: float = 7200.0
    list_ttl: float = 15.0
    catalog_ttl: float = 3600.0
    rate_scale: float = 1.0
    """Multiplies the rate at which ARM's published request buckets refill."""
    unreachable_for: float = 20.0
    """How long an endpoint that does not answer is tried."""
    connect_timeout: float = 10.0
    read_timeout: float = 120.0
    metadata_timeout: float = 5.0
    """For a managed identity's token, where no metadata service may exist."""

    def faster(self, speed: float) -> "Settings":
        """For a cloud whose operations run `speed` times faster. Its network is no faster."""
        return replace(
            self,
            poll_interval=max(self.poll_interval / speed, SHORTEST_POLL),
            first_poll=max(self.first_poll / speed, SHORTEST_POLL),
            backoff_first=max(self.backoff_first / speed, 0.02),
            backoff_limit=max(self.backoff_limit / speed, 0.5),
            retry_for=max(self.retry_for / speed, 20.0),
            in_use_for=max(self.in_use_for / speed, 3.0),
            rate_scale=self.rate_scale * speed,
        )
