"""From upstream's objects to azkube's stored state, safe to kill and to begin again."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

from azkube.api import labels
from azkube.api.cluster import Cluster
from azkube.api.kinds import model_for
from azkube.check.findings import CheckFailed, Finding
from azkube.core.succession import recognise, recognise_releases
from azkube.manifest.load import Manifest, load_objects
from azkube.operations.move.copying import bodies_in, create_copy
from azkube.operations.move.luggage import owners_first
from azkube.operations.move.marks import edit
from azkube.operations.proposal import require_keys
from azkube.operations.references import Bodies
from azkube.operations.state import annotated
from azkube.operations.takeover.sources import is_known, is_refused
from azkube.operations.takeover.translation import refuse_unsettled, topology_names, translated
from azkube.runtime.merge import merge
from azkube.runtime.objects import Objects
from azkube.runtime.reading import read
from azkube.store.protocol import Json, Key, Store

ARRIVING = "arriving:"
"""Begins `TAKEN_OVER` until all of the cluster's objects are stored."""


@dataclass(frozen=True)
class Conversion:
    clusters: list[Key]
    raw: Bodies
    manifest: Manifest
    bodies: dict[Key, Json]
    in_place: bool
    notes: list[str]


async def convert(raw: Bodies, clusters: Collection[Key], *, in_place: bool) -> Conversion:
    refuse_unsettled(raw, clusters)
    manifest = load_objects(body for body in raw.values() if is_known(body) or is_refused(body))
    if manifest.problems:
        raise CheckFailed([Finding.of(each, "error") for each in manifest.problems])
    bodies = translated(manifest, raw, in_place=in_place)
    for key in clusters:
        require_keys(key, bodies)
        body = annotated(bodies[key], labels.TAKEN_OVER, bodies[key]["metadata"]["uid"])
        if body["spec"].get("topology"):
            body = annotated(body, labels.TOPOLOGY_NAMES, json.dumps(topology_names(key, bodies)))
        bodies[key] = annotated(body, labels.ADOPT, "true")
    # All of them, whichever cluster's label they bear: what is stored is read back from here.
    models = (read(model_for(key.kind), body) for key, body in bodies.items())
    async with Objects.scratch(models) as scratch:
        notes = []
        for cluster in (Cluster.from_json(bodies[key]) for key in clusters):
            await recognise(cluster, scratch)
            notes += await recognise_releases(cluster, scratch)
        bodies = dict(scratch.cache.bodies)
    return Conversion(sorted(clusters), raw, manifest, bodies, in_place, notes)


async def store_conversion(store: Store, conversion: Conversion) -> None:
    """Controllers keep off a cluster until its own object has been written, which comes last."""
    bodies, clusters = conversion.bodies, conversion.clusters
    rest = [key for key in owners_first(bodies) if key not in clusters]
    # An add-on's definition comes late, or its controller would make releases of its own.
    late = [key for key in rest if key.kind in ("HelmChartProxy", "ClusterResourceSet")]
    async with store.transaction():
        if conversion.in_place:
            for key in (*rest, *clusters):
                await edit(store, key, partial(_rewritten, conversion.raw[key], bodies[key]))
            return
        uids = {key: body["metadata"]["uid"] for key, body in (await bodies_in(store)).items()}
        for key in (*clusters, *(each for each in rest if each not in late), *late):
            if key not in uids:
                body = _held(bodies[key]) if key in clusters else bodies[key]
                uids[key] = await create_copy(store, body, uids)
        for key in rest:
            await edit(store, key, partial(_with_owners, bodies[key], uids))
            if status := bodies[key].get("status"):  # A kill may have come between the two writes.
                await edit(store, key, partial(_with_status, status))
        for key in clusters:
            await edit(store, key, partial(_released, bodies[key]))


def _rewritten(raw: Json, body: Json, stored: Json) -> Json:
    """Owners stay as they are: in place, those of other kinds are still there."""
    changed = {name: body["metadata"].get(name) for name in ("labels", "annotations", "finalizers")}
    metadata = {name: value for name, value in (raw["metadata"] | changed).items() if value}
    ours = raw | {"metadata": metadata}
    if "spec" in body:  # Revisions are hashes of specs with our defaults.
        ours |= {"spec": body["spec"]}
    merged: Json = merge(raw, ours, stored)
    has_status = "status" in stored or "status" in body
    return merged | {"status": body.get("status", {})} if has_status else merged


def _with_owners(body: Json, uids: dict[Key, str], stored: Json) -> Json:
    """For what was made before an owner of it. What was here with no owner stays so."""
    given, held = (each["metadata"].get("ownerReferences", []) for each in (body, stored))
    if not held and body["kind"] not in ("HelmReleaseProxy", "ClusterResourceSetBinding"):
        return stored
    namespace, known = Key.of(body).namespace, {each["uid"] for each in held}
    wanted = (each | {"uid": uids[Key(each["kind"], namespace, each["name"])]} for each in given)
    if added := [each for each in wanted if each["uid"] not in known]:
        return stored | {"metadata": stored["metadata"] | {"ownerReferences": [*held, *added]}}
    return stored


def _with_status(status: Json, stored: Json) -> Json:
    return stored | {"status": status | stored.get("status", {})}


def _held(cluster: Json) -> Json:
    marked = annotated(cluster, labels.TAKEN_OVER, ARRIVING + cluster["metadata"]["uid"])
    return marked | {"spec": cluster["spec"] | {"paused": True}}


def _released(cluster: Json, stored: Json) -> Json:
    marked = annotated(stored, labels.TAKEN_OVER, cluster["metadata"]["uid"])
    return marked | {"spec": cluster["spec"]} | {k: cluster[k] for k in ("status",) if k in cluster}
