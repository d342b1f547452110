"""One manager's memory and processor time, with many clusters of 3 + 7 machines that need nothing.

The sandbox runs at Azure's own speed, so the manager keeps its real intervals. It spreads the
clusters' resyncs evenly over their period, so a window shorter than that holds its fair share,
which is checked. CLUSTERS in the environment is a list of sizes, by default `100,1000`, of which
the later ones are held to the first in proportion. WINDOW is in seconds, best a multiple of 30.
From 1,000 clusters on, half of it is measured, which holds five times as many resyncs as at 100.
"""

import os
import re
import subprocess
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from azkube.runtime.clock import Timing
from benchmarks.fleet_copies import ORIGINAL, multiply
from benchmarks.timing import PROGRAM, Result, cpu_seconds
from tests.support.azkube import running_azkube, shows_a_bug
from tests.support.once import copy_into

CLUSTERS = [int(each) for each in os.environ.get("CLUSTERS", "100,1000").split(",")]
WINDOW = int(os.environ.get("WINDOW", 120))
MACHINES = 10
MOST_MB, MOST_PERCENT = 300, 5


def measure(folder):
    with running_azkube(folder / "original") as original:
        sizes = ("-u", 3, "--node-machine-count", MACHINES - 3, "-k", "v1.34.3")
        original("create", ORIGINAL, *sizes, "--yes")
    first = None
    for clusters in CLUSTERS:
        with running_azkube(folder / str(clusters)) as azkube:
            multiply(copy_into(azkube, original), clusters)
            memory, load, *details = watch(azkube, clusters)
        yield from (memory, load, *details)
        if first:
            title, growth = f"  against {CLUSTERS[0]:,} clusters", clusters / CLUSTERS[0]
            yield Result(f"{title}: memory", memory.value / first[0].value, "times", growth)
            yield Result(f"{title}: processor", load.value / first[1].value, "times", growth)
        first = first or (memory, load)


def watch(azkube, clusters):
    window = WINDOW if clusters < 1000 else WINDOW // 2
    azkube.start_sandbox(1)
    writes, start = len(azkube.writes()), time.monotonic()
    with _manager(azkube) as (pid, metrics):
        while not _is_all_done(metrics(), clusters):
            assert time.monotonic() < start + 300 + 6 * clusters, f"not all done: {metrics()}"
            time.sleep(2)
        first_pass, calls = time.monotonic() - start, len(azkube.calls())
        start, used = time.monotonic(), cpu_seconds(pid)
        time.sleep(window)
        load = 100 * (cpu_seconds(pid) - used) / (time.monotonic() - start)
        peak = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
        paths = [call["path"].lower() for call in azkube.calls()[calls:]]
        assert _is_all_done(metrics(), clusters, may_be_busy=True), f"not all done: {metrics()}"
    resynced = sum(path.endswith("/virtualmachines") for path in paths)
    share, scale = clusters * window / Timing().resync, max(clusters / 100, 1)
    title = f"One manager, {clusters:,} clusters of {MACHINES} machines"
    return [
        Result(f"{title}: peak memory", peak * 1024 / 1e6, "MB", MOST_MB * scale),
        Result(f"{title}: processor when idle", load, "% of a core", MOST_PERCENT * scale),
        Result(f"  resyncs in the {window} s measured", resynced, "", at_least=0.9 * share - 1),
        Result("  writes to Azure since the start", len(azkube.writes()) - writes, "calls", 0),
        Result("  reads of Azure for each resync", len(paths) / max(resynced, 1), "calls"),
        Result("  from the start until all are found Ready", first_pass, "s"),
        Result("  processor time until then", used, "s"),
    ]


@contextmanager
def _manager(azkube):
    """A new interpreter: a forked one would carry the memory of what it never uses."""
    log = azkube.folder / "manager.log"
    command = [PROGRAM, "--sandbox", "manager", "--metrics-address", "127.0.0.1:0"]
    with log.open("w") as file:
        process = subprocess.Popen(command, env=azkube.env, stdout=file, stderr=file)
    try:
        while not (address := re.search(r"127\.0\.0\.1:\d+", log.read_text())):
            assert process.poll() is None, log.read_text()
            time.sleep(0.2)
        yield process.pid, lambda: _objects(f"http://{address[0]}/metrics")
        assert not shows_a_bug(log.read_text()), log.read_text()[-2000:]
    finally:
        process.kill()
        process.wait()


def _objects(url):
    """How many the manager has of each kind, in each state."""
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
        families = text_string_to_metric_families(reply.read().decode())
    queue = next(each for each in families if each.name == "azkube_queue_objects")
    return {(each.labels["kind"], each.labels["state"]): each.value for each in queue.samples}


def _is_all_done(objects, clusters, *, may_be_busy=False):
    """In a large fleet some resync is always running, so a few running objects are allowed."""
    machines = sum(count for (kind, _), count in objects.items() if kind == "Machine")
    running = sum(count for (_, state), count in objects.items() if state == "running")
    is_calm = may_be_busy or running <= clusters / 10
    is_well = all(state in ("done", "running") for _, state in objects)
    return machines == clusters * MACHINES and is_well and is_calm
