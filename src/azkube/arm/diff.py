"""A three-way comparison of what we want, what Azure holds, and what we set before.

Only what we set is looked at. One pass gives both the differences and the merged body that would
remove them, so a plan cannot disagree with the write.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from azkube.arm import replies, spellings
from azkube.arm.bodies import SECRET, UNKNOWN, covers, digest, is_write_only, join, shown
from azkube.arm.resource import FieldChange, Json, Resource

# Objects that others add keys to. Dropping one of them removes only the keys that we set.
_SHARED = ("tags", "properties", "userAssignedIdentities")
_CASE_MATTERS = {"tags", "nodeLabels", "settings", "description", "keyData"}
_ORDER_MATTERS = ("dnsServers",)
# Sets to which Azure or a policy adds members of its own.
_WIDENED = ("identity.type", "serviceEndpoints.locations", ".nodeTaints")
# Values that Azure accepts and then leaves out of its replies.
_UNSAID = {
    "type": "None",
    "scaleSetPriority": "Regular",
    "scaleSetEvictionPolicy": "Delete",
    "spotMaxPrice": -1,
}


@dataclass(frozen=True)
class _At:
    path: str = ""
    """As in a Resource's lists of paths."""
    label: str = ""
    """For people, with the names of list entries."""
    keys: tuple[str, ...] = ()
    """The keys down to the first list, which a PATCH can only replace whole."""
    in_list: bool = False

    def key(self, key: str) -> "_At":
        keys = self.keys if self.in_list else (*self.keys, key)
        return _At(join(self.path, key), join(self.label, key), keys, self.in_list)

    def entry(self, name: str) -> "_At":
        return _At(self.path, f"{self.label}[{name}]", self.keys, in_list=True)


class Diff:
    """`applied` is the ledger's record of the last write, `intent` of an unfinished one."""

    def __init__(
        self,
        resource: Resource,
        wanted: Json,
        live: Json,
        applied: Json | None = None,
        intent: Json | None = None,
    ) -> None:
        self._resource = resource
        self._places: list[_At] = []
        self.fields: list[FieldChange] = []
        self.immutable: list[FieldChange] = []
        earlier = [body for body in (applied, intent) if body is not None]
        # A request may repeat the name, which is part of the id and cannot differ.
        wanted = {key: value for key, value in wanted.items() if key != "name"}
        self.merged = self._object(wanted, replies.writable(resource.id, live), earlier, _At())

    @property
    def only_tags(self) -> bool:
        return bool(self._places) and all(at.keys[0] == "tags" for at in self._places)

    def patch(self) -> Json:
        """The smallest merge patch. Azure takes `tags` whole, and an identity with its type."""
        patch: Json = {}
        for at in self._places:
            keys = at.keys[:1] if at.keys[0] == "tags" else at.keys
            source, target = self.merged, patch
            for key in keys[:-1]:
                source, target = source.get(key, {}), target.setdefault(key, {})
            target[keys[-1]] = source.get(keys[-1])
        if "identity" in patch:
            kind = self.merged.get("identity", {}).get("type", "None")
            patch["identity"] = {"type": kind, **(patch["identity"] or {})}
        return patch

    def _note(self, at: _At, before: Any, after: Any) -> None:
        resource = self._resource
        change = FieldChange(
            at.label, shown(resource, before, at.path), shown(resource, after, at.path)
        )
        self.fields.append(change)
        self._places.append(at)
        holds_immutable = any(
            _has(value, path.removeprefix(f"{at.path}."))
            for path in resource.immutable
            for value in (before, after)
            if path.startswith(f"{at.path}.") and not at.label.endswith("]")
        )
        if holds_immutable or covers((*resource.immutable, "location"), at.path):
            self.immutable.append(change)

    def _value(self, wanted: Any, live: Any, earlier: list[Any], at: _At) -> Any:
        """The merged value, or None for none. `wanted` is None for what we have dropped."""
        if is_write_only(self._resource, at.path):
            return self._secret(wanted, earlier, at)
        if covers(self._resource.create_only, at.path):
            if isinstance(wanted, dict) and isinstance(live, dict):
                return self._object(wanted, live, earlier, at)
            return live
        if wanted is None or _leaves_it_to_azure(wanted, at.path):
            meant = [old for old in earlier if not _leaves_it_to_azure(old, at.path)]
            return self._dropped(live, meant, at)
        if isinstance(wanted, dict) and "id" in wanted and list(live or ()) == ["id"]:
            # Of a reference, Azure keeps nothing but the id.
            return self._object({"id": wanted["id"]}, live, [], at)
        if isinstance(wanted, dict) and (isinstance(live, dict) or (wanted and live is None)):
            merged = self._object(wanted, live or {}, earlier, at)
            return merged if merged or live is not None else None
        if isinstance(wanted, list) and (key := _entry_key(wanted, live, earlier)):
            return self._entries(key, wanted, live or [], earlier, at)
        if at.path.endswith(".addressPrefixes"):
            wanted = spellings.with_others_ranges(wanted, live, earlier)
        if _same(wanted, live, at.path) or _widened(wanted, live, earlier, at):
            return live
        if at.path.endswith(".nodeTaints") and isinstance(wanted, list):
            others = spellings.others_taints(live, [wanted, *earlier])
            self._note(at, live and [each for each in live if each not in others], wanted)
            return [*wanted, *others]
        self._note(at, live, wanted)
        return wanted

    def _object(self, wanted: Json, live: Json, earlier: list[Any], at: _At) -> Json:
        wanted, merged = spellings.as_azure_has_it(wanted, live), dict(live)
        spelling = {key.lower(): key for key in live}
        olds = [{k.lower(): v for k, v in old.items()} for old in earlier if isinstance(old, dict)]
        ours = {k.lower(): k for old in earlier if isinstance(old, dict) for k in old}
        for lower, key in (ours | {key.lower(): key for key in wanted}).items():
            theirs = key if key in live else spelling.get(lower, key)
            before = [old.get(lower) for old in olds]
            place = at.key(key)
            if wanted.get(key) == {} and theirs not in live and place.path.startswith("identity."):
                # A user-assigned identity is attached by its key alone.
                if not covers(self._resource.create_only, place.path):
                    self._note(place, None, {})
                    merged[key] = {}
                continue
            value = self._value(wanted.get(key), live.get(theirs), before, place)
            merged.pop(theirs, None)
            if value is not None:
                merged[key] = value
        for key in spellings.displaced(wanted, live):
            if key in merged:
                self._note(at.key(key), merged.pop(key), None)
        return merged

    def _entries(
        self, key: str, wanted: list[Json], live: list[Json], earlier: list[Any], at: _At
    ) -> list[Json]:
        """Merge a list by the entries' names: others' entries stay, and those we dropped go."""
        missing = _by_key(key, wanted)
        olds = [_by_key(key, old) for old in earlier if isinstance(old, list)]
        merged = []
        for entry in live:
            name = str(entry.get(key)).lower()
            before = [old[name] for old in olds if name in old]
            place = at.entry(str(entry.get(key)))
            if name in missing:
                merged.append(self._object(missing.pop(name), entry, before, place))
            elif before:
                self._note(place, entry, None)
            else:
                merged.append(entry)
        for entry in missing.values():
            self._note(at.entry(str(entry[key])), None, entry)
        return merged + list(missing.values())

    def _dropped(self, live: Any, earlier: list[Any], at: _At) -> Any:
        if live is None or all(old is None for old in earlier):
            return live
        if isinstance(live, dict) and at.path.rpartition(".")[2] in _SHARED:
            return self._object({}, live, earlier, at)
        if isinstance(live, list) and (key := _entry_key([], live, earlier)):
            return self._entries(key, [], live, earlier, at)
        if live in (False, "", []):
            return live
        self._note(at, live, None)
        return None

    def _secret(self, wanted: Any, earlier: list[Any], at: _At) -> Any:
        """With no record, as after an adoption, a secret is taken to be as wanted."""
        now = None if wanted is None else digest(self._resource.id, wanted)
        if covers(self._resource.create_only, at.path):
            return wanted if earlier and earlier[0] == now else None
        if any(old != now for old in earlier):
            self._note(at, earlier[0] and SECRET, wanted)
        return wanted


