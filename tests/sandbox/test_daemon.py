"""The sandbox as a process: starting, stopping, dying and coming back."""

import asyncio
import json
import os
import resource
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from azkube.sandbox.arm.state import State
from azkube.sandbox.control import Sandbox
from azkube.sandbox.errors import SandboxError
from azkube.sandbox.files import is_locked
from azkube.sandbox.server import Server

PLACE = {"location": "westeurope"}


@pytest.fixture
def sandbox(tmp_path, monkeypatch):
    monkeypatch.delenv("AZKUBE_SANDBOX_SPEED", raising=False)
    sandbox = Sandbox(tmp_path / "a home" / "sandbox")
    yield sandbox
    sandbox.stop()


async def until(condition):
    while not condition():
        await asyncio.sleep(0.02)


def refuses_connections(endpoint):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(endpoint.rpartition(":")[2]))) != 0


async def test_concurrent_starts_give_one_private_daemon_that_ends_with_its_directory(sandbox):
    with ThreadPoolExecutor(4) as pool:
        infos = set(pool.map(lambda _: Sandbox(sandbox.directory).start(), range(4)))
    (info,) = infos
    assert info.speed == 100
    assert sandbox.env()["AZURE_AUTHORITY_HOST"] == info.endpoint
    paths = [sandbox.directory.parent, sandbox.directory, *sandbox.directory.iterdir()]
    assert [path.name for path in paths if path.stat().st_mode & 0o077] == []

    shutil.rmtree(sandbox.directory)
    await until(lambda: refuses_connections(info.endpoint))
    assert sandbox.info() is None


async def test_a_killed_sandbox_keeps_ports_tokens_and_log_and_finishes_its_work(sandbox, connect):
    first = sandbox.start(1e5)
    async with connect(first) as azure:
        await azure.put(azure.group, PLACE)
        id, body = await azure.machine()
        sandbox.configure({"hold": True})
        accepted = await azure.send("PUT", id, body)
        token = azure.token
    os.kill(first.pid, signal.SIGKILL)
    await until(lambda: not is_locked(sandbox.directory / "daemon.lock"))
    assert sandbox.info() is None
    assert {"id": id, "type": "Microsoft.Compute/virtualMachines"} in sandbox.status()["resources"]

    second = sandbox.start(1e5)
    assert (second.endpoint, second.proxy_url) == (first.endpoint, first.proxy_url)
    async with connect(second) as azure:
        azure.token = token
        assert (await azure.get(id))["properties"]["provisioningState"] == "Creating"
        nic = body["properties"]["networkProfile"]["networkInterfaces"][0]["id"]
        assert (await azure.send("DELETE", nic)).code == "NicInUse"
        sandbox.configure({"hold": None})
        assert (await azure.wait(accepted)).body["status"] == "Succeeded"

    calls = sandbox.calls()
    assert calls[0] == {
        "time": calls[0]["time"],
        "method": "PUT",
        "path": azure.group,
        "status": 201,
    }
    assert token not in json.dumps(calls)
    assert first.client_secret not in json.dumps(calls)
    assert (sandbox.directory / "daemon.log").read_text() == ""


async def test_stop_keeps_resources_and_reset_forgets_them(sandbox, connect):
    info = sandbox.start()
    async with connect(info) as azure:
        await azure.put(azure.group, PLACE)
    assert (sandbox.stop(), sandbox.stop()) == (True, False)
    assert refuses_connections(info.endpoint)

    with socket.create_server(("127.0.0.1", int(info.endpoint.rpartition(":")[2]))):
        moved = sandbox.start()
    assert moved.endpoint != info.endpoint
    assert sandbox.start(7).speed == sandbox.info().speed == 7
    assert [resource["id"] for resource in sandbox.status()["resources"]] == [azure.group]

    sandbox.configure({"missingSubscriptions": [info.subscription]})
    sandbox.reset()
    assert (sandbox.status()["resources"], sandbox.calls()) == ([], [])
    async with connect(moved) as azure:
        assert (await azure.send("PUT", azure.group, PLACE)).status == 201
    with pytest.raises(SandboxError, match="'quota' is unknown in the settings; known are quotas"):
        sandbox.configure({"quota": {"cores": 1}})


