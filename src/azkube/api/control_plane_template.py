"""KubeadmControlPlaneTemplate: a control plane without what a topology gives it."""

from typing import Annotated

from pydantic import Field

from azkube.api.base import Model, Object, many, part
from azkube.api.common import MachineTaints, NodeDeletion, TemplateMeta
from azkube.api.control_plane import SharedSettings
from azkube.api.fields import Empty


class MachineSettings(Model):
    taints: MachineTaints = many(64)
    deletion: NodeDeletion = part(NodeDeletion)


class MachineTemplate(Model):
    metadata: TemplateMeta = part(TemplateMeta)
    spec: MachineSettings = part(MachineSettings)


class _Machines(Model):
    machine_template: MachineTemplate = part(MachineTemplate)


class ControlPlaneSettings(SharedSettings, _Machines):
    pass


class ControlPlaneTemplate(Model):
    metadata: TemplateMeta = part(TemplateMeta)
    spec: ControlPlaneSettings = part(ControlPlaneSettings)


class KubeadmControlPlaneTemplateSpec(Model):
    template: Annotated[ControlPlaneTemplate, Empty.ALLOWED]


class KubeadmControlPlaneTemplate(Object):
    GROUP, VERSION = "controlplane.cluster.x-k8s.io", "v1beta2"
    KIND = "KubeadmControlPlaneTemplate"

    spec: KubeadmControlPlaneTemplateSpec = Field(
        default_factory=lambda: KubeadmControlPlaneTemplateSpec(template=ControlPlaneTemplate())
    )
    """Upstream stores an empty template without it."""
