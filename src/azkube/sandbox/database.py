"""The file `azure.db`: making it, opening it, and reading it while no sandbox runs."""

import errno
import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from azkube.sandbox.errors import SandboxError, damaged, explained
from azkube.sandbox.files import listed, open_private

_FORMAT = 0
_SMALLEST = 512  # One page. SQLite would take less for a new file.


def create(path: Path) -> None:
    """It appears whole or not at all, so an empty one is a sign of damage."""
    draft = path.with_name(path.name + ".new")
    with explained(path):
        draft.unlink(missing_ok=True)
        open_private(draft).close()  # SQLite gives its other files this one's mode.
        with closing(sqlite3.connect(draft)) as database:
            database.executescript(
                "PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF;"
                "CREATE TABLE rows (kind, key, value, PRIMARY KEY (kind, key));"
            )
        for suffix in ("-wal", "-shm"):
            path.with_name(path.name + suffix).unlink(missing_ok=True)
        draft.replace(path)


def connect(path: Path, *, writes: bool) -> sqlite3.Connection:
    """Call it inside `reading`."""
    if path.is_file() and (size := path.stat().st_size) < _SMALLEST:
        raise damaged(path, f"it has only {size} bytes")
    # Root could write to it, but whoever made it read-only meant otherwise.
    places = (path, path.parent)
    frozen = not all(each.stat().st_mode & 0o222 and os.access(each, os.W_OK) for each in places)
    if frozen and writes:
        raise OSError(errno.EROFS, "it or its folder is read-only")
    # Opened as usual, it would get read-only side files, which then stay.
    is_whole = frozen and not path.with_name(f"{path.name}-wal").exists()
    database = sqlite3.connect(f"{path.absolute().as_uri()}?immutable={is_whole:d}", uri=True)
    try:
        if database.execute("PRAGMA user_version").fetchone()[0] > _FORMAT:
            raise SandboxError(f"a newer azkube wrote {path}", "upgrade azkube")
    except BaseException:
        database.close()
        raise
    return database


@contextmanager
def reading(path: Path) -> Iterator[None]:
    with explained(path):
        try:
            yield
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise damaged(path, "one of its rows cannot be read") from error


def read_resources(path: Path) -> list[dict[str, str]]:
    with reading(path):
        return listed(value[:2] for _, value in _rows(path, "resources"))


def read_settings(path: Path, *names: str) -> dict[str, dict[str, Any]]:
    """These settings, each of which is a map."""
    with reading(path):
        found = dict(_rows(path, "settings"))
        return {name: dict(found.get(name, {})) for name in names}


def _rows(path: Path, kind: str) -> Iterator[tuple[str, Any]]:
    if path.exists():
        with closing(connect(path, writes=False)) as database:
            for key, text in database.execute("SELECT key, value FROM rows WHERE kind = ?", [kind]):
                yield key, json.loads(text)
