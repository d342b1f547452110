"""Whether the holder of a Lease may still be at work, judged without trusting its clock."""

import hashlib
import os
import socket
import time
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from azkube.store.locks import Holder
from azkube.store.protocol import Json

_COMMAND, _HOST, _PID, _MACHINE = (f"azkube.io/{n}" for n in ("command", "host", "pid", "machine"))
_WORST_SKEW = 300.0
"""Clocks further apart than this break tokens and certificates too."""


def signature(command: str) -> dict[str, str]:
    """The annotations by which this process is known as a Lease's holder."""
    pid, host = str(os.getpid()), socket.gethostname()
    return {_COMMAND: command, _HOST: host, _PID: pid, _MACHINE: _machine()}


def holder_of(lease: Json) -> Holder | None:
    notes = lease["metadata"].get("annotations") or {}
    with suppress(KeyError, ValueError):
        return Holder(int(notes[_PID]), notes[_COMMAND], notes[_HOST])
    return None


def is_fresh(lease: Json) -> bool:
    """Renewed in time by our own clock. Enough for advice, but not for taking over."""
    return not _is_vacant(lease) and _age(lease) < _seconds(lease)


class Witness:
    """Remembers since when each Lease has stood still."""

    def __init__(self) -> None:
        self._seen: dict[str, tuple[str, float]] = {}

    def may_live(self, lease: Json) -> bool:
        uid, version = lease["metadata"]["uid"], lease["metadata"]["resourceVersion"]
        if _is_vacant(lease):
            self._seen.pop(uid, None)
            return False
        if uid not in self._seen and _age(lease) > _seconds(lease) + _WORST_SKEW:
            return False
        if self._seen.get(uid, ("",))[0] != version:
            self._seen[uid] = (version, time.monotonic())
        return time.monotonic() - self._seen[uid][1] < _seconds(lease)


def _seconds(lease: Json) -> float:
    return float(lease["spec"].get("leaseDurationSeconds") or 15)


def _age(lease: Json) -> float:
    renewed = lease["spec"].get("renewTime") or lease["metadata"]["creationTimestamp"]
    return (datetime.now(UTC) - datetime.fromisoformat(renewed)).total_seconds()


def _is_vacant(lease: Json) -> bool:
    identity = (lease.get("spec") or {}).get("holderIdentity")
    if not identity:
        return True
    holder, notes = holder_of(lease), lease["metadata"].get("annotations") or {}
    # Another program that takes a Lease leaves our annotations on it.
    if not holder or not identity.startswith(f"{holder.host}_{holder.pid}_"):
        return False
    return notes.get(_MACHINE) == _machine() and _is_gone(holder.pid)


def _is_gone(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return True
    except (PermissionError, OverflowError):
        return False
    with suppress(OSError, IndexError):  # Dead, and not yet waited for.
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    return False


@cache
def _machine() -> str:
    """Equal only where process numbers mean the same: containers share a host's name or boot."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
        marks = f"{boot} {Path('/proc/self/ns/pid').readlink()}"
    except OSError:
        marks = str(uuid.getnode())
    return hashlib.sha256(f"{socket.gethostname()} {marks}".encode()).hexdigest()[:16]
