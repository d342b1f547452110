"""What can be asked of a scale set beside reading and writing it: mostly, of several members."""

from collections import Counter
from collections.abc import Iterable
from functools import partial

from azkube.sandbox.arm.calls import Call, Reply
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import clone, dig
from azkube.sandbox.arm.errors import invalid_parameter, missing_parameter
from azkube.sandbox.arm.lifecycle import begin
from azkube.sandbox.arm.paging import page_of_records
from azkube.sandbox.arm.state import Record
from azkube.sandbox.arm.types import Action, Answer, Write
from azkube.sandbox.catalog.resizing import scale_set_sizes
from azkube.sandbox.compute import capacity, power
from azkube.sandbox.compute.base import not_allowed
from azkube.sandbox.scale_sets import members, nics
from azkube.sandbox.scale_sets.base import has_latest_model, members_of, recount, staying

_ACCEPTED = Answer(202, "both", 1)


def await_members(scale_set: Record, started: Iterable[Record]) -> None:
    """The set's operation ends with theirs, and with those that a preempted one waited for."""
    awaited = [*scale_set.hidden.get("awaited", ()), *(member.id.key for member in started)]
    scale_set.hidden["awaited"] = list(dict.fromkeys(awaited))


def check_not_deleting(scale_set: Record, operation: str) -> None:
    if scale_set.provisioning_state == "Deleting":
        raise not_allowed(
            f"Operation '{operation}' is not allowed on Virtual Machine Scale Set "
            f"'{scale_set.id.name}' since it is marked for deletion."
        )


def _delete(cloud: Cloud, scale_set: Record, call: Call) -> Reply:
    chosen = _chosen(cloud, scale_set, call, "delete", required=True)
    for member in chosen:
        members.remove(cloud, member, call)
    recount(cloud, scale_set)
    return _begin(cloud, scale_set, chosen, "deleteInstances", call)


def _upgrade(cloud: Cloud, scale_set: Record, call: Call) -> Reply:
    chosen = _chosen(cloud, scale_set, call, "manualupgrade", required=True)
    behind = [m for m in chosen if "model" in m.hidden and not has_latest_model(m, scale_set)]
    for member in behind:
        power.check_not_deleting(member, "manualupgrade")
        resized = Write(member.id, clone(member.body), clone(member.hidden), member, call)
        resized.properties["hardwareProfile"] = {"vmSize": scale_set.body["sku"]["name"]}
        size = capacity.find_size(cloud, resized)
        capacity.claim(cloud, resized, size, capacity.checked_zone(resized), len(behind))
    if behind:
        model = Write(scale_set.id, scale_set.body, {}, None, call)
        nics.check_links(
            cloud, model, dig(model.properties, "virtualMachineProfile.networkProfile"), 0
        )
    upgraded = [members.upgrade(cloud, scale_set, member, call) for member in behind]
    return _begin(cloud, scale_set, upgraded, "manualupgrade", call)


def _reimage(cloud: Cloud, scale_set: Record, call: Call) -> Reply:
    chosen = _chosen(cloud, scale_set, call, "reimage")
    for member in chosen:
        power.check_not_deleting(member, "reimage")
    for member in chosen:
        members.reimage(cloud, scale_set, member, call)
    return _begin(cloud, scale_set, chosen, "reimage", call)


def _power(action: str, cloud: Cloud, scale_set: Record, call: Call) -> Reply:
    chosen = _chosen(cloud, scale_set, call, action)
    for member in chosen:
        power.ACTIONS[f"POST {action}"](cloud, member, call)
    return _begin(cloud, scale_set, chosen, action, call)


def _chosen(
    cloud: Cloud, scale_set: Record, call: Call, action: str, *, required: bool = False
) -> list[Record]:
    check_not_deleting(scale_set, action)
    ids = dig(call.body, "instanceIds")
    if required and not ids:
        raise missing_parameter("instanceIds")
    if not ids or ids == ["*"]:
        return staying(cloud, scale_set)
    if not isinstance(ids, list):
        raise invalid_parameter("instanceIds", "The value of parameter instanceIds is invalid.")
    by_id = {member.id.name.lower(): member for member in members_of(cloud, scale_set)}
    names = dict.fromkeys(str(id).lower() for id in ids)
    for name in names:
        if name not in by_id:
            raise invalid_parameter(
                "instanceIds",
                f"The provided instanceId {name} is not an active Virtual Machine Scale Set VM "
                "instanceId.",
            )
    return [by_id[name] for name in names]


def _begin(cloud: Cloud, scale_set: Record, chosen: list[Record], action: str, call: Call) -> Reply:
    await_members(scale_set, chosen)
    scale_set.properties["provisioningState"] = "Updating"
    return begin(cloud, scale_set, scale_set.id, action, _ACCEPTED, call)


def _read(cloud: Cloud, scale_set: Record, call: Call) -> Reply:
    states = Counter(member.provisioning_state.lower() for member in members_of(cloud, scale_set))
    summary = [{"code": f"ProvisioningState/{state}", "count": n} for state, n in states.items()]
    statuses = [power.provisioning_status(scale_set)]
    return Reply(200, {"virtualMachine": {"statusesSummary": summary}, "statuses": statuses})


def _list_interfaces(cloud: Cloud, scale_set: Record, call: Call) -> Reply:
    """Of a Uniform set only: a Flexible one's are among the group's own."""
    kind = nics.InstanceInterfaces()
    found = [
        interface
        for member in members_of(cloud, scale_set)
        for interface in cloud.state.in_scope(member.id, kind.name)
    ]
    return page_of_records(cloud, call, found, lambda record: kind.view(cloud, record, call))


ACTIONS: dict[str, Action] = {
    **{
        f"POST {action}": partial(_power, action)
        for action in ("start", "restart", "redeploy", "powerOff", "deallocate")
    },
    "POST delete": _delete,
    "POST manualupgrade": _upgrade,
    "POST reimage": _reimage,
    "POST reimageall": _reimage,
    "GET instanceView": _read,
    "GET skus": scale_set_sizes,
    "GET networkInterfaces": _list_interfaces,
}
