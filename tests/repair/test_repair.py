"""Machines that break behind azkube's back, through the command line."""

import json
import re

import pytest

from tests.plan.draft import Draft
from tests.plane.trio import Trio
from tests.repair.marks import condemn
from tests.support.manager import log_of, running_manager
from tests.support.scenarios import GROUP, is_ready, kubectl, nodes, of_type, wait_until

APPLY = ("apply", "--yes", "--timeout", "90s")


def workers(azkube):
    return [id for id in of_type(azkube, "virtualMachines") if "control-plane" not in id]


def name_of(id):
    return id.rpartition("/")[2]


def act(azkube, vm, action):
    azkube.arm.write("POST", f"{vm}/{action}")


def remains_of(azkube, vm):
    return [id for id in azkube.resources() if name_of(vm) in id]


def condition(obj, type):
    return next((c for c in obj["status"].get("conditions", []) if c["type"] == type), {})


def await_silence(azkube, programs, count):
    wait_until(lambda: sum(map(is_ready, nodes(azkube, programs))) == count)


def with_health_check(draft, limit):
    spec = {
        "clusterName": "demo",
        "selector": {"matchLabels": {"cluster.x-k8s.io/deployment-name": "demo-md-0"}},
        "maxUnhealthy": limit,
        "unhealthyConditions": [{"type": "KernelDeadlock", "status": "True", "timeout": "1s"}],
    }
    draft.add("MachineHealthCheck", "workers", apiVersion="cluster.x-k8s.io/v1beta1", spec=spec)
    return draft


def test_r04b_a_deleted_vm_is_replaced_as_planned_and_its_interface_and_disk_go(built, programs):
    lost, other = workers(built)
    built.arm.delete(lost)
    assert remains_of(built, lost)

    (change,) = Draft().plan(built)["machines"]
    Draft().run(built, *APPLY)

    assert (change["action"], change["name"]) == ("replace", name_of(lost))
    assert "deleted" in change["why"]
    assert set(map(name_of, workers(built))) == {name_of(other), change["replacement"]}
    assert remains_of(built, lost) == []
    assert [is_ready(node) for node in nodes(built, programs)] == [True] * 3


def test_r12_a_stopped_vm_and_an_evicted_one_are_named_and_then_replaced(built, programs):
    draft = Draft()
    stopped = workers(built)[0]
    draft.add_workers("spot")
    draft.template("AzureMachineTemplate", "spot")["spotVMOptions"] = {}
    draft.run(built, *APPLY)
    (evicted,) = [id for id in workers(built) if "spot" in name_of(id)]
    act(built, stopped, "powerOff")
    act(built, evicted, "simulateEviction")
    wait_until(lambda: built.arm.get(evicted)["properties"]["provisioningState"] == "Succeeded")
    await_silence(built, programs, 2)

    planned = {each["name"]: each for each in draft.plan(built)["machines"]}
    applied = draft.run(built, *APPLY)

    for vm, state in ((stopped, "is stopped"), (evicted, "is deallocated, as after a spot")):
        assert state in planned[name_of(vm)]["why"]
        assert f"{name_of(vm)} is to be replaced: its VM {state}" in applied.stderr
        assert planned[name_of(vm)]["replacement"] in map(name_of, workers(built))
        assert remains_of(built, vm) == []
    assert [is_ready(node) for node in nodes(built, programs)] == [True] * 4


@pytest.mark.thorough
def test_a_failed_vm_is_replaced_only_if_its_node_stays_silent(built, programs):
    def break_all(method, path):
        rule = {"method": method, "path": path, "when": "operation"}
        error = {"status": 500, "code": "InternalDiskManagementError", "message": "No disk."}
        built.sandbox.configure({"rules": [rule | error]})

    def fail(vm, action):
        break_all("POST", action)
        built.arm.send("POST", built.arm.url(f"{vm}/{action}"))
        wait_until(lambda: built.arm.get(vm)["properties"]["provisioningState"] == "Failed")

    def once_failed(body):
        seen = {"status": "False", "reason": "VMFailed", "message": "its VM has failed"}
        body["status"]["conditions"].append({"type": "VMRunning", **seen})

    dead, recovered = workers(built)
    act(built, dead, "deallocate")
    fail(dead, "start")
    fail(recovered, "restart")
    break_all("PUT", f"virtualMachines/{name_of(dead)}")
    await_silence(built, programs, 2)
    Trio(built).rewrite("AzureMachine", name_of(recovered), once_failed)
    Trio(built).rewrite("Machine", name_of(recovered), condemn)

    (change,) = Draft().plan(built)["machines"]
    Draft().run(built, *APPLY)

    assert (change["name"], "No disk." in change["why"]) == (name_of(dead), True)
    assert set(map(name_of, workers(built))) == {name_of(recovered), change["replacement"]}
    assert built.arm.get(recovered)["properties"]["provisioningState"] == "Succeeded"


