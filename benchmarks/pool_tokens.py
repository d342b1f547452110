"""Join tokens under a manager: many pools, a few autoscaled, over many lives of a token.

POOLS, AUTOSCALED, LIVES and LIFE (seconds) in the environment change its size. In each life, one
autoscaled pool is given another instance by a PATCH of its capacity, as an autoscaler would.
"""

import os
import time
from collections import Counter
from itertools import cycle, islice

from benchmarks.timing import Result, cpu_seconds
from tests.support.azkube import running_azkube
from tests.support.manager import running_manager
from tests.support.pool_cluster import PoolCluster, pool_of

POOLS, AUTOSCALED, LIVES, LIFE = (
    int(os.environ.get(name, default))
    for name, default in {"POOLS": 100, "AUTOSCALED": 10, "LIVES": 20, "LIFE": 10}.items()
)
SPEED = 100
TIME_TO_JOIN = 120


def measure(folder):
    autoscaled = [f"auto-{number}" for number in range(AUTOSCALED)]
    sized = [f"sized-{number}" for number in range(POOLS - AUTOSCALED)]
    with running_azkube(folder) as azkube:
        azkube.start_sandbox(SPEED)
        quotas = ("cores", "standardDSv3Family")
        azkube.sandbox.configure({"quotas": dict.fromkeys(quotas, 10 * (POOLS + LIVES))})
        cluster = PoolCluster(azkube, autoscaled=autoscaled, sized=sized, life=f"{LIFE}s")
        with running_manager(azkube) as manager:
            build = azkube.spawn("apply", "-f", cluster.write(), "--yes", "--timeout", "20m")
            assert build.wait(1300) == 0, build.output()
            return _watch(cluster, manager, autoscaled, sized)


def _watch(cluster, manager, autoscaled, sized):
    azkube, first = cluster.azkube, cluster.joined()
    writes, reads = len(azkube.writes()), len(azkube.calls())
    start, used = time.monotonic(), cpu_seconds(manager.pid)
    capacity = Counter(autoscaled)
    for life, pool in enumerate(islice(cycle(autoscaled), LIVES), 1):
        # A little later in each life, so that every phase of a rotation is hit.
        time.sleep(max(start + (life - 1 + life / LIVES) * LIFE - time.monotonic(), 0))
        capacity[pool] += 1
        cluster.autoscale(pool, capacity[pool])
    elapsed = time.monotonic() - start
    load = 100 * (cpu_seconds(manager.pid) - used) / elapsed
    calls = (len(azkube.calls()) - reads) / elapsed

    def missing():
        joined = cluster.joined()
        return sum(max(wanted - len(joined.get(pool, ())), 0) for pool, wanted in capacity.items())

    while missing() and time.monotonic() < start + elapsed + TIME_TO_JOIN:
        time.sleep(1)
    log, joined = azkube.writes()[writes:], cluster.joined()
    patches = sum(pool_of(call["path"]) in autoscaled for call in log) - LIVES
    replaced = sum(len(first[pool] - joined.get(pool, set())) for pool in first)
    # Deleting, reimaging and updating an instance are all POSTs or DELETEs.
    replaced += sum(call["method"] != "PATCH" for call in log)
    undone = sum(cluster.capacity(pool) != wanted for pool, wanted in capacity.items())
    title = f"{POOLS} pools, {LIVES} token lives of {LIFE} s"
    return [
        Result(f"{title}: of {LIVES} outside scale-outs, not joined", missing(), "nodes", 0),
        Result(
            f"  writes to the {len(sized)} pools that azkube sizes",
            sum(pool_of(call["path"]) in sized for call in log),
            "calls",
            0,
        ),
        Result("  instances replaced", replaced, "nodes", 0),
        Result("  pools not at their autoscaler's capacity", undone, "pools", 0),
        Result(
            "  PATCHes for each autoscaled pool and life", patches / AUTOSCALED / LIVES, "calls"
        ),
        Result("  calls to Azure", calls, "a second"),
        Result("  the manager's processor time", load, "% of a core"),
    ]
