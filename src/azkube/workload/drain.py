"""Emptying a Node of pods, then of volumes. Each step says what is still in the way."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from azkube.api.base import Json
from azkube.api.drain_rule import MachineDrainRule
from azkube.api.errors import TransientError
from azkube.workload.client import Workload
from azkube.workload.drain_rules import UNREACHABLE_GRACE_SECONDS, Pod, Policy, next_batch
from azkube.workload.errors import Refused

_MOST_NAMED = 3


@dataclass(frozen=True)
class NodeDrain:
    workload: Workload
    node: Json
    rules: Sequence[MachineDrainRule]

    @property
    def name(self) -> str:
        return str(self.node["metadata"]["name"])

    @property
    def is_unreachable(self) -> bool:
        conditions = self.node.get("status", {}).get("conditions") or []
        return any((each["type"], each["status"]) == ("Ready", "Unknown") for each in conditions)

    async def evict(self, now: datetime) -> list[str]:
        """Cordon, and evict the pods whose turn it is. Returns nothing once all are gone."""
        if not self.node.get("spec", {}).get("unschedulable"):
            await self.workload.patch("v1", "Node", self.name, {"spec": {"unschedulable": True}})
        pods = await self._pods()
        batch = next_batch(pods, await self._policy(pods), now, unreachable=self.is_unreachable)
        if batch is None:
            return []
        answers = await asyncio.gather(*map(self._evict, batch.to_evict))
        asked = list(zip(batch.to_evict, answers, strict=True))
        ending = [*batch.terminating, *(pod for pod, refusal in asked if not refusal)]
        return _few(
            [f"pod {pod} cannot be evicted: {refusal}" for pod, refusal in asked if refusal]
            + [f"pod {pod} has yet to complete" for pod in batch.to_complete]
            + [f"pod {pod} is terminating" for pod in ending]
        )

    async def attached_volumes(self) -> list[str]:
        """But for those of pods that stay to the end."""
        if self.is_unreachable:
            return []
        attachments = await self.workload.list("storage.k8s.io/v1", "VolumeAttachment")
        attached = {each["name"] for each in self.node["status"].get("volumesAttached") or []} | {
            each["spec"]["source"].get("persistentVolumeName") or each["metadata"]["name"]
            for each in attachments
            if each["spec"]["nodeName"] == self.name and each.get("status", {}).get("attached")
        }
        if not attached:
            return []
        pods = await self._pods()
        policy = await self._policy(pods)
        kept = {c for pod in pods if policy.for_pod(pod).behavior == "Skip" for c in pod.claims}
        for volume in await self.workload.list("v1", "PersistentVolume"):
            csi, claim = volume["spec"].get("csi", {}), volume["spec"].get("claimRef", {})
            name = volume["metadata"]["name"]
            names = {name, f"kubernetes.io/csi/{csi.get('driver')}^{csi.get('volumeHandle')}"}
            if attached & names:
                attached -= names
                if (claim.get("namespace"), claim.get("name")) not in kept:
                    attached.add(name)
        return _few([f"volume {name} is still attached" for name in sorted(attached)])

    async def _pods(self) -> list[Pod]:
        found = await self.workload.list("v1", "Pod", fields={"spec.nodeName": self.name})
        return [Pod(body) for body in found]

    async def _policy(self, pods: list[Pod]) -> Policy:
        daemon_sets: list[Json] = []
        namespaces: list[Json] = []
        if any(pod.daemon_set for pod in pods):
            daemon_sets = await self.workload.list("apps/v1", "DaemonSet")
        if any(each.namespace_selector for rule in self.rules for each in rule.spec.pods):
            namespaces = await self.workload.list("v1", "Namespace")
        return Policy(
            self.rules,
            {each["metadata"]["name"]: each["metadata"].get("labels") or {} for each in namespaces},
            {(each["metadata"]["namespace"], each["metadata"]["name"]) for each in daemon_sets},
        )

    async def _evict(self, pod: Pod) -> str | None:
        """Why the pod stays, if it does. One pod's refusal must not hold up the others."""
        grace = UNREACHABLE_GRACE_SECONDS if self.is_unreachable else None
        try:
            return await self.workload.evict(pod.name, pod.namespace, grace)
        except TransientError as error:
            return str(error)
        except Refused as error:
            return error.cause


def _few(obstacles: list[str]) -> list[str]:
    more = len(obstacles) - _MOST_NAMED
    return obstacles[:_MOST_NAMED] + ([f"and {more} more"] if more > 0 else [])
