"""What the Azure controllers do for themselves, since a core that is not ours does not."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any

from azkube.api import labels
from azkube.api.azure.cluster import AzureCluster, ListedFailureDomain
from azkube.api.azure.machine_pool import AzureMachinePool, AzureMachinePoolMachine
from azkube.api.azure.managed_pool import AzureManagedMachinePool
from azkube.api.base import Object
from azkube.api.cluster import Cluster
from azkube.api.conditions import get_condition, set_condition
from azkube.api.machine import Machine
from azkube.api.machine_pool import MachinePool
from azkube.runtime.controller import AnyController, Context, Done, Outcome, has_status
from azkube.runtime.objects import Objects
from azkube.store.protocol import Key

Step = Callable[[Any, Context], Awaitable[Outcome]]


def standing_alone(controller: AnyController) -> AnyController:
    """The same controller, for a process in which `core` does not run."""
    finalize = controller.finalize and partial(_step, controller.finalize)
    reconcile = partial(_step, controller.reconcile)
    hands_off = labels.MANAGED_BY if controller.kind is AzureCluster else None
    return replace(controller, reconcile=reconcile, finalize=finalize, hands_off=hands_off)


async def _step(inner: Step, obj: Object, ctx: Context) -> Outcome:
    if cluster := ctx.objects.cluster_of(obj):
        await _identify(cluster, obj, ctx.objects)
    if has_status(obj) and get_condition(obj, "Paused") is None:
        set_condition(obj, "Paused", False, "NotPaused", now=ctx.clock.now())
    try:
        outcome = await inner(obj, ctx)
    finally:
        _conform(obj)
    if isinstance(outcome, Done):
        is_gone = obj.metadata.deletion_timestamp is not None
        if isinstance(obj, AzureMachinePoolMachine) and is_gone:
            await _abandon(obj, ctx.objects)
        if isinstance(obj, AzureManagedMachinePool) and obj.spec.scaling and not is_gone:
            await _follow_autoscaler(obj, ctx.objects)
    return outcome


async def _identify(cluster: Cluster, obj: Object, objects: Objects) -> None:
    """Give the Cluster the id that marks what it owns in Azure.

    Its infrastructure keeps a copy, since no webhook of ours stops `kubectl replace` from dropping
    the annotation, and after `clusterctl move` the uid is another.
    """
    reference = cluster.spec.infrastructure_ref
    keeper = reference and Key(reference.kind, cluster.namespace, reference.name)
    id = cluster.metadata.annotations.get(labels.CLUSTER_ID)
    if id is None:
        body = (objects.body(keeper) if keeper else None) or {}
        copy = body.get("metadata", {}).get("annotations", {}).get(labels.CLUSTER_ID)
        id = copy or cluster.metadata.uid or ""
        marks = {labels.CLUSTER_ID: id}
        await objects.edit(cluster, lambda own: own.metadata.annotations.update(marks))
    if keeper == (obj.KIND, obj.namespace, obj.name):
        obj.metadata.annotations[labels.CLUSTER_ID] = id


def _conform(obj: Object) -> None:
    if isinstance(obj, AzureCluster) and isinstance(domains := obj.status.failure_domains, dict):
        # The one field that both contracts name alike and shape differently.
        obj.status.failure_domains = [
            ListedFailureDomain(name=name, **dict(domain))
            for name, domain in sorted(domains.items())
        ]
    if isinstance(obj, AzureMachinePool):
        # Upstream would keep these on the MachinePool for good. The Ready condition says as much.
        obj.status.failure_reason = obj.status.failure_message = None


async def _abandon(instance: AzureMachinePoolMachine, objects: Objects) -> None:
    """Upstream keeps the Machine of an instance that has gone. No pod there answers an eviction."""
    machine = objects.peek(Machine, instance.namespace, instance.name)
    if machine is None or machine.metadata.deletion_timestamp:
        return
    if machine.spec.infrastructure_ref.kind == instance.KIND:
        skipped = {labels.EXCLUDE_DRAINING: "true", labels.EXCLUDE_VOLUME_WAIT: "true"}
        await objects.edit(machine, lambda own: own.metadata.annotations.update(skipped))
        await objects.delete(machine)


async def _follow_autoscaler(obj: AzureManagedMachinePool, objects: Objects) -> None:
    """Upstream reports a pool as scaling for as long as its nodes and its replicas differ."""
    pool = objects.owner_of(obj, MachinePool)
    if pool is not None and pool.spec.replicas != obj.status.replicas:
        await objects.edit(pool, lambda own: setattr(own.spec, "replicas", obj.status.replicas))
