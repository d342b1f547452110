"""What controllers may rely on, whichever store holds their objects."""

import asyncio
import json
from functools import partial

import pytest

from azkube.runtime.cache import Cache
from azkube.runtime.objects import Objects
from azkube.store.kubernetes.api import KubeApi
from azkube.store.kubernetes.store import KubernetesStore
from azkube.store.protocol import Conflict, Key, Missing
from azkube.store.sqlite import SqliteStore
from tests.store.things import cluster, eventually, new_namespace


@pytest.fixture(params=["sqlite", "kubernetes"])
def kubeconfig(request):
    return request.param == "kubernetes" and request.getfixturevalue("shared_home").kubeconfig


@pytest.fixture
async def store(kubeconfig, tmp_path):
    if not kubeconfig:
        async with SqliteStore(tmp_path / "state.db") as opened:
            yield opened
        return
    async with (
        KubeApi(kubeconfig) as api,
        KubernetesStore(api, kinds=["Cluster"]) as opened,
    ):
        yield opened


@pytest.fixture
def thing():
    """Makes Clusters, in a namespace that no other test has."""
    return partial(cluster, namespace=new_namespace())


async def names(store, neighbour):
    found = await store.list("Cluster", neighbour["metadata"]["namespace"])
    return [body["metadata"]["name"] for body in found]


async def collected(store, look, wanted):
    """Only Kubernetes may take its time."""
    if not store.is_atomic:
        await eventually(look, wanted)
    return await look() == wanted


async def next_about(watch, body):
    async with asyncio.timeout(30):
        async for event in watch:
            if event.key == Key.of(body):
                return event
    return None


async def test_a_created_object_is_read_back_with_its_identity(store, thing):
    created = await store.create(thing("a"))

    assert await store.get(Key.of(created)) == created
    assert created["metadata"]["generation"] == 1
    assert created["metadata"]["uid"]
    with pytest.raises(Conflict):
        await store.create(thing("a"))


async def test_lists_are_ordered_and_can_keep_to_a_namespace(store, thing):
    one, other = sorted([new_namespace(), new_namespace()])
    for name, namespace in [("b", one), ("a", other), ("a", one)]:
        await store.create(thing(name, namespace=namespace))

    keys = map(Key.of, await store.list("Cluster"))
    assert [key.name for key in keys if key.namespace in (one, other)] == ["a", "b", "a"]
    assert len(await store.list("Cluster", other)) == 1


async def test_a_write_based_on_an_old_read_is_refused(store, thing):
    first = await store.create(thing("a"))
    await store.update({**first, "spec": {"paused": True}})

    with pytest.raises(Conflict):
        await store.update({**first, "status": {"phase": "Pending"}})


async def test_only_the_spec_raises_the_generation(store, thing):
    body = await store.create(thing("a"))
    body = await store.update({**body, "status": {"phase": "Pending"}})
    body = await store.update({**body, "metadata": {**body["metadata"], "labels": {"a": "b"}}})
    assert body["metadata"]["generation"] == 1

    body = await store.update({**body, "spec": {"paused": True}})
    assert body["metadata"]["generation"] == 2


async def test_a_write_that_changes_nothing_keeps_the_version(store, thing):
    body = await store.create(thing("a"))

    assert await store.update(body) == body


async def test_status_is_stored_along_with_the_rest(store, thing):
    body = await store.create(thing("a") | {"status": {"phase": "Pending"}})
    assert body["status"] == {"phase": "Pending"}

    body = await store.update(
        body | {"spec": {"paused": True}, "status": {"observedGeneration": 1}}
    )
    assert (body["spec"], body["status"]) == ({"paused": True}, {"observedGeneration": 1})
    assert await store.get(Key.of(body)) == body


async def test_a_kind_without_a_status_upstream_has_one_here(store, thing):
    kind = {"apiVersion": "addons.cluster.x-k8s.io/v1beta2", "kind": "ClusterResourceSetBinding"}
    body = await store.create(thing("a") | kind | {"spec": {"clusterName": "a"}})

    body = await store.update(body | {"status": {"observedGeneration": 1}})

    assert (body["status"], body["metadata"]["generation"]) == ({"observedGeneration": 1}, 1)
    assert "annotations" not in body["metadata"]


async def test_an_annotation_may_be_as_long_as_a_large_ledger(store, thing):
    ledger = json.dumps([f"/subscriptions/s/resourceGroups/g/disks/{n}" for n in range(9000)])
    body = thing("a")
    body["metadata"]["annotations"] = {"azkube.io/ledger": ledger}
    body = await store.create(body)

    notes = {"azkube.io/ledger": ledger + " "}
    await store.update(body | {"metadata": body["metadata"] | {"annotations": notes}})

    assert len(ledger) > 256 * 1024
    assert (await store.get(Key.of(body)))["metadata"]["annotations"] == notes


async def test_a_finalizer_holds_an_object_until_it_is_removed(store, thing):
    key = Key.of(await store.create(thing("a", finalizers=["example.test/hold"])))

    marked = await store.delete(key)
    assert marked["metadata"]["deletionTimestamp"]

    released = {**marked, "metadata": {**marked["metadata"], "finalizers": []}}
    assert await store.update(released) is None
    assert await store.get(key) is None
    with pytest.raises(Missing):
        await store.update(released)


async def test_an_object_goes_with_its_last_owner(store, thing):
    one, two = await store.create(thing("one")), await store.create(thing("two"))
    child = await store.create(thing("child", owners=[one, two]))
    await store.create(thing("grandchild", owners=[child]))

    await store.delete(Key.of(one))
    assert await names(store, one) == ["child", "grandchild", "two"]

    await store.delete(Key.of(two))
    assert await collected(store, lambda: names(store, one), [])


async def test_collection_honours_finalizers(store, thing):
    owner = await store.create(thing("owner"))
    child = await store.create(thing("child", owners=[owner], finalizers=["example.test/hold"]))

    await store.delete(Key.of(owner))

    async def is_marked():
        return "deletionTimestamp" in (await store.get(Key.of(child)))["metadata"]

    assert await collected(store, is_marked, True)


async def test_a_watch_gives_each_change_after_the_snapshot(store, thing):
    await store.create(thing("before"))
    _, version = await store.snapshot()
    watch = store.watch(version)

    created = await store.create(thing("after"))
    assert (await next_about(watch, created)).body == created

    await store.delete(Key.of(created))
    event = await next_about(watch, created)
    assert (event.key, event.body) == (Key.of(created), None)
    await watch.aclose()


async def test_a_deletion_spares_a_namesake_of_which_the_cache_has_not_heard(store, thing):
    key, objects = Key.of(thing("a")), Objects(Cache(store))
    objects.cache.record(key, await store.create(thing("a")))
    await store.delete(key)
    namesake = await store.create(thing("a"))
    await objects.delete(key)
    assert await store.get(key) == objects.cache.bodies[key] == namesake
    await objects.delete(key)
    assert await store.get(key) is None
