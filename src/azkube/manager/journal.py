"""What a manager tells: a line for each change in how an object stands, and the notices."""

import time
from collections import deque
from collections.abc import Callable, Collection
from typing import NamedTuple

from azkube.api.base import Object
from azkube.api.errors import UserError
from azkube.operations.redaction import redacted_text
from azkube.operations.state import condition
from azkube.operations.tree import State, state_of
from azkube.runtime.cache import Change, ClusterKey, cluster_key
from azkube.runtime.notices import Notice
from azkube.runtime.objects import key_of
from azkube.store.database import UNUSABLE
from azkube.store.protocol import Json, Key

_MOST_NOTICES = 10_000
_BETWEEN_REMINDERS = 60.0
_PASSING = ("Pending", "WaitingForOwner")


class Line(NamedTuple):
    level: str
    message: str
    cluster: ClusterKey | None = None
    key: Key | None = None


class Journal:
    def __init__(self, write: Callable[[Line], None]) -> None:
        self._write = write
        self._notices: deque[tuple[float, ClusterKey | None, Notice]] = deque(maxlen=_MOST_NOTICES)
        self._told: dict[Key, set[str]] = {}
        self._quiet_until = 0.0

    def say(
        self, level: str, text: str, cluster: ClusterKey | None = None, key: Key | None = None
    ) -> None:
        self._write(Line(level, redacted_text(text), cluster, key))

    def notice(self, obj: Object, notice: Notice) -> None:
        """A controller may repeat it on every pass. Each command hears it; the log has it once."""
        key, cluster, text = key_of(obj), cluster_key(obj.to_json()), str(notice)
        self._notices.append((time.time(), cluster, notice))
        if text not in self._told.setdefault(key, set()):
            self._told[key].add(text)
            self.say("info", text, cluster, key)

    def unsaved(self, result: object) -> None:
        """A state file that takes no write cannot hold the condition which would say so."""
        is_due = time.monotonic() >= self._quiet_until
        if is_due and isinstance(result, UserError) and result.reason == UNUSABLE:
            self._quiet_until = time.monotonic() + _BETWEEN_REMINDERS
            self.say("error", str(result))

    def notices(self, clusters: Collection[ClusterKey], since: float) -> list[Notice]:
        told = (each for at, cluster, each in self._notices if at >= since and cluster in clusters)
        return list(dict.fromkeys(told))

    def observe(self, change: Change) -> None:
        key, old, new = change.key, change.old, change.new
        if new is None:
            self._told.pop(key, None)
            if old and _status(old) and not _is_detail(key):
                self.say("info", "Deleted", cluster_key(old), key)
        elif change.author and (status := _status(new)) and status != (old and _status(old)):
            if state_of(new) is State.FAILED:
                self.say("error", status, cluster_key(new), key)
            elif not _is_detail(key) and condition(new, "Ready").get("reason") not in _PASSING:
                self.say("info", status, cluster_key(new), key)


def _status(body: Json) -> str:
    ready = condition(body, "Ready")
    return ": ".join(filter(None, (ready.get("reason"), ready.get("message"))))


def _is_detail(key: Key) -> bool:
    return key.kind == "KubeadmConfig" or key.kind.endswith("Template")
