"""What goes with a cluster, and what of that others still need."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter

from azkube.api import labels
from azkube.api.paths import dig
from azkube.core.merge import APPLIED_BESIDE
from azkube.operations.references import Bodies, parts_of_clusters, references
from azkube.operations.requests import is_request
from azkube.runtime.cache import ClusterKey, cluster_key
from azkube.store.directory import MOVE_LABEL
from azkube.store.protocol import Json, Key

_PURPOSES = ("ca", "etcd", "proxy", "sa", "kubeconfig", "apiserver-etcd-client")
_CREDENTIAL_FROM = "serviceoperator.azure.com/credential-from"


class Luggage:
    def __init__(self, bodies: Bodies) -> None:
        self._bodies = bodies = {k: body for k, body in bodies.items() if not is_request(body)}
        self._dependents: defaultdict[Key, list[Key]] = defaultdict(list)
        self._for_all: defaultdict[str, list[Key]] = defaultdict(list)
        for key, body in bodies.items():
            for owner in owners(body):
                self._dependents[owner].append(key)
            own_labels = body["metadata"].get("labels") or {}
            is_asked = MOVE_LABEL in own_labels or f"{MOVE_LABEL}-hierarchy" in own_labels
            if (key.kind == "MachineDrainRule" or is_asked) and cluster_key(body) is None:
                self._for_all[key.namespace].append(key)
        self.parts = {
            cluster: self._gather(cluster, parts)
            for cluster, parts in parts_of_clusters(bodies).items()
        }

    def only_of(self, *clusters: Key, also: Iterable[Key] = (), sees_all: bool = True) -> set[Key]:
        """Their parts, and those of `also`, that nothing which stays has a use for."""
        going = {key for cluster in clusters for key in self.parts[cluster]}
        going |= {key for key in also if key in self._bodies}
        going -= {key for other in self.parts if other not in clusters for key in self.parts[other]}
        if not sees_all:  # Clusters in other namespaces may use these.
            going = {k for k in going if k.kind not in ("AzureClusterIdentity", "ClusterClass")}
        staying = list(self._bodies.keys() - going)
        while staying:
            for _, named in references(self._bodies[staying.pop()]):
                if named in going and named.kind != "Cluster":
                    going.remove(named)
                    staying.append(named)
        return going | {*clusters}

    def _gather(self, cluster: Key, parts: set[Key]) -> set[Key]:
        secrets = (labels.secret_name(cluster.name, purpose) for purpose in _PURPOSES)
        beside = dig(self._bodies[cluster], "metadata", "annotations", APPLIED_BESIDE) or "[]"
        implied = [
            *(Key("Secret", cluster.namespace, name) for name in secrets),
            *(Key(*each) for each in json.loads(beside)),
            *self._for_all[cluster.namespace],
        ]
        found, todo = set[Key](), [*parts, *(key for key in implied if self._may_go(key, cluster))]
        while todo:
            if (key := todo.pop()) in found or key not in self._bodies:
                continue
            found.add(key)
            todo += (named for _, named in references(self._bodies[key]) if named.kind != "Cluster")
            todo += aso_credentials(self._bodies[key])
            todo += (each for each in self._dependents[key] if self._may_go(each, cluster))
        return found

    def _may_go(self, key: Key, cluster: Key) -> bool:
        body = self._bodies.get(key)
        return body is not None and (cluster_key(body) is None or is_member(body, cluster))


def is_member(body: Json, cluster: Key) -> bool:
    return cluster_key(body) == ClusterKey(*cluster[1:])


def owner_key(body: Json, reference: Json) -> Key:
    return Key(reference["kind"], Key.of(body).namespace, reference["name"])


def owners(body: Json) -> list[Key]:
    return [owner_key(body, each) for each in body["metadata"].get("ownerReferences") or []]


def owners_first(bodies: Bodies) -> list[Key]:
    """Secrets lead, since whatever is made next may be reconciled at once."""
    order = sorted(bodies, key=lambda key: (key.kind not in ("Secret", "ConfigMap"), key))
    graph = {key: [each for each in owners(bodies[key]) if each in bodies] for key in order}
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError:
        return order


def aso_credentials(body: Json) -> Iterator[Key]:
    """The Secrets that Azure Service Operator's resources sign in with, or may."""
    if body["kind"].startswith("AzureASO"):
        spec = dig(body, "spec", "template", "spec") or body.get("spec") or {}
        for each in spec.get("resources") or []:
            name = dig(each, "metadata", "annotations", _CREDENTIAL_FROM) or "aso-credential"
            yield Key("Secret", Key.of(body).namespace, name)
