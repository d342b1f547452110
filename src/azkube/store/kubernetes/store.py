"""State in a Kubernetes API server, which many processes on many machines may write.

It differs from SQLite in two ways. A transaction's writes take effect one by one, in order. And
dependents go a moment after their owner, when the cluster's garbage collector gets to them.
"""

import asyncio
import builtins
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Self, TypeVar

from azkube.api.errors import TransientError, UserError
from azkube.api.kinds import KINDS, Kind
from azkube.kube import errors
from azkube.store.kubernetes.api import KubeApi
from azkube.store.kubernetes.bodies import (
    from_server,
    patch_between,
    status_as_annotation,
    to_server,
)
from azkube.store.kubernetes.failures import Call, failure
from azkube.store.kubernetes.feed import Feed, fields_of, is_foreign
from azkube.store.kubernetes.mirror import Mirror
from azkube.store.protocol import Conflict, Event, Json, Key, Missing

T = TypeVar("T")

PATIENCE_SECONDS = 30.0
"""How long a call waits for a server that has answered before, as while it restarts."""
_KINDS = {kind.name: kind for kind in KINDS}


class KubernetesStore:
    """A `Store` of the hub versions. Entering it is optional, and checks the installation early.

    `namespace` and `kinds` narrow `snapshot` and `watch`. The kinds that are named must be served;
    by default they are all those that are. What it returns is shared: do not change it.
    """

    is_atomic = False

    def __init__(
        self,
        api: KubeApi,
        *,
        namespace: str | None = None,
        kinds: Iterable[Kind | str] | None = None,
    ) -> None:
        self.api = api
        self._namespace = namespace or None
        self._named = [_KINDS[k] if isinstance(k, str) else k for k in kinds or ()]
        self._mirror = Mirror()
        self._feeds: dict[str, Feed] = {}
        self._served: dict[str, set[str]] = {}
        self._discovering = asyncio.Lock()
        self._following: builtins.list[asyncio.Task[None]] = []
        self._watchers = 0

    async def __aenter__(self) -> Self:
        await self._discover()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stop_following()

    async def get(self, key: Key) -> Json | None:
        if await self._kind(key.kind) is None:
            return None
        async with self._mirror.holding(key):
            return await self._fetch(key)

    async def list(self, kind: str, namespace: str | None = None) -> list[Json]:
        if (served := await self._kind(kind)) is None:
            return []
        place = (served.api_version(), served.plural, namespace or self._namespace)
        items = await self._patiently(partial(self.api.list, *place, fields=fields_of(served)))
        return sorted(map(from_server, items), key=Key.of)

    async def snapshot(self) -> tuple[tuple[Json, ...], int]:
        await self._discover()
        await _all(self._patiently(feed.refresh) for feed in self._feeds.values())
        return tuple(self._mirror.bodies.values()), self._mirror.version

    async def watch(self, version: int) -> AsyncIterator[Event]:
        await self._discover()
        self._watchers += 1
        try:
            if not self._following:
                self._mirror.fail(None)
                self._following = [
                    asyncio.create_task(self._follow(f)) for f in self._feeds.values()
                ]
            async for event in self._mirror.watch(version):
                yield event
        finally:
            self._watchers -= 1
            if not self._watchers:
                await self._stop_following()

    async def create(self, body: Json) -> Json:
        key = Key.of(body)
        kind = await self._required(key.kind)
        wanted = to_server(self._as_served(kind, body))
        status = wanted.pop("status", None)
        call = partial(self.api.create, body["apiVersion"], kind.plural, wanted, strict=True)
        async with self._mirror.holding(key):
            try:
                created = self._learn(key, await self._in_namespace(key.namespace, call))
            except errors.Conflict:
                raise Conflict(f"{key} exists already") from None
            if created["apiVersion"] != kind.api_version():
                created = await self._fetch(key) or created
            if status:
                with suppress(Conflict, Missing):
                    return await self._write_status(created, {"status": status})
            return created

    async def update(self, body: Json) -> Json | None:
        key, version = Key.of(body), body["metadata"].get("resourceVersion")
        kind = await self._required(key.kind)
        async with self._mirror.holding(key):
            stored = self._mirror.bodies.get(key)
            if stored is None or stored["metadata"]["resourceVersion"] != version:
                stored = await self._fetch(key)
            if stored is None:
                raise Missing(str(key))
            if stored["metadata"]["resourceVersion"] != version:
                raise Conflict(f"{key} has changed since it was read")
            patch = patch_between(self._as_served(kind, stored), self._as_served(kind, body))
            status = patch.pop("status", None)
            # Status goes last. It can be worked out again, and must not tell of what is not stored.
            if patch:
                is_deleting = "deletionTimestamp" in stored["metadata"]
                patched = await self._patch(stored, patch)
                if is_deleting and not body["metadata"].get("finalizers"):
                    self._forget(key)
                    return None
                stored = self._learn(key, patched)
            if status is None:
                return stored
            if patch:
                return await self._write_status(stored, {"status": status})
            return self._learn(key, await self._patch(stored, {"status": status}, "status"))

    async def delete(self, key: Key, uid: str | None = None) -> Json | None:
        if (kind := await self._kind(key.kind)) is None:
            return None
        call = partial(self.api.delete, kind.api_version(), kind.plural, key.name, key.namespace)
        same = {"uid": uid} if uid else None
        async with self._mirror.holding(key):
            try:
                left = await self._patiently(partial(call, preconditions=same))
            except errors.Conflict:
                return await self._fetch(key)
            if left is not None and left["metadata"].get("finalizers"):
                return self._learn(key, left)
            self._forget(key)
            return None

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[None]:
        """Kubernetes has none: see `Store.transaction` for what callers do about it."""
        yield

    async def _in_namespace(self, name: str, create: Callable[[], Awaitable[Json]]) -> Json:
        """Make the namespace if it is missing and we may, as it needs no making in SQLite."""
        try:
            return await self._patiently(create)
        except errors.Refused as refusal:
            if refusal.reason != "NoSuchNamespace":
                raise
        with suppress(errors.Conflict, errors.Refused):
            await self.api.create("v1", "namespaces", {"metadata": {"name": name}})
        return await self._patiently(create)

    async def _write_status(self, stored: Json, patch: Json) -> Json:
        """The second half of a write, which only another's write of status may stop."""
        key = Key.of(stored)
        while True:
            try:
                return self._learn(key, await self._patch(stored, patch, "status"))
            except Conflict:
                newest = await self._fetch(key)
                if newest is None or newest["metadata"]["uid"] != stored["metadata"]["uid"]:
                    raise Missing(str(key)) from None
                if newest.get("status") != stored.get("status"):
                    raise
                stored = newest

    async def _patch(self, stored: Json, patch: Json, subresource: str | None = None) -> Json:
        key = Key.of(stored)
        kind, version = _KINDS[key.kind], stored["metadata"]["resourceVersion"]
        patch = patch | {"metadata": patch.get("metadata", {}) | {"resourceVersion": version}}
        arguments = (kind.api_version(), kind.plural, key.name, patch, key.namespace)
        call = partial(self.api.patch, *arguments, subresource=subresource, strict=not subresource)
        try:
            return await self._patiently(call)
        except errors.Conflict:
            raise Conflict(f"{key} has changed since it was read") from None
        except errors.NotFound:
            self._forget(key)
            raise Missing(str(key)) from None

    async def _fetch(self, key: Key) -> Json | None:
        kind = _KINDS[key.kind]
        call = partial(self.api.get, kind.api_version(), kind.plural, key.name, key.namespace)
        if (raw := await self._patiently(call)) is not None:
            return self._learn(key, raw)
        self._forget(key)
        return None

    def _learn(self, key: Key, raw: Json) -> Json:
        body = from_server(raw)
        is_watched = key.kind in self._feeds and self._namespace in (None, key.namespace)
        is_hub = body["apiVersion"] == _KINDS[key.kind].api_version()
        if is_watched and is_hub and not is_foreign(body):
            self._mirror.answered(key, body)
        return body

    def _forget(self, key: Key) -> None:
        self._mirror.answered(key, None)

    async def _discover(self) -> None:
        async with self._discovering:
            if self._served:
                return
            versions = sorted({kind.api_version() for kind in KINDS})
            found = await _all(map(self.api.resources, versions))
            served = {v: {r["name"] for r in each} for v, each in zip(versions, found, strict=True)}
            for kind in self._named or [_KINDS["Cluster"]]:
                if kind.plural not in served[kind.api_version()]:
                    raise self._not_served(kind)
            self._served = served
            for kind in self._named or KINDS:
                if kind.plural in served[kind.api_version()]:
                    self._feeds[kind.name] = Feed(self.api, kind, self._namespace, self._mirror)

    async def _kind(self, name: str) -> Kind | None:
        await self._discover()
        kind = _KINDS.get(name)
        return kind if kind and kind.plural in self._served[kind.api_version()] else None

    async def _required(self, name: str) -> Kind:
        if name not in _KINDS:
            raise UserError(f"azkube cannot store a {name}", fix="apply it with kubectl")
        if (kind := await self._kind(name)) is None:
            raise self._not_served(_KINDS[name])
        return kind

    def _not_served(self, kind: Kind) -> Exception:
        return failure(self.api.server, Call("list", kind.api_version(), kind.plural), 404, {})

    def _as_served(self, kind: Kind, body: Json) -> Json:
        has_status = f"{kind.plural}/status" in self._served[kind.api_version()]
        return body if has_status else status_as_annotation(body)

    async def _patiently(self, call: Callable[[], Awaitable[T]]) -> T:
        """Repeating a write whose answer was lost is safe: it meets a conflict."""
        deadline, delay = time.monotonic() + PATIENCE_SECONDS, 0.2
        while True:
            try:
                return await call()
            except (errors.Conflict, errors.NotFound):
                raise
            except TransientError as error:
                wait = max(delay, error.retry_after or 0)
                if time.monotonic() + wait > deadline:
                    raise
            await asyncio.sleep(wait)
            delay = min(delay * 2, 3.0)

    async def _follow(self, feed: Feed) -> None:
        try:
            await feed.follow()
        except Exception as error:
            self._mirror.fail(error)

    async def _stop_following(self) -> None:
        tasks, self._following = self._following, []
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _all(calls: Iterable[Awaitable[T]]) -> list[T]:
    """As `gather`, but the first failure ends the others."""
    tasks = [asyncio.ensure_future(call) for call in calls]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
