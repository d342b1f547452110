"""Stored objects as models. On Kubernetes anybody may have stored one that is not valid."""

from collections.abc import Iterable, Iterator

from azkube.api.base import Object
from azkube.api.kinds import model_for
from azkube.operations.references import Bodies
from azkube.runtime.reading import Unreadable, read
from azkube.store.protocol import Key


def models_around(clusters: Iterable[Key], bodies: Bodies) -> Iterator[Object]:
    """Raises `Unreadable` only for an object in the namespace of one of the clusters."""
    namespaces = {cluster.namespace for cluster in clusters}
    for key, body in bodies.items():
        try:
            yield read(model_for(key.kind), body)
        except Unreadable:
            if key.namespace in namespaces:
                raise
