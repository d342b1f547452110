"""`delete --orphan`: forget clusters, and leave everything in Azure as it is.

The objects go in one transaction. No controller ever sees one of them marked for deletion, so
neither a kill nor a running manager can turn this into a real delete. Kubernetes has no
transactions, so there each object is paused before the first one goes.
"""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial

from azkube.api.errors import UserError
from azkube.api.labels import PAUSED
from azkube.operations.admission import read_manifest
from azkube.operations.amending import amend, with_metadata, with_pause
from azkube.operations.audience import Audience
from azkube.operations.references import Bodies, parts_of_clusters
from azkube.operations.session import Session, open_session
from azkube.operations.state import NoSuchCluster, annotated, find_cluster, is_deleting
from azkube.operations.target import Target
from azkube.provider.aso.holding import release_secrets
from azkube.runtime.cache import cluster_key
from azkube.runtime.objects import Objects, key_of
from azkube.store.locks import MANAGER
from azkube.store.protocol import Json, Key, Store

_MANAGER_PATIENCE = 10.0
_BETWEEN_LOOKS = 0.05
_FOR_A_PAUSE = 1.0
"""For a manager to notice it, and stop making objects."""


async def orphan_cluster(
    target: Target, audience: Audience, name: str, namespace: str | None
) -> list[Key]:
    async with open_session(target, audience) as session:
        try:
            cluster = find_cluster(session.bodies.values(), name, namespace)
        except NoSuchCluster as absent:
            audience.note(f"{absent.what}, or it is already forgotten ({absent.cause})")
            return []
        return await _orphan(session, [cluster])


async def orphan_files(target: Target, audience: Audience, files: Sequence[str]) -> list[Key]:
    manifest = read_manifest(files, target.variables)
    manifest.raise_problems()
    keys = (key_of(document.object) for document in manifest.documents)
    clusters = [key for key in keys if key.kind == "Cluster"]
    if not clusters:
        raise UserError(
            "--orphan lets go of whole clusters, and these files hold no Cluster",
            state="nothing was changed",
            fix="give the cluster's name, or its whole manifest",
        )
    async with open_session(target, audience) as session:
        return await _orphan(session, [key for key in clusters if key in session.bodies])


async def _orphan(session: Session, clusters: list[Key]) -> list[Key]:
    await session.lock(clusters, "delete")
    clusters = [key for key in clusters if key in session.bodies]
    if not clusters:
        return []
    for key in clusters:
        _warn(session, key)
    names = ", ".join(f"cluster {key.name}" for key in clusters)
    session.audience.confirm(f"Forget {names}, and leave all of it running in Azure?")
    forgotten = await forget(session.store, clusters)
    await _until_released(session.target, clusters)
    # What a manager stored in the moment before it noticed.
    return sorted(forgotten | await forget(session.store, clusters))


def _warn(session: Session, cluster: Key) -> None:
    body = session.bodies[cluster]
    if is_deleting(body):
        session.audience.note(f"cluster {cluster.name} is partly deleted; the rest will stay")
    if body["spec"].get("controlPlaneRef", {}).get("kind") == "KubeadmControlPlane":
        session.audience.note(
            f"the keys of cluster {cluster.name} are forgotten too, and `apply --adopt` would need "
            "them: to keep them, first make a backup with `azkube move --to-directory`"
        )


async def forget(store: Store, clusters: Collection[Key]) -> set[Key]:
    if not store.is_atomic:
        paused = [await amend(store, key, partial(with_pause, paused=True)) for key in clusters]
        await asyncio.sleep(_FOR_A_PAUSE if any(paused) else 0)
    async with store.transaction():
        bodies = {Key.of(body): body for body in (await store.snapshot())[0]}
        going = _only_theirs(bodies, clusters)
        uids = {bodies[key]["metadata"]["uid"] for key in going}

        def untied(body: Json) -> Json:
            owners = [owner for owner in _owners(body) if owner.get("uid") not in uids]
            body = with_metadata(body, ownerReferences=owners)
            return annotated(body, PAUSED, "") if Key.of(body) in going else body

        # Cut every tie first, so that the store's garbage collection has nothing to start on.
        for key, body in bodies.items():
            if key in going or _owners(untied(body)) != _owners(body):
                await amend(store, key, untied)
        # What only references lead to goes first and the Cluster last, for a second run to find.
        for key in sorted(going, key=lambda k: (k in clusters, bool(cluster_key(bodies[k])), k)):
            while await amend(store, key, partial(with_metadata, finalizers=[])):
                if await store.delete(key) is None:
                    break
    for namespace in {key.namespace for key in going if key.kind == "AzureASOManagedCluster"}:
        await release_secrets(await Objects.open(store), namespace)
    return going


def _only_theirs(bodies: Bodies, clusters: Collection[Key]) -> set[Key]:
    parts = parts_of_clusters(bodies)
    going = {key for cluster in clusters for key in parts.get(cluster, ())}
    for key, body in bodies.items():
        if (owner := cluster_key(body)) and Key("Cluster", *owner) in clusters:
            going.add(key)
    return going - {key for other in parts if other not in clusters for key in parts[other]}


def _owners(body: Json) -> list[Json]:
    owners: list[Json] = body["metadata"].get("ownerReferences", [])
    return owners


async def _until_released(target: Target, clusters: Collection[Key]) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(_MANAGER_PATIENCE):
            for key in clusters:
                lock = target.home.cluster_lock(key.namespace, key.name)
                while (holder := await lock.holder()) and holder.command == MANAGER:
                    await asyncio.sleep(_BETWEEN_LOOKS)
