"""Resource Manager's verbs, with paging and long-running operations."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import quote, urlencode

from azkube.arm import kinds, snapshot
from azkube.arm.alteration import alteration
from azkube.arm.backoff import Backoff, OnWait
from azkube.arm.channel import Channel, Reply
from azkube.arm.errors import ArmError, AzureError, ErrorClass, retry_after
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Json
from azkube.arm.settings import SHORTEST_POLL

Query = Mapping[str, str]
_SAME_ANSWERS = 3
_OUTAGE = (502, 503, 504)
_TAGS = "Microsoft.Resources/tags"


@dataclass(frozen=True)
class Operation:
    """A write that Azure has accepted. `vars()` of it is what the ledger stores."""

    url: str
    reports_status: bool
    """True for an Azure-AsyncOperation URL, False for a Location."""
    first_wait: float | None = None

    @classmethod
    def of(cls, reply: Reply) -> "Operation | None":
        wait = _asked_wait(reply)
        if url := reply.headers.get("azure-asyncoperation"):
            return cls(url, True, wait)
        # With any other status, Location is only the address of what was made.
        if reply.status == 202 and (url := reply.headers.get("location")):
            return cls(url, False, wait)
        return None


def url_of(path: str, type: str, query: Query | None = None) -> str:
    """`path` is already quoted; `type` picks the api-version."""
    parameters = {"api-version": kinds.api_version(type), **(query or {})}
    return f"{path}?{urlencode(parameters, safe='$', quote_via=quote)}"


def is_missing(error: ArmError) -> bool:
    return isinstance(error, AzureError) and error.kind is ErrorClass.NOT_FOUND


class Client:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.clock = channel.clock
        self.settings = channel.settings
        self.api_versions: dict[ResourceId, str] = {}
        """Resources that are read and written in another version than their type's."""

    async def get(
        self, id: ResourceId, query: Query | None = None, on_wait: OnWait | None = None
    ) -> Json | None:
        """The resource, or None if Azure says that it is missing."""
        url = self._url(id, query)
        return await snapshot.once((self, url), lambda: self._get(id, url, on_wait))

    def has_read(self, id: ResourceId) -> bool:
        """Whether `get` would answer from the present snapshot, at no cost."""
        return snapshot.holds((self, self._url(id, None)))

    async def _get(self, id: ResourceId, url: str, on_wait: OnWait | None) -> Json | None:
        try:
            reply = await self.channel.request("GET", url, on_wait=on_wait)
        except AzureError as error:
            if is_missing(error):
                return None
            raise
        if not isinstance(reply.body, dict):
            raise ArmError(f"Azure's answer about {id} is empty", transient=True)
        return reply.body

    async def pages(self, url: str) -> list[Json]:
        """Every item of a list; none if what holds the list is missing."""
        return await snapshot.once((self, "pages", url), lambda: self._pages(url))

    async def _pages(self, url: str) -> list[Json]:
        try:
            page = (await self.channel.request("GET", url)).body or {}
        except AzureError as error:
            if is_missing(error):
                return []
            raise
        if isinstance(page, list):
            return page
        items: list[Json] = [*(page.get("value") or page.get("values") or ())]
        while link := page.get("nextLink"):
            page = (await self.channel.request("GET", link)).body or {}
            items += page.get("value") or ()
        return items

    async def start(
        self,
        method: str,
        id: ResourceId,
        body: Json | None = None,
        headers: Mapping[str, str] | None = None,
        on_wait: OnWait | None = None,
    ) -> Reply:
        """Send one write. `Operation.of` the reply tells whether it goes on."""
        forced = method == "DELETE" and kinds.is_machine(id)
        url = self._url(id, {"forceDeletion": "true"} if forced else None)
        try:
            return await self.channel.request(method, url, body, headers, on_wait)
        except AzureError as error:
            error.altered = alteration(body, error.message) if body else None
            raise

    async def start_tagging(
        self,
        id: ResourceId,
        operation: Literal["Merge", "Delete"],
        tags: Mapping[str, str],
        on_wait: OnWait | None = None,
    ) -> Reply:
        """The Tags API touches only the named tags, and nothing else of the resource."""
        body = {"operation": operation, "properties": {"tags": tags}}
        return await self.start("PATCH", id.resource(_TAGS, "default"), body, on_wait=on_wait)

    async def finish(self, operation: Operation, on_wait: OnWait | None = None) -> Any:
        """Poll until the operation ends, and give the last reply's body or raise its error."""
        deadline = self.clock.monotonic() + self.settings.operation_timeout
        wait, unasked = operation.first_wait, self.settings.first_poll
        while self.clock.monotonic() < deadline:
            unasked = min(unasked, self.settings.poll_interval)
            await self.clock.sleep(wait or unasked)
            reply = await self._poll(operation, on_wait)
            if _has_ended(operation, reply):
                return reply.body
            wait, unasked = _asked_wait(reply), 2 * max(wait or 0, unasked)
        raise self._too_slow()

    async def has_ended(self, operation: Operation) -> bool:
        """One poll, for a caller with other things to do meanwhile. Raises its failure."""
        return _has_ended(operation, await self._poll(operation))

    async def _poll(self, operation: Operation, on_wait: OnWait | None = None) -> Reply:
        """A Location tells that its operation failed by an error, the same to every poll."""
        answers: Counter[str] = Counter()

        def is_outcome(error: ArmError) -> bool:
            if operation.reports_status or not isinstance(error, AzureError) or not error.code:
                return False
            if error.kind in (ErrorClass.THROTTLED, ErrorClass.TOKEN) or error.status in _OUTAGE:
                return False
            answers[error.code] += 1
            return error.status == 409 or answers[error.code] >= _SAME_ANSWERS

        return await self.channel.request("GET", operation.url, None, None, on_wait, is_outcome)

    async def settle(self, id: ResourceId, on_wait: OnWait | None = None) -> Json | None:
        """Read a resource until no operation runs on it."""
        deadline = self.clock.monotonic() + self.settings.operation_timeout
        while (body := await self.get(id, on_wait=on_wait)) is not None and kinds.is_busy(body):
            if self.clock.monotonic() >= deadline:
                raise self._too_slow()
            if on_wait is not None:
                await on_wait(f"Azure reports it as {kinds.state(body)}")
            await self.clock.sleep(self.settings.poll_interval)
        return body

    async def put(self, id: ResourceId, body: Json) -> Json | None:
        await self._complete("PUT", id, body)
        return await self.settle(id)

    async def patch(self, id: ResourceId, body: Json) -> Json | None:
        await self._complete("PATCH", id, body)
        return await self.settle(id)

    async def delete(self, id: ResourceId) -> None:
        """Delete whatever has this id, whoever's it is, waiting while it is in use."""
        try:
            await self._complete("DELETE", id, None)
        except AzureError as error:
            if not is_missing(error) or await self.get(id) is not None:
                raise

    async def post(self, id: ResourceId, action: str, body: Json | None = None) -> Any:
        """Run an action to its end. It is not repeated if it may have taken effect."""
        reply = await self.channel.request("POST", url_of(f"{id.path}/{action}", id.type), body)
        operation = Operation.of(reply)
        return reply.body if operation is None else await self.finish(operation)

    async def list(self, scope: ResourceId, type: str, query: Query | None = None) -> list[Json]:
        """The resources of one type in a group or a subscription."""
        return await self.pages(url_of(f"{scope.path}/providers/{type}", type, query))

    async def _complete(self, method: str, id: ResourceId, body: Json | None) -> None:
        backoff = Backoff(self.clock, self.settings)
        while True:
            try:
                if operation := Operation.of(await self.start(method, id, body)):
                    await self.finish(operation)
                return
            except ArmError as error:
                await backoff.wait(error)

    def _url(self, id: ResourceId, query: Query | None) -> str:
        if id in self.api_versions:
            query = {"api-version": self.api_versions[id], **(query or {})}
        return url_of(id.path, id.type, query)

    def _too_slow(self) -> ArmError:
        error = ArmError(
            f"Azure has not finished after {self.settings.operation_timeout / 60:.0f} minutes",
            fix="run the same command again to go on waiting",
            transient=True,
        )
        error.retried = True
        return error


def _asked_wait(reply: Reply) -> float | None:
    """Until the next poll. Azure's own clients take the finer header too."""
    finer = reply.headers.get("retry-after-ms", "")
    if finer.isdecimal() and int(finer):
        return max(int(finer) / 1000, SHORTEST_POLL)
    return retry_after(reply.headers)


def _has_ended(operation: Operation, reply: Reply) -> bool:
    if not operation.reports_status:
        return reply.status != 202
    body = reply.body if isinstance(reply.body, dict) else {}
    status = str(body.get("status")).lower()
    if status in ("failed", "canceled"):
        bare = {"code": status.title(), "message": "Azure gave no reason"}
        raise AzureError.from_reply(200, reply.headers, {"error": body.get("error") or bare})
    return status == "succeeded"
