"""Runs the engine for a stored object, whose annotation is the ledger and whose status tells."""

import asyncio
import pickle
import zlib
from dataclasses import dataclass

from azkube.api import labels
from azkube.api.base import Object
from azkube.arm.ledger import Ledger
from azkube.arm.resource import Converged, Destroyed, Owner, Progress, Resource
from azkube.arm.session import Azure
from azkube.runtime.controller import Context

_REASONS = {"create": "Creating", "update": "Updating", "replace": "Updating", "delete": "Deleting"}


def stored_ledger(obj: Object) -> Ledger:
    """A copy that is not saved."""
    return Ledger(obj.metadata.annotations.get(labels.LEDGER))


class Work:
    def __init__(self, obj: Object, ctx: Context, azure: Azure, owner: Owner) -> None:
        self.azure = azure
        self.owner = owner
        self.ledger = Ledger(obj.metadata.annotations.get(labels.LEDGER), self._save)
        self._obj = obj
        self._ctx = ctx
        # Of two saves at once, the older could land last and take the ledger back.
        self._saving = asyncio.Lock()

    async def converge(self, resources: list[Resource]) -> Converged:
        return await self.azure.engine.converge(resources, self.ledger, self.owner, self._report)

    async def destroy(self, resources: list[Resource]) -> Destroyed:
        return await self.azure.engine.destroy(resources, self.ledger, self.owner, self._report)

    async def _save(self, text: str) -> None:
        async with self._saving:
            self._obj.metadata.annotations[labels.LEDGER] = text
            await self._ctx.objects.save(self._obj)

    async def _report(self, progress: Progress) -> None:
        if progress.summary:
            async with self._saving:
                await self._ctx.report(self._obj, _REASONS[progress.action], progress.summary)


@dataclass(frozen=True)
class _Result:
    asker: tuple[Azure, Owner]
    at: float
    packed: bytes
    """What was asked and found. As objects, these would be half of a fleet's memory."""


class Recent:
    """Spares Azure the reconciles that a neighbour's change brings and that ask for nothing new."""

    def __init__(self) -> None:
        self._results: dict[str | None, _Result] = {}

    async def converge(
        self, obj: Object, ctx: Context, work: Work, resources: list[Resource]
    ) -> Converged:
        asker, now = (work.azure, work.owner), ctx.clock.monotonic()
        last, asked = self._results.pop(obj.metadata.uid, None), None
        converged: Converged
        if last and last.asker == asker and last.at > ctx.drift_known_after:
            asked, converged = pickle.loads(zlib.decompress(last.packed))
        if last is None or asked != resources:
            converged = await work.converge(resources)
            last = _Result(asker, now, zlib.compress(pickle.dumps((resources, converged)), 1))
        # What was dropped but is still in use may be free to go once a neighbour has gone.
        if work.ledger.entries.keys() <= {each.id for each in resources}:
            self._results[obj.metadata.uid] = last
        return converged

    def forget(self, obj: Object) -> None:
        self._results.pop(obj.metadata.uid, None)
