"""The state file: opening it, its schema, and what to say when it cannot be used."""

import fcntl
import json
import os
import sqlite3
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import TypeVar

from azkube.api.errors import UserError
from azkube.store.disk import FREE_SPACE, fix_for, is_read_only
from azkube.store.protocol import Json
from azkube.store.sharing import sharing

T = TypeVar("T")
APPLICATION_ID = 0x415A4B42  # "AZKB"
BUSY_SECONDS = 30.0
UNUSABLE = "StateFileUnusable"
_SMALLEST = 512  # One page of the smallest size.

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
_FEW_OBJECTS = 1000
# Finds a damaged object among those that are not wanted, several times faster than parsing them.
_IS_SUSPECT = "CASE WHEN json_valid(body) THEN json_extract(body, '$.kind') IS NOT kind ELSE 1 END"
_QUICKLY_CHECKED = 8 * 2**20
"""Bytes. In a larger file, a command that only looks finds only the damage in what it reads."""
# All but what can only be of use to other clusters than the one that ?1 names.
_IS_ABOUT = """(
    kind IN ('Cluster', 'HelmChartProxy', 'ClusterResourceSet', 'ConfigMap')
    OR kind GLOB '*Template'
    OR kind = 'Secret' AND NOT instr(body, '"type":"cluster.x-k8s.io/secret"')
    OR instr(body, ?1))"""


def connect(path: Path | None) -> sqlite3.Connection:
    """Open the state file for writing, at the current format, making it if need be.

    None is in memory.
    """
    with explained(path):
        if path is not None:
            if blocked := _read_only_part(path):
                raise _unusable(path, f"{blocked} is read-only", _ACCESS_FIX)
            if not path.exists():
                _create(path.resolve())
        return _open(path)


def read_all(
    path: Path, kinds: Collection[str] | None = None, about: str | None = None
) -> tuple[Json, ...]:
    """As `Home.read`, for a command that only looks and so needs no asyncio."""
    where, values = "1", []
    if about is not None:
        where, values = _IS_ABOUT, [json.dumps(about).removesuffix('"')]
    if kinds is not None:
        where, values = f"{where} AND kind IN ({', '.join('?' * len(kinds))})", [*values, *kinds]

    def read(options: str) -> tuple[Json, ...]:
        is_thorough = not values or path.stat().st_size <= _QUICKLY_CHECKED
        with closing(_open(path, options, is_checked=is_thorough)) as db:
            if values and is_thorough:
                select(db, path, _IS_SUSPECT)
            return tuple(select(db, path, where, *values, is_kept=not values))

    return _looking(path, read)


def copy_into(memory: sqlite3.Connection, path: Path) -> None:
    def copy(options: str) -> None:
        with closing(_open(path, options)) as db:
            db.backup(memory)

    _looking(path, copy)


def _looking(path: Path, look: Callable[[str], T]) -> T:
    """It works on a full or read-only disk too, so that a person can still reach their clusters."""
    with explained(path):
        # Opened as usual, a read-only file would get read-only side files, which then stay.
        if not _read_only_part(path) or _has_log(path):
            try:
                return look("")
            except sqlite3.OperationalError as error:
                if _code(error) not in _NO_ROOM_BESIDE or _has_log(path):
                    raise
        before = path.stat().st_mtime_ns
        seen = look("immutable=1")  # This takes no lock.
        if path.stat().st_mtime_ns != before:
            raise _unusable(path, "it changed while it was read", _FIXES[sqlite3.SQLITE_BUSY])
        return seen


def select(
    db: sqlite3.Connection, path: Path | None, where: str, *values: str | None, is_kept: bool = True
) -> list[Json]:
    with explained(path):
        query = f"SELECT kind, name, body FROM objects WHERE {where}"
        texts: dict[str, str] = {}
        with closing(db.execute(query, values)) as rows:
            bodies = (parsed(path, *row) for row in rows)
            # Sharing takes as long as parsing, and only a fleet that is kept is worth that.
            plain = islice(bodies, _FEW_OBJECTS if is_kept else None)
            return [*plain, *(sharing(texts, each) for each in bodies)]


def parsed(path: Path | None, kind: str, name: str, text: str) -> Json:
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        body: Json = json.loads(text)
        metadata = body["metadata"]
        if (body["kind"], metadata["name"]) == (kind, name) and metadata["uid"]:
            return body
    raise damaged(path, f"its {kind} {name} cannot be read")


