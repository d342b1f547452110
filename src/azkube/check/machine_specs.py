"""One view of a VM's spec, whether an AzureMachine, its template or a pool holds it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from azkube.api.azure import windows
from azkube.api.base import Object
from azkube.api.labels import CONTROL_PLANE
from azkube.check.rule import At
from azkube.check.world import World, place_of

if TYPE_CHECKING:
    from azkube.api.azure.cluster import AzureCluster
    from azkube.api.azure.machine import AzureMachineSpec
    from azkube.api.azure.machine_pool import AzureMachinePoolSpec, InstanceTemplate
    from azkube.api.kubeadm import KubeadmConfigSpec

Role = Literal["control-plane", "node"]

# Where each kind that asks for machines describes one.
_OWNERS = {
    "KubeadmControlPlane": "spec.machineTemplate.spec",
    "MachineDeployment": "spec.template.spec",
    "MachineSet": "spec.template.spec",
    "MachinePool": "spec.template.spec",
    "Machine": "spec",
}


@dataclass(frozen=True, eq=False)
class Use:
    """The machines that one control plane, deployment, set, pool or Machine makes from a spec."""

    owner: Object
    role: Role
    count: int
    cluster_name: str
    """Empty for a control plane that no Cluster of the input names."""
    azure_cluster: "AzureCluster | None"
    version: str | None
    version_at: At
    zones: list[tuple[str, At]]
    """Those asked for by name. A control plane names none, and is spread over the cluster's."""
    bootstrap: "KubeadmConfigSpec | None"
    bootstrap_at: At


@dataclass(frozen=True, eq=False)
class VmSpec:
    obj: Object
    vm: "AzureMachineSpec | InstanceTemplate"
    """Size, image, disks, key, interfaces, spot, security, diagnostics and extensions."""
    at: At
    outer: "AzureMachineSpec | AzureMachinePoolSpec"
    """Identity and tags, which a pool keeps outside its template."""
    outer_at: At
    uses: list[Use]
    """Empty if nothing names it, as for the template of a ClusterClass."""
    machine: "AzureMachineSpec | None" = None
    """For the fields that a pool lacks."""
    pool: "AzureMachinePoolSpec | None" = None

    @property
    def is_windows(self) -> bool:
        return self.vm.os_disk.os_type.lower() == "windows"

    def annotations(self, use: Use | None) -> dict[str, tuple[str, At]]:
        """Those that the AzureMachine or pool has in the end, each with its place."""
        places = [At(self.obj)]
        if self.obj.KIND == "AzureMachineTemplate":
            places = [At(self.obj) / "spec.template"]
            if use and use.owner.KIND in ("MachineDeployment", "MachineSet"):
                places.append(At(use.owner) / "spec.template")
        found = {}
        for at in places:
            holder: Any = at.obj
            meta = holder.spec.template.metadata if at.path else holder.metadata
            for key, value in meta.annotations.items():
                found[key] = value, (at / "metadata.annotations").key(key)
        return found

    def windows_release(self, use: Use) -> str | None:
        """None for Linux, and empty for the default release."""
        found = self.annotations(use).get(windows.RELEASE)
        return (found[0] if found else "") if self.is_windows else None

    @property
    def azure_clusters(self) -> "list[AzureCluster]":
        found = {id(use.azure_cluster): use.azure_cluster for use in self.uses}
        return [cluster for cluster in found.values() if cluster]

    def zones(self, use: Use) -> list[tuple[str, At]]:
        """The owner's choice, or failing that the spec's own."""
        if not use.zones and self.machine and self.machine.failure_domain:
            return [(self.machine.failure_domain, self.at / "failureDomain")]
        return use.zones


