"""Managed disks: made on their own, or along with a virtual machine."""

import time
import uuid

from azkube.sandbox.arm.calls import Call
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import dig, same, timestamp
from azkube.sandbox.arm.errors import Json, invalid_parameter, missing_parameter, not_simulated
from azkube.sandbox.arm.ids import Id
from azkube.sandbox.arm.stamps import stamp, touch
from azkube.sandbox.arm.state import Record
from azkube.sandbox.arm.types import Answer, Write
from azkube.sandbox.compute.base import DISKS, ComputeType, check_unchanged, not_allowed
from azkube.sandbox.compute.capacity import checked_zone

_SKUS = (
    "Standard_LRS",
    "StandardSSD_LRS",
    "StandardSSD_ZRS",
    "Premium_LRS",
    "Premium_ZRS",
    "PremiumV2_LRS",
    "UltraSSD_LRS",
)
# The largest size in GiB of each tier, with its operations and megabytes a second.
_PREMIUM_TIERS = (
    (4, "P1", 120, 25),
    (8, "P2", 120, 25),
    (16, "P3", 120, 25),
    (32, "P4", 120, 25),
    (64, "P6", 240, 50),
    (128, "P10", 500, 100),
    (256, "P15", 1100, 125),
    (512, "P20", 2300, 150),
    (1024, "P30", 5000, 200),
    (2048, "P40", 7500, 250),
    (4096, "P50", 7500, 250),
    (8192, "P60", 16000, 500),
    (16384, "P70", 18000, 750),
    (32767, "P80", 20000, 900),
)
_FIELDS = """availabilityPolicy burstingEnabled completionPercent creationData dataAccessAuthMode
    diskAccessId diskIOPSReadOnly diskIOPSReadWrite diskMBpsReadOnly diskMBpsReadWrite diskSizeGB
    encryption encryptionSettingsCollection hyperVGeneration maxShares networkAccessPolicy
    optimizedForFrequentAttach osType publicNetworkAccess purchasePlan securityProfile
    supportedCapabilities supportsHibernation tier diskSizeBytes diskState timeCreated uniqueId
    LastOwnershipUpdateTime"""


class Disks(ComputeType):
    name = DISKS
    fields = frozenset(_FIELDS.split())
    operations = "DiskOperations"
    create = update = Answer(202, "both", 3, "Updating", retry_after=2)
    delete = Answer(202, "both", 10, retry_after=2)

    def build(self, cloud: Cloud, write: Write) -> None:
        option = dig(write.properties, "creationData.createOption")
        if option is None:
            raise missing_parameter("creationData")
        size = write.properties.get("diskSizeGB")
        if write.old is None and not same(option, "Empty"):
            raise not_simulated(f"disks with createOption {option}")
        if size is None:
            raise missing_parameter("diskSizeGB")
        if not 0 < size <= 65536:
            raise invalid_parameter("disk.diskSizeGB", f"The value '{size}' is out of range.")
        checked_zone(write)
        write.body.pop("managedBy", None)
        if write.old:
            _check_update(write, write.old)
            write.hidden["updated"] = True
        _add_defaults(write.body)

    def written(self, cloud: Cloud, record: Record, old: Record | None) -> None:
        """A machine shows the size and type that its disks have now."""
        machine = cloud.state.get(holder(cloud, record) or "")
        if machine is None:
            return
        profile = machine.properties.get("storageProfile", {})
        for disk in (profile.get("osDisk", {}), *profile.get("dataDisks", ())):
            if same(dig(disk, "managedDisk.id", ""), record.id.text):
                disk["diskSizeGB"] = record.properties["diskSizeGB"]
                disk["managedDisk"]["storageAccountType"] = record.body["sku"]["name"]
                cloud.state.save(machine)

    def check_delete(self, cloud: Cloud, record: Record) -> None:
        if machine := holder(cloud, record):
            raise not_allowed(f"Disk {record.id.name} is attached to VM {machine}.")

    def view(self, cloud: Cloud, record: Record, call: Call) -> Json:
        if call.method == "PUT":
            return _acknowledgement(record, call.body)
        machine = cloud.state.get(holder(cloud, record) or "")
        if machine is None:
            return {**record.body, "properties": {**record.properties, "diskState": "Unattached"}}
        state = "Reserved" if machine.hidden["power"] == "deallocated" else "Attached"
        properties = {**record.properties, "diskState": state}
        return {**record.body, "managedBy": machine.id.text, "properties": properties}


