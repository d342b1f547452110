"""Two replicas build a fleet from `kubectl apply`, and the leader is killed in mid-create.

CLUSTERS and SPEED (the sandbox's) in the environment change its size. Each cluster is upstream's
default template with one worker.
"""

import os
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from benchmarks.timing import Result
from tests.support.manager import log_of
from tests.support.operator import await_log, installed, metric
from tests.support.programs import Programs
from tests.support.scenarios import is_ready, wait_until

CLUSTERS = int(os.environ.get("CLUSTERS", 50))
SPEED = int(os.environ.get("SPEED", 100))
PATIENCE = 1800
EXPECTED = {"virtualmachines": 2, "networkinterfaces": 2, "disks": 3}
"""In each cluster. The third disk is etcd's."""
_NAME = "fleet-000"


def measure(folder):
    with installed(Programs(), folder, speed=SPEED) as operator:
        quotas = dict.fromkeys(("cores", "standardDSv3Family"), 10 * CLUSTERS)
        operator.azkube.sandbox.configure({"quotas": quotas})
        with operator.manager() as leader:
            await_log(leader, "leading, with")
            with operator.manager() as follower:
                return _fail_over(operator, leader, follower)


def _fail_over(operator, leader, follower):
    home, azkube = operator.home, operator.azkube
    names = [f"fleet-{number:03}" for number in range(CLUSTERS)]
    manifest = operator.manifest(_NAME)
    start = time.monotonic()
    fleet = "---\n".join(manifest.replace(_NAME, name) for name in names)

    def apply():
        home.kubectl("apply", "-f", "-", input=fleet)
        return time.monotonic()

    # The kill does not wait for it. The follower, as the later to start, answers the webhooks.
    applying = ThreadPoolExecutor(1).submit(apply)

    def count_ready():
        return sum(map(is_ready, home.get("clusters")["items"]))

    def count_machines():
        return sum("/virtualmachines/" in id.lower() for id in azkube.resources())

    def is_time():
        time.sleep(0.5)
        return (applying.done() and applying.exception()) or count_machines() >= CLUSTERS / 2

    wait_until(is_time, PATIENCE)
    leader.kill()
    killed, ready_at_kill = time.monotonic(), count_ready()
    await_log(follower, "leading, with")
    followed = time.monotonic()
    applied = applying.result()
    while (ready := count_ready()) < CLUSTERS and time.monotonic() < killed + PATIENCE:
        time.sleep(2)
    ended = time.monotonic()

    # Names can differ, so a second machine would be no second write to one id.
    censuses = [operator.census(name) for name in names]
    surplus = sum(max(each[kind] - EXPECTED[kind], 0) for each in censuses for kind in EXPECTED)
    least = Counter({kind: min(each[kind] for each in censuses) for kind in censuses[0]})
    made = Counter(call["path"].lower() for call in azkube.writes() if call["status"] == 201)
    deleted = sum(call["method"] == "DELETE" for call in azkube.writes())
    return [
        Result(f"{CLUSTERS} clusters, leader killed: not Ready", CLUSTERS - ready, "clusters", 0),
        Result("  Ready before the kill", ready_at_kill, "clusters", CLUSTERS - 1),
        Result("  surplus VMs, NICs and disks", surplus, "resources", 0),
        Result(
            "  beyond what the smallest cluster has",
            sum((each - least).total() for each in censuses),
            "resources",
            0,
        ),
        Result("  created twice", sum(times > 1 for times in made.values()), "resources", 0),
        Result("  deleted", deleted, "resources", 0),
        Result("  Leases lost by the survivor", log_of(follower).count("no longer leading"), "", 0),
        Result("  kubectl apply", applied - start, "s"),
        Result("  without a leader", followed - killed, "s"),
        Result("  until all are Ready", ended - start, "s"),
        Result(
            "  the survivor's processor time", metric(follower, "process_cpu_seconds_total"), "s"
        ),
        Result("  its memory", metric(follower, "process_resident_memory_bytes") / 2**20, "MB"),
    ]
