"""Laying a manifest's object over the stored one, without undoing what controllers wrote there.

Each object remembers which fields its manifest set, by name only, so that no secret is copied. A
field that the manifest has since dropped is removed; one that it never set is somebody else's.
"""

import json
import re
from typing import Any

from azkube.api.kinds import from_json
from azkube.api.labels import ADOPT, CLUSTER_ID, CREATED, DELETE_VOLUMES, LEDGER, MOVE
from azkube.api.pools import MODEL_DATA_HASH, SCALE_SET_RECORD, is_autoscaled
from azkube.store.protocol import Json

APPLIED_FIELDS = "azkube.io/applied-fields"
LEAVES_WITH = "azkube.io/leaves-with"
"""On an object that is to go after a cluster, so that an interrupted delete still knows it."""
APPLIED_BESIDE = "azkube.io/applied-beside"
"""On a Cluster: the objects of its manifest that no reference ties to it."""

# A manifest dumped from a store carries these, but only the store's own copy is to be trusted.
_RECORDS = frozenset(
    {APPLIED_FIELDS, APPLIED_BESIDE, LEAVES_WITH, ADOPT, CLUSTER_ID, DELETE_VOLUMES, LEDGER}
    | {MODEL_DATA_HASH, SCALE_SET_RECORD, MOVE, CREATED}
)
# Once known these stay, even if the manifest drops them or leaves them blank.
_LASTING = ("controlPlaneEndpoint", "providerID", "replicas")
_AZURE_ID = re.compile(r"(azure://)?/subscriptions/.+|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def laid_over(body: Json, stored: Json | None, keep_replicas: bool = False) -> Json:
    """`stored` itself, unless something that matters differs."""
    result = from_json(merged(body, stored, keep_replicas=keep_replicas)).to_json()
    return stored if stored is not None and result == from_json(stored).to_json() else result


def merged(wanted: Json, stored: Json | None, *, keep_replicas: bool = False) -> Json:
    """The object to store. It equals `stored` when the manifest asks for nothing new."""
    ours = _settable(wanted)
    if ours["kind"].endswith("MachinePool"):  # Only Azure knows which instances there are.
        ours["spec"] = {k: v for k, v in ours["spec"].items() if k != "providerIDList"}
    fields = json.dumps(_names(ours), separators=(",", ":"), sort_keys=True)
    ours["metadata"]["annotations"][APPLIED_FIELDS] = fields
    if stored is None:
        return _tidy(ours)

    if ours["kind"].startswith("Azure") and "spec" in ours:
        ours["spec"] = _in_stored_case(ours["spec"], stored.get("spec"))
    before = json.loads(stored["metadata"].get("annotations", {}).get(APPLIED_FIELDS, "{}"))
    result = _overlay(ours, stored, before)
    result["metadata"]["annotations"].pop(LEAVES_WITH, None)
    if ours["kind"] == "MachinePool":
        keep_replicas = keep_replicas or is_autoscaled(result["metadata"]["annotations"])
    for field in _LASTING:
        known, given = stored.get("spec", {}).get(field), ours.get("spec", {}).get(field)
        is_omitted = keep_replicas if field == "replicas" else _is_blank(given)
        if known is not None and is_omitted:
            result.setdefault("spec", {})[field] = known
    return _tidy(result)


def as_applied_too(stored: Json, sent: Json) -> Json:
    """With the fields that another tool's manifest set counted as ours, to drop if ours does."""

    def union(ours: Json, theirs: Json) -> Json:
        return {key: union(ours.get(key, {}), theirs.get(key, {})) for key in ours | theirs}

    notes = stored["metadata"].get("annotations", {})
    fields = union(json.loads(notes.get(APPLIED_FIELDS, "{}")), _names(_settable(sent)))
    notes = notes | {APPLIED_FIELDS: json.dumps(fields)}
    return stored | {"metadata": stored["metadata"] | {"annotations": notes}}


def applied_spec(stored: Json) -> Json:
    """The part of its spec that was last laid over it, without what controllers have added."""

    def part(value: Any, names: Json) -> Any:
        if not (names and isinstance(value, dict)):
            return value
        return {key: part(item, names[key]) for key, item in value.items() if key in names}

    fields = json.loads(stored["metadata"].get("annotations", {}).get(APPLIED_FIELDS, "{}"))
    spec: Json = part(stored.get("spec", {}), fields.get("spec", {}))
    return spec


def _settable(body: Json) -> Json:
    metadata = body["metadata"]
    annotations = metadata.get("annotations", {})
    return {key: value for key, value in body.items() if key != "status"} | {
        "metadata": {
            "name": metadata["name"],
            "namespace": metadata["namespace"],
            "labels": metadata.get("labels", {}),
            "annotations": {k: v for k, v in annotations.items() if k not in _RECORDS},
        }
    }


def _in_stored_case(value: Any, stored: Any) -> Any:
    """Azure ignores the case of an id, so writing one in another is no edit."""
    if isinstance(value, dict) and isinstance(stored, dict):
        return {
            key: item if key.lower().endswith("tags") else _in_stored_case(item, stored.get(key))
            for key, item in value.items()
        }
    if isinstance(value, list) and isinstance(stored, list):
        return [*map(_in_stored_case, value, stored), *value[len(stored) :]]
    if isinstance(value, str) and isinstance(stored, str) and value.lower() == stored.lower():
        return stored if _AZURE_ID.fullmatch(value.lower()) else value
    return value


def _names(value: Any) -> Json:
    return {key: _names(item) for key, item in value.items()} if isinstance(value, dict) else {}


def _overlay(ours: Json, stored: Json, before: Json) -> Json:
    result = {key: value for key, value in stored.items() if key not in before}
    for key, value in ours.items():
        if isinstance(value, dict) and isinstance(stored.get(key), dict):
            result[key] = _overlay(value, stored[key], before.get(key, {}))
        elif key == "subnets" and isinstance(value, list):
            result[key] = _with_ids(value, stored.get(key, []))
        else:
            result[key] = value
    return result


def _with_ids(subnets: list[Json], stored: list[Json]) -> list[Json]:
    """Lists are the manifest's alone, but for the id that the provider gives each subnet."""
    ids = {subnet.get("name"): {"id": subnet["id"]} for subnet in stored if "id" in subnet}
    return [ids.get(subnet.get("name"), {}) | subnet for subnet in subnets]


def _is_blank(value: Any) -> bool:
    return not (value.get("host") if isinstance(value, dict) else value)


def _tidy(body: Json) -> Json:
    return body | {"metadata": {key: item for key, item in body["metadata"].items() if item != {}}}
