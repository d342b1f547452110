"""A home that many share: what one person writes there harms no other's cluster."""

import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest

from azkube.api.errors import UserError
from azkube.manager.election import Election, Terms
from azkube.manager.fleet import Fleet
from azkube.manager.journal import Journal
from azkube.manager.shard import Shard
from azkube.manager.webhooks.neighbours import neighbours
from azkube.operations.readable import models_around
from azkube.operations.references import parts_of_clusters
from azkube.operations.requests import Request, stored_requests
from azkube.provider.access import AzureAccess
from azkube.runtime.cache import Cache, ClusterKey
from azkube.runtime.clock import Clock, Timing
from azkube.runtime.objects import Objects
from azkube.runtime.runner import Runner
from azkube.store.home import SqliteHome
from azkube.store.kubernetes import lease
from azkube.store.kubernetes.bodies import from_server
from azkube.store.kubernetes.home import KubernetesHome
from azkube.store.kubernetes.store import KubernetesStore
from azkube.store.protocol import Key
from azkube.store.sqlite import SqliteStore
from tests.admission.requests import first, template
from tests.admission.test_verdicts import stored
from tests.store.things import cluster


async def test_a_request_is_heard_only_for_clusters_of_its_own_namespace(api, namespace):
    store, own = KubernetesStore(api, namespace=namespace, kinds=["ConfigMap"]), (namespace, "a")
    for other in (None, ("theirs", "b"), ("", "b"), (namespace, 1), (namespace, "b%")):
        body = Request.new([ClusterKey(*own)], 0).to_json()
        asked = {"clusters": list(filter(None, [own, other])), "since": 0}
        await store.create(body | {"data": {"request": json.dumps(asked)}})
    await (cache := Cache(store)).load()
    assert [each.clusters for each in stored_requests(cache)] == [(own,)]


@pytest.mark.parametrize(
    ("kind", "text", "is_read"),
    [
        ("ClusterResourceSetBinding", '{"observedGeneration":1}', True),
        ("ClusterResourceSetBinding", '{"conditions":5}', False),
        ("Cluster", '{"conditions":[{}]}', False),
        ("ConfigMap", '{"conditions":[5]}', False),
        pytest.param("Cluster", "[" * 100_000, False, id="deep"),
    ],
)
def test_a_status_in_an_annotation_counts_only_if_it_is_one(kind, text, is_read):
    body = {"kind": kind, "metadata": {"name": "a", "annotations": {"azkube.io/status": text}}}
    assert ("status" in from_server(body)) == is_read


def test_a_chart_is_part_of_the_clusters_that_it_selects_and_a_broken_one_of_none():
    def chart(name, selector):
        metadata = {"name": name, "namespace": "default"}
        return {
            "kind": "HelmChartProxy",
            "metadata": metadata,
            "spec": {"clusterSelector": selector},
        }

    bodies = [cluster("a"), cluster("b"), cluster("a", namespace="theirs"), chart("all", {})]
    bodies.append(chart("own", {"matchLabels": {"cluster.x-k8s.io/cluster-name": "a"}}))
    bodies.append(chart("broken", {"matchLabel": {}}))
    parts = parts_of_clusters({Key.of(each): each for each in bodies})
    names = [{key.name for key in each} for each in parts.values()]
    assert names == [{"a", "all", "own"}, {"b", "all"}, {"a"}]


async def test_a_class_is_judged_with_as_few_requests_for_many_clusters_as_for_one(api, namespace):
    store, costs = KubernetesStore(api), []
    mine = stored([first(template("clusterclass"), "ClusterClass")])
    user = stored([first(template("topology"), "Cluster")])
    (own,), (user,) = mine.values(), user.values()
    own["metadata"]["namespace"] = namespace
    user["spec"]["topology"]["classRef"] = {"name": own["metadata"]["name"]}
    for names in ("a", "bcd"):
        for name in names:
            await store.create(user | {"metadata": {"name": name, "namespace": namespace}})
        before, around = api.requests, await neighbours(api, own)
        costs.append(api.requests - before)
    assert sorted(key.name for key in around) == list("abcd")
    assert costs[0] == costs[1]


async def test_a_command_that_wakes_after_its_lease_has_run_out_writes_nothing(
    shared_home, namespace, monkeypatch
):
    async def sleep_and_write():
        async with home.open(namespace) as store, home.cluster_lock(namespace, "a", "apply"):
            home.require_locks()
            monkeypatch.setattr(lease, "_clocks", lambda: (float("inf"),) * 2)
            for write in (home.require_locks, store.api.before_write):
                with pytest.raises(UserError, match="lost its Lease"):
                    write()
            await store.create(cluster("a", namespace=namespace))

    home = KubernetesHome(shared_home.kubeconfig, cloud="sandbox")
    with pytest.raises(UserError, match="lost its Lease"):
        await sleep_and_write()
    async with home.open(namespace) as store:
        assert await store.list("Cluster") == []


async def test_a_manager_stands_by_for_a_rival_whose_clock_is_behind(api, namespace):
    renewed = (datetime.now(UTC) - timedelta(seconds=200)).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    metadata = {"name": "rival", "namespace": namespace, "labels": {lease.LEASE_LABEL: "manager"}}
    spec = {"holderIdentity": "far", "leaseDurationSeconds": 120, "renewTime": renewed}
    await api.create(*lease.LEASES, {"metadata": metadata, "spec": spec})
    lines = asyncio.Queue()
    election = Election(api, namespace, Shard("team"), Terms(), Journal(lines.put_nowait))
    term = asyncio.create_task(election.term(asyncio.Event().wait))
    said = (await asyncio.wait_for(lines.get(), 30)).message
    term.cancel()
    await asyncio.wait([term])
    assert said.startswith("standing by, as the manager with the Lease rival")


async def test_a_refused_answer_is_told_once_and_stops_no_other_work(tmp_path):
    class Strict(SqliteStore):
        async def update(self, body):
            raise UserError("a policy forbids it")

    home, lines, asked = SqliteHome(tmp_path / "state.db"), [], ClusterKey("default", "a")
    async with Strict(None) as store, home.command_lock(*asked, "apply"):
        await store.create(Request.new([asked], 0).to_json())
        objects, access = await Objects.open(store), AzureAccess({}, Clock())
        runner = Runner(objects, [], (), clock=Clock(), timing=Timing())
        async with Fleet(
            home, objects.cache, runner, access, Journal(lines.append), Shard()
        ) as fleet:
            await fleet.tend()
            await fleet.tend()
    assert [each.message for each in lines if each.level == "error"] == ["a policy forbids it"]


async def test_a_lease_does_not_wait_behind_a_backlog_of_other_calls(api, namespace):
    place = ("v1", "configmaps", "absent", namespace)
    backlog = [asyncio.create_task(api.get(*place)) for _ in range(400)]
    await asyncio.sleep(0)
    held = lease.Lease(api, namespace, "leader", command="manager")
    assert await held.try_acquire()
    waiting = sum(not each.done() for each in backlog)
    await asyncio.gather(*backlog)
    await held.release()
    assert waiting > 16


def test_an_invalid_object_stops_only_the_commands_of_its_own_namespace():
    good, bad = cluster("a"), cluster("b", namespace="theirs") | {"spec": {"paused": "perhaps"}}
    bodies = {Key.of(each): each for each in (good, bad)}
    assert [each.name for each in models_around([Key.of(good)], bodies)] == ["a"]
    with pytest.raises(UserError, match="Cluster/b in namespace theirs is not valid"):
        list(models_around([Key.of(bad)], bodies))
