"""Groups of objects that a reconcile can list, at a cost that does not grow with the fleet.

An index only narrows a search: its reader still checks what it finds. Stored JSON may be anything.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from azkube.api.labels import CLUSTER_NAME, POOL_NAME
from azkube.api.paths import dig
from azkube.store.protocol import Json

REQUEST = "azkube.io/request"
"""The label of a ConfigMap through which a command speaks to a manager."""
_ADDONS = ("HelmChartProxy", "ClusterResourceSet")
_SIGNING_IN = ("AzureCluster", "AzureManagedControlPlane")


@dataclass(frozen=True, slots=True)
class Index:
    """Not a tuple: as one it could equal the key of an object."""

    kind: str
    namespace: str
    by: str
    value: str


REQUESTS = Index("ConfigMap", "", "label", REQUEST)


def of_pool(kind: str, namespace: str, pool: str) -> Index:
    return Index(kind, namespace, "pool", pool)


def of_identity(kind: str, namespace: str, name: str) -> Index:
    """Those, of any namespace, that sign in with this identity."""
    return Index(kind, namespace, "identity", name)


def of_selectors(kind: str, namespace: str, labels: Mapping[str, str]) -> list[Index]:
    """Between them, all add-ons that may select a cluster with these labels."""
    demands = ("", *(f"{label}={value}" for label, value in labels.items()))
    return [Index(kind, namespace, "selector", demand) for demand in demands]


def indexes_of(body: Json) -> list[Index]:
    kind, metadata, found = body["kind"], body["metadata"], []
    namespace = metadata.get("namespace", "")
    if pool := metadata.get("labels", {}).get(POOL_NAME):
        found.append(of_pool(kind, namespace, pool))
    if kind == REQUESTS.kind and REQUEST in metadata.get("labels", {}):
        found.append(REQUESTS)
    if kind in _ADDONS:
        demand = _demand(dig(body, "spec", "clusterSelector", "matchLabels"))
        found.append(Index(kind, namespace, "selector", demand))
    if kind in _SIGNING_IN and (name := dig(body, "spec", "identityRef", "name")):
        place = dig(body, "spec", "identityRef", "namespace") or namespace
        found.append(of_identity(kind, str(place), str(name)))
    return found


def _demand(labels: object) -> str:
    """One label that a cluster must have, if any: its name for choice, which fewest share."""
    if not isinstance(labels, dict) or not labels:
        return ""
    label = CLUSTER_NAME if CLUSTER_NAME in labels else min(labels)
    return f"{label}={labels[label]}" if isinstance(labels[label], str) else ""
