"""A home that many share: what one person writes there harms no other's cluster."""

import json

import pytest

from azkube.api.errors import UserError
from azkube.manager.webhooks.neighbours import neighbours
from azkube.operations.references import parts_of_clusters
from azkube.operations.requests import Request, stored_requests
from azkube.runtime.cache import Cache, ClusterKey
from azkube.store.kubernetes import lease
from azkube.store.kubernetes.bodies import from_server
from azkube.store.kubernetes.home import KubernetesHome
from azkube.store.kubernetes.store import KubernetesStore
from azkube.store.protocol import Key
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
