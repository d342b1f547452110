"""What stands behind a managed cluster: its node resource group, its Kubernetes API, its Nodes."""

import base64

import yaml

from azkube.sandbox.aks import nodes_network, nodes_objects, nodes_sets
from azkube.sandbox.aks.nodes_base import group_id, pools_of, scale_sets_of, write
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import dig, same
from azkube.sandbox.arm.errors import Json
from azkube.sandbox.arm.state import Record
from azkube.sandbox.compute.base import INSTANCES, SCALE_SETS
from azkube.sandbox.guest.cluster import Cluster
from azkube.sandbox.guest.managed import PORT, SERVER_APPLICATION

_CLUSTERS = "microsoft.containerservice/managedclusters"


def sync(cloud: Cloud, cluster: Record) -> None:
    """Make all of it match the cluster and its pools. Raises what Compute or Network refuses."""
    if cloud.state.get(group_id(cluster)) is None:
        tags = cluster.body.get("tags", {}) | {
            "aks-managed-cluster-name": cluster.id.name,
            "aks-managed-cluster-rg": cluster.id.group,
        }
        body = {"location": cluster.location, "managedBy": cluster.id.text, "tags": tags}
        write(cloud, group_id(cluster), body)
    _serve(cloud, cluster)
    pools = pools_of(cloud, cluster)
    for name, scale_set in scale_sets_of(cloud, cluster).items():
        if name not in pools:
            cloud.remove(scale_set)
    subnets = {name: nodes_network.subnet_of(cloud, cluster, pool) for name, pool in pools.items()}
    for name, pool in pools.items():
        nodes_sets.sync(cloud, cluster, pool, subnets[name])
    nodes = _register(cloud, cluster)
    if nodes_network.is_kubenet(cluster):
        nodes_network.route(cloud, cluster, set(subnets.values()), nodes)


def remove(cloud: Cloud, cluster: Record) -> None:
    """What the person brought stays: their subnet, and their route table less the nodes' routes."""
    cloud.guests.remove_managed(cluster.id.text)
    group = _own_group(cloud, cluster)
    if group is None:
        return
    for scale_set in scale_sets_of(cloud, cluster).values():
        cloud.remove(scale_set)
    nodes_network.release(cloud, cluster)
    cloud.remove(group)


def kubeconfig(cloud: Cloud, cluster: Record, *, admin: bool, is_public: bool) -> str:
    pairs, name = _serve(cloud, cluster).pairs, cluster.id.name
    user = f"cluster{'Admin' if admin else 'User'}_{cluster.id.group}_{name}"
    credential: Json = {
        "client-certificate-data": _encoded(pairs["client"].public),
        "client-key-data": _encoded(pairs["client"].key),
    }
    if not admin and (entra := cluster.properties.get("aadProfile")):
        credential = {"exec": _kubelogin(entra.get("tenantID", ""))}
    server = {
        "certificate-authority-data": _encoded(pairs["ca"].public),
        "server": f"https://{_hosts(cluster)[-1 if is_public else 0]}:{PORT}",
    }
    document = {
        "apiVersion": "v1",
        "clusters": [{"cluster": server, "name": name}],
        "contexts": [{"context": {"cluster": name, "user": user}, "name": name}],
        "current-context": name,
        "kind": "Config",
        "preferences": {},
        "users": [{"name": user, "user": credential}],
    }
    return yaml.safe_dump(document)


def observe(cloud: Cloud, record: Record, event: str) -> None:
    """An instance that comes or goes behind AKS's back does so as a Node too, but has no route."""
    if record.id.type != SCALE_SETS and (record.id.type, event) != (INSTANCES, "delete"):
        return
    group = cloud.state.get(record.id.group_id)
    cluster = cloud.state.get(group.body.get("managedBy", "")) if group else None
    if cluster and same(cluster.id.type, _CLUSTERS) and cloud.guests.is_managed(cluster.id.text):
        _register(cloud, cluster)


def _own_group(cloud: Cloud, cluster: Record) -> Record | None:
    group = cloud.state.get(group_id(cluster))
    return group if group and same(group.body.get("managedBy"), cluster.id.text) else None


def _hosts(cluster: Record) -> list[str]:
    names = (cluster.properties.get(each) for each in ("privateFQDN", "fqdn"))
    return [name.lower() for name in names if name]


def _serve(cloud: Cloud, cluster: Record) -> Cluster:
    properties = cluster.properties
    version = properties.get("currentKubernetesVersion") or properties["kubernetesVersion"]
    terms = {
        "entra": bool(properties.get("aadProfile")),
        "cni": not same(dig(properties, "networkProfile.networkPlugin"), "none"),
    }
    group = group_id(cluster).key
    return cloud.guests.serve_managed(cluster.id.text, group, _hosts(cluster), f"v{version}", terms)


def _register(cloud: Cloud, cluster: Record) -> list[Json]:
    nodes = nodes_objects.nodes_of(cloud, cluster)
    cloud.guests.set_managed_nodes(cluster.id.text, nodes)
    return nodes


def _kubelogin(tenant: str) -> Json:
    flags = {
        "--environment": "AzurePublicCloud",
        "--server-id": SERVER_APPLICATION,
        "--client-id": "80faf920-1908-4b52-b5ef-a8e7bedfc67a",
        "--tenant-id": tenant,
        "--login": "devicecode",
    }
    return {
        "apiVersion": "client.authentication.k8s.io/v1beta1",
        "args": ["get-token", *(word for pair in flags.items() for word in pair)],
        "command": "kubelogin",
        "env": None,
        "provideClusterInfo": False,
    }


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
