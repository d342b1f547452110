"""Pausing clusters for a move, and waiting until whoever reconciled them has really stopped."""

import asyncio
import uuid
from collections.abc import Sequence
from dataclasses import replace

from azkube.api.errors import UserError
from azkube.api.labels import BLOCK_MOVE, LEDGER, MANAGED_BY
from azkube.operations.claim import Claim
from azkube.operations.move.copying import bodies_in
from azkube.operations.move.luggage import is_member
from azkube.operations.move.marks import Mark, Phase, edit, marked, was_paused
from azkube.operations.references import Bodies
from azkube.operations.state import condition
from azkube.store.home import Home
from azkube.store.protocol import Json, Key, Store

PATIENCE_SECONDS = 120.0
_BETWEEN_LOOKS = 0.1
_LONGEST_BETWEEN_LOOKS = 2.0


async def pause(store: Store, cluster: Key, to: str) -> Mark:
    """Under a new id each time, so that no earlier copy can pass for this move's."""
    mark = Mark(Phase.LEAVING, uuid.uuid4().hex, to, False)
    body = await edit(store, cluster, lambda b: marked(b, replace(mark, was_paused=was_paused(b))))
    if body is None:
        raise UserError(f"cluster {cluster.name} has just been deleted")
    return replace(mark, was_paused=was_paused(body))


async def until_stopped(
    home: Home, store: Store, claim: Claim, clusters: Sequence[Key], timeout: float | None
) -> dict[Key, Json]:
    """Returns the objects as they then are.

    Either this command has the right to reconcile, or each controller that writes to Azure has
    said `Paused`, which it does only after its last reconcile has been cut short.
    """
    loop, wait = asyncio.get_running_loop(), _BETWEEN_LOOKS
    deadline = loop.time() + (timeout or PATIENCE_SECONDS)
    is_beneath = await home.is_provider_only()
    while True:
        await claim.take_unmanaged()
        is_alone = len(claim.own) == len(claim.clusters)
        bodies = await bodies_in(store)
        awaited = [
            key
            for cluster in clusters
            for key in _members(bodies, cluster)
            if BLOCK_MOVE in _annotations(bodies[key])
            or (_must_answer(bodies[key], is_alone, is_beneath) and not _has_paused(bodies[key]))
        ]
        if not awaited:
            return bodies
        if loop.time() >= deadline:
            is_blocked = BLOCK_MOVE in _annotations(bodies[awaited[0]])
            raise UserError(
                f"the controllers in {home.name} have not stopped",
                cause=f"{awaited[0]} has the annotation {BLOCK_MOVE}"
                if is_blocked
                else f"{awaited[0]} does not yet have the condition Paused",
                state="nothing was moved",
                fix="see that the manager there is healthy, or give a longer --timeout",
                reason="NotStopped",
            )
        await asyncio.sleep(wait)
        wait = min(wait * 1.5, _LONGEST_BETWEEN_LOOKS)


def _members(bodies: Bodies, cluster: Key) -> list[Key]:
    return [key for key, body in bodies.items() if is_member(body, cluster)]


def _must_answer(body: Json, is_alone: bool, is_beneath: bool) -> bool:
    if body["kind"] == "Cluster":
        return is_beneath or not is_alone
    if is_beneath and body["kind"] == "AzureCluster" and MANAGED_BY in _annotations(body):
        return False  # Its status is another's, so no controller of ours says `Paused` there.
    return not is_alone and LEDGER in _annotations(body) and bool(condition(body, "Ready"))


def _has_paused(body: Json) -> bool:
    paused, generation = condition(body, "Paused"), body["metadata"].get("generation")
    is_current = paused.get("observedGeneration", generation) == generation
    return paused.get("status") == "True" and is_current


def _annotations(body: Json) -> Json:
    return body["metadata"].get("annotations") or {}
