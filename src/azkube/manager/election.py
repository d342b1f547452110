"""Which replica leads: the holder of its shard's Lease, while no overlapping shard has a leader."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from azkube.api.errors import TransientError, UserError
from azkube.manager.journal import Journal
from azkube.manager.shard import Shard
from azkube.store.kubernetes.api import KubeApi
from azkube.store.kubernetes.lease import LEASE_LABEL, LEASES, Lease
from azkube.store.kubernetes.liveness import Witness
from azkube.store.locks import MANAGER

_LABELS = {LEASE_LABEL: MANAGER}


class NotLeading(Exception):
    """Stops a write. No controller takes it for a reason to try again."""


@dataclass(frozen=True)
class Terms:
    lease_seconds: int = 15
    retry_seconds: float = 2.0


class Election:
    def __init__(
        self, api: KubeApi, namespace: str, shard: Shard, terms: Terms, journal: Journal
    ) -> None:
        self._api = api
        self._namespace = namespace
        self._shard = shard
        self._terms = terms
        self._journal = journal
        self._lost = asyncio.Event()
        self._why = ""
        self._told = ""
        self._witness = Witness()
        self._lease = self._new_lease()

    def guard(self) -> None:
        """Raises unless a write may be made now. After a pause it runs ahead of any timer."""
        if self._lost.is_set() or not self._lease.is_held:
            self._lose("it was not renewed in time")
            raise NotLeading

    async def term(self, lead: Callable[[], Awaitable[None]]) -> None:
        """Wait to be elected, and run `lead` until the Lease is lost. Free it only after that."""
        self._lease, self._lost = self._new_lease(), asyncio.Event()
        try:
            await self._win()
            self._tell(
                "info", f"leading, with the Lease {self._namespace}/{self._shard.lease_name}"
            )
            await self._until_lost(lead)
            self._tell("error", f"no longer leading, as the Lease is lost: {self._why}")
        finally:
            await self._lease.release()

    async def _until_lost(self, lead: Callable[[], Awaitable[None]]) -> None:
        work, loss = asyncio.ensure_future(lead()), asyncio.ensure_future(self._lost.wait())
        try:
            await asyncio.wait([work, loss], return_when=asyncio.FIRST_COMPLETED)
        finally:
            loss.cancel()
            work.cancel()
            await asyncio.wait([work])
        # Once the Lease is lost, a failure is only that of a write that was stopped.
        if not work.cancelled() and (failure := work.exception()) and not self._lost.is_set():
            raise failure

    async def _win(self) -> None:
        while True:
            try:
                if await self._stand():
                    return
            except (UserError, TransientError) as error:
                self._tell("error", f"cannot stand for election: {error}")
            await asyncio.sleep(self._terms.retry_seconds * random.uniform(1, 1.2))

    async def _stand(self) -> bool:
        if not (rival := await self._rival()):
            if not await self._lease.try_acquire():
                self._tell("info", "standing by, as another replica leads")
                return False
            # Two that overlap may have looked at the same moment.
            if not (rival := await self._rival()):
                return True
        await self._lease.release()
        self._tell(
            "error",
            f"standing by, as the manager with the Lease {rival} may have the same clusters; "
            "give each manager its own --namespace or --watch-filter",
        )
        return False

    async def _rival(self) -> str | None:
        leases = await self._api.list(*LEASES, self._namespace, _LABELS)
        rivals = []
        for lease in leases:
            name: str = lease["metadata"]["name"]
            is_other = name != self._shard.lease_name
            # Not by its time of renewal: a rival whose clock is behind ours would seem dead.
            if is_other and self._shard.overlaps(Shard.of(lease)) and self._witness.may_live(lease):
                rivals.append(name)
        return min(rivals, default=None)

    def _new_lease(self) -> Lease:
        return Lease(
            self._api,
            self._namespace,
            self._shard.lease_name,
            command=MANAGER,
            labels=_LABELS,
            annotations=self._shard.annotations,
            seconds=self._terms.lease_seconds,
            on_loss=self._lose,
        )

    def _lose(self, why: str) -> None:
        if not self._lost.is_set():
            self._why = why
            self._lost.set()

    def _tell(self, level: str, text: str) -> None:
        if text != self._told:
            self._told = text
            self._journal.say(level, text)
