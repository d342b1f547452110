"""Small readers and writers of the values inside Kubernetes objects."""

import base64
from datetime import UTC, datetime

from azkube.sandbox.guest.cloud import Json
from azkube.sandbox.nested import dig


def timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def secret_text(secret: Json, key: str) -> str:
    return base64.b64decode(dig(secret, "data", key) or "").decode(errors="replace")


def condition(obj: Json, kind: str) -> Json:
    conditions = dig(obj, "status", "conditions") or []
    return next((each for each in conditions if each.get("type") == kind), {})


def is_ready(obj: Json) -> bool:
    return condition(obj, "Ready").get("status") == "True"


def is_deleting(obj: Json) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def set_condition(obj: Json, kind: str, status: str, reason: str = "", message: str = "") -> None:
    """Change a condition in place. Its transition time moves only with its status."""
    current = condition(obj, kind)
    if not current:
        current = {"type": kind}
        obj.setdefault("status", {}).setdefault("conditions", []).append(current)
    if current.get("status") != status:
        current["lastTransitionTime"] = timestamp()
    current.update(status=status, reason=reason, message=message)


def owner_reference(owner: Json) -> Json:
    return {
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"],
        "controller": True,
    }
