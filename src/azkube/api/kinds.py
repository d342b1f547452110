"""Every kind that azkube knows by name. A kind's models are imported only when asked for."""

from dataclasses import dataclass
from importlib import import_module

from azkube.api.base import Json, Object

CORE = "cluster.x-k8s.io"
BOOTSTRAP = "bootstrap.cluster.x-k8s.io"
CONTROL_PLANE = "controlplane.cluster.x-k8s.io"
INFRASTRUCTURE = "infrastructure.cluster.x-k8s.io"
ADDONS = "addons.cluster.x-k8s.io"


@dataclass(frozen=True)
class Kind:
    name: str
    group: str
    versions: tuple[str, ...]
    """Those that a manifest may use. The first is the hub: the one that is stored."""
    module: str
    """Where in `azkube.api` the hub model is."""
    short_names: tuple[str, ...] = ()
    runs: bool = True
    """False for a kind that is read and checked, but that `apply` refuses."""

    @property
    def hub(self) -> str:
        return self.versions[0]

    @property
    def plural(self) -> str:
        name = self.name.lower()
        if name.endswith("y"):
            return name[:-1] + "ies"
        return name + ("es" if name.endswith("s") else "s")

    def api_version(self, version: str | None = None) -> str:
        return f"{self.group}/{version or self.hub}".removeprefix("/")

    def model(self, version: str | None = None) -> type[Object]:
        """The class for one of `versions`, by default the hub."""
        package = "azkube.api" if version in (None, self.hub) else f"azkube.api.{version}"
        model: type[Object] = getattr(import_module(f"{package}.{self.module}"), self.name)
        return model


_CAPI = ("v1beta2", "v1beta1")
_CAPZ = ("v1beta1",)
_ASO = ("v1beta1", "v1alpha1")

KINDS = (
    Kind("Cluster", CORE, _CAPI, "cluster", ("cl",)),
    Kind("KubeadmControlPlane", CONTROL_PLANE, _CAPI, "control_plane", ("kcp",)),
    Kind("MachineDeployment", CORE, _CAPI, "machine_deployment", ("md",)),
    Kind("MachineSet", CORE, _CAPI, "machine_deployment", ("ms",)),
    Kind("Machine", CORE, _CAPI, "machine", ("ma",)),
    Kind("KubeadmConfig", BOOTSTRAP, _CAPI, "kubeadm"),
    Kind("KubeadmConfigTemplate", BOOTSTRAP, _CAPI, "kubeadm"),
    Kind("AzureCluster", INFRASTRUCTURE, _CAPZ, "azure.cluster"),
    Kind("AzureMachine", INFRASTRUCTURE, _CAPZ, "azure.machine"),
    Kind("AzureMachineTemplate", INFRASTRUCTURE, _CAPZ, "azure.machine"),
    Kind("AzureClusterIdentity", INFRASTRUCTURE, _CAPZ, "azure.identity"),
    Kind("HelmChartProxy", ADDONS, ("v1alpha1",), "helm", ("hcp",)),
    Kind("HelmReleaseProxy", ADDONS, ("v1alpha1",), "helm", ("hrp",)),
    Kind("Secret", "", ("v1",), "kubernetes"),
    Kind("ConfigMap", "", ("v1",), "kubernetes", ("cm",)),
    Kind("ClusterClass", CORE, _CAPI, "cluster_class", ("cc",)),
    Kind("MachineDrainRule", CORE, _CAPI, "drain_rule"),
    Kind("MachineHealthCheck", CORE, _CAPI, "health_check", ("mhc", "mhcs")),
    Kind("MachinePool", CORE, _CAPI, "machine_pool", ("mp",)),
    Kind("KubeadmControlPlaneTemplate", CONTROL_PLANE, _CAPI, "control_plane_template"),
    Kind("ClusterResourceSet", ADDONS, _CAPI, "resource_set"),
    Kind("ClusterResourceSetBinding", ADDONS, _CAPI, "resource_set"),
    Kind("AzureClusterTemplate", INFRASTRUCTURE, _CAPZ, "azure.cluster_template"),
    Kind("AzureMachinePool", INFRASTRUCTURE, _CAPZ, "azure.machine_pool", ("amp",)),
    Kind("AzureMachinePoolMachine", INFRASTRUCTURE, _CAPZ, "azure.machine_pool", ("ampm",)),
    Kind("AzureManagedCluster", INFRASTRUCTURE, _CAPZ, "azure.managed_cluster", ("amc",)),
    Kind(
        "AzureManagedClusterTemplate",
        INFRASTRUCTURE,
        _CAPZ,
        "azure.managed_cluster",
        ("amct",),
    ),
    Kind(
        "AzureManagedControlPlane",
        INFRASTRUCTURE,
        _CAPZ,
        "azure.managed_control_plane",
        ("amcp",),
    ),
    Kind(
        "AzureManagedControlPlaneTemplate",
        INFRASTRUCTURE,
        _CAPZ,
        "azure.managed_control_plane",
        ("amcpt",),
    ),
    Kind(
        "AzureManagedMachinePool",
        INFRASTRUCTURE,
        _CAPZ,
        "azure.managed_pool",
        ("ammp",),
    ),
    Kind(
        "AzureManagedMachinePoolTemplate",
        INFRASTRUCTURE,
        _CAPZ,
        "azure.managed_pool",
        ("ammpt",),
    ),
    Kind("AzureASOManagedCluster", INFRASTRUCTURE, _ASO, "azure.aso"),
    Kind("AzureASOManagedClusterTemplate", INFRASTRUCTURE, _ASO, "azure.aso"),
    Kind("AzureASOManagedControlPlane", INFRASTRUCTURE, _ASO, "azure.aso"),
    Kind("AzureASOManagedControlPlaneTemplate", INFRASTRUCTURE, _ASO, "azure.aso"),
    Kind("AzureASOManagedMachinePool", INFRASTRUCTURE, _ASO, "azure.aso"),
    Kind("AzureASOManagedMachinePoolTemplate", INFRASTRUCTURE, _ASO, "azure.aso"),
)

UPSTREAM_KINDS = frozenset(kind.name for kind in KINDS if kind.group not in ("", INFRASTRUCTURE))
"""Those that are not azkube's to run in provider-only mode."""

_BY_WORD = {
    word: kind for kind in KINDS for word in (kind.name.lower(), kind.plural, *kind.short_names)
}


def find_kind(word: str) -> Kind | None:
    """The kind with this name, plural or short name, in any case, with or without `.group`."""
    name, _, group = word.lower().partition(".")
    kind = _BY_WORD.get(name)
    return kind if kind and group in ("", kind.group) else None


def model_for(kind: str) -> type[Object]:
    """The hub model of a kind that azkube runs."""
    return _BY_WORD[kind.lower()].model()


def from_json(data: Json) -> Object:
    """The model of an object that is in its hub version, as stored objects are."""
    return model_for(data["kind"]).from_json(data)
