"""Pods for DaemonSets and Deployments, a Node for each, and the status that a kubelet would give.

No container runs. A Deployment owns its pods directly, and replaces them all at once.
"""

import json
import zlib
from collections import Counter

from azkube.sandbox.guest.cloud import Json
from azkube.sandbox.guest.cluster import Cluster
from azkube.sandbox.guest.kube import kinds
from azkube.sandbox.guest.kube.selectors import matches
from azkube.sandbox.guest.kube.store import Store
from azkube.sandbox.guest.kube.values import (
    condition,
    is_deleting,
    is_ready,
    owner_reference,
    set_condition,
)
from azkube.sandbox.nested import dig

_HASH = "pod-template-hash"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_MOST_REPLICAS = 1000
_NO_NODE = "no node matches the pod's selector and has only taints that it tolerates"
_DAEMON_TOLERATIONS = [
    {"key": f"node.kubernetes.io/{name}", "operator": "Exists"}
    for name in ("unschedulable", "unreachable")
] + [{"key": "node.kubernetes.io/not-ready", "operator": "Exists", "effect": "NoExecute"}]


def run_workloads(store: Store) -> None:
    owned: dict[str, list[Json]] = {}
    for pod in store.all(kinds.POD):
        for owner in pod["metadata"].get("ownerReferences", ()):
            if not is_deleting(pod):
                owned.setdefault(owner["uid"], []).append(pod)
    for kind, run in ((kinds.DAEMON_SET, _run_daemon_set), (kinds.DEPLOYMENT, _run_deployment)):
        for workload in store.all(kind):
            namespace = store.find(kinds.NAMESPACE, workload["metadata"]["namespace"])
            if namespace and not is_deleting(namespace) and not is_deleting(workload):
                run(store, workload, owned.get(workload["metadata"]["uid"], []))


def _run_daemon_set(store: Store, daemon_set: Json, pods: list[Json]) -> None:
    spec = daemon_set["spec"]["template"]["spec"]
    spec = {**spec, "tolerations": [*spec.get("tolerations", ()), *_DAEMON_TOLERATIONS]}
    pods = _drop_outdated(store, daemon_set, pods)
    taken = {pod["spec"].get("nodeName") for pod in pods}
    for node in store.all(kinds.NODE):
        if node["metadata"]["name"] not in taken and _fits(spec, node):
            pods.append(_start(store, daemon_set, {**spec, "nodeName": node["metadata"]["name"]}))
    ready = sum(map(is_ready, pods))
    with store.editing(kinds.DAEMON_SET, daemon_set) as edited:
        edited["status"] = {
            "observedGeneration": daemon_set["metadata"]["generation"],
            "desiredNumberScheduled": len(pods),
            "currentNumberScheduled": len(pods),
            "updatedNumberScheduled": len(pods),
            "numberMisscheduled": 0,
            "numberReady": ready,
            "numberAvailable": ready,
        }


def _run_deployment(store: Store, deployment: Json, pods: list[Json]) -> None:
    wanted = max(0, min(deployment["spec"]["replicas"], _MOST_REPLICAS))
    pods = sorted(_drop_outdated(store, deployment, pods), key=is_ready, reverse=True)
    while len(pods) > wanted:
        store.delete(kinds.POD, pods.pop())
    spec = deployment["spec"]["template"]["spec"]
    # A pod that is pinned to an absent Node would be collected and made again without end.
    has_home = not spec.get("nodeName") or store.find(kinds.NODE, spec["nodeName"])
    while has_home and len(pods) < wanted:
        pods.append(_start(store, deployment, spec))
    ready = sum(map(is_ready, pods))
    with store.editing(kinds.DEPLOYMENT, deployment) as edited:
        edited.setdefault("status", {}).update(
            observedGeneration=deployment["metadata"]["generation"],
            replicas=len(pods),
            updatedReplicas=len(pods),
            readyReplicas=ready,
            availableReplicas=ready,
        )
        if ready == wanted:
            set_condition(edited, "Available", "True", "MinimumReplicasAvailable")
        else:
            set_condition(edited, "Available", "False", "MinimumReplicasUnavailable")


def _template_hash(workload: Json) -> str:
    return f"{zlib.crc32(json.dumps(workload['spec']['template'], sort_keys=True).encode()):08x}"


def _drop_outdated(store: Store, workload: Json, pods: list[Json]) -> list[Json]:
    wanted = _template_hash(workload)
    current = []
    for pod in pods:
        if dig(pod, "metadata", "labels", _HASH) == wanted:
            current.append(pod)
        else:
            store.delete(kinds.POD, pod)
    return current


