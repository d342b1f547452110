"""What is wanted of an AKS cluster depends on whether it exists, and on the version it runs."""

from azkube.api.errors import UserError
from azkube.api.refusal import raise_any
from azkube.arm.resource import Json, Resource
from azkube.arm.session import Azure
from azkube.provider.aks.desired import aks_resources
from azkube.provider.aks.pool_body import pool_name, pool_properties
from azkube.provider.aks.scope import AksScope, managed_pools_of
from azkube.provider.unsupported import refused_fields
from azkube.provider.work import stored_ledger
from azkube.runtime.objects import Objects


async def wanted_by_plane(scope: AksScope, azure: Azure, objects: Objects) -> list[Resource]:
    if live := await azure.client.get(scope.cluster_id):
        return aks_resources(scope, live)
    entry = stored_ledger(scope.plane).entries.get(scope.cluster_id)
    if entry and entry.applied:
        raise UserError(
            f"the AKS cluster {scope.cluster_id.name} has been deleted outside azkube",
            state="it is not made again: all that ran in it went with it",
            fix="`azkube delete` the cluster, and create it again",
            reason="ManagedClusterDeleted",
        )
    return aks_resources(scope, None, _first_pools(scope, objects))


def _first_pools(scope: AksScope, objects: Objects) -> list[Json]:
    profiles = []
    for pool, managed in managed_pools_of(scope.cluster, objects):
        if not (pool.metadata.deletion_timestamp or managed.metadata.deletion_timestamp):
            raise_any(refused_fields(managed), managed)
            profiles.append({"name": pool_name(managed), **pool_properties(scope, managed, pool)})
    if not any(each["mode"] == "System" for each in profiles):
        raise UserError(
            f"cannot create the AKS cluster of {scope.plane.ref}",
            cause="it has no system pool",
            fix="add a MachinePool whose AzureManagedMachinePool has `mode: System`",
            reason="NoSystemPool",
        )
    return sorted(profiles, key=lambda each: each["name"])
