"""Emptying AKS node pools before their deletion: all nodes are cordoned, then drained in turn.

Each pass lists the Nodes anew, so it takes in those that an autoscaler has added. What the timeouts
count from is kept in an annotation, so a later run goes on where this one was killed.
"""

import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from azkube.api import labels
from azkube.api.base import Json, Object
from azkube.api.cluster import Cluster
from azkube.api.drain_rule import MachineDrainRule
from azkube.api.errors import TransientError, UserError
from azkube.api.kubernetes import Secret
from azkube.api.machine_pool import MachinePool
from azkube.runtime.controller import Context, Waiting
from azkube.workload.client import Workload, Workloads
from azkube.workload.drain import NodeDrain
from azkube.workload.drain_rules import rules_for

_DRAINING = "azkube.io/draining"
_CORDONED = "azkube.io/cordoned"
"""On a Node that azkube cordoned, so that it never lifts a person's cordon."""
_POOL_LABEL = "kubernetes.azure.com/agentpool"
_API = "api"

_Waits = dict[str, float]
"""When each of a pool's present waits began, in seconds since the epoch."""


def is_drained_first(owner: MachinePool | None) -> bool:
    return not _has(owner, labels.EXCLUDE_DRAINING)


async def drain_pools(
    obj: Object,
    cluster: Cluster,
    ctx: Context,
    workloads: Workloads,
    *,
    going: Collection[str],
    staying: Collection[str] = (),
) -> Waiting | None:
    """None once the AKS pools named in `going` may be deleted. `obj` is a MachinePool's provider.

    A pool in `staying` whose drain had begun is uncordoned. Any other earlier drain is forgotten.
    """
    owner = ctx.objects.owner_of(obj, MachinePool)
    drain, before = _Drain(obj, owner, cluster, ctx, workloads), _recorded(obj)
    lifted = sorted(before.keys() & set(staying))
    if not going or not is_drained_first(owner):
        for name in lifted:
            await drain.call_off(name)
        _record(obj, {})
        return None
    record = {name: before.get(name, {}) for name in sorted([*going, *lifted])}
    _record(obj, record)
    if record.keys() - before.keys():
        await ctx.objects.save(obj)  # Before any cordon, which an undone edit must lift.
    waiting = None
    for name in sorted(going):
        waiting = waiting or await drain.pool(name, record[name], lifted)
    if not waiting:
        for name in lifted:
            await drain.call_off(name)
    _record(obj, {name: record[name] for name in (*going, *lifted)})
    return waiting


