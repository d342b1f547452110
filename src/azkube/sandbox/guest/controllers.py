"""Stands in for a cluster's controller managers. It runs after a change, and never polls."""

import asyncio
import logging
import time
from collections.abc import Callable

from azkube.sandbox.guest import addons, cloud_provider, kubelet, pods
from azkube.sandbox.guest.cloud import Json
from azkube.sandbox.guest.cluster import Cluster
from azkube.sandbox.guest.instance import Instance
from azkube.sandbox.guest.kube import kinds
from azkube.sandbox.guest.kube.eviction import budget_status
from azkube.sandbox.guest.kube.status import ApiError
from azkube.sandbox.guest.kube.store import Store
from azkube.sandbox.guest.kube.values import condition, is_deleting, set_condition

# Seconds on Azure: until a silent kubelet is missed, and between starts of a failing pod.
_NODE_GRACE = 50
_CRASH_BACK_OFF = 300

_PRESSURES = {
    "MemoryPressure": "KubeletHasSufficientMemory",
    "DiskPressure": "KubeletHasNoDiskPressure",
    "PIDPressure": "KubeletHasSufficientPID",
}
_NO_CNI = (
    "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady "
    "message:Network plugin returns error: cni plugin not initialized"
)
_NOT_READY, _UNREACHABLE, _UNSCHEDULABLE = (
    f"node.kubernetes.io/{name}" for name in ("not-ready", "unreachable", "unschedulable")
)


