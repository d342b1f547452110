"""The protocol between two real stores, with the process dying before a chosen write."""

import random
import shutil
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from azkube.api.errors import UserError
from azkube.operations.move.handover import Asked, cancel_moves, move_clusters
from azkube.operations.move.marks import mark_of
from azkube.operations.state import is_paused
from azkube.store.home import SqliteHome
from azkube.store.protocol import Key

STATE = Path(__file__).parents[1] / "fixtures" / "format-1" / "sandbox.db"
AGREEING = SimpleNamespace(note=lambda _: None, confirm=lambda _: None)


class Killed(BaseException):
    pass


class MortalHome(SqliteHome):
    """Once `life.writes` are used up, nothing more reaches the file."""

    def __init__(self, path, life):
        super().__init__(path)
        self.life = life

    @asynccontextmanager
    async def open(self):
        async with super().open() as store:
            for verb in ("create", "update", "delete"):
                setattr(store, verb, self._counted(getattr(store, verb)))
            yield store

    def _counted(self, write):
        async def counted(argument):
            if self.life.writes == 0:
                raise Killed
            self.life.writes -= 1
            self.life.log.append(str(argument))
            return await write(argument)

        return counted


def homes(folder):
    folder.mkdir(exist_ok=True)
    shutil.copy(STATE, folder / "here.db")
    return SqliteHome(folder / "here.db"), SqliteHome(folder / "there.db")


async def move(source, to, *names, writes=10_000):
    life = SimpleNamespace(writes=writes, log=[])
    target = SimpleNamespace(home=MortalHome(source.path, life))
    asked = Asked(names, None, lambda _: None)
    plan = await move_clusters(target, AGREEING, MortalHome(to.path, life), asked)
    return plan, life.log


def contents(home):
    """Everything that a move has to keep. Owners must be there, under the uid that is named."""
    bodies = {Key.of(body): body for body in home.read()}
    uids = {body["metadata"]["uid"]: key for key, body in bodies.items()}
    found = {}
    for key, body in bodies.items():
        metadata, status = body["metadata"], body.get("status", {})
        notes = {
            k: v for k, v in metadata.get("annotations", {}).items() if k != "azkube.io/created"
        }
        found[key] = (
            {k: v for k, v in body.items() if k not in ("metadata", "status")},
            {k: v for k, v in status.items() if k not in ("conditions", "observedGeneration")},
            [(each["type"], each["status"]) for each in status.get("conditions", [])],
            {uids[each["uid"]] for each in metadata.get("ownerReferences", [])},
            [metadata.get(each) or None for each in ("labels", "finalizers", "creationTimestamp")],
            (notes, "deletionTimestamp" in metadata),
        )
    return found


def cluster_in(home):
    return next(iter(home.read(["Cluster"])), None)


async def change(home, kind, edit):
    async with home.open() as store:
        body = (await store.list(kind))[0]
        edit(body)
        await store.update(body)
    return Key.of(body)


async def test_killed_anywhere_it_loses_nothing_and_never_runs_twice(tmp_path):
    here, there = homes(tmp_path / "whole")
    before = contents(here)
    _, log = await move(here, there)
    assert (contents(here), contents(there)) == ({}, before)
    total, phases = len(log), set()
    turn = next(n for n, text in enumerate(log) if '"left"' in text)
    seeded = random.Random(7).sample(range(total), 4)
    for writes in {0, 1, turn, turn + 1, turn + 2, total - 1, *seeded}:
        here, there = homes(tmp_path / str(writes))
        with pytest.raises(Killed):
            await move(here, there, writes=writes)
        clusters = filter(None, map(cluster_in, (here, there)))
        assert sum(not is_paused(each) for each in clusters) == (writes == 0)
        assert before.keys() <= contents(here).keys() or before.keys() <= contents(there).keys()
        assert not any("deletionTimestamp" in body["metadata"] for body in here.read())
        phases.add(tuple(getattr(mark_of(cluster_in(each)), "phase", "") for each in (here, there)))
        with suppress(Killed):
            await move(here, there, writes=3)
        await move(here, there)
        assert (contents(here), contents(there)) == ({}, before), writes
    assert phases == {
        *(("", ""), ("leaving", ""), ("leaving", "arriving")),
        *(("left", "arriving"), ("left", "arrived"), ("", "arrived")),
    }


