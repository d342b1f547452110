"""What Azure is asked when nothing needs doing: by a manager's resync, and by a whole `apply`.

MACHINES and POOLS in the environment change its size.
"""

import os
import time

from azkube.runtime.clock import Timing
from benchmarks.timing import Result
from tests.support.azkube import SPEED, running_azkube
from tests.support.manager import running_manager
from tests.support.pool_cluster import PoolCluster

MACHINES, POOLS = (int(os.environ.get(name, 100)) for name in ("MACHINES", "POOLS"))
MOST_READS = 20
SLOW = 10
"""The speed while counting. A resync then comes after every cached list has expired."""
PERIOD = Timing().scaled(SLOW).resync


def measure(folder):
    with running_azkube(folder / "machines") as azkube:
        sizes = ("-u", 3, "--node-machine-count", MACHINES - 3, "-k", "v1.34.3")
        manifest = azkube.folder / "cluster.yaml"
        manifest.write_text(azkube("generate", "demo", *sizes).stdout)
        _build(azkube, manifest)
        title, before = f"{MACHINES} machines", len(azkube.calls())
        azkube("apply", "-f", manifest, "--yes")
        yield from _counted(f"{title}, an apply that changes nothing", azkube.calls()[before:])
        yield from _counted(f"{title}, one idle resync", _one_period(azkube, manifest))
    with running_azkube(folder / "pools") as azkube:
        names = [f"pool-{number}" for number in range(POOLS)]
        manifest = PoolCluster(azkube, sized=names, life="15m").write()
        _build(azkube, manifest)
        yield from _counted(f"{POOLS} pools, one idle resync", _one_period(azkube, manifest))


def _build(azkube, manifest):
    azkube.sandbox.start(speed=SPEED / 10)
    build = azkube.spawn("apply", "-f", manifest, "--yes", "--timeout", "20m")
    assert build.wait(1300) == 0, build.output()
    azkube.sandbox.start(speed=SLOW)


def _one_period(azkube, manifest):
    """Every call in one whole period of a manager, begun once its first pass is over."""
    with running_manager(azkube):
        azkube("apply", "-f", manifest, "--yes")  # Ends when the manager has seen everything.
        before = len(azkube.calls())
        time.sleep(PERIOD)
        calls = azkube.calls()[before:]
    listed = ("/virtualmachines", "/virtualmachinescalesets")
    assert any(call["path"].lower().endswith(listed) for call in calls), "there was no resync"
    return calls


def _counted(title, calls):
    reads = sum(call["method"] in ("GET", "HEAD") for call in calls)
    yield Result(f"{title}: reads", reads, "calls", MOST_READS)
    yield Result(f"{title}: writes", len(calls) - reads, "calls", 0)
