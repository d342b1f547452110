"""The life of one cluster on a real etcd, API server and controller manager, with real charts."""

import os
import signal
import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.support.pool_cluster import PoolCluster
from tests.support.programs import program
from tests.support.registry import registry  # noqa: F401
from tests.support.scenarios import is_ready, kubectl, nodes, wait_until
from tests.support.yamls import dump_all

PROGRAMS = ["etcd", "kube-apiserver", "kube-controller-manager"]
OLD, NEW = "v1.33.4", "v1.34.3"
PATIENT = ("--yes", "--timeout", "180s")


def provide(azkube, *names):
    (azkube.folder / "bin").mkdir(exist_ok=True)
    for name in names:
        (azkube.folder / "bin" / name).symlink_to(program(name))


def children(azkube):
    """The ids of the programs that were started from this test's own PATH, by name."""
    listed = subprocess.run(
        ["ps", "-Awwo", "pid=,args="], capture_output=True, text=True, check=True
    )
    commands = (line.split()[:2] for line in listed.stdout.splitlines())
    own = azkube.folder / "bin"
    return {Path(path).name: int(pid) for pid, path in commands if Path(path).parent == own}


def guarded_pod(node):
    labels = {"app": "ledger"}
    pod = {"nodeName": node, "containers": [{"name": "main", "image": "ledger"}]}
    budget = {"minAvailable": 1, "selector": {"matchLabels": labels}}
    return dump_all(
        {"apiVersion": api, "kind": kind, "metadata": {"name": name, "labels": labels}, "spec": of}
        for api, kind, name, of in (
            ("v1", "Pod", "ledger-0", pod),
            ("policy/v1", "PodDisruptionBudget", "keep-ledger", budget),
        )
    )


def slowly_until(holds):
    wait_until(lambda: holds() or time.sleep(1))


def created_with_real_charts(azkube, programs, registry):  # noqa: F811
    options = ("demo", "--flavor", "machinepool", "--node-machine-count", 1, "-k")
    for version in (OLD, NEW):
        azkube.env |= registry.push_stand_ins(azkube("generate", *options, version).stdout)
    assert azkube("create", *options, OLD, *PATIENT).stdout == "Cluster demo is Ready.\n"
    assert [(is_ready(n), "providerID" in n["spec"]) for n in nodes(azkube, programs)] == [
        (True, True)
    ] * 2
    images = kubectl(azkube, programs, "get", "pods", "-A", "-o", "jsonpath={..spec..image}")
    assert f"{registry.host}/addons/tigera-operator:v1.0.0" in images
    assert sorted(children(azkube)) == PROGRAMS


def upgraded_past_a_budget(azkube, programs, cluster):
    (worker,) = (m["status"]["nodeRef"]["name"] for m in machines(cluster) if in_pool(m))
    kubectl(azkube, programs, "create", "-f", "-", input=guarded_pod(worker))
    upgrade = azkube.spawn("upgrade", "demo", "--to", NEW, *PATIENT)
    try:
        held = f"draining Node {worker}: pod default/ledger-0 cannot be evicted"
        slowly_until(lambda: upgrade.poll() is not None or held in str(machines(cluster)))
        assert "keep-ledger" in str(machines(cluster)), upgrade.output()
        assert "Running" in kubectl(azkube, programs, "get", "pod", "ledger-0")
        kubectl(azkube, programs, "delete", "pdb", "keep-ledger")
        assert upgrade.wait(180) == 0, upgrade.output()
    finally:
        upgrade.kill()
    versions = [n["status"]["nodeInfo"]["kubeletVersion"] for n in nodes(azkube, programs)]
    assert versions == [NEW] * 2
    assert f"kube-proxy:{NEW}" in kubectl(azkube, programs, "get", "ds", "-A", "-o", "wide")
    (history,) = azkube.sandbox.history().values()
    states = [event["etcd"] for event in history if "etcd" in event]
    assert all(state["quorum"] for state in states)
    assert max(len(state["members"]) for state in states) == 2
    assert len(states[-1]["members"]) == 1


