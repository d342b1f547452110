"""The state as it would be after an apply, and the one transaction that makes it so."""

from contextlib import suppress
from functools import partial

from azkube.api.kinds import from_json, model_for
from azkube.api.paths import dig
from azkube.core.merge import as_applied_too, laid_over
from azkube.manifest.load import Manifest
from azkube.operations.amending import amend, with_pause
from azkube.operations.references import Bodies, parts_of_clusters
from azkube.operations.state import annotated, is_paused
from azkube.operations.topologies import stage_topologies, with_topology
from azkube.runtime.merge import merge
from azkube.runtime.objects import key_of
from azkube.store.protocol import Conflict, Json, Key, Store

_MID_APPLY = "azkube.io/paused-while-applying"
_COPIED = ("labels", "annotations")
_LAST = ("KubeadmControlPlane", "MachinePool", "MachineDeployment", "Cluster")


def staged(manifest: Manifest, stored: Bodies, by_kubectl: Bodies | None = None) -> dict[Key, Json]:
    """`by_kubectl` has objects as `kubectl apply` last sent them."""
    wanted = dict(stored)
    written = {key_of(document.object) for document in manifest.documents}
    for key, body in stored.items():
        is_held = key.kind == "Cluster" and dig(body, "metadata", "annotations", _MID_APPLY)
        if is_held and parts_of_clusters(stored)[key] & written:  # That apply was killed.
            wanted[key] = _let_go(body)
    before = dict(wanted)
    for document in manifest.documents:
        key = key_of(document.object)
        omits_replicas = dig(document.written.to_json(), "spec", "replicas") is None
        body = document.object.to_json()
        wanted[key] = laid_over(body, before.get(key), omits_replicas)
        if key in before and (sent := _in_hub(key, (by_kubectl or {}).get(key))):
            both = laid_over(body, as_applied_too(before[key], sent), omits_replicas)
            wanted[key] = wanted[key] if both == from_json(wanted[key]).to_json() else both
    if with_topology(wanted, wanted):
        parts = parts_of_clusters(wanted)
        stage_topologies((key for key in parts if parts[key] & written), wanted)
    return wanted


def _in_hub(key: Key, sent: Json | None) -> Json | None:
    with suppress(ValueError, KeyError, TypeError, AttributeError):  # Anybody can write there.
        if sent:
            from azkube.api.round_trip import convert

            model = model_for(key.kind)
            hub = convert({k: v for k, v in sent.items() if k != "status"}, model.api_version())
            metadata = {name: sent["metadata"].get(name) or {} for name in _COPIED}
            place = {"name": key.name, "namespace": key.namespace}
            return model.from_json(hub | {"metadata": metadata | place}).to_json()
    return None


async def commit(store: Store, stored: Bodies, wanted: Bodies) -> None:
    changed = {key: body for key, body in wanted.items() if body != stored.get(key)}
    held = [] if store.is_atomic else _edited_in_several_places(stored, wanted, changed)
    async with store.transaction():
        for key in held:
            await amend(store, key, _held_back)
        for key in changed if store.is_atomic else sorted(changed, key=_rank):
            # Another command may have written a shared object, such as an identity, meanwhile.
            laid = partial(merge, stored.get(key), changed[key])
            while await amend(store, key, laid) is None:
                with suppress(Conflict):
                    await store.create(changed[key])
                    break
        for key in stored.keys() - wanted.keys():
            await store.delete(key)
        for key in held:
            await amend(
                store, key, partial(_let_go, paused=bool(dig(wanted[key], "spec", "paused")))
            )


def _rank(key: Key) -> int:
    """What is referred to comes first. Nothing happens to a new cluster until its Cluster is in."""
    return _LAST.index(key.kind) if key.kind in _LAST else -1


def _edited_in_several_places(stored: Bodies, wanted: Bodies, changed: Bodies) -> list[Key]:
    """A manager that acted between two such edits would roll the machines twice."""
    edited = {
        key
        for key, body in changed.items()
        if key in stored and body.get("spec") != stored[key].get("spec")
    }
    parts = parts_of_clusters(wanted) if len(edited) > 1 else {}
    return [
        cluster
        for cluster, members in parts.items()
        if cluster in stored and len(members & edited) > 1 and not is_paused(stored[cluster])
    ]


def _held_back(cluster: Json) -> Json:
    return annotated(with_pause(cluster, True), _MID_APPLY, "true")


def _let_go(cluster: Json, paused: bool = False) -> Json:
    return annotated(with_pause(cluster, paused), _MID_APPLY, None)
