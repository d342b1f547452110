"""The state as it would be after an apply, and the one transaction that makes it so."""

from azkube.api.paths import dig
from azkube.core.merge import laid_over
from azkube.manifest.load import Manifest
from azkube.operations.references import Bodies, parts_of_clusters
from azkube.operations.topologies import stage_topologies, with_topology
from azkube.runtime.merge import merge
from azkube.runtime.objects import key_of
from azkube.store.protocol import Json, Key, Store


def staged(manifest: Manifest, stored: Bodies) -> dict[Key, Json]:
    wanted = dict(stored)
    for document in manifest.documents:
        key = key_of(document.object)
        omits_replicas = dig(document.written.to_json(), "spec", "replicas") is None
        wanted[key] = laid_over(document.object.to_json(), stored.get(key), omits_replicas)
    if with_topology(wanted, wanted):
        written = {key_of(document.object) for document in manifest.documents}
        parts = parts_of_clusters(wanted)
        stage_topologies((key for key in parts if parts[key] & written), wanted)
    return wanted


async def commit(store: Store, stored: Bodies, wanted: Bodies) -> None:
    async with store.transaction():
        for key, body in wanted.items():
            if body == stored.get(key):
                continue
            # Another command may have written a shared object, such as an identity, meanwhile.
            newest = await store.get(key)
            if newest is None:
                await store.create(body)
            else:
                await store.update(merge(stored.get(key), body, newest))
        for key in stored.keys() - wanted.keys():
            await store.delete(key)
