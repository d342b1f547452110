"""What only Kubernetes asks of a store and its cache: other writers, and broken connections."""

import asyncio
import json
import urllib.request
from contextlib import asynccontextmanager

import aiohttp
import pytest

from azkube.api.base import ObjectMeta
from azkube.api.cluster import Cluster, ClusterSpec
from azkube.api.errors import UserError
from azkube.api.kubernetes import Secret
from azkube.runtime.cache import ClusterKey
from azkube.runtime.clock import Clock, Timing
from azkube.runtime.controller import Controller, Done
from azkube.runtime.events import announcing
from azkube.runtime.objects import Objects
from azkube.runtime.runner import Runner
from azkube.store.kubernetes import api as client
from azkube.store.kubernetes import transport
from azkube.store.kubernetes.api import KubeApi
from azkube.store.kubernetes.events import BURST, Recorder
from azkube.store.kubernetes.store import KubernetesStore
from azkube.store.protocol import Key
from tests.store.things import cluster, eventually

CLUSTERS = ("cluster.x-k8s.io/v1beta2", "clusters")


@asynccontextmanager
async def following(api, namespace, kinds=("Cluster",)):
    async with KubernetesStore(api, namespace=namespace, kinds=kinds) as store:
        objects = await Objects.open(store)
        task = asyncio.create_task(objects.cache.follow())
        try:
            yield objects
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)


def names(objects):
    return sorted(key.name for key in objects.cache.bodies)


def new(name, namespace):
    return Cluster(metadata=ObjectMeta(name=name, namespace=namespace), spec=ClusterSpec())


def ready(objects, namespace, name):
    status = objects.cache.bodies[Key("Cluster", namespace, name)].get("status", {})
    return next((each for each in status.get("conditions", []) if each["type"] == "Ready"), {})


async def test_a_write_takes_one_request_for_each_part_that_it_changes(api, namespace):
    store = KubernetesStore(api)
    body = await store.create(cluster("a", namespace=namespace))
    spec, status = {"spec": {"paused": True}}, {"status": {"phase": "Pending"}}
    both = {"spec": {"paused": False}, "status": {"phase": "Failed"}}
    counts = []
    for edit in ({}, spec, status, both):
        before = api.requests
        body = await store.update(body | edit)
        counts.append(api.requests - before)
    assert counts == [0, 1, 1, 2]


async def test_what_models_do_not_hold_is_hidden_and_kept(api, namespace):
    applied = {"kubectl.kubernetes.io/last-applied-configuration": "{}"}
    metadata = {"generateName": "a-", "namespace": namespace, "annotations": applied}
    name = (await api.create("v1", "secrets", {"metadata": metadata}))["metadata"]["name"]
    async with following(api, namespace, ["Secret"]) as objects:
        secret = objects.get(Secret, namespace, name)
        assert secret.metadata.annotations == {}
        secret.set_text("key", "value")
        await objects.save(secret)

    raw = await api.get("v1", "secrets", name, namespace)
    assert (raw["metadata"]["annotations"], raw["data"]) == (applied, {"key": "dmFsdWU="})


async def test_helms_secrets_are_not_held_and_lists_are_paged(api, namespace, monkeypatch):
    monkeypatch.setattr(client, "PAGE_SIZE", 2)
    for name in "abcde":
        body = {"metadata": {"name": name, "namespace": namespace}}
        await api.create("v1", "secrets", body | {"type": "helm.sh/release.v1" * (name == "c")})
    async with following(api, namespace, ["Secret"]) as objects:
        assert names(objects) == list("abde")


async def test_a_deletion_during_an_outage_is_not_missed(api, namespace, config, link):
    for name in ("gone", "again"):
        await api.create(*CLUSTERS, cluster(name, namespace=namespace))
    async with KubeApi(config(proxy_url=link.url)) as own, following(own, namespace) as objects:
        await api.create(*CLUSTERS, cluster("seen", namespace=namespace))
        await eventually(lambda: "seen" in names(objects))
        gone = []
        objects.cache.listeners.append(lambda change: change.new or gone.append(change.key.name))
        link.cut()
        for name in ("gone", "again"):
            await api.delete(*CLUSTERS, name, namespace)
        await api.create(*CLUSTERS, cluster("again", namespace=namespace))
        write = asyncio.create_task(objects.create(new("waited", namespace)))
        await asyncio.sleep(0.1)
        link.is_up = True

        await write
        await eventually(lambda: names(objects), ["again", "seen", "waited"])
        assert sorted(gone) == ["again", "gone"]


