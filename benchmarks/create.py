"""Time to create a cluster: against the longest chain of operations, and with more workers.

SPEED in the environment changes the factor. The higher it is, the more azkube's own processor time
counts, since that is not scaled.
"""

import os
import resource
import subprocess
import sys
import time
from dataclasses import dataclass

from benchmarks import chain
from benchmarks.timing import PROGRAM, Result
from tests.support.azkube import running_azkube

SPEED = float(os.environ.get("SPEED", "5"))
CONTROL_PLANES = 3


@dataclass(frozen=True)
class Creation:
    status: int
    errors: str
    seconds: float
    """On Azure's clock, from the start of the program to its end."""
    processor_seconds: float
    calls: list
    ready_nodes: int


def create(folder, speed, control_planes, workers, faults=()):
    """One `azkube create` in a new sandbox."""
    with running_azkube(folder) as azkube:
        azkube.start_sandbox(speed)
        cores = 2 * (control_planes + workers)
        azkube.sandbox.configure({"quotas": dict.fromkeys(("cores", "standardDSv3Family"), cores)})
        if faults:
            azkube.run("sandbox", "fault", *faults)
        command = [PROGRAM, "create", "demo", "--sandbox", "--yes", "--timeout", "15m"]
        command += ["--control-plane-machine-count", str(control_planes)]
        command += ["--node-machine-count", str(workers)]
        start, used = time.perf_counter(), _processor_seconds()
        done = subprocess.run(command, env=azkube.env, capture_output=True, text=True)
        seconds, used = time.perf_counter() - start, _processor_seconds() - used
        events = [event for each in azkube.sandbox.history().values() for event in each]
        states = {event["node"]: event["state"] for event in events if "node" in event}
        ready = sum(state == "ready" for state in states.values())
        return Creation(done.returncode, done.stderr, seconds * speed, used, azkube.calls(), ready)


def measure(folder):
    least = chain.longest(CONTROL_PLANES)
    small = _whole(folder, 10)
    yield Result("create of 3 + 10 machines, over the chain", small.seconds / least, "times", 1.15)
    yield Result("  the longest chain, on Azure's clock", least, "s")
    yield from _details(small)
    large = _whole(folder, 100)
    yield Result(
        "100 workers over 10 workers, in time", large.seconds / small.seconds, "times", 1.3
    )
    yield from _details(large)


def _whole(folder, workers):
    made = create(folder / str(workers), SPEED, CONTROL_PLANES, workers)
    if made.status or made.ready_nodes != CONTROL_PLANES + workers:
        sys.exit(f"azkube create left {made.ready_nodes} Nodes ready:\n{made.errors[-2000:]}")
    return made


def _details(made):
    yield Result(f"  the create, on Azure's clock at speed {SPEED:g}", made.seconds, "s")
    yield Result("  its processor time", made.processor_seconds, "s")
    yield Result("  its calls to Azure", len(made.calls), "calls")


def _processor_seconds():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime
