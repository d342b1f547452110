"""`--help`, and `get` of a state that holds a Ready cluster of 3 + 10 machines."""

from benchmarks.timing import Result, seconds
from tests.support.azkube import running_azkube

RUNS = 21


def measure(folder):
    yield Result("azkube --help", seconds(["--help"], folder, RUNS), "s", at_most=0.25)
    with running_azkube(folder) as azkube:
        azkube("create", "demo", "-u", 3, "--node-machine-count", 10, "--yes")
    # Its sandbox has stopped, and `get` needs none.
    home = {"AZKUBE_HOME": str(azkube.home)}
    for arguments in (["get"], ["get", "machines"]):
        taken = seconds(["--sandbox", *arguments], folder, RUNS, home)
        yield Result(f"azkube {' '.join(arguments)}", taken, "s", at_most=0.5)
