"""AzureMachinePoolMachine: whether one instance runs. Its pool makes, follows and deletes it."""

from dataclasses import dataclass

from azkube.api import labels
from azkube.api.azure.machine_pool import AzureMachinePool, AzureMachinePoolMachine
from azkube.api.common import ObjectReference
from azkube.api.conditions import get_condition, is_true, set_condition
from azkube.api.machine import Machine
from azkube.provider.access import AzureAccess
from azkube.provider.failures import explained
from azkube.provider.lookup import azure_cluster_of, connect
from azkube.provider.pools.roster import DELETED, FINALIZER, instance_id
from azkube.provider.power import Down, is_in_doubt, read_down
from azkube.runtime.controller import Context, Controller, Done, Outcome, Waiting


@dataclass(frozen=True)
class InstanceController:
    access: AzureAccess

    async def reconcile(self, obj: AzureMachinePoolMachine, ctx: Context) -> Outcome:
        machine, state = ctx.objects.owner_of(obj, Machine), obj.status.provisioning_state
        node = machine.status.node_ref if machine else None
        if node:
            obj.status.node_ref = ObjectReference(api_version="v1", kind="Node", name=node.name)
        # A failed update of an instance whose Node is well says nothing against it.
        is_well = machine is not None and is_true(machine, "NodeHealthy")
        known = get_condition(obj, labels.VM_RUNNING)
        in_doubt = bool(machine and node and is_in_doubt(machine))
        was_down = known is not None and known.status == "False"
        down = None
        if in_doubt or (not is_well and (state == "Failed" or was_down)):
            down = await self._read_down(obj, ctx)
        if down:
            set_condition(obj, labels.VM_RUNNING, False, *down, now=ctx.clock.now())
            return Waiting(*down, ctx.timing.watch)
        if known:
            set_condition(obj, labels.VM_RUNNING, True, "Running", now=ctx.clock.now())
        if not (obj.status.ready or is_well or state == "Succeeded"):
            return Waiting("Creating", f"Azure reports the instance as {state}")
        obj.status.ready = obj.status.initialization.provisioned = True
        return Done(retry_after=ctx.timing.watch if in_doubt else None)

    async def _read_down(self, obj: AzureMachinePoolMachine, ctx: Context) -> Down | None:
        cluster = ctx.objects.cluster_of(obj)
        azure_cluster = azure_cluster_of(cluster, ctx.objects) if cluster else None
        if cluster is None or azure_cluster is None:
            return None
        scope, azure = connect(cluster, azure_cluster, ctx.objects, self.access)
        with explained(scope, obj):
            return await read_down(azure, instance_id(obj))


async def finalize(obj: AzureMachinePoolMachine, ctx: Context) -> Outcome:
    pool = ctx.objects.owner_of(obj, AzureMachinePool)
    if pool is None or obj.status.provisioning_state == DELETED:
        return Done()
    return Waiting("Deleting", f"waiting for {pool.ref} to delete the instance")


def controller(access: AzureAccess) -> Controller[AzureMachinePoolMachine]:
    reconcile = InstanceController(access).reconcile
    return Controller(AzureMachinePoolMachine, reconcile, finalize, FINALIZER)
