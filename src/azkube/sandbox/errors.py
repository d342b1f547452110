"""What stops the sandbox itself, as opposed to a request that it refuses."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

RESET = "run `azkube sandbox reset` to discard its simulated resources, and try again"
_NO_ROOM = "free some disk space, then run the same command again"
_NO_ACCESS = "make it and its folder writable for you, or set AZKUBE_SANDBOX_HOME to another"
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_SQLITE_FIXES = {
    sqlite3.SQLITE_FULL: _NO_ROOM,
    sqlite3.SQLITE_IOERR: "check the disk and its free space, then run the same command again",
    sqlite3.SQLITE_BUSY: "another process is holding it; try again when that has finished",
    sqlite3.SQLITE_READONLY: _NO_ACCESS,
    sqlite3.SQLITE_CANTOPEN: _NO_ACCESS,
}


class SandboxError(Exception):
    """The text names the cause and the fix; `what` and `fix` hold them apart."""

    def __init__(self, what: str, fix: str) -> None:
        super().__init__(f"{what}: {fix}")
        self.what = what
        self.fix = fix


def damaged(path: Path, how: str) -> SandboxError:
    return SandboxError(f"{path} is damaged ({how})", RESET)


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Only damage is worth a reset: a full or read-only disk has lost nothing."""
    try:
        yield
    except OSError as error:
        what = f"cannot use {error.filename or path} for the sandbox ({error.strerror or error})"
        raise SandboxError(what, _NO_ROOM if error.errno in _FULL else _NO_ACCESS) from error
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in _SQLITE_FIXES:
            what = f"cannot use {path} for the sandbox ({error})"
            raise SandboxError(what, _SQLITE_FIXES[code]) from error
        # With no code, its message quotes the row.
        raise damaged(path, str(error) if code else "some of its text cannot be read") from error
