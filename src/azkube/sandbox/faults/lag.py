"""Eventual consistency: reads that are behind the writes, and a directory that is behind both."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from azkube.sandbox.arm import access, lifecycle
from azkube.sandbox.arm.calls import Call, Reply
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import clone, dig, same
from azkube.sandbox.arm.errors import Json
from azkube.sandbox.arm.ids import GROUP_TYPE, Id
from azkube.sandbox.faults.base import Fault
from azkube.sandbox.identity.assignments import ROLE_ASSIGNMENTS, principal_not_found

_GET_LAG = (2, 15)  # Seconds on Azure's clock, from the end of the write.
_LIST_LAG = (15, 60)
_FASTEST = 20  # At a higher speed a list's lag would be over before a client could look.
_PRINCIPAL_LAG = (10, 120)
_ROLE_LAG = (30, 600)


@dataclass(frozen=True, slots=True)
class _Past:
    id: Id
    body: Json | None  # None if the resource did not exist.
    get_until: float
    list_until: float


class StaleReads(Fault):
    name = "stale-read"
    summary = "Lists lag behind writes, and a GET misses what was just created"
    default_rate = 0.3

    def __init__(self, cloud: Cloud, options: Mapping[str, Any]) -> None:
        super().__init__(cloud, options)
        self._past: dict[str, _Past] = {}
        self._writing: tuple[Id, Json | None] | None = None

    def before(self, call: Call) -> Reply | None:
        self._writing = None
        id = Id.parse(call.path)
        kind = self.cloud.types.get(id.type.lower()) if id else None
        if id is None or kind is None or not kind.tracked or id.is_child:
            return None
        if call.method in ("PUT", "PATCH", "DELETE"):
            self._writing = id, clone(lifecycle.show(self.cloud, id, call))
        elif (past := self._past.get(id.key)) and not past.body and time.time() < past.get_until:
            raise kind.not_found(id)
        return None

    def after(self, call: Call, reply: Reply) -> Reply | None:
        now = time.time()
        if self._writing and reply.status < 300:
            self._remember(call, *self._writing)
        if call.method != "GET" or not isinstance(dig(reply.body, "value"), list):
            return None
        self._past = {key: past for key, past in self._past.items() if now < past.list_until}
        items = self._as_it_was(call, reply.body["value"], last="nextLink" not in reply.body)
        if items == reply.body["value"]:
            return None
        return replace(reply, body={**reply.body, "value": items})

    def _remember(self, call: Call, id: Id, body: Json | None) -> None:
        self._past.pop(id.key, None)
        if dice := self.strikes(call):
            record = self.cloud.state.get(id)
            operation = self.cloud.operations.find(record.operation or "") if record else None
            end = operation.due if operation else time.time()
            get = dice.uniform(*_GET_LAG) / self.cloud.speed
            lists = dice.uniform(*_LIST_LAG) / min(self.cloud.speed, _FASTEST)
            self._past[id.key] = _Past(id, body, end + get, end + lists)

    def _as_it_was(self, call: Call, items: list[Json], *, last: bool) -> list[Json]:
        shown = []
        for item in items:
            past = self._past.get(str(dig(item, "id")).lower())
            if past is None:
                shown.append(item)
            elif past.body:
                shown.append({key: past.body[key] for key in item if key in past.body})
        if last and "$filter" not in call.query:
            gone = (past for past in self._past.values() if not self.cloud.state.get(past.id))
            shown += filter(None, (_listed(call, past) for past in gone))
        return shown


def _listed(call: Call, past: _Past) -> Json | None:
    """A deleted resource as this list would have shown it, if it would have."""
    id, path = past.id, call.path.lower()
    if past.body is None:
        return None
    if id.type == GROUP_TYPE:
        return past.body if path == id.key.rpartition("/")[0] else None
    for scope in (id.group_id, f"/subscriptions/{id.subscription}"):
        if same(path, f"{scope}/providers/{id.type}"):
            return past.body
        if same(path, f"{scope}/resources"):
            return {key: value for key, value in past.body.items() if key != "properties"}
    return None


class IdentityLag(Fault):
    name = "identity-lag"
    summary = "A new identity is PrincipalNotFound, and a new role takes minutes to work"
    default_rate = 1.0

    def __init__(self, cloud: Cloud, options: Mapping[str, Any]) -> None:
        super().__init__(cloud, options)
        self._extra: dict[str, float] = {}
        self._granting = ""
        self._timers: list[asyncio.TimerHandle] = []
        for held in cloud.state.table(access.GRANTS).values():
            for grant in held.values():
                self._announce(grant.get("from", 0))

    def before(self, call: Call) -> Reply | None:
        self._granting = ""
        id = Id.parse(call.path)
        if call.method != "PUT" or not id or not same(id.type, ROLE_ASSIGNMENTS):
            return None
        principal = str(dig(call.body, "properties.principalId")).lower()
        if known := self.cloud.state.table(access.MANAGED).get(principal, {}).get("known"):
            if principal not in self._extra:
                dice = self.strikes(f"principal {call.path}")
                self._extra[principal] = dice.uniform(*_PRINCIPAL_LAG) if dice else 0
            extra = self._extra[principal]
            if extra and time.time() < known + extra / self.cloud.speed:
                raise principal_not_found(principal, call.caller.tenant)
        if not self.cloud.state.get(id):
            self._granting = principal
        return None

    def after(self, call: Call, reply: Reply) -> Reply | None:
        held = self.cloud.state.table(access.GRANTS).get(self._granting, {})
        key = call.path.lower()
        if key not in held or not (dice := self.strikes(call)):
            return None
        start = self.cloud.after(dice.uniform(*_ROLE_LAG))
        late = {**held, key: {**held[key], "from": start}}
        self.cloud.state.put(access.GRANTS, self._granting, late)
        self._announce(start)
        return reply

    def close(self) -> None:
        for timer in self._timers:
            timer.cancel()

    def _announce(self, start: float) -> None:
        """Simulated clusters look at their rights again only when they are told to."""
        if (wait := start - time.time()) > 0:
            loop = asyncio.get_running_loop()
            self._timers.append(loop.call_later(wait + 0.01, self.cloud.guests.access_changed))