def _start(store: Store, workload: Json, spec: Json) -> Json:
    revision = _template_hash(workload)
    infix = f"-{revision}" if workload["kind"] == "Deployment" else ""
    template = workload["spec"]["template"].get("metadata", {})
    metadata = {
        **template,
        "name": None,
        "generateName": f"{workload['metadata']['name'][:200]}{infix}-",
        "namespace": workload["metadata"]["namespace"],
        "labels": {**template.get("labels", {}), _HASH: revision},
        "ownerReferences": [owner_reference(workload)],
    }
    return store.create(kinds.POD, {"metadata": metadata, "spec": spec})


def schedule(store: Store) -> None:
    """Give each waiting pod the emptiest Node that it may run on."""
    pods = store.all(kinds.POD)
    load = Counter(pod["spec"].get("nodeName") for pod in pods)
    for pod in pods:
        if pod["spec"].get("nodeName"):
            continue
        nodes = [node for node in store.all(kinds.NODE) if _fits(pod["spec"], node)]
        if names := [node["metadata"]["name"] for node in nodes]:
            with store.editing(kinds.POD, pod) as edited:
                edited["spec"]["nodeName"] = min(names, key=lambda name: load[name])
            load[edited["spec"]["nodeName"]] += 1
        elif not condition(pod, "PodScheduled"):
            with store.editing(kinds.POD, pod) as edited:
                set_condition(edited, "PodScheduled", "False", "Unschedulable", _NO_NODE)


def _fits(spec: Json, node: Json) -> bool:
    selector = {"matchLabels": spec.get("nodeSelector")}
    if node["metadata"]["name"] not in (_pinned_to(spec) or [node["metadata"]["name"]]):
        return False
    return matches(selector, node["metadata"].get("labels")) and all(
        taint["effect"] == "PreferNoSchedule"
        or any(_tolerates(toleration, taint) for toleration in spec.get("tolerations", ()))
        for taint in node["spec"].get("taints", ())
    )


def _pinned_to(spec: Json) -> list[str]:
    """The real DaemonSet controller names a pod's Node in an affinity."""
    required = dig(spec, "affinity", "nodeAffinity", _REQUIRED, "nodeSelectorTerms") or ()
    fields = [field for term in required for field in dig(term, "matchFields") or ()]
    return [name for f in fields if dig(f, "operator") == "In" for name in dig(f, "values") or ()]


def _tolerates(toleration: Json, taint: Json) -> bool:
    any_value = toleration.get("operator") == "Exists"
    return (
        toleration.get("key") in (None, "", taint["key"])
        and toleration.get("effect") in (None, "", taint["effect"])
        and (any_value or toleration.get("value", "") == taint.get("value", ""))
    )


def run_kubelets(cluster: Cluster, *, has_cni: bool) -> None:
    store = cluster.store
    for pod in store.all(kinds.POD):
        name = pod["spec"].get("nodeName")
        if not name:
            continue
        node, machine = store.find(kinds.NODE, name), cluster.machines.get(name)
        alive = machine is not None and machine.running
        if node is None or (alive and is_deleting(pod)):
            store.delete(kinds.POD, pod, graceful=False)
        elif machine and alive and pod["status"].get("phase") not in ("Succeeded", "Failed"):
            started = has_cni or bool(pod["spec"].get("hostNetwork"))
            needs_etcd = dig(pod, "metadata", "labels", "tier") == "control-plane"
            broken = needs_etcd and cluster.outage(machine) is not None
            _report(store, pod, started=started, ready=started and not broken)
        elif is_ready(pod) and condition(node, "Ready").get("status") == "Unknown":
            with store.editing(kinds.POD, pod) as edited:
                set_condition(edited, "Ready", "False")


def _report(store: Store, pod: Json, *, started: bool, ready: bool) -> None:
    # A failure that someone has set by hand stays, so that its effects can be rehearsed.
    for status in pod["status"].get("containerStatuses") or ():
        if dig(status, "state", "waiting", "reason") not in (None, "ContainerCreating"):
            return
    state = {"running": {}} if started else {"waiting": {"reason": "ContainerCreating"}}
    shared = {"imageID": "", "ready": ready, "restartCount": 0, "state": state}
    containers = [
        {"name": container["name"], "image": container["image"], **shared}
        for container in pod["spec"]["containers"]
    ]
    if containers == pod["status"].get("containerStatuses") and is_ready(pod) == ready:
        return
    with store.editing(kinds.POD, pod) as edited:
        edited["status"].update(phase="Running" if started else "Pending")
        edited["status"]["containerStatuses"] = containers
        set_condition(edited, "PodScheduled", "True")
        set_condition(edited, "Ready", str(ready))
