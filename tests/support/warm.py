"""Start the real program without paying for its imports, which are most of a short command.

Each run is still a process of its own, with its own arguments, environment and signals.
"""

import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

LANG = "C.UTF-8"
_starting = threading.Lock()


@cache
def _server():
    folder = tempfile.TemporaryDirectory()
    address = f"{folder.name}/socket"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen(64)
        script = Path(__file__).with_name("fork_server.py")
        process = subprocess.Popen(
            [sys.executable, "-P", script, str(listener.fileno())],
            env={"LANG": LANG},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
        )
    return address, process, folder


class WarmProcess:
    """`module.main()` in a new process, with as much of `Popen`'s interface as tests use."""

    def __init__(self, module, argv, env, cwd, input=""):
        self.args = argv
        self.returncode = None
        self._signal = signal.SIGKILL
        self._files = [tempfile.TemporaryFile(buffering=0) for _ in range(3)]  # noqa: SIM115
        self._files[0].write(input.encode())
        self._files[0].seek(0)
        self._connection = socket.socket(socket.AF_UNIX)
        with _starting:
            self._connection.connect(_server()[0])
        socket.send_fds(self._connection, [b"."], [file.fileno() for file in self._files])
        request = {"module": module, "argv": argv, "env": env, "cwd": cwd}
        self._connection.sendall(json.dumps(request, default=str).encode() + b"\n")
        self._replies = self._connection.makefile("rb", buffering=0)
        self.pid = int(self._replies.readline())

    def poll(self, timeout=0):
        if self.returncode is None and select.select([self._replies], [], [], timeout)[0]:
            said = self._replies.read()  # To the end, which comes when the process is gone.
            self.returncode = int(said) if said else -self._signal
            self._replies.close()
            self._connection.close()
        return self.returncode

    def wait(self, timeout=240):
        if self.poll(timeout) is None:
            self.kill()
            raise TimeoutError(f"{self.args} did not end:\n{self.output()[1]}")
        return self.returncode

    def output(self):
        """Standard output and standard error so far."""
        return tuple(
            os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0).decode()
            for file in self._files[1:]
        )

    def communicate(self, timeout=240):
        self.wait(timeout)
        return self.output()

    def send_signal(self, number):
        if self.poll() is None:
            self._signal = number
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)
