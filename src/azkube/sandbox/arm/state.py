"""Everything the sandbox holds: in memory with indexes, and on disk a changed row at a time."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from azkube.sandbox import database
from azkube.sandbox.arm.errors import Json
from azkube.sandbox.arm.ids import Id
from azkube.sandbox.errors import explained

_RESOURCES = "resources"


@dataclass(slots=True)
class Record:
    """One stored resource. After changing it in place, pass it to `State.save`."""

    id: Id
    body: Json  # What a GET returns, but for what the type's `view` computes.
    hidden: Json = field(default_factory=dict)  # Kept, and never returned.
    operation: str | None = None  # The one in flight.

    @property
    def properties(self) -> Json:
        properties: Json = self.body.setdefault("properties", {})
        return properties

    @property
    def location(self) -> str:
        return str(self.body.get("location", ""))

    @property
    def provisioning_state(self) -> str:
        return str(self.body.get("properties", {}).get("provisioningState", "Succeeded"))


class State:
    def __init__(self, path: Path) -> None:
        self._records: dict[str, Record] = {}
        self._in_scope: defaultdict[str, dict[str, Record]] = defaultdict(dict)
        self._of_type: defaultdict[str, dict[str, Record]] = defaultdict(dict)
        self._users: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self._references: dict[str, set[tuple[str, str]]] = {}
        self._tables: defaultdict[str, Json] = defaultdict(dict)
        self._changed: dict[tuple[str, str], None] = {}
        self._flush: asyncio.Handle | None = None
        self._path = path
        if not path.exists():
            database.create(path)
        with database.reading(path):
            self._db = database.connect(path, writes=True)
            self._load()

    def _load(self) -> None:
        # A killed process loses nothing without fsync; only a crash of the machine could.
        self._db.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF;")
        for kind, key, text in self._db.execute("SELECT * FROM rows ORDER BY rowid"):
            value = json.loads(text)
            if kind == _RESOURCES:
                self.save(Record(Id.of(value[0]), *value[1:]))
            else:
                self._tables[kind][key] = value
        self._changed.clear()

    def get(self, id: Id | str) -> Record | None:
        """A stored resource. A child that lives in its parent's body is found by `item`."""
        return self._records.get(str(id).lower())

    def item(self, id: Id | str) -> Json | None:
        """The stored body of a resource, or of a child in one of its parent's lists."""
        if record := self.get(id):
            return record.body
        parsed = id if isinstance(id, Id) else Id.parse(id)
        if parsed is None or not parsed.is_child:
            return None
        collection = parsed.type.rpartition("/")[2].lower()
        for key, items in (self.item(parsed.parent) or {}).get("properties", {}).items():
            if key.lower() == collection and isinstance(items, list):
                return next((i for i in items if i.get("id", "").lower() == parsed.key), None)
        return None

    def in_scope(self, scope: Id | str, kind: str | None = None) -> list[Record]:
        """What a subscription, a group or a parent directly holds."""
        records = self._in_scope.get(str(scope).lower(), {}).values()
        if kind is None:
            return list(records)
        of_type = self._of_type.get(kind.lower(), {})
        return [record for record in records if record.id.key in of_type]

    def of_type(self, kind: str, subscription: str | None = None) -> list[Record]:
        records = self._of_type.get(kind.lower(), {}).values()
        wanted = subscription and subscription.lower()
        return [record for record in records if wanted in (None, record.id.subscription)]

    def all(self) -> list[Record]:
        return list(self._records.values())

    def users(self, id: Id | str) -> list[str]:
        """Who refers to exactly this id: for each, the id of the innermost child that does.

        A reference is any `{"id": ...}` in a stored body that points outside that resource, so a
        type stores only what it points to, and computes back references in its `view`.
        """
        return list(self._users.get(str(id).lower(), ()))

    def save(self, record: Record) -> None:
        key = record.id.key
        self._records[key] = record
        self._in_scope[record.id.scope.lower()][key] = record
        self._of_type[record.id.type.lower()][key] = record
        self._index(key, set(references(record.body.get("properties"), record.id.text, key + "/")))
        self._changed[_RESOURCES, key] = None

    def remove(self, record: Record) -> None:
        key = record.id.key
        del self._records[key]
        _discard(self._in_scope, record.id.scope.lower(), key)
        _discard(self._of_type, record.id.type.lower(), key)
        self._index(key, set())
        del self._references[key]
        self._changed[_RESOURCES, key] = None

    def table(self, name: str) -> Json:
        """A stored map for what is not a resource. Change it through `put` and `drop` only."""
        return self._tables[name]

    def put(self, table: str, key: str, value: Any) -> None:
        self._tables[table][key] = value
        self._changed[table, key] = None

    def drop(self, table: str, key: str) -> None:
        self._tables[table].pop(key, None)
        self._changed[table, key] = None

    def flush(self) -> None:
        """Write all changes as one transaction. If the disk refuses, the next flush tries again."""
        if self._flush:
            self._flush.cancel()
            self._flush = None
        if not self._changed:
            return
        with explained(self._path), self._db:
            for kind, key in self._changed:
                value = self._stored(kind, key)
                if value is None:
                    self._db.execute("DELETE FROM rows WHERE kind = ? AND key = ?", (kind, key))
                else:
                    self._db.execute(
                        "INSERT INTO rows VALUES (?, ?, ?)"
                        " ON CONFLICT (kind, key) DO UPDATE SET value = excluded.value",
                        (kind, key, json.dumps(value)),
                    )
        self._changed.clear()

    def flush_soon(self) -> None:
        """For changes that no request is about to flush."""
        self._flush = self._flush or asyncio.get_running_loop().call_soon(self.flush)

    def erase(self) -> None:
        """Remove the file, which even a full disk allows. The object can then only be closed."""
        self._changed.clear()
        self._db.close()
        with explained(self._path):
            self._path.unlink(missing_ok=True)

    def close(self) -> None:
        self.flush()
        self._db.close()

    def _stored(self, kind: str, key: str) -> Any:
        if kind != _RESOURCES:
            return self._tables[kind].get(key)
        record = self._records.get(key)
        return record and [record.id.text, record.body, record.hidden, record.operation]

    def _index(self, key: str, targets: set[tuple[str, str]]) -> None:
        before = self._references.get(key, set())
        for target, user in before - targets:
            _discard(self._users, target, user)
        for target, user in sorted(targets - before):
            self._users[target][user] = None
        self._references[key] = targets


def _discard(index: dict[str, dict[str, Any]], bucket: str, key: str) -> None:
    del index[bucket][key]
    if not index[bucket]:
        del index[bucket]


def references(value: Any, user: str, inside: str) -> Iterator[tuple[str, str]]:
    """Each id not `inside` the resource, in lower case, with the id of the child that holds it."""
    if isinstance(value, list):
        for item in value:
            yield from references(item, user, inside)
    elif isinstance(value, dict):
        target = value.get("id")
        if isinstance(target, str) and target.startswith("/"):
            if not target.lower().startswith(inside):
                yield target.lower(), user
                return
            user = target
        for item in value.values():
            if isinstance(item, dict | list):
                yield from references(item, user, inside)
