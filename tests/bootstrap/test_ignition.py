"""Ignition output, judged by the real ignition-validate and kubeadm."""

import base64
import gzip
import json
import random
import subprocess
from pathlib import Path

import pytest
import yaml

from azkube.api.errors import UserError
from azkube.api.kubeadm import KubeadmConfigSpec
from azkube.core.bootstrap.unsupported import unsupported
from tests.support.bootstrap import check_ignition, check_kubeadm, ignition_files

DISK = "/dev/disk/azure/scsi1/lun0"
NAMED = {"nodeRegistration": {"name": "@@HOSTNAME@@"}}


def spec_with(additional=None, strict=False, **fields):
    given = {"containerLinuxConfig": {"additionalConfig": additional, "strict": strict}}
    return {"format": "ignition", **({"ignition": given} if additional else {}), **fields}


def encoded(data):
    return base64.b64encode(data).decode()


EVERYTHING = spec_with(
    Path(__file__).with_name("every_field_clc.yaml").read_text(),
    strict=True,
    files=[
        {"path": "/etc/replaced", "content": "ours", "owner": "ann"},
        {"path": "/etc/linked", "content": "gives way to a link"},
        {"path": "/etc/grown", "content": "one", "owner": "ann:7", "permissions": "0640"},
        {"path": "/etc//grown", "content": "two", "append": True},
        {"path": "/etc/hosts", "content": "10.0.0.9 a", "append": True},
        {"path": "/etc/b64", "content": encoded(b"\xff\x00"), "encoding": "base64"},
        {"path": "/etc/gz", "content": encoded(gzip.compress(b"zip")), "encoding": "gzip+base64"},
        {"path": "/etc/secret", "contentFrom": {"secret": {"name": "s", "key": "k"}}},
    ],
    users=[
        {
            "name": "ann",
            "gecos": "A: #1",
            "groups": "wheel, adm",
            "homeDir": "/home/a",
            "shell": "/bin/sh",
            "primaryGroup": "staff",
            "lockPassword": False,
            "passwdFrom": {"secret": {"name": "p", "key": "k"}},
            "sudo": "ALL=(ALL) NOPASSWD:ALL",
            "sshAuthorizedKeys": ["ssh-ed25519 AAAA", "ssh-ed25519 AAAA"],
        }
    ],
    ntp={"enabled": True, "servers": ["time.test"]},
    diskSetup={
        "partitions": [{"device": DISK, "layout": True, "overwrite": False, "tableType": "gpt"}],
        "filesystems": [
            {"device": DISK, "filesystem": "ext4", "label": "etcd", "extraOpts": ["-F", "-F"]}
        ],
    },
    mounts=[["etcd", "/var/lib/etcd-disk", "noatime"], ["LABEL=b", "/b", "xfs", "ro", "0", "2"]],
    preKubeadmCommands=["echo before"],
    postKubeadmCommands=["echo after"],
    verbosity=5,
    initConfiguration=NAMED,
    joinConfiguration=NAMED,
)


def by(key, entries):
    return {entry[key]: entry for entry in entries}


@pytest.mark.parametrize("role", ["init", "control-plane", "worker"])
def test_every_field_is_accepted_by_ignition_and_kubeadm(render, role):
    data = render(role, EVERYTHING)

    check_ignition(data)
    check_kubeadm(data)
    assert ("/etc/kubernetes/pki/ca.key" in ignition_files(data)) == (role != "worker")


def test_files_of_both_sources_are_applied_in_order(render):
    data = render("worker", EVERYTHING)
    texts, files = ignition_files(data), by("path", json.loads(data)["storage"]["files"])

    assert texts["/etc/grown"] == b"one\ntwo\nthree"
    grown = files["/etc/grown"]
    assert (grown["mode"], grown["user"], grown["group"]) == (0o640, {"name": "ann"}, {"id": 7})
    assert (texts["/etc/replaced"], files["/etc/replaced"]["mode"]) == (b"theirs", 0o600)
    assert "user" not in files["/etc/replaced"]
    assert files["/etc/hosts"].keys() == {"path", "append"}
    assert "/etc/linked" not in files
    assert texts["/etc/b64"] == texts["/etc/binary"] == b"\xff\x00"
    assert (texts["/etc/gz"], texts["/etc/secret"]) == (b"zip", b"s/k\n")
    assert files["/opt/remote"]["contents"]["verification"]["hash"].startswith("sha512-cf83")
    assert b"LOCKSMITHD_REBOOT_WINDOW_START='Thu 04:00'\n" in texts["/etc/flatcar/update.conf"]
    assert b"MTUBytes" in texts["/etc/systemd/network/10-eth.network.d/mtu.conf"]
    assert texts["/etc/sudoers.d/ann"] == b"ann ALL=(ALL) NOPASSWD:ALL\n"
    assert texts["/etc/ntp.conf"].startswith(b"server time.test\n")


def test_disks_units_and_users_mean_what_was_written(render):
    data = render("worker", EVERYTHING)
    config = json.loads(data)
    units, storage = by("name", config["systemd"]["units"]), config["storage"]

    assert {"contents", "dropins", "enabled"} <= units["kubeadm.service"].keys()
    mount = units[r"var-lib-etcd\x2ddisk.mount"]["contents"]
    assert f"What={DISK}\nWhere=/var/lib/etcd-disk\nOptions=noatime\n" in mount
    assert "\nBefore=kubeadm.service " in mount
    assert "by-label/b\nWhere=/b\nType=xfs\nOptions=ro\n" in units["b.mount"]["contents"]
    first, second = by("device", storage["disks"])["/dev/sdd"]["partitions"]
    assert (first["sizeMiB"], first["startMiB"], second["number"]) == (2048, 1, 2)
    filesystems = by("device", storage["filesystems"])
    assert filesystems[DISK]["options"] == ["-F", "-F"]
    assert filesystems["/dev/md/pair"]["wipeFilesystem"] is True
    assert filesystems["/dev/disk/by-label/OEM"]["path"] + "/grub.cfg" in ignition_files(data)
    ann = by("name", config["passwd"]["users"])["ann"]
    assert ann["groups"] == ["wheel", "adm", "docker"]
    assert (ann["passwordHash"], ann["uid"]) == ("p/k", 1500)


