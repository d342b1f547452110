"""Lists, cut into pages."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

from azkube.sandbox.arm.calls import Call, Reply
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.errors import ArmError, Json
from azkube.sandbox.arm.state import Record

T = TypeVar("T")
_PAGE_SIZE = 1000
_AGAIN = "~"  # Added to the token of an empty page, so that no link repeats.


def page(
    cloud: Cloud, call: Call, items: Sequence[T], render: Callable[[T], Any] | None = None
) -> Reply:
    """One page of a list that does not change while it is read."""
    token = _token(call) or "0"
    if not token.isdecimal():
        raise ArmError(400, "InvalidSkipToken", f"The skip token '{token}' is not valid.")
    start = int(token)
    end = start + _size(cloud, call, len(items))
    if end == start:
        return _empty(cloud, call)
    value = [render(item) if render else item for item in items[start:end]]
    return _reply(cloud, call, value, str(end) if end < len(items) else None)


def page_of_records(
    cloud: Cloud, call: Call, records: list[Record], render: Callable[[Record], Json]
) -> Reply:
    """The token is the last id, so a deletion between two pages hides no other resource."""
    records = sorted(records, key=_key)
    start = bisect_right(records, _token(call), key=_key)
    end = start + _size(cloud, call, len(records))
    if end == start:
        return _empty(cloud, call)
    value = [render(record) for record in records[start:end]]
    return _reply(cloud, call, value, _key(records[end - 1]) if end < len(records) else None)


def _size(cloud: Cloud, call: Call, total: int) -> int:
    """`$top` shortens a page, not the list."""
    largest: int = cloud.setting("pageSize", _PAGE_SIZE)
    if (short := cloud.faults.page_size(call, total)) is not None:
        largest = min(largest, short)
    return min(largest, int(call.query.get("$top") or largest))


def _token(call: Call) -> str:
    return call.query.get("$skiptoken", "").rstrip(_AGAIN)


def _empty(cloud: Cloud, call: Call) -> Reply:
    return _reply(cloud, call, [], call.query.get("$skiptoken", "") + _AGAIN)


def _key(record: Record) -> str:
    return record.id.key


def _reply(cloud: Cloud, call: Call, value: list[Any], token: str | None) -> Reply:
    body: Json = {"value": value}
    if token is not None:
        query = urlencode({**call.query, "$skiptoken": token}, quote_via=quote)
        body["nextLink"] = f"{cloud.endpoint}{quote(call.path)}?{query}"
    return Reply(200, body)
