"""Noticing that a cluster can get no further until the person installs an add-on."""

import time

from azkube.api.errors import TransientError
from azkube.api.kubernetes import Secret
from azkube.api.labels import secret_name
from azkube.api.paths import dig
from azkube.core.addon_detection import Brought
from azkube.operations.addon_health import look
from azkube.operations.addons import control_plane_of
from azkube.operations.session import Session
from azkube.operations.tree import Branch, State
from azkube.store.protocol import Key
from azkube.workload.client import Workload
from azkube.workload.cni import installed_cni
from azkube.workload.pod_troubles import UNSCHEDULABLE

CLOUD_PROVIDER = "cloud-provider-azure"
CNI = "a CNI, such as Calico or Cilium"
_OUR_WORK = (
    "AzureCluster",
    "AzureMachine",
    "AzureMachinePoolMachine",
    "ClusterResourceSetBinding",
    "HelmChartProxy",
    "HelmReleaseProxy",
)


class Stall:
    """Watches one cluster."""

    def __init__(self, session: Session, cluster: Key) -> None:
        self._session = session
        self._cluster = cluster
        self._not_coming = self._not_in_state()
        self._quiet = max(2 * session.target.timing().poll, 0.5)
        self._seen: Branch | None = None
        self._since = 0.0
        self._missing: list[str] = []
        self._asked = time.monotonic()
        self._was_built = False
        self._told: set[tuple[str, ...]] = set()

    async def tell_of_addons(self, tree: Branch) -> None:
        """While the cluster is not Ready: pods that cannot start, and Nodes that wait for them."""
        bodies = self._session.bodies
        cluster = bodies.get(self._cluster)
        has_started = dig(cluster, "status", "initialization", "controlPlaneInitialized")
        if tree.state is State.READY or not has_started:
            self._asked = time.monotonic()
        if time.monotonic() - self._asked <= 2 * self._quiet:
            return
        found = await look(self._cluster, dict(bodies), self._session.workloads)
        self._asked = time.monotonic()
        # A pod has nowhere to go while its machines are being built, and for a moment after.
        is_settled, self._was_built = self._was_built, _is_our_work_done(tree)
        is_settled &= self._was_built
        pods = [each for each in found.pods if is_settled or each.reason != UNSCHEDULABLE]
        news: dict[tuple[str, ...], object] = {(p.addon, p.reason, p.image): p for p in pods}
        news |= {(each.need,): each for each in found.waiting if pods or not each.source}
        for key in [key for key in news if key not in self._told]:
            self._told.add(key)
            self._session.audience.note(f"cluster {self._cluster.name}: {news[key]}")

    async def missing_addons(self, tree: Branch) -> list[str]:
        """Empty until azkube's own work is done and all is quiet."""
        if tree != self._seen or tree.state is State.READY:
            self._seen, self._since, self._missing = tree, time.monotonic(), []
        elif self._not_coming and time.monotonic() - self._since > self._quiet:
            self._since = time.monotonic()
            self._missing = await self._look(tree)
        return self._missing

    def _not_in_state(self) -> list[str]:
        bodies = self._session.bodies
        plane = control_plane_of(self._cluster, bodies)
        if plane is None:
            return []
        brought = Brought(bodies[self._cluster], plane, list(bodies.values()))
        sources = {CLOUD_PROVIDER: brought.cloud_provider(), CNI: brought.cni()}
        return [addon for addon, source in sources.items() if source is None]

    async def _look(self, tree: Branch) -> list[str]:
        namespace, name = self._cluster[1:]
        secret = self._session.objects.peek(Secret, namespace, secret_name(name, "kubeconfig"))
        kubeconfig = secret and secret.text("value")
        if not (kubeconfig and _is_our_work_done(tree)):
            return []
        machines = self._expected(tree)
        try:
            absent = await _absent(self._session.workloads.connect(kubeconfig), machines)
        except TransientError:
            return []
        return [addon for addon in self._not_coming if addon in absent]

    def _expected(self, tree: Branch) -> int:
        """How many Nodes there are to be. A pool's Machines appear only with its instances."""
        below = sum(map(self._expected, tree.children)) + (tree.key.kind == "Machine")
        if tree.key.kind == "MachinePool":
            return max(below, dig(self._session.bodies.get(tree.key, {}), "spec", "replicas") or 0)
        return below


def _is_our_work_done(tree: Branch) -> bool:
    return all(each.state is State.READY for each in tree.walk() if each.key.kind in _OUR_WORK)


async def _absent(workload: Workload, machines: int) -> list[str]:
    """What the person has not installed by hand either, once every machine has joined."""
    nodes = await workload.list("v1", "Node")
    if len(nodes) < max(machines, 1):
        return []
    present = {
        CLOUD_PROVIDER: any(dig(node, "spec", "providerID") for node in nodes),
        CNI: await installed_cni(workload),
    }
    return [addon for addon, is_there in present.items() if not is_there]
