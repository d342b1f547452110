"""Giving up, at its source, a move or a backup that was cut short."""

from functools import partial

from azkube.api.errors import UserError
from azkube.operations.audience import Audience
from azkube.operations.move.handover import Asked, holding, look_into
from azkube.operations.move.marks import Phase, edit, mark_of, released, way_out
from azkube.operations.move.planning import chosen
from azkube.operations.target import Target
from azkube.store.protocol import Json, Key


async def cancel_moves(
    target: Target, audience: Audience, asked: Asked, *, is_lost: bool = False
) -> list[Key]:
    """`is_lost` is the person's word that no destination will ever run these clusters."""
    bodies = await look_into(target.home)
    keys = chosen(bodies.values(), asked.names, asked.namespace)
    marks = {key: mark for key in keys if (mark := mark_of(bodies[key]))}
    for key in marks:
        _given_up(bodies[key], is_lost)
    for key, mark in marks.items():
        if mark.phase is Phase.LEFT:
            audience.note(
                f"{mark.other} has a paused copy of cluster {key.name}. If that home comes back, "
                f"forget the copy there with `delete {key.name} --orphan`, and never "
                "unpause it: two homes would undo each other's work"
            )
    if marks and not asked.dry_run:
        audience.confirm(f"Give up the move of {', '.join(key.name for key in marks)}?")
        async with holding(target.home, list(marks)) as source:
            for key in marks:
                await edit(source.store, key, partial(_given_up, is_lost=is_lost))
    return list(marks)


def _given_up(cluster: Json, is_lost: bool) -> Json:
    mark, name = mark_of(cluster), Key.of(cluster).name
    if mark is None or mark.phase is Phase.LEAVING or (mark.is_whole and is_lost):
        return released(cluster)
    cause = f"this is its destination, and {mark.other} its source"
    if mark.phase is Phase.LEFT:
        cause = f"it has been handed over to {mark.other}"
        cause += "" if mark.is_whole else ", and only part of it may be left here"
    raise UserError(
        f"the move of cluster {name} cannot be given up at this end",
        cause=cause,
        state="nothing was changed",
        fix=way_out(name, mark),
    )
