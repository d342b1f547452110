"""On Kubernetes a manager serves many people, so each cluster signs in only as it may."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import NoReturn

from azkube.api.base import Json
from azkube.api.errors import TransientError, UserError
from azkube.provider.access import AzureAccess
from azkube.store.kubernetes.api import KubeApi

_Labels = dict[str, dict[str, str]]
_BETWEEN_WATCHES = 1.0


@asynccontextmanager
async def confined(access: AzureAccess, api: KubeApi) -> AsyncIterator[None]:
    """No fall-back to the manager's credential, and `allowedNamespaces` sees Namespaces' labels."""
    labels: _Labels = {}
    access.serve_tenants()
    access.namespace_labels = labels
    following = asyncio.create_task(_follow(api, labels, await _read(api, labels)))
    try:
        yield
    finally:
        following.cancel()
        await asyncio.wait([following])


async def _read(api: KubeApi, labels: _Labels) -> str:
    found, version = await api.listing("v1", "namespaces")
    labels.clear()
    labels.update(map(_entry, found))
    return version


async def _follow(api: KubeApi, labels: _Labels, version: str) -> NoReturn:
    while True:
        try:
            version = version or await _read(api, labels)
            async with aclosing(api.watch("v1", "namespaces", version)) as events:
                async for event, body in events:
                    version = body["metadata"]["resourceVersion"]
                    if event == "DELETED":
                        labels.pop(body["metadata"]["name"], None)
                    elif event != "BOOKMARK":
                        labels.update([_entry(body)])
        except (UserError, TransientError):
            version = ""  # The store meets the same fault, and reports it.
        await asyncio.sleep(_BETWEEN_WATCHES)


def _entry(namespace: Json) -> tuple[str, dict[str, str]]:
    return namespace["metadata"]["name"], namespace["metadata"].get("labels") or {}
