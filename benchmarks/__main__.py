"""Runs every benchmark, or those named, and ends with 1 if one fails or misses a target."""

import os
import platform
import signal
import sys
from functools import partial
from importlib import import_module
from pathlib import Path

from benchmarks.table import in_order, run_all


def main(names):
    # Read and not imported, so that one that cannot be imported fails alone.
    files = Path(__file__).parent.glob("*.py")
    known = in_order([file.stem for file in files if "\ndef measure(" in file.read_text()])
    if unknown := set(names) - set(known):
        sys.exit(f"no benchmark {', '.join(sorted(unknown))}: there are {', '.join(known)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"Python {platform.python_version()}, load {os.getloadavg()[0]:.1f}"
    )
    return int(not run_all({name: partial(_measure, name) for name in names or known}))


def _measure(name, folder):
    return import_module(f"benchmarks.{name}").measure(folder)


sys.exit(main(sys.argv[1:]))
