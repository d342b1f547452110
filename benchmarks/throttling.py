"""Creating 200 machines while the sandbox enforces Azure's published request limits.

The factor is low so that the limits bind: at a high one, the buckets refill faster than azkube can
send. SPEED in the environment changes it.
"""

import os
import sys

from benchmarks.create import create
from benchmarks.timing import Result

SPEED = float(os.environ.get("SPEED", "2"))
MACHINES = 200


def measure(folder):
    made = create(folder, SPEED, 1, MACHINES - 1, faults=["throttle"])
    if made.status:
        print(made.errors[-2000:], file=sys.stderr)
    title = f"{MACHINES} machines under Azure's limits"
    failures = MACHINES - made.ready_nodes + bool(made.status)
    throttled = sum(call["status"] == 429 for call in made.calls)
    yield Result(f"{title}: failures", failures, "", 0)
    yield Result(f"{title}: calls throttled", 100 * throttled / len(made.calls), "%", 0.99)
    yield Result("  calls to Azure", len(made.calls), "calls")
    yield Result(f"  the create, on Azure's clock at speed {SPEED:g}", made.seconds, "s")
