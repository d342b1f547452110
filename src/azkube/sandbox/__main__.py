"""`python -m azkube.sandbox DIRECTORY`: the daemon that `control.Sandbox.start` launches."""

import argparse
import os
import resource
import sys
from contextlib import suppress
from pathlib import Path

from azkube.sandbox.control import DEFAULT_SPEED


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m azkube.sandbox")
    parser.add_argument("directory", type=Path)
    parser.add_argument("--speed", type=float, default=DEFAULT_SPEED)
    parser.add_argument("--detach", action="store_true", help="go on in the background")
    arguments = parser.parse_args()
    # As an orphan it is nobody's child, so no caller has to wait for it.
    if arguments.detach and os.fork():
        os._exit(0)

    # A manager keeps a connection to each cluster, and the usual limit is 1,024.
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    from azkube.sandbox.daemon import run

    return run(arguments.directory.absolute(), arguments.speed)


if __name__ == "__main__":
    sys.exit(main())
