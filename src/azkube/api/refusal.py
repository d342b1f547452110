"""A field, or an edit to one, that azkube will not act on."""

from collections.abc import Iterable
from dataclasses import dataclass

from azkube.api.base import Object
from azkube.api.errors import UserError, as_one


@dataclass(frozen=True)
class Refusal:
    path: str
    cause: str
    fix: str

    def error(self, obj: Object) -> UserError:
        return UserError(
            f"{obj.ref} cannot be applied",
            cause=self.cause,
            field=f"{obj.ref} {self.path}",
            fix=self.fix,
            reason="Unsupported",
        )


def raise_any(refusals: Iterable[Refusal], obj: Object) -> None:
    errors = [refusal.error(obj) for refusal in refusals]
    if errors:
        raise as_one(errors)
