"""Whether an operating system and its bootstrap data suit each other."""

import random

import pytest

from tests.check.test_machines_in_clusters import POOL, VM, WINDOWS, edited
from tests.support.azkube import Azkube
from tests.support.checking import findings
from tests.support.machine_rules import said
from tests.support.yamls import dump_all

CONFIG = "KubeadmConfigTemplate spec.template.spec"
IGNITION = {f"{CONFIG}.format": "ignition"}
IMAGE = {
    "publisher": "kinvolk",
    "offer": "flatcar-container-linux",
    "sku": "a",
    "version": "latest",
}
FLATCAR = {f"{VM} spec.template.spec.image": {"marketplace": IMAGE}}
NAMED = {f"{CONFIG}.joinConfiguration.nodeRegistration.name": "@@HOSTNAME@@"}
RELEASE = {"windowsServerVersion": "windows-2019"}
PASSED_ON = "spec.template.metadata.annotations"
UNFIT = "bootstrap-unfit-for-system"


@pytest.mark.parametrize(
    "row",
    [
        (IGNITION, f"{UNFIT} format"),
        (FLATCAR, f"{UNFIT} format"),
        (FLATCAR | IGNITION,),
        (WINDOWS | IGNITION, f"{UNFIT} format"),
        (WINDOWS | {f"{CONFIG}.mounts": [["a", "/a"]]}, f"{UNFIT} mounts"),
        (WINDOWS | {f"{CONFIG}.users": [{"name": "a", "sudo": "b"}]}, f"{UNFIT} users[0].sudo"),
        (WINDOWS | {f"{VM} {PASSED_ON}": RELEASE, f"{VM} metadata.annotations": RELEASE},),
        (
            WINDOWS | {f"{VM} metadata.annotations": RELEASE},
            "windows-image-annotation metadata.annotations.windowsServerVersion",
        ),
        (
            WINDOWS | {f"MachineDeployment {PASSED_ON}": {"runtime": "docker"}},
            f"windows-image-annotation {PASSED_ON}.runtime",
        ),
        ({f"{VM} {PASSED_ON}": {"runtime": "docker"}},),
    ],
)
def test_a_system_is_held_to_its_bootstrap_data_and_annotations(row):
    assert said(edited("base-vm", row[0]), "spec.template.spec.") == list(row[1:])


def test_a_control_plane_cannot_run_windows():
    objects = edited("base-vm", {f"^{VM} spec.template.spec.osDisk.osType": "Windows"})
    assert "windows-control-plane osDisk.osType" in said(objects, "spec.template.spec.")


def test_a_pools_release_must_be_one():
    edits = {
        f"{POOL} spec.template.osDisk.osType": "Windows",
        f"{POOL} metadata.annotations": {"windowsServerVersion": "../2022"},
    }
    expected = ["windows-image-annotation metadata.annotations.windowsServerVersion"]
    assert said(edited("base-pool", edits)) == expected


def additional(text, **more):
    return {f"{CONFIG}.ignition.containerLinuxConfig": {"additionalConfig": text, **more}}


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        (NAMED | additional("systemd: {units: []}"), []),
        (NAMED | additional("systemd: {unit: []}"), [("unknown-ignition-key", "warning")]),
        ({}, [("jinja-in-ignition", "error")]),
    ],
)
def test_mistakes_in_ignition_are_found_offline(edits, expected):
    found = findings(edited("base-vm", FLATCAR | IGNITION | edits))
    assert [(each.rule, each.severity) for each in found] == expected


def test_what_cannot_be_translated_fails_an_offline_check(tmp_path):
    azkube = Azkube(tmp_path)
    edits = FLATCAR | IGNITION | NAMED | additional("{etcd: {name: a}, sistemd: 1}", strict=True)
    text = dump_all(edited("base-vm", edits))

    found = azkube.run("check", "--offline", "-f", "-", "-o", "json", input=text, status=1).json()

    causes = [each["message"] for each in found["findings"] if each["rule"] == "invalid-ignition"]
    assert sorted(cause.partition(":")[0] for cause in causes) == ["etcd", "sistemd"]


@pytest.mark.parametrize(("compresses", "rules"), [(True, []), (False, ["custom-data-too-large"])])
def test_the_size_of_ignition_is_judged_after_compression(compresses, rules):
    noise = random.Random(1)
    texts = ["a" * 10_000 if compresses else noise.randbytes(5_000).hex() for _ in range(10)]
    files = [{"path": f"/{index}", "content": text} for index, text in enumerate(texts)]
    found = findings(edited("base-vm", FLATCAR | IGNITION | NAMED | {f"{CONFIG}.files": files}))
    assert [each.rule for each in found if each.severity == "error"] == rules
