"""A request and its reply, free of HTTP's machinery."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True)
class Caller:
    client_id: str
    object_id: str
    tenant: str


PLATFORM = Caller("", "", "")  # Azure itself, acting on no request.


@dataclass(frozen=True, slots=True)
class Call:
    method: str
    path: str  # Decoded, without empty segments.
    caller: Caller
    query: Mapping[str, str] = field(default_factory=dict)  # Keys in lower case.
    headers: Mapping[str, str] = field(default_factory=dict)  # Keys in lower case.
    body: Any = None

    @property
    def api_version(self) -> str:
        return self.query.get("api-version", "")

    @property
    def subscription(self) -> str:
        """Empty for a path outside any subscription."""
        parts = self.path.lower().split("/")
        return parts[2] if len(parts) > 2 and parts[1] == "subscriptions" else ""

    def expands(self, what: str) -> bool:
        return what.lower() in self.query.get("$expand", "").lower().replace(" ", "").split(",")


@dataclass(slots=True)
class Reply:
    status: int = 200
    body: Any = None  # JSON, or a str for plain text.
    headers: dict[str, str] = field(default_factory=dict)
    lost: bool = False  # The connection is reset in its place.


@dataclass(frozen=True, slots=True)
class Route:
    """A request that is not the life cycle of a stored resource: a catalogue, a usage list.

    `pattern` is matched without case. Each `{name}` takes one segment, and `{name*}` any number;
    they reach the handler as keywords: `handler(cloud, call, name=...)`. Routes win over types.
    """

    method: str
    pattern: str
    handler: Callable[..., Reply]
