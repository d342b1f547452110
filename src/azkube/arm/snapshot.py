"""One view of Azure for a stretch of work that only reads, such as a plan and its checks."""

import json
from collections.abc import Awaitable, Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")


@dataclass
class _Snapshot:
    answers: dict[Hashable, str] = field(default_factory=dict)
    """As JSON text: each reader gets a copy of its own, and `deepcopy` is slow on a long list."""
    is_open: bool = True
    """A task that was started within keeps its context, and may outlive the stretch."""


_current: ContextVar[_Snapshot | None] = ContextVar("snapshot", default=None)


@contextmanager
def reading_once() -> Iterator[None]:
    """Within, what has been read is not read again. Nothing may write or poll meanwhile."""
    snapshot = _Snapshot()
    token = _current.set(snapshot)
    try:
        yield
    finally:
        _current.reset(token)
        snapshot.is_open = False
        snapshot.answers.clear()


def holds(key: Hashable) -> bool:
    snapshot = _current.get()
    return snapshot is not None and key in snapshot.answers


async def once(key: Hashable, read: Callable[[], Awaitable[T]]) -> T:
    """That something is missing is never kept."""
    snapshot = _current.get()
    if snapshot is not None and key in snapshot.answers:
        kept: T = json.loads(snapshot.answers[key])
        return kept
    answer = await read()
    if answer and snapshot is not None and snapshot.is_open:
        snapshot.answers[key] = json.dumps(answer)
    return answer
