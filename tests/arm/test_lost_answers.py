"""Answers that are lost or behind the times, placed exactly by a script."""

import json

import pytest

from azkube.arm.errors import AzureError, Vanished
from azkube.arm.ids import ResourceId
from azkube.arm.ledger import Entry, Ledger
from azkube.arm.resource import Resource
from tests.arm.standin import RESET, SUBSCRIPTION, Answer, error
from tests.arm.test_engine_faults import ACCEPTED, ID, MISSING, OWNER, SUCCEEDED, methods, vm

VM = Resource(ID, {"location": "eastus"}, recreate=False)
OPERATION = {"url": "/op", "reports_status": True}


def made():
    return Answer(200, vm().body | VM.body)


def interrupted(**known):
    ledger = Ledger()
    ledger.entries[ID] = Entry(intent=VM.body, **known)
    return ledger


async def test_a_group_whose_answer_was_lost_is_not_taken_for_a_rivals(azure, server):
    group = Resource(ResourceId.of_group(SUBSCRIPTION, "g"), {"location": "eastus"})
    server.answers(MISSING, MISSING, RESET, made())
    await azure.engine.converge([group], Ledger(), OWNER)
    assert methods(server) == "GET GET PUT GET"


@pytest.mark.parametrize("status", [429, 502, 503])
async def test_a_sign_in_that_gets_an_outage_page_is_tried_again(azure, server, status):
    server.token_script.append(Answer(status, "<html>Our services aren't available</html>"))
    await azure.sign_in()
    assert len(server.sign_ins) == 2


async def test_a_new_machine_that_a_read_misses_is_not_created_again(azure, server):
    server.answers(MISSING, ACCEPTED, SUCCEEDED, MISSING, MISSING, made())
    await azure.engine.converge([VM], Ledger(), OWNER)
    assert methods(server).count("PUT") == 1


async def test_after_a_restart_it_counts_as_deleted_only_once_it_stays_missing(azure, server):
    server.answers(MISSING, SUCCEEDED, MISSING, made())
    await azure.engine.converge([VM], interrupted(operation=OPERATION), OWNER)

    azure.engine.forget_answers()
    server.answers(MISSING, SUCCEEDED, *[MISSING] * 7)
    with pytest.raises(Vanished):
        await azure.engine.converge([VM], interrupted(operation=OPERATION), OWNER)


@pytest.mark.parametrize("accepted", [False, True])
async def test_a_deletion_does_not_pass_over_what_may_just_have_been_made(azure, server, accepted):
    ledger = interrupted()
    if accepted:  # As a scale set is recorded.
        ledger.entries[ID] = Entry(applied=VM.body, operation=OPERATION)
    server.answers(MISSING, *[SUCCEEDED] * accepted, MISSING, made(), Answer(200), MISSING)
    done = await azure.engine.destroy([], ledger, OWNER)
    assert [change.id for change in done.changes] == [ID]
    assert methods(server).count("DELETE") == 1


async def test_an_edit_that_is_taken_back_is_not_judged_by_a_list_that_lags(azure, server):
    def sized(size):
        return {"properties": {"hardwareProfile": {"vmSize": size}}, "tags": OWNER.marks}

    ledger = Ledger()
    ledger.entries[ID] = Entry(applied=sized("large"))
    lagging = Answer(200, {"value": [{"id": ID, **sized("small")}]})
    server.answers(lagging, Answer(200, sized("large")))
    (change,) = await azure.engine.plan([Resource(ID, sized("small"))], ledger, OWNER)
    assert [(each.before, each.after) for each in change.fields] == [("large", "small")]


def blocked(*details):
    return Answer(409, {"error": {"code": "ResourceGroupDeletionBlocked", "details": details}})


@pytest.mark.parametrize(
    "outcome",
    [
        [blocked({"code": "InternalServerError"})],
        [blocked({"code": None, "message": '{"error": {"code": "RetryableError"}}'})],
        [error(500, "InternalServerError")] * 3,
    ],
)
async def test_a_deletion_whose_location_tells_of_failure_is_begun_again(azure, server, outcome):
    group = Resource(ID.ancestors[0], {"location": "eastus"})
    found_empty = (made(), Answer(200, {"value": []}), Answer(200, {"value": []}))
    server.answers(*found_empty, Answer(202, None, {"location": "/op"}), *outcome)
    server.answers(*found_empty, Answer(200), MISSING)
    await azure.engine.destroy([group], Ledger(), OWNER)
    assert methods(server).count("DELETE") == 2


async def test_an_outage_of_a_location_is_not_the_failure_of_its_operation(azure, server):
    outage = [error(503, "ServiceUnavailable")] * 4
    server.answers(Answer(202, None, {"location": "/op"}), *outage, Answer(200))
    await azure.client.delete(ID)
    assert methods(server).count("DELETE") == 1


def test_a_group_that_is_blocked_for_any_lasting_cause_is_not_tried_again():
    answer = blocked({"code": "InternalServerError"}, {"code": "ScopeLocked"})
    assert not AzureError.from_reply(409, {}, json.loads(json.dumps(answer.body))).transient


async def test_a_token_that_expires_twice_running_is_no_wrong_identity(azure, server):
    expired = error(401, "ExpiredAuthenticationToken")
    server.answers(MISSING, expired, expired, expired, MISSING, ACCEPTED, SUCCEEDED, made())
    await azure.engine.converge([VM], Ledger(), OWNER)
    assert server.seen[-1].headers["Authorization"] == "Bearer token-3"
