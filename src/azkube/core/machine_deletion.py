"""A Machine's way out: hooks, drain, volumes, hooks, infrastructure, bootstrap config, Node.

Each stage stores when it began. That is what its timeout counts from in any later run, and it marks
the stages before it as done: a Node that has left etcd could not be drained a second time.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime

from azkube.api import labels
from azkube.api.base import Json
from azkube.api.cluster import Cluster
from azkube.api.conditions import get_condition, set_condition, timestamp
from azkube.api.drain_rule import MachineDrainRule
from azkube.api.errors import TransientError
from azkube.api.machine import Machine, NodeReference
from azkube.core import contract, nodes
from azkube.core.connections import Connections
from azkube.runtime.controller import Context, Done, Outcome, Waiting
from azkube.runtime.objects import Objects
from azkube.workload.drain import NodeDrain
from azkube.workload.drain_rules import rules_for
from azkube.workload.errors import Refused

_NODE_DELETION_SECONDS = 10
_NODE_DELETED = "NodeDeleted"


async def finalize(machine: Machine, ctx: Context, connections: Connections) -> Outcome:
    machine.status.phase = "Deleting"
    contract.mirror(ctx, machine, "Available", Waiting("Deleting", ""))
    cluster = ctx.objects.peek(Cluster, machine.namespace, machine.spec.cluster_name)
    node = _Node(machine, cluster, connections, ctx) if cluster and _stays(cluster, ctx) else None
    waiting = (
        (await node.empty() if node else None)
        or _pre_terminate(machine, ctx)
        or await _delete_parts(machine, ctx)
        or (await node.delete() if node else None)
    )
    if waiting:
        set_condition(
            machine, "Deleting", True, waiting.reason, waiting.message, now=ctx.clock.now()
        )
    return waiting or Done()


def _stays(cluster: Cluster, ctx: Context) -> bool:
    """Whether there will be a cluster for the pods to move in."""
    plane = contract.find(ctx.objects, cluster.spec.control_plane_ref, cluster.namespace)
    return (
        bool(cluster.status.initialization.control_plane_initialized)
        and not cluster.metadata.deletion_timestamp
        and not (plane and plane.at("metadata", "deletionTimestamp"))
        and any(
            labels.CONTROL_PLANE in each.metadata.labels and not each.metadata.deletion_timestamp
            # Read past the triggers: a drain need not be tried again whenever any machine changes.
            for each in Objects(ctx.objects.cache).list(Machine, cluster.namespace, cluster.name)
        )
    )


def _pre_terminate(machine: Machine, ctx: Context) -> Waiting | None:
    progress = machine.status.deletion
    if not progress.wait_for_pre_terminate_hook_start_time:
        progress.wait_for_pre_terminate_hook_start_time = timestamp(ctx.clock.now())
    return _hooks(machine, labels.PRE_TERMINATE_HOOK, "WaitingForPreTerminateHook")


def _hooks(machine: Machine, prefix: str, reason: str) -> Waiting | None:
    hooks = sorted(key for key in machine.metadata.annotations if key.startswith(prefix))
    if not hooks:
        return None
    return Waiting(reason, f"waiting for the removal of its annotation {', '.join(hooks)}")


async def _delete_parts(machine: Machine, ctx: Context) -> Waiting | None:
    for reference in (machine.spec.infrastructure_ref, machine.spec.bootstrap.config_ref):
        if part := contract.find(ctx.objects, reference, machine.namespace):
            await ctx.objects.save(machine)
            await ctx.objects.delete(part.key)
        if part := contract.find(ctx.objects, reference, machine.namespace):
            return Waiting("Deleting", f"waiting for {part.key} to go")
    return None


@dataclass(frozen=True)
class _Node:
    """The stages that concern the cluster itself."""

    machine: Machine
    cluster: Cluster
    connections: Connections
    ctx: Context

    async def empty(self) -> Waiting | None:
        machine, now = self.machine, timestamp(self.ctx.clock.now())
        progress, limits = machine.status.deletion, machine.spec.deletion
        if progress.wait_for_pre_terminate_hook_start_time or not await self._name():
            return None
        if not progress.node_drain_start_time:
            if waiting := _hooks(machine, labels.PRE_DRAIN_HOOK, "WaitingForPreDrainHook"):
                since = progress.wait_for_pre_drain_hook_start_time
                progress.wait_for_pre_drain_hook_start_time = since or now
                return waiting
            progress.node_drain_start_time = now
            await self.ctx.objects.save(machine)
        if not progress.wait_for_node_volume_detach_start_time:
            if labels.EXCLUDE_DRAINING not in machine.metadata.annotations and (
                waiting := await self._stage(
                    Waiting("DrainingNode", "draining"),
                    lambda drain: drain.evict(self.ctx.clock.now()),
                    progress.node_drain_start_time,
                    limits.node_drain_timeout_seconds,
                )
            ):
                return waiting
            progress.wait_for_node_volume_detach_start_time = timestamp(self.ctx.clock.now())
        if labels.EXCLUDE_VOLUME_WAIT in machine.metadata.annotations:
            return None
        return await self._stage(
            Waiting("WaitingForVolumeDetach", "waiting for the volumes of"),
            NodeDrain.attached_volumes,
            progress.wait_for_node_volume_detach_start_time,
            limits.node_volume_detach_timeout_seconds,
        )

    async def delete(self) -> Waiting | None:
        machine, ctx = self.machine, self.ctx
        self.connections.forget(self.cluster)  # It may have joined while its VM was being deleted.
        name = await self._name()
        if name is None:
            return None
        try:
            if await self._get(name):
                await self.connections.to(self.cluster, ctx).delete("v1", "Node", name)
        except (TransientError, Refused) as error:
            problem = f"Node {name} could not be deleted: {_words(error)}"
            waiting = Waiting("DeletingNode", problem, ctx.timing.poll)
            contract.mirror(ctx, machine, _NODE_DELETED, waiting)
            failing = get_condition(machine, _NODE_DELETED)
            limit = machine.spec.deletion.node_deletion_timeout_seconds
            limit = _NODE_DELETION_SECONDS if limit is None else limit
            if not (failing and self._is_over(failing.last_transition_time, limit)):
                return waiting
            ctx.notify(machine, f"{problem}; remove it with `kubectl delete node {name}`")
        self.connections.forget(self.cluster)
        return None

    async def _stage(
        self,
        doing: Waiting,
        step: Callable[[NodeDrain], Awaitable[list[str]]],
        since: str,
        limit: int | None,
    ) -> Waiting | None:
        ctx, name = self.ctx, await self._name() or ""
        rules = ctx.objects.list(MachineDrainRule, self.machine.namespace)
        what = f"{doing.message} Node {name}"
        try:
            node = await self._get(name)
            if node is None:
                return None
            workload = self.connections.to(self.cluster, ctx)
            drain = NodeDrain(
                workload, node, rules_for(self.machine.metadata.labels, self.cluster, rules)
            )
            what += " (unreachable)" if drain.is_unreachable else ""
            obstacles = await step(drain)
        except (TransientError, Refused) as error:
            obstacles = [_words(error)]  # The timeout holds against a broken API too.
        if not obstacles:
            return None
        message = f"{what}: {'; '.join(obstacles)}"
        if self._is_over(since, limit):
            ctx.notify(self.machine, f"gave up after {limit} s of {message}")
            return None
        return Waiting(doing.reason, message, ctx.timing.poll)

    async def _name(self) -> str | None:
        """Its Node's, which may have joined while nobody was looking."""
        machine = self.machine
        if machine.status.node_ref:
            return machine.status.node_ref.name
        try:
            found = await self.connections.nodes(self.cluster, self.ctx)
        except (TransientError, Refused):
            return None
        part = contract.find(self.ctx.objects, machine.spec.infrastructure_ref, machine.namespace)
        if part and not machine.spec.provider_id:
            machine.spec.provider_id = part.at("spec", "providerID")
        own = (node for node in found if _provider_id(node) == (machine.spec.provider_id or None))
        node = next(filter(_provider_id, own), None) or nodes.unclaimed(machine, found)
        if node is None:
            return None
        machine.status.node_ref = NodeReference(name=node["metadata"]["name"])
        return machine.status.node_ref.name

    async def _get(self, name: str) -> Json | None:
        """None also if another machine has since joined under that name."""
        node = await self.connections.to(self.cluster, self.ctx).get("v1", "Node", name)
        ids = {node and _provider_id(node), self.machine.spec.provider_id} - {None}
        return node if len(ids) < 2 else None

    def _is_over(self, since: str, limit: int | None) -> bool:
        elapsed = (self.ctx.clock.now() - datetime.fromisoformat(since)).total_seconds()
        # A stored time has lost its fraction of a second, and no timeout may end early.
        return bool(limit and elapsed >= limit + 1)


def _provider_id(node: Json) -> str | None:
    return node.get("spec", {}).get("providerID") or None


def _words(error: TransientError | Refused) -> str:
    return f"{error.what}: {error.cause}" if isinstance(error, Refused) else str(error)
