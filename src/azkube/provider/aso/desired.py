"""What each holder wants in Azure: its embedded objects, and what Cluster API fills in. Pure.

`live` is the cluster or the pool as Azure has it, or None before it exists.
"""

from dataclasses import replace

from azkube.api.azure.aso import AzureASOManagedControlPlane, AzureASOManagedMachinePool
from azkube.api.base import Json
from azkube.api.errors import UserError
from azkube.api.machine_pool import MachinePool
from azkube.arm.ledger import Ledger
from azkube.arm.resource import Kept, Resource
from azkube.provider.aks import versions
from azkube.provider.aks.pool_refusals import require_same_zones
from azkube.provider.aso.detached import let_go, staying
from azkube.provider.aso.embedded import CLUSTER, POOL, Holder, embedded
from azkube.provider.aso.scope import AsoScope
from azkube.provider.work import stored_ledger

_FIXED_IN_A_CLUSTER = ("dnsPrefix", "nodeResourceGroup", "networkProfile.serviceCidr")
_FIXED_IN_A_POOL = ("vmSize", "vnetSubnetID", "podSubnetID", "osType", "scaleSetPriority")


def as_written(scope: AsoScope, holder: Holder) -> list[Resource]:
    return [scope.translator.resource(each) for each in embedded(holder)]


def plane_resources(
    scope: AsoScope, plane: AzureASOManagedControlPlane, live: Json | None
) -> list[Resource]:
    _require_same_cluster(scope, plane, live)
    resources, index = as_written(scope, plane), embedded(plane, CLUSTER)[0].index
    cluster = resources[index]
    properties = cluster.body.setdefault("properties", {})
    network = scope.cluster.spec.cluster_network
    for key, blocks in (("serviceCidr", network.service_cidrs), ("podCidr", network.pod_cidrs)):
        if blocks:
            properties["networkProfile"] = {
                **(properties.get("networkProfile") or {}),
                key: blocks[0],
            }
    if live is None:
        properties["agentPoolProfiles"] = _first_pools(scope, plane)
    left = _set_version(properties, "kubernetesVersion", plane.spec.version, live)
    resources[index] = replace(
        cluster,
        immutable=paths(*_FIXED_IN_A_CLUSTER),
        create_only=paths("agentPoolProfiles", *left),
        fields={**cluster.fields, "properties.kubernetesVersion": f"{plane.ref} spec.version"},
    )
    return resources


def pool_resource(
    scope: AsoScope, holder: AzureASOManagedMachinePool, group: MachinePool, live: Json | None
) -> Resource:
    source = embedded(holder, POOL)[0]
    pool = scope.translator.resource(source)
    if pool.id.parent != scope.cluster_id:
        cause = f"it is not {scope.managed_cluster.name}, the ManagedCluster of this cluster"
        raise source.refusal("spec.owner", cause, "name that").error(holder)
    properties = pool.body.setdefault("properties", {})
    require_same_zones(group, properties.get("availabilityZones") or (), holder.ref)
    left = _set_version(properties, "orchestratorVersion", group.spec.template.spec.version, live)
    count = 1 if group.spec.replicas is None else group.spec.replicas
    if properties.get("enableAutoScaling"):
        least, most = properties.get("minCount"), properties.get("maxCount")
        if isinstance(least, int) and isinstance(most, int):
            count = min(max(count, least), most)
        left += ("count",)
    properties["count"] = count
    filled = {
        "properties.count": f"{group.ref} spec.replicas",
        "properties.orchestratorVersion": f"{group.ref} spec.template.spec.version",
    }
    return replace(
        pool,
        immutable=paths(*_FIXED_IN_A_POOL),
        create_only=paths(*left),
        fields={**pool.fields, **filled},
    )


def going_with(
    scope: AsoScope, holder: AzureASOManagedMachinePool, ledger: Ledger
) -> tuple[list[Resource], list[Kept]]:
    """Its pool, which may be in no ledger yet, unless that is detached or has a new holder."""
    id = scope.translator.id_of(embedded(holder, POOL)[0])
    if id.parent != scope.cluster_id:
        ledger.entries.pop(id, None)
        return [], []
    kept = staying(scope, holder, [id, *ledger.entries])
    let_go(ledger, [], kept)
    return [Resource(id)] if all(each.id != id for each in kept) else [], kept


def _first_pools(scope: AsoScope, plane: AzureASOManagedControlPlane) -> list[Json]:
    pools = [
        pool_resource(scope, holder, group, None)
        for group, holder in scope.parts.pools
        if not group.metadata.deletion_timestamp
    ]
    if not pools:
        raise UserError(
            f"{plane.ref} has no pool",
            cause="AKS makes a cluster together with a pool of mode System",
            fix=f"add a MachinePool with an {AzureASOManagedMachinePool.KIND}",
            reason="NoSystemPool",
        )
    return [{"name": pool.id.name, **pool.body["properties"]} for pool in pools]


def _set_version(
    properties: Json, key: str, stated: str | None, live: Json | None
) -> tuple[str, ...]:
    """Gives the key if Azure's value is to stay, as it does unless ours is later."""
    wanted = versions.plain(stated or str(properties.get(key) or ""))
    properties[key] = wanted or None
    return () if live and versions.rises(wanted, versions.running(live["properties"])) else (key,)


def _require_same_cluster(
    scope: AsoScope, plane: AzureASOManagedControlPlane, live: Json | None
) -> None:
    """Nothing replaces a cluster: neither an edit of where it is, nor its loss."""
    for id, entry in stored_ledger(plane).entries.items():
        if id.parent is None and id != scope.cluster_id:
            cause = f"the cluster is {id}, and cannot become {scope.cluster_id}"
            raise scope.managed_cluster.refusal("spec", cause, "put the names back").error(plane)
        if id.parent is None and entry.applied and live is None:
            raise UserError(
                f"the AKS cluster {id.name} has been deleted outside azkube",
                state="it is not made again: its workloads went with it",
                fix="`azkube delete` the cluster, and create it again",
                reason="ManagedClusterDeleted",
            )


def paths(*keys: str) -> tuple[str, ...]:
    return tuple(f"properties.{key}" for key in keys)
