"""Arguments in, rendering out."""

import atexit
import gc
import os
import sys


def main() -> None:
    # Start-up makes many objects and little garbage, and each collection walks them all.
    gc.set_threshold(200_000)
    # Looking for plug-ins is slow, and one would see every Secret that is validated.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    statuses: list[object] = []
    atexit.register(_leave, statuses)  # The first to be registered is the last to run.
    try:
        from azkube.cli.app import run

        run()
    except KeyboardInterrupt:
        # Here, so that it covers the imports too, which are most of a short command's time.
        raise SystemExit(130) from None
    except SystemExit as leaving:
        statuses.append(leaving.code)
        raise


def _leave(statuses: list[object]) -> None:
    """Threads have ended and exit handlers have run: spare Python freeing each object in turn."""
    match statuses:
        case [int(status)]:
            try:
                for stream in filter(None, (sys.stdout, sys.stderr)):
                    stream.flush()
            except (OSError, ValueError):
                return  # Python's own way out reports what could not be written.
            os._exit(status)
