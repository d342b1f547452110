"""What every part of one AKS cluster shares: where it is, its tags, and whose it is."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from azkube.api.azure.cluster import AzureCluster
from azkube.api.azure.managed_control_plane import (
    AzureManagedControlPlane,
    ManagedSubnet,
    ManagedVnet,
)
from azkube.api.azure.managed_pool import AzureManagedMachinePool
from azkube.api.cluster import Cluster
from azkube.api.machine_pool import MachinePool
from azkube.arm import kinds
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Owner
from azkube.arm.session import Azure
from azkube.provider.access import AzureAccess
from azkube.provider.desired.scope import Scope
from azkube.runtime.objects import Objects

MANAGED_CLUSTER = "Microsoft.ContainerService/managedClusters"
_PREVIEW = "2025-10-02-preview"


class _Place(AzureCluster):
    """Where a control plane is and who signs in, in the form that the whole provider reads."""

    KIND = AzureManagedControlPlane.KIND


@dataclass(frozen=True)
class AksScope(Scope):
    """`group`, `vnet`, `subnet(name)`, `owner`, `tags()` and `field()` are as for any cluster."""

    plane: AzureManagedControlPlane

    @classmethod
    def of(cls, cluster: Cluster, plane: AzureManagedControlPlane, subscription: str) -> "AksScope":
        return cls(cluster, _place(cluster, plane), subscription, plane)

    @property
    def cluster_id(self) -> ResourceId:
        return self.group.resource(MANAGED_CLUSTER, self.plane.name)

    @property
    def api_version(self) -> str:
        """Of the cluster and its pools."""
        preview = self.plane.spec.enable_preview_features
        return _PREVIEW if preview else kinds.api_version(MANAGED_CLUSTER)

    @property
    def owner(self) -> Owner:
        return replace(super().owner, claims=frozenset({self.cluster_id}))

    @property
    def owner_by_tags(self) -> Owner:
        """For a deletion, which never takes a cluster that has yet to be taken over."""
        return super().owner

    @property
    def managed_vnet(self) -> ManagedVnet:
        assert self.plane.spec.virtual_network, "stored objects have their defaults"
        return self.plane.spec.virtual_network

    @property
    def managed_subnet(self) -> ManagedSubnet:
        assert self.managed_vnet.subnet, "stored objects have their defaults"
        return self.managed_vnet.subnet

    def subnet_id(self, name: str | None = None) -> ResourceId:
        """By default the cluster's own."""
        return self.subnet(name or self.managed_subnet.name)

    def pool_id(self, name: str) -> ResourceId:
        return self.cluster_id.child("agentPools", name)


def _place(cluster: Cluster, plane: AzureManagedControlPlane) -> AzureCluster:
    spec, vnet = plane.spec, plane.spec.virtual_network or ManagedVnet()
    where = {
        "location": spec.location,
        "subscriptionID": spec.subscription_id,
        "resourceGroup": spec.resource_group_name or cluster.name,
        "azureEnvironment": spec.azure_environment,
        "identityRef": spec.identity_ref.to_json(),
        "additionalTags": spec.additional_tags,
        "networkSpec": {"vnet": {"name": vnet.name, "resourceGroup": vnet.resource_group}},
    }
    metadata = {"name": plane.name, "namespace": plane.namespace}
    return _Place.model_validate({"metadata": metadata, "spec": where})


def connect(
    cluster: Cluster, plane: AzureManagedControlPlane, objects: Objects, access: AzureAccess
) -> tuple[AksScope, Azure]:
    azure = access.for_cluster(_place(cluster, plane), objects)
    return AksScope.of(cluster, plane, azure.subscription), azure


def control_plane_of(cluster: Cluster, objects: Objects) -> AzureManagedControlPlane | None:
    """Shared, and not to be changed. None for a cluster of any other kind."""
    reference = cluster.spec.control_plane_ref
    if reference is None or reference.kind != AzureManagedControlPlane.KIND:
        return None
    return objects.peek(AzureManagedControlPlane, cluster.namespace, reference.name)


def managed_pools_of(
    cluster: Cluster, objects: Objects
) -> Iterator[tuple[MachinePool, AzureManagedMachinePool]]:
    for pool in objects.list(MachinePool, cluster.namespace, cluster.name):
        reference = pool.spec.template.spec.infrastructure_ref
        if reference.kind == AzureManagedMachinePool.KIND and (
            managed := objects.peek(AzureManagedMachinePool, cluster.namespace, reference.name)
        ):
            yield pool, managed
