"""What holds for every command."""

import os
import subprocess

import pytest

from azkube import __version__
from azkube.cli.output import printable
from tests.support.azkube import PROGRAM


def imported_by(azkube, *args):
    report = azkube.run(*args, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in report.splitlines()}


def test_the_version_is_printed(azkube):
    assert azkube.run("--version", cold=True).stdout == f"azkube {__version__}\n"
    for args in (["-o", "json", "--version"], ["--version", "-o", "json"]):
        assert azkube.run(*args).json() == {"version": __version__}


def with_broken(azkube, library, source):
    """Variables under which importing a library runs `source` instead."""
    (azkube.folder / f"{library}.py").write_text(source)
    path = [str(azkube.folder), azkube.env.get("PYTHONPATH")]
    return {"PYTHONPATH": os.pathsep.join(filter(None, path))}


def test_a_bug_is_one_short_error_that_quotes_nothing_unless_asked(azkube):
    env = with_broken(azkube, "yaml", "raise RuntimeError('hunter2')")

    def run(debug):
        variables = env | {"AZKUBE_DEBUG": debug}
        return azkube.run("generate", "ab", "-o", "json", env=variables, status=1, faulty=True)

    quiet = run("0")
    (error,) = quiet.json()["errors"]
    assert error["message"] == "azkube met a fault of its own"
    assert error["cause"].startswith("RuntimeError in ")
    assert "hunter2" not in quiet.stdout + quiet.stderr
    assert "Traceback" not in quiet.stderr
    assert "RuntimeError: hunter2" in run("1").stderr


def test_ctrl_c_during_start_up_is_quiet(azkube):
    env = with_broken(azkube, "typer", "raise KeyboardInterrupt")
    assert azkube.run("get", env=env, status=130).stderr == ""


ENDING = """
import atexit, os, sys, threading

class Litter:
    def __del__(self, write=os.write):
        write(2, b"freed")

sys.litter = Litter()
threading.Timer(0.05, print, ["thread"]).start()
atexit.register(print, "handler")
raise SystemExit(7)
"""


def test_the_end_awaits_threads_handlers_and_output_but_not_the_freeing_of_objects(azkube):
    done = azkube.run("get", env=with_broken(azkube, "typer", ENDING), status=7)
    assert (done.stdout, done.stderr) == ("thread\nhandler\n", "")


@pytest.mark.parametrize("home", ["file", "file/below", "~nobody-of-this-name/azkube"])
def test_a_home_that_cannot_be_a_folder_is_an_error_and_not_an_empty_list(azkube, home):
    (azkube.folder / "file").write_text("mine")
    assert "set AZKUBE_HOME" in azkube.run("get", env={"AZKUBE_HOME": home}, status=1).stderr


@pytest.mark.parametrize(
    ("flag", "value", "said"),
    [
        ("--tenant", "a ${B}", "not a valid tenant"),
        ("--subscription", "-" * 36, "not a subscription's id"),
        ("--ssh-key", "", "--ssh-key is empty"),
    ],
)
def test_a_malformed_account_or_key_is_named(azkube, flag, value, said):
    assert said in azkube.run("create", "demo", f"{flag}={value}", status=1).stderr


def test_help_and_get_import_no_heavy_library(azkube):
    heavy = {"aiohttp", "azure", "cryptography", "lightkube", "rich"}
    for_help = imported_by(azkube, "--help")
    assert "typer" in for_help
    assert not for_help & (heavy | {"pydantic", "yaml", "asyncio", "hashlib"})
    assert not imported_by(azkube, "get") & (heavy | {"asyncio", "yaml"})


@pytest.mark.parametrize(
    "args",
    [
        ["apply"],
        ["delete"],
        ["delete", "demo", "-f", "demo.yaml"],
        ["get", "-o", "xml"],
        ["create", "demo", "--timeout", "soon"],
    ],
)
def test_wrong_usage_ends_with_status_2_and_makes_no_state(azkube, args):
    assert azkube.run(*args, status=2).stdout == ""
    assert not azkube.home.exists()


def test_shared_options_work_on_either_side_of_the_command(azkube):
    assert azkube.run("-o", "json", "get").json()["items"] == []
    assert "create demo --sandbox" in azkube.run("get", "--sandbox").stderr
    assert "create demo --sandbox" in azkube.run("get", env={"AZKUBE_SANDBOX": "1"}).stderr
    assert "--sandbox" not in azkube.run("get", env={"AZKUBE_SANDBOX": "0"}).stderr


def test_an_error_is_also_given_as_json_when_json_is_asked_for(azkube):
    (error,) = azkube.run("get", "machnes", "-o", "json", status=1).json()["errors"]
    assert error == {"message": "there is no kind 'machnes'", "fix": "did you mean machines?"}


def test_a_closed_pipe_ends_the_program_quietly(azkube):
    reader, writer = os.pipe()
    os.close(reader)
    command = [PROGRAM, "get", "-o", "json"]
    done = subprocess.run(command, env=azkube.env, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.stderr == b""


def test_text_cannot_steer_the_terminal():
    assert printable("a\x1b[2J\x9b\rb\u202e\né") == "a\\x1b[2J\\x9b\\rb\\u202e\né"


def test_with_no_credential_create_says_how_to_get_one(azkube):
    message = azkube.run("create", "demo", "--yes", status=1).stderr
    assert "az login" in message
    assert "--sandbox" in message
    assert not azkube.home.exists()


def test_the_sandbox_can_be_started_questioned_and_stopped(azkube):
    endpoint = azkube.run("sandbox", "start", "-o", "json").json()["endpoint"]
    azkube.started = True
    group = f"{azkube.arm.subscription}/resourceGroups/mine"
    azkube.arm.put(group, {"location": "eastus"})

    assert f"export AZURE_AUTHORITY_HOST={endpoint}\n" in azkube.run("sandbox", "env").stdout
    calls = azkube.run("sandbox", "calls", "-o", "json").json()["calls"]
    assert ("PUT", 201) in [(call["method"], call["status"]) for call in calls]
    azkube.run("sandbox", "stop")
    status = azkube.run("sandbox", "status", "-o", "json").json()
    assert status["endpoint"] is None
    assert [resource["id"] for resource in status["resources"]] == [group]
