"""How far a move has got, kept in an annotation on the Cluster at each end.

    source:       leaving ---------------> left ------------> (gone)
    destination:           arriving, copy        arrived              (unmarked)

A marked cluster is paused. Each step is one write, and the next run goes on from the marks. The
destination is `arrived` only once the source is `left`, and runs only once the source has gone: so
no order of kills and commands leaves both unpaused. `left` is undone only on the person's word that
the destination is lost, and only while the source says that it is whole, which it stops doing
before the destination is `arrived`.
"""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from enum import StrEnum

from azkube.api.errors import UserError
from azkube.api.labels import CLUSTER_ID, MOVE
from azkube.api.paths import dig
from azkube.operations.amending import with_pause
from azkube.operations.state import annotated
from azkube.store.protocol import Conflict, Json, Key, Missing, Store


class Phase(StrEnum):
    LEAVING = "leaving"
    LEFT = "left"
    ARRIVING = "arriving"
    ARRIVED = "arrived"


@dataclass(frozen=True)
class Mark:
    phase: Phase
    id: str
    other: str
    """The other end, for people."""
    was_paused: bool
    going: list[Key] = field(default_factory=list)
    """When `left`: what is to be removed although it bears no label of the cluster."""
    is_whole: bool = False
    """When `left`: nothing has been removed, and no copy can run. Earlier releases did not say."""


def mark_of(cluster: Json | None) -> Mark | None:
    if cluster is None or (text := dig(cluster, "metadata", "annotations", MOVE)) is None:
        return None
    try:
        said = json.loads(text)
        going = [Key(*each) for each in said["going"]]
        phase, is_whole = Phase(said["phase"]), said.get("is_whole") is True
        return Mark(phase, said["id"], said["other"], said["was_paused"], going, is_whole)
    except (ValueError, KeyError, TypeError):
        raise UserError(
            f"cannot tell how far the move of {Key.of(cluster)} has got",
            cause=f"its annotation {MOVE} is damaged",
            fix="make sure that no other home runs the cluster, then remove the annotation",
        ) from None


def refuse_if_moving(cluster: Json | None) -> None:
    """An edit made now might never reach the copy that goes on."""
    if cluster and (mark := mark_of(cluster)):
        way = "to" if mark.phase in (Phase.LEAVING, Phase.LEFT) else "from"
        name = Key.of(cluster).name
        raise UserError(
            f"cluster {name} is paused by an unfinished move {way} {mark.other}",
            state="nothing was changed",
            fix=way_out(name, mark),
            reason="UnfinishedMove",
        )


def way_out(name: str, mark: Mark) -> str:
    """What a person can do about an unfinished move, at the end that has this mark."""
    again, cancel = "run that move again", f"azkube move {name} --cancel"
    match mark.phase:
        case Phase.LEAVING:
            return f"{again}, or give it up with `{cancel}`"
        case Phase.ARRIVING:
            return f"{again}, or give it up at the source and then use `delete --orphan` here"
        case Phase.ARRIVED:
            return again
    lost = f"{again}; if {mark.other} is lost for good,"
    if mark.is_whole:
        return f"{lost} take the cluster back with `{cancel} --destination-lost`"
    return f"{lost} use `azkube delete {name} --orphan` here, and restore a backup"


def was_paused(cluster: Json) -> bool:
    """By a person, as opposed to by a move."""
    mark = mark_of(cluster)
    return mark.was_paused if mark else bool(dig(cluster, "spec", "paused"))


def cluster_id(cluster: Json) -> str | None:
    id: str | None = dig(cluster, "metadata", "annotations", CLUSTER_ID)
    return id


def marked(cluster: Json, mark: Mark) -> Json:
    return with_pause(annotated(cluster, MOVE, json.dumps(asdict(mark))), True)


def released(cluster: Json) -> Json:
    return with_pause(annotated(cluster, MOVE, None), was_paused(cluster))


async def edit(store: Store, key: Key, change: Callable[[Json], Json]) -> Json | None:
    """Change the newest version of an object. None if it is gone."""
    while (body := await store.get(key)) is not None:
        try:
            return body if (changed := change(body)) == body else await store.update(changed)
        except (Conflict, Missing):
            continue
    return None
