"""GET, PUT, PATCH, DELETE and lists, the same for every resource type."""

from azkube.sandbox.arm import access, policy
from azkube.sandbox.arm.calls import Call, Reply
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.completion import REFUSED, finish_delete, finish_write
from azkube.sandbox.arm.documents import clone, merge_patch, same, without_nulls
from azkube.sandbox.arm.envelope import checked_body, checked_location
from azkube.sandbox.arm.errors import ArmError, Json
from azkube.sandbox.arm.ids import GROUP_TYPE, Id
from azkube.sandbox.arm.paging import page, page_of_records
from azkube.sandbox.arm.stamps import stamp, touch
from azkube.sandbox.arm.state import Record
from azkube.sandbox.arm.types import Answer, ResourceType, Write
from azkube.sandbox.arm.writing import build, child_write, store


def require(cloud: Cloud, id: Id) -> Record:
    record = cloud.state.get(id)
    if record is None:
        raise cloud.type_of(id).not_found(id)
    return record


def show(cloud: Cloud, id: Id, call: Call) -> Json | None:
    """What a GET of a resource or an inline child returns."""
    kind = cloud.type_of(id)
    if kind.inline:
        items = (show(cloud, id.parent, call) or {}).get("properties", {}).get(kind.inline, ())
        return next((item for item in items if same(item["name"], id.name)), None)
    record = cloud.state.get(id)
    return kind.view(cloud, record, call) if record else None


def get(cloud: Cloud, id: Id, call: Call) -> Reply:
    if id.is_child:
        _parent(cloud, id, "read")
    body = show(cloud, id, call)
    if body is None:
        raise cloud.type_of(id).not_found(id)
    return Reply(200, body, {"ETag": body["etag"]} if "etag" in body else {})


def list_members(cloud: Cloud, member: Id, call: Call) -> Reply:
    """List the collection that `member`, whose name means nothing, would be in."""
    kind = cloud.type_of(member)
    if member.is_child:
        _parent(cloud, member, "read")
    if kind.inline:
        parent = show(cloud, member.parent, call) or {}
        return page(cloud, call, parent["properties"].get(kind.inline, []))
    if member.group:
        records = cloud.state.in_scope(member.scope, kind.name)
    else:
        records = access.readable(cloud, call, cloud.state.of_type(kind.name, member.subscription))
    records = kind.select(cloud, records, call)
    return page_of_records(cloud, call, records, lambda record: kind.view(cloud, record, call))


def put(cloud: Cloud, id: Id, call: Call) -> Reply:
    body = without_nulls(checked_body(cloud.type_of(id), call.body))
    return _write(cloud, id, body, call)


def patch(cloud: Cloud, id: Id, call: Call) -> Reply:
    kind = cloud.type_of(id)
    stored = cloud.state.item(id)
    if stored is None:
        raise kind.not_found(id)
    changes = checked_body(kind, call.body)
    tags = changes.pop("tags", None)
    if kind.patch == "merge":
        body = without_nulls(merge_patch(clone(stored), changes))
        return _write(cloud, id, body if tags is None else {**body, "tags": tags}, call)
    if kind.inline:
        raise ArmError(405, "MethodNotAllowed", f"{kind.name} does not support PATCH.")
    _check_preconditions(kind, id, stored, call)
    if tags is not None:
        set_tags(cloud, require(cloud, id), tags)
    return Reply(200, show(cloud, id, call))


def set_tags(cloud: Cloud, record: Record, tags: dict[str, str]) -> None:
    record.body["tags"] = policy.with_required_tags(cloud, cloud.type_of(record.id), tags)
    touch(cloud, record)


def delete(cloud: Cloud, id: Id, call: Call) -> Reply:
    kind = cloud.type_of(id)
    if id.is_child:
        _parent(cloud, id, "delete")
    stored = cloud.state.item(id)
    if stored is None:
        if id.type == GROUP_TYPE:
            raise kind.not_found(id)
        return Reply(204)
    record = require(cloud, id.parent if kind.inline else id)
    running = cloud.operations.find(record.operation or "")
    if running and running.action == "delete" and same(running.target, id):
        return Reply(kind.delete.status, None, cloud.operations.headers(running, kind.delete, call))
    _check_preconditions(kind, id, stored, call)
    _check_busy(cloud, record, call)
    if kind.inline:
        build(cloud, child_write(cloud, record, id, None, call))
    else:
        kind.check_delete(cloud, record)
    if not kind.delete.headers:
        finish_delete(cloud, record, id, call.api_version)
        return Reply(kind.delete.status, stored if kind.delete_returns_body else None)
    stamp(cloud, record, "Deleting", id if kind.inline else None)
    if kind.inline:
        record.properties["provisioningState"] = "Updating"
    touch(cloud, record)
    return begin(cloud, record, id, "delete", kind.delete, call)


