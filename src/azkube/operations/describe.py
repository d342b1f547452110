"""`describe`: a cluster's main facts and its tree, from stored state alone."""

from collections.abc import Sequence
from dataclasses import dataclass

from azkube.api.paths import dig
from azkube.operations.redaction import redacted
from azkube.operations.state import find_cluster, is_paused
from azkube.operations.tree import Branch, cluster_tree
from azkube.operations.upkeep import needs_of
from azkube.runtime.cache import cluster_key
from azkube.store.home import Home
from azkube.store.protocol import Json, Key

_FACTS = (
    ("subscription", "AzureCluster", "spec.subscriptionID"),
    ("resourceGroup", "AzureCluster", "spec.resourceGroup"),
    ("location", "AzureCluster", "spec.location"),
    ("version", "KubeadmControlPlane", "spec.version"),
    ("subscription", "AzureManagedControlPlane", "spec.subscriptionID"),
    ("resourceGroup", "AzureManagedControlPlane", "spec.resourceGroupName"),
    ("location", "AzureManagedControlPlane", "spec.location"),
    ("version", "AzureManagedControlPlane", "status.version"),
    ("version", "AzureASOManagedControlPlane", "status.version"),
    ("endpoint", "Cluster", "spec.controlPlaneEndpoint.host"),
)
_WITH_ADDONS = ("KubeadmControlPlane", "HelmReleaseProxy", "ClusterResourceSetBinding")


@dataclass(frozen=True)
class RouteWarning:
    rule: str
    cause: str
    fix: str


@dataclass(frozen=True)
class PodTrouble:
    addon: str
    namespace: str
    pods: list[str]
    reason: str
    image: str
    message: str

    def __str__(self) -> str:
        more = f" and {len(self.pods) - 1} more" * (len(self.pods) > 1)
        where = f"{self.addon}: {self.reason} in pod {self.namespace}/{self.pods[0]}{more}"
        return f"{where}, image {self.image}" + f": {self.message}" * bool(self.message)


@dataclass(frozen=True)
class WaitingNodes:
    need: str
    nodes: list[str]
    source: str | None
    """The object that installs what they need, if any does."""

    def __str__(self) -> str:
        who = f"{len(self.nodes)} Nodes wait" if self.nodes[1:] else f"Node {self.nodes[0]} waits"
        if self.source:
            return f"{who} for the {self.need}, which comes from {self.source}"
        return f"{who} for a {self.need}, and nothing in the manifest installs one"


@dataclass(frozen=True)
class AddonReport:
    pods: Sequence[PodTrouble] = ()
    waiting: Sequence[WaitingNodes] = ()
    unknown: str = ""
    """Why the cluster could not be asked."""


@dataclass(frozen=True)
class Description:
    facts: dict[str, str]
    tree: Branch
    is_deleting: bool
    is_paused: bool
    needs_manager: list[str]
    is_kubenet: bool = False
    """Whether it is an AKS cluster whose routes are worth asking Azure about."""
    route_warnings: list[RouteWarning] | None = None
    has_addons: bool = False
    """Whether its API has answered once, and is worth asking how the add-ons run."""
    addons: AddonReport | None = None


def describe(home: Home, name: str, namespace: str | None) -> Description:
    bodies = home.read(about=name)
    key = find_cluster(bodies, name, namespace)
    members = [redacted(body) for body in bodies if cluster_key(body) == key[1:]]
    cluster = next(body for body in members if Key.of(body) == key)
    facts = {
        fact: value
        for fact, kind, path in _FACTS
        for body in members
        if body["kind"] == kind and (value := dig(body, *path.split(".")))
    }
    is_deleting = "deletionTimestamp" in cluster["metadata"]
    tree, needs = cluster_tree(cluster, members), list(needs_of(members))
    if needs and home.sees_manager(key.namespace, cluster["metadata"].get("labels", {})):
        needs = []
    is_kubenet = any(map(_may_be_kubenet, members))
    has_started = dig(cluster, "status", "initialization", "controlPlaneInitialized")
    has_addons = bool(has_started) and any(body["kind"] in _WITH_ADDONS for body in members)
    return Description(
        facts, tree, is_deleting, is_paused(cluster), needs, is_kubenet, has_addons=has_addons
    )


def _may_be_kubenet(body: Json) -> bool:
    if body["kind"] == "AzureASOManagedControlPlane":
        # The older versions of AKS's API take kubenet where no plugin is named.
        return any(
            each.get("kind") == "ManagedCluster"
            and dig(each, "spec", "networkProfile", "networkPlugin") in ("kubenet", None)
            for each in dig(body, "spec", "resources") or ()
        )
    is_plane: bool = body["kind"] == "AzureManagedControlPlane"
    return is_plane and dig(body, "spec", "networkPlugin") == "kubenet"
