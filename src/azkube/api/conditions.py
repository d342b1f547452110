"""Conditions: how a controller says what holds for an object, and what it waits for."""

from datetime import UTC, datetime
from typing import Literal, Protocol

from pydantic import ConfigDict

from azkube.api.base import Json, Model, ObjectMeta, many
from azkube.api.errors import UserError

Verdict = Literal["True", "False", "Unknown"]
FAILED = "Failed"
"""Stands beside a `Ready` that is false, with its reason, and tells a failure from a wait."""


class Observed(Model):
    """Part of a status. Other controllers write statuses too, so unknown keys are passed over."""

    model_config = ConfigDict(extra="ignore")


class Condition(Observed):
    type: str
    status: Verdict
    reason: str = ""
    message: str = ""
    last_transition_time: str = ""
    observed_generation: int | None = None


class Status(Observed):
    conditions: list[Condition] = many()
    observed_generation: int | None = None


class HasStatus(Protocol):
    @property
    def metadata(self) -> ObjectMeta: ...

    @property
    def status(self) -> Status: ...


def timestamp(moment: datetime) -> str:
    """A time as Kubernetes writes it: RFC 3339, in UTC, to the second."""
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def get_condition(obj: HasStatus, type: str) -> Condition | None:
    for each in obj.status.conditions:  # Called for every machine in every pass over them.
        if each.type == type:
            return each
    return None


def is_true(obj: HasStatus, type: str) -> bool:
    condition = get_condition(obj, type)
    return condition is not None and condition.status == "True"


def is_false(obj: HasStatus, type: str) -> bool:
    condition = get_condition(obj, type)
    return condition is not None and condition.status == "False"


def set_condition(
    obj: HasStatus, type: str, status: bool | None, reason: str, message: str = "", *, now: datetime
) -> None:
    """Add or replace a condition; `None` is Unknown. Its time moves only when its status does."""
    said: Verdict = "Unknown" if status is None else "True" if status else "False"
    old, found = get_condition(obj, type), (said, reason, message, obj.metadata.generation)
    if old and (old.status, old.reason, old.message, old.observed_generation) == found:
        return
    new = Condition(
        type=type,
        status=said,
        reason=reason,
        message=message,
        last_transition_time=timestamp(now),
        observed_generation=obj.metadata.generation,
    )
    if old is None:
        obj.status.conditions.append(new)
        return
    if old.status == new.status:
        new.last_transition_time = old.last_transition_time
    obj.status.conditions[obj.status.conditions.index(old)] = new


def set_ready(
    obj: HasStatus, ready: bool, reason: str, message: str, *, failed: bool = False, now: datetime
) -> None:
    set_condition(obj, "Ready", ready, reason, message, now=now)
    if not ready:
        set_condition(obj, FAILED, failed, reason, now=now)
    elif earlier := get_condition(obj, FAILED):
        obj.status.conditions.remove(earlier)


def has_failed(status: Json) -> bool:
    """Whether a stored status tells of an error that waiting will not cure, its own or a part's."""
    found = {each["type"]: each for each in status.get("conditions") or ()}
    ready, failed = found.get("Ready") or found.get("Available"), found.get(FAILED)
    if ready is None or ready.get("status") == "True":
        return False
    if failed and failed.get("reason") == ready.get("reason"):
        return bool(failed.get("status") == "True")
    # An earlier release or upstream's controllers wrote it, and left only the error's text.
    return ready.get("reason") == FAILED or UserError.is_quoted_in(ready.get("message", ""))
