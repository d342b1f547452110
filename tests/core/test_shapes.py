"""Clusters of other shapes than the default template's, and edits to them."""

import copy
from datetime import UTC, datetime

import pytest
import yaml

from tests.core.harbor import Harbor
from tests.support.scenarios import is_ready, nodes, of_type

TEAM = "node.cluster.x-k8s.io/team"


@pytest.mark.thorough
def test_counts_labels_and_tags_change_in_place_and_a_pause_holds_them(harbor, azkube, programs):
    template = harbor.workers["spec"]["template"]
    template["metadata"]["labels"][TEAM] = "red"
    template["spec"]["minReadySeconds"] = 2
    harbor.workers["spec"]["machineNaming"] = {"template": "{{ .cluster.name }}-w-{{ .random }}"}
    harbor.cluster["spec"]["clusterNetwork"]["apiServerPort"] = 8443
    harbor.apply()
    first = of_type(azkube, "virtualMachines")

    del template["metadata"]["labels"][TEAM]
    template["metadata"]["labels"]["node-role.kubernetes.io/worker"] = ""
    harbor.template("AzureMachineTemplate", "-work")["additionalTags"] = {"cost": "42"}
    harbor.plane["spec"]["replicas"], harbor.workers["spec"]["replicas"] = 3, 2
    harbor.cluster["spec"]["paused"] = True
    writes = azkube.writes()
    harbor.apply()
    assert azkube.writes() == writes

    del harbor.cluster["spec"]["paused"]
    harbor.workers["metadata"]["annotations"] = {"cluster.x-k8s.io/paused": ""}
    held = harbor.apply(status=None, timeout="2s")
    assert "paused" in held.stdout + held.stderr
    assert sum("-w-" in id for id in of_type(azkube, "virtualMachines")) == 1

    del harbor.workers["metadata"]["annotations"]
    harbor.apply()
    machines, found = of_type(azkube, "virtualMachines"), nodes(azkube, programs, "harbor")
    assert set(first) < set(machines)
    assert [is_ready(node) for node in found] == [True] * 5
    assert [azkube.arm.get(id)["tags"]["cost"] for id in machines if "-w-" in id] == ["42"] * 2
    workers = [node["metadata"]["labels"] for node in found if "-w-" in node["metadata"]["name"]]
    assert [(TEAM in w, "node-role.kubernetes.io/worker" in w) for w in workers] == [(0, 1)] * 2
    for machine in (m for m in azkube.items("machines") if "-w-" in m["metadata"]["name"]):
        since = {c["type"]: c["lastTransitionTime"] for c in machine["status"]["conditions"]}
        ready, available = (datetime.fromisoformat(since[c]) for c in ("Ready", "Available"))
        assert (available - ready).total_seconds() >= 2
        assert available <= datetime.now(UTC)


@pytest.mark.thorough
def test_machines_and_a_set_make_a_cluster_with_no_control_plane_object(harbor, azkube, programs):
    generated = yaml.safe_load_all(azkube("generate", "harbor").stdout)
    for chart in (each for each in generated if each["kind"] == "HelmChartProxy"):
        harbor.add(
            chart["apiVersion"], chart["kind"], chart["metadata"]["name"], spec=chart["spec"]
        )
    config = harbor.plane["spec"]["kubeadmConfigSpec"]
    joining = {key: config[key] for key in ("joinConfiguration", "files")}
    harbor.add_machine("a-joiner", joining, leads=True)
    harbor.add_machine("starter", config, leads=True)
    worker = harbor.add_machine("worker", harbor.template("KubeadmConfigTemplate", "-work"))
    harbor.workers["kind"] = "MachineSet"
    harbor.objects.remove(harbor.plane)
    del harbor.cluster["spec"]["controlPlaneRef"]

    harbor.apply()

    assert [is_ready(node) for node in nodes(azkube, programs, "harbor")] == [True] * 4
    made = [call["path"].partition("?")[0].rpartition("/")[2] for call in azkube.writes()]
    assert made.index("starter") < made.index("a-joiner")

    twin = copy.deepcopy(worker)
    twin["metadata"]["name"] = "twin"
    harbor.objects.append(twin)
    assert "error[object-claimed-twice]" in harbor.refusal()
    unchecked = " ".join(harbor.apply("--skip-checks", status=1).stderr.split())
    assert "AzureMachine/worker, which belongs to Machine/worker" in unchecked

    azkube("delete", "harbor", "--yes")
    assert azkube.resources() == azkube.items("machines") == []


@pytest.mark.thorough
def test_two_clusters_in_one_manifest_one_with_the_longest_name(harbor, azkube, programs):
    other = Harbor(azkube, "long" * 11)
    other.workers["metadata"]["name"] = "w" * 63
    harbor.objects += [each for each in other.objects if each["kind"] != "AzureClusterIdentity"]

    harbor.apply()
    azkube("delete", "harbor", "--yes")

    assert [is_ready(node) for node in nodes(azkube, programs, other.name)] == [True] * 2
    assert len(of_type(azkube, "virtualMachines")) == 2


def test_what_cannot_be_honoured_is_refused_before_anything_is_made(harbor, azkube):
    workers = harbor.workers["spec"]
    workers["template"]["spec"]["providerID"] = "azure:///one"
    (file,) = harbor.template("KubeadmConfigTemplate", "-work")["files"]
    file["contentFrom"]["secret"]["name"] = "nowhere"
    harbor.plane["spec"]["version"] = "v1.20.1"
    said = harbor.refusal()
    assert "kubeadmConfigSpec.version" not in said
    assert "older than 1.22" in said
    for part in ("spec.template.spec.providerID", "no Secret nowhere"):
        assert part in said

    for template in ("{{ .cluster.name }}", "Big_{{ .random }}", "{{ .random }}-{{ .other }}"):
        named = Harbor(azkube)
        named.plane["spec"]["machineNaming"] = {"template": template}
        assert "machineNaming.template" in named.refusal()
    assert azkube.writes() == []