@pytest.mark.thorough
def test_a_cluster_that_is_mostly_or_wholly_off_or_gone_is_reported_and_left_alone(built, programs):
    everything, vms = built.resources(), of_type(built, "virtualMachines")
    for vm in workers(built):
        act(built, vm, "deallocate")
    await_silence(built, programs, 1)
    assert "more than half" in Draft().run(built, *APPLY, status=1).stderr.partition("error:")[2]

    act(built, next(vm for vm in vms if "control-plane" in vm), "deallocate")
    planned = Draft().plan(built)
    failed = Draft().run(built, *APPLY, status=1)

    assert (planned["machines"], len(planned["unrepaired"])) == ([], 3)
    assert "az vm start" in failed.stderr.partition("error:")[2]
    assert "its VM is deallocated" in built("describe", "demo").stdout
    assert built.resources() == everything

    for vm in vms:
        act(built, vm, "start")
    Draft().run(built, *APPLY)
    assert built.resources() == everything

    built.arm.delete(GROUP)
    assert "has lost its control plane" in Draft().run(built, *APPLY, status=1).stderr
    with running_manager(built) as manager:
        wait_until(lambda: "ResourceGroupDeleted" in log_of(manager))
    assert built.resources() == []


def test_r19_a_machine_that_never_joins_is_named_with_its_stage_and_boot_log(built):
    draft, serving = Draft(), workers(built)
    draft.add_workers("broken")
    draft.template("KubeadmConfigTemplate", "broken")["preKubeadmCommands"] = ["exit 7"]
    draft.add_workers("mute")
    mute = {"boot": {"storageAccountType": "Disabled"}}
    draft.template("AzureMachineTemplate", "mute")["diagnostics"] = mute

    error = draft.run(built, *APPLY, status=1).stderr.partition("error:")[2]

    quiet, broken = sorted(map(name_of, set(workers(built)) - set(serving)), reverse=True)
    log = built("logs", broken).stdout
    for shown in (error, built("describe", "demo").stdout):
        assert f"Machine/{broken} has booted, and has not joined" in shown
        assert "kubeadm join" in shown
        assert "exit status 7" in shown
    assert "exit status 7" in log
    assert not re.search(r"[a-z0-9]{6}\.[a-z0-9]{16}|PRIVATE KEY|bootdiagnostics/", error + log)
    assert "boot diagnostics are off" in built("logs", quiet, status=1).stderr
    assert broken in built("logs", "nobody", status=1).stderr


@pytest.mark.thorough
def test_a_health_check_under_a_manager_obeys_pause_and_its_limit(built, programs):
    def deadlock(vm, status="True"):
        patch = {"status": {"conditions": [{"type": "KernelDeadlock", "status": status}]}}
        patch["status"]["conditions"].append({"type": "Ready", "status": "True"})
        text = json.dumps(patch)
        kubectl(built, programs, "patch", "node", name_of(vm), "--subresource=status", "-p", text)

    def held():
        return [
            each
            for each in built.items("machines")
            if condition(each, "Ready").get("reason") == "TooManyUnhealthy"
        ]

    draft = with_health_check(Draft(), 1)
    draft.run(built, *APPLY)
    assert built.items("mhc")[0]["status"]["currentHealthy"] == 2
    first, second = workers(built)
    deadlock(first)
    deadlock(second)

    with running_manager(built) as manager:
        wait_until(lambda: log_of(manager).count("is not replaced") >= 2 and len(held()) == 2)
        allowed = condition(built.items("mhc")[0], "RemediationAllowed")
        assert (allowed["status"], allowed["reason"]) == ("False", "TooManyUnhealthy")
        assert "2 of 2 machines are not healthy" in built("describe", "demo").stdout

        draft.spec("Cluster")["paused"] = True
        draft.run(built, *APPLY)
        wait_until(lambda: all(condition(m, "Paused") for m in built.items("machines")))
        deadlock(second, "False")
        draft.run(built, *APPLY)
        assert len(held()) == 2
        assert workers(built) == [first, second]

        draft.spec("Cluster")["paused"] = False
        draft.run(built, *APPLY)

    assert remains_of(built, first) == []
    assert second in workers(built)
    assert [is_ready(node) for node in nodes(built, programs)] == [True] * 3
