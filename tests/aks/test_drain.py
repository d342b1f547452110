"""An AKS pool is drained before it is deleted, and a plan counts its nodes."""

import base64
import json

import yaml

from tests.aks.helpers import PATIENT, Manifest, pools, writes, written_since
from tests.support.azkube import running_azkube
from tests.support.scenarios import GROUP, OWN_GROUP, kubectl, nodes, template_arguments, wait_until
from tests.workers.test_rollouts import guarded_pod

POOL = "AzureManagedMachinePool"
EXCLUDE = "machine.cluster.x-k8s.io/exclude-node-draining"


def cordons(azkube, programs, pool):
    return {
        node["metadata"]["name"]: bool(node["spec"].get("unschedulable"))
        for node in nodes(azkube, programs)
        if node["metadata"]["labels"]["kubernetes.azure.com/agentpool"] == pool
    }


def guard(azkube, programs, pool):
    """A pod that its budget cannot spare, on the pool's last node, and a loose one on its first."""
    first, last = sorted(cordons(azkube, programs, pool))
    loose = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "loose"}}
    loose["spec"] = {"nodeName": first, "containers": [{"name": "main", "image": "loose"}]}
    text = f"{guarded_pod(last)}---\n{json.dumps(loose)}"
    kubectl(azkube, programs, "create", "--validate=false", "-f", "-", input=text)
    return last


def killed_at(words, azkube, process):
    """Kill the command once a MachinePool's status has these words, and return that status."""

    def said():
        return str([each["status"]["conditions"] for each in azkube.items("mp")])

    try:
        wait_until(lambda: process.poll(0.3) is not None or words in said(), 30)
    finally:
        process.send_signal(9)
        _, told = process.communicate()
    status = said()
    assert words in status, told
    return status


def test_r14_r17_a_new_subnet_waits_for_a_budget_and_undoing_it_lifts_the_cordon(aks, programs):
    (network,) = (id for id in aks.resources() if id.startswith(GROUP) and "/subnets/" in id)
    subnet = f"{network.rpartition('/')[0]}/other"
    aks.arm.put(subnet, {"properties": {"addressPrefix": "10.9.0.0/16"}})
    node, manifest, earlier = guard(aks, programs, "pool0"), Manifest(), writes(aks)
    manifest.find(POOL, "pool0")["spec"]["subnetName"] = "other"
    plan = manifest.run(aks, "plan", status=None).stdout
    assert "2 nodes are drained and deleted" in plan
    assert "Machines: 2 to replace. vCPUs: 4 added, 4 removed." in plan

    status = killed_at("keep-ledger", aks, manifest.start(aks, "apply", *PATIENT))
    assert f"Node {node} of pool pool0: pod default/ledger-0 cannot be evicted" in status
    (stand_in,) = pools(aks).keys() - {"pool0", "pool1"}
    assert (written_since(aks, earlier), pools(aks)[stand_in]["mode"]) == (
        [f"PUT {stand_in}"],
        "System",
    )
    assert list(cordons(aks, programs, "pool0").values()) == [True, True]
    assert kubectl(aks, programs, "get", "pods", "-o", "name").split() == ["pod/ledger-0"]

    Manifest().run(aks, "apply", *PATIENT)
    assert sorted(pools(aks)) == ["pool0", "pool1"]
    assert list(cordons(aks, programs, "pool0").values()) == [False, False]

    earlier = writes(aks)
    killed_at("keep-ledger", aks, manifest.start(aks, "apply", *PATIENT))
    kubectl(aks, programs, "delete", "pdb", "keep-ledger")
    manifest.run(aks, "apply", *PATIENT)
    steps = [f"PUT {stand_in}", "DELETE pool0", "PUT pool0", f"DELETE {stand_in}"]
    assert written_since(aks, earlier) == steps
    assert pools(aks)["pool0"]["vnetSubnetID"] == subnet
    assert list(cordons(aks, programs, "pool0").values()) == [False, False]


def test_r14_a_prune_cordons_a_node_that_joins_and_ends_with_the_timeout(aks, programs):
    guard(aks, programs, "pool1")
    manifest = Manifest()
    manifest.drop("pool1")
    killed_at("keep-ledger", aks, manifest.start(aks, "apply", "--prune", *PATIENT))

    cluster = f"{GROUP}/providers/Microsoft.ContainerService/managedClusters/demo"
    url = f"{aks.arm.endpoint}{cluster}/agentPools/pool1?api-version=2025-08-01"
    assert aks.arm.send("PUT", url, {"properties": pools(aks)["pool1"] | {"count": 3}})[0] < 300
    wait_until(lambda: len(cordons(aks, programs, "pool1")) == 3)
    process, earlier = manifest.start(aks, "apply", "--prune", *PATIENT), writes(aks)
    try:
        wait_until(lambda: all(cordons(aks, programs, "pool1").values()), 20)
    finally:
        killed_at("keep-ledger", aks, process)
    assert written_since(aks, earlier) == []

    pool = manifest.documents = [Manifest().find("MachinePool", "pool1")]
    pool[0]["spec"]["template"]["spec"]["nodeDrainTimeout"] = "1s"
    told = manifest.run(aks, "delete", *PATIENT).stderr
    assert "gave up after 1 s" in told
    assert "Machines: 3 to remove. vCPUs: 0 added, 6 removed." in told
    assert written_since(aks, earlier) == ["DELETE pool1"]


def test_a_pool_whose_api_is_out_of_reach_stays_until_it_is_excluded(aks):
    config = yaml.safe_load(aks("kubeconfig", "demo").stdout)
    config["clusters"][0]["cluster"]["server"] = "https://private.azure.test"
    manifest, earlier = Manifest(), writes(aks)
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "demo-kubeconfig"}}
    secret["data"] = {"value": base64.b64encode(yaml.safe_dump(config).encode()).decode()}
    manifest.documents.append(secret)
    manifest.find(POOL, "pool1")["spec"]["name"] = "next"

    assert EXCLUDE in killed_at("cannot be drained", aks, manifest.start(aks, "apply", *PATIENT))
    assert written_since(aks, earlier) == ["PUT next"]

    manifest.find("MachinePool", "pool1")["metadata"]["annotations"] = {EXCLUDE: ""}
    assert "deleted undrained" in manifest.run(aks, "apply", *PATIENT).stderr
    assert written_since(aks, earlier) == ["PUT next", "DELETE pool1"]


def test_the_plan_of_embedded_pools_counts_their_nodes_too(tmp_path):
    with running_azkube(tmp_path) as azkube:
        plan = azkube("plan", *template_arguments("aks-aso"), env=OWN_GROUP, status=None).stdout
    assert "Machines: 4 to add. vCPUs: 8 added, 0 removed." in plan
