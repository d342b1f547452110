"""KubeadmControlPlane: the machines that run the API server and etcd."""

from typing import Annotated, Literal

from pydantic import Field

from azkube.api.base import Model, Object, many, part
from azkube.api.common import (
    Gates,
    MachineNaming,
    MachineTaints,
    NodeDeletion,
    Reference,
    ReplicaStatus,
    RolloutAfter,
    TemplateMeta,
)
from azkube.api.conditions import Observed
from azkube.api.fields import Count, Int32, IntOrString, Text256
from azkube.api.kubeadm import KubeadmConfigSpec


class ControlPlaneMachineSpec(Model):
    infrastructure_ref: Reference
    readiness_gates: Gates = many(32)
    taints: MachineTaints = many(64)
    deletion: NodeDeletion = part(NodeDeletion)


class ControlPlaneMachineTemplate(Model):
    metadata: TemplateMeta = part(TemplateMeta)
    spec: ControlPlaneMachineSpec


class Surge(Model):
    max_surge: IntOrString | None = None


class ControlPlaneStrategy(Model):
    type: Literal["RollingUpdate"]
    rolling_update: Surge = part(Surge)


class RolloutBefore(Model):
    certificates_expiry_days: Annotated[Int32, Field(ge=7)] | None = None


class ControlPlaneRollout(RolloutAfter):
    before: RolloutBefore = part(RolloutBefore)
    strategy: ControlPlaneStrategy | None = None


class ControlPlaneRemediation(Model):
    max_retry: Int32 | None = None
    retry_period_seconds: Count | None = None
    min_healthy_period_seconds: Count | None = None


class _Machines(Model):
    replicas: Int32 | None = None
    version: Text256
    machine_template: ControlPlaneMachineTemplate


class SharedSettings(Model):
    """What a control plane shares with its template."""

    kubeadm_config_spec: KubeadmConfigSpec = part(KubeadmConfigSpec)
    rollout: ControlPlaneRollout = part(ControlPlaneRollout)
    remediation: ControlPlaneRemediation = part(ControlPlaneRemediation)
    machine_naming: MachineNaming = part(MachineNaming)

    @property
    def has_external_etcd(self) -> bool:
        return self.kubeadm_config_spec.cluster_configuration.etcd.external is not None


class KubeadmControlPlaneSpec(SharedSettings, _Machines):
    pass  # Fields come from the last base first, which keeps upstream's order.


class ControlPlaneInitialization(Observed):
    control_plane_initialized: bool | None = None


class LastRemediation(Observed):
    machine: str
    time: str
    retry_count: int


class KubeadmControlPlaneStatus(ReplicaStatus):
    initialization: ControlPlaneInitialization = part(ControlPlaneInitialization)
    version: str | None = None
    last_remediation: LastRemediation | None = None


class KubeadmControlPlane(Object):
    GROUP, VERSION, KIND = "controlplane.cluster.x-k8s.io", "v1beta2", "KubeadmControlPlane"

    spec: KubeadmControlPlaneSpec
    status: KubeadmControlPlaneStatus = part(KubeadmControlPlaneStatus)
