"""Edits of a running cluster's workers, from the command line."""

import json
from datetime import UTC, datetime

import pytest
import yaml

from tests.support.scenarios import kubectl, nodes, of_type, wait_until

SMALL, LARGE = "Standard_D2s_v3", "Standard_D4s_v3"
OUTDATED = "node.cluster.x-k8s.io/outdated-revision"


def workers(azkube):
    names = (id.rpartition("/")[2] for id in of_type(azkube, "virtualMachines"))
    return {name for name in names if "control-plane" not in name}


def apply(draft, azkube, *extra, status=0):
    arguments = ("--yes", "--timeout", "120s", "-o", "json", *extra)
    return draft.run(azkube, "apply", *arguments, status=status)


def apply_as_planned(draft, azkube, *extra):
    """Returns the machines that went and those that came, which must be just the plan's."""
    before = workers(azkube)
    planned = apply(draft, azkube, *extra).json()["machines"]
    going = {m["name"] for m in planned if m["action"] != "create"}
    coming = {m["replacement"] or m["name"] for m in planned if m["action"] != "delete"}
    after = workers(azkube)
    assert (before - after, after - before) == (going & before, coming)
    return going, coming


def rolling(**steps):
    return {"type": "RollingUpdate", "rollingUpdate": steps}


def vm_writes(azkube, since):
    """Each VM's first creation or deletion, in order."""
    writes = (w for w in azkube.writes()[since:] if w["path"].split("/")[-2] == "virtualMachines")
    return [method for method, _ in dict.fromkeys((w["method"], w["path"]) for w in writes)]


def test_r17_an_edit_rolls_the_planned_machines_and_labels_and_tags_roll_none(
    built, draft, programs
):
    first, size = workers(built), draft.template("AzureMachineTemplate")
    size["additionalTags"] = {"cost": "42"}
    draft.spec("MachineDeployment")["template"]["metadata"] = {"labels": {"team": "red"}}
    assert apply_as_planned(draft, built) == (set(), set())

    size["vmSize"], since = LARGE, len(built.writes())
    going, coming = apply_as_planned(draft, built)
    assert (going, len(coming)) == (first, 2)
    assert vm_writes(built, since) == ["PUT", "DELETE", "PUT", "DELETE"]
    found = [node for node in nodes(built, programs) if "-md-" in node["metadata"]["name"]]
    assert {node["metadata"]["name"] for node in found} == coming
    assert OUTDATED not in str(found)
    assert len(built.items("machinesets")) == 1
    assert len(of_type(built, "disks")) == 4  # The control plane has one for etcd.

    since = len(built.writes())
    again = apply(draft, built).json()
    assert again["machines"] + again["objects"] + built.writes()[since:] == []

    size["vmSize"] = SMALL
    draft.spec("MachineDeployment")["strategy"] = rolling(maxSurge=0, maxUnavailable=1)
    assert not apply_as_planned(draft, built)[1] & first
    assert vm_writes(built, since) == ["DELETE", "PUT", "DELETE", "PUT"]


def test_a_failing_rollout_keeps_the_old_machines_and_undoing_it_removes_only_the_failed(
    built, draft
):
    first = workers(built)
    rule = {"method": "PUT", "path": "virtualMachines/", "status": 400, "code": "InvalidParameter"}
    built.sandbox.configure({"rules": [rule]})
    draft.template("AzureMachineTemplate")["vmSize"] = LARGE
    assert "InvalidParameter" in apply(draft, built, status=1).stderr
    assert workers(built) == first

    draft.template("AzureMachineTemplate")["vmSize"] = SMALL
    going, coming = apply_as_planned(draft, built)
    assert (len(going), going & first, coming) == (1, set(), set())
    assert len(of_type(built, "networkInterfaces")) == 3
    assert [each["status"]["replicas"] for each in built.items("machinesets")] == [2]

    draft.template("MachineDeployment")["version"] = "v1.35.0"
    draft.spec("MachineDeployment")["strategy"] = rolling(maxUnavailable=2)
    assert "newer minor version" in apply(draft, built, "--skip-checks", status=1).stderr
    assert len([m for m in built.items("machines") if m["status"]["phase"] == "Running"]) == 3


