"""What the controllers would do in Azure, worked out by the same functions. Only reads."""

import asyncio
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from azkube.api.cluster import Cluster
from azkube.api.errors import TransientError, UserError
from azkube.api.machine import Machine
from azkube.api.refusal import raise_any
from azkube.arm.errors import ArmError
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Action, Change, Destroyed
from azkube.arm.session import Azure
from azkube.provider.access import AzureAccess
from azkube.provider.aks.preview import preview_aks, preview_aks_delete
from azkube.provider.aks.scope import connect as connect_aks
from azkube.provider.aks.scope import control_plane_of
from azkube.provider.failures import explained
from azkube.provider.locks import require_unlocked
from azkube.provider.lookup import azure_cluster_of, connect, is_aso, machines_of, pools_of
from azkube.provider.power import Down, read_down, vm_of
from azkube.provider.unsupported import refused_fields
from azkube.provider.work import stored_ledger
from azkube.runtime.objects import Objects

if TYPE_CHECKING:  # The pools' code is slow to import, and many plans need none of it.
    from azkube.provider.pools.preview import InstanceChange


@dataclass(frozen=True)
class Hardware:
    size: str
    vcpus: int
    action: Action | None
    """What is to be done about the VM."""


@dataclass
class Preview:
    changes: list[Change] = field(default_factory=list)
    hardware: dict[str, Hardware] = field(default_factory=dict)
    """By the Machine's name."""
    instances: "list[InstanceChange]" = field(default_factory=list)
    """What becomes of the machines of pools, whose provider chooses them."""
    vanished: list[ResourceId] = field(default_factory=list)
    """VMs that were deleted outside azkube, and are not made again."""
    altered: dict[str, Change] = field(default_factory=dict)
    """By the Machine's name: what others did to its VM, which is not put back."""


async def control_plane_zones(cluster: Cluster, objects: Objects, access: AzureAccess) -> list[str]:
    """The failure domains that the cluster's infrastructure will offer to its control plane."""
    azure_cluster = azure_cluster_of(cluster, objects)
    if azure_cluster is None:
        return []
    from azkube.provider.desired.cluster import failure_domains
    from azkube.provider.facts import zones_of

    raise_any(refused_fields(azure_cluster), azure_cluster)
    scope, azure = connect(cluster, azure_cluster, objects, access)
    with without_retry(), explained(scope, azure_cluster):
        domains = failure_domains(scope, await zones_of(scope, azure))
    return [zone for zone, domain in domains.items() if domain.control_plane]


async def preview(cluster: Cluster, objects: Objects, access: AzureAccess) -> Preview:
    """`objects` holds the machines that the cluster is to have. Raises every refusal at once."""
    if is_aso(cluster):
        from azkube.provider.aso.preview import preview_aso
        from azkube.provider.aso.scope import connect as connect_aso

        with without_retry():
            changes = await preview_aso(cluster, objects, access)
            return await _with_nodes(changes, connect_aso(cluster, objects, access)[1], access)
    if plane := control_plane_of(cluster, objects):
        with without_retry():
            changes = await preview_aks(cluster, plane, objects, access)
            _, azure = connect_aks(cluster, plane, objects, access)
            return await _with_nodes(changes, azure, access)
    azure_cluster = azure_cluster_of(cluster, objects)
    if azure_cluster is None:
        return Preview()
    from azkube.provider.machine_preview import preview_machines

    return await preview_machines(cluster, azure_cluster, objects, access)


async def _with_nodes(changes: list[Change], azure: Azure, access: AzureAccess) -> Preview:
    found = Preview(changes)
    if not changes:
        return found
    from azkube.provider.aks.pool_totals import node_changes

    # An identity with a role on the cluster alone may not list sizes, and can still scale it.
    try:
        location, found.instances = await node_changes(changes, azure)
        await count_hardware(found, found.instances, azure, location)
    except ArmError as error:
        access.tell_once(f"the plan's totals of machines and vCPUs are incomplete: {error}")
    return found


