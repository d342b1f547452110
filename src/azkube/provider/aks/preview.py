"""What the controllers of an AKS cluster would do in Azure. Only reads."""

from azkube.api.azure.managed_control_plane import AzureManagedControlPlane
from azkube.api.cluster import Cluster
from azkube.api.refusal import raise_any
from azkube.arm.resource import Change, Destroyed
from azkube.provider.access import AzureAccess
from azkube.provider.aks.advice import stop_note
from azkube.provider.aks.desired import aks_resources
from azkube.provider.aks.pool_preview import preview_pools
from azkube.provider.aks.scope import connect
from azkube.provider.aks.wanted import wanted_by_plane
from azkube.provider.failures import explained
from azkube.provider.locks import require_unlocked
from azkube.provider.unsupported import refused_fields
from azkube.provider.work import stored_ledger
from azkube.runtime.objects import Objects


async def preview_aks(
    cluster: Cluster, plane: AzureManagedControlPlane, objects: Objects, access: AzureAccess
) -> list[Change]:
    raise_any(refused_fields(plane), plane)
    scope, azure = connect(cluster, plane, objects, access)
    with explained(scope, plane):
        resources = await wanted_by_plane(scope, azure, objects)
        changes = await azure.engine.plan(resources, stored_ledger(plane), scope.owner)
        if note := stop_note(scope.cluster_id, await azure.client.get(scope.cluster_id)):
            access.tell_once(note)
    return changes + await preview_pools(scope, azure, objects)


async def preview_aks_delete(
    cluster: Cluster, plane: AzureManagedControlPlane, objects: Objects, access: AzureAccess
) -> Destroyed:
    if not (ledger := stored_ledger(plane)):
        return Destroyed([], [])
    scope, azure = connect(cluster, plane, objects, access)
    with explained(scope, plane):
        resources = aks_resources(scope, None)
        going = await azure.engine.plan_destroy(resources, ledger, scope.owner_by_tags)
    await require_unlocked(f"cluster {cluster.name}", going.changes, azure)
    return going
