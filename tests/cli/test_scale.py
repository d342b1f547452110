"""`scale` and `upgrade`: what they refuse, what they store, and how they sit with `create`."""

from signal import SIGTERM

import pytest
import yaml

from tests.support.scenarios import OWN_GROUP, interrupt, is_ready, of_type, template_arguments

PATIENT = ("--yes", "--timeout", "200s")


def replicas(azkube, kind):
    return [each["spec"]["replicas"] for each in azkube.items(kind)]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("scale demo --pool control-plane --replicas 2", "use 1 or 3"),
        ("scale demo --pool demo-control-plane --replicas 0", "keep at least 1"),
        ("scale demo --pool md0 --replicas 1", "md-0 (MachineDeployment of 2)"),
        ("scale demo --replicas 5001", "supports 5000 nodes"),
        ("scale dmeo --replicas 1", "this azkube home has: demo"),
    ],
)
def test_a_scale_that_cannot_be_is_refused_with_the_way_out(stored, arguments, expected):
    assert expected in stored(*arguments.split(), "--yes", status=1).stderr


def test_groups_are_completed(stored):
    words = {"COMP_WORDS": "azkube --sandbox scale demo --pool ", "COMP_CWORD": "5"}
    offered = stored.run(env={"_AZKUBE_COMPLETE": "complete_bash", **words}).stdout
    assert offered.split() == ["control-plane", "md-0"]


def test_workers_go_to_zero_and_back_and_a_later_apply_shows_the_difference(built):
    assert "spec.replicas: 2 -> 0" in built("scale", "demo", "--replicas", 0, status=2).stderr
    assert replicas(built, "md") == [2]

    done = built("scale", "demo", "--replicas", 0, *PATIENT, "-o", "json").json()
    assert (done["scaled"]["name"], done["scaled"]["from"]) == ("demo-md-0", 2)
    assert [each["action"] for each in done["machines"]] == ["delete"] * 2
    assert len(of_type(built, "virtualMachines")) == 1

    back = built("scale", "demo", "--pool", "md-0", "--replicas", 1, *PATIENT)
    assert "demo-md-0 has 1 machine." in back.stdout
    assert [is_ready(each) for each in built.items("machines")] == [True] * 2
    assert "spec.replicas: 1 -> 2" in built("plan", *template_arguments(), env=OWN_GROUP).stdout

    text = built("generate", "demo", "--from", *template_arguments()[1:], env=OWN_GROUP).stdout
    group = next(each for each in yaml.safe_load_all(text) if each["kind"] == "MachineDeployment")
    del group["spec"]["replicas"]
    built("apply", "-f", "-", *PATIENT, input=yaml.safe_dump(group))
    assert replicas(built, "md") == [1]


def test_a_scale_beyond_the_quota_stores_nothing(built):
    built.sandbox.configure({"quotas": {"cores": 8}})
    assert "quota" in built("scale", "demo", "--replicas", 4, "--yes", status=1).stderr
    assert replicas(built, "md") == [2]


def test_an_upgrade_that_cannot_be_is_refused_before_anything_is_stored(built):
    def refusal(version, status=1):
        return built("upgrade", "demo", "--to", version, "--yes", status=status).stderr

    before, writes = built.items("kcp"), built.writes()
    offer = built("upgrade", "demo", "-o", "json").json()
    newest = offer["available"][-1]
    assert (offer["version"], offer["unfinished"]) == ("v1.34.3", False)
    assert (offer["available"][0], newest[:6]) == ("v1.34.4", "v1.35.")

    for version, cause in (("1.36", "skips"), ("v1.34.2", "downgrade"), ("1.35.99", "no node")):
        said = refusal(version)
        assert cause in said
        assert f"--to {newest}" in said
    assert "such as v1.35.2" in refusal("latest", status=2)
    built.sandbox.configure({"quotas": {"cores": 6}})
    assert "raise the quota to at least 8" in refusal("1.35")
    assert (built.items("kcp"), built.writes()) == (before, writes)


def test_an_upgrade_is_refused_where_a_template_names_its_image(azkube, manifest):
    manifest.find("Cluster")["spec"]["paused"] = True
    image = {"computeGallery": {"gallery": "mine", "name": "node", "version": "1.0.0"}}
    manifest.find("AzureMachineTemplate", "demo-md-0")["spec"]["template"]["spec"]["image"] = image
    azkube("apply", "-f", "-", "--yes", input=manifest.text)

    said = azkube("upgrade", "demo", "--to", "1.35", "--yes", status=1).stderr
    assert "AzureMachineTemplate/demo-md-0 spec.template.spec.image" in said


@pytest.mark.thorough
def test_create_again_undoes_neither_a_scale_nor_a_resumed_upgrade(azkube):
    first = ("create", "demo", "-k", "v1.34.3", "--node-machine-count", 0)
    azkube(*first, *PATIENT)
    azkube("scale", "demo", "--replicas", 1, *PATIENT)

    azkube.sandbox.configure({"hold": True, "quotas": {"cores": 6}})  # Room for one more machine.
    upgrade = azkube.spawn("upgrade", "demo", "--to", "1.35", *PATIENT)
    assert interrupt(azkube, upgrade, SIGTERM, len(azkube.writes()) + 1)
    azkube.sandbox.configure({"hold": None})
    assert "is partly upgraded to" in azkube("upgrade", "demo").stdout
    done = azkube("upgrade", "demo", "--to", "1.35", *PATIENT, "-o", "json")

    version = done.json()["upgraded"]["to"]
    assert f"put `version: {version}`" in done.stderr
    assert "upgrade cloud-provider-azure 1.36.0, images v1.3" in done.stderr
    assert [each["spec"]["version"] for each in azkube.items("machines")] == [version] * 2
    assert azkube("create", "demo", "-o", "json").json()["objects"] == []
    again = azkube(*first, *PATIENT, status=1).stderr
    assert "is scaled to 1, and would go to 0" in again
    assert "downgrade" in again