def require_format(db: sqlite3.Connection, path: Path | None) -> None:
    """A newer release may convert the file while this one has it open."""
    if db.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
        _format_of(db, path)


def _open(path: Path | None, options: str = "", *, is_checked: bool = True) -> sqlite3.Connection:
    # SQLite would take an empty file for a new one, and delete its log.
    if path is not None and path.is_file() and (size := path.stat().st_size) < _SMALLEST:
        error = damaged(path, f"it has only {size} bytes" if size else "it is empty")
        if not (size or _has_log(path)):
            error.fix += "; if it never held a cluster, just remove it"
        raise error
    where = f"{path.absolute().as_uri()}?{options}" if path else ":memory:"
    db = sqlite3.connect(where, timeout=BUSY_SECONDS, isolation_level=None, uri=True)
    try:
        found = _format_of(db, path)
        # Now, or the damage would be met half-way through a change to Azure.
        if is_checked and db.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
            raise damaged(path, "some of its pages are malformed")
        if found < FORMAT:
            _migrate(db, path)
        db.execute("PRAGMA secure_delete = ON")
    except BaseException:
        db.close()
        raise
    return db


def _create(path: Path) -> None:
    """It appears whole or not at all, so an empty one is always a sign of damage."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    with ExitStack() as held:
        folder = os.open(path.parent, os.O_RDONLY)
        held.callback(os.close, folder)
        fcntl.flock(folder, fcntl.LOCK_EX)
        if path.exists():
            return
        _remove(draft)
        held.callback(_remove, draft)
        # It holds keys. SQLite gives its side files the mode of this one.
        os.close(os.open(draft, os.O_CREAT | os.O_WRONLY, 0o600))
        with closing(sqlite3.connect(draft, isolation_level=None)) as db:
            _migrate(db, path)
        for stale in _side_files(path):
            stale.unlink(missing_ok=True)
        draft.rename(path)
        os.fsync(folder)


def _side_files(path: Path) -> list[Path]:
    return [path.with_name(path.name + suffix) for suffix in ("-wal", "-shm", "-journal")]


def _remove(path: Path) -> None:
    for each in (path, *_side_files(path)):
        each.unlink(missing_ok=True)


def _has_log(path: Path) -> bool:
    """Whether some of what is stored may be in a side file only."""
    log, _, journal = _side_files(path.resolve())
    with suppress(FileNotFoundError):
        return journal.exists() or log.stat().st_size > 0
    return False


def _read_only_part(path: Path) -> Path | None:
    real = path.resolve()
    return next(filter(is_read_only, (real.parent, real, *_side_files(real))), None)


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
            reason=UNUSABLE,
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
    sqlite3.SQLITE_FULL: FREE_SPACE,
    sqlite3.SQLITE_IOERR: "check the disk and its free space, then run the same command again",
    sqlite3.SQLITE_BUSY: "another process is holding it; try again when that has finished",
    sqlite3.SQLITE_CANTOPEN: "check that it is a file which you can read and write, "
    "and that its disk has free space",
}
_ACCESS_FIX = "make it and its folder writable for you, or set AZKUBE_HOME to another folder"
_NO_ROOM_BESIDE = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)
# A plain error is a missing table or column.
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


@contextmanager
def explained(path: Path | None) -> Iterator[None]:
    """Turn a fault of the disk or the file into an error that a person can act on."""
    try:
        yield
    except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
        raise
    except OSError as error:
        raise _unusable(path, error.strerror or str(error), fix_for(error, _ACCESS_FIX)) from error
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        if not _code(error):  # Its message quotes the row, which may be a Secret.
            raise damaged(path, "some of its text cannot be read") from None
        if _code(error) in _DAMAGE:
            raise damaged(path, str(error)) from error
        raise _unusable(path, str(error), _FIXES.get(_code(error), _ACCESS_FIX)) from error


def damaged(path: Path | None, how: str) -> UserError:
    return UserError(
        f"cannot use the state file {path}",
        cause=f"it is damaged: {how}",
        state="it is left as it is, and its clusters keep running",
        fix="move it aside and keep it, since it may hold cluster keys; "
        "then restore it from a backup, with `azkube move --from-directory DIR` or from a copy",
        reason=UNUSABLE,
    )


def _unusable(path: Path | None, cause: str, fix: str) -> UserError:
    what, state = f"cannot use the state file {path}", "everything stored earlier is as it was"
    return UserError(what, cause=cause, state=state, fix=fix, reason=UNUSABLE)


def _code(error: Exception) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF
