"""What the steps of one engine call share: whose things are whose, locks, and progress."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, MutableMapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Literal

from azkube.arm import kinds
from azkube.arm.backoff import Backoff, OnWait
from azkube.arm.channel import Reply
from azkube.arm.client import Client, Operation, is_missing
from azkube.arm.errors import ArmError, AzureError
from azkube.arm.ids import SUBSCRIPTION_TYPE, ResourceId
from azkube.arm.inventory import Inventory
from azkube.arm.ledger import Entry, Ledger
from azkube.arm.resource import Action, Json, Owner, Progress, Resource

OnProgress = Callable[[Progress], Awaitable[None]]
_LAGGING_POLLS = 6
_DOING = {"create": "creating", "update": "updating", "replace": "replacing", "delete": "deleting"}


class Standing(Enum):
    OURS = auto()
    RIVAL = auto()
    """Another cluster's of the same name."""
    FOREIGN = auto()


@dataclass
class Run:
    client: Client
    inventory: Inventory
    locks: MutableMapping[ResourceId, asyncio.Lock]
    ledger: Ledger
    owner: Owner
    on_progress: OnProgress | None = None
    _in_flight: dict[ResourceId, Action] = field(default_factory=dict)

    def lock(self, id: ResourceId) -> asyncio.Lock:
        """Azure refuses concurrent writes to one resource and its children."""
        return self.locks.setdefault(id.top, asyncio.Lock())

    def backoff(self, id: ResourceId) -> Backoff:
        """For tries that begin with a read. That read finds an outage, so a reset is not one."""
        settings = replace(self.client.settings, unreachable_for=self.client.settings.retry_for)
        return Backoff(self.client.clock, settings, self.on_wait(id))

    async def standing(self, id: ResourceId, live: Json) -> Standing:
        """Whose an existing resource is: by its tags, or by our record if it takes none."""
        entry = self.ledger.entries.get(id)
        if kinds.takes_tags(id):
            by_tags = self._by_tags(live, entry)
            if by_tags is Standing.FOREIGN and id in self.owner.claims:
                return Standing.OURS if self.owner.adopt else Standing.RIVAL
            if by_tags is not Standing.FOREIGN or id.parent is None:
                return by_tags
        holder = id.scope
        held_by = Standing.FOREIGN
        if holder is not None and not holder.is_a(SUBSCRIPTION_TYPE) and kinds.is_known(holder):
            body = await self.inventory.glance(holder) or await self.inventory.read(holder)
            if body is not None:
                held_by = await self.standing(holder, body)
        if entry is not None and held_by is not Standing.RIVAL:
            return Standing.OURS
        return held_by

    def _by_tags(self, live: Json, entry: Entry | None) -> Standing:
        tags = {key.lower(): value for key, value in (live.get("tags") or {}).items()}
        cluster_id = tags.get(self.owner.id_tag.lower())
        if cluster_id == self.owner.id:
            return Standing.OURS
        if cluster_id is None and entry and entry.applied and entry.stamp == kinds.stamp(live):
            return Standing.OURS  # The very resource that we made; someone removed its tags.
        if all(tags.get(key.lower()) == value for key, value in self.owner.tags.items()):
            return Standing.OURS if self.owner.adopt else Standing.RIVAL
        return Standing.FOREIGN

    async def follow(self, id: ResourceId, reply: Reply) -> None:
        """Store the operation that a write began, if any, and wait for its end."""
        if operation := Operation.of(reply):
            self.ledger.entries[id].operation = dict(vars(operation))
            await self.ledger.flush()
            await self.resume(id)

    async def resume(self, id: ResourceId) -> None:
        """Wait for the stored operation, if any. Raises its failure."""
        entry = self.ledger.entries.get(id)
        if entry is None or entry.operation is None:
            return
        try:
            await self.client.finish(Operation(**entry.operation), self.on_wait(id))
        except AzureError as error:
            if not error.retried:
                entry.operation = None
            # Azure forgets old operations. The resource itself then tells the outcome.
            if not is_missing(error):
                raise
        entry.operation = None

    async def settle(self, id: ResourceId) -> Json | None:
        return self.inventory.note(id, await self.client.settle(id, self.on_wait(id)))

    async def await_new(self, id: ResourceId) -> Json | None:
        """As `settle`, for what was just created: for a while a read may still miss it."""
        for _ in range(_LAGGING_POLLS):
            if (live := await self.settle(id)) is not None:
                return live
            await self.client.clock.sleep(self.client.settings.poll_interval)
        return await self.settle(id)

    def on_wait(self, id: ResourceId) -> OnWait:
        return lambda detail: self._tell(id, "waiting", detail)

    async def begin(self, id: ResourceId, action: Action) -> None:
        if id not in self._in_flight:
            self._in_flight[id] = action
            await self._tell(id, "started")

    async def end(self, id: ResourceId) -> None:
        await self._tell(id, "done")

    async def _tell(
        self, id: ResourceId, state: Literal["started", "waiting", "done"], detail: str = ""
    ) -> None:
        action = self._in_flight.pop(id, None) if state == "done" else self._in_flight.get(id)
        if self.on_progress is not None and action is not None:
            doing = [f"{_DOING[each]} {other.label}" for other, each in self._in_flight.items()]
            summary = ", ".join(doing) + (f" ({id.name}: {detail})" if detail else "")
            await self.on_progress(Progress(id, action, state, detail, summary))

    @contextmanager
    def about(self, id: ResourceId, resource: Resource | None) -> Iterator[None]:
        """Attach the resource to any error that does not yet name one."""
        try:
            yield
        except ArmError as error:
            if error.id is None:
                error.id, error.resource = id, resource
                error.action = self._in_flight.get(id, "read")
            raise
