"""What every resource of one cluster shares: where it goes, its tags, and whose it is."""

from collections.abc import Mapping
from dataclasses import dataclass

from azkube.api import labels
from azkube.api.azure.cluster import AzureCluster, AzureClusterSpec
from azkube.api.azure.network import NetworkSpec, Peering, Subnet
from azkube.api.cluster import Cluster
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Json, Owner

CLUSTER_TAG_PREFIX = "sigs.k8s.io_cluster-api-provider-azure_cluster_"
KUBERNETES_TAG_PREFIX = "kubernetes.io_cluster_"
ROLE_TAG = "sigs.k8s.io_cluster-api-provider-azure_role"
CLUSTER_ID_TAG = "azkube.io_cluster-id"
DEFAULT_API_PORT = 6443


@dataclass(frozen=True)
class Scope:
    cluster: Cluster
    azure_cluster: AzureCluster
    subscription: str

    @property
    def name(self) -> str:
        return self.cluster.name

    @property
    def spec(self) -> AzureClusterSpec:
        return self.azure_cluster.spec

    @property
    def network(self) -> NetworkSpec:
        return self.spec.network_spec

    @property
    def is_private(self) -> bool:
        return self.spec.is_private

    @property
    def is_external(self) -> bool:
        """Whether another tool manages the network and load balancers."""
        return labels.MANAGED_BY in self.azure_cluster.metadata.annotations

    @property
    def subnets(self) -> list[Subnet]:
        """The bastion's too, unless the list has it already."""
        bastion, listed = self.spec.bastion_spec.azure_bastion, self.network.subnets
        if bastion is None or any(each.name == bastion.subnet.name for each in listed):
            return listed
        return [*listed, bastion.subnet]

    @property
    def location(self) -> str:
        """In the form that URLs and DNS names use: `East US` is `eastus`."""
        return self.spec.location.replace(" ", "").lower()

    @property
    def place(self) -> Json:
        """The location of a resource whose type can stand in an edge zone."""
        edge = self.spec.extended_location
        return {"location": self.location, "extendedLocation": edge.to_json() if edge else None}

    @property
    def backend_port(self) -> int:
        return self.cluster.spec.cluster_network.api_server_port or DEFAULT_API_PORT

    @property
    def frontend_port(self) -> int:
        return (
            self.spec.control_plane_endpoint.port
            or self.cluster.spec.control_plane_endpoint.port
            or self.backend_port
        )

    @property
    def owner(self) -> Owner:
        annotations = self.cluster.metadata.annotations
        return Owner(
            tags={CLUSTER_TAG_PREFIX + self.name: "owned"},
            id_tag=CLUSTER_ID_TAG,
            # A cluster that is only being previewed has no id yet, and so owns nothing.
            id=annotations.get(labels.CLUSTER_ID, "(known after apply)"),
            adopt=annotations.get(labels.ADOPT) == "true",
        )

    @property
    def group(self) -> ResourceId:
        return self.group_named(self.spec.resource_group)

    @property
    def network_group(self) -> ResourceId:
        return self.group_named(self.network.vnet.resource_group)

    @property
    def vnet(self) -> ResourceId:
        return self.beside_vnet("virtualNetworks", self.network.vnet.name)

    def group_named(self, name: str) -> ResourceId:
        return ResourceId.of_group(self.subscription, name or self.spec.resource_group)

    def peer(self, peering: Peering) -> ResourceId:
        group = self.group_named(peering.resource_group)
        return group.resource("Microsoft.Network/virtualNetworks", peering.remote_vnet_name)

    def subnet(self, name: str) -> ResourceId:
        return self.vnet.child("subnets", name)

    def beside_vnet(self, type: str, name: str) -> ResourceId:
        return self.network_group.resource(f"Microsoft.Network/{type}", name)

    def network_id(self, type: str, name: str) -> ResourceId:
        return self.group.resource(f"Microsoft.Network/{type}", name)

    def compute_id(self, type: str, name: str) -> ResourceId:
        return self.group.resource(f"Microsoft.Compute/{type}", name)

    def tags(
        self, name: str = "", role: str = "", extra: Mapping[str, str] | None = None
    ) -> dict[str, str]:
        """The manifest's tags, overridden by upstream's. The engine adds the owner's."""
        fixed = {key: value for key, value in (("Name", name), (ROLE_TAG, role)) if value}
        # Azure takes two keys that differ only in case for one.
        layers = (self.spec.additional_tags, extra or {}, fixed)
        return dict({k.lower(): (k, v) for layer in layers for k, v in layer.items()}.values())

    def field(self, path: str) -> str:
        return f"{self.azure_cluster.ref} spec.{path}"

    def fields(self, paths: Mapping[str, str] | None = None) -> dict[str, str]:
        """The manifest fields behind a body's paths, with those that every resource has."""
        common = {"location": "location", "tags": "additionalTags"}
        return {body: self.field(path) for body, path in {**common, **(paths or {})}.items()}


def ref(id: str | None) -> Json | None:
    return {"id": id} if id else None
