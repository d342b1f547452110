"""AzureCluster: a cluster's resource group, network and load balancers."""

from typing import Literal

from pydantic import Field

from azkube.api.azure.network import NetworkSpec, PublicIp, Subnet, SubnetRole
from azkube.api.base import Model, Object, many, mapping, part
from azkube.api.common import ObjectReference
from azkube.api.conditions import Observed, Status
from azkube.api.fields import Int32, Quantity
from azkube.api.labels import MANAGED_BY, SSH_KEY


class BastionSubnet(Subnet):
    role: SubnetRole = "bastion"


class AzureBastion(Model):
    name: str = ""
    sku: Literal["Basic", "Standard"] = "Basic"
    enable_tunneling: bool = False
    subnet: BastionSubnet = part(BastionSubnet)
    public_ip: PublicIp = part(PublicIp)


class BastionSpec(Model):
    azure_bastion: AzureBastion | None = None


class RateLimitConfig(Model):
    cloud_provider_rate_limit: bool | None = None
    cloud_provider_rate_limit_qps: Quantity | None = None
    cloud_provider_rate_limit_bucket: int | None = None
    cloud_provider_rate_limit_qps_write: Quantity | None = None
    cloud_provider_rate_limit_bucket_write: int | None = None


class RateLimit(Model):
    name: Literal[
        "defaultRateLimit",
        "routeRateLimit",
        "subnetsRateLimit",
        "interfaceRateLimit",
        "routeTableRateLimit",
        "loadBalancerRateLimit",
        "publicIPAddressRateLimit",
        "securityGroupRateLimit",
        "virtualMachineRateLimit",
        "storageAccountRateLimit",
        "diskRateLimit",
        "snapshotRateLimit",
        "virtualMachineScaleSetRateLimit",
        "virtualMachineSizesRateLimit",
        "availabilitySetRateLimit",
    ]
    config: RateLimitConfig = part(RateLimitConfig)


class BackOffs(Model):
    cloud_provider_backoff: bool | None = None
    cloud_provider_backoff_retries: int | None = None
    cloud_provider_backoff_exponent: Quantity | None = None
    cloud_provider_backoff_duration: int | None = None
    cloud_provider_backoff_jitter: Quantity | None = None


class CloudProviderOverrides(Model):
    rate_limits: list[RateLimit] = many()
    back_offs: BackOffs = part(BackOffs)


class ApiEndpoint(Model):
    """v1beta1's endpoint, in which `""` and 0 also mean "not known yet"."""

    host: str | None = Field(default=None, max_length=512)
    port: Int32 | None = None


class ExtendedLocation(Model):
    name: str
    type: Literal["EdgeZone"]


class FailureDomainSpec(Model):
    control_plane: bool | None = None
    attributes: dict[str, str] = mapping()


class AzureClusterSpec(Model):
    location: str
    subscription_id: str = ""
    resource_group: str = ""
    azure_environment: str = ""
    identity_ref: ObjectReference | None = None
    extended_location: ExtendedLocation | None = None
    additional_tags: dict[str, str] = mapping()
    network_spec: NetworkSpec = part(NetworkSpec)
    bastion_spec: BastionSpec = part(BastionSpec)
    control_plane_enabled: bool = True
    control_plane_endpoint: ApiEndpoint = part(ApiEndpoint)
    failure_domains: dict[str, FailureDomainSpec] = mapping()
    cloud_provider_config_overrides: CloudProviderOverrides = part(CloudProviderOverrides)

    @property
    def is_private(self) -> bool:
        balancer = self.network_spec.api_server_lb
        return self.control_plane_enabled and balancer is not None and balancer.type == "Internal"


class Provisioning(Observed):
    provisioned: bool | None = None


class ListedFailureDomain(FailureDomainSpec):
    name: str


class AzureClusterStatus(Status):
    ready: bool = False
    initialization: Provisioning = part(Provisioning)
    failure_domains: dict[str, FailureDomainSpec] | list[ListedFailureDomain] = mapping()
    """A map by name, or in provider-only mode the list that the v1beta2 contract asks for."""

    @property
    def zones(self) -> list[str]:
        domains = self.failure_domains
        return list(domains) if isinstance(domains, dict) else [each.name for each in domains]


class AzureCluster(Object):
    GROUP, VERSION, KIND = "infrastructure.cluster.x-k8s.io", "v1beta1", "AzureCluster"

    spec: AzureClusterSpec
    status: AzureClusterStatus = part(AzureClusterStatus)

    @property
    def is_provisioned(self) -> bool:
        """An outside manager may set only one of the two flags."""
        return bool(self.status.ready or self.status.initialization.provisioned)

    @property
    def takes_machines(self) -> bool:
        """An outside manager may call it provisioned before azkube has made what machines share."""
        if MANAGED_BY not in self.metadata.annotations:
            return self.status.ready
        return self.is_provisioned and SSH_KEY in self.metadata.annotations
