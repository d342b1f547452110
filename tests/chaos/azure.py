"""What the sandbox holds, read from its file, where no fault can blur it."""

import json
import sqlite3
from contextlib import closing


def holdings(azkube):
    """Each resource's body, by its id in lower case."""
    with closing(sqlite3.connect(azkube.sandbox_home / "azure.db")) as database:
        rows = database.execute("SELECT value FROM rows WHERE kind = 'resources'").fetchall()
    return {id.lower(): body for id, body, *_ in (json.loads(text) for (text,) in rows)}


def type_of(id):
    kind = id.split("/")[-2]
    return "instances" if kind == "virtualmachines" and "scalesets/" in id else kind


def of_type(held, kind, part=""):
    return sorted(id for id in held if type_of(id) == kind and part in id)


def group_of(id):
    return "/".join(id.split("/")[:5])
