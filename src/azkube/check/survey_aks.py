"""From an AKS cluster's objects to its site."""

from typing import TYPE_CHECKING

from azkube.api.azure.managed_control_plane import AzureManagedControlPlane
from azkube.api.azure.managed_pool import AzureManagedMachinePool
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Resource
from azkube.check.clusters import ClusterView
from azkube.check.rule import At
from azkube.check.sites import Command, Fleet, Named, Site, SubnetSpec, parsed
from azkube.check.survey import surge_of

if TYPE_CHECKING:
    from azkube.arm.inquiry import Inquiry

DEFAULT_SURGE = "10%"


def survey_aks(
    view: ClusterView, plane: AzureManagedControlPlane, inquiry: "Inquiry", command: Command
) -> Site:
    """Raises ValueError for a name that cannot be part of an id."""
    spec, at, subscription = plane.spec, At(plane) / "spec", inquiry.azure.subscription
    group = ResourceId.of_group(subscription, spec.resource_group_name or view.cluster.name)
    site = Site(plane.name, at, inquiry, command, spec.location.replace(" ", "").lower(), group)
    cluster = group.resource("Microsoft.ContainerService/managedClusters", plane.name)
    site.resources = [(Resource(group), at / "resourceGroupName"), (Resource(cluster), at)]
    own = spec.identity.user_assigned_identity_resource_id if spec.identity else None
    identities = {
        "identity.userAssignedIdentityResourceID": own,
        "kubeletUserAssignedIdentity": spec.kubelet_user_assigned_identity,
    }
    site.identities = [
        Named(id, at / path) for path, text in identities.items() if (id := parsed(text))
    ]
    if (vnet := spec.virtual_network) and vnet.subnet:
        holder = ResourceId.of_group(subscription, vnet.resource_group or group.name)
        id, here = (
            holder.resource("Microsoft.Network/virtualNetworks", vnet.name),
            at / "virtualNetwork",
        )
        site.vnet = Named(id, here)
        subnet = id.child("subnets", vnet.subnet.name)
        site.subnets = [SubnetSpec(subnet, here / "subnet", [vnet.subnet.cidr_block])]
    site.fleets = [
        _fleet(site, plane, workers.infrastructure, workers.replicas)
        for workers in view.workers
        if isinstance(workers.infrastructure, AzureManagedMachinePool)
    ]
    site.cluster = view.cluster.name
    site.versions = [(Named(cluster, at / "version"), spec.version)]
    for workers in view.workers:
        if isinstance(pool := workers.infrastructure, AzureManagedMachinePool):
            id = cluster.child("agentPools", pool.spec.name or pool.name)
            asked = Named(id, workers.at / "version")
            site.versions.append((asked, workers.machine.version or ""))
    return site


def _fleet(
    site: Site, plane: AzureManagedControlPlane, pool: AzureManagedMachinePool, replicas: int
) -> Fleet:
    spec, at = pool.spec, At(pool) / "spec"
    count = max(replicas, (spec.scaling.min_size or 0) if spec.scaling else 0)
    is_spot = spec.scale_set_priority == "Spot"
    # Without an overlay, Azure CNI gives every pod that a node may run an address of the subnet.
    is_flat = plane.spec.network_plugin == "azure" and not plane.spec.network_plugin_mode
    addresses = 1 + ((spec.max_pods or 30) if is_flat else 0)
    subnets = [each.id for each in site.subnets]
    if site.vnet and spec.subnet_name and spec.subnet_name != subnets[0].name:
        subnets = [site.vnet.id.child("subnets", spec.subnet_name)]
        site.subnets.append(SubnetSpec(subnets[0], at, [], "subnetName"))
    asked = {
        "EphemeralOSDiskSupported": spec.os_disk_type == "Ephemeral" and "osDiskType",
        "EncryptionAtHostSupported": spec.enable_encryption_at_host and "enableEncryptionAtHost",
        "UltraSSDAvailable": spec.enable_ultra_ssd and "enableUltraSSD",
    }
    zones = at / "availabilityZones"
    return Fleet(
        site,
        spec.sku,
        at / "sku",
        count,
        surge=0 if is_spot else surge_of(DEFAULT_SURGE, count),
        spot_at=at / "scaleSetPriority" if is_spot else None,
        zones=[(zone, zones / index) for index, zone in enumerate(spec.availability_zones)],
        addresses=[(id, addresses) for id in subnets[:1]],
        switches={name: at / path for name, path in asked.items() if isinstance(path, str)},
    )
