"""Stored JSON to models. On Kubernetes others write too, and may store what our models refuse."""

import copy
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import ValidationError

from azkube.api.base import Object
from azkube.api.errors import UserError
from azkube.store.protocol import Json, Key

T = TypeVar("T", bound=Object)
_SHOWN_FAULTS = 3
_SALVAGE_ROUNDS = 8


class Unreadable(UserError):
    def __init__(self, key: Key, error: ValidationError) -> None:
        faults = [(".".join(map(str, each["loc"])), each["msg"]) for each in error.errors()]
        # A Secret's validators are not trusted to leave its values out.
        said = [at if key.kind == "Secret" else f"{at}: {why}" for at, why in faults]
        super().__init__(
            f"{key} in namespace {key.namespace} is not valid for this release of azkube",
            cause="; ".join(said[:_SHOWN_FAULTS]),
            field=f"{key} {faults[0][0]}",
            state="nothing is done for it meanwhile",
            fix=f"mend it with `kubectl edit -n {key.namespace} {key}`, or update azkube",
            reason="Unreadable",
        )


def read(kind: type[T], body: Json) -> T:
    """Raises `Unreadable`, unless only the status is at fault: that asks for nothing."""
    try:
        return kind.from_json(body)
    except ValidationError as error:
        is_in_status = all(each["loc"][:1] == ("status",) for each in error.errors())
        if is_in_status and (obj := salvage(kind, body)):
            return obj
        raise Unreadable(Key.of(body), error) from None


def salvage(kind: type[T], body: Json) -> T | None:
    """The object without its faulty fields: enough to know that it is there, not to act on."""
    body = copy.deepcopy(body)
    for _ in range(_SALVAGE_ROUNDS):
        try:
            return kind.from_json(body)
        except ValidationError as error:
            for each in reversed(error.errors()):
                _drop(body, each["loc"])
    return None


def _drop(tree: Any, path: tuple[str | int, ...]) -> None:
    """Remove the deepest part of `path` that exists."""
    parent, last = None, None
    with suppress(LookupError, TypeError):
        for part in path:
            if isinstance(tree, dict | list):
                parent, last, tree = tree, part, tree[part]  # type: ignore[index]
    if parent is not None:
        del parent[last]  # type: ignore[arg-type]
