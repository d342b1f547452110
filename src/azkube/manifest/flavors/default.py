"""A public cluster of virtual machines that needs nothing prepared in Azure.

The cloud provider signs in with a managed identity in the cluster's own resource group, so no
secret reaches a node. Only the API port is open to the internet.
"""

import base64
from typing import Any

from azkube.manifest.flavors.settings import NAMESPACE, Settings

Json = dict[str, Any]
Part = tuple[str, str, str, Json]
"""An object's group, kind, name and spec."""

CORE = "cluster.x-k8s.io"
CONTROL_PLANE = "controlplane.cluster.x-k8s.io"
BOOTSTRAP = "bootstrap.cluster.x-k8s.io"
AZURE = "infrastructure.cluster.x-k8s.io"

ETCD_DISK = "/dev/disk/azure/scsi1/lun0"
ETCD_MOUNT = "/var/lib/etcddisk"


def default(settings: Settings) -> list[Json]:
    name, vm = f"{settings.name}-md-0", machine(settings, settings.node_type)
    return cluster_with(settings, *deployment(settings, name, vm, worker_bootstrap(name)))


def deployment(settings: Settings, name: str, vm: Json, bootstrap: Json) -> list[Part]:
    return [
        (CORE, "MachineDeployment", name, _workers(settings, name)),
        (AZURE, "AzureMachineTemplate", name, template(vm)),
        (BOOTSTRAP, "KubeadmConfigTemplate", name, template(bootstrap)),
    ]


def cluster_with(settings: Settings, *workers: Part) -> list[Json]:
    """The network, the control plane, and these objects."""
    plane = f"{settings.name}-control-plane"
    return documents(
        (CORE, "Cluster", settings.name, _cluster(settings, plane)),
        (AZURE, "AzureCluster", settings.name, _azure_cluster(settings)),
        (AZURE, "AzureClusterIdentity", settings.name, own_identity(settings)),
        (CONTROL_PLANE, "KubeadmControlPlane", plane, _control_plane(settings, plane)),
        (AZURE, "AzureMachineTemplate", plane, template(_control_plane_machine(settings))),
        *workers,
    )


def documents(*parts: Part) -> list[Json]:
    return [
        {
            "apiVersion": f"{group}/{'v1beta1' if group == AZURE else 'v1beta2'}",
            "kind": kind,
            "metadata": {"name": name, "namespace": NAMESPACE},
            "spec": spec,
        }
        for group, kind, name, spec in parts
    ]


def template(spec: Json) -> Json:
    return {"template": {"spec": spec}}


def ref(group: str, kind: str, name: str) -> Json:
    return {"apiGroup": group, "kind": kind, "name": name}


def placement(settings: Settings) -> Json:
    """Where a cluster is made, and as whom."""
    return {
        "location": settings.location,
        "azureEnvironment": settings.cloud,
        "identityRef": {
            "apiVersion": f"{AZURE}/v1beta1",
            "kind": "AzureClusterIdentity",
            "name": settings.name,
        },
    }


def machine_pool(settings: Settings, bootstrap: Json, infrastructure: Json) -> Json:
    return {
        "clusterName": settings.name,
        "replicas": settings.node_count,
        "template": {
            "spec": {
                "clusterName": settings.name,
                "version": settings.version,
                "bootstrap": bootstrap,
                "infrastructureRef": infrastructure,
            }
        },
    }


def _cluster(settings: Settings, plane: str) -> Json:
    return {
        "clusterNetwork": {
            "pods": {"cidrBlocks": ["192.168.0.0/16"]},
            "services": {"cidrBlocks": ["10.96.0.0/12"]},
        },
        "controlPlaneRef": ref(CONTROL_PLANE, "KubeadmControlPlane", plane),
        "infrastructureRef": ref(AZURE, "AzureCluster", settings.name),
    }


def _azure_cluster(settings: Settings) -> Json:
    return {
        "subscriptionID": settings.subscription,
        "resourceGroup": settings.resource_group,
        **placement(settings),
        "networkSpec": {
            # The usual 10.0.0.0/8 would swallow the service range and forbid most peerings.
            "vnet": {
                "name": settings.vnet_name or f"{settings.name}-vnet",
                "cidrBlocks": ["10.0.0.0/16"],
            },
            "subnets": [
                {
                    "name": "control-plane-subnet",
                    "role": "control-plane",
                    "cidrBlocks": ["10.0.0.0/24"],
                    "securityGroup": {
                        "name": f"{settings.name}-controlplane-nsg",
                        "securityRules": _security_rules(settings),
                    },
                },
                {"name": "node-subnet", "role": "node", "cidrBlocks": ["10.0.16.0/20"]},
            ],
        },
    }


