"""Changing a stored object that others may be writing too."""

from collections.abc import Callable
from contextlib import suppress

from azkube.store.protocol import Conflict, Json, Key, Missing, Store


async def amend(store: Store, key: Key, change: Callable[[Json], Json]) -> Json | None:
    """Store `change` of its newest version. None if it is gone."""
    while (newest := await store.get(key)) is not None:
        with suppress(Conflict, Missing):
            return await store.update(change(newest))
    return None


def with_metadata(body: Json, **metadata: object) -> Json:
    return body | {"metadata": body["metadata"] | metadata}


def with_pause(cluster: Json, paused: bool) -> Json:
    spec = {key: value for key, value in cluster.get("spec", {}).items() if key != "paused"}
    return cluster | {"spec": spec | ({"paused": True} if paused else {})}
