"""What a runner does, and spares itself, while nothing changes."""

import asyncio
from collections import Counter

import pytest

from azkube.api.base import ObjectMeta
from azkube.api.cluster import Cluster, ClusterSpec
from azkube.api.errors import TransientError
from azkube.api.kubernetes import ConfigMap
from azkube.api.labels import CLUSTER_NAME
from azkube.runtime.cache import ClusterKey
from azkube.runtime.clock import Clock, Timing
from azkube.runtime.controller import Controller, Done
from azkube.runtime.objects import Objects
from azkube.runtime.runner import CLUSTERS_KEPT_PARSED, Runner
from azkube.runtime.schedule import Schedule
from azkube.store.protocol import Key
from azkube.store.sqlite import SqliteStore

DEMO = ClusterKey("default", "demo")


class SteppedClock(Clock):
    def __init__(self):
        self.time = 1000.0
        self._moved = asyncio.Event()

    def monotonic(self):
        return self.time

    async def sleep(self, seconds):
        end = self.time + seconds
        while self.time < end:
            await self._moved.wait()

    async def run_to(self, seconds, runner):
        """In steps of 10 s, each of which waits for the reconciles that it brings."""
        while True:
            for _ in range(10):
                await asyncio.sleep(0)
            while any(is_running for _, is_running, _ in runner.queue()):
                await asyncio.sleep(0.002)
            await asyncio.sleep(0)
            if self.time >= 1000 + seconds:
                return
            self.time += 10
            self._moved.set()
            self._moved.clear()


@pytest.fixture
async def objects(tmp_path):
    async with SqliteStore(tmp_path / "state.db") as store:
        yield await Objects.open(store)


def member(name, cluster="demo"):
    return ConfigMap(metadata=ObjectMeta(name=name, labels={CLUSTER_NAME: cluster}))


def running(objects, reconcile, clock, clusters=(DEMO,)):
    controllers = [Controller(ConfigMap, reconcile)]
    return Runner(objects, controllers, clusters, clock=clock, timing=Timing())


async def test_objects_made_at_different_times_resync_together_and_trust_nothing_older(objects):
    clock, seen = SteppedClock(), []

    async def reconcile(obj, ctx):
        seen.append((obj.name, clock.time - 1000, ctx.drift_known_after - 1000))
        return Done()

    async with running(objects, reconcile, clock) as runner:
        await objects.create(member("early"))
        await clock.run_to(250, runner)
        await objects.create(member("late"))
        await clock.run_to(900, runner)

    assert sorted(seen[2:]) == [("early", 610, 600), ("late", 610, 600)]


def test_the_resyncs_of_a_fleet_are_spread_over_the_period():
    schedule = Schedule(SteppedClock(), 600)
    minutes = Counter((schedule.next(number) - 1000.1) // 60 for number in range(100))

    assert sorted(minutes) == list(range(10))
    assert all(9 <= count <= 11 for count in minutes.values())


@pytest.mark.parametrize(
    ("trouble", "second"), [(None, 610), ("changed", 210), (TransientError("down"), 210)]
)
async def test_a_glance_spares_reconciles_until_a_change_or_the_resync(objects, trouble, second):
    clock, seen = SteppedClock(), []

    async def glance():
        if trouble is None or clock.time != 1210:
            return 30
        if isinstance(trouble, Exception):
            raise trouble
        return None

    async def reconcile(obj, ctx):
        seen.append(clock.time - 1000)
        return Done("", 30, glance)

    await objects.create(member("watched"))
    async with running(objects, reconcile, clock) as runner:
        await clock.run_to(second, runner)

    assert seen == [0, second]


async def test_objects_with_one_glance_share_it_and_all_hear_of_a_change(objects):
    clock, glanced, seen = SteppedClock(), [], []

    async def glance():
        glanced.append(clock.time - 1000)
        return None if clock.time == 1090 else 30

    async def reconcile(obj, ctx):
        seen.append((clock.time - 1000, obj.name))
        return Done("", 30, glance)

    members = [await objects.create(member(name)) for name in "abc"]
    async with running(objects, reconcile, clock) as runner:
        await clock.run_to(150, runner)
        for each in members:
            await objects.delete(each)
        await clock.run_to(300, runner)

    assert glanced == [30, 60, 90, 120, 150]
    assert sorted(seen) == [(time, name) for time in (0, 90) for name in "abc"]


async def test_what_is_final_has_no_resync_and_still_follows_an_edit(objects):
    clock, seen = SteppedClock(), []

    async def reconcile(obj, ctx):
        seen.append(clock.time - 1000)
        return Done(is_final=True)

    final = await objects.create(member("final"))
    async with running(objects, reconcile, clock) as runner:
        await clock.run_to(1300, runner)
        await objects.edit(final, lambda own: own.data.update(edited="yes"))
        await clock.run_to(1310, runner)

    assert seen == [0, 1300]


async def test_a_cluster_that_gave_up_its_models_reads_the_same_and_can_be_saved(objects):
    names = [f"c{number}" for number in range(CLUSTERS_KEPT_PARSED + 2)]
    for name in names:
        await objects.create(member(name, name))
    before, clock = dict(objects.cache.bodies), SteppedClock()
    own = objects.get(ConfigMap, "default", "c0")

    async def reconcile(obj, ctx):
        return Done()

    clusters = [ClusterKey("default", name) for name in names]
    async with running(objects, reconcile, clock, clusters) as runner:
        await clock.run_to(0, runner)

    key = Key("ConfigMap", "default", "c0")
    assert objects.cache.bodies == before
    assert objects.cache.bodies[key] is not before[key]
    own.data["edited"] = "yes"
    await objects.save(own)
    assert (await objects.cache.store.get(key))["data"] == {"edited": "yes"}


async def test_a_refresh_learns_what_another_process_made_and_deleted(objects, tmp_path):
    await objects.create(member("old"))
    async with SqliteStore(tmp_path / "state.db") as other:
        await other.delete(Key("ConfigMap", "default", "old"))
        await other.create(Cluster(metadata=ObjectMeta(name="new"), spec=ClusterSpec()).to_json())

    await objects.cache.refresh()

    assert list(objects.cache.bodies) == [Key("Cluster", "default", "new")]
