"""One simulated Azure: its state, settings, operations and resource types."""

import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from azkube.sandbox.arm.errors import Json
from azkube.sandbox.arm.ids import Id
from azkube.sandbox.arm.operations import Operations
from azkube.sandbox.arm.state import Record, State
from azkube.sandbox.arm.types import ResourceType

if TYPE_CHECKING:
    from azkube.sandbox.faults.injector import Injector
    from azkube.sandbox.guest.guests import Guests
    from azkube.sandbox.identity.tokens import Tokens


class Cloud:
    faults: "Injector"  # Set by the world.
    guests: "Guests"  # Set by their host.
    tokens: "Tokens"  # Set by the server, whose key outlives a reset.

    def __init__(self, state: State, endpoint: str, speed: float) -> None:
        self.state = state
        self.endpoint = endpoint
        self.speed = speed
        self.types: dict[str, ResourceType] = {}
        self._inline: dict[str, list[ResourceType]] = {}
        self.operations = Operations(self)
        # Told the record and what happened to it: "create", "update", "delete", or an action.
        # "wipe" is a machine that loses its OS disk, to boot anew.
        self.observers: list[Callable[[Record, str], None]] = []

    def register(self, types: Iterable[ResourceType]) -> None:
        for kind in types:
            self.types[kind.name.lower()] = kind
            if kind.inline:
                self._inline.setdefault(kind.name.rpartition("/")[0], []).append(kind)

    @property
    def settings(self) -> Json:
        """What `Sandbox.configure` was given, merged; see `settings.py`."""
        return self.state.table("settings")

    def setting(self, name: str, default: Any = None) -> Any:
        return self.settings.get(name, default)

    def type_of(self, id: Id) -> ResourceType:
        return self.types[id.type.lower()]

    def inline_types(self, parent: ResourceType) -> list[ResourceType]:
        return self._inline.get(parent.name, [])

    def after(self, seconds: float) -> float:
        """The wall time at which something ends that takes this long on real Azure."""
        return time.time() + seconds / self.speed

    def notify(self, record: Record, event: str) -> None:
        for observer in self.observers:
            observer(record, event)

    def remove(self, record: Record) -> None:
        """Delete a resource and all beneath it at once, with no check."""
        for child in self.state.in_scope(record.id):
            if self.state.get(child.id):
                self.remove(child)
        self.state.remove(record)
        self.operations.abandon(record)
        self.type_of(record.id).deleted(self, record)
        self.notify(record, "delete")
