"""The API of the Kubernetes cluster that holds our state, in plain JSON, for any resource.

Failures are those of `azkube.kube.errors`: each is a `UserError` or a `TransientError`.
"""

import builtins
import json
import random
from collections.abc import AsyncGenerator
from contextlib import suppress

import aiohttp

from azkube.kube.errors import Conflict, Gone, NotFound, NotServed, Refused, Unreachable
from azkube.kube.wire import (
    Json,
    Selector,
    parse_reply,
    selector_query,
)
from azkube.store.kubernetes.failures import Call, failure
from azkube.store.kubernetes.transport import FIELD_MANAGER, Transport

__all__ = [
    "FIELD_MANAGER",
    "Conflict",
    "Gone",
    "KubeApi",
    "NotFound",
    "NotServed",
    "Refused",
    "Unreachable",
]

PAGE_SIZE = 500
WATCH_SECONDS = 120
"""The server ends a watch after this or up to half more, so a longer silence is a dead link."""
_ONLY_METADATA = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1,application/json"


class KubeApi(Transport):
    """Use as `async with KubeApi(path, context) as api`, or with `KubeApi.in_cluster()`."""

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


def _place(body: Json) -> tuple[str | None, str | None]:
    return body["metadata"].get("namespace"), body["metadata"].get("name")


def _writing(dry_run: bool = False, strict: bool = False) -> dict[str, str]:
    query = {"fieldManager": FIELD_MANAGER} | ({"fieldValidation": "Strict"} if strict else {})
    return query | ({"dryRun": "All"} if dry_run else {})


def _selectors(labels: Selector, fields: Selector) -> dict[str, str]:
    return selector_query("labelSelector", labels) | selector_query("fieldSelector", fields)
