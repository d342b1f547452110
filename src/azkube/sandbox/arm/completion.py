"""What happens to a resource when the time of its operation is over."""

from typing import TYPE_CHECKING

from azkube.sandbox.arm.calls import PLATFORM, Call
from azkube.sandbox.arm.errors import ArmError, Json
from azkube.sandbox.arm.ids import GROUP_TYPE, Id
from azkube.sandbox.arm.stamps import stamp, touch
from azkube.sandbox.arm.state import Record
from azkube.sandbox.arm.writing import build, child_write, store

if TYPE_CHECKING:
    from azkube.sandbox.arm.cloud import Cloud
    from azkube.sandbox.arm.operations import Operation

REFUSED = "refused"
"""The action of an operation that only tells why a write was not made."""


def complete(cloud: "Cloud", record: Record, operation: "Operation") -> Json | None:
    """The error that the operation ends with, if any."""
    target = Id.of(operation.target)
    error = operation.error
    if error is None:
        try:
            if operation.action == "delete":
                finish_delete(cloud, record, target, operation.api_version)
            else:
                finish_write(cloud, record, operation.action)
        except ArmError as refusal:
            error = refusal.to_json()
    if operation.action == REFUSED:
        cloud.state.save(record)
    elif error is not None:
        # A group that cannot be deleted is rolled back; all else is left Failed.
        state = "Succeeded" if record.id.type == GROUP_TYPE else "Failed"
        stamp(cloud, record, state, None if target == record.id else target)
        cloud.type_of(record.id).failed(cloud, record, operation.action, error)
        touch(cloud, record)
    return error


def finish_write(cloud: "Cloud", record: Record, action: str) -> None:
    kind = cloud.type_of(record.id)
    kind.finish(cloud, record, action)
    changes = record.provisioning_state != "Succeeded"
    stamp(cloud, record, kind.state_after(action))
    # Compute counts writes, and the end of a creation; Network renews on any change of state.
    if changes and (kind.etag != "counter" or action == "create"):
        touch(cloud, record)
    else:
        cloud.state.save(record)
    cloud.notify(record, action)


def finish_delete(cloud: "Cloud", record: Record, target: Id, api_version: str) -> None:
    if target == record.id:
        cloud.type_of(record.id).finish_delete(cloud, record)
        cloud.remove(record)
        return
    call = Call("DELETE", target.text, PLATFORM, {"api-version": api_version})
    write = child_write(cloud, record, target, None, call)
    build(cloud, write)
    cloud.notify(store(cloud, write, "Succeeded"), "update")
