"""The newest known state of each object, put in order from lists, watches and our own writes.

These three reach us by separate connections, so any of them may be the stalest. Readers see one
history that never goes back, counted by a version of the mirror's own.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from functools import partial
from itertools import takewhile
from weakref import WeakValueDictionary

from azkube.store.kubernetes.bodies import version_of
from azkube.store.protocol import Event, Expired, Json, Key

REMEMBERED_DELETIONS = 10_000
QUIET_SECONDS, LONGEST_HOLD = 0.25, 2.0
"""After another's edit of a spec, news waits for such a lull. An apply is many writes, and a new
version without its new image would pass for a rollout of its own."""


class Mirror:
    def __init__(self) -> None:
        self.bodies: dict[Key, Json] = {}
        self.version = 0
        self._by_kind: defaultdict[str, set[Key]] = defaultdict(set)
        self._listed_at: dict[str, int] = {}
        self._changed_at: dict[Key, int] = {}
        """In order of change."""
        self._gone: dict[str, Key] = {}
        self._horizon = 0
        self._quiet_at = 0.0
        self._held: dict[Key, list[Callable[[], None]]] = {}
        self._answers: dict[Key, Json | None] = {}
        self._locks: WeakValueDictionary[Key, asyncio.Lock] = WeakValueDictionary()
        self._watches: set[asyncio.Event] = set()
        self._fault: BaseException | None = None

    @asynccontextmanager
    async def holding(self, key: Key) -> AsyncIterator[None]:
        """For a call about one object. News of it waits, so a writer hears of its write first."""
        async with self._locks.setdefault(key, asyncio.Lock()):
            self._held[key] = []
            try:
                yield
            finally:
                if key in self._answers:
                    self._set(key, self._answers.pop(key))
                for news in self._held.pop(key):
                    news()

    def answered(self, key: Key, body: Json | None) -> None:
        """What the server has said while `holding`, and so is newer than all that is known."""
        self._answers[key] = body  # Only the last counts: nobody is to see half of a write.

    def watched(self, body: Json, *, is_gone: bool) -> None:
        key, version = Key.of(body), version_of(body)
        if version > self._listed_at.get(key.kind, 0):
            self._hear(key, None if is_gone else body, version)

    def listed(self, kind: str, bodies: Iterable[Json], version: int, began: int) -> None:
        """All that there was of a kind. `began` is our version from when the list was asked for."""
        found = {Key.of(body): body for body in bodies}
        held = (key for key in self._held if key.kind == kind)
        for key in dict.fromkeys([*found, *self._by_kind[kind], *held]):
            body = found.get(key)
            if key in self._held or self._changed_at.get(key, 0) > began:
                self._hear(key, body, version_of(body) if body else version)
            else:  # Even with a lower version: etcd may have been restored from a backup.
                self._set(key, body)
        self._listed_at[kind] = version

    def fail(self, fault: BaseException | None) -> None:
        """End every watch with this error, until it is taken back with None."""
        self._fault = fault
        self._wake()

    async def watch(self, version: int) -> AsyncIterator[Event]:
        changed = asyncio.Event()
        self._watches.add(changed)
        try:
            while True:
                await self._lull()
                changed.clear()
                if self._fault is not None:
                    raise self._fault
                if version < self._horizon:
                    raise Expired
                for key, at in self._changes_after(version):
                    version = at
                    if self._changed_at.get(key, at) == at:  # Or else its turn is still to come.
                        yield Event(key, at, self.bodies.get(key))
                await changed.wait()
        finally:
            self._watches.discard(changed)

    async def _lull(self) -> None:
        latest = time.monotonic() + LONGEST_HOLD
        while True:
            if (left := min(self._quiet_at, latest) - time.monotonic()) <= 0:
                return
            await asyncio.sleep(left)

    def _changes_after(self, version: int) -> list[tuple[Key, int]]:
        newest_first = reversed(self._changed_at.items())
        return list(takewhile(lambda change: change[1] > version, newest_first))[::-1]

    def _hear(self, key: Key, body: Json | None, version: int) -> None:
        if key in self._held:
            self._held[key].append(partial(self._hear, key, body, version))
            return
        known = self.bodies.get(key)
        is_stale = known is not None and version < version_of(known)
        if not is_stale and not (body and body["metadata"]["uid"] in self._gone):
            if known and body and _is_edit(known, body):
                self._quiet_at = time.monotonic() + QUIET_SECONDS
            self._set(key, body)

    def _set(self, key: Key, body: Json | None) -> None:
        known = self.bodies.get(key)
        if _identity(known) == _identity(body):
            return
        if known is not None:
            self._gone[known["metadata"]["uid"]] = key
        if body is None:
            del self.bodies[key]
            self._by_kind[key.kind].discard(key)
        else:
            self._gone.pop(body["metadata"]["uid"], None)
            self.bodies[key] = body
            self._by_kind[key.kind].add(key)
        self.version += 1
        self._changed_at.pop(key, None)
        self._changed_at[key] = self.version
        if len(self._gone) > REMEMBERED_DELETIONS:
            oldest = self._gone.pop(next(iter(self._gone)))
            if oldest not in self.bodies:
                self._horizon = max(self._horizon, self._changed_at.pop(oldest, 0))
        self._wake()

    def _wake(self) -> None:
        for changed in self._watches:
            changed.set()


def _is_edit(old: Json, new: Json) -> bool:
    # A machine's own spec is written by controllers, one field at a time.
    return not new["kind"].endswith("Machine") and old.get("spec") != new.get("spec")


def _identity(body: Json | None) -> tuple[str, int] | None:
    return None if body is None else (body["metadata"]["uid"], version_of(body))
