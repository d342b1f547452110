"""How a live scale set differs from the one wanted, and the narrow write for it. Pure."""

import hashlib
import json
import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

from azkube.arm.diff import Diff
from azkube.arm.errors import ImmutableChange
from azkube.arm.ledger import Entry
from azkube.arm.resource import FieldChange, Json, Resource
from azkube.arm.scale_sets import identity_patch
from azkube.provider.desired.scale_set import PROFILE, REVISION_TAG

DATA_HASH_TAG = "capz-custom-data-hash"
_OF_INSTANCES = ("sku", "plan", "properties")


@dataclass(frozen=True)
class Difference:
    fields: tuple[FieldChange, ...] = ()
    patch: Json = field(default_factory=dict, repr=False)

    @property
    def reaches_instances(self) -> bool:
        """Whether an instance made now would differ in what cannot be changed on it later."""
        return any(each.path.startswith(_OF_INSTANCES) for each in self.fields)


def tag(body: Json | None, name: str) -> str | None:
    tags: dict[str, str] = (body or {}).get("tags") or {}
    return next((value for key, value in tags.items() if key.lower() == name), None)


def plain_path(label: str) -> str:
    """Without the names of list entries."""
    return re.sub(r"\[.*?\]", "", label)


def data_hash(data: str) -> str:
    return hashlib.sha256(data.encode()).hexdigest()


def difference(resource: Resource, wanted: Json, live: Json, entry: Entry) -> Difference:
    """Raises ImmutableChange for what Azure fixes when it makes a scale set."""
    earlier = [body for body in (entry.applied, entry.intent) if body]
    diff = Diff(resource, _but_identity(wanted), live, *map(_but_identity, earlier))
    # Where Azure is silent about a value that it was given, nobody is asking for a change.
    fixed = [
        each
        for each in diff.immutable
        if each.before is not None or all(_at(old, each.path) != each.after for old in earlier)
    ]
    if set(live.get("zones") or ()) - set(wanted.get("zones") or ()):
        fixed.append(FieldChange("zones", sorted(live["zones"]), wanted.get("zones")))
    if fixed:
        refusal = ImmutableChange(resource, fixed)
        refusal.action = "update"
        raise refusal
    fields, patch = list(diff.fields), diff.patch()
    olds = [body["identity"] for body in earlier if "identity" in body]
    if identity := identity_patch(wanted.get("identity"), live.get("identity"), olds):
        patch["identity"] = identity
        fields.append(FieldChange("identity", _named(live.get("identity")), _named(identity)))
    return Difference(tuple(fields), patch)


def held_revision(wanted: Json, live: Json, entry: Entry, found: Difference) -> str:
    """The revision of an instance that the set makes as it stands. Empty if it is of none."""
    known = tag(live, REVISION_TAG) or tag(entry.applied, REVISION_TAG)
    aim = tag(wanted, REVISION_TAG) or ""
    if known not in (None, aim):
        return known or ""
    # Only another value shows that somebody else has changed the model, or made the set. One
    # that is missing may be one that Azure does not repeat, and must cost no instance.
    shown = tuple(each for each in found.fields if each.before is not None or known is None)
    return "" if Difference(shown).reaches_instances else aim


def with_data(body: Json, data: str, live: Json | None) -> Json:
    """Azure never shows the data again, so its hash goes in a tag. Tags are written whole."""
    tags = body.get("tags") or (live or {}).get("tags") or {}
    others = {key: value for key, value in tags.items() if key.lower() != DATA_HASH_TAG}
    profile = {"virtualMachineProfile": {"osProfile": {"customData": data}}}
    merged: Json = _merged(body, {"properties": profile})
    return merged | {"tags": others | {DATA_HASH_TAG: data_hash(data)}}


def with_password(body: Json, password: str) -> Json:
    """For a new set. It is no part of the model, so that no later write is made for its sake."""
    if _at(body, f"{PROFILE}.osProfile.windowsConfiguration") is None:
        return body
    profile = {"virtualMachineProfile": {"osProfile": {"adminPassword": password}}}
    merged: Json = _merged(body, {"properties": profile})
    return merged


def with_capacity(body: Json, size: str, capacity: int) -> Json:
    return body | {"sku": {"name": size, "tier": "Standard", "capacity": capacity}}


def mark(change: FieldChange) -> str:
    return data_hash(json.dumps(change.to_json(), sort_keys=True))[:12]


def echoes(resource: Resource, wanted: Json, reply: Json | None, entry: Entry) -> list[str]:
    """Marks of how the reply to a write differs from it: writing again would change nothing."""
    if reply is None or tag(reply, REVISION_TAG) != tag(wanted, REVISION_TAG):
        return []
    try:
        return sorted(map(mark, difference(resource, wanted, reply, entry).fields))
    except ImmutableChange:
        return []  # The next look reports it.


def without(found: Difference, marks: Collection[str]) -> Difference:
    """But for what Azure or a policy made of our own writes."""
    fields = tuple(each for each in found.fields if mark(each) not in marks)
    return replace(found, fields=fields) if fields else Difference()


def _at(body: Any, path: str) -> Any:
    for key in path.split("."):
        body = body.get(key) if isinstance(body, dict) else None
    return body


def _but_identity(body: Json) -> Json:
    return {key: value for key, value in body.items() if key != "identity"}


def _named(identity: Json | None) -> Json:
    attached = (identity or {}).get("userAssignedIdentities") or {}
    ids = sorted(str(id) for id, value in attached.items() if value is not None)
    kind = {"type": (identity or {}).get("type", "None")}
    return kind | {"userAssignedIdentities": ids} if ids else kind


def _merged(base: Any, extra: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(extra, dict)):
        return extra
    return base | {key: _merged(base.get(key), value) for key, value in extra.items()}
