"""Any moment is a safe moment to die, and two commands never work on one cluster."""

import signal

import pytest

from tests.support.scenarios import (
    OWN_GROUP,
    apply_template,
    interrupt,
    is_ready,
    nodes,
    template_arguments,
    wait_until,
)


def start_apply(azkube):
    return azkube.spawn("apply", *template_arguments(), "--yes", env=OWN_GROUP)


@pytest.fixture
def undisturbed(built_once):
    return built_once.resources()


@pytest.mark.parametrize(
    ("how", "stride"),
    [(signal.SIGKILL, 1), pytest.param(signal.SIGINT, 3, marks=pytest.mark.thorough)],
    ids=["kill", "ctrl-c"],
)
@pytest.mark.long
def test_an_apply_stopped_again_and_again_ends_as_an_undisturbed_one(
    azkube, programs, undisturbed, how, stride
):
    stops = 0
    while interrupt(azkube, start_apply(azkube), how, len(azkube.writes()) + stride):
        stops += 1
        assert stops < 40, "it makes no headway"
    apply_template(azkube)

    assert stops >= 3
    assert azkube.resources() == undisturbed
    assert [is_ready(node) for node in nodes(azkube, programs)] == [True] * 3


def test_a_delete_killed_again_and_again_leaves_nothing(built):
    stops = 0
    while True:
        delete = built.spawn("delete", "demo", "--yes")
        if not interrupt(built, delete, signal.SIGKILL, len(built.writes()) + 3):
            break
        stops += 1
        assert stops < 40, "it makes no headway"

    assert stops >= 3
    assert built.resources() == []
    assert built.items("clusters") == built.items("secrets") == []


@pytest.mark.thorough
def test_the_sandbox_may_restart_between_two_halves_of_an_apply(azkube, programs, undisturbed):
    assert interrupt(azkube, start_apply(azkube), signal.SIGKILL, len(undisturbed) - 7)
    azkube.sandbox.stop()
    azkube.sandbox.start(speed=1000)

    apply_template(azkube)

    assert azkube.resources() == undisturbed
    assert [is_ready(node) for node in nodes(azkube, programs)] == [True] * 3


def test_a_second_apply_at_the_same_time_is_told_of_the_first(azkube):
    azkube.start_sandbox(speed=1)
    first = start_apply(azkube)
    try:
        wait_until(azkube.writes)
        second = apply_template(azkube, status=1)
    finally:
        first.kill()
        first.communicate()

    assert "already running" in second.stderr
    assert f"process {first.pid}" in second.stderr


@pytest.mark.thorough
def test_of_two_homes_that_start_together_only_one_builds(azkube, undisturbed):
    homes = [azkube, azkube.other_home()]

    processes = [start_apply(home) for home in homes]
    errors = [process.communicate(timeout=240)[1] for process in processes]

    statuses = [process.returncode for process in processes]
    assert sorted(statuses) == [0, 1], errors
    assert "--adopt" in errors[statuses.index(1)]
    homes[statuses.index(1)]("delete", "demo", "--yes")
    assert azkube.resources() == undisturbed
