"""Defaults of AzureMachine, its template and AzureMachinePool.

CAPZ also makes up an SSH key and a role assignment's name here. Those are the provider's to
derive, so that applying a manifest twice gives the same object.
"""

from itertools import count
from typing import TYPE_CHECKING

from azkube.api.azure.machine import (
    AzureMachine,
    AzureMachineSpec,
    AzureMachineTemplate,
    BootDiagnostics,
    DataDisk,
    NetworkInterface,
)
from azkube.api.defaults.azure_cluster import location_name

if TYPE_CHECKING:
    from azkube.api.azure.machine_pool import (
        AzureMachinePool,
        AzureMachinePoolSpec,
        InstanceTemplate,
    )


def azure_machine(obj: AzureMachine) -> None:
    _vm(obj.spec)
    _role(obj.spec)


def azure_machine_template(obj: AzureMachineTemplate) -> None:
    _vm(obj.spec.template.spec)


def azure_machine_pool(obj: "AzureMachinePool") -> None:
    """As for a machine. CAPZ leaves out a pool's LUNs and eviction policy, which Azure needs."""
    obj.spec.location = location_name(obj.spec.location)
    for disk in obj.spec.template.data_disks:
        # CAPZ sends a scale set no caching for its data disks, which Azure takes as none.
        disk.caching_type = disk.caching_type or "None"
    _vm(obj.spec.template)
    _role(obj.spec)


def _vm(spec: "AzureMachineSpec | InstanceTemplate") -> None:
    _data_disks(spec.data_disks)
    _interfaces(spec)
    spec.diagnostics.boot = spec.diagnostics.boot or BootDiagnostics(storage_account_type="Managed")
    if spec.spot_vm_options and not spec.spot_vm_options.eviction_policy:
        # An ephemeral OS disk does not survive deallocation.
        ephemeral = spec.os_disk.diff_disk_settings is not None
        spec.spot_vm_options.eviction_policy = "Delete" if ephemeral else "Deallocate"


def _role(spec: "AzureMachineSpec | AzureMachinePoolSpec") -> None:
    role = spec.system_assigned_identity_role
    if spec.identity == "SystemAssigned" and not role.name:
        role.name, spec.role_assignment_name = spec.role_assignment_name, ""


def _data_disks(disks: list[DataDisk]) -> None:
    taken = {disk.lun for disk in disks}
    free = (lun for lun in count() if lun not in taken)
    for disk in disks:
        if disk.lun is None:
            disk.lun = next(free)
        if disk.caching_type is None:
            ultra = disk.managed_disk.storage_account_type == "UltraSSD_LRS"
            disk.caching_type = "None" if ultra else "ReadWrite"


def _interfaces(spec: "AzureMachineSpec | InstanceTemplate") -> None:
    """The older top-level fields describe the only interface. Beside a list, they stay put."""
    if not spec.network_interfaces:
        spec.network_interfaces = [
            NetworkInterface(
                subnet_name=spec.subnet_name, accelerated_networking=spec.accelerated_networking
            )
        ]
        spec.subnet_name, spec.accelerated_networking = "", None
    for interface in spec.network_interfaces:
        interface.private_ip_configs = interface.private_ip_configs or 1
