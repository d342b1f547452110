"""KubeadmConfig and its template: what turns a VM into a node."""

from typing import Annotated

from pydantic import Field

from azkube.api.base import Model, Object, many, part
from azkube.api.common import TemplateMeta
from azkube.api.conditions import Observed, Status
from azkube.api.fields import Empty, Int32, Text512
from azkube.api.host import DiskSetup, HostSetup
from azkube.api.kubeadm_cluster import ClusterConfiguration
from azkube.api.kubeadm_node import InitConfiguration, JoinConfiguration


class KubeadmConfigSpec(HostSetup):
    cluster_configuration: ClusterConfiguration = part(ClusterConfiguration)
    init_configuration: InitConfiguration = part(InitConfiguration)
    join_configuration: JoinConfiguration = part(JoinConfiguration)
    disk_setup: DiskSetup = part(DiskSetup)
    mounts: list[Annotated[list[Text512], Field(max_length=100)]] = many(100)
    verbosity: Int32 | None = None


class KubeadmConfigInitialization(Observed):
    data_secret_created: bool | None = None


class KubeadmConfigStatus(Status):
    initialization: KubeadmConfigInitialization = part(KubeadmConfigInitialization)
    data_secret_name: str | None = None


class KubeadmConfig(Object):
    GROUP, VERSION, KIND = "bootstrap.cluster.x-k8s.io", "v1beta2", "KubeadmConfig"

    spec: KubeadmConfigSpec = part(KubeadmConfigSpec)
    status: KubeadmConfigStatus = part(KubeadmConfigStatus)


class KubeadmConfigResource(Model):
    metadata: TemplateMeta = part(TemplateMeta)
    spec: KubeadmConfigSpec = part(KubeadmConfigSpec)


class KubeadmConfigTemplateSpec(Model):
    template: Annotated[KubeadmConfigResource, Empty.ALLOWED]
    """Upstream refuses `{}`, but it is all that an empty v1beta1 template can become."""


class KubeadmConfigTemplate(Object):
    GROUP, VERSION, KIND = "bootstrap.cluster.x-k8s.io", "v1beta2", "KubeadmConfigTemplate"

    spec: KubeadmConfigTemplateSpec = Field(
        default_factory=lambda: KubeadmConfigTemplateSpec(template=KubeadmConfigResource())
    )
    """Upstream stores an empty template without it."""
