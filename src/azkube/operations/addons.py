"""The add-ons that a new cluster is given."""

from collections.abc import Collection

from azkube.api.cluster import Cluster
from azkube.api.control_plane import KubeadmControlPlane
from azkube.api.defaults import with_defaults
from azkube.api.labels import DEFAULT_ADDON
from azkube.api.paths import dig
from azkube.core.default_addons import DefaultAddons, default_addons
from azkube.operations.references import Bodies, references
from azkube.operations.staging import laid_over
from azkube.runtime.cache import cluster_key
from azkube.runtime.objects import key_of
from azkube.store.protocol import Json, Key


def control_plane_of(cluster: Key, bodies: Bodies) -> Json | None:
    """None unless the cluster runs its own control plane."""
    planes = (key for _, key in references(bodies[cluster]) if key.kind == "KubeadmControlPlane")
    return next((bodies[key] for key in planes if key in bodies), None)


def is_managed(cluster: Json) -> bool:
    """AKS keeps such a cluster's keys, and brings its cloud provider and CNI."""
    return str(dig(cluster, "spec", "controlPlaneRef", "kind")).endswith("ManagedControlPlane")


def addons_for(cluster: Key, bodies: Bodies, others: Collection[Json] = ()) -> DefaultAddons:
    """The cloud provider and CNI that nothing among these objects gives this cluster."""
    plane = control_plane_of(cluster, bodies)
    if plane is None:
        return DefaultAddons()
    return default_addons(
        Cluster.from_json(bodies[cluster]),
        KubeadmControlPlane.from_json(plane),
        [*bodies.values(), *others],
    )


def stage_addons(
    cluster: Key, written: Collection[Key], stored: Bodies, wanted: dict[Key, Json], *, add: bool
) -> list[str]:
    """Put a cluster's default add-ons in `wanted`, and return notes for the person.

    They follow the manifest until the control plane has started, and stay as they are after that.
    """
    earlier = [
        key
        for key, body in stored.items()
        if key.kind == "HelmChartProxy"
        and key not in written
        and dig(body, "metadata", "labels", DEFAULT_ADDON)
        and cluster_key(body) == cluster[1:]
    ]
    has_started = dig(stored.get(cluster), "status", "initialization", "controlPlaneInitialized")
    if has_started or (cluster in stored and not earlier):
        return []
    for key in earlier:
        del wanted[key]
    if not add or is_managed(wanted[cluster]):
        return []
    if control_plane_of(cluster, wanted) is None:
        return [
            f"cluster {cluster.name} has no KubeadmControlPlane, so it gets no default add-ons; "
            "its nodes will be Ready only once a cloud provider and a CNI are installed"
        ]
    addons = addons_for(cluster, wanted)
    for proxy in addons.proxies:
        key = key_of(proxy)
        wanted.setdefault(key, laid_over(with_defaults(proxy).to_json(), stored.get(key)))
    if not addons.proxies:
        return []
    names = " and ".join(proxy.metadata.labels[DEFAULT_ADDON] for proxy in addons.proxies)
    return [f"cluster {cluster.name} gets {names}; --no-addons declines", *addons.notes]
