"""The AzureASOManaged kinds after the first apply: new pools, autoscalers, adoption and checks."""

import asyncio
import copy
import json

import pytest

from azkube.workload.client import Workloads
from tests.support import kubenet
from tests.support.scenarios import wait_until

POLICY = "serviceoperator.azure.com/reconcile-policy"
APPLY = ("apply", "-f", "-", "--yes", "--timeout", "60s")
INFRA = "infrastructure.cluster.x-k8s.io/v1beta1"
AKS = "containerservice.azure.com/v1api20240901"


def embedded(version, kind, name, spec, policy=None):
    metadata = {"name": name, "annotations": {POLICY: policy} if policy else {}}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}


def manifest(pools, *, version=None, policy=None, detached=(), network=(), **cluster):
    """The cluster that `kubenet.build` makes, with `pools` by their names."""
    name, group, objects = kubenet.NAME, kubenet.GROUP, []

    def add(api, kind, name, spec):
        objects.append({"apiVersion": api, "kind": kind, "metadata": {"name": name}, "spec": spec})
        return {"apiVersion": api, "kind": kind, "name": name}

    place = {"location": "eastus"}
    resources = [embedded("resources.azure.com/v1api20200601", "ResourceGroup", group, place)]
    resources += network
    refs = {
        "infrastructureRef": add(INFRA, "AzureASOManagedCluster", name, {"resources": resources})
    }
    spec = place | {"owner": {"name": group}, "dnsPrefix": name, **cluster}
    spec["identity"] = {"type": "SystemAssigned"}
    plane = {"resources": [embedded(AKS, "ManagedCluster", name, spec, policy)]}
    plane |= {"version": version} if version else {}
    refs["controlPlaneRef"] = add(INFRA, "AzureASOManagedControlPlane", name, plane)
    add("cluster.x-k8s.io/v1beta1", "Cluster", name, refs)
    for key, fields in copy.deepcopy(pools).items():
        replicas = fields.pop("replicas", 2)
        spec = {"owner": {"name": name}, "mode": "User", "vmSize": "Standard_D2s_v3", **fields}
        kept = "detach-on-delete" if key in detached else None
        resources = [embedded(AKS, "ManagedClustersAgentPool", key, spec, kept)]
        ref = add(INFRA, "AzureASOManagedMachinePool", key, {"resources": resources})
        machine = {
            "clusterName": name,
            "bootstrap": {"dataSecretName": ""},
            "infrastructureRef": ref,
        }
        spec = {"clusterName": name, "replicas": replicas, "template": {"spec": machine}}
        add("cluster.x-k8s.io/v1beta1", "MachinePool", key, spec)
    return "\n---\n".join(map(json.dumps, objects))


def cluster_id(azkube):
    group = f"{azkube.arm.subscription}/resourceGroups/{kubenet.GROUP}"
    return f"{group}/providers/Microsoft.ContainerService/managedClusters/{kubenet.NAME}"


def live_pools(azkube):
    listed = kubenet.aks(azkube.arm, "GET", f"{cluster_id(azkube)}/agentPools")[2]["value"]
    return {each["name"]: each["properties"] for each in listed}


def pool_writes(azkube, since=0):
    calls = [each for each in azkube.writes()[since:] if "/agentPools/" in each["path"]]
    return [(each["method"], each["path"].rpartition("/")[2]) for each in calls]


def findings(azkube, text):
    found = azkube("check", "-f", "-", "-o", "json", input=text, status=None).json()["findings"]
    return {each["rule"]: str(each) for each in found}


def blocked(azkube, pool, text, *extra):
    """Apply until a disruption budget holds up the pool's drain, then die and lift the budget."""
    config, labels = azkube("kubeconfig", kubenet.NAME).stdout, {"app": pool}
    metadata = {"name": f"guard-{pool}", "namespace": "default", "labels": labels}

    async def run():
        async with Workloads(azkube.sandbox.info().proxy_url) as workloads:
            api = workloads.connect(config)
            node, *_ = await api.list("v1", "Node", labels={"agentpool": pool})
            pod = {
                "nodeName": node["metadata"]["name"],
                "containers": [{"name": "a", "image": "a"}],
            }
            budget = {"minAvailable": 1, "selector": {"matchLabels": labels}}
            guard = ("policy/v1", "PodDisruptionBudget")
            for version, kind, spec in (("v1", "Pod", pod), (*guard, budget)):
                body = {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}
                await api.create(body)
            process = azkube.spawn(*APPLY, *extra, input=text)
            try:
                wait_until(lambda: process.poll(0.5) is not None or metadata["name"] in said())
            finally:
                process.send_signal(9)
                process.communicate()
            await api.delete(*guard, metadata["name"], "default")

    def said():
        return str(azkube.items("azureasomanagedmachinepools"))

    asyncio.run(run())
    assert metadata["name"] in said()
    assert pool in live_pools(azkube)


@pytest.mark.thorough
def test_a_pool_is_made_anew_through_a_stand_in_and_keeps_an_autoscaler_of_others(azkube):
    system = {"mode": "System"}
    azkube(*APPLY, input=manifest({"main": system, "old": {}, "kept": {}}, detached=["kept"]))
    scaling = {"enableAutoScaling": True, "minCount": 1, "maxCount": 5, "count": 3}
    body = {"properties": live_pools(azkube)["main"] | scaling}
    pool = f"{cluster_id(azkube)}/agentPools/main"
    kubenet.finish(azkube.arm, kubenet.aks(azkube.arm, "PUT", pool, body))

    before = len(azkube.writes())
    alone = manifest({"main": system | {"replicas": 1}})
    blocked(azkube, "old", alone, "--prune")
    azkube(*APPLY, "--prune", input=alone)
    assert pool_writes(azkube, before) == [("DELETE", "old")]
    assert set(live_pools(azkube)) == {"main", "kept"}

    larger = manifest({"main": system | {"vmSize": "Standard_D4s_v3", "replicas": 1}})
    before = len(azkube.writes())
    blocked(azkube, "main", larger)
    done = azkube(*APPLY, input=larger)
    assert "3 nodes are drained and deleted" in " ".join((done.stdout + done.stderr).split())
    steps = pool_writes(azkube, before)
    stand_in = steps[0][1]
    assert steps == [("PUT", stand_in), ("DELETE", "main"), ("PUT", "main"), ("DELETE", stand_in)]
    held = live_pools(azkube)["main"]
    assert held | scaling | system | {"vmSize": "Standard_D4s_v3"} == held

    azkube(*APPLY, input=larger)
    assert pool_writes(azkube, before) == steps


