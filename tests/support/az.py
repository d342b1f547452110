"""The real `az`, with nothing but what `azkube sandbox env` prints, signed in as the docs say."""

import json
import shlex
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.programs import Programs


def tool_variables(azkube):
    ours = {name: azkube.env[name] for name in ("HOME", "PYTHONPATH") if name in azkube.env}
    return ours | {"PATH": "/usr/bin:/bin"} | azkube("sandbox", "env", "-o", "json").json()


def az_python():
    """The interpreter that has az and Microsoft's SDKs."""
    return Path(Programs().az).with_name("python")


class Az:
    def __init__(self, process):
        self.process = process

    def attempt(self, line):
        self.process.stdin.write(json.dumps(shlex.split(line)) + "\n")
        self.process.stdin.flush()
        return json.loads(self.process.stdout.readline())

    def __call__(self, line):
        done = self.attempt(line)
        assert done["status"] == 0, f"az {line}\n{done['errors']}"
        return json.loads(done["output"] or "null")


@contextmanager
def signed_in_az(azkube):
    env = tool_variables(azkube)
    command = [az_python(), "-P", Path(__file__).with_name("az_server.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=env, cwd=azkube.folder, **pipes) as process:
        az = Az(process)
        try:
            az(
                f"login --service-principal --tenant {env['AZURE_TENANT_ID']} "
                f"-u {env['AZURE_CLIENT_ID']} -p={env['AZURE_CLIENT_SECRET']}"
            )
            yield az
        finally:
            process.kill()
