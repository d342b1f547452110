"""Answers that are lost or behind the times, placed exactly by a script."""

import pytest

from azkube.arm.errors import Vanished
from azkube.arm.ids import ResourceId
from azkube.arm.ledger import Entry, Ledger
from azkube.arm.resource import Resource
from tests.arm.standin import RESET, SUBSCRIPTION, Answer
from tests.arm.test_engine_faults import ACCEPTED, ID, MISSING, OWNER, SUCCEEDED, methods, vm

VM = Resource(ID, {"location": "eastus"}, recreate=False)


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
    operation = {"url": "/op", "reports_status": True}
    server.answers(MISSING, SUCCEEDED, MISSING, made())
    await azure.engine.converge([VM], interrupted(operation=operation), OWNER)

    azure.engine.forget_answers()
    server.answers(MISSING, SUCCEEDED, *[MISSING] * 7)
    with pytest.raises(Vanished):
        await azure.engine.converge([VM], interrupted(operation=operation), OWNER)


async def test_a_deletion_does_not_pass_over_what_may_just_have_been_created(azure, server):
    server.answers(MISSING, MISSING, made(), Answer(200), MISSING)
    done = await azure.engine.destroy([], interrupted(), OWNER)
    assert [change.id for change in done.changes] == [ID]
    assert methods(server).count("DELETE") == 1
