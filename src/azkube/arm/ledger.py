"""The stored record of what we made in Azure, what we last set, and what is in flight.

It is written before Azure is called, so a process that dies leaves enough for the next one.
It holds no secret: write-only values are hashed before they get here.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass, field

from azkube.arm.errors import ArmError
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Json

Save = Callable[[str], Awaitable[None]]


@dataclass
class Entry:
    needs: list[str] = field(default_factory=list)
    """What must outlive it, kept so that a resource dropped from the spec goes in order."""
    applied: Json | None = None
    """The body that we last set. None until Azure has been seen to hold the resource."""
    intent: Json | None = None
    """The body of a write that may or may not have reached Azure."""
    operation: Json | None = None
    """Where to poll for the outcome of a write that Azure has accepted."""
    stamp: str | None = None
    """Azure's unique id of this incarnation, which tells it from a later one of the same name."""
    implicit: bool = False
    granted_elsewhere: bool = False
    """A role assignment that already existed under another name, which is not ours."""

    @property
    def may_be_new(self) -> bool:
        """Whether a write may have made the resource since Azure last showed it, or did not."""
        return bool(self.intent or (self.operation and not self.stamp))


_BLANK = asdict(Entry())


class Ledger:
    """The entries of one owning object. `save` is given the whole new text to store."""

    def __init__(self, text: str | None = None, save: Save | None = None) -> None:
        self.entries: dict[ResourceId, Entry] = _parse(text) if text else {}
        self._save = save
        self._saved = text
        self._saving = asyncio.Lock()

    def __bool__(self) -> bool:
        """False if nothing was ever created, or all of it is gone."""
        return bool(self.entries)

    def to_text(self) -> str:
        resources = {
            str(id): {key: value for key, value in vars(entry).items() if value != _BLANK[key]}
            for id, entry in self.entries.items()
        }
        return json.dumps({"resources": resources}, separators=(",", ":"), sort_keys=True)

    async def flush(self) -> None:
        """Store the entries if they changed. Callers that wait together share one write."""
        async with self._saving:
            text = self.to_text()
            # Another release may have written the same entries in other words.
            if self._save and text != self._saved and text != Ledger(self._saved).to_text():
                await self._save(text)
                self._saved = text


def _parse(text: str) -> dict[ResourceId, Entry]:
    try:
        return {
            ResourceId(id): Entry(**{key: value for key, value in entry.items() if key in _BLANK})
            for id, entry in json.loads(text)["resources"].items()
        }
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ArmError(
            "the stored record of what was created in Azure is damaged",
            fix="restore it from a backup, or remove it: tagged resources are found again",
        ) from error
