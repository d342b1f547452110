"""The real `azkube` program in a subprocess, with a home and a fast sandbox of its own.

Use it from a conftest or a test module with `from tests.support.azkube import azkube`.
"""

import json
import os
import ssl
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.parse
import urllib.request
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import pytest

from tests.support.warm import LANG, WarmProcess

PROGRAM = str(Path(sys.executable).with_name("azkube"))
SPEED = 1000
API_VERSIONS = {
    "microsoft.network": "2024-05-01",
    "microsoft.compute": "2024-07-01",
    "microsoft.containerservice": "2025-08-01",
    "microsoft.managedidentity": "2023-01-31",
    "microsoft.authorization": "2022-04-01",
}


def shows_a_bug(text):
    return "Traceback (most recent call last)" in text or "fault of its own" in text


class Result(subprocess.CompletedProcess):
    def json(self):
        return json.loads(self.stdout)


def _judged(process, output, errors, status, faulty):
    report = f"{process.args} ended with {process.returncode}\n{output}\n{errors}"
    assert faulty or not shows_a_bug(errors), report
    assert status is None or process.returncode == status, report
    return Result(process.args, process.returncode, output, errors)


def _is_read_at_start(variable):
    name, value = variable
    if name == "PYTHONPATH":
        return value != os.environ.get(name)
    return name.startswith(("PYTHON", "LC_")) or (name == "LANG" and value != LANG)


class Azkube:
    """`run` is the bare program. Calling the object adds `--sandbox`, started at test speed."""

    def __init__(self, folder, sandbox_home=None):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.home = self.folder / "home"
        self.sandbox_home = Path(sandbox_home or self.home / "sandbox")
        self.started = sandbox_home is not None
        # Nothing of the developer's gets in: no credential, no `az`, no proxy.
        self.env = {
            "PATH": str(self.folder / "bin"),
            "HOME": str(self.folder),
            "LANG": LANG,
            "AZKUBE_HOME": str(self.home),
            "AZKUBE_SANDBOX_HOME": str(self.sandbox_home),
        } | {name: os.environ[name] for name in ("PYTHONPATH", "TMPDIR") if name in os.environ}

    def run(self, *args, env=None, input="", status=0, faulty=False, cold=False):
        """Run to the end and require that exit status (None accepts any), and no sign of a bug.

        `cold` starts a new interpreter, as does a variable that only a new one would read.
        """
        variables = self.env | (env or {})
        if not cold and not any(map(_is_read_at_start, variables.items())):
            argv = ["azkube", *map(str, args)]
            process = WarmProcess("azkube.cli", argv, variables, self.folder, input)
            return _judged(process, *process.communicate(), status, faulty)
        done = subprocess.run(
            [PROGRAM, *map(str, args)],
            env=variables,
            cwd=self.folder,
            input=input,
            capture_output=True,
            text=True,
            timeout=240,
            check=False,
        )
        return _judged(done, done.stdout, done.stderr, status, faulty)

    def __call__(self, *args, env=None, input="", status=0, faulty=False):
        process = self.spawn(*args, env=env, input=input)
        return _judged(process, *process.communicate(), status, faulty)

    def spawn(self, *args, env=None, input=""):
        """Start a sandbox command and return its process; the caller waits for it or ends it."""
        self.start_sandbox()
        argv = ["azkube", "--sandbox", *map(str, args)]
        return WarmProcess("azkube.cli", argv, self.env | (env or {}), self.folder, input)

    def other_home(self):
        """Another person's azkube, aimed at the same sandbox."""
        self.start_sandbox()
        return Azkube(tempfile.mkdtemp(dir=self.folder), self.sandbox_home)

    def items(self, kind):
        return self("get", kind, "-o", "json").json()["items"]

    @cached_property
    def sandbox(self):
        from azkube.sandbox.control import Sandbox

        return Sandbox(self.sandbox_home)

    def start_sandbox(self, speed=SPEED):
        if not self.started:
            if self.sandbox.info() is None:
                argv = ["sandbox", str(self.sandbox_home), "--speed", str(speed)]
                daemon = WarmProcess("azkube.sandbox.__main__", argv, self.env, "/")
                while self.sandbox.info() is None:
                    assert daemon.poll(0.01) is None, daemon.output()
            self.sandbox.start(speed=speed)
            self.started = True

    def resources(self):
        """The id of everything in the sandbox, sorted."""
        return sorted(resource["id"] for resource in self.sandbox.status()["resources"])

    def calls(self):
        calls = self.sandbox.calls()
        return calls["calls"] if isinstance(calls, dict) else calls

    def writes(self):
        """Every call so far that could have changed Azure."""
        return [
            call
            for call in self.calls()
            if call["method"] not in ("GET", "HEAD")
            and call["path"].lower().startswith("/subscriptions")
        ]

    @cached_property
    def arm(self):
        self.start_sandbox()
        return Outsider(self.sandbox.env())


