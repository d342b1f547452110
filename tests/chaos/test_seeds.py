"""One seed for each kind of cluster. `make bench ARGS=chaos` runs hundreds."""

import pytest

from tests.chaos.play import play
from tests.chaos.story import COMMANDS, KINDS, story

# In the story of the pool, its scale set is left Failed with healthy instances.
SEEDS = {"vms": 309, "pool": 25, "aks": 5}


@pytest.mark.long
@pytest.mark.parametrize("kind", KINDS)
def test_a_cluster_survives_its_story(kind, tmp_path):
    told = story(SEEDS[kind])
    assert told.kind == kind

    counts = play(told, tmp_path)

    assert counts["faults"]
    assert counts["kills"]


def test_a_seed_always_tells_the_same_story_and_the_long_run_has_every_step():
    stories = [story(seed) for seed in range(1, 501)]
    assert stories == [story(seed) for seed in range(1, 501)]
    for kind in KINDS:
        steps = [step for each in stories if each.kind == kind for step in each.steps]
        assert {step.action for step in steps if step.kills and step.obstacle} == set(COMMANDS)
        assert {step.what for step in steps} >= {"tag", "resource", "namesake", "lose a worker"}
