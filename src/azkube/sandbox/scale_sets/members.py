"""Adding, choosing, removing and upgrading the members of a scale set.

The setting `scaleSets` gives, by a set's name or "*": `seconds` that a new member takes, and
`room` for so many members, beyond which each fails with `error`.
"""

import math
import secrets
import string
import time
import uuid
from collections import Counter
from datetime import datetime

from azkube.sandbox.arm.calls import Call
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import clone, dig, timestamp
from azkube.sandbox.arm.errors import ArmError, Json
from azkube.sandbox.arm.ids import Id
from azkube.sandbox.arm.stamps import stamp
from azkube.sandbox.arm.state import Record
from azkube.sandbox.arm.types import Answer, Write
from azkube.sandbox.arm.writing import store
from azkube.sandbox.compute import allocation, storage
from azkube.sandbox.compute.base import DISKS, MACHINES
from azkube.sandbox.scale_sets import nics
from azkube.sandbox.scale_sets.base import is_flexible, staying

_CREATE_SECONDS = 50
_DELETE = Answer(202, "both", 40)
_OVERPROVISIONED = 0.2
_BASE_36 = string.digits + string.ascii_uppercase
_FAILURES = allocation.MESSAGES | {
    "OSProvisioningTimedOut": "OS Provisioning for VM '{name}' did not finish in the allotted "
    "time. The VM may still finish provisioning successfully. Please check provisioning state "
    "later.",
}


def scale(cloud: Cloud, scale_set: Record, call: Call) -> list[Record]:
    """Begin to bring the members to the set's capacity. Gives those that this set going."""
    members = staying(cloud, scale_set)
    leaving = victims(scale_set, members, len(members) - scale_set.body["sku"]["capacity"])
    for member in leaving:
        remove(cloud, member, call)
    members = [member for member in members if "leaving" not in member.hidden]
    # Azure tries again, at each write, for those that it could not allocate.
    starting = [m for m in members if m.provisioning_state == "Failed" and _is_unborn(m)]
    placed = sum(not _is_unborn(member) for member in members)
    zones = Counter(_zone(member) for member in members)
    adding = scale_set.body["sku"]["capacity"] - len(members)
    for _ in range(adding):
        zone = min(scale_set.body.get("zones") or [""], key=lambda each: zones[each])
        zones[zone] += 1
        starting.append(_make(cloud, scale_set, zone, call))
    if adding > 0 and scale_set.properties.get("overprovision"):
        # The spare machines are gone before they show, but their ids stay used.
        scale_set.hidden["next"] += math.ceil(adding * _OVERPROVISIONED)
    for number, member in enumerate(starting, placed):
        _allocate(cloud, scale_set, member, number, call)
    return leaving + starting


def victims(scale_set: Record, members: list[Record], count: int) -> list[Record]:
    """From the fullest zone, the newest: Azure does not look at health, or at what runs there."""
    oldest_first = "OldestVM" in dig(scale_set.properties, "scaleInPolicy.rules", ())
    zones = Counter(_zone(member) for member in members)
    candidates = [
        member
        for member in (members if oldest_first else reversed(members))
        if not any(dig(member.properties, "protectionPolicy", {}).values())
    ]
    chosen = []
    for _ in range(min(count, len(candidates))):
        chosen.append(max(candidates, key=lambda member: zones[_zone(member)]))
        candidates.remove(chosen[-1])
        zones[_zone(chosen[-1])] -= 1
    return chosen


def remove(cloud: Cloud, member: Record, call: Call) -> None:
    if "leaving" not in member.hidden:
        member.hidden["leaving"] = True
        stamp(cloud, member, "Deleting")
        cloud.operations.start(member, member.id, "delete", _DELETE, call)


def upgrade(cloud: Cloud, scale_set: Record, member: Record, call: Call) -> Record:
    """Give a member the latest model. Only a new image makes it boot anew."""
    write = Write(member.id, clone(member.body), clone(member.hidden), member, call)
    properties, template = write.properties, clone(scale_set.hidden["template"])
    del template["osProfile"]
    image, disks = template.pop("storageProfile")["imageReference"], properties["storageProfile"]
    reimaged = image != disks["imageReference"]
    disks["imageReference"] = image
    properties.update(template)
    _take_model(scale_set, write)
    record = store(cloud, write, member.provisioning_state if _is_unborn(member) else "Updating")
    _write_extensions(cloud, scale_set, record)
    if reimaged:
        reimage(cloud, scale_set, record, call)
    elif not _is_unborn(record):
        cloud.operations.start(record, record.id, "update", Answer(202, "both", 11), call)
    return record


def reimage(cloud: Cloud, scale_set: Record, member: Record, call: Call) -> None:
    """Wipe a machine. A member boots with the data that its set's model holds now."""
    cloud.notify(member, "wipe")
    if "template" in scale_set.hidden:
        member.hidden["customData"] = scale_set.hidden.get("customData")
    member.hidden["power"] = "starting"
    for extension in cloud.state.in_scope(member.id, f"{member.id.type}/extensions"):
        extension.hidden.clear()
        stamp(cloud, extension, "Creating")
        cloud.state.save(extension)
    stamp(cloud, member, "Updating")
    answer = Answer(202, "both", _CREATE_SECONDS)
    cloud.operations.start(member, member.id, "reimage", answer, call)


def _is_unborn(member: Record) -> bool:
    return "unallocated" in member.hidden


def _zone(member: Record) -> str:
    return "".join(member.body.get("zones", ()))


