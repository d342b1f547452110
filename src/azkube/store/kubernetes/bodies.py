"""Between an object as the API server has it and as a `Store` gives it.

Writes are merge patches, so whatever is left out here stays as it is on the server.
"""

import base64
import json
import re
import zlib
from contextlib import suppress

from azkube.api.kinds import model_for
from azkube.api.labels import CREATED, LAST_APPLIED
from azkube.kube.wire import parse_reply
from azkube.store.protocol import Json

_WRITABLE = ("name", "namespace", "labels", "annotations", "finalizers", "ownerReferences")
_SERVERS_OWN = ("uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp")
_STATUS = "azkube.io/status"
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ")
_NODE_INFO = (
    *("architecture", "bootID", "containerRuntimeVersion", "kernelVersion", "kubeProxyVersion"),
    *("kubeletVersion", "machineID", "operatingSystem", "osImage", "systemUUID"),
)

# Kubernetes allows an object 256 kB of annotations, which a large network's ledger can pass.
_PACK_FROM = 64 * 1024
_PACKED = "zlib:"
_LARGEST_UNPACKED = 32 * 1024 * 1024


def from_server(raw: Json) -> Json:
    """What our models read. Use it on any object that has not come through the store."""
    given = raw["metadata"]
    metadata = {key: given[key] for key in (*_WRITABLE, *_SERVERS_OWN) if given.get(key)}
    notes = metadata.pop("annotations", {})
    # kubectl's copy of the object, a Secret's values included, must not be passed on to others.
    notes = {key: _unpacked(key, value) for key, value in notes.items() if key != LAST_APPLIED}
    if _STATUS in notes and (status := _annotated_status(raw["kind"], notes.pop(_STATUS))):
        raw = {"status": status} | raw
    if notes:
        metadata["annotations"] = notes
    # One that was moved here keeps its true age, by which machines are ordered and rolled.
    if _TIME.fullmatch(born := notes.get(CREATED, "")):
        metadata["creationTimestamp"] = born
    if raw.get("apiVersion") == "v1" and "resourceVersion" in metadata:
        # Secrets and ConfigMaps have none, and readers tell an edit by it.
        metadata.setdefault("generation", version_of(raw))
    return {**raw, "metadata": metadata}


def _annotated_status(kind: str, text: str) -> Json | None:
    """No schema has checked it, and all that reads a status trusts its shape."""
    with suppress(LookupError, ValueError, RecursionError):
        model = model_for(kind).model_fields["status"].annotation
        if model and (status := parse_reply(text)):
            model.model_validate(status)
            return status
    return None


def to_server(body: Json) -> Json:
    """`body` without what only the server may set."""
    given = body["metadata"]
    metadata = {key: given[key] for key in _WRITABLE if given.get(key)}
    if notes := metadata.get("annotations"):
        metadata["annotations"] = {key: _packed(key, value) for key, value in notes.items()}
    status = {"status": _status(body)} if body.get("status") else {}
    return {**body, "metadata": metadata, **status}


def status_as_annotation(body: Json) -> Json:
    """For a kind to which upstream gives no status, such as ClusterResourceSetBinding.

    Written in place, it would be dropped, or else raise the generation that it tells of.
    """
    rest = {key: value for key, value in body.items() if key != "status"}
    if not body.get("status"):
        return rest
    text = json.dumps(body["status"], sort_keys=True, separators=(",", ":"))
    notes = body["metadata"].get("annotations", {}) | {_STATUS: text}
    return rest | {"metadata": body["metadata"] | {"annotations": notes}}


def version_of(body: Json) -> int:
    """To be compared only within one kind: kinds may be kept in different databases."""
    return int(body["metadata"]["resourceVersion"])


def patch_between(old: Json, new: Json) -> Json:
    """Empty if there is nothing to write."""
    patch = _difference(_comparable(old), _comparable(new))
    if notes := patch.get("metadata", {}).get("annotations"):
        notes |= {key: _packed(key, value) for key, value in notes.items() if value}
    return patch


def _comparable(body: Json) -> Json:
    given = body["metadata"]
    metadata = {key: given.get(key) or {} for key in ("labels", "annotations")}
    metadata |= {key: given.get(key) or None for key in ("finalizers", "ownerReferences")}
    return {**body, "apiVersion": None, "metadata": metadata, "status": _status(body)}


def _status(body: Json) -> Json:
    """Upstream's CRDs demand some texts that our models leave out while they are empty."""
    status: Json = dict(body.get("status") or {})
    if status.get("conditions"):
        status["conditions"] = [{"message": ""} | each for each in status["conditions"]]
    if body.get("kind") == "Machine" and status.get("nodeInfo"):
        status["nodeInfo"] = dict.fromkeys(_NODE_INFO, "") | status["nodeInfo"]
    return status


def _difference(old: Json, new: Json) -> Json:
    patch: Json = {}
    for key in {**old, **new}:
        before, after = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(after, dict):
            if inner := _difference(before, after):
                patch[key] = inner
        elif before != after or type(before) is not type(after):
            patch[key] = after
    return patch


def _packed(key: str, value: str) -> str:
    if len(value) < _PACK_FROM or not key.startswith("azkube.io/"):
        return value
    return _PACKED + base64.b64encode(zlib.compress(value.encode())).decode()


def _unpacked(key: str, value: str) -> str:
    if value.startswith(_PACKED) and key.startswith("azkube.io/"):
        with suppress(ValueError, zlib.error):  # Its reader will say that it is damaged.
            packed = base64.b64decode(value.removeprefix(_PACKED))
            return zlib.decompressobj().decompress(packed, _LARGEST_UNPACKED).decode()
    return value
