"""The fields that the frame keeps on a resource and its inline children."""

import time
import uuid
from collections.abc import Iterator
from typing import TYPE_CHECKING

from azkube.sandbox.arm.errors import Json
from azkube.sandbox.arm.ids import Id
from azkube.sandbox.arm.state import Record
from azkube.sandbox.arm.types import ResourceType

if TYPE_CHECKING:
    from azkube.sandbox.arm.cloud import Cloud


def stamp(cloud: "Cloud", record: Record, state: str, child: Id | None = None) -> None:
    """Name everything, and set provisioningState: with `child`, of no other child."""
    kind = cloud.type_of(record.id)
    record.body.update(id=record.id.text, name=record.id.name, type=kind.name)
    if kind.has_state:
        record.properties["provisioningState"] = state
    for inline, item in _inline_items(cloud, record):
        item["id"] = f"{record.id}/{inline.inline}/{item['name']}"
        item["type"] = inline.name
        properties = item.setdefault("properties", {})
        if child is None or item["id"].lower() == child.key:
            properties["provisioningState"] = state
        else:
            properties.setdefault("provisioningState", "Succeeded")


def touch(cloud: "Cloud", record: Record) -> None:
    """Store a changed record under a new etag, which its inline children share."""
    record.hidden["changedTime"] = time.time()
    record.hidden.setdefault("createdTime", record.hidden["changedTime"])
    style = cloud.type_of(record.id).etag
    if style == "counter":
        record.hidden["revision"] = record.hidden.get("revision", 0) + 1
        record.body["etag"] = f'"{record.hidden["revision"]}"'
    elif style:
        record.body["etag"] = f'W/"{uuid.uuid4()}"' if style == "weak" else str(uuid.uuid4())
        for _, item in _inline_items(cloud, record):
            item["etag"] = record.body["etag"]
    cloud.state.save(record)


def untouch(record: Record, old: Record) -> None:
    """Give a counter its old value back, if the write that was just stored changed nothing."""
    state = {"provisioningState": old.provisioning_state}
    body = {**record.body, "etag": old.body["etag"], "properties": record.properties | state}
    if body == old.body:
        record.body["etag"], record.hidden["revision"] = old.body["etag"], old.hidden["revision"]


def _inline_items(cloud: "Cloud", record: Record) -> Iterator[tuple[ResourceType, Json]]:
    for inline in cloud.inline_types(cloud.type_of(record.id)):
        for item in record.properties.get(inline.inline or "", ()):
            yield inline, item
