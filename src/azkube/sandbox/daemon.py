"""The sandbox as a process: one to a directory, living until it is stopped or that is removed.

Standard output is the line to whoever started it: closed once it serves, or given the reason why
it cannot and, after a NUL, the fix.
"""

import asyncio
import fcntl
import json
import logging
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from azkube.sandbox.arm.errors import Json
from azkube.sandbox.errors import SandboxError, explained
from azkube.sandbox.files import Files, open_private
from azkube.sandbox.guest.real.plane import PlaneError
from azkube.sandbox.server import Server

_WATCH_SECONDS = 0.5


def run(directory: Path, speed: float) -> int:
    os.umask(0o077)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    files = Files(directory)
    try:
        with explained(directory):
            files.make_directory()
            lock = open_private(files.daemon_lock)
            if not _acquire(lock):
                logging.error("a sandbox is already running in %s", directory)
                return 1
            asyncio.run(_serve(files, speed, lock))
    except SandboxError as error:
        sys.stdout.write(f"{error.what}\0{error.fix}\n")
        return 1
    except PlaneError as error:
        sys.stdout.write(f"{directory}: {error}\n")
        return 1
    return 0


def _acquire(lock: BinaryIO) -> bool:
    for _ in range(50):  # Whoever only looks at the lock holds it for an instant.
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        time.sleep(0.01)
    return False


async def _serve(files: Files, speed: float, lock: BinaryIO) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    descriptions: list[BinaryIO] = []

    def publish(description: Json) -> None:
        """Locked before it is in place, so that an unlocked description is a dead daemon's."""
        partial = files.running.with_suffix(".new")
        file = open_private(partial)
        file.truncate(0)
        file.write(json.dumps(description).encode())
        fcntl.flock(file, fcntl.LOCK_EX)
        partial.replace(files.running)
        descriptions.append(file)

    async with Server(files.directory, speed, publish):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        while not stop.is_set() and _is_at(lock, files.daemon_lock):
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), _WATCH_SECONDS)
        for file in descriptions:
            file.close()


def _is_at(file: BinaryIO, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except OSError:
        return False
