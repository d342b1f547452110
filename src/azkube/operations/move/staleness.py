"""Whether Azure has moved on since a backup or an export was made, which would pull it back."""

from azkube.api.cluster import Cluster
from azkube.api.labels import LEDGER
from azkube.api.paths import dig
from azkube.arm.ids import ResourceId
from azkube.arm.ledger import Ledger
from azkube.operations.amending import with_pause
from azkube.operations.move.marks import cluster_id
from azkube.operations.plan import plan
from azkube.operations.readable import models_around
from azkube.operations.references import Bodies
from azkube.operations.target import Target
from azkube.provider.access import AzureAccess
from azkube.provider.by_tags import cluster_id_of, is_owned_by
from azkube.provider.failures import explained
from azkube.provider.lookup import azure_cluster_of, connect
from azkube.runtime.objects import Objects
from azkube.store.protocol import Json, Key
from azkube.workload.client import Workloads

_MACHINES = ("Microsoft.Compute/virtualMachines", "Microsoft.Compute/virtualMachineScaleSets")


async def differences(target: Target, cluster: Key, objects: Bodies) -> list[str]:
    """It only reads."""
    bodies = {**objects, cluster: with_pause(objects[cluster], False)}
    is_beneath = await target.home.is_provider_only()
    async with target.access() as access, Workloads(target.workload_proxy()) as workloads:
        found = await plan(bodies, bodies, [cluster], access, workloads, is_beneath=is_beneath)
        unknown = await unknown_machines(cluster, bodies, access)
    return [
        *(f"{id.label} is gone" for id in found.vanished),
        *(f"{id.label} is not in the backup" for id in unknown),
        *(f"it would {each.action} {each.id.label}" for each in found.changes),
        *(f"it would {each.action} machine {each.name}" for each in found.machines),
    ]


async def unknown_machines(key: Key, bodies: Bodies, access: AzureAccess) -> list[ResourceId]:
    """The cluster's in Azure that no object stands for. Their etcd members would be removed."""
    cluster = Cluster.from_json(bodies[key])
    async with Objects.scratch(models_around([key], bodies)) as objects:
        if (azure_cluster := azure_cluster_of(cluster, objects)) is None:
            return []
        scope, azure = connect(cluster, azure_cluster, objects, access)
    with explained(scope, azure_cluster):
        live = [each for type in _MACHINES for each in await azure.client.list(scope.group, type)]
    known = {name.lower() for body in bodies.values() for name in _names_in_azure(body)}
    own_id = cluster_id(bodies[key])
    # The machines of a Flexible scale set bear its tags, and are in no ledger.
    return sorted(
        ResourceId(each["id"])
        for each in live
        if is_owned_by(each, cluster.name)
        and cluster_id_of(each) in ("", own_id)
        and not dig(each, "properties", "virtualMachineScaleSet")
        and each["name"].lower() not in known
    )


def _names_in_azure(body: Json) -> list[str]:
    if body["kind"] not in ("AzureMachine", "AzureMachinePool"):
        return []
    recorded = Ledger(dig(body, "metadata", "annotations", LEDGER)).entries
    provided = (dig(body, "spec", "providerID") or "").rpartition("/")[2]
    return [body["metadata"]["name"], provided, *(id.name for id in recorded)]
