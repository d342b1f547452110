"""Virtual machines. The rules for each part of the body are in the modules beside this one."""

import re
import time
import uuid
from typing import ClassVar

from azkube.sandbox.arm.calls import Call
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import clone, dig, merge_patch, same, timestamp
from azkube.sandbox.arm.errors import ArmError, Json, invalid_parameter, not_simulated
from azkube.sandbox.arm.state import Record
from azkube.sandbox.arm.types import Action, Answer, Write
from azkube.sandbox.catalog.locations import LOCATIONS
from azkube.sandbox.catalog.resizing import machine_sizes
from azkube.sandbox.compute import capacity, console, interfaces, power, storage
from azkube.sandbox.compute.availability_sets import check_membership
from azkube.sandbox.compute.base import (
    LAST_VERSION_WITHOUT_ETAG,
    MACHINES,
    ComputeType,
    check_unchanged,
)
from azkube.sandbox.compute.disks import checked_sku
from azkube.sandbox.compute.features import check_features, check_host_encryption
from azkube.sandbox.compute.members import checked_members
from azkube.sandbox.compute.os_profile import build_os_profile
from azkube.sandbox.compute.supplies import check_supplies
from azkube.sandbox.identity.managed import build_identity, settle_identity

_NAME = re.compile(r"[a-z0-9]([-\w.]{0,62}\w)?", re.IGNORECASE | re.ASCII)
_GENERATED_DISK_NAME = re.compile(r"_[0-9a-f]{32}$")
_UNCHANGED = Answer(200, state="Updating")


class VirtualMachines(ComputeType):
    name = MACHINES
    etag = "counter"
    create = Answer(201, "operation", 50, "Creating")
    update = Answer(200, "operation", 11, "Updating")
    delete = Answer(202, "both", 40)
    actions: ClassVar[dict[str, Action]] = {
        **power.ACTIONS,
        "POST retrieveBootDiagnosticsData": console.retrieve_console,
        "GET vmSizes": machine_sizes,
    }

    def build(self, cloud: Cloud, write: Write) -> None:
        write.body["properties"] = checked_members(write.properties)
        write.properties.pop("instanceView", None)
        if "userData" in write.properties:
            write.hidden["userData"] = write.properties.pop("userData")
        for attached in dig(write.properties, "networkProfile.networkInterfaces", ()):
            if attached.get("properties") == {}:
                del attached["properties"]
        if write.old:
            _carry_over(write, write.old)
        else:
            _begin_life(write)
        size, zone = capacity.find_size(cloud, write), capacity.checked_zone(write)
        build_identity(cloud, write)
        storage.build_storage(cloud, write, size)
        for disk in storage.disks_of(write.body):
            checked_sku(disk["managedDisk"]["storageAccountType"])
        build_os_profile(write, write.properties["storageProfile"]["osDisk"]["osType"])
        check_features(write, size)
        check_host_encryption(cloud, write)
        if write.old is None:
            check_supplies(cloud, write, storage.disks_of(write.body))
        check_membership(cloud, write)
        interfaces.check_interfaces(cloud, write, size)
        try:
            capacity.claim(cloud, write, size, zone)
        except ArmError:
            # The one refusal that leaves a trace: Azure has taken the NICs by this point.
            if write.old is None:
                interfaces.reserve_interfaces(cloud, write.id, write.body)
            raise

    def answer(self, cloud: Cloud, write: Write, exists: bool) -> Answer:
        old = write.old
        if old is None:
            return self.create
        parts = ("properties", "identity", "tags")
        unchanged = all(old.body.get(part) == write.body.get(part) for part in parts)
        return _UNCHANGED if unchanged and old.provisioning_state == "Succeeded" else self.update

    def reply(self, view: Json, answer: Answer, headers: dict[str, str]) -> Json:
        view = clone(view)
        view["properties"]["provisioningState"] = answer.state
        if "etag" in view:
            headers["ETag"] = view["etag"]
        if answer is self.create:  # Azure has not made the disks yet when it answers.
            for disk in storage.disks_of(view):
                if not same(disk["createOption"], "Attach"):
                    del disk["managedDisk"]["id"]
                    if _GENERATED_DISK_NAME.search(disk["name"]):
                        del disk["name"]
        return view

    def written(self, cloud: Cloud, record: Record, old: Record | None) -> None:
        capacity.settle_usage(cloud, record, old)
        settle_identity(cloud, record, old)
        storage.create_disks(cloud, record)

    def finish(self, cloud: Cloud, record: Record, action: str) -> None:
        power.settle_power(record)
        interfaces.release_interfaces(cloud, record)

    def failed(self, cloud: Cloud, record: Record, action: str, error: Json) -> None:
        record.hidden["error"] = error
        if action == "create":
            interfaces.reserve_interfaces(cloud, record.id, record.body)

    def check_busy(self, cloud: Cloud, record: Record, call: Call) -> None:
        power.check_not_deleting(record, "Update VM")

    def deleted(self, cloud: Cloud, record: Record) -> None:
        capacity.settle_usage(cloud, None, record)
        settle_identity(cloud, None, record)
        storage.delete_disks(cloud, record)
        interfaces.delete_interfaces(cloud, record)
        console.forget_console(cloud, record)

    def select(self, cloud: Cloud, records: list[Record], call: Call) -> list[Record]:
        query = call.query.get("$filter")
        if query is None:
            return records
        match = re.fullmatch(r"'virtualMachineScaleSet/id' eq '(.*)'", query, re.IGNORECASE)
        if match is None:
            raise not_simulated(f"the filter {query}")
        path = "virtualMachineScaleSet.id"
        return [record for record in records if same(dig(record.properties, path, ""), match[1])]

    def view(self, cloud: Cloud, record: Record, call: Call) -> Json:
        body = {**record.body, "properties": dict(record.properties)}
        if call.api_version[:10] <= LAST_VERSION_WITHOUT_ETAG:
            del body["etag"]
        if record.hidden["power"] == "deallocated":
            profile = storage.without_disk_details(record.properties["storageProfile"])
            body["properties"]["storageProfile"] = profile
        if call.expands("instanceView") or same(call.query.get("statusonly"), "true"):
            body["properties"]["instanceView"] = power.instance_view(cloud, record)
        if call.expands("userData") and "userData" in record.hidden:
            body["properties"]["userData"] = record.hidden["userData"]
        if extensions := cloud.state.in_scope(record.id, f"{self.name}/extensions"):
            body["resources"] = [extension.body for extension in extensions]
        return body


