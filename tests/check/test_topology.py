"""Classes, topologies, health checks, drain rules and resource sets: one edit, one finding."""

# ruff: noqa: E501
# A table reads best with one case on each line.

import pytest
import yaml

from azkube.api.paths import parse_path
from azkube.check.registry import pages_in
from tests.support.checking import findings

VALID = """
- apiVersion: cluster.x-k8s.io/v1beta2
  kind: ClusterClass
  metadata: {name: c}
  spec:
    infrastructure:
      templateRef: {apiVersion: other.io/v1, kind: OtherClusterTemplate, name: t}
    controlPlane:
      templateRef:
        {apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlaneTemplate,
         name: t}
      machineInfrastructure:
        templateRef: {apiVersion: other.io/v1, kind: OtherMachineTemplate, name: t}
    workers:
      machineDeployments:
      - class: worker
        bootstrap: {templateRef: {apiVersion: other.io/v1, kind: OtherConfigTemplate, name: t}}
        infrastructure:
          templateRef: {apiVersion: other.io/v1, kind: OtherMachineTemplate, name: t}
    variables:
    - {name: size, required: true, schema: {openAPIV3Schema: {type: string, pattern: ^S}}}
    - name: disk
      required: false
      schema:
        openAPIV3Schema:
          type: object
          required: [gb, tier]
          properties:
            gb: {type: integer, minimum: 30}
            tier: {type: string, enum: [fast, slow], default: fast}
    patches:
    - name: p
      definitions:
      - selector:
          apiVersion: controlplane.cluster.x-k8s.io/v1beta2
          kind: KubeadmControlPlaneTemplate
          matchResources: {controlPlane: true}
        jsonPatches:
        - op: add
          path: /spec/template/spec/kubeadmConfigSpec/preKubeadmCommands/-
          valueFrom: {variable: size}
- apiVersion: controlplane.cluster.x-k8s.io/v1beta2
  kind: KubeadmControlPlaneTemplate
  metadata: {name: t}
  spec: {template: {spec: {kubeadmConfigSpec: {preKubeadmCommands: [date]}}}}
- apiVersion: cluster.x-k8s.io/v1beta2
  kind: Cluster
  metadata: {name: a, labels: {cni: mine}}
  spec:
    topology:
      classRef: {name: c}
      version: v1.34.3
      variables: [{name: size, value: Small}]
      workers: {machineDeployments: [{class: worker, name: md, replicas: 2}]}
- apiVersion: cluster.x-k8s.io/v1beta1
  kind: MachineHealthCheck
  metadata: {name: h}
  spec: {clusterName: a, selector: {matchLabels: {pool: one}}}
- apiVersion: cluster.x-k8s.io/v1beta1
  kind: MachineDrainRule
  metadata: {name: d}
  spec: {drain: {behavior: Drain, order: 1}}
- apiVersion: addons.cluster.x-k8s.io/v1beta1
  kind: ClusterResourceSet
  metadata: {name: r}
  spec: {clusterSelector: {matchLabels: {cni: mine}}, resources: [{kind: Secret, name: s}]}
- apiVersion: v1
  kind: Secret
  metadata: {name: s}
  type: addons.cluster.x-k8s.io/resource-set
  stringData: {all: "{apiVersion: v1, kind: Namespace, metadata: {name: a}}"}
- {apiVersion: other.io/v1, kind: OneTemplate, metadata: {name: t}}
- {apiVersion: other.io/v1, kind: OtherClusterTemplate, metadata: {name: t}}
- {apiVersion: other.io/v1, kind: OtherMachineTemplate, metadata: {name: t}}
- {apiVersion: other.io/v1, kind: OtherConfigTemplate, metadata: {name: t}}
"""
TOPOLOGY = "Cluster spec.topology"
MD = f"{TOPOLOGY}.workers.machineDeployments[0]"
CLASS = "ClusterClass spec"
PATCH = f"{CLASS}.patches[0]"
MATCH = f"{PATCH}.definitions[0].selector.matchResources"
OP = f"{PATCH}.definitions[0].jsonPatches[0]"
DISK = f"{CLASS}.variables[1].schema.openAPIV3Schema"
CHECK = "MachineHealthCheck spec"
CONFIG = "/spec/template/spec/kubeadmConfigSpec"
SCALED = {"annotations": {"cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size": "1"}}
CONCURRENCY = "Cluster metadata.annotations[topology.cluster.x-k8s.io/upgrade-concurrency]"


