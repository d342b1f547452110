"""A state that takes long to reach: made by one worker for the whole run, and copied by tests."""

import os
import pickle
import shutil
import sqlite3
from contextlib import closing

from filelock import FileLock

from tests.support.azkube import Azkube, running_azkube


def made_once(tmp_path_factory, name, make):
    """The azkube on which `make` ran, with its sandbox stopped. Only read it, or copy it.

    Its `output` is what `make` returned.
    """
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / f"{name}-once"
    done = folder / "output.pickle"
    with FileLock(f"{folder}.lock"):
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)  # What a failed attempt has left.
            with running_azkube(folder) as program:
                output = make(program)
            _empty_journals(folder)
            done.write_bytes(pickle.dumps(output))
    original = Azkube(folder)
    original.output = pickle.loads(done.read_bytes())
    return original


def copy_into(azkube, original):
    """Give `azkube` the original's state and Azure resources. Its sandbox must not have run."""
    # With no record of its ports, the copy picks its own.
    # SQLite's side files come and go while another worker reads the original.
    ignored = shutil.ignore_patterns("identity.json", "*-wal", "*-shm")
    shutil.copytree(original.home, azkube.home, ignore=ignored)
    return azkube


def _empty_journals(folder):
    for journal in list(folder.rglob("*-wal")):
        with closing(sqlite3.connect(str(journal).removesuffix("-wal"))) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
