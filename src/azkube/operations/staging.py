"""The state as it would be after an apply, and the one transaction that makes it so."""

from azkube.api.kinds import from_json
from azkube.api.paths import dig
from azkube.manifest.load import Manifest
from azkube.operations.merge import merged
from azkube.operations.references import Bodies
from azkube.runtime.merge import merge
from azkube.runtime.objects import key_of
from azkube.store.protocol import Json, Key, Store


def staged(manifest: Manifest, stored: Bodies) -> dict[Key, Json]:
    wanted = dict(stored)
    for document in manifest.documents:
        key = key_of(document.object)
        omits_replicas = dig(document.written.to_json(), "spec", "replicas") is None
        wanted[key] = laid_over(document.object.to_json(), stored.get(key), omits_replicas)
    return wanted


def laid_over(body: Json, stored: Json | None, keep_replicas: bool = False) -> Json:
    """`stored` itself, unless something that matters differs."""
    result = from_json(merged(body, stored, keep_replicas=keep_replicas)).to_json()
    return stored if stored is not None and result == from_json(stored).to_json() else result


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
