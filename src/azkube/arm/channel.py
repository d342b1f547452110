"""Single requests to Resource Manager: signed, paced, retried, and sent to no other host.

The library's retry policy would hide 429s from the limiter, so the pipeline has none.
"""

import json
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, cast
from urllib.parse import quote, urlsplit

import aiohttp
from azure.core.exceptions import AzureError as LibraryError
from azure.core.pipeline import AsyncPipeline
from azure.core.pipeline.policies import RequestIdPolicy, UserAgentPolicy
from azure.core.rest import AsyncHttpResponse, HttpRequest
from yarl import URL

from azkube.arm.backoff import Backoff, OnWait
from azkube.arm.clouds import Cloud
from azkube.arm.credentials import Credential
from azkube.arm.errors import ArmError, AzureError, ErrorClass, Unreachable
from azkube.arm.http import Connections
from azkube.arm.limiter import Lane, Limiter
from azkube.arm.oversight import oversight
from azkube.arm.resource import Json
from azkube.arm.settings import Clock, Settings


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    """With names in lower case."""
    body: Any


class Channel:
    def __init__(
        self,
        cloud: Cloud,
        credential: Credential,
        limiter: Limiter,
        clock: Clock,
        settings: Settings,
    ) -> None:
        self.clock = clock
        self.settings = settings
        self._endpoint = cloud.endpoint.rstrip("/")
        self._credential = credential
        self._limiter = limiter
        self._connections = Connections(cloud.endpoint, cloud.ca_file, settings)
        self._pipeline: AsyncPipeline[HttpRequest, AsyncHttpResponse] | None = None

    async def close(self) -> None:
        await self._connections.close()

    async def request(
        self,
        method: str,
        url: str,
        body: Json | None = None,
        headers: Mapping[str, str] | None = None,
        on_wait: OnWait | None = None,
        is_final: Callable[[ArmError], bool] = lambda _: False,
    ) -> Reply:
        """Send to a path, or to a URL that Azure gave. Raises ArmError for any status from 300.

        A read is retried after any transient error. A write is repeated only after throttling, a
        failed sign-in or a refused token: otherwise it may have taken effect, and the caller should
        read first. Nothing is repeated after an error that `is_final`.
        """
        url = self._checked(url)
        lane = Lane.of(method, url)
        backoff = Backoff(self.clock, self.settings, on_wait)
        renewed = False
        while True:
            token = ""
            try:
                async with self._admitted(lane):
                    token = await self._credential.token()
                    signed = {**(headers or {}), "Authorization": f"Bearer {token}"}
                    reply = await self._overseen(method, url, body, signed)
                self._limiter.observe(lane, reply.headers)
                return _successful(reply)
            except ArmError as error:
                kind = error.kind if isinstance(error, AzureError) else None
                if kind is ErrorClass.TOKEN and not renewed:
                    self._credential.reject(token)
                    renewed = True
                    continue
                if token and not _only_reads(method, url) and kind is not ErrorClass.THROTTLED:
                    raise
                if is_final(error):
                    raise
                delay = backoff.delay(error)
                if isinstance(error, AzureError) and kind is ErrorClass.THROTTLED:
                    everywhere = error.code.endswith("RequestsThrottled")
                    self._limiter.hold(lane, delay, everywhere=everywhere)
                await backoff.sleep(delay, error)
                renewed = False

    def _checked(self, url: str) -> str:
        if url.startswith("/"):
            url = self._endpoint + url
        if _origin(url) != _origin(self._endpoint):
            raise ArmError(
                f"a reply from {self._endpoint} points to {url.partition('?')[0]}, "
                "to which azkube will not send its token",
                fix="check the cloud's name, and any proxy that rewrites replies",
            )
        # Links are signed, so nothing that is already valid in a URL may be changed.
        return quote(url, safe="%/:?&=@!$'()*+,;[]")

    @asynccontextmanager
    async def _admitted(self, lane: Lane) -> AsyncIterator[None]:
        began = time.monotonic()
        async with self._limiter.admitted(lane):
            if overseer := oversight.get():
                overseer.paced(time.monotonic() - began)
            yield

    async def _overseen(
        self, method: str, url: str, body: Json | None, headers: dict[str, str]
    ) -> Reply:
        overseer = oversight.get()
        if overseer is None:
            return await self._send(method, url, body, headers)
        overseer.sending()
        began = time.monotonic()
        try:
            reply = await self._send(method, url, body, headers)
        except Unreachable:
            overseer.answered(method, None, time.monotonic() - began)
            raise
        overseer.answered(method, reply.status, time.monotonic() - began)
        return reply

    async def _send(
        self, method: str, url: str, body: Json | None, headers: dict[str, str]
    ) -> Reply:
        if self._pipeline is None:
            policies: list[Any] = [RequestIdPolicy(), UserAgentPolicy("azkube")]
            self._pipeline = AsyncPipeline(cast(Any, self._connections.transport()), policies)
        # aiohttp would quote a plain string anew.
        exact = cast(str, URL(url, encoded=True))
        request = HttpRequest(method, exact, headers=headers, json=body)
        try:
            response = (await self._pipeline.run(request)).http_response
        except (LibraryError, aiohttp.ClientError, TimeoutError) as error:
            cause = getattr(error, "inner_exception", None) or error
            said = str(cause) or "no answer in time"
            # Not chained: the library's errors hold the request, and the token in it.
            raise Unreachable(f"cannot reach {self._endpoint}: {said}") from None
        text = response.content.decode("utf-8-sig", errors="replace")
        try:
            parsed = json.loads(text) if text.strip() else None
        except ValueError:
            parsed = text
        lowered = {name.lower(): value for name, value in response.headers.items()}
        return Reply(response.status_code, lowered, parsed)


def _only_reads(method: str, url: str) -> bool:
    """Azure hands out secrets by a POST whose action begins with `list`."""
    action = urlsplit(url).path.rpartition("/")[2]
    return method == "GET" or (method == "POST" and action.startswith("list"))


def _successful(reply: Reply) -> Reply:
    if reply.status >= 300:
        raise AzureError.from_reply(reply.status, reply.headers, reply.body)
    if isinstance(reply.body, str) and reply.body:
        raise Unreachable("the answer is not JSON, so it is not Resource Manager's")
    return reply


def _origin(url: str) -> tuple[str, str | None, int] | None:
    try:
        parts = urlsplit(url)
        if parts.username is not None:
            return None
        return parts.scheme, parts.hostname, parts.port or 443
    except ValueError:
        return None
