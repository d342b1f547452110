"""The state file: opening it, its schema, and what to say when it cannot be used."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from azkube.api.errors import UserError
from azkube.store.protocol import Json

APPLICATION_ID = 0x415A4B42  # "AZKB"
BUSY_SECONDS = 30.0

# Step N takes a file from format N to N + 1. Released steps never change.
MIGRATIONS = (
    (
        """CREATE TABLE objects (
            kind TEXT NOT NULL, namespace TEXT NOT NULL, name TEXT NOT NULL,
            uid TEXT NOT NULL UNIQUE, version INTEGER NOT NULL, body TEXT NOT NULL,
            PRIMARY KEY (kind, namespace, name))""",
        "CREATE INDEX objects_by_version ON objects (version)",
        """CREATE TABLE owners (
            owner TEXT NOT NULL, dependent TEXT NOT NULL, PRIMARY KEY (owner, dependent)
        ) WITHOUT ROWID""",
        "CREATE INDEX owners_by_dependent ON owners (dependent)",
        """CREATE TABLE deletions (
            version INTEGER PRIMARY KEY,
            kind TEXT NOT NULL, namespace TEXT NOT NULL, name TEXT NOT NULL)""",
        # `horizon` is the newest deletion that has been forgotten.
        "CREATE TABLE counters (version INTEGER NOT NULL, horizon INTEGER NOT NULL)",
        "INSERT INTO counters VALUES (0, 0)",
        f"PRAGMA application_id = {APPLICATION_ID}",
    ),
)
FORMAT = len(MIGRATIONS)


def connect(path: Path | None) -> sqlite3.Connection:
    """Open the state file at the current format, making it if need be. None is in memory."""
    with explained(path):
        if path is not None and not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # It holds keys. SQLite gives its side files the mode of this one.
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        db = sqlite3.connect(path or ":memory:", timeout=BUSY_SECONDS, isolation_level=None)
        try:
            if _format_of(db, path) < FORMAT:
                _migrate(db, path)
            db.execute("PRAGMA secure_delete = ON")
        except BaseException:
            db.close()
            raise
        return db


def read_all(path: Path) -> tuple[Json, ...]:
    """Every object, for a command that only looks and so need not load asyncio."""
    with closing(connect(path)) as db:
        return tuple(select(db, path, "1"))


def select(
    db: sqlite3.Connection, path: Path | None, where: str, *values: str | None
) -> list[Json]:
    with explained(path):
        rows = db.execute(f"SELECT body FROM objects WHERE {where}", values).fetchall()
        try:
            return [json.loads(body) for (body,) in rows]
        except ValueError as error:
            damage = sqlite3.DatabaseError("an object in it is damaged")
            damage.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
            raise damage from error


def _format_of(db: sqlite3.Connection, path: Path | None) -> int:
    application, found, tables = db.execute(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if application != APPLICATION_ID and tables:
        raise UserError(
            f"cannot use {path}",
            cause="it is a database of some other program",
            state="it is unchanged",
            fix="move it away, or set AZKUBE_HOME to another folder",
        )
    if found > FORMAT:
        raise UserError(
            f"cannot use the state file {path}",
            cause=f"a newer azkube wrote it in format {found}; this one reads up to {FORMAT}",
            state="it is unchanged",
            fix="upgrade azkube",
        )
    return int(found)


def _migrate(db: sqlite3.Connection, path: Path | None) -> None:
    db.execute("BEGIN IMMEDIATE")
    # Another process may have done it while we waited for the lock.
    for step in MIGRATIONS[_format_of(db, path) :]:
        for statement in step:
            db.execute(statement)
    db.execute(f"PRAGMA user_version = {FORMAT}")
    db.execute("COMMIT")
    try:
        db.execute("PRAGMA journal_mode = WAL")
    except sqlite3.OperationalError as error:
        # This switch does not wait for others, and whoever is in the way is making it too.
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise


_FIXES = {
    sqlite3.SQLITE_FULL: "free some disk space, then run the same command again",
    sqlite3.SQLITE_IOERR: "check the disk and its free space, then run the same command again",
    sqlite3.SQLITE_BUSY: "another process is holding it; try again when that has finished",
    sqlite3.SQLITE_CORRUPT: "restore it from a backup; keep this copy, which holds cluster keys",
    sqlite3.SQLITE_NOTADB: "restore it from a backup; keep this copy, which holds cluster keys",
}
_ACCESS_FIX = "make it and its folder writable for you, or set AZKUBE_HOME to another folder"


@contextmanager
def explained(path: Path | None) -> Iterator[None]:
    """Turn a fault of the disk or the file into an error that a person can act on."""
    try:
        yield
    except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
        raise
    except (sqlite3.DatabaseError, OSError) as error:
        primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        raise UserError(
            f"cannot use the state file {path}",
            cause=getattr(error, "strerror", None) or str(error),
            state="everything stored earlier is as it was",
            fix=_FIXES.get(primary_code, _ACCESS_FIX),
            reason="StateFileUnusable",
        ) from error
