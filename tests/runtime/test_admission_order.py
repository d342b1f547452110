"""A manager that starts begins on a few clusters at a time, and reaches every one."""

import asyncio

from azkube.api.base import ObjectMeta
from azkube.api.cluster import Cluster, ClusterSpec
from azkube.manager import fleet
from azkube.manager.journal import Journal
from azkube.manager.shard import Shard
from azkube.provider.access import AzureAccess
from azkube.runtime.clock import Clock, Timing
from azkube.runtime.controller import Controller
from azkube.runtime.objects import Objects
from azkube.runtime.runner import Runner
from azkube.store.home import SqliteHome


async def test_clusters_that_never_finish_do_not_starve_a_busy_managers_others(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(fleet, "_LONGEST_TURN", -1)  # Every turn counts as slow.
    monkeypatch.setattr(fleet, "_LONGEST_PLACE", 0.05)
    stored = [Cluster(metadata=ObjectMeta(name=f"c{n}"), spec=ClusterSpec()) for n in range(12)]
    home, begun = SqliteHome(tmp_path / "state.db"), set()

    async def reconcile(obj, ctx):
        begun.add(obj.name)
        await asyncio.Event().wait()

    controllers = [Controller(Cluster, reconcile)]
    access, journal = AzureAccess({}, Clock()), Journal(lambda _: None)
    async with (
        asyncio.timeout(30),
        Objects.scratch(stored) as objects,
        Runner(objects, controllers, (), clock=Clock(), timing=Timing()) as runner,
        fleet.Fleet(home, objects.cache, runner, access, journal, Shard()) as managed,
    ):
        while len(begun) < len(stored):
            await managed.tend()
            await asyncio.sleep(0.01)

    assert begun == {each.name for each in stored}