def _acknowledgement(disk: Record, request: Json) -> Json:
    """The reply to a PUT holds little more than the request: defaults show only afterwards."""
    body = {key: disk.body[key] for key in ("name", "id", "type", "location")}
    body |= {key: request[key] for key in ("tags", "sku") if key in request}
    body["properties"] = {**request["properties"], "provisioningState": disk.provisioning_state}
    if disk.hidden.get("updated"):
        body["sku"] = disk.body["sku"]
        body["properties"]["diskSizeBytes"] = disk.properties["diskSizeBytes"]
    return body


def holder(cloud: Cloud, disk: Record) -> str | None:
    """The id of the machine that the disk is attached to."""
    return next(iter(cloud.state.users(disk.id)), None)


def create_implicit_disk(cloud: Cloud, machine: Record, disk: Json) -> None:
    """The disk behind one entry of a machine's storage profile. It inherits the machine's tags."""
    sku = disk["managedDisk"]["storageAccountType"]
    body: Json = {key: machine.body[key] for key in ("location", "tags") if key in machine.body}
    if "zones" in machine.body and not sku.upper().endswith("ZRS"):
        body["zones"] = machine.body["zones"]
    body["sku"] = {"name": sku}
    body["properties"] = {
        "creationData": {"createOption": disk["createOption"]},
        "diskSizeGB": disk["diskSizeGB"],
    }
    if "osType" in disk:
        generation = machine.hidden["generation"]
        body["properties"] |= {"osType": disk["osType"], "hyperVGeneration": generation}
    _add_defaults(body)
    record = Record(Id.of(disk["managedDisk"]["id"]), body)
    stamp(cloud, record, "Succeeded")
    touch(cloud, record)


def checked_sku(name: str) -> str:
    sku = next((sku for sku in _SKUS if same(sku, name)), None)
    if sku is None:
        raise invalid_parameter(
            "storageAccountType",
            f"The value '{name}' of parameter 'storageAccountType' is not allowed. Allowed values "
            f"are: {', '.join(_SKUS)}.",
        )
    return sku


def _check_update(write: Write, old: Record) -> None:
    path = "creationData.createOption"
    check_unchanged(path, dig(old.properties, path), dig(write.properties, path))
    check_unchanged("zones", old.body.get("zones"), write.body.get("zones"))
    if write.properties["diskSizeGB"] < old.properties["diskSizeGB"]:
        raise not_allowed(
            "Disk can only be resized to a larger size: shrinking is not supported, to prevent "
            "data loss."
        )
    write.body.setdefault("sku", old.body["sku"])
    write.properties.update({key: old.properties[key] for key in ("uniqueId", "timeCreated")})


def _performance(sku: str, size: int) -> Json:
    if not sku.startswith("Premium_"):
        return {"diskIOPSReadWrite": 500, "diskMBpsReadWrite": 60}
    _, tier, iops, mbps = next((t for t in _PREMIUM_TIERS if size <= t[0]), _PREMIUM_TIERS[-1])
    return {"tier": tier, "diskIOPSReadWrite": iops, "diskMBpsReadWrite": mbps}


def _add_defaults(body: Json) -> None:
    sku = checked_sku(dig(body, "sku.name", "Standard_LRS"))
    tier = next(tier for tier in ("Standard", "Premium", "Ultra") if sku.startswith(tier))
    body["sku"] = {"name": sku, "tier": tier}
    body["properties"] = {
        **_performance(sku, body["properties"]["diskSizeGB"]),
        "encryption": {"type": "EncryptionAtRestWithPlatformKey"},
        "networkAccessPolicy": "AllowAll",
        "publicNetworkAccess": "Enabled",
        "timeCreated": timestamp(time.time()),
        "uniqueId": str(uuid.uuid4()),
        **body["properties"],
        "diskSizeBytes": body["properties"]["diskSizeGB"] * 1024**3,
    }
