"""Disruption budgets, and the evictions that they allow."""

import math

from azkube.sandbox.guest.cloud import Json
from azkube.sandbox.guest.kube import kinds
from azkube.sandbox.guest.kube.selectors import matches
from azkube.sandbox.guest.kube.status import ApiError
from azkube.sandbox.guest.kube.store import Store
from azkube.sandbox.guest.kube.values import is_deleting, is_ready
from azkube.sandbox.nested import dig


def budget_status(store: Store, budget: Json) -> Json:
    spec = budget["spec"]
    namespace = budget["metadata"]["namespace"]
    pods = [pod for pod in store.all(kinds.POD, namespace) if _covers(budget, pod)]
    expected = _expected(store, namespace, pods)
    healthy = sum(is_ready(pod) and not is_deleting(pod) for pod in pods)
    if spec.get("maxUnavailable") is not None:
        desired = max(expected - _amount(spec["maxUnavailable"], expected), 0)
    else:
        desired = _amount(spec.get("minAvailable") or 0, expected)
    return {
        "observedGeneration": budget["metadata"]["generation"],
        "expectedPods": expected,
        "currentHealthy": healthy,
        "desiredHealthy": desired,
        "disruptionsAllowed": max(healthy - desired, 0),
    }


def check_eviction(store: Store, pod: Json) -> None:
    """Raise unless the pod's budget can spare it."""
    if is_deleting(pod) or dig(pod, "status", "phase") != "Running":
        return
    budgets = store.all(kinds.BUDGET, pod["metadata"]["namespace"])
    budgets = [budget for budget in budgets if _covers(budget, pod)]
    if len(budgets) > 1:
        raise ApiError(
            500,
            "This pod has more than one PodDisruptionBudget, "
            "which the eviction subresource does not support.",
        )
    for budget in budgets:
        status = budget_status(store, budget)
        healthy, desired = status["currentHealthy"], status["desiredHealthy"]
        if is_ready(pod):
            allowed = healthy > desired
        else:
            policy = budget["spec"].get("unhealthyPodEvictionPolicy")
            allowed = healthy >= desired or policy == "AlwaysAllow"
        if not allowed:
            cause = (
                f"The disruption budget {budget['metadata']['name']} needs {desired} "
                f"healthy pods and has {healthy} currently"
            )
            raise ApiError(
                429,
                "Cannot evict pod as it would violate the pod's disruption budget.",
                details={"causes": [{"reason": "DisruptionBudget", "message": cause}]},
            )


def _covers(budget: Json, pod: Json) -> bool:
    return matches(budget["spec"].get("selector"), pod["metadata"].get("labels"))


def _expected(store: Store, namespace: str, pods: list[Json]) -> int:
    """A Deployment's pods count as many as it asks for, however many there are."""
    replicas = {
        each["metadata"]["uid"]: each["spec"]["replicas"]
        for each in store.all(kinds.DEPLOYMENT, namespace)
    }
    owners = [(pod["metadata"].get("ownerReferences") or [{}])[0].get("uid") for pod in pods]
    others = sum(owner not in replicas for owner in owners)
    return others + sum(count for uid, count in replicas.items() if uid in owners)


def _amount(value: int | str, total: int) -> int:
    text = str(value)
    return math.ceil(int(text[:-1]) * total / 100) if text.endswith("%") else int(text)
