"""A control plane that loses machines at the worst moments, through the command line."""

import pytest

from tests.plane.trio import assert_orderly
from tests.repair.marks import condemn
from tests.support.manager import running_manager
from tests.support.scenarios import wait_until

PROGRESS = "waitForPreTerminateHookStartTime"


def test_with_two_of_three_lost_nothing_is_deleted_and_starting_one_is_the_way_out(trio):
    (lost, lost_id), (stopped, stopped_id), (kept, _) = sorted(trio.vms().items())
    trio.azkube.arm.delete(lost_id)
    trio.azkube.arm.write("POST", f"{stopped_id}/deallocate")
    machines, writes = set(trio.machines()), trio.azkube.writes()

    assert trio.planned() == []
    assert "az vm start" in trio.refusal()
    assert (set(trio.machines()), trio.azkube.writes()) == (machines, writes)
    assert set(trio.etcd()[-1]["members"]) == machines

    trio.azkube.arm.write("POST", f"{stopped_id}/start")
    trio.apply()
    assert machines - set(trio.machines()) == {lost}
    assert {stopped, kept} < set(trio.etcd()[-1]["running"]) == set(trio.vms())


def test_a_vm_lost_while_another_machine_was_being_drained_leaves_etcd_first(trio):
    (drained, _), (lost, id), (kept, _) = sorted(trio.vms().items())

    def drain(body):
        began = body["metadata"]["deletionTimestamp"] = body["metadata"]["creationTimestamp"]
        body["status"]["deletion"] = {PROGRESS: began}

    trio.rewrite("Machine", drained, drain)
    trio.azkube.arm.delete(id)
    trio.apply()

    states = trio.etcd()
    assert all(state["quorum"] for state in states)
    assert_orderly([state for state in states if lost not in state["members"]], 1, 3)
    assert {drained, lost, kept} & set(trio.vms()) == {kept}
    assert set(states[-1]["running"]) == set(trio.machines())


def test_a_machine_that_has_recovered_since_an_earlier_run_condemned_it_is_kept(trio):
    vms, writes = trio.vms(), trio.azkube.writes()
    trio.rewrite("Machine", min(vms), condemn)

    assert trio.planned() == []
    trio.apply()
    assert (trio.vms(), trio.azkube.writes()) == (vms, writes)


@pytest.mark.thorough
def test_a_machine_that_failed_to_join_does_not_keep_a_lost_one_from_its_repair(trio):
    old = trio.vms()
    trio.spec["kubeadmConfigSpec"]["joinConfiguration"]["nodeRegistration"]["name"] = "Not_A_Name"
    trio.refusal()
    (failed,), lost = set(trio.vms()) - set(old), min(old)
    trio.azkube.arm.delete(old[lost])

    assert {failed, lost} <= {each["name"] for each in trio.planned() if each["action"] != "create"}
    with running_manager(trio.azkube):
        wait_until(lambda: not {failed, lost} & set(trio.machines()))
    assert set(trio.etcd()[-1]["members"]) == set(old) - {lost} <= set(trio.vms())
