"""Kubernetes Events, as `kubectl describe` shows them. Sending one never delays any work."""

import asyncio
import logging
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple, Self

from azkube.api.conditions import timestamp
from azkube.api.errors import TransientError, UserError
from azkube.kube.errors import Conflict, NotFound
from azkube.store.kubernetes.api import FIELD_MANAGER, KubeApi
from azkube.store.protocol import Json

BURST, REFILL_SECONDS = 25, 300.0
"""Events of one type about one object: so many at once and then one in so long, as in client-go."""
_PAUSE_SECONDS = 0.02
_LAST_SECONDS = 2.0
_QUEUED = _REMEMBERED = 4096
_LONGEST_MESSAGE = 1024
log = logging.getLogger(__name__)


class _Saying(NamedTuple):
    uid: str
    type: str
    reason: str
    message: str


@dataclass
class _Allowance:
    left: float = BURST
    at: float = field(default_factory=time.monotonic)

    def take(self) -> bool:
        now = time.monotonic()
        self.left, self.at = min(BURST, self.left + (now - self.at) / REFILL_SECONDS), now
        if self.left < 1:
            return False
        self.left -= 1
        return True


class Recorder:
    """Sends, while entered, what is recorded. A repeat raises the count of the first."""

    def __init__(self, api: KubeApi, instance: str) -> None:
        self._api, self._instance = api, instance
        self._events: dict[_Saying, Json] = {}
        self._allowances: dict[tuple[str, str], _Allowance] = {}
        self._queue: asyncio.Queue[Json] = asyncio.Queue(_QUEUED)

    async def __aenter__(self) -> Self:
        self._sender = asyncio.create_task(self._send_all())
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._queue.join(), _LAST_SECONDS)
        finally:
            self._sender.cancel()
            await asyncio.gather(self._sender, return_exceptions=True)

    def record(self, about: Json, reason: str, message: str, *, is_warning: bool = False) -> None:
        """Whoever may read a namespace's Events reads `message`, so it must hold no secret."""
        uid, type = about["metadata"].get("uid", ""), "Warning" if is_warning else "Normal"
        saying = _Saying(uid, type, reason, message[:_LONGEST_MESSAGE])
        now = timestamp(datetime.now(UTC))
        event = self._events.pop(saying, None) or self._first(about, saying, now)
        event = self._events[saying] = event | {"count": event["count"] + 1, "lastTimestamp": now}
        allowance = self._allowances.pop((uid, type), None) or _Allowance()
        self._allowances[uid, type] = allowance
        if len(self._events) > _REMEMBERED:
            del self._events[next(iter(self._events))]
        if len(self._allowances) > _REMEMBERED:
            del self._allowances[next(iter(self._allowances))]
        if allowance.take():
            with suppress(asyncio.QueueFull):
                self._queue.put_nowait(event)

    def _first(self, about: Json, saying: _Saying, now: str) -> Json:
        name, namespace = about["metadata"]["name"], about["metadata"]["namespace"]
        own_name = f"{name[:200].rstrip('.-')}.{uuid.uuid4().hex[:16]}"
        involved = {"apiVersion": about["apiVersion"], "kind": about["kind"], "uid": saying.uid}
        return {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": own_name, "namespace": namespace},
            "involvedObject": involved | {"name": name, "namespace": namespace},
            "type": saying.type,
            "reason": saying.reason,
            "message": saying.message,
            "source": {"component": FIELD_MANAGER},
            "reportingComponent": FIELD_MANAGER,
            "reportingInstance": self._instance,
            "firstTimestamp": now,
            "count": 0,
        }

    async def _send_all(self) -> None:
        while True:
            event = await self._queue.get()
            try:
                await self._send(event)
            except (UserError, TransientError) as error:
                log.debug("an Event was dropped: %s", error)
            self._queue.task_done()
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _send(self, event: Json) -> None:
        if event["count"] > 1:
            name, namespace = event["metadata"]["name"], event["metadata"]["namespace"]
            again = {key: event[key] for key in ("count", "lastTimestamp")}
            with suppress(NotFound):  # The server keeps them for an hour.
                await self._api.patch("v1", "events", name, again, namespace)
                return
        with suppress(Conflict):
            await self._api.create("v1", "events", event)
