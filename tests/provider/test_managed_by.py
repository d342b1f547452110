"""Beneath another core, an AzureCluster that is `managed-by` another tool is that tool's."""

import asyncio

from azkube.api import labels
from azkube.api.azure.cluster import AzureCluster
from azkube.api.azure.machine import AzureMachine
from azkube.api.conditions import get_condition
from azkube.api.machine_deployment import MachineDeployment
from azkube.core.contract import Provided
from azkube.manager.preflight import CONDITION, gate
from azkube.provider.contract import standing_alone
from azkube.provider.controllers import provider_controllers
from azkube.provider.edits import cluster_edits
from azkube.runtime.clock import Clock, Timing
from azkube.runtime.controller import Context, Done
from azkube.runtime.objects import key_of
from azkube.runtime.step import step_at
from azkube.workload.client import Workloads
from tests.provider.clusters import only


async def test_its_spec_and_status_are_left_alone_and_its_machines_wait_for_both(azure):
    async with (
        azure.cluster(WORKER_MACHINE_COUNT="0") as world,
        world.access() as access,
        Workloads(world.info.proxy_url) as workloads,
        asyncio.timeout(60),
    ):
        objects, notes = world.objects, []
        ours = {each.kind: standing_alone(each) for each in provider_controllers(access, workloads)}
        ctx = Context(objects, Clock(), Timing().scaled(1000), lambda _, note: notes.append(note))
        key = key_of(only(objects, AzureCluster))

        async def step(kind):
            return await step_at(ours[kind], key_of(objects.list(kind)[0]), ctx)

        async def annotate(change):
            await objects.edit(
                only(objects, AzureCluster), lambda own: change(own.metadata.annotations)
            )

        def theirs():
            return objects.body(key)["spec"], objects.body(key).get("status")

        await annotate(lambda found: found.update({labels.MANAGED_BY: "terraform"}))
        written = theirs()
        await step(AzureCluster)
        assert "does not exist" in notes[-1]
        assert theirs() == written
        assert Provided(objects.body(key)).waiting()

        await objects.set_fields(key, "status", {"initialization": {"provisioned": True}})
        written = theirs()
        assert Provided(objects.body(key)).waiting() is None
        assert (await step(AzureMachine)).reason == "WaitingForClusterInfrastructure"

        # The other tool builds the network.
        async with azure.cluster(WORKER_MACHINE_COUNT="0") as other:
            elsewhere = Context(other.objects, ctx.clock, ctx.timing, ctx.notify)
            assert isinstance(await step_at(ours[AzureCluster], key, elsewhere), Done)
            assert get_condition(only(other.objects, AzureCluster), "Ready").status == "True"
        assert isinstance(await step(AzureCluster), Done)
        assert theirs() == written
        assert isinstance(await step(AzureMachine), Done)

        # The newer flag alone is as good as `status.ready`.
        old, new = only(objects, AzureCluster), objects.get(AzureCluster, *key[1:])
        old = old.model_copy(deep=True)
        old.metadata.annotations.pop(labels.LEDGER, None)
        del new.metadata.annotations[labels.MANAGED_BY]
        assert any(labels.MANAGED_BY in each.path for each in cluster_edits(old, new))

        # What an earlier release wrote is withdrawn, and the other tool's conditions stay.
        stale = {"status": "False", "reason": "Old", "lastTransitionTime": "2026-01-01T00:00:00Z"}
        conditions = [stale | {"type": each} for each in ("Ready", CONDITION, "Theirs")]
        await objects.set_fields(key, "status", {"conditions": conditions})
        (ours[AzureCluster],) = gate([ours[AzureCluster]], access)
        await step(AzureCluster)
        assert objects.body(key)["status"]["conditions"] == conditions[2:]
        assert Provided(objects.body(key)).waiting() is None

        # With no condition to hold it, a later check that fails is told.
        await objects.edit(
            only(objects, MachineDeployment),
            lambda own: setattr(own.spec.template.spec, "version", "v1.99.0"),
        )
        await asyncio.sleep((await step(AzureCluster)).retry_after)
        notes.clear()
        await step(AzureCluster)
        assert any("error[" in each and "1.99" in each for each in notes)
