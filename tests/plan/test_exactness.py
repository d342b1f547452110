"""A seeded walk of edits on one cluster. For a longer search, see docs/contributing.md."""

import os
import random

import pytest

from tests.plan.edits import Editor
from tests.plan.outsider import net_changes, planned_changes, snapshot
from tests.support.scenarios import of_type

SEEDS = os.environ.get("PLAN_SEEDS", "1").split(",")
ROUNDS = int(os.environ.get("PLAN_ROUNDS", "2"))
HAND = int(os.environ.get("PLAN_EDITS", "9"))


def machine_names(azkube):
    return {id.rpartition("/")[2] for id in of_type(azkube, "virtualMachines")}


def planned_machines(plan):
    """The names of those that go, and of those that come."""
    going = {each["name"] for each in plan["machines"] if each["action"] != "create"}
    named = {name for each in plan["machines"] for name in (each["name"], each["replacement"])}
    return going, named - going - {None}


@pytest.mark.timeout(200 * ROUNDS)
@pytest.mark.parametrize("seed", SEEDS)
def test_apply_changes_exactly_what_was_planned_and_the_next_plan_is_empty(built, draft, seed):
    chance = random.Random(seed)
    editor, deck, actions = Editor(chance, draft, built), [], set()
    machines = machine_names(built)
    for _ in range(ROUNDS):
        # Dealt from a deck, so that even a short walk meets every kind of edit.
        deck = deck or chance.sample(editor.edits, len(editor.edits))
        hand, deck = deck[:HAND], deck[HAND:]
        for edit in hand:
            edit()
        names, before = [edit.__name__ for edit in hand], snapshot(built)

        plan = draft.plan(built, "--prune", "--out", "saved")
        built("apply", "--plan", "saved", "--timeout", "3m")

        assert net_changes(before, snapshot(built)) == planned_changes(plan), names
        now = machine_names(built)
        assert (machines - now, now - machines) == planned_machines(plan), names
        machines = now
        again = draft.plan(built, "--prune")
        assert (again["changes"], again["objects"], again["machines"]) == ([], [], []), names
        actions |= {change["action"] for change in plan["changes"] + plan["machines"]}
    assert actions >= {"create", "update", "replace", "delete"}
