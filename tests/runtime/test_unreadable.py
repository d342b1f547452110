"""An object that our models refuse, as another release or a laxer CRD lets be stored."""

import asyncio

from azkube.api.cluster import Cluster
from azkube.runtime.cache import ClusterKey
from azkube.runtime.clock import Clock, Timing
from azkube.runtime.controller import Controller, Done
from azkube.runtime.objects import Objects
from azkube.runtime.runner import Runner
from azkube.store.protocol import Key
from azkube.store.sqlite import SqliteStore
from tests.store.things import cluster


async def test_it_fails_alone_and_others_still_see_that_it_is_there():
    seen = {}

    async def reconcile(own, ctx):
        seen[own.name] = [each.name for each in ctx.objects.list(Cluster, "default")]
        return Done()

    async with SqliteStore(None) as store:
        await store.create(cluster("bad") | {"spec": {"colour": "red", "paused": 3}})
        await store.create(cluster("newer") | {"status": {"mood": "fine"}})
        objects = await Objects.open(store)
        clusters = [ClusterKey("default", name) for name in ("bad", "newer")]
        controllers = [Controller(Cluster, reconcile)]
        async with (
            asyncio.timeout(30),
            Runner(objects, controllers, clusters, clock=Clock(), timing=Timing()) as runner,
        ):
            while not runner.report(clusters).has_seen_all:
                await runner.changed()
        bad, newer = [await store.get(Key("Cluster", *each)) for each in clusters]

    assert seen == {"newer": ["bad", "newer"]}
    assert newer["status"]["mood"] == "fine"
    ready, failed = bad["status"]["conditions"]
    assert (ready["status"], ready["reason"]) == ("False", "Unreadable")
    assert (failed["type"], failed["status"]) == ("Failed", "True")
    assert "spec.colour" in ready["message"]
