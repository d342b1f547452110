"""The default home for state: one SQLite file, which any number of processes may write.

Calls are short and local, so they run on the event loop; none gives way to another task halfway.
"""

import asyncio
import builtins
import json
import sqlite3
import uuid
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from azkube.api.labels import CREATED
from azkube.store.database import (
    connect,
    copy_into,
    damaged,
    explained,
    parsed,
    require_format,
    select,
)
from azkube.store.protocol import Conflict, Event, Expired, Json, Key, Missing

WATCH_SECONDS = 0.2
"""How often a watch looks for the writes of other processes."""
REMEMBERED_VERSIONS = 100_000
_BY_KEY = "kind = ? AND namespace = ? AND name = ?"
_STORE_OWNED = ("uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp")


class SqliteStore:
    """A `Store` in the file at `path`, or in memory for None.

    With `is_copy` it begins as the file is, and what is written stays in memory.
    """

    is_atomic = True
    _db: sqlite3.Connection

    def __init__(self, path: Path | None, *, is_copy: bool = False) -> None:
        self._path = path
        self._is_copy = is_copy
        self._watches: set[asyncio.Event] = set()

    async def __aenter__(self) -> Self:
        self._db = connect(None if self._is_copy else self._path)
        if self._is_copy and self._path and self._path.exists():
            try:
                copy_into(self._db, self._path)
            except BaseException:
                self._db.close()
                raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self._db.close()

    async def get(self, key: Key) -> Json | None:
        return self._get(key)

    async def list(self, kind: str, namespace: str | None = None) -> list[Json]:
        where = "kind = ?1 AND (?2 IS NULL OR namespace = ?2) ORDER BY namespace, name"
        return self._select(where, kind, namespace)

    async def snapshot(self) -> tuple[tuple[Json, ...], int]:
        with self._atomic("DEFERRED"):
            return tuple(self._select("1")), self._counters()[0]

    async def watch(self, version: int) -> AsyncIterator[Event]:
        written = asyncio.Event()
        self._watches.add(written)
        try:
            while True:
                written.clear()
                for event in self.changes_after(version):
                    version = event.version
                    yield event
                with suppress(TimeoutError):
                    async with asyncio.timeout(WATCH_SECONDS):
                        await written.wait()
        finally:
            self._watches.discard(written)

    async def create(self, body: Json) -> Json:
        with self._writing():
            if self._get(Key.of(body)) is not None:
                raise Conflict(f"{Key.of(body)} exists already")
            first = _first_metadata()
            if born := (body["metadata"].get("annotations") or {}).get(CREATED):
                first["creationTimestamp"] = born  # It has been moved here.
            created = self._put(_with_metadata(body, first))
            self._collect(created)
            return created

    async def update(self, body: Json) -> Json | None:
        key = Key.of(body)
        stored = self._get(key)
        only_status = stored is not None and _without(stored, "status") == _without(body, "status")
        # Status can be worked out again, so it need not wait for the disk.
        with self._writing(durable=not only_status):
            stored = self._get(key)
            if stored is None:
                raise Missing(str(key))
            if body["metadata"].get("resourceVersion") != stored["metadata"]["resourceVersion"]:
                raise Conflict(f"{key} has changed since it was read")
            owned = {k: stored["metadata"][k] for k in _STORE_OWNED if k in stored["metadata"]}
            updated = _with_metadata(body, owned)
            if updated == stored:
                return stored
            if _without(updated, "metadata", "status") != _without(stored, "metadata", "status"):
                updated["metadata"]["generation"] += 1
            if "deletionTimestamp" in owned and not updated["metadata"].get("finalizers"):
                self._remove(stored)
                return None
            return self._put(updated)

    async def delete(self, key: Key, uid: str | None = None) -> Json | None:
        with self._writing():
            stored = self._get(key)
            if stored is None or uid not in (None, stored["metadata"]["uid"]):
                return stored
            return self._delete(stored)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[None]:
        with self._writing():
            yield

    def restore(self, bodies: Iterable[Json]) -> None:
        """Store objects as they are, keeping the uids by which they refer to each other."""
        with self._writing():
            for body in bodies:
                self._put({**body, "metadata": {**_first_metadata(), **body["metadata"]}})

    def _delete(self, stored: Json) -> Json | None:
        metadata = stored["metadata"]
        if not metadata.get("finalizers"):
            self._remove(stored)
            return None
        if "deletionTimestamp" in metadata:
            return stored
        return self._put({**stored, "metadata": {**metadata, "deletionTimestamp": _now()}})

    def _remove(self, stored: Json) -> None:
        uid, version = stored["metadata"]["uid"], self._next_version()
        run = self._db.execute
        run("DELETE FROM objects WHERE uid = ?", (uid,))
        run("DELETE FROM owners WHERE dependent = ?", (uid,))
        run("INSERT INTO deletions VALUES (?, ?, ?, ?)", (version, *Key.of(stored)))
        horizon = version - REMEMBERED_VERSIONS
        if run("DELETE FROM deletions WHERE version <= ?", (horizon,)).rowcount:
            run("UPDATE counters SET horizon = ?", (horizon,))
        for (dependent,) in run("SELECT dependent FROM owners WHERE owner = ?", (uid,)).fetchall():
            # Read one at a time: collecting one may change or remove the next.
            for body in self._select("uid = ?", dependent):
                self._collect(body)

    def _collect(self, stored: Json) -> None:
        """Delete an object whose owners are all gone, or else forget those that are."""
        owners = stored["metadata"].get("ownerReferences", [])
        exists = "SELECT 1 FROM objects WHERE uid = ?"
        living = [o for o in owners if self._db.execute(exists, (o.get("uid"),)).fetchone()]
        if owners and not living:
            self._delete(stored)
        elif living != owners:
            self._put({**stored, "metadata": {**stored["metadata"], "ownerReferences": living}})

    def _put(self, body: Json) -> Json:
        version = self._next_version()
        metadata = {**body["metadata"], "resourceVersion": str(version)}
        text = json.dumps({**body, "metadata": metadata}, separators=(",", ":"))
        uid = metadata["uid"]
        self._db.execute(
            "INSERT OR REPLACE INTO objects VALUES (?, ?, ?, ?, ?, ?)",
            (*Key.of(body), uid, version, text),
        )
        self._db.execute("DELETE FROM owners WHERE dependent = ?", (uid,))
        self._db.executemany(
            "INSERT OR IGNORE INTO owners VALUES (?, ?)",
            [(owner.get("uid"), uid) for owner in metadata.get("ownerReferences", [])],
        )
        detached: Json = json.loads(text)
        return detached

    def changes_after(self, version: int) -> builtins.list[Event]:
        """What a watch would tell at once. Raises `Expired`."""
        with self._atomic("DEFERRED"):
            newest, horizon = self._counters()
            if version < horizon:
                raise Expired
            if version == newest:
                return []
            rows = self._db.execute(
                "SELECT kind, namespace, name, version, body FROM objects WHERE version > ?1"
                " UNION ALL"
                " SELECT kind, namespace, name, version, NULL FROM deletions WHERE version > ?1"
                " ORDER BY version",
                (version,),
            ).fetchall()
        last = {row[:3]: row[3] for row in rows}
        return [
            Event(Key(*row[:3]), row[3], self._body_in(*row))
            for row in rows
            if last[row[:3]] == row[3]
        ]

    def _body_in(
        self, kind: str, _: str, name: str, _version: int, text: str | None
    ) -> Json | None:
        return None if text is None else parsed(self._path, kind, name, text)

    def _get(self, key: Key) -> Json | None:
        return next(iter(self._select(_BY_KEY, *key)), None)

    def _select(self, where: str, *values: str | None) -> builtins.list[Json]:
        return select(self._db, self._path, where, *values)

    def _counters(self) -> tuple[int, int]:
        match self._db.execute("SELECT version, horizon FROM counters").fetchone():
            case (int(version), int(horizon)):
                return version, horizon
        raise damaged(self._path, "its counters are missing")

    def _next_version(self) -> int:
        self._db.execute("UPDATE counters SET version = version + 1")
        return self._counters()[0]

    @contextmanager
    def _writing(self, *, durable: bool = True) -> Iterator[None]:
        if not self._db.in_transaction:
            with explained(self._path):
                self._db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        with self._atomic("IMMEDIATE"):
            yield
        for written in self._watches:
            written.set()

    @contextmanager
    def _atomic(self, mode: str) -> Iterator[None]:
        if self._db.in_transaction:
            yield
            return
        with explained(self._path):
            self._db.execute(f"BEGIN {mode}")
            try:
                require_format(self._db, self._path)
                yield
                self._db.commit()
            except BaseException:
                self._db.rollback()
                raise


def _first_metadata() -> Json:
    return {"uid": str(uuid.uuid4()), "generation": 1, "creationTimestamp": _now()}


def _with_metadata(body: Json, owned: Json) -> Json:
    """`body` with the metadata that only the store may set replaced by `owned`."""
    return {**body, "metadata": {**_without(body["metadata"], *_STORE_OWNED), **owned}}


def _without(body: Json, *keys: str) -> Json:
    return {key: value for key, value in body.items() if key not in keys}


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