def _begin_life(write: Write) -> None:
    if not _NAME.fullmatch(write.id.name):
        raise invalid_parameter(
            "vmName",
            f"The entity name '{write.id.name}' is invalid: it must be 1 to 64 letters, digits, "
            "'-', '.' or '_', and start and end with a word character.",
        )
    edge = dig(write.body, "extendedLocation.name")
    if edge and edge.lower() not in LOCATIONS[write.location].edge_zones:
        message = f"The extended location '{edge}' is not available in location '{write.location}'."
        raise ArmError(400, "InvalidExtendedLocation", message)
    if capacity.is_spot(write.properties):
        write.properties.setdefault("evictionPolicy", "Deallocate")
        write.properties.setdefault("billingProfile", {"maxPrice": -1})
    write.properties.update(vmId=str(uuid.uuid4()), timeCreated=timestamp(time.time()))
    write.hidden["power"] = "starting"


def _carry_over(write: Write, old: Record) -> None:
    """Unlike Network, Compute keeps the properties that a PUT leaves out."""
    if write.call.method == "PUT":
        write.body["properties"] = merge_patch(clone(old.properties), write.properties)
        for name in ("zones", "plan", "extendedLocation"):
            if name in old.body:
                write.body.setdefault(name, old.body[name])
    write.properties.update({name: old.properties[name] for name in ("vmId", "timeCreated")})
    check_unchanged("zones", old.body.get("zones") or None, write.body.get("zones") or None)
    for name in ("priority", "evictionPolicy"):
        check_unchanged(name, old.properties.get(name), write.properties.get(name))
