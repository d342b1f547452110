"""The one path from a cluster in ARM's shape to its manifest, whichever source found it."""

import re
from dataclasses import dataclass
from ipaddress import ip_network

from azkube.api.errors import UserError
from azkube.arm.ids import ResourceId
from azkube.manifest.flavors.default import AZURE, CORE, ref
from azkube.manifest.flavors.settings import NAMESPACE
from azkube.operations.account import Account
from azkube.operations.importing.found import Found, Settings, pruned
from azkube.operations.importing.plane import cluster_network, left_of_plane, plane_spec
from azkube.operations.importing.pool import left_of_pool, pool_spec
from azkube.provider.aks.routes import field
from azkube.provider.aks.versions import numbers
from azkube.store.protocol import Json


@dataclass
class Imported:
    items: list[Json]
    unexpressed: list[str]
    """Settings by name. They stay as they are in Azure."""
    terraform: str = ""
    """What makes Terraform let go of the cluster."""
    is_stopped: bool = False
    """The cluster, or one of its pools."""


def manifest_of(found: Found, account: Account) -> Imported:
    name, group = _object_name(found.id), found.id.group or ""
    outer = {key: value for key, value in found.cluster.items() if key != "properties"}
    properties = found.cluster["properties"]
    live = Settings(outer | properties, found.secrets)
    pools = sorted(found.pools, key=lambda pool: (pool.get("mode") != "System", pool["name"]))
    subnet = next((ResourceId(p["vnetSubnetID"]) for p in pools if p.get("vnetSubnetID")), None)
    # No pool is newer than its control plane, so one may know the patch where that does not.
    versions = [live.take("kubernetesVersion"), live.take("currentKubernetesVersion")]
    plane = pruned(
        {
            "version": _newest(*versions, *(pool.get("orchestratorVersion") for pool in pools)),
            "subscriptionID": found.id.subscription,
            "resourceGroupName": group,
            "azureEnvironment": None if account.cloud == "AzurePublicCloud" else account.cloud,
            "identityRef": _header("AzureClusterIdentity") | {"name": name},
            "virtualNetwork": subnet and _virtual_network(subnet, found),
        }
    ) | plane_spec(live, group, name)
    cluster = {
        "clusterNetwork": cluster_network(live),
        "controlPlaneRef": ref(AZURE, "AzureManagedControlPlane", name),
        "infrastructureRef": ref(AZURE, "AzureManagedCluster", name),
    }
    items = [
        _object("Cluster", name, pruned(cluster)),
        _object("AzureManagedCluster", name, {}),
        _object("AzureManagedControlPlane", name, plane),
        _object("AzureClusterIdentity", name, _identity(account)),
    ]
    unexpressed = left_of_plane(live)
    is_stopped = any(field(each, "powerState.code") == "Stopped" for each in (properties, *pools))
    for pool in (Settings(each, found.secrets) for each in pools):
        spec = pool_spec(pool, subnet, _usual_max_pods(plane))
        pool_name = f"{name}-{spec['name']}"
        items.append(_object("MachinePool", pool_name, _machine_pool(pool, name, pool_name)))
        items.append(_object("AzureManagedMachinePool", pool_name, spec))
        unexpressed += [f"pool {spec['name']}: {path}" for path in left_of_pool(pool)]
    return Imported(items, unexpressed + found.companions, is_stopped=is_stopped)


def _object_name(id: ResourceId) -> str:
    """Azure ignores the case of a name, so lower case still finds the cluster."""
    name = id.name.lower()
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?", name):
        raise UserError(
            f"cannot import the cluster {id.name!r}",
            cause="an AzureManagedControlPlane has its cluster's name, and the name of an object "
            "can hold only letters, digits and hyphens",
            fix="write the AzureASOManaged kinds for it, which take the name in `azureName`",
        )
    return name


def _header(kind: str) -> Json:
    version = f"{AZURE}/v1beta1" if kind.startswith("Azure") else f"{CORE}/v1beta2"
    return {"apiVersion": version, "kind": kind}


def _object(kind: str, name: str, spec: Json) -> Json:
    metadata = {"name": name, "namespace": NAMESPACE}
    return _header(kind) | {"metadata": metadata} | ({"spec": spec} if spec else {})


def _identity(account: Account) -> Json:
    # This type holds no secret, and away from a pod it stands for the person's own sign-in.
    return {
        "type": "WorkloadIdentity",
        "tenantID": account.tenant,
        "clientID": account.client,
        "allowedNamespaces": {"list": [NAMESPACE]},
    }


def _virtual_network(subnet: ResourceId, found: Found) -> Json:
    vnet = subnet.top
    inner = next((each for each in found.ranges.get(subnet, ()) if ":" not in each), None)
    holders = (each for each in found.ranges.get(vnet, ()) if inner and _holds(each, inner))
    is_beside = (vnet.group or "").lower() == (found.id.group or "").lower()
    return {
        "name": vnet.name,
        "resourceGroup": None if is_beside else vnet.group,
        "cidrBlock": next(holders, inner),
        "subnet": {"name": subnet.name, "cidrBlock": inner},
    }


def _holds(outer: str, inner: str) -> bool:
    return ip_network(inner, strict=False).network_address in ip_network(outer, strict=False)


def _usual_max_pods(plane: Json) -> int:
    if plane.get("networkPluginMode") == "overlay":
        return 250
    return {"kubenet": 110, "none": 250}.get(plane.get("networkPlugin", ""), 30)


def _newest(*versions: str | None) -> str | None:
    """A minor stays alone where no patch is known: it then matches whichever one runs."""
    newest = max(map(numbers, versions))
    return "v" + ".".join(map(str, newest)) if newest else None


def _machine_pool(live: Settings, cluster: str, name: str) -> Json:
    version = _newest(live.take("orchestratorVersion"), live.take("currentOrchestratorVersion"))
    machine = {
        "clusterName": cluster,
        "version": version,
        "bootstrap": {"dataSecretName": ""},
        "infrastructureRef": ref(AZURE, "AzureManagedMachinePool", name),
    }
    template = {"spec": machine}
    return pruned({"clusterName": cluster, "replicas": live.take("count"), "template": template})
