"""Commands that only look read as little of a fleet's state file as they can."""

import sqlite3
from contextlib import closing

import pytest

from azkube.api.errors import UserError
from azkube.api.labels import CLUSTER_NAME, SECRET_TYPE
from azkube.store.home import SqliteHome
from azkube.store.protocol import Key


def body(kind, name, cluster=None, **fields):
    labels = {CLUSTER_NAME: cluster} if cluster else {}
    metadata = {"name": name, "namespace": "default", "labels": labels}
    return {"kind": kind, "metadata": metadata, **fields}


async def home_with(tmp_path, bodies):
    home = SqliteHome(tmp_path / "state.db")
    async with home.open() as store:
        store.restore(bodies)
    return home


def names(bodies):
    return sorted(each["metadata"]["name"] for each in bodies)


async def test_a_look_at_one_cluster_leaves_out_the_machines_and_keys_of_others(tmp_path):
    keys = [body("Secret", "red-kubeconfig", type=SECRET_TYPE), body("Secret", "a-persons", "blue")]
    wanted = [*keys, body("Cluster", "red"), body("Cluster", "blue"), body("Machine", "m", "red")]
    wanted += [body(kind, kind, "blue") for kind in ("HelmChartProxy", "AzureMachineTemplate")]
    others = [body("Machine", "n", "blue"), body("Secret", "blue-ca", "blue", type=SECRET_TYPE)]
    home = await home_with(tmp_path, wanted + others)

    assert names(home.read(about="red")) == names(wanted)
    assert names(home.read(["Secret"], about="red")) == names(keys)


async def test_in_a_large_file_damage_stops_writers_and_those_who_read_it(tmp_path):
    bodies = [body("Cluster", "red"), body("Machine", "m"), body("Secret", "s", data="x" * 10**7)]
    home = await home_with(tmp_path, bodies)
    with closing(sqlite3.connect(home.path)) as db, db:
        db.execute("UPDATE objects SET body = '{' WHERE kind = 'Machine'")

    assert names(home.read(["Cluster"])) == ["red"]
    with pytest.raises(UserError, match="its Machine m cannot be read"):
        home.read(["Machine"])
    for opened in (home.open, home.open_copy):
        async with opened() as store:
            with pytest.raises(UserError, match=r"state\.db"):
                await store.snapshot()


async def test_a_copy_has_what_is_still_in_the_log_and_changes_nothing(tmp_path):
    home, key = SqliteHome(tmp_path / "state.db"), Key("Cluster", "default", "red")
    async with home.open_copy() as copy:
        assert (await copy.snapshot())[0] == ()
    assert not home.path.exists()

    async with home.open() as store:
        stored = await store.create(body("Cluster", "red"))
        async with home.open_copy() as copy:
            assert await copy.get(key) == stored
            await copy.delete(key)
        assert await store.get(key) == stored
