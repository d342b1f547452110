"""KubeadmControlPlane in v1beta1."""

from typing import Literal

from azkube.api.base import Model, Object, many, part
from azkube.api.common import Gates, MachineNaming, MachineTaints, ObjectReference, TemplateMeta
from azkube.api.control_plane import Surge
from azkube.api.durations import Duration
from azkube.api.fields import Int32, Text256, Time
from azkube.api.v1beta1.kubeadm import KubeadmConfigSpec
from azkube.api.v1beta1.machine import NodeTimeouts


class MachineTemplate(NodeTimeouts):
    metadata: TemplateMeta = part(TemplateMeta)
    infrastructure_ref: ObjectReference
    readiness_gates: Gates = many(32)
    taints: MachineTaints = many(64)


class RolloutStrategy(Model):
    type: Literal["RollingUpdate"] | None = None
    rolling_update: Surge = part(Surge)


class RolloutBefore(Model):
    certificates_expiry_days: Int32 | None = None


class RemediationStrategy(Model):
    max_retry: Int32 | None = None
    retry_period: Duration | None = None
    min_healthy_period: Duration | None = None


class _Machines(Model):
    replicas: Int32 | None = None
    version: Text256
    machine_template: MachineTemplate


class SharedSettings(Model):
    """What a control plane shares with its template."""

    kubeadm_config_spec: KubeadmConfigSpec
    rollout_after: Time | None = None
    rollout_before: RolloutBefore = part(RolloutBefore)
    rollout_strategy: RolloutStrategy = part(RolloutStrategy)
    remediation_strategy: RemediationStrategy = part(RemediationStrategy)
    machine_naming_strategy: MachineNaming = part(MachineNaming)


class KubeadmControlPlaneSpec(SharedSettings, _Machines):
    pass  # Fields come from the last base first, which keeps upstream's order.


class KubeadmControlPlane(Object):
    GROUP, VERSION, KIND = "controlplane.cluster.x-k8s.io", "v1beta1", "KubeadmControlPlane"

    spec: KubeadmControlPlaneSpec
