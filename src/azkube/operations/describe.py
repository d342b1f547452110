"""`describe`: a cluster's main facts and its tree, from stored state alone."""

from dataclasses import dataclass
from pathlib import Path

from azkube.api.paths import dig
from azkube.operations.redaction import redacted
from azkube.operations.state import find_cluster, is_paused, read_state
from azkube.operations.tree import Branch, cluster_tree
from azkube.operations.upkeep import unmet_needs
from azkube.runtime.cache import cluster_key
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


@dataclass(frozen=True)
class RouteWarning:
    rule: str
    cause: str
    fix: str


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


def describe(state: Path, name: str, namespace: str | None) -> Description:
    bodies = read_state(state)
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
    tree, needs = cluster_tree(cluster, members), unmet_needs(state, members)
    is_kubenet = any(map(_may_be_kubenet, members))
    return Description(facts, tree, is_deleting, is_paused(cluster), needs, is_kubenet)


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
