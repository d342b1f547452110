"""The engine under faults that only a script can place exactly."""

import pytest

from azkube.arm.errors import ArmError, AzureError
from azkube.arm.ids import ResourceId
from azkube.arm.ledger import Ledger
from azkube.arm.resource import Owner, Resource
from tests.arm.standin import REAL_ENDPOINT, RESET, SUBSCRIPTION, Answer, error

OWNER = Owner({"cluster_demo": "owned"}, "cluster-id", "one")
ID = ResourceId.of_group(SUBSCRIPTION, "g").resource("Microsoft.Compute/virtualMachines", "vm")
VM = Resource(ID, {"properties": {"osProfile": {"customData": "the join token"}}})
MISSING = error(404, "ResourceNotFound")
ACCEPTED = Answer(201, {}, {"azure-asyncoperation": f"{REAL_ENDPOINT}/op"})
SUCCEEDED = Answer(200, {"status": "Succeeded"})


def vm(state="Succeeded"):
    return Answer(200, {"tags": OWNER.marks, "properties": {"provisioningState": state}})


def methods(server):
    return " ".join(seen.method for seen in server.seen)


async def test_a_write_that_took_effect_despite_an_error_is_not_repeated(azure, server):
    server.answers(MISSING, error(504, "GatewayTimeout"), vm("Creating"), vm())
    await azure.engine.converge([VM], Ledger(), OWNER)
    assert methods(server) == "GET PUT GET GET"
    assert server.seen[1].headers["If-None-Match"] == "*"


async def test_r08_a_collision_is_retried_quietly_and_the_caller_is_told_why(azure, server):
    told = []

    async def note(progress):
        told.append((progress.state, progress.detail))

    busy = error(429, "RetryableError", "Subnet is updating.")
    server.answers(MISSING, busy, MISSING, ACCEPTED, SUCCEEDED, vm())
    await azure.engine.converge([VM], Ledger(), OWNER, note)
    waiting = ("waiting", "trying again after RetryableError: Subnet is updating.")
    assert told == [("started", ""), waiting, ("done", "")]


async def test_a_failed_resource_is_not_done_and_is_written_again_by_the_next_run(azure, server):
    ledger = Ledger()
    failure = {"code": "ZonalAllocationFailed", "message": "No room for the join token."}
    server.answers(MISSING, ACCEPTED, Answer(200, {"status": "Failed", "error": failure}))
    with pytest.raises(AzureError) as caught:
        await azure.engine.converge([VM], ledger, OWNER)
    assert str(caught.value) == "ZonalAllocationFailed: No room for (secret)."
    server.answers(vm("Failed"), vm("Failed"), ACCEPTED, SUCCEEDED, vm())
    done = await azure.engine.converge([VM], ledger, OWNER)
    assert [change.why for change in done.changes] == ["its last operation failed"]
    assert methods(server).count("PUT") == 2


async def test_an_operation_is_resumed_from_the_ledger(azure, server):
    stored = []

    async def die_once_accepted(text):
        stored.append(text)
        if "/op" in text:
            raise InterruptedError

    server.answers(MISSING, ACCEPTED)
    with pytest.raises(InterruptedError):
        await azure.engine.converge([VM], Ledger(None, die_once_accepted), OWNER)
    server.answers(vm("Creating"), Answer(200, {"status": "InProgress"}), SUCCEEDED, vm())
    await azure.engine.converge([VM], Ledger(stored[-1]), OWNER)
    assert methods(server) == "GET PUT GET GET GET GET"
    assert [seen.url for seen in server.seen[3:5]] == ["/op", "/op"]


@pytest.mark.parametrize("answer", [error(403, "AuthorizationFailed"), error(500, "Broken")])
async def test_r01_a_resource_that_cannot_be_read_is_not_taken_for_gone(azure, server, answer):
    ledger = Ledger()
    server.answers(MISSING, vm(), vm())
    await azure.engine.converge([VM], ledger, OWNER)
    server.answers(*[answer] * 100)
    with pytest.raises(AzureError) as caught:
        await azure.engine.destroy([], ledger, OWNER)
    assert (caught.value.status, caught.value.id) == (answer.status, ID)
    assert ID in ledger.entries


async def test_a_creation_that_is_refused_leaves_no_record(azure, server):
    ledger = Ledger()
    server.answers(MISSING, error(403, "AuthorizationFailed"))
    with pytest.raises(AzureError):
        await azure.engine.converge([VM], ledger, OWNER)
    assert not ledger


@pytest.mark.parametrize("text", ["{", "[]", '{"resources": {"x": {}}}'])
def test_a_damaged_ledger_is_a_clear_error(text):
    with pytest.raises(ArmError, match="damaged"):
        Ledger(text)


async def test_two_resets_far_apart_are_no_outage_while_reads_are_answered(azure, server):
    creating = [vm("Creating")] * 10
    server.answers(MISSING, RESET, *creating, vm("Failed"), RESET, vm())
    await azure.engine.converge([VM], Ledger(), OWNER)
    assert methods(server).count("PUT") == 2
