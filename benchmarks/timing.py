"""What benchmarks share: timing the real program, and a result beside its target."""

import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

PROGRAM = Path(sys.executable).with_name("azkube")


@dataclass(frozen=True)
class Result:
    measure: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    @property
    def target(self):
        bounds = {"at least": self.at_least, "at most": self.at_most}
        said = (f"{word} {n:,.4g} {self.unit}" for word, n in bounds.items() if n is not None)
        return ", ".join(said).strip()

    @property
    def is_missed(self):
        # Written so that a result that is not a number misses too.
        is_low_enough = self.at_most is None or self.value <= self.at_most
        is_high_enough = self.at_least is None or self.value >= self.at_least
        return not (is_low_enough and is_high_enough)

    def row(self):
        value = f"{self.value:,}" if isinstance(self.value, int) else f"{self.value:,.2f}"
        return self.measure, f"{value} {self.unit}", self.target, "MISSED" * self.is_missed


def seconds(arguments, folder, runs, variables=None):
    """The median wall-clock time of a command that must succeed, start-up included."""
    env = {"HOME": str(folder), "LANG": "C.UTF-8"} | (variables or {})
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        done = subprocess.run([PROGRAM, *arguments], env=env, capture_output=True, text=True)
        times.append(time.perf_counter() - start)
        if done.returncode:
            sys.exit(f"azkube {arguments[0]} failed:\n{done.stdout[:2000]}{done.stderr[:2000]}")
    return statistics.median(times)


def cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
