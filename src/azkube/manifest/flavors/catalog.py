"""Flavors by name."""

from collections.abc import Callable
from dataclasses import dataclass

from azkube.api.errors import UserError
from azkube.manifest.flavors import machines, networks, systems
from azkube.manifest.flavors.aks import aks
from azkube.manifest.flavors.classes import clusterclass
from azkube.manifest.flavors.default import Json, default
from azkube.manifest.flavors.draft import Draft
from azkube.manifest.flavors.pools import machinepool, spot
from azkube.manifest.flavors.settings import MACHINE_TYPE, Settings

Edit = Callable[[Draft], None]


@dataclass(frozen=True)
class Flavor:
    summary: str
    edit: Edit | None = None
    base: Callable[[Settings], list[Json]] = default
    last: Edit | None = None
    """Comes after the edits that flags ask for."""
    control_plane_type: str = MACHINE_TYPE
    node_type: str = MACHINE_TYPE
    linux_only: str = ""
    """Why Windows workers cannot be added."""

    def __call__(self, settings: Settings) -> list[Json]:
        if settings.windows and self.linux_only:
            raise UserError(
                "this flavor cannot have Windows workers",
                cause=self.linux_only,
                fix="leave out --windows, or choose another flavor",
            )
        draft = Draft(settings, self.base(settings))
        asked = (
            systems.windows if settings.windows else None,
            self.edit,
            machines.ephemeral if settings.ephemeral_disks else None,
            self.last,
        )
        for edit in dict.fromkeys(filter(None, asked)):
            edit(draft)
        return draft.objects


_ONE_IMAGE = "all its machines boot one Linux image"
_CONFIDENTIAL = "Standard_DC2as_v5"

FLAVORS: dict[str, Flavor] = {
    "default": Flavor("A public cluster of Ubuntu virtual machines"),
    "machinepool": Flavor("Workers in a scale set", base=machinepool),
    "spot": Flavor("Workers in a scale set of spot instances", base=spot),
    "aks": Flavor("An AKS cluster with one system pool", base=aks),
    "clusterclass": Flavor("The default as a ClusterClass and a topology", last=clusterclass),
    "private": Flavor("An API server with no public address", networks.private),
    "bastion": Flavor("Azure Bastion, for SSH to any node", networks.bastion),
    "endpoints": Flavor("Service endpoints, and a private endpoint", networks.endpoints),
    "ipv6": Flavor(
        "IPv6 alone for pods and Services", networks.ipv6, linux_only="Windows needs IPv4 for pods"
    ),
    "dual-stack": Flavor("IPv4 and IPv6 for pods and Services", networks.dual_stack),
    "azure-cni": Flavor(
        "Pods with addresses of the virtual network",
        networks.azure_cni,
        linux_only="Azure CNI v1 is installed on Linux alone",
    ),
    "multi-nic": Flavor("Workers with an interface in each of two subnets", networks.multi_nic),
    "ephemeral": Flavor("OS disks on the host's own storage", machines.ephemeral),
    "ultra-disks": Flavor("Workers in one zone, with an ultra disk each", machines.ultra_disks),
    "encryption": Flavor("Encryption at host, with your own key or Azure's", machines.encryption),
    "trusted-launch": Flavor(
        "Secure boot and a vTPM, on your own image", machines.trusted_launch, linux_only=_ONE_IMAGE
    ),
    "confidential": Flavor(
        "Confidential VMs, on your own image",
        machines.confidential,
        control_plane_type=_CONFIDENTIAL,
        node_type=_CONFIDENTIAL,
        linux_only=_ONE_IMAGE,
    ),
    "gpu": Flavor(
        "Workers with a GPU, and NVIDIA's operator", machines.gpu, node_type="Standard_NC4as_T4_v3"
    ),
    "edge-zone": Flavor(
        "A cluster in an edge zone, on your own image", machines.edge_zone, linux_only=_ONE_IMAGE
    ),
    "capacity-reservation": Flavor(
        "Workers on capacity that you have reserved", machines.capacity_reservation
    ),
    "windows": Flavor("Windows workers beside the Linux ones", systems.windows),
    "flatcar": Flavor("Flatcar, set up by Ignition", systems.flatcar, linux_only=_ONE_IMAGE),
}


def flavor_named(name: str) -> Flavor:
    if name not in FLAVORS:
        raise UserError(
            f"there is no flavor {name!r}",
            fix=f"choose one of: {', '.join(FLAVORS)}; or fill a template of your own with "
            "`azkube generate NAME --from FILE`",
        )
    return FLAVORS[name]
