"""The API of the Kubernetes cluster that holds our state, in plain JSON, for any resource.

Failures are those of `azkube.kube.errors`: each is a `UserError` or a `TransientError`.
"""

import asyncio
import builtins
import json
import random
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import aiohttp

from azkube.kube.credentials import Credentials
from azkube.kube.errors import Conflict, Gone, NotFound, NotServed, Refused, Unreachable
from azkube.kube.kubeconfig import SERVICE_ACCOUNT, Profile, pod_profile, read_profile
from azkube.kube.wire import (
    Json,
    Selector,
    connection_failure,
    parse_reply,
    root_of,
    selector_query,
)
from azkube.store.kubernetes.failures import Call, failure

__all__ = ["Conflict", "Gone", "KubeApi", "NotFound", "NotServed", "Refused", "Unreachable"]

FIELD_MANAGER = "azkube"
PAGE_SIZE = 500
WATCH_SECONDS = 120
"""The server ends a watch after this or up to half more, so a longer silence is a dead link."""
_TIMEOUT = aiohttp.ClientTimeout(total=70, sock_connect=10)
_CONCURRENT_CALLS = 16
_THROTTLED_TRIES = 5
_METHODS = {"create": "POST", "update": "PUT", "patch": "PATCH", "delete": "DELETE"}
_ONLY_METADATA = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1,application/json"


