"""The labels of a home's namespaces, by which an identity's `allowedNamespaces` may select."""

from collections.abc import Iterable
from contextlib import suppress

from azkube.kube.errors import Refused
from azkube.store.home import Home, SqliteHome


async def namespace_labels(home: Home, names: Iterable[str]) -> dict[str, dict[str, str]]:
    """A Namespace that the person may not read has none, so that no selector takes it for them."""
    if isinstance(home, SqliteHome):
        return {}
    from azkube.store.kubernetes.home import KubernetesHome

    labels = {}
    if isinstance(home, KubernetesHome):
        async with home.connected() as api:
            for name in set(names):
                with suppress(Refused):
                    if found := await api.get("v1", "namespaces", name):
                        labels[name] = found["metadata"].get("labels") or {}
    return labels
