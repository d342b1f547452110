"""What would be done in Azure for a cluster of virtual machines and scale sets. Only reads."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import asynccontextmanager
from dataclasses import replace

from azkube.api.azure.cluster import AzureCluster
from azkube.api.cluster import Cluster
from azkube.api.errors import UserError
from azkube.api.kinds import from_json
from azkube.api.refusal import raise_any
from azkube.arm.errors import Vanished
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Change, FieldChange, Mode, Resource
from azkube.arm.session import Azure
from azkube.provider.access import AzureAccess
from azkube.provider.altered import alterations
from azkube.provider.desired.cluster import failure_domains
from azkube.provider.desired.identities import is_made_with_cluster
from azkube.provider.desired.machine import machine_resources
from azkube.provider.desired.machine_scope import MachineScope
from azkube.provider.desired.scale_set import PoolScope
from azkube.provider.desired.scope import Scope
from azkube.provider.facts import SshPorts, machine_facts, wanted_by_cluster, zones_of
from azkube.provider.failures import explained, together
from azkube.provider.lookup import connect, machines_of, pools_of
from azkube.provider.preview import Hardware, Preview, count_hardware, without_retry
from azkube.provider.unrecorded import unrecorded
from azkube.provider.unsupported import refused_fields
from azkube.provider.work import stored_ledger
from azkube.runtime.cache import ClusterKey
from azkube.runtime.objects import Objects
from azkube.store.protocol import Key

_UNKNOWN = "(known after apply)"


async def preview_machines(
    cluster: Cluster, azure_cluster: AzureCluster, objects: Objects, access: AzureAccess
) -> Preview:
    found = Preview()
    machines = list(machines_of(cluster, objects))
    pools = list(pools_of(cluster, objects))
    for obj in (azure_cluster, *(each for _, each in machines), *(each for _, each in pools)):
        raise_any(refused_fields(obj), obj)
    scope, azure = connect(cluster, azure_cluster.model_copy(deep=True), objects, access)
    with without_retry():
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
            await count_hardware(self._found, found.instances, self._azure, scope.cluster.location)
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
