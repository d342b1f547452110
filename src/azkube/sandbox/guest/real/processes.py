"""Programs that cannot outlive the sandbox, even one that is killed."""

import os
import platform
import signal
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from azkube.sandbox.files import open_private

# The shell becomes the program, and leaves a watcher in their own process group. Its input ends
# when the sandbox does, however that happens, and it then ends the group.
_TETHER = 'exec 3<&0; (read -r _ <&3; kill -s KILL 0) & exec "$@" </dev/null 3<&-'


def environment() -> dict[str, str]:
    """No proxy, and no ETCD_* setting of the person's. On ARM, etcd 3.4 runs only if told to."""
    return {"ETCD_UNSUPPORTED_ARCH": "arm64"} if platform.machine() in ("arm64", "aarch64") else {}


class Child:
    def __init__(self, name: str, program: str, flags: Mapping[str, object], folder: Path) -> None:
        self.name = name
        self.log = folder / f"{name}.log"
        command = [program, *(f"--{flag}={value}" for flag, value in flags.items())]
        with open_private(self.log) as log:
            log.truncate(0)
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", _TETHER, name, *command],
                cwd=folder,
                env=environment(),
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def last_words(self) -> str:
        lines = self.log.read_text(errors="replace").strip().splitlines()
        return lines[-1][-300:] if lines else "no output"

    def end(self) -> None:
        """Asked politely, an API server with open watches takes a minute."""
        if not self.has_ended:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()
