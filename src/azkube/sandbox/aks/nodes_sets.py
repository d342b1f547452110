"""The scale set behind an agent pool. It is held to Compute's rules: sizes, zones and quota."""

import secrets

from azkube.sandbox.aks.nodes_base import POOL_TAG, digits, group_id, scale_sets_of, write
from azkube.sandbox.arm.calls import PLATFORM, Call
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import same
from azkube.sandbox.arm.errors import ArmError, Json
from azkube.sandbox.arm.state import Record
from azkube.sandbox.arm.types import Write
from azkube.sandbox.compute import capacity
from azkube.sandbox.compute.base import SCALE_SETS
from azkube.sandbox.scale_sets.base import members_of


def version_of(cluster: Record, pool: Record) -> str:
    return str(
        pool.properties.get("currentOrchestratorVersion")
        or pool.properties.get("orchestratorVersion")
        or cluster.properties["kubernetesVersion"]
    )


def is_windows(pool: Record) -> bool:
    return same(pool.properties.get("osType"), "Windows")


def sync(cloud: Cloud, cluster: Record, pool: Record, subnet: str) -> None:
    old = scale_sets_of(cloud, cluster).get(pool.id.name)
    tags = cluster.body.get("tags", {}) | pool.properties.get("tags", {})
    tags |= {
        POOL_TAG: pool.id.name,
        "aks-managed-orchestrator": f"Kubernetes:{version_of(cluster, pool)}",
        "aks-managed-resourceNameSuffix": digits(cluster.id),
    }
    sku = {"name": pool.properties["vmSize"], "capacity": pool.properties.get("count", 0)}
    body = {"location": cluster.location, "tags": tags, "sku": sku}
    if old is None:
        name = f"aks-{pool.id.name}-{digits(pool.id)}-vmss"
        name = f"aks{pool.id.name}" if is_windows(pool) else name
        body["zones"] = pool.properties.get("availabilityZones", [])
        body["properties"] = _model(cloud, cluster, pool, name, subnet)
        scale_set = write(cloud, group_id(cluster).sibling(SCALE_SETS, name), body)
    elif (
        old.body["tags"] != tags
        or old.body["sku"]["capacity"] != sku["capacity"]
        or (pool.provisioning_state != "Failed" and _lacks_hosts(cloud, old))
    ):
        scale_set = write(cloud, old.id, body)
    else:
        return
    for member in members_of(cloud, scale_set):
        if member.operation:
            cloud.operations.finish(member.operation)
    for member in members_of(cloud, scale_set):
        if member.provisioning_state == "Failed" and (error := member.hidden.get("error")):
            raise ArmError(200, error["code"], error["message"])


def _lacks_hosts(cloud: Cloud, scale_set: Record) -> bool:
    return any("unallocated" in member.hidden for member in members_of(cloud, scale_set))


def _model(cloud: Cloud, cluster: Record, pool: Record, name: str, subnet: str) -> Json:
    address = {"name": "ipconfig1", "properties": {"primary": True, "subnet": {"id": subnet}}}
    interface = {"primary": True, "enableIPForwarding": True, "ipConfigurations": [address]}
    profile: Json = {
        "osProfile": {
            "computerNamePrefix": name,
            "adminUsername": "azureuser",
            "adminPassword": f"aA1!{secrets.token_hex(12)}",
        },
        "storageProfile": {
            "imageReference": _image(cloud, cluster, pool),
            "osDisk": {
                "createOption": "FromImage",
                "managedDisk": {"storageAccountType": "Standard_LRS"},
            },
        },
        "networkProfile": {
            "networkInterfaceConfigurations": [{"name": name, "properties": interface}]
        },
    }
    if same(pool.properties.get("scaleSetPriority"), "Spot"):
        policy = pool.properties.get("scaleSetEvictionPolicy", "Delete")
        profile |= {"priority": "Spot", "evictionPolicy": policy}
    return {"overprovision": False, "singlePlacementGroup": False, "virtualMachineProfile": profile}


def _image(cloud: Cloud, cluster: Record, pool: Record) -> Json:
    """AKS's own gallery is not public, so a marketplace image that fits the size stands in."""
    hardware = {"hardwareProfile": {"vmSize": pool.properties["vmSize"]}}
    body = {"location": cluster.location, "properties": hardware}
    size = capacity.find_size(cloud, Write(pool.id, body, {}, None, Call("PUT", "", PLATFORM)))
    publisher, offer, sku = "Canonical", "0001-com-ubuntu-server-jammy", "22_04-lts"
    if is_windows(pool):
        publisher, offer, sku = "MicrosoftWindowsServer", "WindowsServer", "2019-Datacenter"
    elif size.capabilities["CpuArchitectureType"] == "Arm64":
        sku += "-arm64"
    elif "V2" in size.capabilities["HyperVGenerations"]:
        sku += "-gen2"
    return {"publisher": publisher, "offer": offer, "sku": sku, "version": "latest"}
