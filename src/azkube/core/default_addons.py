"""The cloud provider, CNI and disk driver that a new cluster lacks, as ordinary add-on objects.

On Azure no Node is Ready without the first two, and upstream's templates bring none of them.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from azkube.api.base import Json, Object
from azkube.api.cluster import Cluster
from azkube.api.control_plane import KubeadmControlPlane
from azkube.api.errors import UserError
from azkube.api.helm import HelmChartProxy
from azkube.api.kubernetes import ConfigMap
from azkube.api.labels import CLUSTER_NAME, CNI, DEFAULT_ADDON
from azkube.api.paths import dig
from azkube.api.resource_set import ClusterResourceSet
from azkube.core import addon_resources, addon_values
from azkube.core import addon_versions as pins
from azkube.core.addon_detection import Brought
from azkube.core.bootstrap import jinja_yaml
from azkube.core.bootstrap.kubeadm import minor_version

# The values of the label `azkube.io/default-addon`.
CLOUD_PROVIDER, DISK_CSI = "cloud-provider-azure", "azuredisk-csi-driver"
CNIS = CALICO, CILIUM = "calico", "cilium"
STORAGE_CLASS, KUBE_PROXY = "storage-class", "kube-proxy-windows"

NO_CNI = "none"


class Chart(NamedTuple):
    repository: str
    name: str
    namespace: str
    release: str
    pin: str
    """The field of `AddonVersions` that holds its version."""


CHARTS = {
    CLOUD_PROVIDER: Chart(
        pins.CLOUD_PROVIDER_REPOSITORY,
        CLOUD_PROVIDER,
        "kube-system",
        "cloud-provider-azure-oot",
        "cloud_provider_chart",
    ),
    CALICO: Chart(
        pins.CALICO_REPOSITORY, "tigera-operator", "tigera-operator", "projectcalico", "calico"
    ),
    CILIUM: Chart(pins.CILIUM_REPOSITORY, CILIUM, "kube-system", CILIUM, "cilium"),
    DISK_CSI: Chart(
        pins.DISK_CSI_REPOSITORY, DISK_CSI, "kube-system", "azuredisk-csi-driver-oot", "disk_csi"
    ),
}


@dataclass
class DefaultAddons:
    proxies: list[HelmChartProxy] = field(default_factory=list)
    resources: list[Object] = field(default_factory=list)
    """ClusterResourceSets, each after its ConfigMap."""
    notes: list[str] = field(default_factory=list)
    """Sentences for the person: what was left out and why, and what is theirs to do."""

    @property
    def objects(self) -> list[Object]:
        return [*self.proxies, *self.resources]


def default_addons(
    cluster: Cluster,
    control_plane: KubeadmControlPlane,
    others: Iterable[Object | Json],
    cni: str | None = None,
    repository: str | None = None,
) -> DefaultAddons:
    """`others` are the manifest's objects, as plain JSON where azkube has no model of the kind.

    `cni` is None where the person did not choose. `repository` replaces each chart's own.
    """
    objects = [each.to_json() if isinstance(each, Object) else each for each in others]
    brought = Brought(cluster.to_json(), control_plane.to_json(), objects)
    version = control_plane.spec.version
    minor, addons = minor_version(version), DefaultAddons()
    values: dict[str, str] = {}

    if source := brought.cloud_provider():
        addons.notes.append(f"The cloud provider comes from {source}.")
    else:
        image = pins.addon_versions(minor).cloud_provider_image
        values[CLOUD_PROVIDER] = addon_values.cloud_provider(cluster, control_plane, brought, image)

    if cni is None and not brought.cni() and _has_declined_cni(cluster, objects):
        cni = NO_CNI
    if chosen := _cni_to_add(brought, cni, addons.notes):
        make = addon_values.cilium if chosen == CILIUM else addon_values.calico
        values[chosen] = make(cluster, control_plane, brought)
    if chosen == CALICO and brought.windows() and not brought.windows_kube_proxy():
        kube_proxy = addon_resources.windows_kube_proxy(version)
        addons.resources += _resource_set(cluster, KUBE_PROXY, kube_proxy, "Reconcile")

    if source := brought.disk_csi():
        addons.notes.append(f"The disk driver comes from {source}.")
    elif minor >= min(pins.VERSIONS):  # A cluster works without it, so its age is no error.
        values[DISK_CSI] = addon_values.disk_csi(control_plane, brought)
        if source := brought.default_storage_class():
            addons.notes.append(f"The default storage class comes from {source}.")
        else:
            # Applied once, so that the cluster's owner can change or delete it there.
            storage = addon_resources.storage_class()
            addons.resources += _resource_set(cluster, STORAGE_CLASS, storage, "ApplyOnce")

    for addon, text in values.items():
        addons.proxies.append(_proxy(cluster, addon, pins.addon_versions(minor), text, repository))
    if cni == NO_CNI:  # The option is gone by the time that these are applied, or applied again.
        for proxy in addons.proxies:
            proxy.metadata.annotations[CNI] = NO_CNI
    if addons.proxies and minor > max(pins.VERSIONS):
        addons.notes.append(
            "Kubernetes {}.{} is newer than azkube's table of add-ons, "
            "so it gets those of {}.{}.".format(*minor, *max(pins.VERSIONS))
        )
    return addons


def declines_cni(addon: Json) -> bool:
    return bool(dig(addon, "metadata", "annotations", CNI) == NO_CNI)


def _has_declined_cni(cluster: Cluster, objects: list[Json]) -> bool:
    return any(
        declines_cni(each)
        and dig(each, "metadata", "labels", CLUSTER_NAME) == cluster.name
        and dig(each, "metadata", "namespace") == cluster.namespace
        for each in objects
    )


def _cni_to_add(brought: Brought, wish: str | None, notes: list[str]) -> str | None:
    if source := brought.cni():
        if wish and (theirs := brought.cni_charts().get(source, wish)) != wish:
            raise UserError(
                f"--cni {wish} contradicts the manifest",
                cause=f"{source} installs {theirs}",
                fix="leave out --cni, or take that object out of the manifest",
            )
        notes.append(f"The CNI comes from {source}{f', not from --cni {wish}' if wish else ''}.")
        return None
    if not wish and (template := brought.azure_cni()):
        notes.append(
            f"Calico is left out: {template} gives its machines addresses for Azure CNI. "
            "No Node will be Ready until you install that."
        )
        return None
    return None if wish == NO_CNI else wish or CALICO


def _proxy(
    cluster: Cluster, addon: str, versions: pins.AddonVersions, values: str, repository: str | None
) -> HelmChartProxy:
    chart = CHARTS[addon]
    spec = {
        "clusterSelector": {"matchLabels": {CLUSTER_NAME: cluster.name}},
        "repoURL": repository or chart.repository,
        "chartName": chart.name,
        "version": getattr(versions, chart.pin),
        "releaseName": chart.release,
        "namespace": chart.namespace,
        "valuesTemplate": values,
    }
    return HelmChartProxy.from_json({"metadata": _metadata(cluster, addon), "spec": spec})


def _resource_set(cluster: Cluster, addon: str, content: Json, strategy: str) -> list[Object]:
    metadata = _metadata(cluster, addon)
    data = {f"{addon}.yaml": jinja_yaml.dump(content)}
    spec = {
        "clusterSelector": {"matchLabels": {CLUSTER_NAME: cluster.name}},
        "resources": [{"kind": "ConfigMap", "name": metadata["name"]}],
        "strategy": strategy,
    }
    return [
        ConfigMap.from_json({"metadata": metadata, "data": data}),
        ClusterResourceSet.from_json({"metadata": metadata, "spec": spec}),
    ]


def _metadata(cluster: Cluster, addon: str) -> Json:
    return {
        "name": f"{cluster.name}-{addon}",
        "namespace": cluster.namespace,
        "labels": {CLUSTER_NAME: cluster.name, DEFAULT_ADDON: addon},
    }
