"""What controllers find on Kubernetes, where writes count one by one and collection takes time."""

import pytest

from azkube.api.azure.machine import AzureMachine
from azkube.api.base import ObjectMeta
from azkube.api.common import TemplateMeta
from azkube.api.errors import TransientError
from azkube.api.kinds import from_json
from azkube.api.kubeadm import KubeadmConfig
from azkube.api.kubeadm_cluster import ClusterConfiguration
from azkube.api.kubernetes import Secret
from azkube.api.labels import CLUSTER_NAME
from azkube.core import credentials, fleet
from azkube.core.blueprint import Blueprint, Template
from azkube.runtime.clock import Clock, Timing
from azkube.runtime.controller import Context
from azkube.runtime.objects import Objects, set_owner
from tests.core.harbor import Harbor


def context(objects):
    return Context(objects, Clock(), Timing(), lambda *_: None)


async def test_parts_whose_machine_was_never_stored_are_removed():
    harbor = Harbor(None)
    spec = from_json(harbor.workers).spec.template.spec
    async with Objects.scratch(map(from_json, harbor.objects)) as objects:
        objects.cache.store.is_atomic = False
        owner = objects.get(type(from_json(harbor.plane)), "platform", "harbor-cp")
        named = (spec.infrastructure_ref, spec.bootstrap.config_ref)
        templates = [Template.read(objects, each, owner) for each in named]
        blueprint = Blueprint(
            owner, TemplateMeta(labels={CLUSTER_NAME: "harbor"}), spec, *templates
        )
        await fleet.add(objects, blueprint, blueprint.stamp("whole"), 1)
        for part in blueprint.stamp("killed").objects[:-1]:
            await objects.create(part)

        await fleet.tend(context(objects), blueprint)

        for kind in (AzureMachine, KubeadmConfig):
            assert [each.name for each in objects.list(kind)] == ["whole"]


async def test_a_new_cluster_does_not_take_the_keys_that_its_namesake_left():
    harbor = Harbor(None)
    cluster, plane = from_json(harbor.cluster), from_json(harbor.plane)
    left = Secret(metadata=ObjectMeta(name="harbor-ca", namespace="platform"))
    plane.metadata.uid = "earlier"
    set_owner(left, plane, controller=True)
    plane.metadata.uid = "later"

    async with Objects.scratch([cluster, plane, left]) as objects:
        with pytest.raises(TransientError, match="collect Secret/harbor-ca"):
            await credentials.ensure(context(objects), cluster, plane, ClusterConfiguration())
