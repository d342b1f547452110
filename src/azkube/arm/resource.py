"""What a caller wants to exist in Azure, whose it is, and what the engine reports back.

A *path* names a field of a body with dots, and passes through lists:
`properties.storageProfile.dataDisks.lun` is the `lun` of every data disk. It covers all that
lies beneath it, and `WHOLE` covers the entire body but for its tags.
"""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any, Literal

from azkube.arm.ids import ResourceId

Json = dict[str, Any]
Action = Literal["create", "update", "replace", "delete"]
WHOLE = ""


class Mode(Enum):
    OWNED = "owned"
    """Created, updated and deleted. If it exists and is not ours, the run is refused."""
    CREATE_OR_BORROW = "create-or-borrow"
    """As OWNED if it is missing or ours. If it exists without our mark, it is only read."""
    REFERENCE = "reference"
    """Must exist, and is only read."""
    IMPLICIT = "implicit"
    """Azure makes it along with `made_by`, as it does a VM's disks. Only ever deleted."""


@dataclass(frozen=True)
class Later:
    """Stands in a body for the value at `path` of another resource of the same call."""

    id: ResourceId
    path: str


@dataclass(frozen=True)
class Resource:
    """One resource. The engine adds the owner's tags, drops None, and picks the api-version."""

    id: ResourceId
    body: Json = dataclasses.field(default_factory=dict, repr=False)
    needs: tuple[ResourceId, ...] = ()
    """Made before this and deleted after it. Its group, its parent and the targets of `Later`
    are implied. An id that is not in the same call is taken to exist."""
    mode: Mode = Mode.OWNED
    only_if_ours: tuple[ResourceId, ...] = ()
    """Wanted only if one of these is ours or about to be created; this sets no order. Otherwise
    it is only read, and if it is missing, `{"id": ...}` references to it are left out."""
    made_by: ResourceId | None = None
    """For IMPLICIT: the resource whose creation makes this one, and which is deleted first."""
    immutable: tuple[str, ...] = ()
    """Paths whose change is refused. `location` always is."""
    write_only: tuple[str, ...] = ()
    """Paths that Azure never returns. They are compared by hash and never shown."""
    create_only: tuple[str, ...] = ()
    """Paths that are sent on creation and never compared."""
    carried: Json = dataclasses.field(default_factory=dict, repr=False)
    """Added to the body on creation and not recorded, so that it counts as set by others."""
    replaceable: bool = False
    """A change to an immutable path deletes and creates it again, instead of being refused."""
    recreate: bool = True
    """If False, raise `Vanished` when we made it once and it is gone."""
    api_version: str | None = None
    """For a body that is written in another version than the one that the engine picks."""
    field: str = ""
    """The manifest field behind the resource."""
    fields: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """The manifest field behind a path of the body."""

    def field_behind(self, path: str) -> str:
        """The manifest field of the longest entry of `fields` that covers a path."""
        covering = [known for known in self.fields if f"{path}.".startswith(f"{known}.")]
        return self.fields[max(covering, key=len)] if covering else self.field


@dataclass(frozen=True)
class Owner:
    """How one cluster marks its resources."""

    tags: Mapping[str, str]
    """Tags that name the cluster. Another cluster of the same name has them too."""
    id_tag: str
    id: str
    """The value of `id_tag`, which tells clusters of one name apart."""
    adopt: bool = False
    """Take over what has `tags` but another id, or none."""
    claims: frozenset[ResourceId] = frozenset()
    """What `adopt` takes over even without `tags`, as an AKS cluster that another tool built."""

    @property
    def marks(self) -> dict[str, str]:
        return {**self.tags, self.id_tag: self.id}


@dataclass(frozen=True)
class FieldChange:
    """One difference. None is "absent"; a secret or a value not yet known is a fixed text."""

    path: str
    before: Any
    after: Any

    def to_json(self) -> Json:
        return {"path": self.path, "from": self.before, "to": self.after}


@dataclass(frozen=True)
class Change:
    action: Action
    id: ResourceId
    fields: tuple[FieldChange, ...] = ()
    why: str = ""
    is_drift: bool = False
    """Whether it undoes something that was done outside azkube."""

    def to_json(self) -> Json:
        fields = [each.to_json() for each in self.fields]
        what = {"action": self.action, "id": str(self.id), "fields": fields}
        return what | {"why": self.why, "drift": self.is_drift}


@dataclass(frozen=True)
class Progress:
    """Told to the caller whenever work on a resource starts, waits or ends."""

    id: ResourceId
    action: Action
    state: Literal["started", "waiting", "done"]
    detail: str
    """For "waiting": what is awaited."""
    summary: str
    """One line on all that is in flight in this call."""


@dataclass(frozen=True)
class Converged:
    bodies: dict[ResourceId, Json]
    """What Azure holds for each resource that exists, IMPLICIT ones aside. Do not modify."""
    borrowed: frozenset[ResourceId]
    """Those that were only read."""
    changes: list[Change]


@dataclass(frozen=True)
class Kept:
    """Something that a deletion left in place."""

    id: ResourceId
    why: str


@dataclass(frozen=True)
class Destroyed:
    changes: list[Change]
    kept: list[Kept]
