"""Who may do what to a state file's clusters. The system frees a lock when its holder dies.

Only the holder of a cluster's `ClusterLock` reconciles it: a manager, or else a command. Its
`CommandLock` keeps commands apart, whoever reconciles. `ManagerLock` admits one manager.
"""

import fcntl
import json
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self
from urllib.parse import quote

from azkube.api.errors import UserError
from azkube.store.database import explained

MANAGER = "manager"


@dataclass(frozen=True)
class Holder:
    pid: int
    command: str
    host: str = ""

    def __str__(self) -> str:
        return f"`azkube {self.command}` (process {self.pid}{self.host and ' on '}{self.host})"


class ClusterBusy(UserError):
    def __init__(self, cluster: str, holder: Holder | None) -> None:
        super().__init__(
            f"cluster {cluster} is busy: another azkube command is already running on it",
            cause=f"{holder or 'another azkube'} holds its lock",
            state="this command changed nothing",
            fix=f"wait for it to finish; `azkube describe {cluster}` shows how far it is",
            reason="ClusterBusy",
        )
        self.holder = holder


class _Lock:
    """A context manager that takes the lock at once or raises."""

    def __init__(self, state_file: Path, name: str, command: str) -> None:
        self._path = state_file.with_suffix(".locks") / name[:250]
        self._command = command
        self._file: IO[str] | None = None

    def _busy(self, holder: Holder | None) -> UserError:
        raise NotImplementedError

    def __enter__(self) -> Self:
        with explained(self._path):
            self._path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.parent.mkdir(mode=0o700, exist_ok=True)
            # The file is never removed: two processes could then lock different files of one name.
            file = os.fdopen(os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600), "r+")
            while not _flock(file, fcntl.LOCK_EX):
                if not _flock(file, fcntl.LOCK_SH):
                    with file:
                        raise self._busy(_holder(file.read()))
                # All that was in the way was somebody's `is_held`.
                fcntl.flock(file, fcntl.LOCK_UN)
                time.sleep(0.005)
            self._file = file
        with suppress(OSError):  # The name is a courtesy: the lock holds on a full disk too.
            file.truncate()
            name = json.dumps({"pid": os.getpid(), "command": self._command})
            os.pwrite(file.fileno(), name.encode(), 0)
        return self

    def __exit__(self, *_: object) -> None:
        if self._file is not None:
            with self._file, suppress(OSError):
                self._file.truncate(0)  # Or the next holder is briefly taken for this one.
            self._file = None

    def is_held(self) -> bool:
        """By anyone. Looking makes no file, and keeps nobody from taking it."""
        with explained(self._path), suppress(FileNotFoundError), self._path.open() as file:
            return not _flock(file, fcntl.LOCK_SH)
        return False

    def holder(self) -> Holder | None:
        if not self.is_held():
            return None
        with explained(self._path):
            return _holder(self._path.read_text())


class ClusterLock(_Lock):
    _PREFIX = ""

    def __init__(self, state_file: Path, namespace: str, cluster: str, command: str = "") -> None:
        name = f"{self._PREFIX}{quote(namespace, safe='')}_{quote(cluster, safe='')}"
        super().__init__(state_file, name, command)
        self._cluster = cluster

    def _busy(self, holder: Holder | None) -> UserError:
        return ClusterBusy(self._cluster, holder)


class CommandLock(ClusterLock):
    _PREFIX = "command+"


class ManagerLock(_Lock):
    def __init__(self, state_file: Path) -> None:
        super().__init__(state_file, MANAGER, MANAGER)
        self._state_file = state_file

    def _busy(self, holder: Holder | None) -> UserError:
        return UserError(
            f"a manager is already running on {self._state_file}",
            cause=f"{holder or 'another azkube'} holds its lock",
            state="this command changed nothing",
            fix="stop that process first, with Ctrl-C or SIGTERM",
            reason="ManagerRunning",
        )


def _flock(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _holder(text: str) -> Holder | None:
    try:
        return Holder(**json.loads(text))
    except (ValueError, TypeError):
        return None  # The holder has not written its name yet.
