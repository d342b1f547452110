"""A virtual machine's network interfaces, and their reservation after a failed creation."""

import time

from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import dig, same
from azkube.sandbox.arm.errors import ArmError, Json, missing_parameter, not_simulated
from azkube.sandbox.arm.ids import Id
from azkube.sandbox.arm.state import Record
from azkube.sandbox.arm.types import Write
from azkube.sandbox.catalog.sizes import Size
from azkube.sandbox.compute.base import MACHINES

_RESERVED_SECONDS = 180


def check_interfaces(cloud: Cloud, write: Write, size: Size) -> None:
    if dig(write.properties, "networkProfile.networkInterfaceConfigurations"):
        raise not_simulated("networkInterfaceConfigurations on a virtual machine")
    entries = _entries(write.body)
    if not entries:
        raise missing_parameter("networkProfile")
    most = int(size.capabilities["MaxNetworkInterfaces"])
    if len(entries) > most:
        raise ArmError(
            400,
            "NetworkInterfaceCountExceeded",
            f"The number of network interfaces for virtual machine {write.id.name} exceeds the "
            f"maximum allowed for the virtual machine size {size.name}. The number of network "
            f"interfaces is {len(entries)} and the maximum allowed is {most}.",
        )
    if len(entries) > 1 and sum(bool(dig(e, "properties.primary")) for e in entries) != 1:
        raise ArmError(
            400,
            "VirtualMachineMustHaveOneNetworkInterfaceAsPrimary",
            f"Virtual machine {write.id.name} must have one network interface set as the primary.",
        )
    for entry in entries:
        _check_interface(cloud, write, size, entry.get("id", ""))
    networks = {
        dig(configuration, "properties.subnet.id", "").lower().partition("/subnets/")[0]
        for _, interface in _attached(cloud, write.body)
        for configuration in interface.properties.get("ipConfigurations", ())
    }
    if len(networks) > 1:
        message = f"The network interfaces of {write.id.name} are not in one virtual network."
        raise ArmError(400, "SubnetsNotInSameVnet", message)


def check_not_reserved(interface: Record) -> None:
    reserved = interface.hidden.get("reserved")
    if reserved and reserved["until"] > time.time():
        raise ArmError(
            400,
            "NicReservedForAnotherVm",
            "Nic(s) in request is reserved for another Virtual Machine for 180 seconds. Please "
            f"provide another nic(s) or retry after 180 seconds. Reserved VM: {reserved['vm']}",
        )


def reserve_interfaces(cloud: Cloud, id: Id, machine: Json) -> None:
    for _, interface in _attached(cloud, machine):
        interface.hidden["reserved"] = {"vm": id.text, "until": cloud.after(_RESERVED_SECONDS)}
        cloud.state.save(interface)


def release_interfaces(cloud: Cloud, machine: Record) -> None:
    for _, interface in _attached(cloud, machine.body):
        if interface.hidden.pop("reserved", None):
            cloud.state.save(interface)


def delete_interfaces(cloud: Cloud, machine: Record) -> None:
    for entry, interface in _attached(cloud, machine.body):
        if same(dig(entry, "properties.deleteOption"), "Delete"):
            cloud.remove(interface)


def _entries(machine: Json) -> list[Json]:
    return list(dig(machine, "properties.networkProfile.networkInterfaces", ()))


def _attached(cloud: Cloud, machine: Json) -> list[tuple[Json, Record]]:
    found = ((entry, cloud.state.get(entry["id"])) for entry in _entries(machine))
    return [(entry, interface) for entry, interface in found if interface]


def _check_interface(cloud: Cloud, write: Write, size: Size, id: str) -> None:
    interface = cloud.state.get(id)
    if interface is None or interface.id.type != "Microsoft.Network/networkInterfaces":
        raise ArmError(404, "NotFound", f"Resource {id} not found.")
    edges = (dig(body, "extendedLocation.name", "") for body in (interface.body, write.body))
    is_elsewhere = interface.location != write.location or not same(*edges)
    if is_elsewhere or interface.provisioning_state == "Deleting":
        raise ArmError(
            400,
            "InvalidResourceReference",
            f"Resource {id} referenced by resource {write.id} was not found. Please make sure that "
            "the referenced resource exists, and that both resources are in the same region.",
        )
    for user in map(Id.of, cloud.state.users(id)):
        if user.type == MACHINES and user != write.id:
            message = f"Network Interface {id} is used by existing resource {user}."
            raise ArmError(400, "NicInUse", message)
    if not same(dig(interface.hidden, "reserved.vm"), write.id):
        check_not_reserved(interface)
    accelerated = interface.properties.get("enableAcceleratedNetworking")
    if accelerated and not size.supports("AcceleratedNetworkingEnabled"):
        raise ArmError(
            400,
            "VMSizeIsNotPermittedToEnableAcceleratedNetworking",
            f"VM {write.id} has size {size.name}, which is not compatible with enabling "
            "Accelerated Networking on network interface(s) on the VM.",
        )
