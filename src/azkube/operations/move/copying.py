"""Putting a paused cluster's objects into a store, and taking them out past all finalizers."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial

from pydantic import ValidationError

from azkube.api.kinds import from_json
from azkube.api.labels import CREATED
from azkube.operations.move.luggage import Luggage, is_member, owner_key, owners, owners_first
from azkube.operations.move.marks import Mark, Phase, edit, mark_of, marked
from azkube.operations.references import Bodies
from azkube.operations.state import is_deleting
from azkube.store.protocol import Conflict, Json, Key, Store

_KEPT_METADATA = ("name", "namespace", "labels", "annotations", "finalizers")


async def bodies_in(store: Store) -> dict[Key, Json]:
    return {Key.of(body): body for body in (await store.snapshot())[0]}


def says_the_same(one: Json, other: Json) -> bool:
    return _content(one) == _content(other)


async def copy(store: Store, cluster: Key, objects: Bodies, mark: Mark) -> None:
    """The Cluster comes first, paused, which keeps a manager there off all that follows."""
    there = await bodies_in(store)
    if (earlier := mark_of(there.get(cluster))) and earlier.phase is Phase.ARRIVING:
        own = Luggage(there).only_of(cluster)
        await remove(store, cluster, {key for key in own if is_member(there[key], cluster)})
        there = await bodies_in(store)
    uids = {key: body["metadata"]["uid"] for key, body in there.items()}
    rest = [key for key in owners_first(objects) if key != cluster]
    # An add-on's definition comes last, or its controller would make releases of its own.
    definitions = [key for key in rest if key.kind in ("HelmChartProxy", "ClusterResourceSet")]
    order = [cluster, *(key for key in rest if key not in definitions), *definitions]
    for key in order:
        if key not in there:
            body = marked(objects[key], mark) if key == cluster else objects[key]
            uids[key] = await create_copy(store, body, uids)
    for key in order:
        # What was there with no owner stays so: it must not vanish with the cluster.
        if owners(objects[key]) and (key not in there or owners(there[key])):
            await edit(store, key, partial(_owned_as, objects[key], uids))
        if key not in there and is_deleting(objects[key]):
            await store.delete(key)  # Its finalizers hold it until the cluster is unpaused.


async def commit(store: Store, cluster: Key, mark: Mark, bodies: Bodies, going: set[Key]) -> None:
    """From here on the move is finished, unless its destination is lost."""
    loose = sorted(key for key in going if not is_member(bodies[key], cluster))
    left = replace(mark, phase=Phase.LEFT, going=loose, is_whole=True)
    await edit(store, cluster, lambda body: marked(body, left))


async def remove(store: Store, cluster: Key, going: Collection[Key]) -> None:
    """The Cluster goes last: until then its pause keeps every finalizer of a member from running.

    Each object loses its finalizers before it is deleted, and its dependents go before it does.
    """
    bodies = await bodies_in(store)
    for key, body in bodies.items():
        if key not in going and any(owner in going for owner in owners(body)):
            await edit(store, key, partial(_disowned, going))
    present = {key: bodies[key] for key in going if key in bodies and key != cluster}
    order = owners_first(present)[::-1]
    order.sort(key=lambda key: not is_member(present[key], cluster))
    for key in order:
        await _drop(store, key)
    # What an add-on's controller made in the meantime would be left with no pause over it.
    for key, body in (await bodies_in(store)).items():
        if key not in bodies and is_member(body, cluster):
            await _drop(store, key)
    await _drop(store, cluster)


async def _drop(store: Store, key: Key) -> None:
    # A shared object is not paused, so its controller may put a finalizer back.
    while await edit(store, key, _without_finalizers) and await store.delete(key):
        pass


async def create_copy(store: Store, body: Json, uids: dict[Key, str]) -> str:
    key, old = Key.of(body), body["metadata"]
    metadata = {name: old[name] for name in _KEPT_METADATA if old.get(name)}
    if born := old.get("creationTimestamp"):
        metadata["annotations"] = {CREATED: born, **metadata.get("annotations", {})}
    fresh = _owned_as(body, uids, body | {"metadata": metadata})
    try:
        stored = await store.create(fresh)
    except Conflict:  # A controller there was quicker, and knows less than the source did.
        stored = await edit(store, key, partial(_overwritten, fresh)) or await store.create(fresh)
    if "status" in body:
        await edit(store, key, lambda now: now | {"status": _status(body, now)})
    return str(stored["metadata"]["uid"])


def _overwritten(fresh: Json, stored: Json) -> Json:
    return fresh | {"metadata": stored["metadata"] | fresh["metadata"]}


def _owned_as(original: Json, uids: dict[Key, str], stored: Json) -> Json:
    """With the original's owners, under their new uids. One that did not come along is dropped."""
    own = list(stored["metadata"].get("ownerReferences") or [])
    for reference in original["metadata"].get("ownerReferences") or []:
        uid = uids.get(owner_key(original, reference))
        if uid and all(each["uid"] != uid for each in own):
            is_second = reference.get("controller") and any(each.get("controller") for each in own)
            own.append(reference | {"uid": uid} | ({"controller": False} if is_second else {}))
    return _with_metadata(stored, "ownerReferences", own)


def _disowned(going: Collection[Key], body: Json) -> Json:
    references = body["metadata"].get("ownerReferences") or []
    kept = [each for each in references if owner_key(body, each) not in going]
    return _with_metadata(body, "ownerReferences", kept)


def _without_finalizers(body: Json) -> Json:
    return _with_metadata(body, "finalizers", [])


def _with_metadata(body: Json, name: str, items: list[Json]) -> Json:
    others = {key: value for key, value in body["metadata"].items() if key != name}
    return body | {"metadata": others | ({name: items} if items else {})}


def _status(original: Json, stored: Json) -> Json:
    """Generations start again, and what was current or outdated must stay so."""
    before, now = original["metadata"].get("generation"), stored["metadata"].get("generation", 1)

    def rebased(found: Json, outdated: Json) -> Json:
        if "observedGeneration" not in found:
            return found
        rest = {key: value for key, value in found.items() if key != "observedGeneration"}
        is_current = found["observedGeneration"] == before
        return rest | ({"observedGeneration": now} if is_current else outdated)

    status = rebased(original["status"], {})
    if conditions := status.get("conditions"):
        status = status | {
            "conditions": [rebased(c, {"observedGeneration": 0}) for c in conditions]
        }
    return status


def _content(body: Json) -> Json:
    if body["kind"] == "Secret":  # Kubernetes fills in a type, and SQLite does not.
        return {"type": body.get("type") or "Opaque", "data": body.get("data") or {}}
    with suppress(ValidationError, KeyError):
        body = from_json(body).to_json()
    return {key: value for key, value in body.items() if key not in ("metadata", "status")}
