"""Many seeds of the stateful test in tests/chaos. SEEDS, FIRST_SEED, JOBS and MINUTES steer it."""

import os
import shutil
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed

from benchmarks.timing import Result
from tests.chaos.play import Broken, play
from tests.chaos.story import story


def _number(name, default):
    text = os.environ.get(name) or str(default)
    if not text.isdecimal() or not int(text):
        sys.exit(f"{name} is {text!r}: give a whole number from 1")
    return int(text)


def _play(seed, folder, deadline):
    """The counts of one seed and its failure, if any. No counts if the time was up."""
    if time.monotonic() > deadline:
        return Counter(), ""
    try:
        return play(story(seed), folder) + Counter(seeds=1), ""
    except Broken as failure:
        return Counter(seeds=1), str(failure)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def measure(folder):
    first, count = _number("FIRST_SEED", 1), _number("SEEDS", 500)
    began, totals, failed = time.monotonic(), Counter(), []
    deadline = began + 60 * _number("MINUTES", 10_000)
    # A seed spends part of its time waiting for the sandbox's clock.
    pool = ThreadPoolExecutor(_number("JOBS", 2 * (os.cpu_count() or 1)))
    seeds = range(first, first + count)
    running = {pool.submit(_play, seed, folder / str(seed), deadline): seed for seed in seeds}
    interrupted = False
    try:
        for done in as_completed(running):
            counts, failure = done.result()
            totals += counts
            if failure:
                failed.append(running[done])
                print(f"\n{failure}\n")
            if counts:
                verdict = f"seed {running[done]} {'FAILED' if failure else 'passed'}"
                so_far = f"{totals['seeds']} of {count} run, {len(failed)} failed"
                print(f"{verdict}: {so_far}, {time.monotonic() - began:.0f} s", flush=True)
    except KeyboardInterrupt:
        interrupted = True
        print("\ninterrupted: the seeds under way are not counted")
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    print(
        f"{totals['seeds']} seeds from {first} run; failed: {sorted(failed) or 'none'}. Those that "
        f"passed had {totals['commands']} commands, {totals['kills']} kills, {totals['stops']} "
        f"stops for a lasting cause, and {totals['faults']} faults in {totals['calls']} calls.\n"
    )
    yield Result(f"seeds that break an invariant, of {totals['seeds']}", len(failed), "seeds", 0)
    pool.shutdown()  # Each seed stops its sandbox.
    if interrupted:
        raise KeyboardInterrupt
