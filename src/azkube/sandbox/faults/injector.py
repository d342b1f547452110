"""Runs the faults that are on, and remembers which of them touched the current request."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, TypeVar

from azkube.sandbox.arm.calls import Call, Reply
from azkube.sandbox.arm.errors import ArmError
from azkube.sandbox.faults.base import Fault
from azkube.sandbox.faults.rules import Rules

if TYPE_CHECKING:
    from azkube.sandbox.arm.cloud import Cloud

T = TypeVar("T")


class Injector:
    def __init__(self, cloud: "Cloud", kinds: Iterable[type[Fault]]) -> None:
        self._cloud = cloud
        self._kinds = list(kinds)
        self._on: list[Fault] = []
        self._marks: list[str] = []
        self.headers: dict[str, str] = {}  # For the current request's reply, whoever makes it.

    def follow_settings(self) -> None:
        """A kind whose options are unchanged goes on where it is."""
        wanted = self._cloud.setting("faults", {})
        kept = {f.name: f for f in self._on if f.options == wanted.get(f.name)}
        for fault in self._on:
            if fault.name not in kept:
                fault.close()
        self._on = [
            kept.get(kind.name) or kind(self._cloud, wanted[kind.name])
            for kind in self._kinds
            if kind.name in wanted
        ]
        if self._cloud.setting("rules"):
            self._on.append(Rules(self._cloud, {}))

    def close(self) -> None:
        while self._on:
            self._on.pop().close()

    def get(self, name: str) -> Fault | None:
        """The kind, if it is on: for a fault that acts deep inside a resource type."""
        return next((fault for fault in self._on if fault.name == name), None)

    def mark(self, name: str) -> None:
        if name not in self._marks:
            self._marks.append(name)

    def take_marks(self) -> list[str]:
        """Requests are served one at a time, so these are the marks of the last."""
        marks, self._marks = self._marks, []
        return marks

    def signing_in(self, client_id: str) -> Reply | None:
        return self._first(lambda fault: fault.signing_in(client_id))

    def before(self, call: Call) -> Reply | None:
        return self._first(lambda fault: fault.before(call))

    def page_size(self, call: Call, total: int) -> int | None:
        return self._first(lambda fault: fault.page_size(call, total))

    def started(self, call: Call, operation: str) -> None:
        for fault in self._on:
            if fault.started(call, self._cloud.operations.get(operation)):
                self.mark(fault.name)

    def after(self, call: Call, reply: Reply) -> Reply:
        for fault in self._on:
            try:
                changed = fault.after(call, reply)
            except ArmError as error:
                changed = error.reply()
            if changed:
                self.mark(fault.name)
                reply = changed
        return reply

    def _first(self, hook: Callable[[Fault], T | None]) -> T | None:
        for fault in self._on:
            try:
                result = hook(fault)
            except ArmError:
                self.mark(fault.name)
                raise
            if result is not None:
                self.mark(fault.name)
                return result
        return None