def begin(cloud: Cloud, record: Record, id: Id, action: str, answer: Answer, call: Call) -> Reply:
    """Start an operation, and give the reply that names it."""
    if action == "delete":
        cloud.type_of(id).deleting(cloud, record)
    operation = cloud.operations.start(record, id, action, answer, call)
    return Reply(answer.status, None, cloud.operations.headers(operation, answer, call))


def _write(cloud: Cloud, id: Id, body: Json, call: Call) -> Reply:
    kind = cloud.type_of(id)
    stored = cloud.state.item(id)
    policy.modify(cloud, kind, body)
    write = _prepare(cloud, id, body, call)
    try:
        _check_preconditions(kind, id, stored, call)
    except ArmError as error:
        if not (kind.late_preconditions and write.old):
            raise
        return _refuse_later(cloud, write.old, error, call)
    if write.old:
        _check_busy(cloud, write.old, call)
    access.check_links(cloud, call, id, body)
    build(cloud, write)
    answer = kind.answer(cloud, write, stored is not None)
    action = "update" if write.old else "create"
    record = store(cloud, write, answer.state)
    if answer.headers:
        reply = begin(cloud, record, write.child or record.id, action, answer, call)
    else:
        cloud.operations.abandon(record)
        finish_write(cloud, record, action)
        reply = Reply(answer.status)
    if answer.body:
        reply.body = kind.reply(show(cloud, id, call) or {}, answer, reply.headers)
    return reply


def _refuse_later(cloud: Cloud, record: Record, error: ArmError, call: Call) -> Reply:
    _check_busy(cloud, record, call)
    reply = begin(cloud, record, record.id, REFUSED, cloud.type_of(record.id).update, call)
    cloud.operations.doom(record.operation or "", error)
    return reply


def _prepare(cloud: Cloud, id: Id, body: Json, call: Call) -> Write:
    kind = cloud.type_of(id)
    parent = _parent(cloud, id, "write") if id.is_child else None
    if kind.inline and parent:
        return child_write(cloud, parent, id, body, call)
    old = cloud.state.get(id)
    if kind.tracked:
        body["location"] = checked_location(kind, body, old)
    for read_only in ("etag", "systemData", "resources", "managedByExtended"):
        body.pop(read_only, None)
    if old:
        return Write(old.id, body, clone(old.hidden), old, call)
    return Write(_spelt(kind, id, parent), body, {}, None, call)


def _spelt(kind: ResourceType, id: Id, parent: Record | None) -> Id:
    """The id with its fixed words as Azure spells them, whatever the URL had."""
    if parent:
        return parent.id.child(kind.name.rpartition("/")[2], id.name)
    if id.type == GROUP_TYPE:
        return Id.of(id.group_id)
    scope = id.group_id if same(id.scope, id.group_id) else id.scope
    return Id.of(f"{scope}/providers/{kind.name}/{id.name}")


def _parent(cloud: Cloud, child: Id, verb: str) -> Record:
    parent = cloud.state.get(child.parent)
    if parent is not None:
        return parent
    if cloud.type_of(child).inline:
        raise cloud.type_of(child.parent).not_found(child.parent)
    raise ArmError(
        404,
        "ParentResourceNotFound",
        f"Failed to perform '{verb}' on resource(s) of type '{child.type.partition('/')[2]}', "
        f"because the parent resource '{child.parent}' could not be found.",
    )


def _check_busy(cloud: Cloud, record: Record, call: Call) -> None:
    if record.operation:
        cloud.type_of(record.id).check_busy(cloud, record, call)


def _check_preconditions(kind: ResourceType, id: Id, stored: Json | None, call: Call) -> None:
    etag = str((stored or {}).get("etag", ""))
    if stored is not None and not etag:
        return
    wanted = call.headers.get("if-match")
    if wanted is not None and (stored is None or wanted not in ("*", etag)):
        raise kind.precondition_failed(id, wanted, etag)
    if stored is not None and call.headers.get("if-none-match") == "*":
        raise kind.precondition_failed(id, "*", etag)
