"""`azkube sandbox fault`. tests/sandbox/test_faults.py has what each kind does."""

import json

import pytest


def ask(azkube, *words):
    return json.loads(azkube("sandbox", *words, "-o", "json").stdout)


def test_faults_add_up_outlive_a_restart_are_marked_and_go_with_reset(azkube):
    kinds = ask(azkube, "fault", "all", "--seed", "7")["faults"]
    assert [each["on"] for each in kinds] == [each["transient"] for each in kinds]
    azkube("sandbox", "fault", "--clear")
    azkube("sandbox", "fault", "throttle", "slow", "--rate", "0.5")
    azkube("sandbox", "fault", "paging", "--seed", "7", "--rate", "1")
    azkube("sandbox", "fault", "throttle", "--clear")
    azkube("sandbox", "stop")
    assert ask(azkube, "status")["faults"] == {
        "slow": {"seed": 0, "rate": 0.5},
        "paging": {"seed": 7, "rate": 1},
    }
    azkube("sandbox", "start")
    assert "These faults are on: slow, paging." in azkube("sandbox", "status").stdout
    azkube.arm.get(f"{azkube.arm.subscription}/resourceGroups")
    assert azkube("sandbox", "calls").stdout.split()[-1] == "paging"
    azkube("sandbox", "reset")
    assert not any(each["on"] for each in ask(azkube, "fault")["faults"])

    for words, said in {
        "slow flood": "no fault 'flood'; there are ",
        "flood --clear": "no fault 'flood'",
        "slow --rate 1.5": "at most 1",
        "slow --rate nan": "at most 1",
        "throttle --rate 0.5": "throttle takes no rate",
        "slow --match=": "not empty",
    }.items():
        assert said in azkube("sandbox", "fault", *words.split(), status=1).stderr
    assert ask(azkube, "status")["faults"] == {}


@pytest.mark.parametrize(
    ("words", "said"),
    [("--seed 1", "with a kind of fault"), ("slow --clear --rate 1", "cannot be combined")],
)
def test_options_that_would_do_nothing_are_refused(azkube, words, said):
    assert said in azkube("sandbox", "fault", *words.split(), status=1).stderr
