"""Scale sets that others write too: a policy, the cloud provider and the disk driver."""

import os

import pytest

from tests.plan.draft import Draft
from tests.support.others import NETWORK, Others, dig
from tests.support.scenarios import GROUP, of_type
from tests.support.schemas import put_problems
from tests.support.wiretap import wiretapped

POOL = f"{GROUP}/providers/Microsoft.Compute/virtualMachineScaleSets/demo-mp-0"
SERVICES = f"{NETWORK}/loadBalancers/demo"


@pytest.fixture
def draft():
    return Draft("machinepool")


def apply(azkube, draft):
    return draft.run(azkube, "apply", "--yes", "-o", "json", "--timeout", "3m").json()


def instances(azkube):
    if flexible := [id for id in of_type(azkube, "virtualMachines") if "/demo-mp-0_" in id]:
        return flexible
    return [each["id"] for each in azkube.arm.get(f"{POOL}/virtualMachines")["value"]]


@pytest.mark.long
def test_r05_ten_passes_leave_a_policys_tag_alone_and_a_tag_edit_replaces_no_instance(
    azkube, draft
):
    azkube.start_sandbox()
    azkube.sandbox.configure({"policies": {"tags": {"costCenter": "42"}}})
    draft.spec("MachinePool")["replicas"] = 1
    draft.spec("AzureMachinePool")["additionalTags"] = {"team": "blue", "old": "1"}
    apply(azkube, draft)
    tags, running, written = azkube.arm.get(POOL)["tags"], instances(azkube), len(azkube.writes())
    assert tags["costCenter"] == "42"

    for _ in range(10):
        plan = draft.run(azkube, "apply", "--skip-checks", "-o", "json").json()
        assert (plan["changes"], plan["objects"], plan["machines"]) == ([], [], [])
    assert azkube.writes()[written:] == []

    draft.spec("AzureMachinePool")["additionalTags"] = {"team": "blue", "new": "2"}
    assert apply(azkube, draft)["machines"] == []

    del tags["old"]
    assert azkube.arm.get(POOL)["tags"] == tags | {"new": "2"}
    assert instances(azkube) == running


@pytest.mark.parametrize("mode", ["Uniform", "Flexible"])
@pytest.mark.thorough
def test_a_pools_other_backend_pool_tag_and_volumes_survive_its_every_write(azkube, draft, mode):
    draft.spec("AzureMachinePool")["orchestrationMode"] = mode
    with wiretapped(azkube) as sent:
        apply(azkube, draft)
        others, old = Others(azkube), instances(azkube)
        traces = [*others.service(SERVICES), others.join_pool(POOL, SERVICES), others.tag(POOL)]
        disks = [others.volume(id, "Delete")[0] for id in old]
        others.tag(POOL, "Name", "mine")
        draft.spec("MachinePool")["replicas"] = 1
        template = draft.spec("AzureMachinePool")["template"]
        template["networkInterfaces"] = [{"acceleratedNetworking": False}]
        earlier = len(sent())

        apply(azkube, draft)

        puts = [write[1:] for write in sent()[earlier:] if write[0] == "PUT"]
        assert [problem for put in puts for problem in put_problems(*put)] == []
        (new,) = instances(azkube)
        assert new not in old
        assert dig(azkube.arm.get(POOL), "tags", "Name") == "demo-mp-0"
        assert others.lost(traces + disks) == []

        disks.append(others.volume(new, "Delete")[0])
        azkube("delete", "demo", "--yes", "--timeout", "3m")

        assert of_type(azkube, "disks") == sorted(disk.id for disk in disks)


def test_r08_an_idle_pass_takes_lists_and_reads_no_single_instance(azkube, draft):
    """For the scenario's full size, which is slow to build, set POOL_SIZE=200."""
    draft.spec("MachinePool")["replicas"] = size = int(os.environ.get("POOL_SIZE", "5"))
    apply(azkube, draft)
    assert len(instances(azkube)) == size
    earlier = len(azkube.calls())

    draft.run(azkube, "apply", "--skip-checks", "--timeout", "3m")

    calls = azkube.calls()[earlier:]
    assert {call["method"] for call in calls} == {"GET"}
    assert [call["path"] for call in calls if f"{POOL}/virtualMachines/" in call["path"]] == []
    assert len(calls) < 50
