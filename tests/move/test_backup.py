"""A directory as a backup, through the command line."""

import json
import shutil
from pathlib import Path

import pytest

from azkube.api.errors import UserError
from azkube.store import directory
from azkube.store.database import read_all
from tests.support.scenarios import apply_template

STORED = Path(__file__).parents[1] / "fixtures" / "backup-1"


def is_paused(azkube):
    return azkube.items("cluster")[0]["spec"].get("paused", False)


def test_a_backup_restores_a_lost_home_unless_azure_has_moved_on(built):
    folder, writes = built.folder / "backups" / "demo", built.writes()
    count = len(read_all(built.home / "sandbox.db"))
    for _ in range(2):
        built("move", "--to-directory", folder, "--yes")
    assert not is_paused(built)
    assert list(folder.parent.iterdir()) == [folder]
    assert len(list(folder.iterdir())) == count + 1
    assert not any(path.stat().st_mode & 0o077 for path in (folder, *folder.iterdir()))
    # clusterctl takes what has an owner or this label, and follows owners by their uids.
    bodies = [json.loads(path.read_text())["metadata"] for path in folder.glob("[A-Z]*_*.yaml")]
    uids = {each["uid"] for each in bodies}
    for each in bodies:
        owners = {owner["uid"] for owner in each.get("ownerReferences", [])}
        assert owners <= uids
        assert owners or "clusterctl.cluster.x-k8s.io/move" in each["labels"]
    assert "not part of a backup" in built("move", "--to-directory", "home", status=1).stderr

    restore = ("move", "--from-directory", folder, "--yes")
    assert "already" in built(*restore).stdout
    assert "add --sandbox" in built.run(*restore, status=1).stderr
    second = built.other_home()
    restored = second(*restore).stderr
    assert "If that home still has" in restored
    assert "not compared" not in restored
    assert "Nothing needed to change" in apply_template(second).stdout
    assert built.writes() == writes

    replicas = second.items("machinedeployment")[0]["spec"]["replicas"]
    second("scale", "demo", "--replicas", replicas + 1, "--yes")
    third = built.other_home()
    assert "is not in the backup" in third(*restore, status=1).stderr
    third(*restore, "--keep-paused")
    assert is_paused(third)


def test_the_first_format_is_still_read(azkube):
    shutil.copytree(STORED.with_name("format-1"), azkube.home)
    wanted = {(b["kind"], b["metadata"]["name"]) for b in read_all(azkube.home / "sandbox.db")}
    (azkube.home / "sandbox.db").unlink()
    azkube("move", "--from-directory", STORED, "--yes")
    restored = read_all(azkube.home / "sandbox.db")
    assert {(body["kind"], body["metadata"]["name"]) for body in restored} == wanted
    assert not is_paused(azkube)


def _newer(folder):
    index = folder / directory.INDEX
    index.write_text(index.read_text().replace('"format": "1"', '"format": "2"'))


@pytest.mark.parametrize(
    ("damage", "told"),
    [
        (lambda folder: next(folder.glob("Secret_*")).unlink(), "is missing"),
        (lambda folder: next(folder.glob("Machine_*")).write_text("{}"), "has changed"),
        (lambda folder: (folder / directory.INDEX).unlink(), "azkube-backup.yaml is missing"),
        (lambda folder: (folder / directory.INDEX).write_text('{"da'), "cannot be read"),
        (lambda folder: (folder / "more.yaml").write_text("{}"), "not part of it"),
        (_newer, "newer azkube"),
        (shutil.rmtree, "there is no directory"),
    ],
)
def test_a_damaged_backup_is_refused(tmp_path, damage, told):
    folder = shutil.copytree(STORED, tmp_path / "backup")
    damage(folder)
    with pytest.raises(UserError, match=told):
        directory.read(folder)


def test_a_write_that_died_between_its_renames_leaves_the_earlier_backup(tmp_path):
    backup, folder = directory.read(STORED), tmp_path / "backup"
    shutil.copytree(STORED, tmp_path / ".backup.azkube-old")
    shutil.copytree(STORED, tmp_path / ".backup.azkube-new")
    assert directory.read(folder) == backup
    directory.write(folder, backup.objects.values(), backup.origin)
    assert list(tmp_path.iterdir()) == [folder]
    assert directory.read(folder) == backup


def _cluster(more=""):
    return f"apiVersion: cluster.x-k8s.io/v1beta2\nkind: Cluster\nmetadata: {{name: a, {more}}}\n"


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("[" * 2000, id="deep"),
        _cluster("ownerReferences: [{}]"),
        _cluster("annotations: [hunter2]"),
        _cluster("annotations: {a: !!binary aHVudGVyMg==}"),
        _cluster("labels: &a {}, annotations: *a"),
        _cluster() + "status: hunter2",
        _cluster() + "---\n" + _cluster("labels: {a: hunter2}"),
    ],
)
def test_a_file_that_is_no_object_is_named_and_not_quoted(tmp_path, text):
    (tmp_path / "odd.yaml").write_text(text)
    with pytest.raises(UserError, match=r"odd\.yaml") as refused:
        directory.read(tmp_path)
    assert "hunter2" not in str(refused.value)


def test_a_list_and_a_bare_date_are_read(tmp_path):
    item = "{apiVersion: v1, kind: Cluster, metadata: {name: a, creationTimestamp: 2026-01-05}}"
    (tmp_path / "saved.yaml").write_text(f"kind: List\nitems: [{item}]")
    (body,) = directory.read(tmp_path).objects.values()
    assert body["metadata"]["creationTimestamp"] == "2026-01-05"
