"""A change to one stored object, made again whenever another writer gets in first."""

from collections.abc import Callable
from contextlib import suppress

from azkube.store.protocol import Conflict, Json, Key, Missing, Store


async def change(
    store: Store, key: Key, edit: Callable[[Json], Json], *, if_missing: Json | None = None
) -> None:
    """An object that is not there is left alone, or created as `if_missing`."""
    while True:
        with suppress(Conflict, Missing):
            if (newest := await store.get(key)) is not None:
                await store.update(edit(newest))
            elif if_missing is not None:
                await store.create(if_missing)
            return
