"""The lists of groups, and of resources of every type."""

import re
from collections.abc import Callable

from azkube.sandbox.arm import access
from azkube.sandbox.arm.calls import Call, Reply, Route
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import same, timestamp
from azkube.sandbox.arm.errors import Json, not_simulated
from azkube.sandbox.arm.ids import GROUP_TYPE, Id
from azkube.sandbox.arm.paging import page_of_records
from azkube.sandbox.arm.router import require_group
from azkube.sandbox.arm.state import Record

_SUMMARY = ("id", "name", "type", "sku", "kind", "location", "zones", "identity", "plan", "tags")
_CLAUSE = r"(\w+) eq '((?:[^']|'')*)'"
_FILTER = re.compile(rf"\s*({_CLAUSE}( and {_CLAUSE})*)?\s*", re.IGNORECASE)
_FIELDS: dict[str, Callable[[Record], str]] = {
    "resourcetype": lambda record: record.id.type,
    "resourcegroup": lambda record: record.id.group,
    "name": lambda record: record.id.name,
    "location": lambda record: record.location,
}


def _groups(cloud: Cloud, call: Call, subscription: str) -> Reply:
    groups = access.readable(cloud, call, cloud.state.of_type(GROUP_TYPE, subscription))
    clauses = _clauses(call)
    chosen = [group for group in groups if _matches(group, clauses)]
    return page_of_records(cloud, call, chosen, lambda group: group.body)


def _in_group(cloud: Cloud, call: Call, subscription: str, group: str) -> Reply:
    id = Id.of(f"/subscriptions/{subscription}/resourceGroups/{group}")
    access.check(cloud, call, access.action_on(GROUP_TYPE, "read"), id.text)
    return _resources(cloud, call, [require_group(cloud, id)])


def _in_subscription(cloud: Cloud, call: Call, subscription: str) -> Reply:
    return _resources(cloud, call, cloud.state.of_type(GROUP_TYPE, subscription))


def _resources(cloud: Cloud, call: Call, groups: list[Record]) -> Reply:
    clauses = _clauses(call)
    if (kind := clauses.get("resourcetype")) and kind.lower() not in cloud.types:
        raise not_simulated(f"the resource type {kind}")
    members = [
        record
        for group in groups
        for member in cloud.state.in_scope(group.id)
        for record in (member, *cloud.state.in_scope(member.id))
        if cloud.type_of(record.id).tracked and _matches(record, clauses)
    ]

    def summary(record: Record) -> Json:
        view = cloud.type_of(record.id).view(cloud, record, call)
        body = {key: view[key] for key in (*_SUMMARY, "managedBy") if key in view}
        if record.id.is_child:
            body["name"] = f"{record.id.parent.name}/{record.id.name}"
        if call.expands("provisioningState"):
            body["provisioningState"] = record.provisioning_state
        if "tagname" in clauses:  # Azure leaves tags and times out of a list filtered by tag.
            body.pop("tags", None)
            return body
        for name in ("createdTime", "changedTime"):
            if call.expands(name) and name in record.hidden:
                body[name] = timestamp(record.hidden[name])
        return body

    return page_of_records(cloud, call, access.readable(cloud, call, members), summary)


def _clauses(call: Call) -> dict[str, str]:
    text = call.query.get("$filter", "")
    found = re.findall(_CLAUSE, text, re.IGNORECASE)
    clauses = {name.lower(): value.replace("''", "'") for name, value in found}
    known = {*_FIELDS, "tagname", "tagvalue"} if "tagname" in clauses else {*_FIELDS}
    if not _FILTER.fullmatch(text) or not clauses.keys() <= known or len(found) > len(clauses):
        raise not_simulated(f"the filter {text}")
    return clauses


def _matches(record: Record, clauses: dict[str, str]) -> bool:
    if "tagname" in clauses and not any(
        same(name, clauses["tagname"]) and clauses.get("tagvalue", value) == value
        for name, value in record.body.get("tags", {}).items()
    ):
        return False
    return all(same(read(record), clauses[n]) for n, read in _FIELDS.items() if n in clauses)


ROUTES = [
    Route("GET", "/subscriptions/{subscription}/resourceGroups", _groups),
    Route("GET", "/subscriptions/{subscription}/resourceGroups/{group}/resources", _in_group),
    Route("GET", "/subscriptions/{subscription}/resources", _in_subscription),
]
