"""What a session has lately seen in Azure, shared by all its callers.

`glance` is cheap and may be stale: it can only show that nothing needs doing. Whatever leads to a
write, or to the verdict that something is gone, rests on `read`.
"""

import contextlib
import math

from azkube.arm import kinds
from azkube.arm.backoff import OnWait
from azkube.arm.cache import Cache
from azkube.arm.client import Client, url_of
from azkube.arm.errors import AzureError
from azkube.arm.ids import GROUP_TYPE, ResourceId
from azkube.arm.resource import Json


class Inventory:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._single = Cache[Json | None](client.clock, client.settings.list_ttl)
        self._lists = Cache[dict[str, Json]](client.clock, client.settings.list_ttl)
        fresh_for = max(3 * client.settings.poll_interval, 1.0)
        self._fresh_lists = Cache[dict[str, Json]](client.clock, fresh_for)
        self._steady = Cache[Json | None](client.clock, math.inf)

    def close(self) -> None:
        self._fresh_lists.close()
        self._single.close()
        self._lists.close()

    def clear(self) -> None:
        self._single.clear()
        self._lists.clear()
        self._fresh_lists.clear()
        self._steady.clear()

    async def read(self, id: ResourceId, on_wait: OnWait | None = None) -> Json | None:
        return self.note(id, await self._client.get(id, on_wait=on_wait))

    def note(self, id: ResourceId, body: Json | None) -> Json | None:
        """Keep what a direct read has just shown. It outlasts any list that is older."""
        self._single.put(id, body)
        if self._steady.peek(id):
            self._steady.put(id, body)
        return body

    def just_found_missing(self, id: ResourceId) -> bool:
        """News may be older where Azure itself would refuse to create it a second time."""
        age = None if kinds.obeys_if_none_match(id) else self._client.settings.poll_interval
        return self._single.peek(id, age) == (None,)

    async def lacks_group_of(self, id: ResourceId) -> bool:
        """By one read for all that would be in it. False if the group itself may not be read."""
        group = next((each for each in id.ancestors if each.is_a(GROUP_TYPE)), None)
        if group is not None:
            with contextlib.suppress(AzureError):
                return await self._single.get(group, lambda: self._client.get(group)) is None
        return False

    async def shared(self, id: ResourceId) -> Json | None:
        """One read for all who refer to a resource. That it is missing is never taken on trust."""
        if self._single.peek(id) == (None,):
            return await self.read(id)
        return await self._single.get(id, lambda: self._client.get(id))

    async def steady(self, id: ResourceId, max_age: float) -> Json | None:
        """As `shared`, for what changes only when the resource is made anew."""
        if (seen := self._steady.peek(id, max_age)) and seen[0]:
            return seen[0]
        live = await self.shared(id)
        self._steady.put(id, live)
        return live

    async def glance(self, id: ResourceId) -> Json | None:
        """The resource as the list of its type shows it; None if that does not tell."""
        if seen := self._single.peek(id):
            return seen[0]
        if id.is_a(GROUP_TYPE):
            return await self.shared(id)
        listed = await self._lists.get(id.collection.lower(), lambda: self._list(id))
        return listed.get(id.name.lower())

    async def watch(self, id: ResourceId) -> Json | None:
        """As `glance`, from a list alone and a younger one: for what others change at any time."""
        listed = await self._fresh_lists.get(id.collection.lower(), lambda: self._list(id))
        return listed.get(id.name.lower())

    async def _list(self, id: ResourceId) -> dict[str, Json]:
        # The right to read one resource does not include the right to list its siblings.
        with contextlib.suppress(AzureError):
            items = await self._client.pages(url_of(id.collection, id.type))
            prefix = id.lower().rpartition("/")[0]
            split = ((str(item.get("id")).lower().rpartition("/"), item) for item in items)
            return {name: item for (holder, _, name), item in split if holder == prefix}
        return {}