def sql(statement):
    def spoil(path):
        with closing(sqlite3.connect(path)) as database, database:
            database.execute(statement)

    return spoil


SPOILERS = [
    (lambda path: path.write_text("not a database" * 100), "damaged.*azkube sandbox reset"),
    (lambda path: os.truncate(path, 0), "damaged.*azkube sandbox reset"),
    (sql("UPDATE rows SET value = '{'"), "damaged.*azkube sandbox reset"),
    (sql("UPDATE rows SET value = '3'"), "damaged.*azkube sandbox reset"),
    (sql("PRAGMA user_version = 1"), "a newer azkube.*upgrade azkube"),
]


async def test_a_read_only_damaged_or_newer_state_file_is_named_and_left_as_it_is(sandbox, connect):
    state = sandbox.directory / "azure.db"
    async with Server(sandbox.directory) as server, connect(server.info) as azure:
        await azure.put(azure.group, PLACE)
    sound = state.read_bytes()
    state.chmod(0o400)
    with pytest.raises(SandboxError, match=r"read-only.*make it and its folder writable"):
        State(state)
    assert len(sandbox.status()["resources"]) == 1
    assert list(sandbox.directory.glob("azure.db*")) == [state]
    state.chmod(0o600)

    for spoil, said in SPOILERS:
        state.write_bytes(sound)
        spoil(state)
        before = state.read_bytes()
        for read in (sandbox.status, lambda: State(state)):
            with pytest.raises(SandboxError, match=said):
                read()
        assert state.read_bytes() == before
    with pytest.raises(SandboxError, match=r"did not start: a newer azkube.*: upgrade azkube$"):
        sandbox.start()

    sandbox.reset()
    (sandbox.directory / "identity.json").write_text('{"port": "x", "proxy_port": 70000}')
    (sandbox.directory / "calls.jsonl").write_text("3\n[]\n{")
    async with Server(sandbox.directory):
        assert (sandbox.status()["resources"], sandbox.calls()) == ([], [])


async def test_a_full_disk_is_named_and_loses_nothing(sandbox, connect):
    info = sandbox.start()
    async with connect(info) as azure:
        await azure.put(azure.group, PLACE)
        resource.prlimit(info.pid, resource.RLIMIT_FSIZE, (10, resource.RLIM_INFINITY))
        assert await azure.exists(azure.group)
        refused = await azure.send("PUT", f"{azure.group}-2", PLACE)
        assert (refused.status, refused.code) == (507, "SandboxCannotStore")
        with pytest.raises(SandboxError, match=r"azure\.db.*free space"):
            sandbox.fault("slow")

        resource.prlimit(info.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        await azure.put(f"{azure.group}-2", PLACE)
    sandbox.stop()
    assert len(sandbox.status()["resources"]) == 2


def test_asking_a_sandbox_that_never_ran_creates_nothing(sandbox):
    assert (sandbox.info(), sandbox.calls(), sandbox.stop()) == (None, [], False)
    assert sandbox.status()["endpoint"] is None
    with pytest.raises(SandboxError, match="azkube sandbox start"):
        sandbox.env()
    assert not sandbox.directory.exists()


@pytest.mark.parametrize("speed", ["fast", "0", "-1", "nan", "inf"])
def test_a_speed_that_is_no_positive_number_is_refused(sandbox, monkeypatch, speed):
    monkeypatch.setenv("AZKUBE_SANDBOX_SPEED", speed)
    with pytest.raises(SandboxError, match="AZKUBE_SANDBOX_SPEED"):
        sandbox.start()


def test_a_directory_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SandboxError, match="AZKUBE_SANDBOX_HOME"):
        Sandbox(tmp_path / "file" / "sandbox").start()


def test_control_loads_no_server():
    code = "import sys, azkube.sandbox.control; print({'aiohttp', 'cryptography'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


async def test_an_access_token_does_not_open_the_admin_routes(azure):
    assert (await azure.send("POST", "/sandbox/reset")).status == 401
    assert await azure.exists(azure.group)
