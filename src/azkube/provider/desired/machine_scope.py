"""What the resources of one machine are worked out from."""

from dataclasses import dataclass, field

from azkube.api import labels
from azkube.api.azure import windows
from azkube.api.azure.machine import AzureMachine, AzureMachineSpec, NetworkInterface
from azkube.api.azure.network import Subnet, SubnetRole
from azkube.api.errors import UserError
from azkube.api.machine import Machine
from azkube.arm.ids import ResourceId
from azkube.provider.desired.blueprint import Blueprint
from azkube.provider.desired.scope import KUBERNETES_TAG_PREFIX, Scope


@dataclass(frozen=True)
class MachineScope:
    cluster: Scope
    machine: Machine
    azure_machine: AzureMachine

    @property
    def spec(self) -> AzureMachineSpec:
        return self.azure_machine.spec

    @property
    def name(self) -> str:
        name = (self.spec.provider_id or self.azure_machine.name).rpartition("/")[2]
        return windows.vm_name(name) if self.spec.os_disk.is_windows else name

    @property
    def vm(self) -> ResourceId:
        return self.cluster.compute_id("virtualMachines", self.name)

    @property
    def provider_id(self) -> str:
        """Nodes are matched on this exact text, and the cloud provider lower-cases the group."""
        return f"azure://{self.vm.with_lower_case_group()}"

    @property
    def role(self) -> SubnetRole:
        return "control-plane" if labels.CONTROL_PLANE in self.machine.metadata.labels else "node"

    @property
    def zone(self) -> str | None:
        return self.machine.spec.failure_domain or self.spec.failure_domain

    @property
    def blueprint(self) -> Blueprint:
        return Blueprint.of(self.azure_machine, control_plane=self.role == "control-plane")

    @property
    def interfaces(self) -> list[NetworkInterface]:
        only = NetworkInterface(
            subnet_name=self.spec.subnet_name,
            accelerated_networking=self.spec.accelerated_networking,
        )
        return self.spec.network_interfaces or [only]

    def subnet(self, index: int = 0) -> Subnet:
        name, at = self.interfaces[index].subnet_name, f"networkInterfaces[{index}].subnetName"
        return choose_subnet(self.cluster, name, self.role, self.azure_machine.ref, self.field(at))

    def tags(self, name: str, role: str = "") -> dict[str, str]:
        owned = {KUBERNETES_TAG_PREFIX + self.cluster.name: "owned"}
        return self.cluster.tags(name, role, self.spec.additional_tags | owned)

    def field(self, path: str) -> str:
        return self.blueprint.field(path)

    def machine_field(self, path: str) -> str:
        """A field of the Machine, at the place where the person wrote it."""
        written = self.machine.metadata.labels
        if plane := written.get(labels.CONTROL_PLANE_NAME):
            return f"KubeadmControlPlane/{plane} spec.{path}"
        if deployment := written.get(labels.DEPLOYMENT_NAME):
            return f"MachineDeployment/{deployment} spec.template.spec.{path}"
        if machine_set := written.get(labels.SET_NAME):
            return f"MachineSet/{machine_set} spec.template.spec.{path}"
        return f"{self.machine.ref} spec.{path}"


@dataclass(frozen=True)
class MachineFacts:
    """What only Azure or the store can tell."""

    ssh_key: str
    """The cluster's generated key, for a spec that has none."""
    custom_data: str = field(repr=False)
    """The bootstrap data, in base64."""
    admin_password: str | None = field(default=None, repr=False)
    """For a Windows machine."""
    accelerated_networking: bool = False
    arm64: bool = False
    availability_set_domains: int | None = None
    """The fault domains of an availability set. None in a region with zones, which needs none."""
    ssh_port: int = 22
    subnet_lacks_gateway: bool = False
    """The subnet is borrowed, so it never got the NAT gateway that the spec names."""


def choose_subnet(cluster: Scope, name: str, role: SubnetRole, user: str, at: str) -> Subnet:
    """The subnet that an interface names, or else the only one for this kind of machine."""
    network = cluster.network
    named = [subnet for subnet in network.subnets if subnet.name == name]
    fitting = named if name else network.subnets_for(role)
    if len(fitting) == 1:
        return fitting[0]
    problem = f"no subnet {name!r}" if name else f"{len(fitting)} subnets of role {role}"
    raise UserError(
        f"cannot choose a subnet for {user}",
        cause=f"{cluster.azure_cluster.ref} has {problem}",
        field=at,
        fix=f"name one of {', '.join(subnet.name for subnet in network.subnets)}",
        reason="InvalidConfiguration",
    )
