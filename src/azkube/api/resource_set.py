"""ClusterResourceSet: objects to create in clusters. Its binding records what each has had."""

from typing import Annotated, Literal

from pydantic import Field

from azkube.api.base import Model, Object, many, part
from azkube.api.conditions import Status
from azkube.api.fields import Empty, Text63, Text253, Text256, Time
from azkube.api.labels import LabelSelector


class ResourceReference(Model):
    kind: Literal["Secret", "ConfigMap"]
    name: Text253


class ClusterResourceSetSpec(Model):
    cluster_selector: Annotated[LabelSelector, Empty.ALLOWED]
    resources: list[ResourceReference] = Field(max_length=100)
    strategy: Literal["ApplyOnce", "Reconcile"] | None = None


class ClusterResourceSet(Object):
    GROUP, VERSION, KIND = "addons.cluster.x-k8s.io", "v1beta2", "ClusterResourceSet"

    spec: ClusterResourceSetSpec
    status: Status = part(Status)


class ResourceBinding(ResourceReference):
    applied: bool
    hash: Text256 | None = None
    last_applied_time: Time | None = None


class SetBinding(Model):
    cluster_resource_set_name: Text253
    resources: Annotated[list[ResourceBinding], Empty.ALLOWED] = many(100)


class Bindings(Model):
    bindings: Annotated[list[SetBinding], Empty.ALLOWED] = many(100)


class ClusterResourceSetBindingSpec(Bindings):
    cluster_name: Text63


class ClusterResourceSetBinding(Object):
    GROUP, VERSION, KIND = "addons.cluster.x-k8s.io", "v1beta2", "ClusterResourceSetBinding"

    spec: ClusterResourceSetBindingSpec
    status: Status = part(Status)
    """Upstream has none, and tells of all clusters at once on the set."""
