"""One request to a Kubernetes API server: credentials, throttling and what a failure means."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import aiohttp

from azkube.kube.credentials import Credentials
from azkube.kube.errors import NotFound
from azkube.kube.kubeconfig import SERVICE_ACCOUNT, Profile, pod_profile, read_profile
from azkube.kube.rebalancing import Rebalancing
from azkube.kube.wire import (
    Json,
    connection_failure,
    parse_reply,
    root_of,
)
from azkube.store.kubernetes.failures import Call, failure

FIELD_MANAGER = "azkube"
_TIMEOUT = aiohttp.ClientTimeout(total=70, sock_connect=10)
_CONCURRENT_CALLS = 16
_THROTTLED_TRIES = 5
_METHODS = {"create": "POST", "update": "PUT", "patch": "PATCH", "delete": "DELETE"}


class Transport:
    def __init__(self, kubeconfig: Path | str | Profile, context: str | None = None) -> None:
        if not isinstance(kubeconfig, Profile):
            kubeconfig = read_profile(Path(kubeconfig), context)
        self._profile = kubeconfig
        self.server = kubeconfig.server
        self.context = kubeconfig.context
        self.namespace = kubeconfig.namespace
        """The context's or the pod's own, if it has one."""
        self.requests = 0
        self.before_write: Callable[[], None] = lambda: None
        """Called after all waiting. What it raises stops the write."""

    @classmethod
    def in_cluster(cls, folder: Path = SERVICE_ACCOUNT) -> Self:
        return cls(pod_profile(folder))

    async def __aenter__(self) -> Self:
        self._credentials = Credentials(self._profile)
        self._calls = asyncio.Semaphore(_CONCURRENT_CALLS)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            headers={"User-Agent": FIELD_MANAGER},
            middlewares=[Rebalancing()],
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def _call(
        self,
        call: Call,
        body: Any = None,
        query: dict[str, str] | None = None,
        media: str | None = None,
        accept: str | None = None,
    ) -> Json:
        # A Lease that waited behind a busy leader's other calls would run out.
        turn = nullcontext() if call.plural == "leases" and call.name else self._calls
        async with turn, self._open(call, body, query, media, accept, _TIMEOUT) as response:
            reply = parse_reply(await response.text("utf-8", errors="replace"))
        if reply is None or "kind" not in reply:
            raise failure(self.server, call, response.status, {})
        return reply

    @asynccontextmanager
    async def _open(
        self,
        call: Call,
        body: Any,
        query: dict[str, str] | None,
        media: str | None,
        accept: str | None,
        limit: aiohttp.ClientTimeout,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        url, data = self.server + _path(call), None if body is None else json.dumps(body)
        headers = [("Content-Type", media or "application/json")]
        headers.append(("Accept", accept or "application/json"))
        proof, tries = await self._credentials.current(), 0
        try:
            while True:
                tries += 1
                self.requests += 1
                if call.verb in _METHODS:
                    self.before_write()
                async with self._session.request(
                    _METHODS.get(call.verb, "GET"),
                    url,
                    params=query,
                    data=data,
                    headers=headers + proof.headers,
                    ssl=proof.tls,
                    server_hostname=self._profile.cluster.get("tls-server-name"),
                    proxy=self._profile.proxy,
                    allow_redirects=False,
                    timeout=limit,
                ) as response:
                    if response.status < 300:
                        yield response
                        return
                    status = parse_reply(await response.text("utf-8", errors="replace")) or {}
                wait = response.headers.get("Retry-After", "")
                if response.status == 401 and tries == 1:
                    proof = await self._credentials.current(refused=proof)
                elif response.status == 429 and tries < _THROTTLED_TRIES:
                    await asyncio.sleep(min(int(wait), 10) if wait.isdecimal() else 1)
                else:
                    raise failure(self.server, call, response.status, status, wait)
        except (aiohttp.ClientError, OSError) as error:
            # Not chained: aiohttp's errors can quote a proxy's password.
            raise connection_failure(self.server, error) from None


def _path(call: Call) -> str:
    name = None if call.verb == "create" else call.name
    if any(
        part in ("", ".", "..") or "/" in (part or "") for part in (name, call.namespace or None)
    ):
        # Such a path would name the collection or its parent, and a DELETE would take it all.
        raise NotFound(f"cannot {call}: nothing can have that name")
    scope = ["namespaces", call.namespace] if call.namespace else []
    parts = filter(None, [*scope, call.plural, name, call.subresource])
    return "/".join([root_of(call.api_version), *(quote(part, safe="") for part in parts)])