def test_the_script_is_shell_that_stops_at_the_first_failure(render):
    script = ignition_files(render("worker", EVERYTHING))["/etc/kubeadm.sh"].decode()

    subprocess.run(["bash", "-n"], input=script, text=True, check=True)
    steps = [
        "set -e",
        "echo before",
        "@@HOSTNAME@@",
        "kubeadm join --config /etc/kubeadm.yml --v 5",
    ]
    places = [script.index(step) for step in (*steps, "bootstrap-success", "echo after")]
    assert places == sorted(places)


def test_text_stays_text(render):
    pieces = [*"{}%#'\"\\\n\t :+,é€\x1b😀", "{{ ds.x }}", "${#a}", "%41", "---", "yes", "1e3"]
    generator = random.Random(6)
    for _ in range(60):
        text = "".join(generator.choices(pieces, k=generator.choice([1, 8, 80])))
        node = {"nodeRegistration": {"kubeletExtraArgs": [{"name": "a", "value": text}]}}
        spec = spec_with(
            files=[{"path": "/a", "content": text}],
            preKubeadmCommands=[text],
            joinConfiguration=node,
        )
        files = ignition_files(render("worker", spec))

        assert files["/a"].decode() == text.removesuffix("\n") + "\n"
        assert f"\n{text}\n" in files["/etc/kubeadm.sh"].decode()
        written = yaml.safe_load(files["/etc/kubeadm.yml"])["nodeRegistration"]
        assert written["kubeletExtraArgs"][0]["value"] == text


def test_a_large_file_is_compressed_the_same_way_each_time(render):
    spec = spec_with(files=[{"path": "/a", "contentFrom": {"secret": {"name": "s", "key": "k"}}}])
    data = render("worker", spec, secret="a line of settings\n" * 10_000)

    assert len(data) < 4_000
    assert data == render("worker", spec, secret="a line of settings\n" * 10_000)
    check_ignition(data)


@pytest.mark.parametrize(
    ("additional", "named"),
    [
        ("etcd: {name: hunter2}", "etcd"),
        ("docker: {flags: [hunter2]}", "docker"),
        ("ignition: {config: {append: [{source: 'https://hunter2'}]}}", "ignition.config.append"),
        ("variant: flatcar\nversion: 1.0.0", "Butane"),
        ("storage: {files: [{path: hunter2}]}", "storage.files[0].path"),
        ("storage: {files: [{mode: 1}]}", "storage.files[0].path"),
        ("storage: {files: [{path: /a, mode: 644}]}", "storage.files[0].mode"),
        ("storage: {files: [{path: /a, filesystem: oem}]}", "storage.files[0].filesystem"),
        ("storage: {files: [{path: /a, contents: {local: a}}]}", "contents.local"),
        ("storage: {files: [{path: /a/b}], links: [{path: /a, target: /c}]}", "storage.links[0]"),
        ("storage: {files: [null]}", "storage.files[0]"),
        ("storage: {disks: [{device: /a, partitions: [{size: 1KiB}]}]}", "partitions[0].size"),
        ("systemd: {units: [{name: hunter2}]}", "systemd.units[0].name"),
        ("systemd: {units: [{name: a.service, mask: hunter2}]}", "systemd.units[0].mask"),
        ("systemd: {unit: hunter2}", "systemd.unit"),
        ("passwd: [hunter2", "not valid YAML"),
        ("hunter2", "not a mapping"),
        pytest.param("[" * 2000, "nests", id="deep"),
    ],
)
def test_what_cannot_be_translated_is_refused_by_name(additional, named):
    (error,) = unsupported(KubeadmConfigSpec.model_validate(spec_with(additional, strict=True)))

    assert error.field == "ignition.containerLinuxConfig.additionalConfig"
    assert named in error.cause
    assert "hunter2" not in error.cause + error.fix


def test_an_unknown_key_is_left_out_unless_strict(render):
    assert render("worker", spec_with("systemd: {unit: a}")) == render("worker", spec_with())


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"files": [{"path": "a", "content": "a"}]}, "files[0].path"),
        ({"files": [{"path": "/a", "permissions": "4755"}]}, "files[0].permissions"),
        ({"files": [{"path": "/a", "content": "é", "encoding": "base64"}]}, "files"),
        ({"users": [{"name": "../a"}]}, "users[0].name"),
        ({"ntp": {"servers": ["a\nb"]}}, "ntp.servers[0]"),
        ({"mounts": [["nowhere", "/a"]]}, "mounts[0]"),
        ({"mounts": [["/dev/a", "/a\nExecStart=b"]]}, "mounts[0]"),
        (
            {"diskSetup": {"filesystems": [{"device": "/a", "filesystem": "zfs"}]}},
            "diskSetup.filesystems[0].filesystem",
        ),
        (
            {"diskSetup": {"partitions": [{"device": "/a", "diskLayout": [{"percentage": 5}]}]}},
            "diskSetup.partitions[0].diskLayout",
        ),
    ],
)
def test_what_ignition_would_fail_on_is_never_written(render, fields, field):
    with pytest.raises(UserError) as raised:
        render("worker", spec_with(**fields))
    assert raised.value.field == field
