"""Start, stop and question the sandbox of one directory.

Only the standard library is imported here: every `--sandbox` command pays for it.
"""

import fcntl
import json
import math
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from azkube.sandbox import admin
from azkube.sandbox.database import read_resources, read_settings
from azkube.sandbox.errors import RESET, SandboxError, explained
from azkube.sandbox.files import (
    Files,
    is_locked,
    open_private,
    read_calls,
    read_programs,
    write_private,
)

DEFAULT_SPEED = 100.0
TENANT = "5a4db0c5-0000-4000-8000-000000000001"
SUBSCRIPTION = "5a4db0c5-0000-4000-8000-000000000002"
CLIENT_ID = "5a4db0c5-0000-4000-8000-000000000003"
_START_SECONDS = 120
_STOP_SECONDS = 10
_CLUSTER_TYPES = ("virtualmachines", "virtualmachinescalesets", "managedclusters")


@dataclass(frozen=True)
class Info:
    """How to reach a running sandbox."""

    endpoint: str  # Of ARM and of Entra, with no trailing slash.
    proxy_url: str
    ca_file: Path
    tenant: str
    subscription: str
    client_id: str
    client_secret: str  # Not a real one: it is good for nothing outside the sandbox.
    speed: float
    pid: int


class Sandbox:
    def __init__(self, directory: Path | str) -> None:
        self.directory = Path(directory).absolute()
        self._files = Files(self.directory)

    def info(self) -> Info | None:
        """None unless the sandbox is running."""
        running = self._running()
        return _to_info(running) if running else None

    def start(self, speed: float | None = None) -> Info:
        """Start it unless it runs. A speed, given here or in the environment, applies to both."""
        wanted = _speed(speed)
        info = self.info()
        if info is None:
            with self._exclusively():
                info = self.info() or self._spawn(wanted)
        if wanted is None or wanted == info.speed:
            return info
        return _to_info(self._admin("POST", "speed", {"speed": wanted}))

    def programs(self) -> dict[str, str]:
        """The programs of real Kubernetes by name. Empty if clusters get the light API."""
        return read_programs(self._files)

    def require_free_choice(self, *, real: bool) -> None:
        """Refuse to change the kind of Kubernetes under a cluster."""
        if real == bool(self.programs()):
            return
        types = {each["type"].lower().rpartition("/")[2] for each in self.status()["resources"]}
        if types.intersection(_CLUSTER_TYPES):
            now = "the light API" if real else "real Kubernetes"
            raise SandboxError(
                f"the sandbox holds clusters that were made with {now}, and cannot convert them",
                "delete them or run `azkube sandbox reset`, and try again",
            )

    def choose_kubernetes(self, programs: Mapping[str, Path]) -> None:
        """From now on clusters run these programs or, given none, the light API."""
        with self._exclusively():
            self.require_free_choice(real=bool(programs))
            if programs:
                paths = {name: str(path) for name, path in programs.items()}
                write_private(self._files.programs, json.dumps(paths).encode())
            else:
                self._files.programs.unlink(missing_ok=True)

    def stop(self) -> bool:
        """Stop it and keep its resources. False if it was not running."""
        if not is_locked(self._files.daemon_lock):
            return False
        with self._exclusively():
            return self._stop()

    def reset(self) -> None:
        """Forget every resource, setting and logged call. If it runs, it goes on running."""
        if not self.directory.exists():
            return
        with self._exclusively():
            if self._running():
                self._admin("POST", "reset")
            else:
                self._files.erase_state()

    def status(self) -> dict[str, Any]:
        """`endpoint`, `resources` (each with `id` and `type`), `proxy`, `speed` and `pid`.

        While it is stopped, all but the resources are None. `kubernetes` is `real` or `light`,
        and `faults` has the options of each fault that is on.
        """
        mode = {"kubernetes": "real" if self.programs() else "light"}
        if self._running():
            return self._admin("GET", "status") | mode
        state = self._files.state
        kept = {"resources": read_resources(state), **read_settings(state, "faults")}
        return dict.fromkeys(("endpoint", "proxy", "speed", "pid")) | kept | mode

    def calls(self) -> list[dict[str, Any]]:
        """Every request to ARM, oldest first: `time`, `method`, `path`, `status`, any `fault`."""
        return read_calls(self._files.calls)

    def history(self) -> dict[str, Any]:
        """Each cluster's changes of etcd and of Nodes since the start, by its resource group."""
        return self._admin("GET", "history")

    def env(self) -> dict[str, str]:
        info = _to_info(self._require_running())
        return {
            "AZURE_RESOURCE_MANAGER_ENDPOINT": info.endpoint,
            "AZURE_AUTHORITY_HOST": info.endpoint,
            "AZURE_TENANT_ID": info.tenant,
            "AZURE_SUBSCRIPTION_ID": info.subscription,
            "AZURE_CLIENT_ID": info.client_id,
            "AZURE_CLIENT_SECRET": info.client_secret,
            "SSL_CERT_FILE": str(info.ca_file),
        }

    def configure(self, settings: dict[str, Any]) -> None:
        """Merge into the settings (see `settings.py`): maps merge, and None removes."""
        self._admin("POST", "settings", settings)

    def fault(
        self,
        *kinds: str,
        seed: int | None = None,
        rate: float | None = None,
        match: str | None = None,
        clear: bool = False,
    ) -> list[dict[str, Any]]:
        """Switch these kinds on, or off with `clear`, and describe every kind."""
        given = {"kinds": kinds, "seed": seed, "rate": rate, "match": match, "clear": clear}
        request = {name: value for name, value in given.items() if value is not None}
        return list(self._admin("POST", "faults", request)["faults"])

    def _running(self) -> dict[str, Any] | None:
        # The daemon locks its description. A lock dies with its process, so is never stale.
        if not is_locked(self._files.running):
            return None
        try:
            running: dict[str, Any] = json.loads(self._files.running.read_text())
        except (OSError, ValueError):
            return None
        return running

    def _require_running(self) -> dict[str, Any]:
        running = self._running()
        if running is None:
            raise SandboxError("the sandbox is not running", "run `azkube sandbox start`")
        return running

    @contextmanager
    def _exclusively(self) -> Iterator[None]:
        with explained(self.directory):
            self._files.make_directory()
            lock = open_private(self._files.control_lock)
        with lock, explained(self.directory):
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _spawn(self, speed: float | None) -> Info:
        for name, path in self.programs().items():
            if not os.access(path, os.X_OK):
                raise SandboxError(
                    f"the sandbox runs real Kubernetes, and its {name} is no longer at {path}",
                    "run `azkube sandbox start --real-kubernetes` to find or fetch it again",
                )
        # -P keeps the working directory off the import path.
        command = [sys.executable, "-P", "-m", "azkube.sandbox", str(self.directory)]
        with open_private(self._files.log) as log:
            log.truncate(0)
            launcher = subprocess.run(
                [*command, "--detach", "--speed", str(speed or DEFAULT_SPEED)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd="/",
                start_new_session=True,
                check=False,
            )
        # Its output ends when it serves or exits. It exits quietly if one that an interrupted
        # command had started holds the lock, and that one may need a moment more.
        deadline = time.monotonic() + _START_SECONDS
        while not (info := self.info()) and time.monotonic() < deadline:
            if not is_locked(self._files.daemon_lock):
                break
            time.sleep(0.02)
        if info is None:
            what, _, fix = launcher.stdout.decode(errors="replace").strip().partition("\0")
            what = what or f"see {self._files.log}"
            raise SandboxError(f"the sandbox did not start: {what}", fix or RESET)
        return info

    def _stop(self) -> bool:
        running = self._running()
        if running is None:
            return False
        for number in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError):
                os.kill(running["pid"], number)
            deadline = time.monotonic() + _STOP_SECONDS
            while time.monotonic() < deadline:
                if not is_locked(self._files.daemon_lock):
                    return True
                time.sleep(0.01)
        raise SandboxError("the sandbox did not stop", f"end process {running['pid']} yourself")

    def _admin(self, method: str, name: str, body: Any = None) -> dict[str, Any]:
        return admin.ask(self._require_running(), method, name, body)


def _to_info(running: dict[str, Any]) -> Info:
    fields = {name: running[name] for name in Info.__dataclass_fields__}
    return Info(**{**fields, "ca_file": Path(running["ca_file"])})


def _speed(given: float | None) -> float | None:
    text = os.environ.get("AZKUBE_SANDBOX_SPEED", "") if given is None else str(given)
    if not text:
        return None
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    source = "AZKUBE_SANDBOX_SPEED" if given is None else "the sandbox's speed"
    raise SandboxError(
        f"{source} is {text!r}, which is not a positive number",
        "give how many times faster than Azure it should run, such as 100",
    )