@pytest.mark.thorough
def test_a_resize_undone_while_the_pool_is_being_deleted_keeps_what_it_had(azkube):
    small, large = (
        manifest({"main": {"mode": "System", "replicas": 1, "vmSize": f"Standard_{size}_v3"}})
        for size in ("D2s", "D4s")
    )
    azkube(*APPLY, input=small)
    pool, theirs = f"{cluster_id(azkube)}/agentPools/main", {"upgradeSettings": {"maxSurge": "7"}}
    body = {"properties": live_pools(azkube)["main"] | theirs}
    kubenet.finish(azkube.arm, kubenet.aks(azkube.arm, "PUT", pool, body))
    no = {"status": 400, "code": "InvalidParameter", "message": "Not today."}
    azkube.sandbox.configure({"rules": [{"method": "DELETE", "path": "agentPools/main", **no}]})
    azkube(*APPLY, input=large, status=1)
    azkube.sandbox.configure({"rules": []})

    azkube.sandbox.start(speed=6)  # An operation keeps the speed at which it began.
    kubenet.aks(azkube.arm, "DELETE", pool)
    azkube.sandbox.start(speed=1000)
    told = azkube(*APPLY, input=small)
    assert "it is created again as it was" in " ".join((told.stdout + told.stderr).split())
    (held,) = live_pools(azkube).values()
    assert (held["vmSize"], held["upgradeSettings"]["maxSurge"]) == ("Standard_D2s_v3", "7")


def test_a_cluster_is_checked_adopted_orphaned_and_detached(azkube):
    cluster, subnet = kubenet.build(azkube.arm)
    main = {"mode": "System", "vnetSubnetReference": {"armId": subnet}}
    settings = {"networkProfile": {"networkPlugin": "kubenet"}}
    text = manifest({"main": main}, **settings)
    assert list(findings(azkube, text)) == ["aks-subnet-permission"]

    more = {"typo": {"vmSize": "Standard_D2s_v99"}, "huge": {"replicas": 1000}}
    found = findings(azkube, manifest({"main": main, **more}, version="v1.99.0", **settings))
    assert {"aks-version-not-offered", "quota-exceeded"} <= set(found)
    assert any("Standard_D2s_v99" in each for each in found.values())

    assert "--adopt" in azkube(*APPLY, input=text, status=1).stderr
    azkube(*APPLY, "--adopt", input=text)
    assert pool_writes(azkube) == []
    kubenet.grow_by_hand(azkube.arm, cluster, 3)
    assert "vmss000002" in findings(azkube, text)["node-without-route"]
    assert "vmss000002 of the pool main" in azkube("describe", kubenet.NAME).stdout

    before = azkube.writes()
    azkube("delete", kubenet.NAME, "--orphan", "--yes")
    assert (azkube.writes(), azkube.items("clusters")) == (before, [])

    azkube(*APPLY, "--adopt", input=manifest({"main": main}, policy="detach-on-delete", **settings))
    azkube("delete", kubenet.NAME, "--yes", "--timeout", "60s")
    assert azkube.items("clusters") == []
    assert not [each for each in azkube.writes() if each["method"] == "DELETE"]
    assert not kubenet.aks(azkube.arm, "GET", cluster)[2].get("tags")


def test_a_pool_moves_to_an_embedded_subnet_that_outlives_the_cluster(azkube):
    api, owner = "network.azure.com/v1api20201101", {"owner": {"name": "net"}}
    space = {"addressSpace": {"addressPrefixes": ["10.1.0.0/16"]}, "location": "eastus"}
    kind = "VirtualNetworksSubnet"
    network = [
        embedded(api, "VirtualNetwork", "net", space | {"owner": {"name": kubenet.GROUP}}),
        embedded(api, kind, "a", owner | {"addressPrefix": "10.1.0.0/22"}),
        embedded(api, kind, "b", owner | {"addressPrefix": "10.1.4.0/22"}, "detach-on-delete"),
    ]

    def apply(subnet, status=0, **fields):
        main = {"mode": "System", "vnetSubnetReference": {"kind": kind, "name": subnet}} | fields
        return azkube(*APPLY, input=manifest({"main": main}, network=network), status=status)

    apply("a")
    apply("b")
    ((name, held),) = live_pools(azkube).items()
    assert (name, held["vnetSubnetID"].rpartition("/")[2]) == ("main", "b")

    before = len(azkube.writes())
    apply("b", azureName="next")
    assert pool_writes(azkube, before) == [("PUT", "next"), ("DELETE", "main")]
    assert "System" in apply("b", 1, azureName="next", mode="User").stderr

    azkube("delete", kubenet.NAME, "--yes", "--timeout", "60s")
    vnet = azkube.arm.get(held["vnetSubnetID"].partition("/subnets/")[0])
    assert [each["name"] for each in vnet["properties"]["subnets"]] == ["b"]
    assert kubenet.aks(azkube.arm, "GET", cluster_id(azkube))[0] == 404
