"""Drains that cannot end by themselves, and rollouts that a manager carries out."""

import pytest
import yaml

from tests.support.manager import running_manager
from tests.support.scenarios import nodes, of_type, wait_until
from tests.workers.test_rollouts import (
    LARGE,
    apply,
    apply_as_planned,
    hold_with_pod_and_volume,
    vm_writes,
    workers,
)

PATIENT = ("--yes", "--timeout", "120s")
HOOK = "pre-terminate.delete.hook.machine.cluster.x-k8s.io/backup"


def stuck(azkube, words, *arguments, input=""):
    """Run a command until it tells of this obstacle, then kill it."""
    process = azkube.spawn(*arguments, *PATIENT, input=input)
    try:
        wait_until(lambda: process.poll(0.1) is not None or words in "".join(process.output()))
        assert process.poll() is None, "".join(process.output())
    finally:
        process.send_signal(9)
        process.communicate()


@pytest.mark.thorough
def test_delete_again_with_an_edit_frees_a_deployment_and_then_a_cluster(built, draft, programs):
    node, _ = sorted(workers(built))
    hold_with_pod_and_volume(built, programs, node)
    draft.spec("KubeadmControlPlane")["machineTemplate"]["metadata"] = {"annotations": {HOOK: ""}}
    apply(draft, built)
    (group,) = built.items("md")
    stuck(built, "keep-ledger", "delete", "-f", "-", input=yaml.safe_dump(group))
    late = built(
        "delete", "-f", "-", "--yes", "--timeout", "1s", input=yaml.safe_dump(group), status=1
    )
    assert f"Machine/{node}: draining Node {node}: pod" in late.stderr.partition("timed out")[2]
    assert "azkube delete --sandbox -f" in apply(draft, built, status=1).stderr

    limits = {"nodeDrainTimeoutSeconds": 1, "nodeVolumeDetachTimeoutSeconds": 1}
    group["spec"]["template"]["spec"]["deletion"] = limits
    told = built("delete", "-f", "-", *PATIENT, input=yaml.safe_dump(group)).stderr
    assert f"gave up after 1 s of draining Node {node}" in told
    assert "volume pv-1 is still attached" in told
    assert (workers(built), len(nodes(built, programs))) == (set(), 1)

    stuck(built, HOOK, "delete", "demo")
    del draft.spec("KubeadmControlPlane")["machineTemplate"]["metadata"]
    draft.run(built, "delete", *PATIENT)
    assert built.items("machines") == []


@pytest.mark.thorough
def test_a_manager_rolls_as_planned_and_exclusions_end_a_blocked_drain(built, draft, programs):
    first, since = workers(built), len(built.writes())
    hold_with_pod_and_volume(built, programs, min(first))
    draft.template("AzureMachineTemplate")["vmSize"] = LARGE
    with running_manager(built):
        stuck(built, "keep-ledger", "apply", "-f", "-", input=draft.text)
        waivers = ("exclude-node-draining", "exclude-wait-for-node-volume-detach")
        annotations = {f"machine.cluster.x-k8s.io/{name}": "" for name in waivers}
        draft.spec("MachineDeployment")["template"]["metadata"] = {"annotations": annotations}
        assert apply_as_planned(draft, built)[0] == first
        assert not workers(built) & first
    assert vm_writes(built, since) == ["PUT", "DELETE", "PUT", "DELETE"]


def test_an_upgrade_names_the_machines_that_on_delete_leaves_behind(built, draft):
    draft.spec("MachineDeployment")["strategy"] = {"type": "OnDelete"}
    apply(draft, built)
    first = sorted(workers(built))
    said = built("upgrade", "demo", "--to", "v1.34.4", *PATIENT).stdout
    assert f"do not run Kubernetes v1.34.4 yet: {', '.join(first)}." in said


@pytest.mark.thorough
def test_timeouts_delete_a_deployment_of_a_cluster_whose_api_is_down(built, draft):
    stages = ("nodeDrain", "nodeVolumeDetach", "nodeDeletion")
    draft.template("MachineDeployment").update({f"{stage}Timeout": "1s" for stage in stages})
    apply(draft, built)
    first, group = workers(built), yaml.safe_dump(draft.find("MachineDeployment"))
    (vm,) = (id for id in of_type(built, "virtualMachines") if "control-plane" in id)
    built.arm.write("POST", f"{vm}/powerOff")
    told = built("delete", "-f", "-", *PATIENT, input=group).stderr
    assert all(f"`kubectl delete node {name}`" in told for name in first)
    assert workers(built) == set()
