"""What a cluster reads, and what wakes it, does not grow with the fleet."""

from functools import partial

import pytest

from azkube.api.azure.cluster import AzureCluster
from azkube.api.azure.identity import AzureClusterIdentity
from azkube.api.cluster import Cluster
from azkube.api.helm import HelmChartProxy
from azkube.api.labels import CLUSTER_NAME
from azkube.core.addons import charts_for
from azkube.operations.readable import models_around
from azkube.runtime.objects import Objects, key_of
from azkube.runtime.triggers import Triggers
from azkube.store.protocol import Key

READER = Key("Cluster", "default", "a")


def made(kind, name, spec, **metadata):
    head = {"apiVersion": kind.api_version(), "kind": kind.KIND}
    metadata = {"name": name, "namespace": "default"} | metadata
    return kind.from_json(head | {"metadata": metadata, "spec": spec})


def chart(name, selector, **metadata):
    spec = {"clusterSelector": selector, "chartName": "c", "repoURL": "https://charts.example"}
    return made(HelmChartProxy, name, spec, **metadata)


def own_chart(cluster):
    selector = {"matchLabels": {"app": "web", CLUSTER_NAME: cluster}}
    return chart(f"of-{cluster}", selector, labels={CLUSTER_NAME: cluster})


def network(name, identity, **metadata):
    return made(AzureCluster, name, {"location": "eastus", "identityRef": identity}, **metadata)


def watching(objects):
    """The objects as `READER` reads them, and the changes that would wake it."""
    triggers, waking = Triggers(), []
    objects.cache.listeners.append(
        lambda change: READER in triggers.concerned(change) and waking.append(change.key.name)
    )
    return Objects(objects.cache, READER, partial(triggers.note, READER)), waking


@pytest.fixture
def cluster():
    return made(Cluster, "a", {}, labels={"app": "web", "tier": ""})


async def test_a_cluster_reads_every_chart_that_selects_it_and_none_that_names_another(cluster):
    selectors = {
        "empty": {},
        "by-label": {"matchLabels": {"app": "web"}},
        "by-blank": {"matchLabels": {"tier": ""}},
        "by-expression": {"matchExpressions": [{"key": "app", "operator": "Exists"}]},
    }
    charts = [chart(*each) for each in selectors.items()] + list(map(own_chart, "abcdef"))
    charts += [chart("half", {"matchLabels": {"app": "web", "zone": "1"}})]
    charts += [chart("elsewhere", {}, namespace="theirs")]
    async with Objects.scratch(charts) as objects:
        assert {each.name for each in charts_for(cluster, objects)} == {*selectors, "of-a"}
        read = objects.addons_near(HelmChartProxy, cluster)
        assert {each.name for each in read} == {*selectors, "of-a", "half"}


async def test_a_cluster_is_woken_by_a_chart_that_comes_to_it_or_leaves_and_by_no_other(cluster):
    def aim(name, proxy):
        proxy.spec.cluster_selector.match_labels[CLUSTER_NAME] = name

    async with Objects.scratch([own_chart("b")]) as objects:
        reader, waking = watching(objects)
        assert charts_for(cluster, reader) == []
        await objects.delete(await objects.create(own_chart("c")))
        assert waking == []
        for name, count in (("a", 1), ("b", 0)):
            await objects.edit(own_chart("b"), partial(aim, name))
            assert len(charts_for(cluster, reader)) == count
        assert waking == ["of-b", "of-b"]


async def test_an_identity_finds_and_hears_of_its_own_users_in_any_namespace():
    spec = {"type": "WorkloadIdentity", "clientID": "c", "tenantID": "t"}
    identity = made(AzureClusterIdentity, "one", spec)
    networks = [network("near", {"name": "one"}), network("other", {"name": "two"})]
    networks += [network("namesake", {"name": "one"}, namespace="theirs")]
    networks += [network("far", {"name": "one", "namespace": "default"}, namespace="theirs")]
    async with Objects.scratch(networks) as objects:
        reader, waking = watching(objects)
        assert [each.name for each in reader.users_of(AzureCluster, identity)] == ["near", "far"]
        for each in networks:
            await objects.delete(each)
        assert waking == ["near", "far"]
        assert not objects.cache.indexed


def test_a_plan_sees_a_persons_secret_whichever_tool_owns_it(cluster):
    def secret(name, version, kind):
        owner = {"apiVersion": version, "kind": kind, "name": "b", "uid": "1"}
        metadata = {"name": name, "namespace": "default", "labels": {CLUSTER_NAME: "b"}}
        metadata["ownerReferences"] = [owner]
        return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata}

    shared = secret("sign-in", "external-secrets.io/v1", "ExternalSecret")
    theirs = secret("b-ca", Cluster.api_version(), "Cluster")
    bodies = {Key.of(each): each for each in (cluster.to_json(), shared, theirs)}

    assert [each.name for each in models_around([READER], bodies)] == ["a", "sign-in"]


def test_a_plan_parses_of_other_clusters_only_what_its_own_uses(cluster):
    lent = chart("lent", {}, labels={CLUSTER_NAME: "b"})
    loose = network("loose", {"name": "one"})
    theirs = [made(Cluster, "b", {}), own_chart("b"), network("b", {}, labels={CLUSTER_NAME: "b"})]
    ours = [cluster, own_chart("a"), lent, loose]
    bodies = {key_of(each): each.to_json() for each in (*ours, *theirs)}

    assert list(models_around([READER], bodies)) == ours