async def test_a_pause_and_a_deletion_under_way_are_kept(tmp_path):
    here, there = homes(tmp_path)
    await change(here, "Cluster", lambda body: body["spec"].update(paused=True))
    async with here.open() as store:
        await store.delete(Key.of((await store.list("Machine"))[0]))
    before = contents(here)
    with pytest.raises(Killed):
        await move(here, there, writes=5)
    await move(here, there)
    assert (contents(here), contents(there)) == ({}, before)


async def test_a_shared_identity_stays_until_its_last_user_goes(tmp_path):
    here, there = homes(tmp_path)
    (identity,) = map(Key.of, here.read(["AzureClusterIdentity"]))
    name = cluster_in(here)["metadata"]["name"]
    async with here.open() as store:
        place = {"name": "second", "namespace": "team"}
        reference = {"name": identity.name, "namespace": identity.namespace}
        spec = {"infrastructureRef": {"kind": "AzureCluster", "name": "second"}}
        await store.create({"kind": "Cluster", "metadata": place, "spec": spec})
        await store.create(
            {"kind": "AzureCluster", "metadata": place, "spec": {"identityRef": reference}}
        )
    plan, _ = await move(here, there, name)
    assert identity in plan.clusters[0].copied
    assert identity in contents(here).keys() & contents(there).keys()

    await change(there, identity.kind, lambda body: body["spec"].update(clientID="other"))
    before = contents(here)
    with pytest.raises(UserError, match=f"both ends have {identity}"):
        await move(here, there)
    assert contents(here) == before

    await change(here, identity.kind, lambda body: body["spec"].update(clientID="other"))
    await move(here, there)
    assert contents(here) == {}


async def test_a_namesake_and_the_same_home_are_refused(tmp_path):
    here, there = homes(tmp_path)
    before = contents(here)
    with pytest.raises(UserError, match="the same home"):
        await move(here, here)
    await move(homes(tmp_path / "twin")[0], there)
    with pytest.raises(UserError, match="already"):
        await move(here, there)
    other = {"azkube.io/cluster-id": "other"}
    await change(there, "Cluster", lambda body: body["metadata"]["annotations"].update(other))
    with pytest.raises(UserError, match="another cluster named"):
        await move(here, there)
    assert contents(here) == before


async def test_a_move_that_is_given_up_or_sent_elsewhere_leaves_a_copy_that_never_runs(tmp_path):
    here, there = homes(tmp_path)
    before, third = contents(here), SqliteHome(tmp_path / "third.db")
    with pytest.raises(Killed):
        await move(here, there, writes=9)
    await cancel_moves(SimpleNamespace(home=here), AGREEING, Asked([], None, print))
    assert contents(here) == before
    await move(here, third)
    name = cluster_in(third)["metadata"]["name"]
    for source, to in ((here, there), (there, here)):
        with pytest.raises(UserError, match="only part of cluster"):
            await move(source, to, name)
    assert is_paused(cluster_in(there))


def _of_rke2(cluster):
    cluster["spec"]["controlPlaneRef"]["kind"] = "RKE2ControlPlane"


@pytest.mark.parametrize(
    ("kind", "edit", "told"),
    [
        ("Cluster", _of_rke2, "names RKE2ControlPlane/"),
        ("Cluster", lambda body: body["metadata"].pop("annotations"), "has not taken it over"),
        ("Machine", lambda body: body["metadata"].pop("annotations"), "would replace its machines"),
    ],
)
async def test_what_would_not_arrive_whole_is_refused(tmp_path, kind, edit, told):
    class Beneath(SqliteHome):
        async def is_provider_only(self):
            return True

    here, there = homes(tmp_path)
    await change(here, kind, edit)
    before, target = contents(here), SimpleNamespace(home=Beneath(here.path))
    with pytest.raises(UserError, match=told):
        await move_clusters(target, AGREEING, there, Asked([], None, print))
    assert (contents(here), contents(there)) == (before, {})
