"""Orders of arrival that a real server gives too rarely to wait for."""

import pytest

from azkube.store.kubernetes import mirror as module
from azkube.store.kubernetes.mirror import Mirror
from azkube.store.protocol import Expired, Key

KEY = Key("Cluster", "n", "a")


def at(version, uid="u", kind="Cluster", name="a"):
    metadata = {"name": name, "namespace": "n", "uid": uid, "resourceVersion": str(version)}
    return {"kind": kind, "metadata": metadata}


async def answer(mirror, body):
    async with mirror.holding(KEY):
        mirror.answered(KEY, body)


async def test_late_news_does_not_bring_back_what_we_deleted():
    mirror = Mirror()
    await answer(mirror, at(5))
    await answer(mirror, None)
    mirror.watched(at(6), is_gone=False)
    mirror.listed("Cluster", [at(6)], 6, began=0)
    assert mirror.bodies == {}


async def test_a_late_deletion_spares_the_successor():
    mirror = Mirror()
    await answer(mirror, at(9, "new"))
    mirror.watched(at(7, "old"), is_gone=True)
    mirror.listed("Cluster", [], 8, began=0)
    assert mirror.bodies == {KEY: at(9, "new")}


def test_versions_of_one_kind_say_nothing_of_another():
    mirror = Mirror()
    mirror.listed("Secret", [at(900, kind="Secret")], 900, began=0)
    mirror.watched(at(3, "v"), is_gone=False)
    assert mirror.bodies[KEY] == at(3, "v")


def test_a_list_after_a_restore_of_etcd_wins_with_lower_versions():
    mirror = Mirror()
    mirror.listed("Cluster", [at(50), at(60, "v", name="b")], 60, began=0)
    mirror.listed("Cluster", [at(10)], 20, began=mirror.version)
    mirror.watched(at(21), is_gone=False)
    assert mirror.bodies == {KEY: at(21)}


async def test_a_reader_that_has_missed_a_forgotten_deletion_is_told(monkeypatch):
    monkeypatch.setattr(module, "REMEMBERED_DELETIONS", 1)
    mirror = Mirror()
    for name in "ab":
        mirror.watched(at(1, name, name=name), is_gone=False)
        mirror.watched(at(2, name, name=name), is_gone=True)
    with pytest.raises(Expired):
        await anext(mirror.watch(1))
