"""How a cluster stands: its objects arranged by owner, each with what it waits for."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum

from azkube.api.conditions import has_failed
from azkube.api.paths import dig
from azkube.operations.state import condition, is_deleting
from azkube.store.protocol import Json, Key

_ORDER = (
    "AzureCluster",
    "AzureManagedCluster",
    "AzureManagedControlPlane",
    "AzureASOManagedCluster",
    "AzureASOManagedControlPlane",
    "KubeadmControlPlane",
    "MachineDeployment",
    "MachinePool",
)


class State(StrEnum):
    READY = "Ready"
    WAITING = "Waiting"
    DELETING = "Deleting"
    FAILED = "Failed"


@dataclass(frozen=True)
class Branch:
    key: Key
    state: State
    reason: str
    message: str
    since: str | None
    children: tuple["Branch", ...]

    @property
    def ref(self) -> str:
        return str(self.key)

    @property
    def is_detail(self) -> bool:
        """Whether it is worth a person's attention only while something is amiss."""
        return self.key.kind == "KubeadmConfig" or self.key.kind.endswith("Template")

    @property
    def holds_its_children(self) -> bool:
        """A Machine at a drain, a volume or a hook: there it is the parts that wait for it."""
        is_leaving = self.key.kind == "Machine" and self.state is State.DELETING
        return is_leaving and self.reason not in ("Deleting", "Pending")

    def awaited(self) -> Iterator["Branch"]:
        """Where the waiting ends. An object that waits for its children says less than they do."""
        is_last = self.holds_its_children or all(c.state is State.READY for c in self.children)
        if self.state is not State.READY and is_last:
            yield self
        for child in () if self.holds_its_children else self.children:
            yield from child.awaited()

    def walk(self) -> Iterator["Branch"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def essentials(self) -> "Branch":
        kept = (c for c in self.children if not (c.is_detail and c.state is State.READY))
        return replace(self, children=tuple(child.essentials() for child in kept))


def cluster_tree(cluster: Json, members: Iterable[Json]) -> Branch:
    members = list(members)
    shown = [body for body in members if body is not cluster and readiness(body)]
    uids = {body["metadata"]["uid"] for body in shown}
    # Upstream puts a MachineSet, which has no verdict, between a deployment and its Machines.
    sets = {b["metadata"]["uid"]: _owners(b) for b in members if b["kind"] == "MachineSet"}
    children = defaultdict(list)
    for body in sorted(shown, key=_position):
        owners = (uid for owner in _owners(body) for uid in (owner, *sets.get(owner, ())))
        parent = next((uid for uid in owners if uid in uids), cluster["metadata"]["uid"])
        children[parent].append(body)

    def grow(body: Json) -> Branch:
        ready, state = readiness(body), state_of(body)
        below = tuple(map(grow, children[body["metadata"]["uid"]]))
        # To upstream a cluster or group stays available while its parts are being changed.
        is_changing = any(each.state is not State.READY for each in below if not each.is_detail)
        if state is State.READY and is_changing and not condition(body, "Ready"):
            state = State.WAITING
        if ready.get("status") == "True" and state is not State.READY:
            ready = {}  # It speaks of the object as it was before an edit or a delete.
        return Branch(
            key=Key.of(body),
            state=state,
            reason=ready.get("reason", "Pending"),
            message=ready.get("message", ""),
            since=ready.get("lastTransitionTime"),
            children=below,
        )

    return grow(cluster)


def _owners(body: Json) -> list[str]:
    return [ref.get("uid") for ref in body["metadata"].get("ownerReferences", [])]


def readiness(body: Json) -> Json:
    """The condition that sums an object up. Empty while it has none."""
    # Upstream's controllers give a Cluster, a control plane and a deployment only the latter.
    return condition(body, "Ready") or condition(body, "Available") or _counted(body)


def _counted(body: Json) -> Json:
    """For a MachinePool of upstream's, which has a phase and counts, but neither condition."""
    status = body.get("status", {})
    if body["kind"] != "MachinePool" or "phase" not in status:
        return {}
    wanted, ready = dig(body, "spec", "replicas") or 0, status.get("readyReplicas", 0)
    is_ready = status["phase"] == "Running" and wanted == ready == status.get("replicas", 0)
    return {
        "status": str(is_ready),
        "reason": status["phase"],
        "message": "" if is_ready else f"{ready} ready, {wanted} wanted",
        "observedGeneration": status.get("observedGeneration"),
    }


def state_of(body: Json) -> State:
    ready = readiness(body)
    generation = body["metadata"]["generation"]
    is_current = ready.get("observedGeneration", generation) == generation
    if has_failed(body.get("status", {})):
        return State.FAILED
    if is_deleting(body):
        return State.DELETING
    return State.READY if ready.get("status") == "True" and is_current else State.WAITING


def _position(body: Json) -> tuple[int, Key]:
    return (*_ORDER, body["kind"]).index(body["kind"]), Key.of(body)
