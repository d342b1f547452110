"""Long-running operations. Each is stored with its due time, so a restart picks it up again."""

import asyncio
import logging
import math
import time
import uuid
from collections import deque
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from azkube.sandbox.arm.calls import Call
from azkube.sandbox.arm.completion import complete
from azkube.sandbox.arm.errors import ArmError, Json
from azkube.sandbox.arm.ids import GROUP_TYPE, Id
from azkube.sandbox.arm.state import Record
from azkube.sandbox.arm.types import Answer, StillRunning

if TYPE_CHECKING:
    from azkube.sandbox.arm.cloud import Cloud

_TABLE = "operations"
_KEPT_SECONDS = 24 * 3600
_SHORTEST_WAIT = 0.02


@dataclass(slots=True)
class Operation:
    id: str
    resource: str  # The record that it holds.
    target: str  # What was written: that record, or one of its inline children.
    action: str  # "create", "update", "delete", or an action's name.
    location: str
    api_version: str
    retry_after: int
    started: float
    due: float
    ended: float | None = None
    status: str = "InProgress"
    error: Json | None = None  # While it runs: the error that it is bound to end with.


class Operations:
    def __init__(self, cloud: "Cloud") -> None:
        self._cloud = cloud
        self._timers: dict[str, asyncio.TimerHandle] = {}
        ended = [row for row in cloud.state.table(_TABLE).values() if row["ended"]]
        self._ended = deque(sorted((row["ended"], row["id"]) for row in ended))

    def get(self, id: str) -> Operation:
        return Operation(**self._cloud.state.table(_TABLE)[id])

    def find(self, id: str) -> Operation | None:
        return self.get(id) if id in self._cloud.state.table(_TABLE) else None

    def running(self) -> list[Operation]:
        rows = self._cloud.state.table(_TABLE).values()
        return [Operation(**row) for row in rows if not row["ended"]]

    def start(
        self, record: Record, target: Id, action: str, answer: Answer, call: Call
    ) -> Operation:
        """Begin an operation on a record, cancelling any that holds it."""
        self.abandon(record)
        operation = Operation(
            id=str(uuid.uuid4()),
            resource=record.id.text,
            target=target.text,
            action=action,
            location=record.location or "global",
            api_version=call.api_version,
            retry_after=answer.retry_after,
            started=time.time(),
            due=self._cloud.after(answer.seconds),
        )
        record.operation = operation.id
        self._cloud.state.save(record)
        self._store(operation)
        self._schedule(operation)
        return operation

    def doom(self, id: str, error: ArmError) -> None:
        """Make a running operation fail when its time comes."""
        operation = self.get(id)
        operation.error = error.to_json()
        self._store(operation)

    def delay(self, id: str, seconds: float) -> None:
        """Make a running operation end later, by real seconds."""
        operation = self.get(id)
        operation.due += seconds
        self._store(operation)
        self._schedule(operation)

    def abandon(self, record: Record) -> None:
        """End what holds a record that is being written again or removed."""
        if record.operation:
            operation = self.get(record.operation)
            record.operation = None
            if operation.action == "delete" and not self._cloud.state.get(record.id):
                self._end(operation, "Succeeded", None)
            else:
                canceled = self._cloud.type_of(record.id).canceled()
                self._end(operation, "Canceled", canceled.to_json())

    def finish(self, id: str) -> None:
        """Let an operation's time be over now."""
        operation = self.get(id)
        if operation.ended:
            return
        record = self._cloud.state.get(operation.resource)
        assert record is not None, "removing a record ends its operation"
        record.operation = None
        try:
            error = complete(self._cloud, record, operation)
        except StillRunning as wait:
            record.operation = id
            operation.due = max(self._cloud.after(wait.seconds), time.time() + _SHORTEST_WAIT)
            self._schedule(operation)
            return
        except Exception:
            logging.exception("operation on %s", operation.target)
            error = {"code": "InternalServerError", "message": "See the sandbox's daemon.log."}
            if self._cloud.state.get(record.id):
                self._cloud.state.save(record)
        self._end(operation, "Failed" if error else "Succeeded", error)

    def finish_all(self) -> None:
        for operation in self.running():
            self.finish(operation.id)

    def resume(self) -> None:
        """Set the timers anew: at start, and when the setting `hold` has changed."""
        self.close()
        for operation in self.running():
            self._schedule(operation)

    def close(self) -> None:
        while self._timers:
            self._timers.popitem()[1].cancel()

    def url(self, id: str, call: Call, *, result: bool = False) -> str:
        """Where to poll: the operation's status, or with `result` what `Location` names."""
        operation = self.get(id)
        target = Id.of(operation.target)
        if target.type == GROUP_TYPE:
            path = "operationresults"
        elif prefix := self._cloud.type_of(target).group_operations:
            collection = f"{prefix}Operation{'Results' if result else 'Statuses'}"
            path = f"resourceGroups/{target.group}/providers/{target.namespace}/{collection}"
        else:
            collection = "operationResults" if result else self._cloud.type_of(target).operations
            path = f"providers/{target.namespace}/locations/{operation.location}/{collection}"
        return (
            f"{self._cloud.endpoint}/subscriptions/{target.subscription}/{path}/{id}"
            f"?api-version={call.api_version}"
        )

    def headers(self, operation: Operation, answer: Answer, call: Call) -> dict[str, str]:
        headers = self.retry_after(operation)
        if answer.headers in ("operation", "both"):
            headers["Azure-AsyncOperation"] = self.url(operation.id, call)
        if answer.headers in ("location", "both"):
            headers["Location"] = self.url(operation.id, call, result=True)
        return headers

    def retry_after(self, operation: Operation) -> dict[str, str]:
        # Terraform obeys only whole numbers, and takes 0 for "at once".
        seconds = operation.retry_after / self._cloud.speed
        exact = {"Retry-After-Ms": str(math.ceil(seconds * 1000))} if seconds % 1 else {}
        return {"Retry-After": str(int(seconds)), **exact}

    def _schedule(self, operation: Operation) -> None:
        if timer := self._timers.pop(operation.id, None):
            timer.cancel()
        if not self._cloud.setting("hold"):
            self._timers[operation.id] = asyncio.get_running_loop().call_later(
                operation.due - time.time(), self.finish, operation.id
            )

    def _end(self, operation: Operation, status: str, error: Json | None) -> None:
        if timer := self._timers.pop(operation.id, None):
            timer.cancel()
        now = time.time()
        operation.status, operation.error, operation.ended = status, error, now
        self._store(operation)
        self._ended.append((now, operation.id))
        while self._ended[0][0] < now - _KEPT_SECONDS:
            self._cloud.state.drop(_TABLE, self._ended.popleft()[1])

    def _store(self, operation: Operation) -> None:
        self._cloud.state.put(_TABLE, operation.id, asdict(operation))
        self._cloud.state.flush_soon()
