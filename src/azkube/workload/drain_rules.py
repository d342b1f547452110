"""What a drain does with each pod of a Node: evict it, wait for it or leave it. Pure."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from azkube.api.base import Json
from azkube.api.cluster import Cluster
from azkube.api.drain_rule import Drain, MachineDrainRule
from azkube.api.labels import LabelSelector

UNREACHABLE_GRACE_SECONDS = 1
"""No kubelet will confirm that a pod on an unreachable Node has ended."""

_DRAIN_LABEL = "cluster.x-k8s.io/drain"
_MIRROR = "kubernetes.io/config.mirror"


@dataclass(frozen=True)
class Pod:
    body: Json

    @property
    def name(self) -> str:
        return str(self.body["metadata"]["name"])

    @property
    def namespace(self) -> str:
        return str(self.body["metadata"]["namespace"])

    @property
    def labels(self) -> Mapping[str, str]:
        return self.body["metadata"].get("labels") or {}

    @property
    def has_completed(self) -> bool:
        return self.body.get("status", {}).get("phase") in ("Succeeded", "Failed")

    @property
    def deleted_at(self) -> datetime | None:
        moment = self.body["metadata"].get("deletionTimestamp")
        return datetime.fromisoformat(moment) if moment else None

    @property
    def daemon_set(self) -> tuple[str, str] | None:
        for owner in self.body["metadata"].get("ownerReferences") or []:
            if owner.get("controller") and owner["kind"] == "DaemonSet":
                return self.namespace, owner["name"]
        return None

    @property
    def claims(self) -> set[tuple[str, str]]:
        names = set()
        for volume in self.body.get("spec", {}).get("volumes") or []:
            if claim := volume.get("persistentVolumeClaim"):
                names.add(claim["claimName"])
            elif volume.get("ephemeral"):
                names.add(f"{self.name}-{volume['name']}")
        return {(self.namespace, name) for name in names}

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


@dataclass(frozen=True)
class Policy:
    rules: Sequence[MachineDrainRule]
    """Those that select the Machine, in order of name."""
    namespace_labels: Mapping[str, Mapping[str, str]]
    daemon_sets: Collection[tuple[str, str]]

    def for_pod(self, pod: Pod) -> Drain:
        is_mirror = _MIRROR in (pod.body["metadata"].get("annotations") or {})
        if is_mirror or (pod.daemon_set in self.daemon_sets and not pod.has_completed):
            return Drain(behavior="Skip")
        match pod.labels.get(_DRAIN_LABEL, "").lower():
            case "skip":
                return Drain(behavior="Skip")
            case "wait-completed" | "waitcompleted":
                return Drain(behavior="WaitCompleted")
        around = self.namespace_labels.get(pod.namespace, {})
        for rule in self.rules:
            if not rule.spec.pods or any(
                _selects(each.selector, pod.labels) and _selects(each.namespace_selector, around)
                for each in rule.spec.pods
            ):
                return rule.spec.drain
        return Drain(behavior="Drain")


@dataclass(frozen=True)
class Batch:
    """The pods that must be gone before any other is touched."""

    to_evict: list[Pod]
    terminating: list[Pod]
    to_complete: list[Pod]


def rules_for(
    machine_labels: Mapping[str, str], cluster: Cluster, rules: Iterable[MachineDrainRule]
) -> list[MachineDrainRule]:
    return [
        rule
        for rule in sorted(rules, key=lambda rule: rule.name)
        if not rule.spec.machines
        or any(
            _selects(each.selector, machine_labels)
            and _selects(each.cluster_selector, cluster.metadata.labels)
            for each in rule.spec.machines
        )
    ]


def next_batch(
    pods: Iterable[Pod], policy: Policy, now: datetime, *, unreachable: bool
) -> Batch | None:
    """None once the Node is drained."""
    given_up = now - timedelta(seconds=UNREACHABLE_GRACE_SECONDS)
    left: list[tuple[Pod, Drain]] = []
    for pod in pods:
        drain = policy.for_pod(pod)
        is_over = drain.behavior == "WaitCompleted" and pod.has_completed
        is_lost = unreachable and pod.deleted_at is not None and pod.deleted_at < given_up
        if not (drain.behavior == "Skip" or is_over or is_lost):
            left.append((pod, drain))
    if not left:
        return None
    first = min(drain.order or 0 for _, drain in left)
    due = [(pod, drain.behavior) for pod, drain in left if (drain.order or 0) == first]
    return Batch(
        to_evict=[pod for pod, how in due if how == "Drain" and not pod.deleted_at],
        terminating=[pod for pod, how in due if how == "Drain" and pod.deleted_at],
        to_complete=[pod for pod, how in due if how == "WaitCompleted"],
    )


def _selects(selector: LabelSelector | None, labels: Mapping[str, str]) -> bool:
    return selector is None or selector.matches(labels)
