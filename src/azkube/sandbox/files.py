"""The files in a sandbox's directory, shared by the daemon and by what controls it."""

import fcntl
import json
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from azkube.sandbox.arm.ids import Id

_LISTED_PARTS = ("subnets", "virtualNetworkPeerings", "inboundNatRules")


class Files:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.control_lock = directory / "control.lock"  # Held while starting or stopping.
        self.daemon_lock = directory / "daemon.lock"  # Held by the daemon for as long as it lives.
        self.running = directory / "running.json"  # Written once the daemon serves.
        self.identity = directory / "identity.json"  # Ports and secrets, kept across restarts.
        self.ca = directory / "ca.pem"
        self.server = directory / "server.pem"
        self.state = directory / "azure.db"
        self.calls = directory / "calls.jsonl"
        self.log = directory / "daemon.log"
        self.programs = directory / "programs.json"  # There while clusters get real Kubernetes.
        self.clusters = directory / "clusters"  # A folder for each that did.

    def make_directory(self) -> None:
        for directory in reversed([self.directory, *self.directory.parents]):
            if not directory.is_dir():
                directory.mkdir(mode=0o700, exist_ok=True)

    def erase_state(self) -> None:
        for suffix in ("", "-wal", "-shm"):
            self.state.with_name(self.state.name + suffix).unlink(missing_ok=True)
        self.calls.unlink(missing_ok=True)
        shutil.rmtree(self.clusters, ignore_errors=True)


def open_private(path: Path) -> BinaryIO:
    """For appending, unbuffered, and readable by the owner alone."""
    return open(path, "ab", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600))


def write_private(path: Path, content: bytes) -> None:
    """A reader sees the old content or the new, never a part."""
    partial = path.with_name(path.name + ".new")
    with open_private(partial) as file:
        file.truncate(0)
        file.write(content)
    partial.replace(path)


def is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        return False
    return False


def read_programs(files: Files) -> dict[str, str]:
    """The path of each program of real Kubernetes by its name, or nothing for the light API."""
    try:
        return {name: str(path) for name, path in json.loads(files.programs.read_text()).items()}
    except (OSError, ValueError, AttributeError):
        return {}


def read_calls(path: Path) -> list[dict[str, Any]]:
    calls = []
    with suppress(FileNotFoundError, NotADirectoryError), path.open("rb") as lines:
        for line in lines:
            with suppress(ValueError):  # The last line may be half written.
                if isinstance(call := json.loads(line), dict):
                    calls.append(call)
    return calls


def listed(records: Iterable[tuple[str, dict[str, Any]]]) -> list[dict[str, str]]:
    """The id and type of each resource, and of the parts that are made by a call of their own."""
    ids = []
    for id, body in records:
        parts = (body.get("properties", {}).get(name) or () for name in _LISTED_PARTS)
        named = (part["id"] for each in parts for part in each)
        ids += [id, *(part for part in named if part.lower().startswith(f"{id.lower()}/"))]
    return [{"id": id, "type": Id.of(id).type} for id in sorted(ids, key=str.lower)]
