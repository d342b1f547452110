"""What the controllers would do in Azure, worked out by the same functions. Only reads."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Container, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from azkube.api.cluster import Cluster
from azkube.api.errors import TransientError, UserError
from azkube.api.kinds import from_json
from azkube.api.machine import Machine
from azkube.api.refusal import raise_any
from azkube.arm.errors import ArmError, Vanished
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Action, Change, Destroyed, FieldChange, Mode, Resource
from azkube.arm.session import Azure
from azkube.provider.access import AzureAccess
from azkube.provider.aks.preview import preview_aks, preview_aks_delete
from azkube.provider.aks.scope import connect as connect_aks
from azkube.provider.aks.scope import control_plane_of
from azkube.provider.altered import alterations
from azkube.provider.aso.preview import preview_aso, preview_aso_delete
from azkube.provider.aso.scope import connect as connect_aso
from azkube.provider.aso.scope import is_aso
from azkube.provider.desired.cluster import cluster_resources, failure_domains
from azkube.provider.desired.identities import is_made_with_cluster
from azkube.provider.desired.machine import machine_resources
from azkube.provider.desired.machine_scope import MachineScope
from azkube.provider.desired.scale_set import PoolScope
from azkube.provider.desired.scope import Scope
from azkube.provider.facts import SshPorts, machine_facts, wanted_by_cluster, zones_of
from azkube.provider.failures import explained, together
from azkube.provider.leftovers import enlist_leftovers
from azkube.provider.locks import require_unlocked
from azkube.provider.lookup import azure_cluster_of, connect, machines_of, pools_of
from azkube.provider.power import Down, read_down, vm_of
from azkube.provider.unrecorded import unrecorded
from azkube.provider.unsupported import refused_fields
from azkube.provider.work import stored_ledger
from azkube.runtime.cache import ClusterKey
from azkube.runtime.objects import Objects
from azkube.store.protocol import Key

if TYPE_CHECKING:  # The pools' code is slow to import, and many plans need none of it.
    from azkube.provider.pools.preview import InstanceChange

_UNKNOWN = "(known after apply)"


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
    raise_any(refused_fields(azure_cluster), azure_cluster)
    scope, azure = connect(cluster, azure_cluster, objects, access)
    with _without_retry(), explained(scope, azure_cluster):
        domains = failure_domains(scope, await zones_of(scope, azure))
    return [zone for zone, domain in domains.items() if domain.control_plane]


async def preview(cluster: Cluster, objects: Objects, access: AzureAccess) -> Preview:
    """`objects` holds the machines that the cluster is to have. Raises every refusal at once."""
    found = Preview()
    if is_aso(cluster):
        with _without_retry():
            changes = await preview_aso(cluster, objects, access)
            return await _with_nodes(changes, connect_aso(cluster, objects, access)[1], access)
    if plane := control_plane_of(cluster, objects):
        with _without_retry():
            changes = await preview_aks(cluster, plane, objects, access)
            _, azure = connect_aks(cluster, plane, objects, access)
            return await _with_nodes(changes, azure, access)
    azure_cluster = azure_cluster_of(cluster, objects)
    if azure_cluster is None:
        return found
    machines = list(machines_of(cluster, objects))
    pools = list(pools_of(cluster, objects))
    for obj in (azure_cluster, *(each for _, each in machines), *(each for _, each in pools)):
        raise_any(refused_fields(obj), obj)
    scope, azure = connect(cluster, azure_cluster.model_copy(deep=True), objects, access)
    with _without_retry():
        # What stops this would stop every machine as well.
        with explained(scope, azure_cluster):
            await azure.catalog.skus(scope.location)
            domains = failure_domains(scope, await zones_of(scope, azure))
        scope.azure_cluster.status.failure_domains = domains
        planner = _Machines(azure, found)
        plans = [planner.plan(MachineScope(scope, *pair)) for pair in machines]
        plans += [planner.plan_pool(PoolScope(scope, *pair), objects) for pair in pools]
        changes = await _all([_plan_cluster(scope, azure, objects), *plans])
    # Machines share their availability set, which stays for as long as any of them does.
    needed = (c for c in changes if c.action != "delete" or c.id not in planner.wanted)
    found.changes = list({change.id: change for change in needed}.values())
    found.vanished.sort()
    found.instances.sort(key=lambda each: each.owner)
    return found


async def _with_nodes(changes: list[Change], azure: Azure, access: AzureAccess) -> Preview:
    found = Preview(changes)
    if not changes:
        return found
    from azkube.provider.aks.pool_totals import node_changes

    # An identity with a role on the cluster alone may not list sizes, and can still scale it.
    try:
        location, found.instances = await node_changes(changes, azure)
        await _count(found, found.instances, azure, location)
    except ArmError as error:
        access.tell_once(f"the plan's totals of machines and vCPUs are incomplete: {error}")
    return found


async def _count(found: Preview, instances: "list[InstanceChange]", azure: Azure, at: str) -> None:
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

    with _without_retry(), explained(scope, azure_cluster):
        return dict(zip(vms, await asyncio.gather(*map(look, vms, vms.values())), strict=True))


async def preview_delete(cluster: Cluster, objects: Objects, access: AzureAccess) -> Destroyed:
    from azkube.provider.pools.preview import enlist_pool

    if is_aso(cluster):
        with _without_retry():
            return await preview_aso_delete(cluster, objects, access)
    if plane := control_plane_of(cluster, objects):
        with _without_retry():
            return await preview_aks_delete(cluster, plane, objects, access)
    azure_cluster = azure_cluster_of(cluster, objects)
    if azure_cluster is None:
        return Destroyed([], [])
    ledger = stored_ledger(azure_cluster)
    if not (ledger or azure_cluster.status.ready):
        return Destroyed([], [])
    scope, azure = connect(cluster, azure_cluster, objects, access)
    for _, azure_machine in machines_of(cluster, objects):
        ledger.entries |= stored_ledger(azure_machine).entries
    with _without_retry(), explained(scope, azure_cluster):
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
        _, azure = connect_aso(cluster, objects, access)
    elif plane := control_plane_of(cluster, objects):
        _, azure = connect_aks(cluster, plane, objects, access)
    elif azure_cluster := azure_cluster_of(cluster, objects):
        _, azure = connect(cluster, azure_cluster, objects, access)
    else:
        return
    await require_unlocked("this group of workers", changes, azure)


async def _plan_cluster(scope: Scope, azure: Azure, objects: Objects) -> list[Change]:
    with explained(scope, scope.azure_cluster):
        async with _once_settled(scope.cluster, objects) as settled:
            resources = await wanted_by_cluster(scope, azure, settled)
        return await azure.engine.plan(resources, stored_ledger(scope.azure_cluster), scope.owner)


@asynccontextmanager
async def _once_settled(cluster: Cluster, objects: Objects) -> AsyncIterator[Objects]:
    """Without what is on its way out, since an identity goes with the last of its users."""
    members = objects.members(ClusterKey(cluster.namespace, cluster.name))
    going = {Key.of(body) for body in members if "deletionTimestamp" in body["metadata"]}
    if not going:
        yield objects
        return
    staying = (body for key, body in objects.cache.bodies.items() if key not in going)
    async with Objects.scratch(map(from_json, staying)) as settled:
        yield settled


class _Machines:
    def __init__(self, azure: Azure, found: Preview) -> None:
        self._azure = azure
        self._found = found
        self._ports = SshPorts()
        self.wanted: set[ResourceId] = set()

    async def plan(self, scope: MachineScope) -> list[Change]:
        with explained(scope.cluster, scope.azure_machine):
            try:
                changes = await self._changes(scope)
            except Vanished:
                self._found.vanished.append(scope.vm)
                changes = []
            sku = await self._azure.catalog.vm_size(scope.cluster.location, scope.spec.vm_size)
        vcpus = int((sku.number("vCPUs") if sku else None) or 0)
        action = next((change.action for change in changes if change.id == scope.vm), None)
        self._found.hardware[scope.machine.name] = Hardware(scope.spec.vm_size, vcpus, action)
        return changes

    async def plan_pool(self, scope: PoolScope, objects: Objects) -> list[Change]:
        from azkube.provider.pools.preview import preview_pool

        with explained(scope.cluster, scope.azure_pool):
            found = await preview_pool(scope, self._azure, objects)
            await _count(self._found, found.instances, self._azure, scope.cluster.location)
        self._found.instances += found.instances
        return found.changes

    async def _changes(self, scope: MachineScope) -> list[Change]:
        azure, ledger, owner = self._azure, stored_ledger(scope.azure_machine), scope.cluster.owner
        if scope.machine.metadata.deletion_timestamp:
            found = await unrecorded(scope, azure)
            changes = (await azure.engine.plan_destroy(found, ledger, owner)).changes
            return [replace(change, why="its machine goes") for change in changes]
        facts = await machine_facts(scope, azure, _UNKNOWN, self._ports)
        resources = [
            each
            for each in machine_resources(scope, replace(facts, ssh_key=facts.ssh_key or _UNKNOWN))
            if not (each.mode is Mode.REFERENCE and is_made_with_cluster(scope.cluster, each.id))
        ]
        self.wanted |= {each.id for each in resources}
        changes = await azure.engine.plan(resources, ledger, owner)
        entry = ledger.entries.get(scope.vm)
        live = await azure.engine.listed(scope.vm) if entry and entry.applied else None
        if entry and live and (fields := tuple(alterations(entry.applied or {}, live))):
            self._found.altered[scope.machine.name] = Change("update", scope.vm, fields)
        return [each for change in changes for each in (change, *_disks(change, resources))]


def _disks(change: Change, resources: list[Resource]) -> Iterator[Change]:
    """Those that Azure makes along with a new VM."""
    made = [each.id for each in resources if each.made_by == change.id]
    if change.action != "create" or not made:
        return
    storage = next(r for r in resources if r.id == change.id).body["properties"]["storageProfile"]
    disks = {disk["name"]: disk for disk in (storage["osDisk"], *(storage["dataDisks"] or ()))}
    for id in made:
        values = {
            "properties.diskSizeGB": disks[id.name]["diskSizeGB"],
            "sku.name": (disks[id.name]["managedDisk"] or {}).get("storageAccountType"),
            "managedBy": str(change.id),
        }
        fields = tuple(FieldChange(path, None, value) for path, value in values.items() if value)
        yield Change("create", id, fields, "it comes with its virtual machine")


async def _all(plans: list[Awaitable[list[Change]]]) -> list[Change]:
    changes: list[Change] = []
    refusals = []
    for result in await asyncio.gather(*plans, return_exceptions=True):
        if isinstance(result, UserError):
            refusals.append(result)
        elif isinstance(result, BaseException):
            raise result
        else:
            changes += result
    if refusals:
        raise together(refusals)
    return changes


@contextmanager
def _without_retry() -> Iterator[None]:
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
