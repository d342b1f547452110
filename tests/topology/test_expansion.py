"""What a topology implies, and what `check` says of the patched result."""

import pytest

from azkube.api.cluster import Cluster
from azkube.core.topology.expansion import expand
from azkube.manifest.load import Source, load
from azkube.runtime.objects import key_of
from tests.support.checking import findings
from tests.support.topologies import patch, variable

WORKERS = {"machineDeploymentClass": {"names": ["md-*"]}}
PLANE = {"controlPlane": True}
GROUP = "topology.cluster.x-k8s.io/deployment-name"


def implied(classy, kind, group=None):
    manifest = load([Source("cluster.yaml", classy.text)], {})
    assert manifest.problems == []
    bodies = {key_of(each.object): each.object.to_json() for each in manifest.documents}
    made = expand(manifest.objects(Cluster)[0], bodies.get, []).implied.values()
    found = [each.obj.to_json() for each in made if kind == each.obj.KIND]
    return [each for each in found if each["metadata"]["labels"].get(GROUP) == group]


def spec_of(classy, kind, group="md-0"):
    (template,) = implied(classy, kind, group)
    return template["spec"]["template"]["spec"]


def errors(classy):
    return [each for each in findings(classy.text) if each.severity == "error"]


def test_a_default_yields_to_the_topology_and_that_to_an_override(classy):
    disk = variable("disk", type="object", default={})
    disk["schema"]["openAPIV3Schema"]["properties"] = {"gb": {"type": "integer", "default": 64}}
    classy.blueprint["variables"].append(disk)
    classy.blueprint["patches"].append(
        patch(classy.vm, WORKERS, "replace", "osDisk/diskSizeGB", variable="disk.gb")
    )
    overrides = {"overrides": [{"name": "disk", "value": {"gb": 512}}]}
    classy.deployments.append({"class": "md-0", "name": "big", "variables": overrides})

    def sizes():
        specs = (spec_of(classy, "AzureMachineTemplate", each) for each in ("md-0", "big"))
        return [each["osDisk"]["diskSizeGB"] for each in specs]

    assert sizes() == [64, 512]
    classy.set("disk", {"gb": 100})
    assert sizes() == [100, 512]


def test_patches_run_in_order_where_they_are_selected_and_enabled(classy):
    def command(path, **how):
        return patch(classy.config, how.pop("where", WORKERS), "add", path, **how)

    classy.blueprint["variables"] += [variable(name, type="boolean") for name in ("yes", "unset")]
    classy.set("yes", True)
    classy.blueprint["patches"] += [
        command("preKubeadmCommands/-", value="second"),
        command("preKubeadmCommands/0", text="{{ .builtin.machineDeployment.topologyName }}"),
        command("preKubeadmCommands/-", text="2024-01-01", when="{{ .yes }}"),
        command("preKubeadmCommands/-", value="off", when="{{ if .unset }}true{{ end }}"),
        command(
            "preKubeadmCommands/-", value="no", where={"machineDeploymentClass": {"names": ["x*"]}}
        ),
        patch(classy.config, WORKERS, "remove", "files"),
    ]

    spec = spec_of(classy, "KubeadmConfigTemplate")

    assert spec["preKubeadmCommands"] == ["md-0", "second", "2024-01-01"]
    assert "files" not in spec


def test_a_patch_is_read_in_the_version_that_the_class_names(classy):
    old = {"apiVersion": "controlplane.cluster.x-k8s.io/v1beta1"}
    classy.blueprint["controlPlane"]["templateRef"] |= old
    path = "kubeadmConfigSpec/clusterConfiguration/apiServer/extraArgs/v"
    classy.blueprint["patches"].append(patch(classy.plane | old, PLANE, "add", path, value="4"))

    (plane,) = implied(classy, "KubeadmControlPlane")

    server = plane["spec"]["kubeadmConfigSpec"]["clusterConfiguration"]["apiServer"]
    assert server["extraArgs"] == [{"name": "v", "value": "4"}]


def test_a_deployment_takes_its_classes_settings_under_its_own(classy):
    checks = {"checks": {"nodeStartupTimeoutSeconds": 900}, "remediation": {"maxInFlight": 2}}
    classy.blueprint["workers"]["machineDeployments"][0] |= {
        "naming": {"template": "{{ .machineDeployment.topologyName | upper | lower }}-of-demo"},
        "metadata": {"labels": {"a": "class", "b": "class"}},
        "deletion": {"order": "Oldest", "nodeDrainTimeoutSeconds": 5},
        "healthCheck": checks,
    }
    classy.deployments[0] |= {"metadata": {"labels": {"b": "own"}}, "minReadySeconds": 3}

    (made,) = implied(classy, "MachineDeployment", "md-0")
    (check,) = implied(classy, "MachineHealthCheck")

    spec, machine = made["spec"], made["spec"]["template"]
    assert made["metadata"]["name"] == check["metadata"]["name"] == "md-0-of-demo"
    assert (
        machine["metadata"]["labels"].items() >= {"a": "class", "b": "own", GROUP: "md-0"}.items()
    )
    assert (spec["deletion"], spec["remediation"]) == ({"order": "Oldest"}, {"maxInFlight": 2})
    assert machine["spec"]["deletion"] == {"nodeDrainTimeoutSeconds": 5}
    assert machine["spec"]["minReadySeconds"] == 3
    assert check["spec"]["checks"] == checks["checks"]
    classy.deployments[0]["healthCheck"] = {"enabled": False}
    assert implied(classy, "MachineHealthCheck") == []


def test_the_flavor_has_no_findings(classy):
    assert findings(classy.text) == []


def test_an_ordinary_rule_points_at_the_variable_behind_a_patched_field(classy):
    classy.blueprint["variables"].append(variable("ranges", type="array", items={"type": "string"}))
    where, path = {"infrastructureCluster": True}, "networkSpec/vnet/cidrBlocks"
    classy.blueprint["patches"].append(
        patch(classy.network, where, "replace", path, variable="ranges")
    )
    classy.set("ranges", ["10.0.0.0/16", "10.9.0.0/99"])

    (found,) = errors(classy)

    assert found.kind == "Cluster"
    assert found.position.field.startswith("spec.topology.variables[4].value")
    assert "AzureCluster/demo spec.networkSpec.vnet.cidrBlocks[1]" in found.cause


def test_a_fault_in_a_template_is_told_once_however_many_copies_it_has(classy):
    classy.deployments.append({"class": "md-0", "name": "more"})
    classy.vm["spec"]["template"]["spec"]["osDisk"]["diskSizeGB"] = -1

    assert [(each.kind, each.name) for each in errors(classy)] == [
        ("AzureMachineTemplate", "demo-md-0")
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{{ fail `no` }}", "the template fails"),
        ("[hunter2, {{ .builtin.cluster.name }}", "not plain YAML"),
        ("diskSizeGB: hunter2\nosType: {{ `Linux` }}", "diskSizeGB"),
        ("size: hunter2\nosType: {{ `Linux` }}", "no such field"),
    ],
)
def test_a_patch_with_an_invalid_result_is_an_error_at_that_patch(classy, text, words):
    patches = classy.blueprint["patches"]
    patches.append(patch(classy.vm, WORKERS, "replace", "osDisk", text=text))

    (found,) = errors(classy)

    assert found.position.field.startswith(f"spec.patches[{len(patches) - 1}].definitions[0]")
    assert words in found.cause
    assert "hunter2" not in found.cause
