"""From a Resource to the body that is sent, and to the form in which that is stored and shown."""

import hashlib
import json
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from azkube.arm import kinds
from azkube.arm.ids import ResourceId
from azkube.arm.resource import WHOLE, Json, Later, Owner, Resource

UNKNOWN = "(known later)"
SECRET = "(secret)"
# Hidden even if the caller does not list them: Azure returns none of them, for any type.
ALWAYS_WRITE_ONLY = ("adminPassword", "customData", "protectedSettings", "userData")


def covers(patterns: Collection[str], path: str) -> bool:
    return any(
        path.partition(".")[0] not in ("", "tags")
        if pattern == WHOLE
        else f"{path}.".startswith(f"{pattern}.")
        for pattern in patterns
    )


def is_write_only(resource: Resource, path: str) -> bool:
    if path.startswith("properties.") and path.rpartition(".")[2] in ALWAYS_WRITE_ONLY:
        return True
    return covers(resource.write_only, path)


def join(path: str, key: str) -> str:
    return f"{path}.{key}" if path else key


def laters(value: Any) -> Iterator[Later]:
    if isinstance(value, Later):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from laters(item)


def resolve(
    resource: Resource,
    owner: Owner,
    known: Mapping[ResourceId, Json],
    left_out: Collection[ResourceId],
) -> Json:
    """Plain JSON with the owner's tags. A `Later` that `known` cannot fill becomes UNKNOWN."""
    missing = {id.lower() for id in left_out}

    def wanted(value: Any) -> bool:
        is_reference = isinstance(value, dict) and list(value) == ["id"]
        return value is not None and not (is_reference and str(value["id"]).lower() in missing)

    def plain(value: Any) -> Any:
        if isinstance(value, Later):
            return look_up(value, known)
        if isinstance(value, dict):
            return {str(key): plain(item) for key, item in value.items() if wanted(item)}
        if isinstance(value, list | tuple):
            return [plain(item) for item in value if wanted(item)]
        return str(value) if isinstance(value, str) else value

    body: Json = plain(resource.body)
    if kinds.takes_tags(resource.id):
        marks = {key.lower() for key in owner.marks}
        tags = {k: v for k, v in body.get("tags", {}).items() if k.lower() not in marks}
        body["tags"] = tags | owner.marks
    return body


def look_up(later: Later, known: Mapping[ResourceId, Json]) -> Any:
    value: Any = known.get(later.id)
    for key in later.path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return UNKNOWN if value is None else value


def digest(id: ResourceId, value: Any) -> str:
    """Salted with the id, so that equal secrets cannot be told to be equal."""
    text = json.dumps([id.lower(), value], sort_keys=True)
    return "sha256:" + hashlib.sha256(text.encode()).hexdigest()


def with_carried(body: Any, carried: Any) -> Any:
    """The body that creates a resource: objects are merged, lists joined, and `body` wins."""
    if isinstance(body, dict) and isinstance(carried, dict):
        return body | {key: with_carried(body.get(key), item) for key, item in carried.items()}
    if isinstance(body, list) and isinstance(carried, list):
        return [*body, *carried]
    return carried if body is None else body


def record(resource: Resource, body: Json, earlier: Json | None) -> Json:
    """What the ledger keeps of a body: secrets hashed, create-only values as they first were."""

    def kept(value: Any, old: Any, path: str) -> Any:
        if not isinstance(value, dict) or not isinstance(old, dict):
            return value
        fixed = {k: v for k, v in old.items() if covers(resource.create_only, join(path, k))}
        return {k: kept(v, old.get(k), join(path, k)) for k, v in value.items()} | fixed

    hashed = _map_secrets(resource, body, "", lambda value: digest(resource.id, value))
    result: Json = kept(hashed, earlier, "")
    return result


def shown(resource: Resource, value: Any, path: str) -> Any:
    return None if value is None else _map_secrets(resource, value, path, lambda _: SECRET)


def secret_texts(resource: Resource, body: Json) -> list[str]:
    """The write-only strings of a body, to be struck from whatever Azure says about it."""
    found: list[str] = []

    def collect(value: Any) -> None:
        if isinstance(value, dict | list):
            for item in value.values() if isinstance(value, dict) else value:
                collect(item)
        elif isinstance(value, str) and len(value) >= 8:  # Shorter ones would garble any text.
            found.append(value)

    _map_secrets(resource, body, "", collect)
    return found


def _map_secrets(resource: Resource, value: Any, path: str, change: Callable[[Any], Any]) -> Any:
    if is_write_only(resource, path):
        return change(value)
    if isinstance(value, dict):
        return {k: _map_secrets(resource, v, join(path, k), change) for k, v in value.items()}
    if isinstance(value, list):
        return [_map_secrets(resource, item, path, change) for item in value]
    return value