@dataclass(frozen=True)
class _Drain:
    obj: Object
    owner: MachinePool | None
    cluster: Cluster
    ctx: Context
    workloads: Workloads

    async def pool(self, name: str, waits: _Waits, lifted: list[str]) -> Waiting | None:
        """The pods need somewhere to go, so first each of `lifted` is uncordoned and struck off."""
        try:
            while lifted:
                await self._uncordon(lifted[-1])
                lifted.pop()
            message = await self._empty(name, waits)
        except (TransientError, UserError) as error:
            problem = f"pool {name} cannot be drained: {_words(error)}"
            if self._is_over(waits, _API, self._limits()[0]):
                self.ctx.notify(self.obj, f"{problem}; its drain timeout has passed")
                return None
            message = (
                f"{problem}; run azkube where it can reach the cluster's API, or annotate the "
                f"MachinePool with {labels.EXCLUDE_DRAINING} to delete the pool undrained"
            )
        else:
            waits.pop(_API, None)
        return Waiting("DrainingNode", message, self.ctx.timing.poll) if message else None

    async def call_off(self, name: str) -> None:
        try:
            await self._uncordon(name)
        except (TransientError, UserError) as error:
            problem = f"pool {name} stays, and may still be cordoned: {_words(error)}"
            self.ctx.notify(self.obj, f"{problem}; run `kubectl uncordon -l {_POOL_LABEL}={name}`")

    async def _uncordon(self, name: str) -> None:
        workload = self._connect()
        for node in await workload.list("v1", "Node", labels={_POOL_LABEL: name}):
            if _CORDONED in (node["metadata"].get("annotations") or {}):
                await _cordon(workload, node, on=False)

    async def _empty(self, name: str, waits: _Waits) -> str | None:
        workload, selector = self._connect(), {_POOL_LABEL: name}
        # First all of them, or pods would move to a node that is next to go.
        nodes = [
            node if _is_cordoned(node) else await _cordon(workload, node, on=True)
            for node in await workload.list("v1", "Node", labels=selector)
        ]
        rules = rules_for(
            self.owner.spec.template.metadata.labels if self.owner else {},
            self.cluster,
            self.ctx.objects.list(MachineDrainRule, self.cluster.namespace),
        )
        for node in sorted(nodes, key=lambda node: str(node["metadata"]["name"])):
            drain = NodeDrain(workload, node, rules)
            if obstacles := await self._obstacles(drain, waits):
                return f"draining Node {drain.name} of pool {name}: {'; '.join(obstacles)}"
        if not all(map(_is_cordoned, await workload.list("v1", "Node", labels=selector))):
            return f"draining pool {name}: another Node has joined it"
        return None

    async def _obstacles(self, drain: NodeDrain, waits: _Waits) -> list[str]:
        for_pods, for_volumes = self._limits()
        pods = await drain.evict(self.ctx.clock.now())
        if self._holds_up(pods, waits, f"pods/{drain.name}", for_pods):
            return pods
        if _has(self.owner, labels.EXCLUDE_VOLUME_WAIT):
            return []
        volumes = await drain.attached_volumes()
        is_held = self._holds_up(volumes, waits, f"volumes/{drain.name}", for_volumes)
        return volumes if is_held else []

    def _holds_up(self, obstacles: list[str], waits: _Waits, key: str, limit: int | None) -> bool:
        if not obstacles:
            waits.pop(key, None)
        elif self._is_over(waits, key, limit):
            told = f"gave up after {limit} s on Node {key.partition('/')[2]}"
            self.ctx.notify(self.obj, f"{told}: {'; '.join(obstacles)}")
            return False
        return bool(obstacles)

    def _is_over(self, waits: _Waits, key: str, limit: int | None) -> bool:
        """A limit of 0 is none, as in Cluster API."""
        now = self.ctx.clock.now().timestamp()
        since = waits.setdefault(key, now)
        return bool(limit and now - since >= limit)

    def _limits(self) -> tuple[int | None, int | None]:
        if self.owner is None:
            return None, None
        limits = self.owner.spec.template.spec.deletion
        return limits.node_drain_timeout_seconds, limits.node_volume_detach_timeout_seconds

    def _connect(self) -> Workload:
        name = labels.secret_name(self.cluster.name, "kubeconfig")
        secret = self.ctx.objects.peek(Secret, self.cluster.namespace, name)
        if not (kubeconfig := secret.text("value") if secret else None):
            raise TransientError(f"there is no kubeconfig in the Secret {name}")
        return self.workloads.connect(kubeconfig)


def _has(owner: MachinePool | None, annotation: str) -> bool:
    return owner is not None and any(
        annotation in each.annotations for each in (owner.metadata, owner.spec.template.metadata)
    )


def _is_cordoned(node: Json) -> bool:
    return bool(node.get("spec", {}).get("unschedulable"))


async def _cordon(workload: Workload, node: Json, *, on: bool) -> Json:
    patch = {
        "metadata": {"annotations": {_CORDONED: "true" if on else None}},
        "spec": {"unschedulable": on or None},
    }
    return await workload.patch("v1", "Node", node["metadata"]["name"], patch)


def _recorded(obj: Object) -> dict[str, _Waits]:
    with suppress(ValueError, TypeError, AttributeError):
        found = json.loads(obj.metadata.annotations.get(_DRAINING, "{}"))
        return {name: {k: float(v) for k, v in waits.items()} for name, waits in found.items()}
    return {}


def _record(obj: Object, record: dict[str, _Waits]) -> None:
    if record:
        obj.metadata.annotations[_DRAINING] = json.dumps(record, sort_keys=True)
    else:
        obj.metadata.annotations.pop(_DRAINING, None)


def _words(error: TransientError | UserError) -> str:
    return f"{error.what}: {error.cause}" if isinstance(error, UserError) else str(error)
