"""Every kind of fault, and how a request to switch some on or off becomes the setting `faults`."""

from collections.abc import Mapping
from typing import Any

from azkube.sandbox.arm.errors import ArmError, Json
from azkube.sandbox.faults.base import Fault
from azkube.sandbox.faults.lag import IdentityLag, StaleReads
from azkube.sandbox.faults.operations import FailedOperations, SlowOperations
from azkube.sandbox.faults.refusals import Allocation, Lock, Policy, ReadOnlyLock
from azkube.sandbox.faults.throttle import Throttle
from azkube.sandbox.faults.wire import ExpiringTokens, Paging, Resets, ServerErrors

# In the order in which they see a request, and its reply.
KINDS: tuple[type[Fault], ...] = (
    ExpiringTokens,
    Throttle,
    StaleReads,
    IdentityLag,
    ServerErrors,
    Lock,
    ReadOnlyLock,
    Policy,
    Allocation,
    SlowOperations,
    FailedOperations,
    Paging,
    Resets,
)
_BY_NAME = {kind.name: kind for kind in KINDS}


def describe(on: Mapping[str, Json]) -> list[Json]:
    return [
        {
            "kind": kind.name,
            "summary": kind.summary,
            "transient": kind.transient,
            "on": kind.name in on,
            **{name: on.get(kind.name, {}).get(name) for name in ("seed", "rate", "match")},
        }
        for kind in KINDS
    ]


def changes(request: Json) -> dict[str, Json | None]:
    """From `kinds` and either `clear` or any of `seed`, `rate` and `match`."""
    names = request.get("kinds", ())
    kinds = [kind for name in names for kind in _named(name)]
    if request.get("clear"):
        return dict.fromkeys(kind.name for kind in (kinds or KINDS))
    given = {name: request[name] for name in ("seed", "rate", "match") if name in request}
    if "rate" in given and all(kind.default_rate is None for kind in kinds):
        raise _invalid(f"{' and '.join(names)} takes no rate: it strikes wherever it applies")
    wanted: dict[str, Json | None] = {}
    for kind in kinds:
        options = {"seed": 0, "rate": kind.default_rate} | given
        if kind.default_rate is None:
            del options["rate"]
        wanted[kind.name] = options
    return wanted


def check(faults: Mapping[str, Any]) -> None:
    for name, options in faults.items():
        if name not in _BY_NAME:
            raise _unknown(name)
        if not isinstance(options, dict) or options.keys() - {"seed", "rate", "match"}:
            raise _invalid(f"the fault {name} takes a map of seed, rate and match")
        rate = options.get("rate", 1)
        if not isinstance(rate, int | float) or not 0 < rate <= 1:
            raise _invalid(f"a fault's rate must be above 0 and at most 1, and {rate} is not")
        if not isinstance(options.get("seed", 0), int):
            raise _invalid("a fault's seed must be a whole number")
        if not isinstance(match := options.get("match", "/"), str) or not match.strip():
            raise _invalid("a fault's match must be a part of a resource id, and not empty")


def _named(name: str) -> list[type[Fault]]:
    if name == "all":
        return [kind for kind in KINDS if kind.transient]
    if name not in _BY_NAME:
        raise _unknown(name)
    return [_BY_NAME[name]]


def _unknown(name: str) -> ArmError:
    return _invalid(f"there is no fault {name!r}; there are {', '.join(_BY_NAME)} and all")


def _invalid(message: str) -> ArmError:
    return ArmError(400, "InvalidSetting", message)
