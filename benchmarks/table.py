"""Running benchmarks so that one's failure costs only its own rows, and the table of them all."""

import tempfile
import time
import traceback
from dataclasses import dataclass, field
from pathlib import Path

from azkube.cli.output import table

HEADLINES = ("create", "idle", "throttling", "fleet", "aks_plan", "startup")
"""The benchmarks of the speed targets. They run first, and their targets open the table."""


@dataclass
class Run:
    name: str
    results: list = field(default_factory=list)
    trouble: str = ""
    """Why it did not end as it should."""

    @property
    def has_passed(self):
        return not (self.trouble or any(each.is_missed for each in self.results))

    def rows(self, *, only_targets=False):
        rows = [each.row() for each in self.results if each.target or not only_targets]
        return rows + [(self.name, "", "", self.trouble)] * bool(self.trouble)


def in_order(names):
    return [name for name in HEADLINES if name in names] + sorted(set(names) - set(HEADLINES))


def run_all(measures):
    """`measures` holds each benchmark's `measure` by name. True if all met their targets."""
    runs = [Run(name, trouble="NOT RUN") for name in in_order(measures)]
    for run in runs:
        print(f"\n{run.name} ...", flush=True)
        start = time.monotonic()
        goes_on = _carry_out(run, measures[run.name])
        print(_shown(run.rows()), f"({time.monotonic() - start:.0f} s)", sep="\n", flush=True)
        if not goes_on:
            break
    if len(runs) > 1:
        first = [row for r in runs if r.name in HEADLINES for row in r.rows(only_targets=True)]
        rest = [row for r in runs if r.name not in HEADLINES for row in r.rows(only_targets=True)]
        print("\nAll targets", _shown(first + rest), sep="\n")
    return all(run.has_passed for run in runs)


def _carry_out(run, measure):
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            for result in measure(Path(folder)):
                run.results.append(result)
    except KeyboardInterrupt:
        run.trouble = "INTERRUPTED"
        return False
    except BaseException:  # `sys.exit` and `pytest.fail` raise no Exception.
        traceback.print_exc()
        run.trouble = "FAILED"
    else:
        run.trouble = ""
    return True


def _shown(rows):
    return table([("MEASURE", "RESULT", "TARGET", ""), *rows])