def grown_only_with_a_live_token(azkube, programs, cluster):
    def expiry():
        marks = cluster.stored("Secret")["demo-mp-0"]["metadata"]["annotations"]
        return datetime.fromisoformat(marks["azkube.io/token-expires"])

    # Nothing renews the token in the scale set's model. azkube makes a new one before it grows.
    slowly_until(lambda: datetime.now(UTC) > expiry())
    azkube("scale", "demo", "--pool", "demo-mp-0", "--replicas", 2, *PATIENT)
    assert [is_ready(node) for node in nodes(azkube, programs)] == [True] * 3

    slowly_until(lambda: datetime.now(UTC) > expiry())
    slowly_until(lambda: "bootstrap-token" not in kubectl(azkube, programs, "get", "secrets", "-A"))
    cluster.autoscale("demo-mp-0", 3)
    refused = "the bootstrap token is unknown to the cluster or has expired; gave up"
    slowly_until(lambda: refused in boot_logs(azkube, cluster))
    assert len(nodes(azkube, programs)) == 3


def boot_logs(azkube, cluster):
    arm, logs = azkube.arm, []
    for instance in arm.get(f"{cluster.scale_set('demo-mp-0')}/virtualMachines")["value"]:
        status, _, links = arm.send(
            "POST", arm.url(f"{instance['id']}/retrieveBootDiagnosticsData")
        )
        if status == 200:
            with arm.opener.open(links["serialConsoleLogBlobUri"]) as reply:
                logs.append(reply.read().decode())
    return "".join(logs)


def machines(cluster):
    return list(cluster.stored("Machine").values())


def in_pool(machine):
    return "cluster.x-k8s.io/pool-name" in machine["metadata"]["labels"]


def kept_through_a_kill(azkube, programs):
    before = [node["metadata"]["uid"] for node in nodes(azkube, programs)]
    os.kill(azkube.sandbox.info().pid, signal.SIGKILL)
    wait_until(lambda: not children(azkube))
    assert azkube.run("sandbox", "status", "-o", "json").json()["kubernetes"] == "real"
    azkube.run("sandbox", "start", "--speed", 1000)
    assert [node["metadata"]["uid"] for node in nodes(azkube, programs)] == before


@pytest.mark.long
def test_a_cluster_is_created_upgraded_grown_and_deleted(azkube, programs, registry):  # noqa: F811
    provide(azkube, *PROGRAMS, "helm")
    azkube.start_sandbox()
    azkube.run("sandbox", "start", "--real-kubernetes")
    cluster = PoolCluster(azkube, life="15s")

    created_with_real_charts(azkube, programs, registry)
    refusal = azkube.run("sandbox", "start", "--light-kubernetes", status=1).stderr
    assert "holds clusters that were made with real Kubernetes" in refusal
    upgraded_past_a_budget(azkube, programs, cluster)
    kept_through_a_kill(azkube, programs)
    grown_only_with_a_live_token(azkube, programs, cluster)

    azkube("delete", "demo", *PATIENT)
    assert children(azkube) == {}
    assert list((azkube.sandbox_home / "clusters").iterdir()) == []
    started = azkube.run("sandbox", "start", "--light-kubernetes", "-o", "json").json()
    assert started["kubernetes"] == "light"


def test_missing_programs_are_named_and_not_fetched_unasked(azkube):
    provide(azkube, "etcd")
    said = azkube.run("sandbox", "start", "--real-kubernetes", status=2).stderr
    assert "needs kube-apiserver, kube-controller-manager" in said
    assert "--yes" in said
    status = azkube.run("sandbox", "status", "-o", "json").json()
    assert (status["endpoint"], status["kubernetes"]) == (None, "light")


def test_a_program_that_has_gone_since_is_named(azkube):
    provide(azkube, *PROGRAMS)
    azkube.start_sandbox()
    assert "real Kubernetes" in azkube.run("sandbox", "start", "--real-kubernetes").stdout
    azkube.run("sandbox", "stop")
    (azkube.folder / "bin" / "etcd").unlink()
    assert "its etcd is no longer at" in azkube.run("sandbox", "start", status=1).stderr


def test_a_sandbox_with_light_clusters_refuses_the_change(stored):
    said = stored.run("sandbox", "start", "--real-kubernetes", status=1).stderr
    assert "holds clusters that were made with the light API" in said
    assert "azkube sandbox reset" in said
