"""The two kinds of failure. Any other exception is a bug in azkube."""

from collections.abc import Sequence

_LABELS = ("cause", "field", "state", "fix", "ref")


class UserError(Exception):
    """Something that trying again will not cure: what failed, why, and what to do about it."""

    def __init__(
        self,
        what: str,
        *,
        cause: str = "",
        fix: str = "",
        field: str = "",
        state: str = "",
        reference: str = "",
        reason: str = "Failed",
    ) -> None:
        super().__init__(what)
        self.what = what
        self.cause = cause
        self.fix = fix
        self.field = field
        """The manifest field behind it, as `Kind/name spec.path`."""
        self.state = state
        self.reference = reference
        self.reason = reason
        """One CamelCase word for a condition, such as Azure's error code."""

    def details(self) -> list[tuple[str, str]]:
        """The labelled lines that follow `what`, without the empty ones."""
        texts = (self.cause, self.field, self.state, self.fix, self.reference)
        return [(label, text) for label, text in zip(_LABELS, texts, strict=True) if text]

    def __str__(self) -> str:
        return "\n".join([self.what, *(f"  {k + ':':<6} {v}" for k, v in self.details())])

    @staticmethod
    def is_quoted_in(message: str) -> bool:
        """A guess, for a condition whose writer did not say whether it is a failure."""
        return any(f"\n  {label}: " in message for label in _LABELS)


class UserErrors(UserError):
    """Several faults found in one pass, so that the person can mend them all at once."""

    def __init__(self, errors: Sequence[UserError]) -> None:
        super().__init__(f"{len(errors)} problems")
        self.errors = tuple(errors)

    def __str__(self) -> str:
        return "\n".join(str(error) for error in self.errors)


def as_one(errors: Sequence[UserError]) -> UserError:
    return errors[0] if len(errors) == 1 else UserErrors(errors)


class TransientError(Exception):
    """Something that is likely to pass. The runtime tries again quietly, with back-off."""

    def __init__(self, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after
