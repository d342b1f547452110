"""How a command and a manager speak: through a stored ConfigMap that lasts as long as the command.

The command writes `request`, which asks for a fresh pass over its clusters. The manager keeps
`answer` up to date. It cannot live on the Cluster, which a delete outlasts.
"""

import hashlib
import json
import re
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from azkube.operations.state import is_deleting
from azkube.operations.watching import combined
from azkube.runtime.cache import Cache, ClusterKey
from azkube.runtime.indexes import REQUEST, REQUESTS
from azkube.runtime.notices import LeftBehind, Notice
from azkube.runtime.report import Report
from azkube.store.protocol import Conflict, Json, Key, Missing

_CLOSE_ENOUGH = 2.0
_NAME = re.compile(r"[a-z0-9][a-z0-9.-]{0,252}")
_OWN_ANSWER = f"answer-{uuid.uuid4().hex[:8]}"


@dataclass(frozen=True)
class Request:
    key: Key
    clusters: tuple[ClusterKey, ...]
    since: float
    """When the command took its clusters, in Unix time. Notices from then on are for it."""
    is_shared: bool = False
    """Several managers each do a part of the work, and so each gives an answer of its own."""

    @classmethod
    def new(cls, clusters: Iterable[ClusterKey], since: float, *, is_shared: bool = False) -> Self:
        ordered = tuple(sorted(clusters))
        name = f"azkube-request-{uuid.uuid4().hex[:12]}"
        return cls(Key("ConfigMap", ordered[0].namespace, name), ordered, since, is_shared)

    def to_json(self) -> Json:
        metadata = {"name": self.key.name, "namespace": self.key.namespace, "labels": {REQUEST: ""}}
        asked = {"clusters": self.clusters, "since": self.since, "at": time.time()}
        data = {"request": json.dumps(asked | {"shared": self.is_shared})}
        return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def is_request(body: Json) -> bool:
    return body["kind"] == "ConfigMap" and REQUEST in body["metadata"].get("labels", {})


def stored_requests(cache: Cache) -> Iterator[Request]:
    for key in sorted(cache.indexed.get(REQUESTS, ())):
        body = cache.bodies[key]
        # It may be a person's, with our label on it.
        with suppress(LookupError, TypeError, ValueError, OverflowError, RecursionError):
            asked = json.loads(body["data"]["request"])
            clusters = tuple(ClusterKey(*each) for each in asked["clusters"])
            # A state file has one owner, whose earlier commands asked across namespaces.
            if cache.store.is_atomic or all(_may_ask(key, each) for each in clusters):
                yield Request(key, clusters, _since(asked, body), bool(asked.get("shared")))


def _may_ask(request: Key, cluster: ClusterKey) -> bool:
    """Whoever may write a ConfigMap in one namespace must learn nothing of another's clusters."""
    return cluster.namespace == request.namespace and bool(_NAME.fullmatch(cluster.name))


def _since(asked: Json, body: Json) -> float:
    """By the server's clock, if that of the command's machine differs from it."""
    made = datetime.fromisoformat(body["metadata"]["creationTimestamp"]).timestamp()
    skew = made - float(asked.get("at", made))
    return float(asked["since"]) + (skew if abs(skew) > _CLOSE_ENOUGH else 0)


async def write_answer(
    cache: Cache, request: Request, report: Report, notices: list[Notice]
) -> None:
    body = cache.bodies.get(request.key)
    seen = _digest(cache, request)
    # A command or a manager of an earlier release knows only the texts.
    texts = [str(each) for each in notices]
    kept = [each for each in notices if isinstance(each, LeftBehind)]
    text = json.dumps({"report": report.to_json(), "notices": texts, "kept": kept, "seen": seen})
    name = _OWN_ANSWER if request.is_shared else "answer"
    if body is not None and body["data"].get(name) != text:
        with suppress(Conflict, Missing):
            answered = body | {"data": body["data"] | {name: text}}
            cache.record(request.key, await cache.store.update(answered))


def read_answer(cache: Cache, request: Request) -> tuple[Report, list[Notice]]:
    """An answer about another state of the clusters than ours may not end a command as done."""
    data, seen = cache.bodies.get(request.key, {}).get("data", {}), _digest(cache, request)
    answers = [_read(json.loads(data[name]), seen) for name in data if name.startswith("answer")]
    if not answers:
        return Report(), []
    return combined([report for report, _ in answers]), [n for _, told in answers for n in told]


def _read(answer: Json, seen: str) -> tuple[Report, list[Notice]]:
    report = Report.from_json(answer["report"])
    is_current = answer["seen"] == seen
    kept = {str(each): each for each in map(LeftBehind._make, answer.get("kept", ()))}
    notices: list[Notice] = [kept.get(each, each) for each in answer["notices"]]
    return report if is_current else Report(failures=report.failures), notices


def _digest(cache: Cache, request: Request) -> str:
    """Of which objects there are. Their versions may never stand still: tokens keep rotating."""
    keys = sorted(key for cluster in request.clusters for key in cache.by_cluster.get(cluster, ()))
    present = [(key, is_deleting(cache.bodies[key])) for key in keys]
    return hashlib.sha256(json.dumps(present).encode()).hexdigest()