def vm_specs(world: World) -> list[VmSpec]:
    """Every spec of the input. Give it to a rule as `on`, or to `world.derived`."""
    uses = _uses(world)
    specs = []
    for obj in world.all_named("AzureMachine"):
        at = At(obj) / "spec"
        specs.append(VmSpec(obj, obj.spec, at, obj.spec, at, uses[place_of(obj)], machine=obj.spec))
    for obj in world.all_named("AzureMachineTemplate"):
        spec, at = obj.spec.template.spec, At(obj) / "spec.template.spec"
        specs.append(VmSpec(obj, spec, at, spec, at, uses[place_of(obj)], machine=spec))
    for obj in world.all_named("AzureMachinePool"):
        spec, at = obj.spec, At(obj) / "spec"
        specs.append(
            VmSpec(obj, spec.template, at / "template", spec, at, uses[place_of(obj)], pool=spec)
        )
    return specs


def _uses(world: World) -> defaultdict[tuple[str, str, str], list[Use]]:
    planes = {
        (cluster.namespace, ref.name): cluster.name
        for cluster in world.all_named("Cluster")
        if (ref := cluster.spec.control_plane_ref) and ref.kind == "KubeadmControlPlane"
    }
    uses = defaultdict(list)
    for owner in _owners(world):
        if owner.KIND == "KubeadmControlPlane":
            ref = owner.spec.machine_template.spec.infrastructure_ref
            use = _control_plane(owner, planes.get((owner.namespace, owner.name), ""), world)
        else:
            machine = owner.spec if owner.KIND == "Machine" else owner.spec.template.spec
            ref, use = machine.infrastructure_ref, _machines(owner, machine, world)
        uses[ref.kind, owner.namespace, ref.name].append(use)
    return uses


def _owners(world: World) -> Iterator[Any]:
    """A deployment's sets only repeat what the deployment says, or once said."""
    for kind in _OWNERS:
        for obj in world.all_named(kind):
            if all(each.kind != "MachineDeployment" for each in obj.metadata.owner_references):
                yield obj


def _control_plane(plane: Any, cluster_name: str, world: World) -> Use:
    return Use(
        owner=plane,
        role="control-plane",
        count=_count(plane),
        cluster_name=cluster_name,
        azure_cluster=_azure_cluster(plane.namespace, cluster_name, world),
        version=plane.spec.version,
        version_at=At(plane) / "spec.version",
        zones=[],
        bootstrap=plane.spec.kubeadm_config_spec,
        bootstrap_at=At(plane) / "spec.kubeadmConfigSpec",
    )


def _machines(owner: Any, machine: Any, world: World) -> Use:
    at = At(owner) / _OWNERS[owner.KIND]
    zones = [(machine.failure_domain, at / "failureDomain")] if machine.failure_domain else []
    if owner.KIND == "MachinePool":
        listed = At(owner) / "spec.failureDomains"
        zones = [(zone, listed / index) for index, zone in enumerate(owner.spec.failure_domains)]
    ref = machine.bootstrap.config_ref
    config: Any = ref and world.find(ref.kind, owner.namespace, ref.name)
    bootstrap, bootstrap_at = None, at / "bootstrap"
    if config and config.KIND == "KubeadmConfig":
        bootstrap, bootstrap_at = config.spec, At(config) / "spec"
    elif config and config.KIND == "KubeadmConfigTemplate":
        bootstrap, bootstrap_at = config.spec.template.spec, At(config) / "spec.template.spec"
    is_control_plane = owner.KIND == "Machine" and CONTROL_PLANE in owner.metadata.labels
    return Use(
        owner=owner,
        role="control-plane" if is_control_plane else "node",
        count=1 if owner.KIND == "Machine" else _count(owner),
        cluster_name=owner.spec.cluster_name,
        azure_cluster=_azure_cluster(owner.namespace, owner.spec.cluster_name, world),
        version=machine.version,
        version_at=at / "version",
        zones=zones,
        bootstrap=bootstrap,
        bootstrap_at=bootstrap_at,
    )


def _count(owner: Any) -> int:
    return 1 if owner.spec.replicas is None else int(owner.spec.replicas)


def _azure_cluster(namespace: str, cluster_name: str, world: World) -> Any:
    cluster: Any = world.find("Cluster", namespace, cluster_name)
    ref = cluster and cluster.spec.infrastructure_ref
    return world.find(ref.kind, namespace, ref.name) if ref and ref.kind == "AzureCluster" else None