def _allocate(cloud: Cloud, scale_set: Record, member: Record, placed: int, call: Call) -> None:
    settings = cloud.setting("scaleSets", {})
    setting = settings.get("*", {}) | settings.get(scale_set.id.name, {})
    member.hidden.pop("unallocated", None)
    stamp(cloud, member, "Creating")
    answer = Answer(201, "operation", setting.get("seconds", _CREATE_SECONDS))
    operation = cloud.operations.start(member, member.id, "create", answer, call)
    if placed >= setting.get("room", math.inf):
        member.hidden["unallocated"] = True
        code = setting.get(
            "error", "ZonalAllocationFailed" if _zone(member) else "AllocationFailed"
        )
        message = _FAILURES.get(code, "Provisioning of VM '{name}' failed.")
        name = member.hidden.get("name", member.id.name)
        cloud.operations.doom(operation.id, ArmError(200, code, message.format(name=name)))
    elif allocation.fails(cloud, member):
        member.hidden["unallocated"] = True
        cloud.operations.doom(operation.id, allocation.failure(member))


def _make(cloud: Cloud, scale_set: Record, zone: str, call: Call) -> Record:
    number = scale_set.hidden.get("next", 0)
    scale_set.hidden["next"] = number + 1
    body: Json = {key: scale_set.body[key] for key in ("location", "plan") if key in scale_set.body}
    body = clone({**body, "properties": scale_set.hidden["template"]})
    body["properties"].update(vmId=str(uuid.uuid4()), timeCreated=timestamp(time.time()))
    if zone:
        body["zones"] = [zone]
    hidden = {key: scale_set.hidden.get(key) for key in ("customData", "generation")}
    hidden |= {"number": number, "power": "starting"}
    if is_flexible(scale_set.properties):
        id = scale_set.id.sibling(MACHINES, f"{scale_set.id.name}_{secrets.token_hex(4)}")
        write = Write(id, body, hidden, None, call)
        _name_machine(cloud, scale_set, write)
    else:
        write = Write(scale_set.id.child("virtualMachines", str(number)), body, hidden, None, call)
        _name_instance(scale_set, write)
    _take_model(scale_set, write)
    member = store(cloud, write, "Creating")
    _write_extensions(cloud, scale_set, member)
    return member


def _take_model(scale_set: Record, write: Write) -> None:
    for key in ("model", "uses", "userData"):
        if key in scale_set.hidden:
            write.hidden[key] = scale_set.hidden[key]
    if is_flexible(scale_set.properties):
        write.body.pop("identity", None)
        write.body |= {k: clone(v) for k, v in scale_set.body.items() if k == "identity"}
    else:
        configurations = clone(_profile(scale_set)["networkProfile"][nics.CONFIGURATIONS])
        write.properties["networkProfileConfiguration"] = {nics.CONFIGURATIONS: configurations}


def _name_instance(scale_set: Record, write: Write) -> None:
    name = write.hidden["name"] = f"{scale_set.id.name}_{write.id.name}"
    digits = [_BASE_36[write.hidden["number"] // 36**place % 36] for place in range(6)]
    _name_parts(scale_set, write, f"{scale_set.id.name}_{name}", "".join(reversed(digits)))


def _name_machine(cloud: Cloud, scale_set: Record, write: Write) -> None:
    suffix = "".join(secrets.choice(_BASE_36) for _ in range(6))
    _name_parts(scale_set, write, write.id.name, suffix)
    profile = _profile(scale_set)
    made = datetime.fromisoformat(profile["timeCreated"])
    text = f"{made.month}/{made.day}/{made.year} {made.hour % 12 or 12}:{made:%M:%S %p} +00:00"
    write.body["tags"] = scale_set.body.get("tags", {}) | {"VirtualMachineProfileTimeCreated": text}
    attached = []
    for each in profile["networkProfile"][nics.CONFIGURATIONS]:
        name = f"{each['name']}-{secrets.token_hex(4)}"
        id = write.id.sibling("Microsoft.Network/networkInterfaces", name)
        nics.write_interface(cloud, id, write.location, each)
        terms = {"primary": True} | each["properties"]
        shown = {key: terms[key] for key in ("primary", "deleteOption")}
        attached.append({"id": id.text, "properties": shown})
    write.properties["networkProfile"] = {"networkInterfaces": attached}
    write.properties["virtualMachineScaleSet"] = {"id": scale_set.id.text}


def _name_parts(scale_set: Record, write: Write, disk_prefix: str, host_suffix: str) -> None:
    prefix = _profile(scale_set)["osProfile"]["computerNamePrefix"]
    write.properties["osProfile"]["computerName"] = prefix + host_suffix
    for disk in storage.disks_of(write.body):
        label = f"disk{disk['lun'] + 2}" if "lun" in disk else "OsDisk_1"
        disk["name"] = f"{disk_prefix}_{label}_{uuid.uuid4().hex}"
        disk["managedDisk"]["id"] = write.id.sibling(DISKS, disk["name"]).text


def _write_extensions(cloud: Cloud, scale_set: Record, member: Record) -> None:
    for old in cloud.state.in_scope(member.id, f"{member.id.type}/extensions"):
        cloud.remove(old)
    for each in dig(_profile(scale_set), "extensionProfile.extensions", ()):
        id: Id = member.id.child("extensions", each["name"])
        extension = Record(
            id, {"location": member.location, "properties": clone(each["properties"])}
        )
        stamp(cloud, extension, "Creating")
        cloud.state.save(extension)


def _profile(scale_set: Record) -> Json:
    profile: Json = scale_set.properties["virtualMachineProfile"]
    return profile
