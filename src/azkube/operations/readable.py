"""Stored objects as models. On Kubernetes anybody may have stored one that is not valid."""

from collections.abc import Iterable, Iterator

from azkube.api.base import Object
from azkube.api.kinds import CORE, model_for
from azkube.operations.references import Bodies, parts_among
from azkube.runtime.cache import cluster_key
from azkube.runtime.reading import Unreadable, read
from azkube.store.protocol import Json, Key


def models_around(clusters: Iterable[Key], bodies: Bodies) -> Iterator[Object]:
    """Raises `Unreadable` only for an object in the namespace of one of the clusters.

    The members of other clusters are left out, unless these use them: a fleet has very many.
    """
    own = set(clusters)
    namespaces, used = {cluster.namespace for cluster in own}, parts_among(own, bodies)
    for key, body in bodies.items():
        if key not in used and _is_only_a_member(body):
            continue
        try:
            yield read(model_for(key.kind), body)
        except Unreadable:
            if key.namespace in namespaces:
                raise


def _is_only_a_member(body: Json) -> bool:
    """An annotation or a convention can name a person's Secret or ConfigMap, whoever's it is."""
    if body["kind"] in ("Secret", "ConfigMap"):
        owners = body["metadata"].get("ownerReferences") or ()
        if not any(CORE in each.get("apiVersion", "") for each in owners):
            return False
    return cluster_key(body) is not None
