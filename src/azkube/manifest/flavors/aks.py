"""An AKS cluster with one system pool, on Azure CNI overlay."""

import base64

from azkube.api.errors import UserError
from azkube.manifest.flavors.default import (
    AZURE,
    CORE,
    Json,
    documents,
    machine_pool,
    own_identity,
    placement,
    ref,
)
from azkube.manifest.flavors.settings import Settings


def aks(settings: Settings) -> list[Json]:
    if settings.ssh_from:
        raise UserError("AKS's nodes have no public address to open", fix="leave out --ssh-from")
    for_machines = {
        "--vnet-name": settings.vnet_name,
        "--ephemeral-disks": settings.ephemeral_disks,
        "--windows": settings.windows,
    }
    if given := ", ".join(flag for flag, value in for_machines.items() if value):
        raise UserError(
            f"the aks flavor does not take {given}",
            fix="leave that out, and edit the manifest that `azkube generate` prints",
        )
    name, pool = settings.name, f"{settings.name}-pool0"
    cluster = {
        "clusterNetwork": {
            "pods": {"cidrBlocks": ["192.168.0.0/16"]},
            "services": {"cidrBlocks": ["10.96.0.0/16"]},
        },
        "controlPlaneRef": ref(AZURE, "AzureManagedControlPlane", name),
        "infrastructureRef": ref(AZURE, "AzureManagedCluster", name),
    }
    nodes = {"name": "pool0", "mode": "System", "sku": settings.node_type}
    workers = machine_pool(
        settings, {"dataSecretName": ""}, ref(AZURE, "AzureManagedMachinePool", pool)
    )
    return documents(
        (CORE, "Cluster", name, cluster),
        (AZURE, "AzureManagedCluster", name, {}),
        (AZURE, "AzureManagedControlPlane", name, _control_plane(settings)),
        (AZURE, "AzureClusterIdentity", name, own_identity(settings)),
        (CORE, "MachinePool", pool, workers),
        (AZURE, "AzureManagedMachinePool", pool, nodes),
    )


def _control_plane(settings: Settings) -> Json:
    spec: Json = {
        "subscriptionID": settings.subscription,
        "resourceGroupName": settings.resource_group,
        **placement(settings),
        "version": settings.version,
        "networkPlugin": "azure",
        "networkPluginMode": "overlay",
        "oidcIssuerProfile": {"enabled": True},
    }
    if settings.ssh_key:
        spec["sshPublicKey"] = base64.b64encode(settings.ssh_key.encode()).decode()
    return spec