async def count_hardware(
    found: Preview, instances: "list[InstanceChange]", azure: Azure, at: str
) -> None:
    async def add(name: str, size: str, action: Action) -> None:
        sku = await azure.catalog.vm_size(at, size)
        vcpus = int((sku.number("vCPUs") if sku else None) or 0)
        found.hardware[name] = Hardware(size, vcpus, action)

    for each in instances:
        if each.action != "create":
            await add(each.name, each.old_size, "delete")
        if each.action != "delete":
            await add(f"new for {each.name}", each.new_size, "create")


async def machines_down(
    cluster: Cluster, objects: Objects, access: AzureAccess, reporting: Container[str]
) -> dict[str, Down | None]:
    """By the Machine's name. `reporting` are those whose Nodes are Ready."""
    own = {machine.name for machine, _ in machines_of(cluster, objects)}
    azure_cluster = azure_cluster_of(cluster, objects)
    vms = {
        machine.name: vm
        for machine in objects.list(Machine, cluster.namespace, cluster.name)
        if not machine.metadata.deletion_timestamp and (vm := vm_of(machine))
    }
    if azure_cluster is None or not vms:
        return {}
    scope, azure = connect(cluster, azure_cluster, objects, access)

    async def look(name: str, vm: ResourceId) -> Down | None:
        # A Node stays Ready for most of a minute after its VM has gone.
        if name in reporting and (name not in own or await azure.engine.listed(vm)):
            return None
        return await read_down(azure, vm)

    with without_retry(), explained(scope, azure_cluster):
        return dict(zip(vms, await asyncio.gather(*map(look, vms, vms.values())), strict=True))


async def preview_delete(cluster: Cluster, objects: Objects, access: AzureAccess) -> Destroyed:
    from azkube.provider.pools.preview import enlist_pool

    if is_aso(cluster):
        from azkube.provider.aso.preview import preview_aso_delete

        with without_retry():
            return await preview_aso_delete(cluster, objects, access)
    if plane := control_plane_of(cluster, objects):
        with without_retry():
            return await preview_aks_delete(cluster, plane, objects, access)
    azure_cluster = azure_cluster_of(cluster, objects)
    if azure_cluster is None:
        return Destroyed([], [])
    ledger = stored_ledger(azure_cluster)
    if not (ledger or azure_cluster.is_provisioned):
        return Destroyed([], [])
    from azkube.provider.desired.cluster import cluster_resources
    from azkube.provider.leftovers import enlist_leftovers

    scope, azure = connect(cluster, azure_cluster, objects, access)
    for _, azure_machine in machines_of(cluster, objects):
        ledger.entries |= stored_ledger(azure_machine).entries
    with without_retry(), explained(scope, azure_cluster):
        pools = pools_of(cluster, objects)
        await asyncio.gather(*(enlist_pool(each, scope, azure, ledger) for _, each in pools))
        volumes = await enlist_leftovers(scope, azure, ledger)
        destroyed = await azure.engine.plan_destroy(cluster_resources(scope), ledger, scope.owner)
    await require_unlocked(f"cluster {cluster.name}", destroyed.changes, azure)
    return replace(destroyed, kept=[*volumes, *destroyed.kept])


async def require_removable(
    cluster: Cluster, changes: list[Change], objects: Objects, access: AzureAccess
) -> None:
    """For workers of a cluster that stays, which would be drained before Azure refused."""
    if is_aso(cluster):
        from azkube.provider.aso.scope import connect as connect_aso

        _, azure = connect_aso(cluster, objects, access)
    elif plane := control_plane_of(cluster, objects):
        _, azure = connect_aks(cluster, plane, objects, access)
    elif azure_cluster := azure_cluster_of(cluster, objects):
        _, azure = connect(cluster, azure_cluster, objects, access)
    else:
        return
    await require_unlocked("this group of workers", changes, azure)


@contextmanager
def without_retry() -> Iterator[None]:
    """No runner stands behind a preview to try again."""
    try:
        yield
    except TransientError as error:
        raise UserError(
            "cannot read from Azure just now",
            cause=str(error),
            state="nothing was changed",
            fix="run the same command again",
        ) from error
