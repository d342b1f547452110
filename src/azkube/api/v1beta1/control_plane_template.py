"""KubeadmControlPlaneTemplate in v1beta1."""

from azkube.api.base import Model, Object, many, part
from azkube.api.common import MachineTaints, TemplateMeta
from azkube.api.v1beta1.control_plane import SharedSettings
from azkube.api.v1beta1.machine import NodeTimeouts


class MachineTemplate(NodeTimeouts):
    metadata: TemplateMeta = part(TemplateMeta)
    taints: MachineTaints = many(64)


class _Machines(Model):
    machine_template: MachineTemplate = part(MachineTemplate)


class ControlPlaneSettings(SharedSettings, _Machines):
    pass


class ControlPlaneTemplate(Model):
    metadata: TemplateMeta = part(TemplateMeta)
    spec: ControlPlaneSettings


class KubeadmControlPlaneTemplateSpec(Model):
    template: ControlPlaneTemplate


class KubeadmControlPlaneTemplate(Object):
    GROUP, VERSION = "controlplane.cluster.x-k8s.io", "v1beta1"
    KIND = "KubeadmControlPlaneTemplate"

    spec: KubeadmControlPlaneTemplateSpec
