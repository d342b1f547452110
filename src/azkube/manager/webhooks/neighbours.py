"""The stored objects without which a topology, a class or a class's template cannot be judged."""

import asyncio
from contextlib import suppress

from azkube.api import labels
from azkube.api.base import Json
from azkube.api.kinds import find_kind
from azkube.api.paths import dig
from azkube.manager.webhooks.bodies import modelled
from azkube.operations.references import references
from azkube.store.kubernetes.api import KubeApi, NotFound, NotServed
from azkube.store.protocol import Key

_GROUPS = ("MachineDeployment", "MachinePool", "MachineHealthCheck")
_AT_ONCE = 8
"""Few enough to leave the connection free for the Lease."""


async def classes_of(api: KubeApi, template: Json) -> dict[Key, Json]:
    own = Key.of(template)
    classes = await _listed(api, "ClusterClass", own.namespace)
    return {Key.of(each): each for each in classes if _names(each, own)}


async def neighbours(api: KubeApi, hub: Json) -> dict[Key, Json]:
    """Empty for any other object, whose verdict therefore never depends on the order of arrival."""
    own = Key.of(hub)
    found = await classes_of(api, hub) if own.kind.endswith("Template") else {}
    if owners := [own] if own.kind == "ClusterClass" else list(found):
        listed = await _listed(api, "Cluster")
        clusters = [each for each in listed if any(_names(each, key) for key in owners)]
        found |= {Key.of(each): each for each in clusters}
    elif own.kind == "Cluster" and dig(hub, "spec", "topology"):
        clusters = [hub]
    else:
        return {}
    found |= await _groups(api, [Key.of(each) for each in clusters])
    pending, asked, turns = [hub, *found.values()], {own, *found}, asyncio.Semaphore(_AT_ONCE)

    async def fetch(key: Key) -> Json | None:
        async with turns:
            return await _fetched(api, key)

    while keys := sorted({key for body in pending for _, key in references(body)} - asked):
        asked.update(keys)
        pending = list(filter(None, await asyncio.gather(*map(fetch, keys))))
        found |= {Key.of(each): each for each in pending}
    return found


async def _groups(api: KubeApi, clusters: list[Key]) -> dict[Key, Json]:
    """One list of each kind, however many clusters there are."""
    namespaces, owners = {key.namespace for key in clusters}, {key[1:] for key in clusters}
    namespace = clusters[0].namespace if len(namespaces) == 1 else None
    selector = {labels.CLUSTER_NAME: clusters[0].name} if len(clusters) == 1 else None
    return {
        Key.of(each): each
        for kind in (_GROUPS if clusters else ())
        for each in await _listed(api, kind, namespace, selector)
        if (Key.of(each).namespace, dig(each, "metadata", "labels", labels.CLUSTER_NAME)) in owners
    }


def _names(body: Json, key: Key) -> bool:
    return any(each == key for _, each in references(body))


async def _fetched(api: KubeApi, key: Key) -> Json | None:
    """No Secret: what a message said of one would reach a person who may not read it."""
    kind = find_kind(key.kind)
    if kind is None or not kind.group or kind.name == "AzureClusterIdentity":
        return None
    with suppress(NotServed, NotFound, ValueError):
        body = await api.get(kind.api_version(), kind.plural, key.name, key.namespace)
        return modelled(body).to_json() if body else None
    return None


async def _listed(
    api: KubeApi, name: str, namespace: str | None = None, selector: dict[str, str] | None = None
) -> list[Json]:
    kind, readable = find_kind(name), []
    assert kind
    with suppress(NotServed):
        for body in await api.list(kind.api_version(), kind.plural, namespace, selector):
            with suppress(ValueError):
                readable.append(modelled(body).to_json())
    return readable
