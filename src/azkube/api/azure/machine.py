"""AzureMachine and its template: one virtual machine, with its disks and network interfaces."""

from typing import Literal

from pydantic import Field

from azkube.api.base import Model, Object, many, mapping, part
from azkube.api.common import Address, TemplateMeta
from azkube.api.conditions import Observed, Status
from azkube.api.fields import Int32, Quantity, Text

Caching = Literal["None", "ReadOnly", "ReadWrite"]


class ImagePlan(Model):
    publisher: Text
    offer: Text
    sku: Text


class MarketplaceImage(ImagePlan):
    version: Text
    third_party_image: bool = False


class _GalleryImage(Model):
    gallery: Text
    name: Text
    version: Text


class ComputeGalleryImage(_GalleryImage):
    subscription_id: str | None = None
    resource_group: str | None = None
    plan: ImagePlan | None = None


class SharedGalleryImage(_GalleryImage):
    subscription_id: Text
    resource_group: Text
    publisher: str | None = None
    offer: str | None = None
    sku: str | None = None


class Image(Model):
    id: str | None = None
    marketplace: MarketplaceImage | None = None
    compute_gallery: ComputeGalleryImage | None = None
    shared_gallery: SharedGalleryImage | None = None


class DiskEncryptionSet(Model):
    id: str = ""


class DiskSecurityProfile(Model):
    disk_encryption_set: DiskEncryptionSet | None = None
    security_encryption_type: Literal["VMGuestStateOnly", "DiskWithVMGuestState"] | None = None


class ManagedDisk(Model):
    storage_account_type: str = ""
    disk_encryption_set: DiskEncryptionSet | None = None
    security_profile: DiskSecurityProfile | None = None


class DiffDiskSettings(Model):
    option: Literal["Local"]
    placement: Literal["CacheDisk", "NvmeDisk", "ResourceDisk"] | None = None


class OsDisk(Model):
    os_type: str = "Linux"
    disk_size_gb: Int32 | None = None
    caching_type: Caching = "None"
    managed_disk: ManagedDisk = part(ManagedDisk)
    diff_disk_settings: DiffDiskSettings | None = None

    @property
    def is_windows(self) -> bool:
        return self.os_type == "Windows"


class DataDisk(Model):
    name_suffix: str
    disk_size_gb: Int32
    lun: Int32 | None = None
    caching_type: Caching | None = None
    managed_disk: ManagedDisk = part(ManagedDisk)


class UserManagedStorage(Model):
    storage_account_uri: str = Field(max_length=1024, pattern="^https://")


class BootDiagnostics(Model):
    storage_account_type: Literal["Managed", "UserManaged", "Disabled"]
    user_managed: UserManagedStorage | None = None


class Diagnostics(Model):
    boot: BootDiagnostics | None = None


class NetworkInterface(Model):
    subnet_name: str = ""
    private_ip_configs: int | None = None
    accelerated_networking: bool | None = None


class UefiSettings(Model):
    secure_boot_enabled: bool | None = None
    v_tpm_enabled: bool | None = None


class SecurityProfile(Model):
    encryption_at_host: bool | None = None
    security_type: Literal["ConfidentialVM", "TrustedLaunch"] | None = None
    uefi_settings: UefiSettings = part(UefiSettings)


class SpotOptions(Model):
    max_price: Quantity | None = None
    eviction_policy: Literal["Deallocate", "Delete"] | None = None


class AdditionalCapabilities(Model):
    ultra_ssd_enabled: bool | None = None


class IdentityRole(Model):
    name: str = ""
    definition_id: str = ""
    scope: str = ""


class UserAssignedIdentity(Model):
    provider_id: str


class VmExtension(Model):
    name: str
    publisher: str
    version: str
    settings: dict[str, str] = mapping()
    protected_settings: dict[str, str] = Field(default_factory=dict, repr=False)


class AzureMachineSpec(Model):
    provider_id: str | None = None
    vm_size: str
    failure_domain: str | None = None
    image: Image | None = None
    os_disk: OsDisk
    data_disks: list[DataDisk] = many()
    ssh_public_key: str = Field(default="", repr=False)
    identity: Literal["None", "SystemAssigned", "UserAssigned"] = "None"
    user_assigned_identities: list[UserAssignedIdentity] = many()
    system_assigned_identity_role: IdentityRole = part(IdentityRole)
    role_assignment_name: str = ""
    network_interfaces: list[NetworkInterface] = many()
    subnet_name: str = ""
    accelerated_networking: bool | None = None
    allocate_public_ip: bool | None = None
    enable_ip_forwarding: bool | None = None
    dns_servers: list[str] = many()
    additional_tags: dict[str, str] = mapping()
    additional_capabilities: AdditionalCapabilities = part(AdditionalCapabilities)
    diagnostics: Diagnostics = part(Diagnostics)
    spot_vm_options: SpotOptions | None = None
    """Present, even if empty, on a spot machine."""
    security_profile: SecurityProfile = part(SecurityProfile)
    vm_extensions: list[VmExtension] = many()
    disable_extension_operations: bool | None = None
    disable_vm_bootstrap_extension: bool | None = None
    capacity_reservation_group_id: str | None = None
    virtual_machine_scale_set_id: str | None = None


class MachineProvisioning(Observed):
    provisioned: bool | None = None


class AzureMachineStatus(Status):
    ready: bool = False
    initialization: MachineProvisioning = part(MachineProvisioning)
    addresses: list[Address] = many()
    vm_state: str | None = None
    failure_domain: str | None = None
    interruptible: bool | None = None
    failure_reason: str | None = None
    failure_message: str | None = None


class AzureMachine(Object):
    GROUP, VERSION, KIND = "infrastructure.cluster.x-k8s.io", "v1beta1", "AzureMachine"

    spec: AzureMachineSpec
    status: AzureMachineStatus = part(AzureMachineStatus)


class AzureMachineResource(Model):
    metadata: TemplateMeta = part(TemplateMeta)
    spec: AzureMachineSpec


class AzureMachineTemplateSpec(Model):
    template: AzureMachineResource


class Platform(Observed):
    architecture: str | None = None
    operating_system: str | None = None


class AzureMachineTemplateStatus(Status):
    capacity: dict[str, Quantity] = mapping()
    node_info: Platform = part(Platform)


class AzureMachineTemplate(Object):
    GROUP, VERSION, KIND = "infrastructure.cluster.x-k8s.io", "v1beta1", "AzureMachineTemplate"

    spec: AzureMachineTemplateSpec
    status: AzureMachineTemplateStatus = part(AzureMachineTemplateStatus)
