"""Which of the things that controllers do become Kubernetes Events."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from azkube.api.base import Object
from azkube.api.conditions import has_failed
from azkube.runtime.cache import Cache, Change
from azkube.runtime.notices import LeftBehind, Notice
from azkube.runtime.objects import key_of
from azkube.store.kubernetes.api import KubeApi
from azkube.store.kubernetes.events import Recorder
from azkube.store.protocol import Json


@asynccontextmanager
async def announcing(
    api: KubeApi, cache: Cache, instance: str
) -> AsyncIterator[Callable[[Object, Notice], None]]:
    """Announce each change of a `Ready` condition made in this process, and give a `notify`."""
    async with Recorder(api, instance) as recorder:

        def on_change(change: Change) -> None:
            if change.author is not None and change.new is not None:
                _announce(recorder, change.new, _ready(change.old), _ready(change.new))

        def notify(obj: Object, notice: Notice) -> None:
            is_kept = isinstance(notice, LeftBehind)
            about = cache.bodies.get(key_of(obj)) or obj.to_json()
            recorder.record(about, "Kept" if is_kept else "Notice", str(notice), is_warning=is_kept)

        cache.listeners.append(on_change)
        try:
            yield notify
        finally:
            cache.listeners.remove(on_change)


def _announce(recorder: Recorder, about: Json, old: Json, new: Json) -> None:
    message = new.get("message", "")
    is_failure = has_failed(about.get("status", {}))
    # While an object waits, its message counts along; only a failure's is news.
    fields = ("status", "reason", "message") if is_failure else ("status", "reason")
    if new and any(old.get(each) != new.get(each) for each in fields):
        text = message or f"Ready is {new['status']}"
        recorder.record(about, new.get("reason") or "Ready", text, is_warning=is_failure)


def _ready(body: Json | None) -> Json:
    conditions = (body or {}).get("status", {}).get("conditions") or []
    return next((each for each in conditions if each["type"] == "Ready"), {})