class KubeApi:
    """Use as `async with KubeApi(path, context) as api`, or with `KubeApi.in_cluster()`."""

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
            connector=aiohttp.TCPConnector(limit=0), headers={"User-Agent": FIELD_MANAGER}
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def get(
        self, api_version: str, plural: str, name: str, namespace: str | None = None
    ) -> Json | None:
        """None if there is no such object. Raises `NotServed` if there is no such kind."""
        with suppress(NotFound):
            return await self._call(Call("get", api_version, plural, namespace, name))
        return None

    async def list(
        self,
        api_version: str,
        plural: str,
        namespace: str | None = None,
        labels: Selector = None,
        fields: Selector = None,
    ) -> list[Json]:
        """Selectors are Kubernetes' own text, or a mapping of values that must all be equal."""
        return (await self.listing(api_version, plural, namespace, labels, fields))[0]

    async def listing(
        self,
        api_version: str,
        plural: str,
        namespace: str | None = None,
        labels: Selector = None,
        fields: Selector = None,
        *,
        only_metadata: bool = False,
    ) -> tuple[builtins.list[Json], str]:
        """As `list`, with the version from which to `watch`."""
        call = Call("list", api_version, plural, namespace)
        selectors = _selectors(labels, fields)
        accept = _ONLY_METADATA.format("List") if only_metadata else None
        query = selectors | {"limit": str(PAGE_SIZE)}
        items: builtins.list[Json] = []
        while True:
            try:
                page = await self._call(call, query=query, accept=accept)
            except Gone:
                if "continue" not in query:
                    raise
                items, query = [], dict(selectors)  # One whole page cannot expire halfway.
                continue
            own = {"apiVersion": api_version, "kind": page["kind"].removesuffix("List")}
            items += [own | item for item in page.get("items") or []]
            if not page["metadata"].get("continue"):
                return items, page["metadata"]["resourceVersion"]
            query["continue"] = page["metadata"]["continue"]

    async def resources(self, api_version: str) -> builtins.list[Json]:
        """What a group's version serves, with subresources as `plural/status`. Empty if none."""
        with suppress(NotServed):
            return list((await self._call(Call("get", api_version, ""))).get("resources") or [])
        return []

    async def create(
        self,
        api_version: str,
        plural: str,
        body: Json,
        *,
        dry_run: bool = False,
        strict: bool = False,
    ) -> Json:
        """Raises `Conflict` if it exists. `strict` refuses a field that would be dropped."""
        call = Call("create", api_version, plural, *_place(body))
        return await self._call(call, body, _writing(dry_run, strict))

    async def replace(
        self,
        api_version: str,
        plural: str,
        body: Json,
        *,
        subresource: str | None = None,
        dry_run: bool = False,
    ) -> Json:
        """Raises `Conflict` if the body's resourceVersion is not the newest, or `NotFound`."""
        call = Call("update", api_version, plural, *_place(body), subresource)
        return await self._call(call, body, _writing(dry_run))

    async def patch(
        self,
        api_version: str,
        plural: str,
        name: str,
        patch: Json | builtins.list[Json],
        namespace: str | None = None,
        *,
        subresource: str | None = None,
        strict: bool = False,
    ) -> Json:
        """A mapping is a merge patch, and a list a JSON patch. Raises `NotFound`."""
        call = Call("patch", api_version, plural, namespace, name, subresource)
        media = f"application/{'merge' if isinstance(patch, dict) else 'json'}-patch+json"
        return await self._call(call, patch, _writing(strict=strict), media)

    async def apply(
        self,
        api_version: str,
        plural: str,
        body: Json,
        *,
        force: bool = True,
        manager: str = FIELD_MANAGER,
        dry_run: bool = False,
    ) -> Json:
        """Server-side apply. Without `force`, another manager's field raises `Conflict`."""
        call = Call("patch", api_version, plural, *_place(body))
        query = _writing(dry_run) | {"fieldManager": manager, "force": json.dumps(force)}
        return await self._call(call, body, query, "application/apply-patch+yaml")

    async def delete(
        self,
        api_version: str,
        plural: str,
        name: str,
        namespace: str | None = None,
        *,
        preconditions: Json | None = None,
        propagation: str = "Background",
    ) -> Json | None:
        """The object, while finalizers hold it. What is gone already is no error.

        `preconditions` may hold a uid and a resourceVersion, and raise `Conflict`.
        """
        options = {"propagationPolicy": propagation, "preconditions": preconditions}
        with suppress(NotFound):
            left = await self._call(Call("delete", api_version, plural, namespace, name), options)
            if left.get("metadata", {}).get("deletionTimestamp"):
                return left
        return None

    async def watch(
        self,
        api_version: str,
        plural: str,
        version: str,
        namespace: str | None = None,
        labels: Selector = None,
        fields: Selector = None,
        *,
        only_metadata: bool = False,
    ) -> AsyncGenerator[tuple[str, Json]]:
        """ADDED, MODIFIED, DELETED or BOOKMARK, with the object, for one connection's life.

        Call it again with the last version seen; or, after `Gone`, with that of a new `listing`.
        """
        call = Call("watch", api_version, plural, namespace)
        seconds = random.randint(WATCH_SECONDS, WATCH_SECONDS * 3 // 2)
        query = _selectors(labels, fields) | {"watch": "true", "allowWatchBookmarks": "true"}
        query |= {"resourceVersion": version, "timeoutSeconds": str(seconds)}
        timeout = aiohttp.ClientTimeout(sock_connect=10, sock_read=seconds * 1.1 + 1)
        accept = _ONLY_METADATA.format("") if only_metadata else None
        async with self._open(call, None, query, None, accept, timeout) as response:
            rest = b""
            async for chunk in response.content.iter_any():
                *lines, rest = (rest + chunk).split(b"\n")
                for line in filter(None, lines):
                    event = parse_reply(line.decode(errors="replace")) or {}
                    body = event.get("object") or {}
                    if event.get("type", "ERROR") == "ERROR":
                        raise failure(self.server, call, body.get("code", 500), body)
                    yield event["type"], body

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


def _place(body: Json) -> tuple[str | None, str | None]:
    return body["metadata"].get("namespace"), body["metadata"].get("name")


def _writing(dry_run: bool = False, strict: bool = False) -> dict[str, str]:
    query = {"fieldManager": FIELD_MANAGER} | ({"fieldValidation": "Strict"} if strict else {})
    return query | ({"dryRun": "All"} if dry_run else {})


def _selectors(labels: Selector, fields: Selector) -> dict[str, str]:
    return selector_query("labelSelector", labels) | selector_query("fieldSelector", fields)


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
