"""The check as a condition: it holds back what is new, and nothing else."""

import asyncio
from contextlib import asynccontextmanager

from azkube.api.azure.cluster import AzureCluster
from azkube.api.azure.identity import AzureClusterIdentity
from azkube.api.azure.machine import AzureMachine
from azkube.api.azure.machine_pool import AzureMachinePool
from azkube.api.cluster import Cluster
from azkube.api.conditions import get_condition
from azkube.api.kinds import UPSTREAM_KINDS
from azkube.api.labels import CLUSTER_NAME
from azkube.api.machine_deployment import MachineDeployment
from azkube.api.machine_pool import MachinePool
from azkube.core.merge import APPLIED_FIELDS
from azkube.manager.preflight import CONDITION, gate
from azkube.provider.controllers import provider_controllers
from azkube.runtime.cache import ClusterKey
from azkube.runtime.clock import Clock, Timing
from azkube.runtime.objects import set_owner
from azkube.runtime.runner import Runner
from azkube.store.protocol import Key
from azkube.workload.client import Workloads
from tests.provider.clusters import manifest, only
from tests.support.shared import shared

FEWEST = {"CONTROL_PLANE_MACHINE_COUNT": "1", "WORKER_MACHINE_COUNT": "1"}
TOO_NEW = {"MachineDeployment/demo-md-0/template/spec/version": "v1.99.0"}


@asynccontextmanager
async def managed(world, **mode):
    """Gives a function that waits until something holds."""
    async with world.access() as access, Workloads(world.info.proxy_url) as workloads:
        controllers = gate(provider_controllers(access, workloads), access, **mode)
        options = {"clock": Clock(), "timing": Timing().scaled(1000), "notify": lambda *_: None}
        clusters = [ClusterKey("default", "demo")]
        async with Runner(world.objects, controllers, clusters, **options) as runner:

            async def until(holds):
                async with asyncio.timeout(60):
                    while not holds():
                        await runner.changed()

            yield until


def says(objects, text, kind=AzureCluster, type=CONDITION):
    def holds():
        found = get_condition(only(objects, kind), type)
        return found and text in f"{found.status} {found.reason} {found.message}"

    return holds


def is_built(objects):
    return lambda: all(each.status.ready for each in objects.list(AzureMachine))


async def test_nothing_is_written_until_all_is_there_and_passes_and_then_upkeep_goes_on(azure):
    async with azure.cluster(**FEWEST) as world:
        objects = world.objects
        identity = only(objects, AzureClusterIdentity)
        await objects.delete(identity)
        azure.sandbox.configure({"quotas": {"cores": 1}})
        async with managed(world) as until:
            await until(says(objects, "False WaitingForObjects error[dangling-reference]"))
            await until(says(objects, "False WaitingForObjects", type="Failed"))
            await objects.create(identity)
            await until(says(objects, "False PreflightFailed error[quota"))
            await until(says(objects, "True PreflightFailed", type="Failed"))
            assert azure.writes() == []

            azure.sandbox.configure({"quotas": None})
            await until(is_built(objects))
            assert says(objects, "True Passed")()

            def too_new(group):
                group.spec.template.spec.version = "v1.99.0"

            await objects.edit(only(objects, MachineDeployment), too_new)
            await until(says(objects, "False PreflightFailed"))
            network = only(objects, AzureCluster)
            await objects.edit(network, lambda own: own.spec.additional_tags.update(team="web"))
            await until(
                lambda: "team" in azure.arm.get(f"{azure.path}/resourceGroups/demo")["tags"]
            )

            pools = manifest(shared("upstream", "templates", "cluster-template-machinepool.yaml"))
            new = {each.KIND: each for each in pools if each.name == "demo-mp-0"}
            new["AzureMachinePool"].spec.template.ssh_public_key = "bm8="
            new["AzureMachinePool"].metadata.labels[CLUSTER_NAME] = "demo"
            await objects.create(new["KubeadmConfig"])
            await objects.create(new["MachinePool"])
            set_owner(new["AzureMachinePool"], only(objects, MachinePool), controller=True)
            await objects.create(new["AzureMachinePool"])
            await until(says(objects, "invalid-ssh-key", AzureMachinePool, "Ready"))
            assert says(objects, "WaitingForPreflight", AzureMachinePool, "Ready")()

            for kind in (AzureMachinePool, AzureMachine, AzureCluster):
                for obj in objects.list(kind):
                    await objects.delete(obj)
            await until(lambda: not objects.list(AzureCluster))
        assert azure.resources() == []


async def test_a_cluster_that_a_command_let_through_is_not_held(azure):
    async with azure.cluster(TOO_NEW, **FEWEST) as world:
        objects, mark = world.objects, {APPLIED_FIELDS: "{}"}
        await objects.edit(only(objects, Cluster), lambda c: c.metadata.annotations.update(mark))
        async with managed(world) as until:
            await until(lambda: only(objects, AzureCluster).status.ready)
        assert says(objects, "True CheckedByCommand")()


async def test_beneath_upstream_only_the_azure_kinds_are_judged(azure):
    async with azure.cluster(TOO_NEW, **FEWEST) as world:
        objects = world.objects
        objects.cache.foreign = UPSTREAM_KINDS
        await objects.set_fields(Key("Cluster", "default", "demo"), "spec", {"fromLater": 1})
        azure.sandbox.configure({"quotas": {"cores": 1}})
        async with managed(world, provider_only=True) as until:
            # Azure is asked only once the offline rules pass, and those would refuse the version.
            await until(says(objects, "error[quota-exceeded]"))
        assert azure.writes() == []
