"""A real API server behind the interface of the light store.

What the sandbox's controllers read on each pass is kept in memory by watches. All else is asked
for, and every write goes straight through.
"""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import aiohttp

from azkube.sandbox.guest.cloud import Json
from azkube.sandbox.guest.kube import kinds
from azkube.sandbox.guest.kube.kinds import Kind
from azkube.sandbox.guest.kube.status import ApiError
from azkube.sandbox.guest.kube.store import Change, Store
from azkube.sandbox.guest.real.client import Client, events
from azkube.sandbox.nested import copied

_WATCHED: dict[Kind, Json] = {
    kinds.NODE: {},
    kinds.POD: {},
    kinds.DAEMON_SET: {},
    kinds.DEPLOYMENT: {},
    kinds.SECRET: {"fieldSelector": "type=helm.sh/release.v1"},
}


class Mirror(Store):
    client: Client

    def __init__(self) -> None:
        super().__init__(lambda key, value: None)

    async def load(self, session: aiohttp.ClientSession) -> dict[Kind, str]:
        """Catch up with the server, and give the versions from which to `follow` it."""
        return {kind: await self._list(session, kind) for kind in _WATCHED}

    async def follow(self, session: aiohttp.ClientSession, kind: Kind, version: str) -> None:
        """Until cancelled."""
        while True:
            with suppress(aiohttp.ClientError, OSError, ValueError):
                version = version or await self._list(session, kind)
                query = {**_WATCHED[kind], "resourceVersion": version}
                async for event in events(session, _path(kind), query):
                    if event["type"] != "ERROR":
                        self._note(kind, event["object"], gone=event["type"] == "DELETED")
            version = ""
            await asyncio.sleep(0.5)

    def find(self, kind: Kind, name: str, namespace: str = "") -> Json | None:
        if kind in _WATCHED:
            return super().find(kind, name, namespace)
        try:
            return self.client.call("GET", _path(kind, namespace, name))
        except ApiError as error:
            if error.code == 404:
                return None
            raise

    def create(self, kind: Kind, body: Json, *, dry_run: bool = False) -> Json:
        """As with kubeadm and a kubelet, an object that is already there will do."""
        namespace, name = _key(body)
        if found := self.find(kind, name, namespace):
            return found
        obj = {"apiVersion": kind.api_version, "kind": kind.name, **body}
        try:
            return self._note(kind, self.client.call("POST", _path(kind, namespace), obj))
        except ApiError as error:
            if error.code != 409:
                raise
        return self._note(kind, self.client.call("GET", _path(kind, namespace, name)))

    @contextmanager
    def editing(self, kind: Kind, before: Json) -> Iterator[Json]:
        obj = copied(before)
        yield obj
        if obj == before:
            return
        path = _path(kind, *_key(obj))
        with _tolerating(path):
            if kind == kinds.POD and obj["spec"].get("nodeName") != before["spec"].get("nodeName"):
                named = {key: obj["metadata"][key] for key in ("name", "uid")}
                binding = {"metadata": named, "target": {"name": obj["spec"]["nodeName"]}}
                self.client.call("POST", f"{path}/binding", binding)
                self._note(kind, self.client.call("GET", path))
                return
            for suffix, parts in (("/status", ["status"]), ("", ["metadata", "spec"])):
                if any(_essence(obj.get(part)) != _essence(before.get(part)) for part in parts):
                    stored = self._note(kind, self.client.call("PUT", path + suffix, obj))
                    for each in (obj, before := copied(before)):
                        each["metadata"]["resourceVersion"] = stored["metadata"]["resourceVersion"]

    def delete(self, kind: Kind, obj: Json, *, graceful: bool = True) -> Json:
        options: Json = {"preconditions": {"uid": obj["metadata"]["uid"]}}
        if not graceful:
            options["gracePeriodSeconds"] = 0
        path = _path(kind, *_key(obj))
        with _tolerating(path):
            self.client.call("DELETE", path, options)
        return obj

    async def _list(self, session: aiohttp.ClientSession, kind: Kind) -> str:
        async with session.get(_path(kind), params=_WATCHED[kind]) as response:
            listed = await response.json()
        version = str(listed["metadata"]["resourceVersion"])
        present = {_key(obj) for obj in listed["items"]}
        for obj in self.all(kind):
            if _key(obj) not in present and _version(obj) <= int(version):
                self._note(kind, obj, gone=True)
        for obj in listed["items"]:
            self._note(kind, {"apiVersion": kind.api_version, "kind": kind.name, **obj})
        return version

    def _note(self, kind: Kind, obj: Json, *, gone: bool = False) -> Json:
        """A watch may bring what is older than the reply to a write of the sandbox's own."""
        objects = self._objects.setdefault(kind.resource, {})
        before = objects.get(_key(obj))
        known = _version(before) if before else 0
        if kind not in _WATCHED or _version(obj) < known or (_version(obj) == known and not gone):
            return obj
        if gone:
            objects.pop(_key(obj), None)
        else:
            objects[_key(obj)] = obj
        for listener in self.listeners:
            listener(Change(_version(obj), kind.resource, before, None if gone else obj))
        return obj


@contextmanager
def _tolerating(path: str) -> Iterator[None]:
    """One object's refusal must not hold up the others."""
    try:
        yield
    except ApiError as error:
        if error.code >= 500:
            raise
        # Whoever came first is reported by a watch, and that starts another pass.
        if error.code not in (404, 409):
            logging.warning("kube-apiserver refused a write to %s: %s", path, error)


def _essence(value: Any) -> Any:
    """Without the empty values that the server adds to an object or drops from it."""
    if isinstance(value, dict):
        pairs = ((key, _essence(inner)) for key, inner in value.items())
        return {key: inner for key, inner in pairs if inner not in (None, "", {}, [])}
    return [_essence(each) for each in value] if isinstance(value, list) else value


def _path(kind: Kind, namespace: str = "", name: str = "") -> str:
    steps = ["apis" if kind.group else "api", kind.api_version]
    steps += ["namespaces", namespace] if namespace else []
    return "/" + "/".join(filter(None, [*steps, kind.plural, name]))


def _key(obj: Json) -> tuple[str, str]:
    return obj["metadata"].get("namespace", ""), obj["metadata"]["name"]


def _version(obj: Json) -> int:
    return int(obj["metadata"]["resourceVersion"])
