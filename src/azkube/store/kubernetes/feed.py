"""Keeps one kind current in the mirror: a list, then a watch, and a new list after any break."""

import asyncio
import logging
import random
import time
from contextlib import aclosing
from typing import NoReturn

from azkube.api.errors import TransientError, UserError
from azkube.api.kinds import Kind
from azkube.kube.errors import Gone
from azkube.store.kubernetes.api import KubeApi
from azkube.store.kubernetes.bodies import from_server
from azkube.store.kubernetes.mirror import Mirror
from azkube.store.protocol import Json

REFUSED_SECONDS = 30.0
"""How long a refusal may last: an API server that has just started refuses what it will allow."""
_FIRST_RETRY, _LONGEST_RETRY = 0.2, 10.0
# No manifest refers to these, and they are the most numerous, large and dangerous to hold.
_FOREIGN_SECRETS = (
    "helm.sh/release.v1",
    "kubernetes.io/service-account-token",
    "bootstrap.kubernetes.io/token",
)
log = logging.getLogger(__name__)


def is_foreign(body: Json) -> bool:
    return body["kind"] == "Secret" and body.get("type") in _FOREIGN_SECRETS


def fields_of(kind: Kind) -> str | None:
    """The selector that leaves out what `is_foreign`."""
    return ",".join(f"type!={each}" for each in _FOREIGN_SECRETS) if kind.name == "Secret" else None


class Feed:
    def __init__(self, api: KubeApi, kind: Kind, namespace: str | None, mirror: Mirror) -> None:
        self._api, self._kind, self._namespace, self._mirror = api, kind, namespace, mirror
        self._version = ""
        self._listing = asyncio.Lock()
        self._lists_begun = self._last_complete = 0

    async def refresh(self) -> None:
        """Learn all that happened before this call. Callers that wait together share one list."""
        asked, kind = self._lists_begun, self._kind
        async with self._listing:
            if self._last_complete > asked:
                return
            self._lists_begun += 1
            began = self._mirror.version
            items, version = await self._api.listing(
                kind.api_version(), kind.plural, self._namespace, fields=fields_of(kind)
            )
            self._mirror.listed(kind.name, map(from_server, items), int(version), began)
            self._version, self._last_complete = version, self._lists_begun

    async def follow(self) -> NoReturn:
        """Until cancelled, or until the server has kept refusing."""
        is_broken, delay, refused_since = not self._version, _FIRST_RETRY, None
        while True:
            began = time.monotonic()
            try:
                if is_broken:
                    await self.refresh()
                await self._watch()
                is_broken, refused_since = False, None
            except Gone:
                is_broken = True
            except TransientError as error:
                log.debug("watching %s: %s", self._kind.plural, error)
                is_broken, refused_since = True, None
            except UserError:
                is_broken, refused_since = True, refused_since or time.monotonic()
                if time.monotonic() - refused_since >= REFUSED_SECONDS:
                    raise
            has_lasted = time.monotonic() - began > _LONGEST_RETRY
            delay = _FIRST_RETRY if has_lasted else min(delay * 1.5, _LONGEST_RETRY)
            await asyncio.sleep(delay * random.uniform(0.5, 1))

    async def _watch(self) -> None:
        kind = self._kind
        events = self._api.watch(
            kind.api_version(), kind.plural, self._version, self._namespace, fields=fields_of(kind)
        )
        async with aclosing(events):
            async for change, raw in events:
                self._version = raw["metadata"]["resourceVersion"]
                if change != "BOOKMARK":
                    self._mirror.watched(from_server(raw), is_gone=change == "DELETED")
