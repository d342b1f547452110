"""What the webhooks make of one object at a time."""

import csv
from copy import deepcopy

import pytest

from azkube.api.labels import CLONED_FROM_NAME, LEDGER
from azkube.check.switches import IGNORE
from azkube.manager.preflight_check import check_cluster
from azkube.manager.webhooks.bodies import in_hub, modelled
from azkube.manager.webhooks.validation import review
from azkube.manifest.load import load, read_sources
from azkube.operations.topologies import stage_topologies
from azkube.store.protocol import Key
from tests.admission.requests import defaulted, errors, findings, first, sent, template
from tests.support.shared import shared


def stored(bodies):
    return {Key.of(each): modelled(in_hub(defaulted(each))).to_json() for each in bodies}


async def test_each_faulty_case_is_denied_or_held_back_and_no_sound_one_is_denied():
    with shared("cases", "expected.tsv").open() as file:
        cases = list(csv.DictReader(file, delimiter="\t"))
    denied = 0
    for case in cases:
        path = shared("cases", case["file"])
        found = [f for body in sent(path) for f in findings(body) if f.severity == "error"]
        denied += bool(found)
        if case["verdict"] != "error":
            assert found == [], case["file"]
            continue
        if not found:  # The fault lies between objects. It is found before Azure is asked.
            documents = load(read_sources([str(path)]), {}).documents
            parts = {Key.of(body): body for body in (d.object.to_json() for d in documents)}
            cluster = next(key for key in parts if key.kind == "Cluster")
            found = await check_cluster(cluster, parts, None, None, provider_only=False)
        assert case["kind"] in [f.kind for f in found if f.severity == "error"], case["file"]
    assert denied >= 14


def test_upstreams_templates_are_admitted_in_any_order_and_defaulted_once():
    paths = sorted(shared("upstream", "templates").glob("cluster-template*.yaml"))
    assert len(paths) > 20
    for path in (each for each in paths if "rke2" not in each.name):
        for body in sent(path):
            where = (path.name, body["kind"])
            assert errors(body) == [], where
            once = defaulted(body)
            assert defaulted(once, once) == once == defaulted(body, once), where


def test_what_controllers_filled_in_outlives_the_manifest():
    written = first(template(), "AzureCluster")
    old = defaulted(written)
    old["spec"]["controlPlaneEndpoint"] = {"host": "demo.example", "port": 6443}
    old["spec"]["networkSpec"]["subnets"][1]["id"] = "/subscriptions/s/subnets/n"
    old["metadata"]["annotations"] = {LEDGER: "{}"}
    assert defaulted(written, old) == old

    group = first(template(), "MachineDeployment")
    scaled = defaulted(group | {"spec": group["spec"] | {"replicas": 7}})
    del group["spec"]["replicas"]
    assert defaulted(group, scaled)["spec"]["replicas"] == 7


def test_a_generated_name_is_there_for_the_defaults():
    written = first(template(), "AzureCluster")
    written["metadata"] = {"generateName": "team-", "namespace": "default"}
    del written["spec"]["resourceGroup"]
    made = defaulted(written)
    assert made["spec"]["resourceGroup"] == made["metadata"]["name"] != "team-"


def test_only_a_new_fault_is_denied_and_the_annotation_switches_a_rule_off():
    even = first(template(CONTROL_PLANE_MACHINE_COUNT="2"), "KubeadmControlPlane")
    old, new = defaulted(even), deepcopy(even)
    assert errors(even) == [("even-control-plane", "spec.replicas")]

    new["spec"]["kubeadmConfigSpec"]["preKubeadmCommands"] = ["echo ${HOME}"]
    assert errors(new, old) == []
    new["spec"]["replicas"] = 4
    assert errors(new, old) == [("even-control-plane", "spec.replicas")]
    new["metadata"]["annotations"] = {IGNORE: "even-control-plane"}
    assert errors(new, old) == []


