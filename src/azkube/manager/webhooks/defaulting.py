"""The defaults of one object, as a JSON patch. Pure, so a dry run is like any other request."""

import hashlib
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from azkube.api import labels
from azkube.api.base import Json
from azkube.api.defaults import with_defaults
from azkube.api.labels import SSH_KEY
from azkube.api.paths import dig
from azkube.api.pools import MODEL_DATA_HASH, SCALE_SET_RECORD
from azkube.api.round_trip import convert
from azkube.core.merge import APPLIED_FIELDS
from azkube.manager.webhooks.bodies import in_hub, modelled
from azkube.provider.aso.credentials import USED_CLOUD, USED_SUBSCRIPTION

# What controllers fill in. It stays when a manifest leaves it out or blank.
_LASTING = ("controlPlaneEndpoint", "providerID", "providerIDList", "replicas", "subscriptionID")
# Without these nothing tells which Azure resources are this object's, or how they were made.
_RECORDS = (
    *(labels.CLUSTER_ID, labels.LEDGER, labels.INTERNAL_ENDPOINT, SCALE_SET_RECORD),
    *(MODEL_DATA_HASH, SSH_KEY, USED_SUBSCRIPTION, USED_CLOUD),
)
_OF_A_TOPOLOGY = ("infrastructureRef", "controlPlaneRef")


def default_patch(request: Json) -> list[Json]:
    """Empty for an object that cannot be read: validation says why."""
    body = request["object"]
    try:
        hub = _defaulted(_named(body, request["uid"]), request.get("oldObject"))
        return list(_patch(body, convert(hub, body["apiVersion"]), ""))
    except (ValueError, TypeError, AttributeError):
        return []


def _named(body: Json, seed: str) -> Json:
    """Defaults are made from the name, which for `generateName` the server would make too late."""
    metadata = body["metadata"]
    if metadata.get("name") or not metadata.get("generateName"):
        return body
    ending = hashlib.sha256(seed.encode()).hexdigest()[:5]
    return body | {"metadata": metadata | {"name": metadata["generateName"][:58] + ending}}


def _defaulted(body: Json, old: Json | None) -> Json:
    hub, stored = deepcopy(in_hub(body)), in_hub(old) if old else None
    if stored:
        _keep_generated(hub, stored)
    elif hub["kind"] == "Cluster":
        # It would pass a copy off as one that a command has checked.
        hub["metadata"].get("annotations", {}).pop(APPLIED_FIELDS, None)
    obj = modelled(hub)
    result: Json = _with_changes(hub, obj.to_json(), with_defaults(obj).to_json())
    if stored:
        _keep_subnet_ids(result, stored)
    return result


def _keep_generated(hub: Json, stored: Json) -> None:
    for field in _LASTING:
        known, given = dig(stored, "spec", field), dig(hub, "spec", field)
        is_blank = not given.get("host") if isinstance(given, dict) else given in (None, "")
        if known not in (None, "") and is_blank:
            hub.setdefault("spec", {})[field] = known
    for field in _OF_A_TOPOLOGY if dig(hub, "spec", "topology") else ():
        if known := dig(stored, "spec", field):
            hub["spec"].setdefault(field, known)
    for key in _RECORDS:
        if known := dig(stored, "metadata", "annotations", key):
            hub["metadata"].setdefault("annotations", {}).setdefault(key, known)


def _keep_subnet_ids(hub: Json, stored: Json) -> None:
    """After the defaults, which take a subnet with an id for one that exists already."""
    path = ("spec", "networkSpec", "subnets")
    ids = {each.get("name"): each["id"] for each in dig(stored, *path) or [] if each.get("id")}
    for subnet in dig(hub, *path) or []:
        if subnet.get("name") in ids and not subnet.get("id"):
            subnet["id"] = ids[subnet["name"]]


def _with_changes(written: Any, before: Any, after: Any) -> Any:
    """Only what defaulting changed, so that blanks stay as written and a second apply sees none."""
    if before == after:
        return written
    if isinstance(after, dict) and isinstance(written, dict):
        earlier = before or {}
        merged = {
            key: _with_changes(written.get(key), earlier.get(key), after.get(key))
            for key in written | after
        }
        return {key: value for key, value in merged.items() if value is not None}
    return after


def _patch(old: Json, new: Json, at: str) -> Iterator[Json]:
    for key in old | new:
        path = f"{at}/{key.replace('~', '~0').replace('/', '~1')}"
        if key not in new:
            yield {"op": "remove", "path": path}
        elif isinstance(old.get(key), dict) and isinstance(new[key], dict):
            yield from _patch(old[key], new[key], path)
        elif key not in old or old[key] != new[key]:
            yield {"op": "add", "path": path, "value": new[key]}
