"""The table of `make bench`."""

import math
import sys

from benchmarks.table import run_all
from benchmarks.timing import Result


def meeting(name):
    return lambda _: [Result(f"{name}-goal", 1, "s", 2), Result(f"{name}-detail", 1, "s")]


def ending_with(stop):
    def measure(_):
        yield Result("before", 1, "s", 2)
        stop()

    return measure


def interrupt():
    raise KeyboardInterrupt


def final_rows(capsys):
    printed = capsys.readouterr().out.partition("All targets\n")[2]
    return [(line.split()[0], line.split()[-1]) for line in printed.splitlines()[1:]]


def test_the_speed_targets_open_the_table(capsys):
    assert run_all({name: meeting(name) for name in ("check", "startup", "create")})
    assert [row[0] for row in final_rows(capsys)] == ["create-goal", "startup-goal", "check-goal"]


def test_one_that_fails_loses_no_row(capsys):
    assert not run_all({"a": ending_with(sys.exit), "b": meeting("b")})
    assert final_rows(capsys) == [("before", "s"), ("a", "FAILED"), ("b-goal", "s")]


def test_an_interrupt_stops_the_run_and_keeps_what_was_measured(capsys):
    assert not run_all({"a": meeting("a"), "b": ending_with(interrupt), "c": meeting("c")})
    rows = [("a-goal", "s"), ("before", "s"), ("b", "INTERRUPTED"), ("c", "RUN")]
    assert final_rows(capsys) == rows


def test_a_bound_is_missed_from_either_side_and_by_what_is_no_number():
    missed = [Result("", n, "", at_most=2, at_least=1).is_missed for n in (0, 1, 2, 3, math.nan)]
    assert missed == [True, False, False, True, True]
