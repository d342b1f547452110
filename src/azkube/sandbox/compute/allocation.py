"""Finding a machine a host. Azure accepts the request first, and fails it later."""

from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import dig
from azkube.sandbox.arm.errors import ArmError
from azkube.sandbox.arm.state import Record

FAULT = "allocation"
_MESSAGE = (
    "Allocation failed. We do not have sufficient capacity for the requested VM size in this {}. "
    "Read more about improving likelihood of allocation success at "
    "http://aka.ms/allocation-guidance"
)
MESSAGES = {
    "AllocationFailed": _MESSAGE.format("region"),
    "ZonalAllocationFailed": _MESSAGE.format("zone"),
}


def fails(cloud: Cloud, machine: Record) -> bool:
    fault = cloud.faults.get(FAULT)
    size = dig(machine.properties, "hardwareProfile.vmSize")
    zone = "".join(f"/zones/{each}" for each in machine.body.get("zones", ()))
    if fault and fault.strikes(f"{machine.id} {machine.location}/{size}{zone}"):
        cloud.faults.mark(FAULT)
        return True
    return False


def failure(machine: Record) -> ArmError:
    code = "ZonalAllocationFailed" if machine.body.get("zones") else "AllocationFailed"
    return ArmError(200, code, MESSAGES[code])