@pytest.mark.thorough
def test_workers_scale_to_zero_and_back_and_roll_once_after_a_time(built, draft, programs):
    first, spec = workers(built), draft.spec("MachineDeployment")
    spec["replicas"] = 0
    assert apply_as_planned(draft, built) == (first, set())
    assert len(nodes(built, programs)) == 1

    spec["replicas"], spec["rolloutAfter"] = 1, "2100-01-01T00:00:00Z"
    _, second = apply_as_planned(draft, built)
    assert len(second - first) == 1

    spec["rolloutAfter"] = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    assert apply_as_planned(draft, built)[0] == second
    assert draft.plan(built)["machines"] == []

    # Cluster API's own way: a template under a new name. The old one is pruned in the rollout.
    third = workers(built)
    draft.find("AzureMachineTemplate", "demo-md-0")["metadata"]["name"] = "next"
    spec["template"]["spec"]["infrastructureRef"]["name"] = "next"
    (file,) = draft.template("KubeadmConfigTemplate")["files"]
    file["contentFrom"]["secret"]["name"] = "next-azure-json"
    assert apply_as_planned(draft, built, "--prune")[0] == third


@pytest.mark.thorough
def test_a_pause_and_on_delete_replace_only_the_machine_that_is_deleted(built, draft, programs):
    first, spec = workers(built), draft.spec("MachineDeployment")
    draft.template("AzureMachineTemplate")["vmSize"] = LARGE
    spec["paused"] = True
    assert apply_as_planned(draft, built) == (set(), set())
    tainted = (node for node in nodes(built, programs) if OUTDATED in str(node["spec"]))
    assert {node["metadata"]["name"] for node in tainted} == first

    spec["paused"], spec["strategy"] = False, {"type": "OnDelete"}
    assert apply_as_planned(draft, built) == (set(), set())

    leader, victim, other = (yaml.safe_dump(each) for each in built.items("machines"))
    refused = built("delete", "-f", "-", "--yes", input=leader, status=1)
    assert "part of the control plane" in refused.stderr
    told = built("delete", "-f", "-", "--yes", "--timeout", "120s", input=victim).stderr
    (heir,), (kept,) = workers(built) - first, workers(built) & first
    assert (heir in told, kept in other) == (True, True)

    own = yaml.safe_dump_all(o for o in draft.objects if o["metadata"]["name"] == "demo-md-0")
    told = built("delete", "-f", "-", "--yes", "--timeout", "120s", input=own).stderr
    assert (heir in told, kept in told, workers(built)) == (True, True, set())
    assert "demo-md-0" not in str([each["metadata"]["name"] for each in built.items("all")])


def test_a_set_with_no_deployment_rolls_onto_a_subnet_once_that_is_there(built, draft):
    draft.find("MachineDeployment")["kind"] = "MachineSet"
    draft.spec("MachineSet")["replicas"] = 1
    apply_as_planned(draft, built, "--prune")
    first, since = workers(built), len(built.writes())

    draft.template("AzureMachineTemplate")["networkInterfaces"] = [{"subnetName": "extra"}]
    subnets = draft.spec("AzureCluster")["networkSpec"]["subnets"]
    subnets.append({"name": "extra", "role": "node", "cidrBlocks": ["10.9.0.0/24"]})
    assert apply_as_planned(draft, built)[0] == first
    assert vm_writes(built, since) == ["PUT", "DELETE"]
    kinds = [write["path"].split("/")[-2] for write in built.writes()[since:]]
    assert "subnets" not in kinds[kinds.index("networkInterfaces") :]


def hold_with_pod_and_volume(azkube, programs, node):
    attachment = {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "VolumeAttachment",
        "metadata": {"name": "data"},
        "spec": {"attacher": "disk", "nodeName": node, "source": {"persistentVolumeName": "pv-1"}},
    }
    text = f"{guarded_pod(node)}---\n{json.dumps(attachment)}"
    kubectl(azkube, programs, "create", "--validate=false", "-f", "-", input=text)
    attached = ("--subresource=status", "--type=merge", "-p", '{"status": {"attached": true}}')
    kubectl(azkube, programs, "patch", "volumeattachment", "data", *attached)


