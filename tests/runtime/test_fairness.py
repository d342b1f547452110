"""What the runner does when very many objects want it at once."""

import asyncio

from azkube.api.base import ObjectMeta
from azkube.api.cluster import Cluster, ClusterSpec
from azkube.api.labels import SET_NAME
from azkube.runtime.cache import ClusterKey
from azkube.runtime.clock import Clock, Timing
from azkube.runtime.controller import Controller, Done
from azkube.runtime.objects import Objects
from azkube.runtime.runner import Runner


async def test_a_burst_of_workers_does_not_hold_up_other_work_and_all_get_their_turn():
    labels = {f"worker-{number}": {SET_NAME: "md"} for number in range(30)} | {"z-plane": {}}
    stored = [
        Cluster(metadata=ObjectMeta(name=name, labels=own), spec=ClusterSpec())
        for name, own in labels.items()
    ]
    ended = []

    async def reconcile(obj, ctx):
        for _ in range(5):
            await asyncio.sleep(0)
        ended.append(obj.name)
        return Done()

    scope = [ClusterKey("default", name) for name in labels]
    async with Objects.scratch(stored) as objects, asyncio.timeout(30):
        controllers = [Controller(Cluster, reconcile)]
        async with Runner(objects, controllers, scope, clock=Clock(), timing=Timing()) as runner:
            while not runner.report(scope).settled:
                await runner.changed()

    assert ended[0] == "z-plane"
    assert sorted(ended) == sorted(labels)