def test_an_edit_that_apply_refuses_is_denied_whatever_is_switched_off():
    old = defaulted(first(template(), "AzureCluster")) | {"status": {"ready": True}}
    new = deepcopy(old)
    new["spec"]["networkSpec"]["vnet"]["name"] = "another"
    new["metadata"]["annotations"] = {IGNORE: "refused-edit"}
    assert ("refused-edit", "spec.networkSpec.vnet.name") in errors(new, old)


def test_a_controllers_copy_is_only_warned_of():
    source = first(template(), "AzureMachineTemplate")
    spec = source["spec"]["template"]["spec"] | {"sshPublicKey": "bm8="}
    copy = source | {"kind": "AzureMachine", "spec": spec}
    assert errors(copy) == [("invalid-ssh-key", "spec.sshPublicKey")]
    copy["metadata"]["annotations"] = {CLONED_FROM_NAME: "demo"}
    assert [(f.rule, f.severity) for f in findings(copy)] == [("invalid-ssh-key", "warning")]


async def test_beneath_upstream_a_template_cannot_be_edited_but_by_its_dry_run():
    old = defaulted(first(template(), "AzureMachineTemplate"))
    new = deepcopy(old)
    new["spec"]["template"]["spec"]["vmSize"] = "Standard_D8s_v3"
    assert errors(new, old) == []
    assert errors(new, old, provider_only=True) == [("refused-edit", "spec.template.spec.vmSize")]

    new["metadata"]["annotations"] = {"topology.cluster.x-k8s.io/dry-run": ""}
    assert errors(new, old, provider_only=True) != []
    request = {"object": new, "oldObject": old, "dryRun": True}
    assert await review(request, None, provider_only=True) == {"allowed": True}


@pytest.mark.parametrize("flavor", ["", "aks-"])
def test_a_topology_is_judged_by_its_class_once_that_is_there(flavor):
    around = stored(template(f"{flavor}clusterclass"))
    cluster = first(template(f"{flavor}topology"), "Cluster")
    owner = next(key for key in around if key.kind == "ClusterClass")
    assert errors(cluster, None, around) == errors(cluster, None, {owner: around[owner]}) == []

    cluster["spec"]["topology"].setdefault("variables", []).append({"name": "typo", "value": 1})
    assert errors(cluster) == []
    ((_, field),) = errors(cluster, None, around)
    assert field.startswith("spec.topology.variables")


def test_a_class_may_not_break_the_clusters_that_use_it():
    bodies = template("clusterclass")
    old = defaulted(first(bodies, "ClusterClass"))
    around = stored([*bodies, first(template("topology"), "Cluster")])
    del around[Key.of(old)]
    new = deepcopy(old)
    needed = {"name": "team", "required": True, "schema": {"openAPIV3Schema": {"type": "string"}}}
    new["spec"].setdefault("variables", []).append(needed)
    assert [rule for rule, _ in errors(new, old, around)] == ["missing-class-variable"]

    new["spec"]["controlPlane"]["ref"]["name"] = "yet-to-come"
    assert errors(new, old, around) == []


def test_an_edit_of_a_classs_template_is_judged_by_what_it_would_do_to_running_clusters():
    bodies = template("clusterclass")
    old = defaulted(first(bodies, "AzureClusterTemplate"))
    around = stored([*bodies, first(template("topology"), "Cluster")])
    stage_topologies([key for key in around if key.kind == "Cluster"], around)
    next(each for each in around.values() if each["kind"] == "AzureCluster")["status"] = {
        "ready": True
    }
    group = first(around.values(), "MachineDeployment")
    scaled = group | {"spec": group["spec"] | {"replicas": 9}}
    assert ["would undo" in each.cause for each in findings(scaled, group)] == [True]

    del around[Key.of(old)]
    new = deepcopy(old)
    new["spec"]["template"]["spec"]["additionalTags"] = {"team": "web"}
    assert errors(new, old, around) == []
    new["spec"]["template"]["spec"].setdefault("networkSpec", {})["privateDNSZoneName"] = "a.test"
    assert "refused-edit" in [rule for rule, _ in errors(new, old, around)]