def _security_rules(settings: Settings) -> list[Json]:
    # A control plane with no rule of its own for port 22 is given one that admits everybody.
    ssh: Json = {"source": "VirtualNetwork"}
    if settings.ssh_from:
        ssh = {"sources": list(settings.ssh_from)}
    return [
        _allow("allow_ssh", "SSH", 2200, "22") | ssh,
        _allow("allow_apiserver", "Kubernetes API", 2201, "6443") | {"source": "*"},
    ]


def _allow(name: str, description: str, priority: int, port: str) -> Json:
    return {
        "name": name,
        "description": description,
        "priority": priority,
        "direction": "Inbound",
        "action": "Allow",
        "protocol": "Tcp",
        "sourcePorts": "*",
        "destination": "*",
        "destinationPorts": port,
    }


def own_identity(settings: Settings) -> Json:
    # This type holds no secret, and away from a pod it stands for the person's own sign-in.
    return {
        "type": "WorkloadIdentity",
        "tenantID": settings.tenant,
        "clientID": settings.client,
        "allowedNamespaces": {"list": [NAMESPACE]},
    }


def _control_plane(settings: Settings, name: str) -> Json:
    return {
        "replicas": settings.control_plane_count,
        "version": settings.version,
        "machineTemplate": {
            "spec": {"infrastructureRef": ref(AZURE, "AzureMachineTemplate", name)}
        },
        "kubeadmConfigSpec": {
            "clusterConfiguration": {
                "controllerManager": {
                    "extraArgs": [
                        {"name": "allocate-node-cidrs", "value": "false"},
                        {"name": "cloud-provider", "value": "external"},
                        {"name": "cluster-name", "value": settings.name},
                    ]
                },
                "etcd": {"local": {"dataDir": f"{ETCD_MOUNT}/etcd"}},
            },
            # The first start waits on a load balancer that has not yet seen a healthy probe.
            "initConfiguration": _registration() | _patient(),
            "joinConfiguration": _registration() | _patient(),
            "diskSetup": {
                "partitions": [
                    {"device": ETCD_DISK, "tableType": "gpt", "layout": True, "overwrite": False}
                ],
                "filesystems": [
                    {
                        "device": ETCD_DISK,
                        "filesystem": "ext4",
                        "label": "etcd_disk",
                        "extraOpts": ["-E", "lazy_itable_init=1,lazy_journal_init=1"],
                    }
                ],
            },
            "mounts": [["LABEL=etcd_disk", ETCD_MOUNT]],
            "files": [_azure_json(name, "control-plane-azure.json")],
        },
    }


def _patient() -> Json:
    return {"timeouts": {"controlPlaneComponentHealthCheckSeconds": 1200}}


def _registration() -> Json:
    return {
        "nodeRegistration": {
            "name": '{{ ds.meta_data["local_hostname"] }}',
            "kubeletExtraArgs": [{"name": "cloud-provider", "value": "external"}],
        }
    }


def _azure_json(template: str, key: str) -> Json:
    return {
        "path": "/etc/kubernetes/azure.json",
        "owner": "root:root",
        "permissions": "0644",
        "contentFrom": {"secret": {"name": f"{template}-azure-json", "key": key}},
    }


def machine(settings: Settings, size: str) -> Json:
    spec: Json = {"vmSize": size, "osDisk": {"osType": "Linux", "diskSizeGB": 128}}
    if settings.ssh_key:
        spec["sshPublicKey"] = base64.b64encode(settings.ssh_key.encode()).decode()
    return spec


def _control_plane_machine(settings: Settings) -> Json:
    identity = (
        f"azure:///subscriptions/{settings.subscription}/resourceGroups/{settings.resource_group}"
        f"/providers/Microsoft.ManagedIdentity/userAssignedIdentities/{settings.name}-cloud-provider"
    )
    return machine(settings, settings.control_plane_type) | {
        # A disk's size sets its speed, and etcd needs the speed more than the room.
        "dataDisks": [{"nameSuffix": "etcddisk", "lun": 0, "diskSizeGB": 256}],
        "identity": "UserAssigned",
        "userAssignedIdentities": [{"providerID": identity}],
    }


def _workers(settings: Settings, name: str) -> Json:
    return {
        "clusterName": settings.name,
        "replicas": settings.node_count,
        "selector": {"matchLabels": {"cluster.x-k8s.io/deployment-name": name}},
        "template": {
            "metadata": {"labels": {"cluster.x-k8s.io/deployment-name": name}},
            "spec": {
                "clusterName": settings.name,
                "version": settings.version,
                "bootstrap": {"configRef": ref(BOOTSTRAP, "KubeadmConfigTemplate", name)},
                "infrastructureRef": ref(AZURE, "AzureMachineTemplate", name),
            },
        },
    }


def worker_bootstrap(name: str) -> Json:
    return {
        "joinConfiguration": _registration(),
        "files": [_azure_json(name, "worker-node-azure.json")],
    }
