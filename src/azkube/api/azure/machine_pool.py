"""AzureMachinePool and AzureMachinePoolMachine: a scale set, and one instance of it."""

from typing import Literal

from pydantic import Field

from azkube.api.azure.machine import (
    AdditionalCapabilities,
    DataDisk,
    Diagnostics,
    IdentityRole,
    Image,
    MachineProvisioning,
    NetworkInterface,
    OsDisk,
    SecurityProfile,
    SpotOptions,
    UserAssignedIdentity,
    VmExtension,
)
from azkube.api.base import Model, Object, many, mapping, part
from azkube.api.common import DeletionOrder, ObjectReference
from azkube.api.conditions import Observed, Status
from azkube.api.fields import Int32, IntOrString


class InstanceTemplate(Model):
    vm_size: str
    image: Image | None = None
    os_disk: OsDisk
    data_disks: list[DataDisk] = many()
    ssh_public_key: str = Field(default="", repr=False)
    network_interfaces: list[NetworkInterface] = many()
    subnet_name: str = ""
    accelerated_networking: bool | None = None
    additional_capabilities: AdditionalCapabilities = part(AdditionalCapabilities)
    diagnostics: Diagnostics = part(Diagnostics)
    spot_vm_options: SpotOptions | None = None
    """Present, even if empty, on a spot pool."""
    security_profile: SecurityProfile = part(SecurityProfile)
    vm_extensions: list[VmExtension] = many()
    disable_vm_bootstrap_extension: bool | None = None
    terminate_notification_timeout: int | None = None
    """In minutes."""


class PoolRollingUpdate(Model):
    max_surge: IntOrString = 1
    max_unavailable: IntOrString = 0
    delete_policy: DeletionOrder = "Oldest"


class PoolStrategy(Model):
    type: Literal["RollingUpdate"] = "RollingUpdate"
    rolling_update: PoolRollingUpdate = part(PoolRollingUpdate)


class AzureMachinePoolSpec(Model):
    location: str
    template: InstanceTemplate
    orchestration_mode: Literal["Flexible", "Uniform"] = "Uniform"
    strategy: PoolStrategy = part(PoolStrategy)
    platform_fault_domain_count: Int32 | None = None
    zone_balance: bool | None = None
    identity: Literal["None", "SystemAssigned", "UserAssigned"] = "None"
    user_assigned_identities: list[UserAssignedIdentity] = many()
    system_assigned_identity_role: IdentityRole = part(IdentityRole)
    role_assignment_name: str = ""
    additional_tags: dict[str, str] = mapping()
    provider_id: str | None = None
    provider_id_list: list[str] = many()


class InstanceStatus(Observed):
    instance_id: str = ""
    instance_name: str = ""
    provider_id: str = ""
    provisioning_state: str | None = None
    latest_model_applied: bool = False
    version: str = ""


class _ScaleSetStatus(Status):
    ready: bool = False
    initialization: MachineProvisioning = part(MachineProvisioning)
    provisioning_state: str | None = None
    version: str = ""
    failure_reason: str | None = None
    failure_message: str | None = None


class AzureMachinePoolStatus(_ScaleSetStatus):
    replicas: int = 0
    last_reconciled_replicas: int | None = None
    instances: list[InstanceStatus] = many()
    image: Image | None = None
    infrastructure_machine_kind: str = ""


class AzureMachinePool(Object):
    GROUP, VERSION, KIND = "infrastructure.cluster.x-k8s.io", "v1beta1", "AzureMachinePool"

    spec: AzureMachinePoolSpec
    status: AzureMachinePoolStatus = part(AzureMachinePoolStatus)


class AzureMachinePoolMachineSpec(Model):
    provider_id: str
    instance_id: str = ""


class AzureMachinePoolMachineStatus(_ScaleSetStatus):
    instance_name: str = ""
    latest_model_applied: bool | None = None
    node_ref: ObjectReference | None = None


class AzureMachinePoolMachine(Object):
    GROUP, VERSION, KIND = "infrastructure.cluster.x-k8s.io", "v1beta1", "AzureMachinePoolMachine"

    spec: AzureMachinePoolMachineSpec
    status: AzureMachinePoolMachineStatus = part(AzureMachinePoolMachineStatus)
