"""What an edit of a stored topology would store and show. No cluster is built."""

import copy
import json

import pytest

from azkube.core.topology.sources import Source as Place
from azkube.core.topology.sources import TopologyError
from azkube.core.topology.values import evaluated
from azkube.manifest.load import Source, load
from azkube.operations.differences import differences
from azkube.operations.redaction import redacted
from azkube.operations.staging import staged
from azkube.operations.topologies import expansion_of, withheld_edits
from azkube.store.protocol import Key
from tests.support.topologies import patch, variable

WORKERS = {"machineDeploymentClass": {"names": ["*"]}}
TOPOLOGY = "topology.cluster.x-k8s.io/"
CLUSTER = Key("Cluster", "default", "demo")


def applied(classy, stored=()):
    manifest = load([Source("cluster.yaml", classy.text)], {})
    assert manifest.problems == []
    wanted = staged(manifest, dict(stored))
    expansion_of(CLUSTER, wanted)
    assert staged(manifest, wanted) == wanted
    return wanted


def of_group(bodies, group):
    return {
        key.kind: body
        for key, body in bodies.items()
        if body["metadata"].get("labels", {}).get(f"{TOPOLOGY}deployment-name") == group
    }


@pytest.mark.parametrize(
    ("annotation", "kept"), [("defer-upgrade", {"b"}), ("hold-upgrade-sequence", {"b", "c"})]
)
def test_a_group_that_keeps_its_version_keeps_its_machines(classy, annotation, kept):
    wanted, classy.topology["version"] = classy.topology["version"], "v1.34.1"
    classy.deployments[:] = [{"class": "md-0", "name": name, "replicas": 1} for name in "abc"]
    classy.deployments[1]["metadata"] = {"annotations": {TOPOLOGY + annotation: ""}}
    text = "install {{ .builtin.cluster.topology.version }}"
    classy.blueprint["patches"].append(
        patch(classy.config, WORKERS, "add", "preKubeadmCommands/-", text=text)
    )
    before = applied(classy)

    classy.topology["version"] = wanted
    classy.set("workerMachineType", "Standard_D8s_v3")
    classy.deployments[1]["failureDomain"] = "2"
    after = applied(classy, before)

    assert {name for name in "abc" if of_group(after, name) == of_group(before, name)} == kept
    assert len(withheld_edits([CLUSTER], after)) == 2 * len(kept) + 1
    classy.deployments[1]["replicas"] = 4
    assert of_group(applied(classy, after), "b")["MachineDeployment"]["spec"]["replicas"] == 4
    del classy.deployments[1]["metadata"]
    assert applied(classy, after) == applied(classy)


def test_a_plan_shows_no_secret_that_a_variable_or_a_patch_carries(classy):
    classy.blueprint["variables"].append(variable("login", type="string", default="hunter1"))
    classy.blueprint["patches"] += [
        patch(classy.config, WORKERS, "add", "preKubeadmCommands/-", **how) | {"name": name}
        for name, how in {
            "a": {"variable": "login"},
            "b": {"value": "login hunter1"},
            "c": {"text": "login hunter1"},
        }.items()
    ]
    classy.set("login", "hunter1")
    classy.deployments[0]["variables"] = {"overrides": [{"name": "login", "value": "hunter1"}]}
    before = applied(classy)
    classy.set("workerMachineType", "Standard_D8s_v3")
    after = json.loads(json.dumps(list(applied(classy, before).values())).replace("ter1", "ter2"))

    edited = [list(differences(before[Key.of(body)], body)) for body in after]
    added = [list(differences({"spec": {}}, body)) for body in after]

    assert "hunter" not in repr((edited, added))
    assert "Standard_D8s_v3" in repr(edited)


def test_get_hides_variables_that_are_named_as_secrets(classy):
    classy.set("adminPassword", "hunter2")
    classy.deployments[0]["variables"] = {"overrides": [{"name": "token", "value": "hunter2"}]}
    given = copy.deepcopy(classy.cluster)

    shown = redacted(classy.cluster)

    assert "hunter2" not in repr(shown)
    assert shown["spec"]["topology"]["variables"][0] == classy.topology["variables"][0]
    assert classy.cluster == given


def test_the_metadata_of_templates_reaches_copies_and_patches(classy):
    classy.vm["metadata"] |= {"labels": {"team": "a"}, "annotations": {"note": "b"}}
    classy.plane["spec"]["template"]["metadata"] = {"labels": {"tier": "gold"}}
    text = "{{ .builtin.controlPlane.metadata.labels.tier }}"
    path = "kubeadmConfigSpec/preKubeadmCommands"
    classy.blueprint["patches"].append(
        patch(classy.plane, {"controlPlane": True}, "add", path, text=f"- {text}")
    )

    stored = applied(classy)

    metadata = of_group(stored, "md-0")["AzureMachineTemplate"]["metadata"]
    assert (metadata["labels"]["team"], metadata["annotations"]["note"]) == ("a", "b")
    (plane,) = (body for key, body in stored.items() if key.kind == "KubeadmControlPlane")
    assert plane["spec"]["kubeadmConfigSpec"]["preKubeadmCommands"] == ["gold"]


def test_a_classes_availability_gates_yield_to_the_clusters(classy):
    def gates():
        return [each.condition_type for each in expansion_of(CLUSTER, applied(classy)).gates]

    classy.blueprint["availabilityGates"] = [{"conditionType": "OfClass"}]
    assert gates() == ["OfClass"]
    classy.cluster["spec"]["availabilityGates"] = [{"conditionType": "Own"}]
    assert gates() == ["Own"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('{{ eq .unset "a" }}', False),
        ("{{ gt .count 1.0 }}", True),
        ("{{ mulf .count 1000000 }}", 3_000_000),
        ("{{ keys .tags | toJson }}", ["a", "b"]),
        ("a:\tb\t", {"a": "b"}),
        ("[1e3abc, 12e34567, 10:30]", ["1e3abc", "12e34567", "10:30"]),
        ("{<<: {a: 1}}", {"a": 1}),
    ],
)
def test_a_templates_value_is_upstreams(text, value):
    assert evaluated(text, {"count": 3, "tags": {"b": 1, "a": 2}}, Place(CLUSTER)) == value


@pytest.mark.parametrize(
    "text", ["!!bool x", '!!int ""', ".nan", '"\\ud800"', "[&a 1, *a]", "[" * 5000], ids=range(6)
)
def test_what_is_not_plain_yaml_is_a_clear_error(text):
    with pytest.raises(TopologyError):
        evaluated(text, {}, Place(CLUSTER))
