"""Upstream's default template, unchanged, from the command line to the real kubectl."""

import pytest

from tests.support.scenarios import GROUP, apply_template, is_ready, kubectl, nodes, of_type


def test_kubectl_lists_three_ready_nodes(built, programs):
    lines = kubectl(built, programs, "get", "nodes", "--no-headers").splitlines()

    assert [line.split()[1] for line in lines] == ["Ready"] * 3


def test_each_machine_is_matched_to_its_node_and_workers_take_pods(built, programs):
    by_name = {node["metadata"]["name"]: node for node in nodes(built, programs)}

    for machine in built.items("machines"):
        node = by_name.pop(machine["status"]["nodeRef"]["name"])
        is_worker = "cluster.x-k8s.io/control-plane" not in machine["metadata"]["labels"]
        assert node["spec"]["providerID"] == machine["spec"]["providerID"]
        assert (
            node["metadata"]["annotations"]["cluster.x-k8s.io/machine"]
            == machine["metadata"]["name"]
        )
        assert bool(node["spec"].get("taints")) != is_worker
        assert (machine["status"]["phase"], is_ready(machine)) == ("Running", True)
    assert not by_name


def test_the_control_planes_identity_is_contributor_on_its_group_and_no_more(built):
    (identity,) = of_type(built, "userAssignedIdentities")
    (assignment,) = [built.arm.get(id) for id in of_type(built, "roleAssignments")]

    granted = assignment["properties"]
    assert granted["principalId"] == built.arm.get(identity)["properties"]["principalId"]
    assert granted["scope"].lower() == GROUP.lower()
    assert granted["roleDefinitionId"].endswith("b24988ac-6180-42a0-ab88-20f7382dd24c")


def test_no_output_holds_a_key_a_token_or_the_persons_secret(built, built_once, programs):
    listed = kubectl(built, programs, "get", "secrets", "-n", "kube-system", "-o", "name")
    token_ids = [line[-6:] for line in listed.split() if "bootstrap-token-" in line]
    shown = [built_once.output, built("describe", "demo")]
    shown += [built("get", kind, "-o", "yaml") for kind in ("secrets", "kubeadmconfigs")]
    text = "".join(result.stdout + result.stderr for result in shown)

    assert token_ids
    for secret in ("PRIVATE KEY", "LS0tLS1CRUdJTi", built.arm.env["AZURE_CLIENT_SECRET"]):
        assert secret not in text
    assert not [id for id in token_ids if f"{id}." in text]


def test_the_same_name_from_another_home_is_refused_and_touches_nothing(built):
    other, before = built.other_home(), built.writes()

    refusal = apply_template(other, status=1)
    other("delete", "demo", "--yes")
    adoption = apply_template(other, "--adopt", status=1)

    assert "--adopt" in refusal.stderr
    assert "demo-ca" in adoption.stderr
    assert built.writes() == before


def test_three_control_planes_join_one_at_a_time_in_three_zones(azkube, programs):
    apply_template(azkube, CONTROL_PLANE_MACHINE_COUNT="3", WORKER_MACHINE_COUNT="0")

    machines = [azkube.arm.get(id) for id in of_type(azkube, "virtualMachines")]
    assert sorted(zone for vm in machines for zone in vm["zones"]) == ["1", "2", "3"]
    assert [is_ready(node) for node in nodes(azkube, programs)] == [True] * 3
    made = [call["path"].split("?")[0].split("/")[-2] for call in azkube.writes()]
    made = [kind for kind in made if kind in ("networkInterfaces", "virtualMachines")]
    assert made == ["networkInterfaces", "virtualMachines"] * 3


@pytest.mark.thorough
def test_a_location_without_zones_gets_availability_sets(azkube):
    apply_template(azkube, AZURE_LOCATION="westus")

    names = [id.split("/")[-1] for id in of_type(azkube, "availabilitySets")]
    assert names == ["demo_control-plane-as", "demo_demo-md-0-as"]
    azkube("delete", "demo", "--yes")
    assert azkube.resources() == []