class Outsider:
    """Somebody else in the same subscription, who speaks plain ARM and shares no code with us."""

    def __init__(self, env):
        self.env = env
        self.subscription = f"/subscriptions/{env['AZURE_SUBSCRIPTION_ID']}"
        context = ssl.create_default_context(cafile=env["SSL_CERT_FILE"])
        self.opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
        )
        self.endpoint = env["AZURE_RESOURCE_MANAGER_ENDPOINT"].rstrip("/")

    @cached_property
    def token(self):
        form = {
            "grant_type": "client_credentials",
            "client_id": self.env["AZURE_CLIENT_ID"],
            "client_secret": self.env["AZURE_CLIENT_SECRET"],
            "scope": f"{self.endpoint}/.default",
        }
        authority = self.env["AZURE_AUTHORITY_HOST"].rstrip("/")
        url = f"{authority}/{self.env['AZURE_TENANT_ID']}/oauth2/v2.0/token"
        with self.opener.open(url, urllib.parse.urlencode(form).encode()) as reply:
            return json.load(reply)["access_token"]

    def get(self, id):
        """The resource, or None if it does not exist."""
        status, _, body = self.send("GET", self.url(id))
        assert status in (200, 404), body
        return body if status == 200 else None

    def put(self, id, body):
        self.write("PUT", id, body)
        return self.get(id)

    def delete(self, id):
        self.write("DELETE", id)

    def write(self, method, id, body=None):
        """Send a write, and wait until its operation has succeeded."""
        status, headers, reply = self.send(method, self.url(id), body)
        assert status < 300, reply
        poll = headers.get("Azure-AsyncOperation") or (status == 202 and headers.get("Location"))
        while poll:
            status, _, reply = self.send("GET", poll)
            state = (reply or {}).get("status")
            assert status < 300, reply
            assert state not in ("Failed", "Canceled"), reply
            if status != 202 and state in (None, "Succeeded"):
                return
            time.sleep(0.02)

    def url(self, id):
        namespace = id.lower().rpartition("/providers/")[2].partition("/")[0]
        version = API_VERSIONS.get(namespace, "2021-04-01")
        return f"{self.endpoint}{urllib.parse.quote(id)}?api-version={version}"

    def send(self, method, url, body=None):
        request = urllib.request.Request(
            url,
            method=method,
            data=None if body is None else json.dumps(body).encode(),
            headers={"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"},
        )
        try:
            reply = self.opener.open(request)
        except urllib.error.HTTPError as refusal:
            reply = refusal
        with reply:
            return reply.status, reply.headers, json.loads(reply.read() or "null")


@contextmanager
def running_azkube(folder):
    """For fixtures of a wider scope than one test."""
    program = Azkube(folder)
    try:
        yield program
    finally:
        if program.sandbox_home.exists():
            program.sandbox.stop()


@pytest.fixture
def azkube(tmp_path):
    with running_azkube(tmp_path) as program:
        yield program
