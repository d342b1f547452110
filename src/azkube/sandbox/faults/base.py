"""What every kind of fault has: its options, its dice, and the moments at which it can act."""

import hashlib
import random
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from azkube.sandbox.arm.calls import Call, Reply
from azkube.sandbox.arm.ids import GUID
from azkube.sandbox.arm.operations import Operation

if TYPE_CHECKING:
    from azkube.sandbox.arm.cloud import Cloud


class Fault:
    """An instance lives while its kind is on. A hook that acts marks the call in the log."""

    name: ClassVar[str]
    summary: ClassVar[str]
    transient: ClassVar[bool] = True  # A patient client gets through it, so `all` includes it.
    default_rate: ClassVar[float | None] = None  # None if it takes no rate.

    def __init__(self, cloud: "Cloud", options: Mapping[str, Any]) -> None:
        self.cloud = cloud
        self.options = options
        self._throws: Counter[str] = Counter()

    def signing_in(self, client_id: str) -> Reply | None:
        """An answer in place of a token."""
        return None

    def before(self, call: Call) -> Reply | None:
        """Answer in place of Azure, by a reply or an `ArmError`."""
        return None

    def started(self, call: Call, operation: Operation) -> bool:
        """The call has started this operation. True if the fault changed its course."""
        return False

    def after(self, call: Call, reply: Reply) -> Reply | None:
        """The call has had its effect. A reply or an `ArmError` replaces its answer."""
        return None

    def page_size(self, call: Call, total: int) -> int | None:
        """The most items on this page of a list."""
        return None

    def close(self) -> None:
        """The kind is switched off, or the sandbox stops."""

    def matches(self, text: str) -> bool:
        return self.options.get("match", "").lower() in text.lower()

    def strikes(self, subject: Call | str) -> random.Random | None:
        """At the kind's rate, dice with which to choose the details.

        They depend on the seed, the subject and how often it came before, and so not on the
        order in which different requests arrive.
        """
        key = (subject if isinstance(subject, str) else self.key(subject)).lower()
        if not self.matches(key):
            return None
        key = GUID.sub("", key)  # They differ from run to run.
        self._throws[key] += 1
        text = f"{self.options.get('seed', 0)} {self.name} {key} {self._throws[key]}"
        dice = random.Random(hashlib.sha256(text.encode(errors="replace")).digest())
        return dice if dice.random() < self.options.get("rate", 1) else None

    def key(self, call: Call) -> str:
        """A poll is known by what it waits for, since its URL is new each time."""
        operation = polled(self.cloud, call)
        if operation:
            return f"poll {operation.action} {operation.target}"
        return f"{call.method} {call.path}"


def polled(cloud: "Cloud", call: Call) -> Operation | None:
    return cloud.operations.find(call.path.rpartition("/")[2].lower())


def provider(call: Call) -> str:
    """The namespace that answers a call, as the path spells it."""
    parts = call.path.split("/")
    at = [index for index, part in enumerate(parts[:-1]) if part.lower() == "providers"]
    return parts[at[-1] + 1] if at else "Microsoft.Resources"
