"""Taking over from the files of `clusterctl move --to-directory`."""

import json

import pytest

from tests.support.scenarios import is_ready, kubectl, nodes, of_type
from tests.takeover.capz_azure import LEADER, SCALE_SET, TOKEN, WORKERS
from tests.takeover.capz_objects import PLANE, POOL, write


def node_uids(azkube, programs):
    return {n["metadata"]["name"]: n["metadata"]["uid"] for n in nodes(azkube, programs)}


def machine_changes(plan):
    return sorted((each["action"], each["name"]) for each in plan["machines"])


@pytest.mark.long
def test_nothing_is_replaced_and_the_cluster_lives_on(azkube, capz, programs):
    write(capz.folder, capz.objects)
    before, writes = azkube.resources(), azkube.writes()
    planned = azkube("plan", "-f", capz.folder, "-o", "json")
    plan = planned.json()
    assert (plan["machines"], plan["addons"]) == ([], [])
    assert {each["action"] for each in plan["changes"]} == {"update"}
    edited = {
        (each["id"], field["path"].rpartition(".")[2])
        for each in plan["changes"]
        for field in each["fields"]
        if not field["path"].startswith("tags")
    }
    assert edited <= {(SCALE_SET, "caching")}
    assert "ResourceGroup/demo-rg" in planned.stderr
    assert "--adopt" in azkube("apply", "-f", capz.folder, "--yes", status=1).stderr
    assert (azkube.writes(), azkube.items("clusters")) == (writes, [])

    azkube("apply", "-f", capz.folder, "--adopt", "--yes", "--timeout", "60s")
    assert azkube.resources() == before
    assert not [each for each in azkube.writes()[len(writes) :] if each["method"] == "DELETE"]
    machines = azkube.items("machines")
    theirs = sorted(name for kind, name in capz.named if kind == "Machine")
    assert sorted(each["metadata"]["name"] for each in machines if is_ready(each)) == theirs
    assert azkube.items("helmchartproxies") == []
    uids = node_uids(azkube, programs)
    secrets = kubectl(azkube, programs, "get", "secrets", "-n", "kube-system", "-o", "name")
    assert TOKEN[:6] not in secrets
    key = capz.named["Secret", "demo-ca"]["data"]["tls.crt"]
    assert key in azkube("kubeconfig", "demo").stdout

    azkube("scale", "demo", "--pool", "demo-md-0", "--replicas", "1", "--yes")
    azkube("scale", "demo", "--pool", POOL, "--replicas", "2", "--yes")
    assert len(node_uids(azkube, programs).items() & uids.items()) == 3
    stale = azkube("plan", "-f", capz.folder, "-o", "json").json()
    assert (stale["objects"], stale["machines"], stale["changes"]) == ([], [], [])

    template = capz.named["AzureMachineTemplate", "demo-md-0"]
    template["spec"]["template"]["spec"] |= {"vmSize": "Standard_D4s_v3", "sshPublicKey": ""}
    azkube("apply", "-f", "-", "--yes", input=json.dumps(template))
    now = node_uids(azkube, programs)
    assert (len(now), len(now.items() & uids.items()), now.keys() & WORKERS) == (4, 2, set())

    azkube("upgrade", "demo", "--to", "v1.34.3", "--yes")
    versions = [each["status"]["nodeInfo"]["kubeletVersion"] for each in nodes(azkube, programs)]
    assert versions == ["v1.34.3"] * 4
    assert not [id for id in azkube.resources() if any(n in id for n in (LEADER, *WORKERS))]

    azkube("delete", "demo", "--yes")
    assert azkube.resources() == []
    assert [
        each
        for kind in {k for k, _ in capz.named} - {"ResourceGroup"}
        for each in azkube.items(kind)
    ] == []


def test_what_upstream_would_replace_is_shown(azkube, capz):
    setup = capz.named["KubeadmControlPlane", PLANE]["spec"]["kubeadmConfigSpec"]
    setup["preKubeadmCommands"] = ["true"]
    template = capz.named["MachineDeployment", "demo-md-0"]["spec"]["template"]["spec"]
    template["failureDomain"] = "1"
    capz.named["AzureMachinePool", POOL]["spec"]["template"]["vmSize"] = "Standard_D4s_v3"
    write(capz.folder, capz.objects)
    plan = azkube("plan", "-f", capz.folder, "-o", "json").json()
    theirs = sorted(name for kind, name in capz.named if kind == "Machine")
    assert machine_changes(plan) == [("replace", name) for name in theirs]
    for cause in ("preKubeadmCommands", "failureDomain", "vmSize"):
        assert cause in json.dumps(plan["machines"])


def test_a_machine_that_goes_at_once_leaves_nothing(azkube, capz):
    for kind, name in (("MachineDeployment", "demo-md-0"), ("MachineSet", "demo-md-0-9fz4q")):
        capz.named[kind, name]["spec"]["replicas"] = 0
    write(capz.folder, capz.objects)
    azkube("apply", "-f", capz.folder, "--adopt", "--yes", "--timeout", "60s")
    assert len(of_type(azkube, "virtualMachines")) >= 1
    assert not [id for id in azkube.resources() if "md-0" in id]


def test_what_cannot_be_carried_on_with_is_refused(azkube, capz):
    def refusal(name, objects):
        write(azkube.folder / name, objects)
        return azkube("apply", "-f", name, "--adopt", "--yes", status=1).stderr

    def without(name):
        return [each for each in capz.objects if each["metadata"]["name"] != name]

    writes = azkube.writes()
    assert "demo-etcd" in refusal("keyless", without("demo-etcd"))
    assert "cluster-identity-secret" in refusal("nobody", without("cluster-identity-secret"))
    assert f"{WORKERS[1]} would be left unmanaged" in refusal("early", without(WORKERS[1]))
    capz.named["Machine", WORKERS[0]]["metadata"]["deletionTimestamp"] = "2026-02-01T00:00:00Z"
    assert f"{WORKERS[0]} is being deleted" in refusal("busy", capz.objects)
    assert (azkube.writes(), azkube.items("clusters")) == (writes, [])
