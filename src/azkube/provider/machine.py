"""AzureMachine: one virtual machine, with its interfaces, disks and extensions."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from azkube.api import labels
from azkube.api.azure.machine import AzureMachine
from azkube.api.conditions import get_condition, set_condition
from azkube.api.errors import UserError
from azkube.api.kubernetes import Secret
from azkube.api.machine import Machine
from azkube.api.refusal import raise_any
from azkube.arm import kinds
from azkube.arm.errors import ArmError, AzureError, MissingReference, Vanished
from azkube.arm.resource import Converged, Mode, Resource
from azkube.provider.access import AzureAccess
from azkube.provider.boot_log import boot_log_end
from azkube.provider.cloud_config import write_cloud_config
from azkube.provider.desired.blueprint import windows_release
from azkube.provider.desired.identities import is_made_with_cluster
from azkube.provider.desired.interfaces import backend_pools, networking
from azkube.provider.desired.machine import addresses, machine_resources
from azkube.provider.desired.machine_scope import MachineFacts, MachineScope
from azkube.provider.facts import SshPorts, machine_facts
from azkube.provider.failures import VM_GONE, explained
from azkube.provider.images import image_advice
from azkube.provider.lookup import azure_cluster_of, connect, orphaned
from azkube.provider.power import FAILED, GONE, Down, is_in_doubt, read_down
from azkube.provider.unrecorded import is_unrecorded, unrecorded
from azkube.provider.unsupported import refused_fields
from azkube.provider.work import Recent, Work, stored_ledger
from azkube.runtime.controller import Context, Controller, Done, Outcome, Waiting

_SECONDS_TO_TIDY = 5
_EXTENSION_FAILED = "VMExtensionProvisioningError"


@dataclass(frozen=True)
class MachineController:
    access: AzureAccess
    recent: Recent = field(default_factory=Recent)
    ssh_ports: SshPorts = field(default_factory=SshPorts)

    async def reconcile(self, obj: AzureMachine, ctx: Context) -> Outcome:
        machine, cluster = ctx.objects.owner_of(obj, Machine), ctx.objects.cluster_of(obj)
        if machine is None or cluster is None:
            return Waiting("WaitingForOwner", "no Machine refers to this yet")
        if machine.metadata.deletion_timestamp or cluster.metadata.deletion_timestamp:
            return Waiting("Deleting", "waiting for its turn to be deleted")
        raise_any(refused_fields(obj), obj)
        azure_cluster = azure_cluster_of(cluster, ctx.objects)
        if azure_cluster is None or not azure_cluster.takes_machines:
            return Waiting("WaitingForClusterInfrastructure", "the network is not ready")
        cluster_scope, azure = connect(cluster, azure_cluster, ctx.objects, self.access)
        scope = MachineScope(cluster_scope, machine, obj)
        look = ctx.timing.watch if is_in_doubt(machine) else None
        try:
            with explained(cluster_scope, obj):
                down = await read_down(azure, scope.vm) if _should_ask(obj, machine, ctx) else None
                # A VM stays Failed until it is written to, however well its kubelet does.
                if down and (down.reason != FAILED or is_in_doubt(machine)):
                    return _report(obj, down, ctx)
                _clear(obj, ctx)
                work = Work(obj, ctx, azure, cluster_scope.owner)
                outcome = await self._provision(scope, work, ctx)
        except UserError as error:
            if error.reason == VM_GONE:
                return _report(obj, GONE, ctx)
            if error.reason == _EXTENSION_FAILED:
                with suppress(UserError):
                    log = await boot_log_end(self.access, machine, ctx.objects)
                    error.cause += f"\nits boot log ends:\n{log}"
            raise
        return Done(retry_after=look) if isinstance(outcome, Done) else outcome

    async def finalize(self, obj: AzureMachine, ctx: Context) -> Outcome:
        self.recent.forget(obj)
        ledger = stored_ledger(obj)
        self.ssh_ports.release(ledger.entries)
        cluster, machine = ctx.objects.cluster_of(obj), ctx.objects.owner_of(obj, Machine)
        if not (ledger or (cluster and machine and is_unrecorded(obj, cluster))):
            return Done("nothing was created")
        azure_cluster = azure_cluster_of(cluster, ctx.objects) if cluster else None
        if cluster is None or azure_cluster is None:
            raise orphaned(obj)
        scope, azure = connect(cluster, azure_cluster, ctx.objects, self.access)
        with explained(scope, obj):
            found = await unrecorded(MachineScope(scope, machine, obj), azure) if machine else []
            destroyed = await Work(obj, ctx, azure, scope.owner).destroy(found)
        for kept in destroyed.kept:
            # The last of its machines takes an availability set along.
            if not kept.id.is_a("Microsoft.Compute/availabilitySets"):
                ctx.notify_kept(obj, kept.id, kept.why)
        return Done()

    async def _provision(self, scope: MachineScope, work: Work, ctx: Context) -> Outcome:
        obj = scope.azure_machine
        is_clone = labels.CLONED_FROM_NAME in obj.metadata.annotations
        if not is_clone and (wait := await write_cloud_config(obj, scope.cluster, work.azure, ctx)):
            return wait
        custom_data = _bootstrap_data(scope.machine, ctx)
        if not (custom_data or obj.spec.provider_id):
            return Waiting("WaitingForBootstrapData", "the bootstrap data is not ready")
        facts = await machine_facts(scope, work.azure, custom_data, self.ssh_ports)
        resources = machine_resources(scope, facts)
        await _look_at_earlier_vm(scope, work, resources)
        try:
            converged = await self._converge(scope, work, ctx, facts, resources)
        except MissingReference as error:
            if error.id and is_made_with_cluster(scope.cluster, error.id) and not error.others:
                message = f"{error.id.name} is being created"
                return Waiting("WaitingForIdentity", message, ctx.timing.poll)
            raise

        status = obj.status
        obj.spec.provider_id = scope.provider_id
        status.addresses = addresses(scope, converged.bodies)
        status.vm_state = converged.bodies[scope.vm]["properties"].get("provisioningState")
        status.failure_domain = scope.zone
        status.interruptible = obj.spec.spot_vm_options is not None or None
        status.ready = status.initialization.provisioned = True
        return Done()

    async def _converge(
        self,
        scope: MachineScope,
        work: Work,
        ctx: Context,
        facts: MachineFacts,
        resources: list[Resource],
    ) -> Converged:
        try:
            return await self.recent.converge(scope.azure_machine, ctx, work, resources)
        except AzureError as error:
            if not error.transient:
                await _leave_pools(scope, work, facts, resources)
            if "Image" in error.code and not scope.spec.image:
                version = scope.machine.spec.version or ""
                release = windows_release(scope.azure_machine)
                error.fix = await image_advice(work.azure, scope.cluster.location, version, release)
            raise
        except asyncio.CancelledError:
            # Another machine's refusal ends the command, maybe just before this one's.
            with suppress(TimeoutError):
                async with asyncio.timeout(_SECONDS_TO_TIDY):
                    await _leave_pools(scope, work, facts, resources)
            raise


def _should_ask(obj: AzureMachine, machine: Machine, ctx: Context) -> bool:
    """Power states cannot be listed by group, so they are read only where there is cause."""
    if not obj.spec.provider_id:
        return False
    if (known := get_condition(obj, labels.VM_RUNNING)) and known.status == "False":
        return True
    # A new machine gets a while to boot.
    made = get_condition(obj, "Ready")
    since = datetime.fromisoformat(made.last_transition_time) if made else ctx.clock.now()
    is_overdue = (ctx.clock.now() - since).total_seconds() > ctx.timing.vm_grace
    return is_in_doubt(machine) and (machine.status.node_ref is not None or is_overdue)


def _report(obj: AzureMachine, down: Down, ctx: Context) -> Waiting:
    set_condition(obj, labels.VM_RUNNING, False, *down, now=ctx.clock.now())
    if down == GONE:
        obj.status.ready, obj.status.vm_state = False, "Deleted"
    return Waiting(*down, ctx.timing.watch)


def _clear(obj: AzureMachine, ctx: Context) -> None:
    if get_condition(obj, labels.VM_RUNNING):
        set_condition(obj, labels.VM_RUNNING, True, "Running", now=ctx.clock.now())


def _bootstrap_data(machine: Machine, ctx: Context) -> str:
    name = machine.spec.bootstrap.data_secret_name
    secret = ctx.objects.peek(Secret, machine.namespace, name) if name else None
    return secret.data.get("value", "") if secret else ""


async def _look_at_earlier_vm(scope: MachineScope, work: Work, resources: list[Resource]) -> None:
    """Where the ledger alone does not say what became of it."""
    entry = work.ledger.entries.get(scope.vm)
    was_made = entry is not None and entry.applied is not None
    if scope.spec.provider_id:
        if not was_made and await work.azure.client.get(scope.vm) is None:
            raise Vanished(next(each for each in resources if each.id == scope.vm))
    elif await _is_stillborn(scope, work):
        # Start afresh: a VM gets its bootstrap data and its disks only when it is created.
        await work.destroy([])


async def _is_stillborn(scope: MachineScope, work: Work) -> bool:
    """A VM that never became a machine, or what an interrupted removal of one has left."""
    entry, client = work.ledger.entries.get(scope.vm), work.azure.client
    disks = [id for id, each in work.ledger.entries.items() if each.implicit]
    if entry is None and not disks:
        return False
    was_made = entry is not None and entry.applied is not None
    live = await client.get(scope.vm)
    if live is None:
        return was_made or any([await client.get(disk) for disk in disks])
    has_failed = kinds.has_failed(live) and not was_made
    return entry is not None and (has_failed or kinds.state(live) == "deleting")


async def _leave_pools(
    scope: MachineScope, work: Work, facts: MachineFacts, resources: list[Resource]
) -> None:
    """An interface with no VM behind it takes a share of a balancer's traffic and ports."""
    if scope.vm in work.ledger.entries or not backend_pools(scope, facts):
        return
    unpooled = {each.id: each for each in networking(scope, facts, pooled=False)}
    made = [
        unpooled.get(each.id, each)
        for each in resources
        if each.id in work.ledger.entries and each.mode is not Mode.IMPLICIT
    ]
    # The refusal is what the person needs to hear of, and the next try goes over these again.
    with suppress(ArmError):
        # A VM that is being adopted runs, though it is not on record yet.
        if await work.azure.client.get(scope.vm) is None:
            await work.converge(made)


def controller(access: AzureAccess) -> Controller[AzureMachine]:
    own = MachineController(access)
    return Controller(AzureMachine, own.reconcile, own.finalize, labels.AZURE_MACHINE_FINALIZER)