def _entry_key(wanted: list[Any], live: Any, earlier: Sequence[Any]) -> str | None:
    """The field that names the entries of a list, if they have one."""
    entries = next((each for each in (wanted, *earlier, live) if each), None)
    if not isinstance(entries, list) or not entries or not isinstance(live, list | None):
        return None
    for key in ("name", "id", "lun", "service"):
        if all(isinstance(entry, dict) and key in entry for entry in entries):
            return key
    return None


def _by_key(key: str, entries: list[Json]) -> dict[str, Json]:
    return {str(entry.get(key)).lower(): entry for entry in entries}


def _has(value: Any, path: str) -> bool:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value is not None


def _leaves_it_to_azure(wanted: Any, path: str) -> bool:
    if wanted == "":
        return not _CASE_MATTERS & set(path.split("."))
    return wanted == 0 and path.endswith(".osDiskSizeGB")


def _same(wanted: Any, live: Any, path: str) -> bool:
    """Whether Azure's value is ours as Azure would say it."""
    if live is None:
        unsaid: tuple[Any, ...] = ("", [], {}, _UNSAID.get(path.rpartition(".")[2]))
        return not path.startswith("tags.") and (wanted is False or wanted in unsaid)
    if isinstance(wanted, dict):
        if not isinstance(live, dict):
            return False
        return all(_same(value, live.get(key), join(path, key)) for key, value in wanted.items())
    if isinstance(wanted, list):
        if not isinstance(live, list) or len(live) != len(wanted):
            return False
        if path.endswith(_ORDER_MATTERS):
            return all(_same(ours, its, path) for ours, its in zip(wanted, live, strict=True))
        return all(any(_same(ours, its, path) for its in live) for ours in wanted)
    return wanted != UNKNOWN and (wanted == live or _plain(wanted, path) == _plain(live, path))


def _plain(value: Any, path: str) -> str:
    text = str(value)
    if path == "location":
        text = text.replace(" ", "")
    if path.startswith("tags."):
        return text
    return text.strip() if _CASE_MATTERS & set(path.split(".")) else text.lower()


def _widened(wanted: Any, live: Any, earlier: list[Any], at: _At) -> bool:
    """Whether Azure's set has all our members, and none that we have dropped."""
    if not at.path.endswith(_WIDENED):
        return False

    def parts(value: Any) -> set[str]:
        members = value.split(",") if isinstance(value, str) else value or ()
        # A taint with no value may be written with or without its `=`.
        return {member.strip().lower().replace("=:", ":") for member in members}

    given_up = {part for old in earlier for part in parts(old)} - parts(wanted)
    return parts(wanted) <= parts(live) and not given_up & parts(live)
