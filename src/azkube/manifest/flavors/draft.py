"""A flavor's objects while they are edited: each view is the part itself, not a copy."""

from dataclasses import dataclass

from azkube.api.labels import CLUSTER_NAME
from azkube.manifest.flavors.default import Json
from azkube.manifest.flavors.settings import NAMESPACE, Settings


@dataclass(frozen=True)
class Draft:
    settings: Settings
    objects: list[Json]

    def of_kind(self, kind: str) -> list[Json]:
        return [each for each in self.objects if each["kind"] == kind]

    def spec(self, kind: str) -> Json:
        """Of the first object of that kind."""
        found: Json = self.of_kind(kind)[0]["spec"]
        return found

    @property
    def network(self) -> Json:
        found: Json = self.spec("AzureCluster")["networkSpec"]
        return found

    @property
    def machines(self) -> list[Json]:
        """The control plane's first."""
        pools = [each["spec"]["template"] for each in self.of_kind("AzureMachinePool")]
        return [*self._stamped("AzureMachineTemplate"), *pools]

    @property
    def workers(self) -> list[Json]:
        return self.machines[1:]

    @property
    def kubeadm_configs(self) -> list[Json]:
        """The control plane's first."""
        plane = self.spec("KubeadmControlPlane")["kubeadmConfigSpec"]
        pools = [each["spec"] for each in self.of_kind("KubeadmConfig")]
        return [plane, *self._stamped("KubeadmConfigTemplate"), *pools]

    @property
    def registrations(self) -> list[Json]:
        return [
            config[step]["nodeRegistration"]
            for config in self.kubeadm_configs
            for step in ("initConfiguration", "joinConfiguration")
            if step in config
        ]

    def add(self, api_version: str, kind: str, suffix: str, **content: Json) -> str:
        """Add an object that is named after the cluster, and return its name."""
        name = f"{self.settings.name}-{suffix}"
        metadata = {"name": name, "namespace": NAMESPACE}
        self.objects.append(
            {"apiVersion": api_version, "kind": kind, "metadata": metadata, **content}
        )
        return name

    def selector(self) -> Json:
        """Label the cluster, and return what an add-on selects it by."""
        label = {CLUSTER_NAME: self.settings.name}
        self.of_kind("Cluster")[0]["metadata"].setdefault("labels", {}).update(label)
        return {"matchLabels": label}

    def _stamped(self, kind: str) -> list[Json]:
        return [each["spec"]["template"]["spec"] for each in self.of_kind(kind)]


def arguments(values: dict[str, str]) -> list[Json]:
    return [{"name": name, "value": value} for name, value in values.items()]
