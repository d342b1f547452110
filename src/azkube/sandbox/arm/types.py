"""What a resource type tells the frame. A type is a stateless subclass of `ResourceType`.

The frame routes, authorizes, finds the group and the parent, checks `If-Match`, the location, tags
and unknown fields, and keeps `id`, `name`, `type`, `location`, `etag` and `provisioningState`.
Nothing awaits while a request is served, so a type never meets another request half-way.

A child is stored in one of two ways. With `inline`, it is an item of that list in its parent's
`properties`: a PUT or DELETE of it is a `build` of the *parent* with the list changed, so one
function holds the rules for both URLs. Otherwise it is a record of its own.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

from azkube.sandbox.arm.calls import Call, Reply
from azkube.sandbox.arm.errors import ArmError, Json
from azkube.sandbox.arm.ids import Id
from azkube.sandbox.arm.state import Record

if TYPE_CHECKING:
    from azkube.sandbox.arm.cloud import Cloud


@dataclass(frozen=True, slots=True)
class Answer:
    """How Azure answers one kind of write. With no `headers` it is done at once."""

    status: int
    headers: Literal["", "operation", "location", "both"] = ""
    seconds: float = 0  # On real Azure; the speed factor shortens it.
    state: str = "Succeeded"  # provisioningState meanwhile.
    retry_after: int = 10
    body: bool = True  # Whether the reply to a PUT or PATCH holds the resource.


@dataclass(slots=True)
class Write:
    """A PUT, or a PATCH already merged into the stored body."""

    id: Id  # Of the record being written: for an inline child, its parent.
    body: Json  # A copy of the request without nulls. `build` turns it into what is stored.
    hidden: Json  # A copy of the record's hidden data, stored along with the body.
    old: Record | None
    call: Call
    child: Id | None = None  # The inline child whose URL was PUT or DELETEd.

    @property
    def properties(self) -> Json:
        properties: Json = self.body.setdefault("properties", {})
        return properties

    @property
    def location(self) -> str:
        """In Azure's short form, such as "westeurope". A child has its parent's, if any."""
        return str(self.body.get("location", ""))


class StillRunning(Exception):
    """Raised by `finish` or `finish_delete`, to be asked again after so many Azure seconds."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


Action = Callable[["Cloud", Record, Call], Reply]


class ResourceType:
    name: ClassVar[str]  # "Microsoft.Network/virtualNetworks/subnets"
    inline: ClassVar[str | None] = None  # "subnets": see the module's docstring.
    tracked: ClassVar[bool] = True  # Has location and tags, and shows in `resources` lists.
    is_global: ClassVar[bool] = False  # Its location is "global", not a region.
    has_state: ClassVar[bool] = True  # Has a provisioningState.
    etag: ClassVar[Literal["", "weak", "guid", "counter"]] = ""
    patch: ClassVar[Literal["merge", "tags"]] = "merge"
    fields: ClassVar[frozenset[str] | None] = None  # Keys allowed in `properties`; None for any.
    envelope: ClassVar[frozenset[str]] = frozenset()  # Top-level keys of its own, all read-only.
    operations: ClassVar[str] = "operations"  # The collection in the polling URL.
    group_operations: ClassVar[str] = ""  # If set: is polled in its group, at "…OperationStatuses".
    late_preconditions: ClassVar[bool] = False  # A failed If-Match is told by the operation.
    create: ClassVar[Answer] = Answer(201)
    update: ClassVar[Answer] = Answer(200)
    delete: ClassVar[Answer] = Answer(200)
    delete_returns_body: ClassVar[bool] = False
    actions: ClassVar[Mapping[str, Action]] = {}  # By method and suffix: "POST start".

    def check_request(self, id: Id, call: Call) -> None:
        """Raise to refuse a request by its method or name, whether or not the resource exists."""

    def build(self, cloud: "Cloud", write: Write) -> None:
        """Check `write.body`, raising `ArmError`, and add Azure's defaults to it in place.

        Change nothing else here: a later check may still refuse. Afterwards the frame gives each
        item of an inline list its `id`, `type`, `etag` and `provisioningState`.
        """

    def written(self, cloud: "Cloud", record: Record, old: Record | None) -> None:
        """The write was accepted and stored: change other resources and tables here."""

    def finish(self, cloud: "Cloud", record: Record, action: str) -> None:
        """The time of "create", "update" or an action is over. An `ArmError` makes it `Failed`."""

    def state_after(self, action: str) -> str:
        """The provisioningState once `finish` has gone well."""
        return "Succeeded"

    def failed(self, cloud: "Cloud", record: Record, action: str, error: Json) -> None:
        """The operation ended with this error. The frame saves the record afterwards."""

    def finish_delete(self, cloud: "Cloud", record: Record) -> None:
        """The time of a deletion is over. An `ArmError` keeps the resource."""

    def check_delete(self, cloud: "Cloud", record: Record) -> None:
        """Raise if the resource is in use. An inline child is checked by its parent's `build`."""

    def deleting(self, cloud: "Cloud", record: Record) -> None:
        """The operation that deletes the record is about to start."""

    def deleted(self, cloud: "Cloud", record: Record) -> None:
        """The record and its children are gone: release what it held."""

    def view(self, cloud: "Cloud", record: Record, call: Call) -> Json:
        """The body to return. Copy what you change. Inline children are cut from this."""
        return record.body

    def select(self, cloud: "Cloud", records: list[Record], call: Call) -> list[Record]:
        """The members that a list's query asks for."""
        return records

    def reply(self, view: Json, answer: Answer, headers: dict[str, str]) -> Json:
        """The body of the reply to a write, where it differs from a GET's. May add headers."""
        return view

    def answer(self, cloud: "Cloud", write: Write, exists: bool) -> Answer:
        return self.update if exists else self.create

    def check_busy(self, cloud: "Cloud", record: Record, call: Call) -> None:
        """A write meets an operation in flight. Raise to refuse it; else the older is cancelled."""

    def canceled(self) -> ArmError:
        return ArmError(409, "Canceled", "Operation was canceled.")

    def precondition_failed(self, id: Id, sent: str, etag: str) -> ArmError:
        return ArmError(412, "PreconditionFailed", "Precondition failed.")

    def wrong_location(self, given: str, available: str) -> ArmError:
        return ArmError(
            400,
            "LocationNotAvailableForResourceType",
            f"The provided location '{given}' is not available for resource type '{self.name}'. "
            f"List of available regions for the resource type is '{available}'.",
        )

    def moved(self, old: Record, given: str) -> ArmError:
        return ArmError(
            409,
            "InvalidResourceLocation",
            f"The resource '{old.id.name}' already exists in location '{old.location}' in resource "
            f"group '{old.id.group}'. A resource with the same name cannot be created in location "
            f"'{given}'. Please select a new resource name.",
        )

    def not_found(self, id: Id) -> ArmError:
        if not self.tracked or self.inline:
            return ArmError(404, "NotFound", f"Resource {id} not found.")
        path = id.text[id.key.rindex("/providers/") + len("/providers/") :]
        return ArmError(
            404,
            "ResourceNotFound",
            f"The Resource '{path}' under resource group '{id.group}' was not found. "
            "For more details please go to https://aka.ms/ARMResourceNotFoundFix",
        )
