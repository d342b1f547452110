"""Refusals, in the envelope and the words that Azure uses."""

from collections.abc import Mapping, Sequence
from typing import Any

from azkube.sandbox.arm.calls import Reply

Json = dict[str, Any]


class ArmError(Exception):
    """Raised anywhere while serving a request, it becomes the reply; in an operation, its error."""

    def __init__(
        self,
        status: int,
        code: str,
        message: str,
        *,
        target: str | None = None,
        details: Sequence[Json] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(f"{code}: {message}")
        self.status = status
        self.code = code
        self.message = message
        self.target = target
        self.details = details
        self.headers = dict(headers or {})

    def to_json(self) -> Json:
        error: Json = {"code": self.code, "message": self.message}
        if self.target is not None:
            error["target"] = self.target
        if self.details is not None:
            error["details"] = list(self.details)
        return error

    def reply_body(self) -> Json:
        return {"error": self.to_json()}

    def reply(self) -> Reply:
        return Reply(self.status, self.reply_body(), self.headers)


def not_simulated(what: str) -> ArmError:
    """Not a 404, which a client would take for "gone", nor a 5xx, which it would retry."""
    return ArmError(400, "NotSimulated", f"The azkube sandbox does not simulate {what}.")


def invalid_parameter(target: str, message: str) -> ArmError:
    return ArmError(400, "InvalidParameter", message, target=target)


def missing_parameter(target: str) -> ArmError:
    return invalid_parameter(target, f"Required parameter '{target}' is missing (null).")


def invalid_content(reason: str) -> ArmError:
    return ArmError(
        400,
        "InvalidRequestContent",
        f"The request content was invalid and could not be deserialized: '{reason}'.",
    )
