"""Defaults of Cluster API's own kinds."""

from typing import TYPE_CHECKING

from azkube.api import labels
from azkube.api.cluster import Cluster
from azkube.api.common import RollingUpdate, RolloutStrategy
from azkube.api.control_plane import ControlPlaneStrategy, KubeadmControlPlane
from azkube.api.defaults.unwritten import note_unwritten
from azkube.api.machine import Machine
from azkube.api.machine_deployment import MachineDeployment, MachineSet

if TYPE_CHECKING:
    from azkube.api.machine_pool import MachinePool


def cluster(obj: Cluster) -> None:
    if topology := obj.spec.topology:
        topology.version = _with_v(topology.version)


def machine(obj: Machine) -> None:
    spec = obj.spec
    obj.metadata.labels[labels.CLUSTER_NAME] = spec.cluster_name
    spec.version = spec.version and _with_v(spec.version)
    if spec.deletion.node_deletion_timeout_seconds is None:
        spec.deletion.node_deletion_timeout_seconds = 10


def machine_set(obj: MachineSet) -> None:
    _workers(obj, labels.SET_NAME)
    obj.spec.deletion.order = obj.spec.deletion.order or "Random"


def machine_deployment(obj: MachineDeployment) -> None:
    spec = obj.spec
    _workers(obj, labels.DEPLOYMENT_NAME)
    _select(obj, labels.CLUSTER_NAME, spec.cluster_name)
    strategy = spec.rollout.strategy = spec.rollout.strategy or RolloutStrategy(
        type="RollingUpdate"
    )
    if strategy.type == "RollingUpdate":
        steps = strategy.rolling_update = strategy.rolling_update or RollingUpdate()
        if steps.max_surge is None:
            steps.max_surge = 1
        if steps.max_unavailable is None:
            steps.max_unavailable = 0


def machine_pool(obj: "MachinePool") -> None:
    spec, machines = obj.spec, obj.spec.template.spec
    obj.metadata.labels[labels.CLUSTER_NAME] = spec.cluster_name
    machines.version = machines.version and _with_v(machines.version)
    if spec.replicas is None:
        spec.replicas = _first_replicas(obj.metadata.annotations)
        if machines.infrastructure_ref.kind == "AzureManagedMachinePool":
            note_unwritten(obj, {}, ["replicas"])
    if machines.deletion.node_deletion_timeout_seconds is None:
        machines.deletion.node_deletion_timeout_seconds = 10


def control_plane(obj: KubeadmControlPlane) -> None:
    spec = obj.spec
    spec.version = _with_v(spec.version)
    if spec.replicas is None:
        spec.replicas = 1
    strategy = spec.rollout.strategy or ControlPlaneStrategy(type="RollingUpdate")
    if strategy.rolling_update.max_surge is None:
        strategy.rolling_update.max_surge = 1
    spec.rollout.strategy = strategy


def _workers(obj: MachineSet | MachineDeployment, own_label: str) -> None:
    spec, machines = obj.spec, obj.spec.template.spec
    obj.metadata.labels[labels.CLUSTER_NAME] = spec.cluster_name
    machines.version = machines.version and _with_v(machines.version)
    if spec.replicas is None:
        spec.replicas = _first_replicas(obj.metadata.annotations)
    if spec.selector.is_empty:
        _select(obj, own_label, labels.name_as_value(obj.name))


def _first_replicas(annotations: dict[str, str]) -> int:
    """An autoscaled group starts at its minimum."""
    minimum = annotations.get(labels.AUTOSCALER_MIN_SIZE, "")
    if labels.AUTOSCALER_MAX_SIZE in annotations and minimum.isdecimal() and len(minimum) < 10:
        return int(minimum)
    return 1


def _select(obj: MachineSet | MachineDeployment, key: str, value: str) -> None:
    obj.spec.selector.match_labels[key] = value
    obj.spec.template.metadata.labels[key] = value


def _with_v(version: str) -> str:
    return version if version.startswith("v") else f"v{version}"