def taints(key):
    return [{"key": key, "effect": "NoSchedule", "propagation": "Always"}]


def surge(value):
    return {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": value}}


def disk(**value):
    return [{"name": "disk", "value": value}]


def template(text):
    return {"template": text}


def when(status):
    return [{"type": "Ready", "status": status, "timeout": "5m"}]


# The rule, the field, a wrong value, its nearest right one, and what the finding adds to the field.
CASES = [
    ("invalid-topology-version", f"{TOPOLOGY}.version", "v1.34", "1.34.3", ""),
    ("invalid-upgrade-concurrency", CONCURRENCY, "0", "2", ""),
    ("invalid-topology-replicas", f"{TOPOLOGY}.controlPlane.replicas", 2, 3, ""),
    ("invalid-topology-replicas", f"{MD}.replicas", -1, 0, ""),
    ("invalid-template-metadata", f"{MD}.metadata.labels.a", "b c", "b", ""),
    ("forbidden-machine-taint", f"{MD}.taints", taints("node.kubernetes.io/x"), taints("x"), "[0].key"),
    ("invalid-topology-rollout", f"{MD}.rollout.strategy", surge(0), surge("5%"), ".rollingUpdate.maxSurge"),
    ("unknown-worker-class", f"{MD}.class", "wroker", "worker", ""),
    ("undefined-health-check", f"{MD}.healthCheck.enabled", True, False, ""),
    ("unknown-class-variable", f"{TOPOLOGY}.variables[0].name", "sise", "size", ""),
    ("missing-class-variable", f"{TOPOLOGY}.variables", disk(gb=30), [{"name": "size", "value": "S"}], ""),
    ("invalid-class-variable", f"{TOPOLOGY}.variables[0].value", 3, "S3", ""),
    ("invalid-class-variable", f"{TOPOLOGY}.variables[0].value", "Large", "Sx", ""),
    ("invalid-class-variable", f"{MD}.variables.overrides", disk(gb=29), disk(gb=30), "[0].value.gb"),
    ("invalid-class-variable", f"{MD}.variables.overrides", disk(), disk(gb=30), "[0].value.gb"),
    ("invalid-class-variable", f"{MD}.variables.overrides", disk(gb=30, x=1), disk(gb=30, tier="slow"), "[0].value.x"),
    ("invalid-variable-name", f"{CLASS}.variables[1].name", "a.b", "a_b", ""),
    ("invalid-variable-schema", f"{DISK}.properties.tier.default", "warm", "slow", ""),
    ("invalid-variable-schema", f"{DISK}.properties.gb.type", "int", "number", ""),
    ("invalid-variable-schema", f"{DISK}.properties.tier.pattern", "(?=a)", "^[a-z]{4}$", ""),
    ("invalid-variable-schema", f"{DISK}.properties.x", {"type": "array"}, {"type": "object", "default": {}}, ".items"),
    ("invalid-class-patch", f"{PATCH}.name", "inline", "online", ""),
    ("patch-selects-nothing", f"{MATCH}.infrastructureCluster", True, False, ""),
    ("patch-selects-nothing", f"{MATCH}.machinePoolClass.names", ["*"], [], "[0]"),
    ("invalid-patch-path", f"{OP}.path", f"{CONFIG}/preKubeadmCommands/1", f"{CONFIG}/preKubeadmCommands/0", ""),
    ("patch-misses-template", f"{OP}.path", f"{CONFIG}/fils", f"{CONFIG}/files", ""),
    ("patch-misses-template", f"{OP}.path", f"{CONFIG}/files/-", "/spec/template/spec/version", ""),
    ("invalid-patch-value", f"{OP}.valueFrom", {}, template("a"), ""),
    ("invalid-patch-template", f"{PATCH}.enabledIf", "{{ if .size }}true", "{{- if .size -}}true{{end}}", ""),
    ("invalid-patch-template", f"{OP}.valueFrom", template("{{ builtin.cluster }}"), template('{{/* } */}}{{ (dict "}}" -1).a }}'), ".template"),
    ("undefined-patch-variable", f"{OP}.valueFrom", template("{{ .gb }}"), template("{{ with .disk }}{{ .gb }}{{ end }}"), ".template"),
    ("undefined-patch-variable", f"{OP}.valueFrom.variable", "size.x", "size", ""),
    ("undefined-patch-variable", f"{OP}.valueFrom.variable", "builtin.name", "builtin.cluster.name", ""),
    ("undefined-patch-variable", f"{OP}.valueFrom.variable", "builtin.machinePool.name", "builtin.controlPlane.name", ""),
    ("wrong-class-template", f"{CLASS}.infrastructure.templateRef.kind", "OtherCluster", "OneTemplate", ""),
    ("invalid-class-naming", f"{CLASS}.controlPlane.naming.template", "{{ .name }}", "{{ .cluster.name }}", ""),
    ("invalid-class-naming", f"{CLASS}.infrastructure.naming.template", "A-{{ .random }}", "a-{{ .random }}", ""),
    ("invalid-class-versions", f"{CLASS}.kubernetesVersions", ["v1.32.0", "v1.34.3"], ["v1.33.0", "v1.34.3"], "[1]"),
    ("invalid-health-limit", f"{CHECK}.maxUnhealthy", "40", "40%", ""),
    ("invalid-health-limit", f"{CHECK}.unhealthyRange", "[5-3]", "[3-3]", ""),
    ("invalid-health-limit", f"{CHECK}.nodeStartupTimeout", "29s", "0s", ""),
    ("wrong-health-condition", f"{CHECK}.unhealthyConditions", when("false"), when("False"), "[0].status"),
    ("empty-target-selector", f"{CHECK}.selector", {}, {"matchLabels": {"a": ""}}, ""),
    ("malformed-selector", f"{CHECK}.selector.matchExpressions", [{"key": "a", "operator": "In"}], [{"key": "a", "operator": "Exists"}], "[0].values"),
    ("health-check-selects-nothing", f"{CHECK}.selector.matchLabels[cluster.x-k8s.io/cluster-name]", "b", "a", ""),
    ("resource-set-selects-nothing", "ClusterResourceSet spec.clusterSelector", {"matchLabels": {"cni": "x"}}, {"matchLabels": {"cni": "mine"}}, ""),
    ("invalid-drain-rule", "MachineDrainRule spec.drain", {"behavior": "Skip", "order": 1}, {"behavior": "Skip"}, ".order"),
    ("invalid-drain-rule", "MachineDrainRule spec.pods", [{"selector": {}}] * 2, [{"selector": {}}], "[1]"),
    ("unusable-resource-source", "Secret stringData.all", "a: [", "[]", ""),
    ("unusable-resource-source", "Secret stringData.all", "kind: Namespace", "", ""),
    ("unusable-resource-source", "Secret type", "Opaque", "addons.cluster.x-k8s.io/resource-set", ""),
]  # fmt: skip

# Edits whose finding is at another field.
ELSEWHERE = [
    ("version-not-in-class", f"{CLASS}.kubernetesVersions", ["v1.34.2"], f"{TOPOLOGY}.version"),
    ("topology-replicas-with-autoscaler", f"{MD}.metadata", SCALED, f"{MD}.replicas"),
    ("missing-class-variable", f"{OP}.valueFrom.variable", "disk.gb", f"{TOPOLOGY}.variables"),
    (
        "class-without-machines",
        f"{CLASS}.controlPlane.machineInfrastructure",
        None,
        f"{CLASS}.controlPlane.machineInfrastructure",
    ),
]


def edited(place, value, objects=None):
    objects = objects or yaml.load(VALID, yaml.CSafeLoader)
    kind, field = place.split()
    holder = next(each for each in objects if each["kind"] == kind)
    *steps, last = parse_path(field)
    for step in steps:
        holder = holder[step] if isinstance(step, int) else holder.setdefault(step, {})
    holder[last] = value
    return objects


def found(objects):
    faults = [each for each in findings(objects) if each.severity != "note"]
    return [(each.rule, f"{each.kind} {each.position.field}") for each in faults]


@pytest.mark.parametrize(("rule", "place", "wrong", "right", "inner"), CASES)
def test_a_wrong_value_is_found_and_its_neighbour_is_not(rule, place, wrong, right, inner):
    assert found(edited(place, wrong)) == [(rule, place + inner)]
    assert found(edited(place, right)) == []


@pytest.mark.parametrize(("rule", "place", "value", "reported"), ELSEWHERE)
def test_a_conflict_is_found_where_it_is_mended(rule, place, value, reported):
    assert found(edited(place, value)) == [(rule, reported)]


def test_every_rule_of_the_group_has_a_case():
    tried = {case[0] for case in CASES + ELSEWHERE}
    # This class has other providers' templates, so tests/topology tries what patches result in.
    assert {page.name for page in pages_in("topology")} - tried == {"invalid-patch-result"}


def test_a_topology_is_checked_without_its_class():
    cluster = edited(f"{TOPOLOGY}.version", "latest")[2]

    assert ("invalid-topology-version", f"{TOPOLOGY}.version") in found([cluster])


def test_a_resource_sets_missing_source_is_a_warning():
    objects = edited("ClusterResourceSet spec.resources[0].name", "absent")

    severities = [each.severity for each in findings(objects) if each.kind == "ClusterResourceSet"]

    assert severities == ["warning"]


@pytest.mark.parametrize("kind", ["KubeadmConfigTemplate", "AzureMachine"])
def test_a_template_of_the_wrong_kind_is_found(kind):
    place = f"{CLASS}.controlPlane.templateRef.kind"

    assert found(edited(place, kind)) == [("wrong-class-template", place)]


def test_a_patch_may_hold_any_json():
    operation = {"op": "add", "path": f"{CONFIG}/files", "value": [{}, {"a": None}]}

    assert found(edited(OP, operation)) == []


def test_no_finding_quotes_a_variables_text():
    objects = edited(f"{TOPOLOGY}.variables[0].value", "hunter2")

    assert "must match" in str(findings(objects))
    assert "hunter2" not in str(findings(objects))


@pytest.mark.parametrize("nonsense", [3, "a", [], [3], {"a": 3}, {"type": []}, [{"not": 1}], True])
def test_nonsense_inside_a_schema_is_reported_only_there(nonsense):
    for keyword in ("properties", "items", "anyOf", "not", "enum", "default", "x-metadata"):
        objects = edited(f"{DISK}.properties.gb.{keyword}", nonsense)
        edited(f"{MD}.variables.overrides", disk(gb=30), objects)

        rules = {rule for rule, _ in found(objects)}

        assert rules <= {"invalid-variable-schema", "invalid-class-variable"}


@pytest.mark.parametrize(
    ("label", "warns"),
    [({"cluster.x-k8s.io/deployment-name": "md"}, False), ({"pool": "two"}, True)],
)
def test_a_health_check_is_held_to_the_labels_that_machines_get(label, warns):
    cluster, check = edited(f"{CHECK}.selector.matchLabels", label)[2:4]
    reference = {"apiGroup": "other.io", "kind": "OtherTemplate", "name": "a"}
    cluster["spec"] = {"infrastructureRef": reference | {"kind": "Other"}}
    machine = {"clusterName": "a", "infrastructureRef": reference}
    machine["bootstrap"] = {"configRef": reference}
    deployment = cluster | {"kind": "MachineDeployment", "metadata": {"name": "md"}}
    deployment["spec"] = {"clusterName": "a", "template": {"spec": machine}}

    result = found([cluster, deployment, check])

    assert (("health-check-selects-nothing", f"{CHECK}.selector") in result) == warns
