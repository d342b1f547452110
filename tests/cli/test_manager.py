"""The manager, and the other commands beside it."""

import json
import signal

import pytest
import yaml

from tests.support.manager import log_of, running_manager
from tests.support.scenarios import GROUP, apply_template, is_ready, of_type, wait_until

PATIENT = ("--yes", "--timeout", "200s")


@pytest.mark.parametrize("value", ["soon", "0s", "-5m", "1s", "999999999h"])
def test_a_bad_token_life_is_told_before_anything_is_done(azkube, value):
    said = azkube("manager", env={"AZKUBE_BOOTSTRAP_TOKEN_TTL": value}, status=1).stderr
    assert f"AZKUBE_BOOTSTRAP_TOKEN_TTL is '{value}'" in said
    assert not (azkube.home / "sandbox.db").exists()


def test_there_is_one_manager_and_ctrl_c_ends_it_well(azkube):
    with running_manager(azkube, "-o", "json") as manager:
        assert f"(process {manager.pid})" in azkube("manager", status=1).stderr
        assert "a manager is running" in azkube("sandbox", "reset", status=1).stderr
        manager.send_signal(signal.SIGINT)
        lines = [json.loads(line) for line in manager.communicate()[0].splitlines()]
    assert manager.returncode == 0
    assert (lines[-1]["level"], lines[-1]["message"]) == ("info", "manager stopped")


@pytest.mark.thorough
def test_a_manager_builds_a_new_cluster_and_a_delete_beside_it_lists_what_was_kept(azkube):
    with running_manager(azkube, env={"AZKUBE_BOOTSTRAP_TOKEN_TTL": "10s"}) as manager:
        created = azkube("create", "demo", "--node-machine-count", 1, *PATIENT)
        assert created.stdout == "Cluster demo is Ready.\n"
        assert "Cluster/demo: Ready" in created.stderr
        assert "default/demo Cluster/demo: Ready" in log_of(manager)

        group = next(id for id in azkube.resources() if id.endswith("/resourceGroups/demo"))
        disk = f"{group}/providers/Microsoft.Compute/disks/payroll"
        properties = {"creationData": {"createOption": "Empty"}, "diskSizeGB": 8}
        azkube.arm.put(disk, {"location": "eastus", "properties": properties})
        deleted = azkube("delete", "demo", *PATIENT, "-o", "json").json()

        assert [(each["id"], "payroll" in each["why"]) for each in deleted["kept"]] == [
            (group, True)
        ]
        assert azkube.items("all") == azkube.items("configmaps") == []
        wait_until(lambda: "no longer managed" in log_of(manager))
    assert "PRIVATE KEY" not in log_of(manager)


def test_an_apply_beside_a_manager_gets_a_fresh_pass_and_only_its_own_failure(built):
    # At this speed the manager's own next try, and its next search for drift, are minutes away.
    built.sandbox.start(speed=1)
    with running_manager(built) as manager:
        apply_template(built, *PATIENT)
        group = built.arm.get(GROUP)
        built.arm.put(GROUP, {"location": group["location"], "tags": without_name(group["tags"])})

        refusal = {"status": 403, "code": "RequestDisallowedByPolicy", "message": "Not today."}
        built.sandbox.configure({"rules": [{"method": "PATCH", "path": "/tags/", **refusal}]})
        failed = apply_template(built, *PATIENT, "-o", "json", status=1).json()
        assert "Not today." in failed["errors"][0]["cause"]
        assert "error default/demo AzureCluster/demo: RequestDisallowed" in log_of(manager)

        built.sandbox.configure({"rules": None})
        apply_template(built, *PATIENT)
        assert built.arm.get(GROUP)["tags"] == group["tags"]


def without_name(tags):
    assert "Name" in tags
    return {key: value for key, value in tags.items() if key != "Name"}


def test_a_command_keeps_others_out_and_takes_over_from_a_manager_that_dies(built):
    with running_manager(built) as manager:
        built.sandbox.configure({"hold": True})
        scale = built.spawn("scale", "demo", "--replicas", 3, *PATIENT)
        wait_until(lambda: "Creating" in log_of(manager) and "Creating" in log_of(scale))
        assert "`azkube scale`" in built("delete", "demo", "--yes", status=1).stderr
        manager.kill()
        manager.wait()
    built.sandbox.configure({"hold": None})

    assert scale.wait() == 0, log_of(scale)
    assert "the manager has stopped" in log_of(scale)
    assert len(of_type(built, "virtualMachines")) == 4


def test_a_manager_finishes_a_killed_commands_work_across_a_sandbox_restart(built):
    built.sandbox.configure({"hold": True})
    scale = built.spawn("scale", "demo", "--replicas", 3, *PATIENT)
    wait_until(lambda: "Creating" in log_of(scale))
    with running_manager(built) as manager:
        scale.kill()
        wait_until(lambda: "managed from now on" in log_of(manager))
        built.sandbox.stop()
        built.started = False
        built.start_sandbox()
        built.sandbox.configure({"hold": None})
        wait_until(lambda: "Cluster/demo: Ready" in log_of(manager))
    assert [is_ready(each) for each in built.items("machines")] == [True] * 4


def test_what_needs_a_manager_is_told_while_none_runs(built):
    check = {
        "apiVersion": "cluster.x-k8s.io/v1beta2",
        "kind": "MachineHealthCheck",
        "metadata": {"name": "workers"},
        "spec": {
            "clusterName": "demo",
            "selector": {"matchLabels": {"cluster.x-k8s.io/deployment-name": "demo-md-0"}},
        },
    }
    applied = built("apply", "-f", "-", *PATIENT, input=yaml.safe_dump(check))
    for said in (applied.stderr, built("describe", "demo").stdout):
        assert "Start `azkube manager --sandbox`" in said
        assert "MachineHealthCheck/workers repairs no machine" in said
    with running_manager(built):
        assert built("describe", "demo", "-o", "json").json()["needsManager"] == []


def test_an_autoscaled_pool_needs_a_manager_and_cannot_be_scaled(azkube):
    text = azkube("generate", "demo", "--flavor", "machinepool", "--no-addons").stdout
    objects = {each["kind"]: each for each in yaml.safe_load_all(text)}
    objects["Cluster"]["spec"]["paused"] = True
    managed = {"cluster.x-k8s.io/replicas-managed-by": "cluster-autoscaler"}
    objects["MachinePool"]["metadata"]["annotations"] = managed
    edited = yaml.safe_dump_all(objects.values())
    azkube("apply", "-f", "-", "--yes", input=edited)

    assert "no new node can join" in azkube("describe", "demo").stdout
    refusal = azkube("scale", "demo", "--replicas", 5, "--yes", status=1).stderr
    assert "an autoscaler owns its count" in refusal