def guarded_pod(node):
    labels = {"app": "ledger"}
    spec = {"nodeName": node, "containers": [{"name": "main", "image": "ledger"}]}
    budget = {"minAvailable": 1, "selector": {"matchLabels": labels}}
    return yaml.safe_dump_all(
        {"apiVersion": api, "kind": kind, "metadata": {"name": name, "labels": labels}, "spec": of}
        for api, kind, name, of in (
            ("v1", "Pod", "ledger-0", spec),
            ("policy/v1", "PodDisruptionBudget", "keep-ledger", budget),
        )
    )


def blocked(draft, azkube, words):
    """Apply until the deployment's status has these words, then die, and return the status."""

    def said():
        (deployment,) = azkube.items("machinedeployments")
        return str(deployment["status"]["conditions"])

    process = azkube.spawn("apply", "-f", "-", "--yes", "--timeout", "120s", input=draft.text)
    try:
        wait_until(lambda: process.poll(0.5) is not None or words in said())
    finally:
        process.send_signal(9)
        process.communicate()
    return said()


def test_r14_a_blocked_drain_names_node_pod_and_budget_and_ends_only_with_its_timeout(
    built, draft, programs
):
    node, other = sorted(workers(built))
    kubectl(built, programs, "create", "--validate=false", "-f", "-", input=guarded_pod(node))
    draft.template("AzureMachineTemplate")["vmSize"] = LARGE

    status = blocked(draft, built, "keep-ledger")
    assert f"draining Node {node}: pod default/ledger-0 cannot be evicted" in status
    assert "keep-ledger" in status
    cordoned = [n for n in nodes(built, programs) if n["spec"].get("unschedulable")]
    assert [each["metadata"]["name"] for each in cordoned] == [node]

    (vm,) = (id for id in of_type(built, "virtualMachines") if id.endswith(node))
    built.arm.write("POST", f"{vm}/powerOff")
    status = blocked(draft, built, "(unreachable)")
    assert f"Node {node} (unreachable): pod default/ledger-0 cannot be evicted" in status
    assert (len(workers(built)), {node, other} < workers(built)) == (3, True)

    (going,) = (m for m in built.items("machines") if m["metadata"]["name"] == node)
    began = datetime.fromisoformat(going["status"]["deletion"]["nodeDrainStartTime"])
    limit = int((datetime.now(UTC) - began).total_seconds()) + 3
    draft.template("MachineDeployment")["nodeDrainTimeout"] = f"{limit}s"
    process = built.spawn("apply", "-f", "-", "--yes", "--timeout", "120s", input=draft.text)
    wait_until(lambda: process.poll(0.1) is not None or node not in workers(built))
    assert (datetime.now(UTC) - began).total_seconds() >= limit
    _, told = process.communicate()
    assert process.returncode == 0, told
    assert f"gave up after {limit} s" in told
    assert not workers(built) & {node, other}


def test_hooks_and_volumes_hold_a_machine_and_a_rule_spares_a_pod(built, draft, programs):
    node, _ = sorted(workers(built))
    hold_with_pod_and_volume(built, programs, node)
    pods = [{"selector": {"matchLabels": {"app": "ledger"}}}]
    draft.add("MachineDrainRule", "spare", spec={"drain": {"behavior": "Skip"}, "pods": pods})
    draft.find("MachineDrainRule")["apiVersion"] = "cluster.x-k8s.io/v1beta2"
    before, after = (
        f"{stage}.delete.hook.machine.cluster.x-k8s.io/backup"
        for stage in ("pre-drain", "pre-terminate")
    )
    hooks = {before: "", after: ""}
    draft.spec("MachineDeployment")["template"]["metadata"] = {"annotations": hooks}
    draft.spec("MachineDeployment")["replicas"] = 1

    assert before in blocked(draft, built, before)
    assert "unschedulable" not in str(nodes(built, programs))
    del hooks[before]
    assert f"Node {node}: volume pv-1 is still attached" in blocked(draft, built, "pv-1")
    kubectl(built, programs, "delete", "volumeattachment", "data")
    assert after in blocked(draft, built, after)
    assert node in workers(built)
    del hooks[after]
    assert apply_as_planned(draft, built) == ({node}, set())