@pytest.mark.thorough
async def test_a_watch_that_falls_silent_is_replaced(api, namespace, config, link, monkeypatch):
    monkeypatch.setattr(client, "WATCH_SECONDS", 1)
    monkeypatch.setattr(transport, "_TIMEOUT", aiohttp.ClientTimeout(total=2))
    async with KubeApi(config(proxy_url=link.url)) as own, following(own, namespace) as objects:
        await api.create(*CLUSTERS, cluster("a", namespace=namespace))
        await eventually(lambda: names(objects), ["a"])
        link.hush()
        await api.delete(*CLUSTERS, "a", namespace)
        await eventually(lambda: names(objects), [])


async def test_a_version_that_has_expired_brings_a_new_list(api, namespace, shared_home):
    await api.create(*CLUSTERS, cluster("a", namespace=namespace))
    async with KubernetesStore(api, namespace=namespace, kinds=["Cluster"]) as store:
        _, version = await store.snapshot()
        await api.delete(*CLUSTERS, "a", namespace)
        later = await api.create(
            "v1", "secrets", {"metadata": {"name": "a", "namespace": namespace}}
        )
        order = json.dumps({"revision": later["metadata"]["resourceVersion"]}).encode()
        url = f"{shared_home.server.etcd}/v3/kv/compaction"
        (await asyncio.to_thread(urllib.request.urlopen, url, order)).close()
        with pytest.raises(client.Gone):
            await anext(api.watch(*CLUSTERS, "1", namespace))

        watch = store.watch(version)
        event = await asyncio.wait_for(anext(watch), 30)
        await watch.aclose()
    assert (event.key.name, event.body) == ("a", None)


async def test_our_own_writes_are_heard_of_once_and_never_undone(api, namespace):
    async with following(api, namespace) as shared:
        me, changes = Key("Cluster", namespace, "me"), []
        objects = Objects(shared.cache, me)
        shared.cache.listeners.append(changes.append)
        for round in range(8):
            own = await objects.create(new("a", namespace))
            own.spec.paused, own.status.observed_generation = True, round + 1
            await objects.save(own)
            await objects.delete(own)
        await api.create(*CLUSTERS, cluster("last", namespace=namespace))
        await eventually(lambda: names(objects), ["last"])
    assert [change.author for change in changes] == [me] * 24 + [None]


async def test_writers_of_different_fields_all_get_their_way(api, namespace):
    await api.create(*CLUSTERS, cluster("a", namespace=namespace))

    async def write(name):
        objects = await Objects.open(KubernetesStore(api, namespace=namespace, kinds=["Cluster"]))
        own = objects.get(Cluster, namespace, "a")
        own.metadata.labels[name] = "yes"
        own.metadata.finalizers.append(f"example.test/{name}")
        await objects.save(own)

    await asyncio.gather(*map(write, "wxyz"))
    metadata = (await api.get(*CLUSTERS, "a", namespace))["metadata"]
    assert (sorted(metadata["labels"]), len(metadata["finalizers"])) == (list("wxyz"), 4)


async def test_a_refused_save_fails_alone_and_is_announced(api, namespace):
    async def reconcile(own, ctx):
        if own.name == "bad":
            own.metadata.labels["size"] = "far too long " * 9
        ctx.notify(own, "hello")
        return Done()

    async def said():
        events = await api.list("v1", "events", namespace)
        return {(each["involvedObject"]["name"], each["type"], each["reason"]) for each in events}

    async with KubernetesStore(api, namespace=namespace, kinds=["Cluster"]) as store:
        objects = await Objects.open(store)
        clusters = [ClusterKey(namespace, name) for name in ("bad", "good")]
        for each in clusters:
            await objects.create(new(each.name, namespace))
        settings = {"clock": Clock(), "timing": Timing()}
        async with (
            announcing(api, objects.cache, "test") as notify,
            Runner(
                objects, [Controller(Cluster, reconcile)], clusters, notify=notify, **settings
            ) as runner,
        ):
            wanted = {("good", "Normal", "Ready"), ("bad", "Warning", "KubernetesRefused")}
            await eventually(said, wanted | {(c.name, "Normal", "Notice") for c in clusters})
            (failure,) = runner.report(clusters).failures.values()
    assert isinstance(failure, UserError)
    assert "metadata.labels" in ready(objects, namespace, "bad")["message"]


async def test_events_are_counted_when_repeated_and_dropped_in_a_flood(api, namespace):
    about = await api.create(*CLUSTERS, cluster("a", namespace=namespace))

    async def counts():
        return sorted(each["count"] for each in await api.list("v1", "events", namespace))

    async with Recorder(api, "test") as recorder:
        for message in ["same"] * 3 + [str(number) for number in range(100)]:
            recorder.record(about, "Notice", message)
        recorder.record(about, "Failed", "a warning still gets through", is_warning=True)
        await eventually(counts, [1] * (BURST - 2) + [3])
