"""The protocol between two real stores, with the process dying before a chosen write."""

import random
import shutil
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from azkube.api.errors import TransientError, UserError
from azkube.operations.move.cancelling import cancel_moves
from azkube.operations.move.handover import Asked, move_clusters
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
    for writes in {0, 1, turn, turn + 1, turn + 2, turn + 3, total - 1, *seeded}:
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


class VanishingHome(SqliteHome):
    """It is wiped, or stops answering, as soon as `source` has handed over."""

    def __init__(self, path, source, is_wiped):
        super().__init__(path)
        self.source, self.is_wiped = source, is_wiped

    @asynccontextmanager
    async def open(self):
        async with super().open() as store:
            get = store.get

            async def until_lost(key):
                if getattr(mark_of(cluster_in(self.source)), "phase", "") != "left":
                    return await get(key)
                if not self.is_wiped:
                    raise TransientError("no route to host")
                return None

            store.get = until_lost
            yield store


@pytest.mark.parametrize("is_wiped", [False, True])
async def test_a_destination_lost_at_the_handover_costs_nothing(azkube, tmp_path, is_wiped):
    here, there = homes(tmp_path)
    before, asked = contents(here), Asked([], None, lambda _: None)
    name, lost = cluster_in(here)["metadata"]["name"], VanishingHome(there.path, here, is_wiped)
    with pytest.raises(UserError, match=f"move {name} --cancel --destination-lost"):
        await move_clusters(SimpleNamespace(home=here), AGREEING, lost, asked)

    ours = SqliteHome(azkube.home / "sandbox.db")
    azkube.home.mkdir(exist_ok=True)
    async with ours.open() as store:
        store.restore(here.read())
    assert "--destination-lost" in azkube("move", name, "--cancel", "--yes", status=1).stderr
    assert "--orphan" in azkube("move", name, "--cancel", "--destination-lost", "--yes").stderr
    assert contents(ours) == before
    with pytest.raises(UserError, match="only part of cluster"):
        await move(there, SqliteHome(tmp_path / "third.db"))


async def test_a_source_is_taken_back_only_while_it_is_whole(tmp_path):
    _, log = await move(*homes(tmp_path / "whole"))
    turn = next(n for n, text in enumerate(log) if '"left"' in text)
    for writes, is_whole in ((turn + 1, True), (turn + 2, False), (len(log) - 4, False)):
        here, there = homes(tmp_path / str(writes))
        before = contents(here)
        with pytest.raises(Killed):
            await move(here, there, writes=writes)
        cancelling = cancel_moves(
            SimpleNamespace(home=here), AGREEING, Asked([], None, print), is_lost=True
        )
        if not is_whole:
            with pytest.raises(UserError, match="restore a backup"):
                await cancelling
            continue
        await cancelling
        assert (contents(here), is_paused(cluster_in(there))) == (before, True)
        await move(here, there)
        assert (contents(here), contents(there)) == ({}, before)


@pytest.mark.parametrize("writes_after_the_handover", range(3))
async def test_no_other_move_wakes_the_copy_of_a_cluster_that_was_taken_back(
    tmp_path, writes_after_the_handover
):
    _, log = await move(*homes(tmp_path / "whole"))
    turn = next(n for n, text in enumerate(log) if '"left"' in text)
    here, there = homes(tmp_path)
    others = [SqliteHome(tmp_path / name) for name in ("empty.db", "third.db")]
    with pytest.raises(Killed):
        await move(here, there, writes=turn + 1 + writes_after_the_handover)
    with suppress(UserError):
        asked = Asked([], None, print)
        await cancel_moves(SimpleNamespace(home=here), AGREEING, asked, is_lost=True)
    for source, to in ((others[0], there), (there, others[1])):
        with suppress(UserError):
            await move(source, to)
        clusters = filter(None, map(cluster_in, (here, there, *others)))
        assert sum(not is_paused(each) for each in clusters) <= 1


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