class Controllers:
    def __init__(self, cluster: Cluster, save: Callable[[Instance], None]) -> None:
        self.lacks_access = False
        self._cluster = cluster
        self._store = cluster.store
        self._save = save
        self._next: asyncio.TimerHandle | None = None
        self._store.listeners.append(lambda change: self.wake())

    def wake(self, delay: float = 0) -> None:
        loop = asyncio.get_running_loop()
        # A pass reads the whole cluster, so a large one lets changes gather first.
        delay = max(delay, len(self._cluster.machines) // 50 * 0.1)
        if self._next is None or self._next.when() > loop.time() + delay:
            self.stop()
            self._next = loop.call_later(delay, self._run)

    def stop(self) -> None:
        if self._next:
            self._next.cancel()
            self._next = None

    def _run(self) -> None:
        self._next = None
        try:
            if self._cluster.is_serving:
                self._make_pass()
        except ApiError as error:
            if not self._cluster.plane:
                raise
            logging.warning("the controllers of %s will try again: %s", self._cluster.group, error)
            self.wake(1)

    def _make_pass(self) -> None:
        store = self._store
        installed = addons.installed(store)
        has_cni = bool(installed & addons.CNI or self._cluster.managed.get("cni"))
        for node in store.all(kinds.NODE):
            is_windows = node["metadata"].get("labels", {}).get("kubernetes.io/os") == "windows"
            needs_own = is_windows and not self._cluster.managed
            self._observe(node, has_cni=addons.has_windows_cni(store) if needs_own else has_cni)
        self.lacks_access = False
        if installed & addons.CLOUD_PROVIDER:
            self._run_cloud_provider()
        pods.run_kubelets(self._cluster, has_cni=has_cni)
        self._mirror_static_pods()
        if not self._cluster.plane:
            _stand_in_for_controller_manager(store)
        pods.schedule(store)

    def _observe(self, node: Json, *, has_cni: bool) -> None:
        name = node["metadata"]["name"]
        machine = self._cluster.machines.get(name)
        with self._store.editing(kinds.NODE, node) as edited:
            if machine and machine.running:
                _report_health(edited, has_cni=has_cni)
            elif name in self._cluster.silent_since:
                missed = self._cluster.silent_since[name] + self._cluster.cloud.scaled(_NODE_GRACE)
                if missed > time.time():
                    self.wake(missed - time.time())
                else:
                    _report_silence(edited)
            _taint_by_condition(edited)

    def _run_cloud_provider(self) -> None:
        machines = self._cluster.machines
        new, gone = [], []
        for node in self._store.all(kinds.NODE):
            taints = {taint["key"] for taint in node["spec"].get("taints", ())}
            if node["metadata"]["name"] in machines:
                if kubelet.UNINITIALIZED in taints:
                    new.append(node)
            elif condition(node, "Ready").get("status") == "Unknown" and not is_deleting(node):
                gone.append(node)
        if not (new or gone):
            return
        if not any(map(self._signs_in, self._cluster.control_plane)):
            self.lacks_access = True
            self.wake(max(self._cluster.cloud.scaled(_CRASH_BACK_OFF), 1))
            return
        for node in new:
            with self._store.editing(kinds.NODE, node) as edited:
                machine = machines[node["metadata"]["name"]]
                cloud_provider.initialize(self._cluster.cloud, edited, machine)
        for node in gone:
            self._store.delete(kinds.NODE, node)

    def _signs_in(self, machine: Instance) -> bool:
        if not machine.running:
            return False
        problem = cloud_provider.obstacle(self._cluster.cloud, machine)
        line = f"cloud-controller-manager: {problem or 'signed in to Azure'}"
        if not machine.log[-1].endswith(line):
            machine.say(line)
            self._save(machine)
        return problem is None

    def _mirror_static_pods(self) -> None:
        """A kubelet puts back the mirror of a static pod that someone deleted."""
        for machine in self._cluster.control_plane:
            name = machine.node_name
            if machine.running and self._store.find(kinds.NODE, name):
                kubelet.mirror_static_pods(self._cluster, machine)


def _stand_in_for_controller_manager(store: Store) -> None:
    _collect_garbage(store)
    pods.run_workloads(store)
    for budget in store.all(kinds.BUDGET):
        with store.editing(kinds.BUDGET, budget) as edited:
            edited["status"] = budget_status(store, budget)


def _report_health(node: Json, *, has_cni: bool) -> None:
    for kind, reason in _PRESSURES.items():
        # A pressure that someone has set by hand stays, so that its effects can be rehearsed.
        if condition(node, kind).get("status") != "True":
            set_condition(node, kind, "False", reason)
    if has_cni:
        set_condition(node, "Ready", "True", "KubeletReady", "kubelet is posting ready status")
    else:
        set_condition(node, "Ready", "False", "KubeletNotReady", _NO_CNI)


def _report_silence(node: Json) -> None:
    message = "Kubelet stopped posting node status."
    for kind in (*_PRESSURES, "Ready"):
        set_condition(node, kind, "Unknown", "NodeStatusUnknown", message)


def _taint_by_condition(node: Json) -> None:
    ready = condition(node, "Ready").get("status")
    applies = {
        _NOT_READY: ready in (None, "False"),
        _UNREACHABLE: ready == "Unknown",
        _UNSCHEDULABLE: node["spec"].get("unschedulable"),
    }
    taints = [taint for taint in node["spec"].pop("taints", ()) if taint["key"] not in applies]
    taints += [{"key": key, "effect": "NoSchedule"} for key, wanted in applies.items() if wanted]
    if taints:
        node["spec"]["taints"] = taints


def _collect_garbage(store: Store) -> None:
    """Delete what has lost its owners, its namespace or its definition; then those two."""
    served = {kind.resource: kind for kind in store.served_kinds()}
    objects = [(kind, obj) for kind in served.values() for obj in store.all(kind)]
    uids = {obj["metadata"]["uid"] for _, obj in objects}
    containers = [each for each in objects if each[0] in (kinds.NAMESPACE, kinds.CRD)]
    closing = {obj["metadata"]["name"] for _, obj in containers if is_deleting(obj)}
    occupied = set()
    for kind, obj in objects:
        homes = {obj["metadata"].get("namespace"), kind.resource if kind.group else None}
        occupied |= homes
        owners = {owner["uid"] for owner in obj["metadata"].get("ownerReferences", ())}
        if not is_deleting(obj) and (homes & closing or (owners and not owners & uids)):
            store.delete(kind, obj)
    for kind, obj in containers:
        if obj["metadata"]["name"] in closing - occupied:
            store.delete(kind, obj, graceful=False)
