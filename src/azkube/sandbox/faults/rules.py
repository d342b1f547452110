"""The setting `rules`: one exact error for chosen requests, with no dice."""

import re

from azkube.sandbox.arm.calls import Call, Reply
from azkube.sandbox.arm.errors import ArmError, Json
from azkube.sandbox.arm.operations import Operation
from azkube.sandbox.faults.base import Fault


class Rules(Fault):
    name = "rule"

    def before(self, call: Call) -> Reply | None:
        error = self._take(call, "before")
        return error.reply() if error else None

    def started(self, call: Call, operation: Operation) -> bool:
        if error := self._take(call, "operation"):
            self.cloud.operations.doom(operation.id, error)
        return error is not None

    def after(self, call: Call, reply: Reply) -> Reply | None:
        error = self._take(call, "after")
        return error.reply() if error else None

    def _take(self, call: Call, when: str) -> ArmError | None:
        rules: list[Json] = self.cloud.setting("rules", [])
        for rule in rules:
            if rule.get("when", "before") == when and _matches(rule, call):
                if "times" in rule:
                    rule["times"] -= 1
                    self.cloud.state.put("settings", "rules", rules)
                return ArmError(
                    rule.get("status", 500),
                    rule.get("code", "InternalServerError"),
                    rule.get("message", "An error occurred."),
                    headers={name: str(value) for name, value in rule.get("headers", {}).items()},
                )
        return None


def _matches(rule: Json, call: Call) -> bool:
    return (
        rule.get("times", 1) > 0
        and rule.get("method", call.method).upper() == call.method
        and re.search(rule.get("path", ""), call.path, re.IGNORECASE) is not None
    )
