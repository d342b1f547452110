"""Reconciling an object whose spec and status another system writes."""

from azkube.runtime.objects import Objects
from azkube.store.protocol import Json, Key


class HandsOff(Objects):
    """The same objects, but a save of the one at `key` stores only its metadata."""

    def __init__(self, objects: Objects, key: Key) -> None:
        vars(self).update(vars(objects))
        self._anothers = key

    async def _write(self, base: Json, ours: Json) -> int:
        if Key.of(base) == self._anothers:
            ours = base | {"metadata": ours["metadata"]}
        return await super()._write(base, ours)
