"""The instances of a Uniform scale set, and the stubs that stand for a Flexible one's machines."""

from typing import ClassVar

from azkube.sandbox.arm.calls import Call, Reply
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import clone, dig, merge_patch
from azkube.sandbox.arm.errors import ArmError, Json, invalid_parameter
from azkube.sandbox.arm.ids import Id
from azkube.sandbox.arm.lifecycle import require
from azkube.sandbox.arm.stamps import untouch
from azkube.sandbox.arm.state import Record
from azkube.sandbox.arm.types import Action, Answer, ResourceType, Write
from azkube.sandbox.compute import capacity, console, power, storage
from azkube.sandbox.compute.base import INSTANCES, MACHINES
from azkube.sandbox.compute.features import check_features
from azkube.sandbox.scale_sets import members, nics
from azkube.sandbox.scale_sets.base import entity_not_found, has_latest_model, members_of
from azkube.sandbox.scale_sets.machines import Machines, note_departure

_NETWORK = "networkProfileConfiguration"
_WRITABLE = (_NETWORK, "protectionPolicy", "licenseType", "diagnosticsProfile")
_FAULT_DOMAINS = _UPDATE_DOMAINS = 5


def _reimage(cloud: Cloud, instance: Record, call: Call) -> Reply:
    power.check_not_deleting(instance, "reimage")
    members.reimage(cloud, require(cloud, instance.id.parent), instance, call)
    operation = cloud.operations.get(instance.operation or "")
    return Reply(202, None, cloud.operations.headers(operation, Answer(202, "both"), call))


def _read(cloud: Cloud, instance: Record, call: Call) -> Reply:
    return Reply(200, _instance_view(cloud, instance))


class Instances(Machines):
    name = INSTANCES
    tracked = False
    envelope = frozenset({"instanceId"})
    actions: ClassVar[dict[str, Action]] = {
        **Machines.actions,
        "POST reimage": _reimage,
        "POST reimageall": _reimage,
        "GET instanceView": _read,
    }

    def check_request(self, id: Id, call: Call) -> None:
        if not id.name.isdecimal():
            message = "Virtual Machine Scale Set VM instanceId must be a number."
            raise invalid_parameter("instanceId", message)

    def not_found(self, id: Id) -> ArmError:
        return entity_not_found()

    def build(self, cloud: Cloud, write: Write) -> None:
        """Little can change on one instance: its tags and `userData` come from its set."""
        old, given = write.old, write.properties
        if old is None:
            raise self.not_found(write.id)
        changes = {name: given[name] for name in _WRITABLE if given.get(name)}
        if (disks := dig(given, "storageProfile.dataDisks")) is not None:
            changes["storageProfile"] = {"dataDisks": disks}
        write.body = merge_patch(clone(old.body), {"properties": changes})
        size = capacity.find_size(cloud, write)
        storage.build_storage(cloud, write, size)
        check_features(write, size)
        nics.build_configurations(write, write.properties[_NETWORK], size, flexible=False)
        if write.properties[_NETWORK] != old.properties[_NETWORK]:
            nics.check_links(cloud, write, write.properties[_NETWORK], 0)

    def written(self, cloud: Cloud, record: Record, old: Record | None) -> None:
        capacity.settle_usage(cloud, record, old)
        if old is None or record.properties[_NETWORK] != old.properties[_NETWORK]:
            _connect(cloud, record)
        if old:
            untouch(record, old)

    def answer(self, cloud: Cloud, write: Write, exists: bool) -> Answer:
        return self.update

    def finish(self, cloud: Cloud, record: Record, action: str) -> None:
        super().finish(cloud, record, action)
        record.properties["provisioningState"] = "Succeeded"  # Here, so that the ETag stays.

    def deleted(self, cloud: Cloud, record: Record) -> None:
        """Its own disks are no resources, but the volumes attached to it are."""
        storage.delete_disks(cloud, record)
        capacity.settle_usage(cloud, None, record)
        console.forget_console(cloud, record)
        note_departure(cloud, record)

    def select(self, cloud: Cloud, records: list[Record], call: Call) -> list[Record]:
        return members_of(cloud, require(cloud, Id.of(call.path.rpartition("/")[0])))

    def view(self, cloud: Cloud, record: Record, call: Call) -> Json:
        if record.id.type == MACHINES:
            return _stub(record)
        scale_set, body = require(cloud, record.id.parent), super().view(cloud, record, call)
        body |= {
            "name": record.hidden["name"],
            "instanceId": record.id.name,
            "sku": {"name": record.properties["hardwareProfile"]["vmSize"], "tier": "Standard"},
        }
        if "tags" in scale_set.body:
            body["tags"] = scale_set.body["tags"]
        properties = body["properties"]
        properties.update(
            latestModelApplied=has_latest_model(record, scale_set),
            modelDefinitionApplied="VirtualMachineScaleSet",
            resilientVMDeletionStatus="Disabled",
        )
        if "instanceView" in properties:
            properties["instanceView"] = _instance_view(cloud, record)
        return body


class InstanceExtensions(ResourceType):
    name = f"{INSTANCES}/extensions"
    tracked = False

    def check_request(self, id: Id, call: Call) -> None:
        nics.InstanceInterfaces().check_request(id, call)


def _instance_view(cloud: Cloud, instance: Record) -> Json:
    scale_set, number = require(cloud, instance.id.parent), instance.hidden["number"]
    domains = scale_set.properties.get("platformFaultDomainCount", _FAULT_DOMAINS)
    return power.instance_view(cloud, instance) | {
        "placementGroupId": scale_set.properties["uniqueId"],
        "platformUpdateDomain": number % _UPDATE_DOMAINS,
        "platformFaultDomain": number % domains,
    }


def _stub(machine: Record) -> Json:
    scale_set = machine.properties["virtualMachineScaleSet"]["id"]
    return {
        "name": machine.id.name,
        "id": f"{scale_set}/virtualMachines/{machine.id.name}",
        "type": INSTANCES,
        "location": machine.location,
        "instanceId": machine.id.name,
        "zones": machine.body.get("zones", [None]),
    }


def _connect(cloud: Cloud, instance: Record) -> None:
    """Bring the instance's interfaces in line with its configurations, the primary one first."""
    configurations = instance.properties[_NETWORK][nics.CONFIGURATIONS]
    wanted = {
        instance.id.child("networkInterfaces", each["name"]): each
        for each in sorted(configurations, key=lambda each: not dig(each, "properties.primary"))
    }
    for interface in cloud.state.in_scope(instance.id, nics.InstanceInterfaces.name):
        if interface.id not in wanted:
            cloud.remove(interface)
    for id, configuration in wanted.items():
        nics.write_interface(cloud, id, instance.location, configuration)
    instance.properties["networkProfile"] = {"networkInterfaces": [{"id": i.text} for i in wanted]}
