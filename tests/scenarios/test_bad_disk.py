"""A full or read-only disk, and a damaged or newer state file, as each command meets them."""

import os
import resource
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from azkube.api.errors import UserError
from azkube.store import directory
from azkube.store.database import read_all
from tests.support.azkube import PROGRAM
from tests.support.manager import log_of, running_manager
from tests.support.scenarios import (
    OWN_GROUP,
    apply_template,
    of_type,
    template_arguments,
    wait_until,
)

FULL = {"TEST_LARGEST_FILE": "4000"}
LOOKING = (
    ("get", "machines"),
    ("list",),
    ("describe", "demo"),
    ("kubeconfig", "demo"),
    ("move", "--to-directory", "backup"),
)
CHANGING = (
    ("create", "other"),
    ("scale", "demo", "--replicas", "1"),
    ("upgrade", "demo", "--to", "v1.35.1"),
    ("delete", "demo"),
    ("manager",),
)
SECRET = "a-private-key"


def sql(statement):
    def spoil(path):
        with closing(sqlite3.connect(path)) as db, db:
            db.execute(statement)

    return spoil


def body(value):
    return sql(f"UPDATE objects SET body = {value} WHERE name = 'demo-ca'")


def bad_page(name):
    def spoil(path):
        with closing(sqlite3.connect(path)) as db:
            (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", (name,))
        with path.open("r+b") as file:
            file.seek((page[0] - 1) * 4096)
            file.write(b"\xff" * 4096)

    return spoil


SPOILERS = {
    "garbage": (lambda path: path.write_bytes(b"no database " * 999), "is damaged"),
    "empty": (lambda path: os.truncate(path, 0), "if it never held a cluster, just remove it"),
    "one byte": (lambda path: os.truncate(path, 1), "is damaged"),
    "half": (lambda path: os.truncate(path, path.stat().st_size // 2), "is damaged"),
    "bad page": (bad_page("objects"), "is damaged"),
    "bad page that few commands read": (bad_page("owners_by_dependent"), "is damaged"),
    "bad JSON": (body(f"""'{{"key": "{SECRET}'"""), "Secret demo-ca"),
    "no object": (body("'[]'"), "Secret demo-ca"),
    "no text": (body(f"'{SECRET}' || x'ff'"), "is damaged"),
    "no table": (sql("DROP TABLE objects"), "is damaged"),
    "newer": (sql("PRAGMA user_version = 99"), "upgrade azkube"),
}


def test_a_damaged_or_newer_file_stops_commands_and_stays_as_it_is(built):
    state, writes = built.home / "sandbox.db", built.writes()
    sound = state.read_bytes()
    every = (*LOOKING, *CHANGING, ("plan", *template_arguments()), ("apply", *template_arguments()))
    for name, (spoil, said) in SPOILERS.items():
        state.write_bytes(sound)
        spoil(state)
        before = state.read_bytes()
        for command in every if name == "empty" else (("list",), ("delete", "demo")):
            errors = built(*command, "--yes", status=1).stderr
            assert said in errors, (name, command)
            assert str(state) in errors
            assert SECRET not in errors
        assert state.read_bytes() == before, name
    assert built.writes() == writes


@pytest.mark.parametrize("trouble", ["file", "folder", "full"])
def test_a_state_that_cannot_be_written_can_still_be_read(built, trouble):
    state, writes = built.home / "sandbox.db", built.writes()
    before, files = read_all(state), set(built.home.glob("sandbox.db*"))
    env, said = (FULL, "free space") if trouble == "full" else ({}, "is read-only")
    if trouble != "full":
        (state if trouble == "file" else built.home).chmod(0o500)

    assert "demo" in built("get", "clusters", env=env).stdout
    for command in (("delete", "demo"), ("manager",)):
        assert said in built(*command, "--yes", env=env, status=1).stderr
    if trouble != "full":
        assert set(built.home.glob("sandbox.db*")) == files

    built.home.chmod(0o700)
    state.chmod(0o600)
    assert (read_all(state), built.writes()) == (before, writes)


@pytest.mark.thorough
def test_a_create_goes_on_after_the_disk_has_filled(azkube):
    assert "space" in apply_template(azkube, status=1, **FULL).stderr
    assert not list(azkube.home.glob("*sandbox.db*"))

    process = azkube.spawn("apply", *template_arguments(), "--yes", env=OWN_GROUP)
    wait_until(lambda: any("/virtualMachines/" in call["path"] for call in azkube.writes()))
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (50_000, resource.RLIM_INFINITY))
    errors = process.communicate()[1]
    assert (process.returncode, errors.count("error:")) == (1, 1), errors
    assert "free space" in errors

    apply_template(azkube)
    assert len(of_type(azkube, "virtualMachines")) == len(azkube.items("machines"))
    azkube("delete", "demo", "--yes")
    assert azkube.resources() == []


def test_a_manager_tells_of_a_full_disk_and_of_a_newer_file(built):
    state = built.home / "sandbox.db"
    with running_manager(built) as manager:
        resource.prlimit(manager.pid, resource.RLIMIT_FSIZE, (4000, resource.RLIM_INFINITY))
        sql(
            "UPDATE objects SET version = 1000000, body = json_set(json_remove(body, '$.status'),"
            " '$.metadata.resourceVersion', '1000000') WHERE kind = 'Cluster'"
        )(state)
        sql("UPDATE counters SET version = 1000000")(state)
        wait_until(lambda: "free space" in log_of(manager), 20)

        resource.prlimit(manager.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        sql("PRAGMA user_version = 99")(state)
        wait_until(lambda: "upgrade azkube" in log_of(manager), 20)


def test_a_full_disk_leaves_earlier_output_as_it_was(built):
    def files():
        found = (each for each in (built.folder / "out").rglob("*") if each.is_file())
        return {each: each.read_bytes() for each in found}

    (built.folder / "out").mkdir()
    kubeconfig, backup = ("kubeconfig", "demo", "--file", "out/config"), built.folder / "out/backup"
    built(*kubeconfig)
    built("move", "--to-directory", backup, "--yes")
    before = files()
    for command in (kubeconfig, ("plan", *template_arguments(), "--out", "out/plan")):
        errors = built(*command, env=FULL | OWN_GROUP, status=1).stderr
        assert "cannot write" in errors
        assert "free some disk space" in errors

    # The command would meet the limit in the state file first.
    earlier, limits = directory.read(backup), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(UserError, match="free some disk space"):
            directory.write(backup, earlier.objects.values(), earlier.origin)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert files() == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_standard_output_is_an_error(azkube):
    with Path("/dev/full").open("w") as full:
        command = [PROGRAM, "list", "-o", "json"]
        done = subprocess.run(
            command, env=azkube.env, stdout=full, stderr=subprocess.PIPE, text=True, check=False
        )
    assert done.returncode == 1
    assert done.stderr.splitlines() == [
        "error: cannot use standard output",
        "  cause: No space left on device",
        "  fix:   free some disk space, then run the same command again",
    ]
