"""People's own charts and resource sets, and what Machines pass on, through a cluster's life."""

import asyncio
import base64
import gzip
import hashlib
import json

import pytest
import yaml

from azkube.api.kubernetes import Secret
from azkube.runtime.objects import Objects
from azkube.store.sqlite import SqliteStore
from tests.support.scenarios import kubectl, nodes
from tests.support.yamls import dump_all

ADDONS = "addons.cluster.x-k8s.io"
APPLY = ("apply", "-f", "-", "--yes", "--timeout", "100s")
CALICO = """\
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: calico-node, namespace: calico}
spec:
  selector: {matchLabels: {app: calico}}
  template:
    metadata: {labels: {app: calico}}
    spec: {hostNetwork: true, containers: [{name: main, image: calico}]}
---
{apiVersion: v1, kind: Namespace, metadata: {name: calico}}
"""
VALUES = """\
name: {{ .Cluster.metadata.name }}
tier: {{ .Cluster.metadata.labels.tier | default "none" }}
api: {{ .Cluster.spec.controlPlaneEndpoint.host }}
version: {{ .ControlPlane.spec.version }}
location: {{ .InfraCluster.spec.location }}
"""


def chart(name, values, selector=None, **spec):
    spec |= {"repoURL": "https://charts.example", "chartName": name, "valuesTemplate": values}
    spec["clusterSelector"] = {"matchLabels": selector or {}}
    head = {"apiVersion": f"{ADDONS}/v1alpha1", "kind": "HelmChartProxy"}
    return {**head, "metadata": {"name": name}, "spec": spec}


def resource_set(name, text, selector, strategy=None, kind="ConfigMap"):
    source = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}}
    if kind == "Secret":
        source |= {"type": f"{ADDONS}/resource-set", "stringData": {"all": text}}
    else:
        source["data"] = {"all": text}
    spec = {"clusterSelector": {"matchLabels": selector}}
    spec |= {"resources": [{"kind": kind, "name": name}], "strategy": strategy or "ApplyOnce"}
    head = {"apiVersion": f"{ADDONS}/v1beta2", "kind": "ClusterResourceSet"}
    return [{**head, "metadata": {"name": name}, "spec": spec}, source]


def note(name, **data):
    head = {"apiVersion": "v1", "kind": "ConfigMap"}
    return json.dumps([{**head, "metadata": {"name": name}, "data": data}])


def stored_values(azkube):
    async def read():
        async with SqliteStore(azkube.home / "sandbox.db") as store:
            return (await Objects.open(store)).list(Secret)

    return [each.binary("value") or b"" for each in asyncio.run(read())]


def taint(key, propagation):
    return {"key": key, "value": "x", "effect": "PreferNoSchedule", "propagation": propagation}


def test_charts_sets_and_taints_follow_the_manifest(azkube, manifest, programs):
    def live(kind):
        found = json.loads(kubectl(azkube, programs, "get", kind, "-o", "json"))
        return {each["metadata"]["name"]: each for each in found["items"]}

    def releases():
        records = (each for each in live("secrets").values() if "release" in each.get("data", {}))
        packed = (base64.b64decode(base64.b64decode(each["data"]["release"])) for each in records)
        unpacked = (json.loads(gzip.decompress(each)) for each in packed)
        return {each["name"]: each["config"] for each in unpacked}

    def worker_taints():
        found = {n: each["spec"].get("taints", []) for n, each in live("nodes").items()}
        return next({t["key"] for t in each} for name, each in found.items() if "md-0" in name)

    def addons(text):
        return [
            *resource_set("cni", CALICO, {"cni": "own"}),
            *resource_set("once", note("once", text=text), {"cni": "own"}),
            *resource_set(
                "kept", note("kept", **{text: "hush"}), {"cni": "own"}, "Reconcile", "Secret"
            ),
            *resource_set("late", note("late", text=text), {"tier": "gold"}),
            chart("facts", VALUES),
            chart("passing", "a: 1", {"stage": "first"}),
        ]

    labels = manifest.find("Cluster")["metadata"].setdefault("labels", {})
    labels |= {"cni": "own", "stage": "first"}
    machine = manifest.find("MachineDeployment")["spec"]["template"]["spec"]
    machine["taints"] = [taint("always", "Always"), taint("first", "OnInitialization")]
    file = {"path": "/etc/plane", "content": "is {{ .controlPlane.version }}"}
    config = manifest.find("KubeadmConfigTemplate")["spec"]["template"]["spec"]
    config["files"].append({**file, "contentFormat": "Template"})
    plane = manifest.find("KubeadmControlPlane")["spec"]["machineTemplate"]
    plane.get("spec", plane)["taints"] = [taint("plane", "Always")]
    done = azkube(*APPLY, input=dump_all([*manifest.objects, *addons("one")]))

    assert len(nodes(azkube, programs)) == 2
    assert any(b"is v1.34.3" in data for data in stored_values(azkube))
    assert not any("calico" in each["metadata"]["name"] for each in azkube.items("hcp"))
    assert "ClusterResourceSetBinding/demo" in azkube("describe", "demo").stdout
    assert "late" not in live("configmaps")
    assert releases()["facts"] == {
        "name": "demo",
        "tier": "none",
        "api": azkube.items("cluster")[0]["spec"]["controlPlaneEndpoint"]["host"],
        "version": "v1.34.3",
        "location": manifest.find("AzureCluster")["spec"]["location"],
    }
    assert "passing" in releases()
    assert worker_taints() == {"always", "first"}
    assert sum('"key": "plane"' in json.dumps(each) for each in live("nodes").values()) == 1
    [binding] = azkube.items("clusterresourcesetbindings")
    first = binding["spec"]["bindings"][0]["resources"][0]
    assert first["applied"]
    assert first["hash"] == f"sha256:{hashlib.sha256(CALICO.encode()).hexdigest()}"

    labels |= {"tier": "gold", "stage": "second"}
    machine["taints"] = [taint("other", "Always"), taint("too-late", "OnInitialization")]
    edited, writes = dump_all([*manifest.objects, *addons("two")]), azkube.writes()
    again = azkube(*APPLY, input=edited)

    assert azkube.writes() == writes
    planned = (again.stdout + again.stderr).partition("Add-ons:")[2].partition("\n\n")[0]
    assert all(name in planned for name in ("facts", "passing", "kept", "late")), planned
    assert "once" not in planned
    assert "hush" not in done.stdout + done.stderr + again.stdout + again.stderr
    held = {name: each.get("data") for name, each in live("configmaps").items()}
    assert (held["once"], held["late"]) == ({"text": "one"}, {"text": "two"})
    assert held["kept"] == {"two": "hush"}
    assert {name: values["tier"] for name, values in releases().items()} == {"facts": "gold"}
    assert worker_taints() == {"other", "first"}

    gone = dump_all(resource_set("late", note("late"), {"tier": "gold"}))
    azkube("delete", "-f", "-", "--yes", input=gone)
    [binding] = azkube.items("clusterresourcesetbindings")
    recorded = [each["clusterResourceSetName"] for each in binding["spec"]["bindings"]]
    assert recorded == ["cni", "demo-storage-class", "kept", "once"]
    assert "late" in live("configmaps")

    bad = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "No Name"}}
    refused = dump_all(resource_set("bad", json.dumps(bad), {"cni": "own"}, kind="Secret"))
    said = " ".join(azkube(*APPLY, input=refused, status=1).stderr.split())
    assert "from Secret/bad" in said
    assert "status 422; its words may quote a secret" in said

    azkube("delete", "demo", "--yes")
    assert azkube.items("clusterresourcesetbindings") == azkube.items("clusterresourcesets") == []


def test_plans_tell_of_a_paused_chart_when_it_moves_and_of_its_removal(built):
    def planned(values, *, is_paused=False, command=APPLY):
        body = chart("app", values, version="1.0.0")
        body["metadata"]["annotations"] = {"cluster.x-k8s.io/paused": ""} if is_paused else {}
        done = built(*command, "-o", "json", input=json.dumps(body))
        return [each["action"] for each in done.json().get("plan", done.json())["addons"]]

    plan = ("plan", "-f", "-")
    assert planned("a: 1") == ["install"]
    assert planned("a: 2", is_paused=True) == []
    assert planned("a: 1", command=plan) == []
    assert planned("a: 2", command=plan) == ["upgrade"]
    done = built("delete", "-f", "-", "--yes", input=json.dumps(chart("app", "")))
    assert "remove app 1.0.0" in done.stdout + done.stderr


def test_a_template_fault_is_placed_at_its_line_of_the_file(azkube, manifest):
    text = manifest.text + "---\n" + yaml.safe_dump(chart("a", "VALUES"))
    text = text.replace("VALUES", "|\n    a: 1\n    b: {{ nothing }}")
    done = azkube.run("check", "--offline", "-f", "-", input=text, status=1)
    line = text.split("\n").index("    b: {{ nothing }}") + 1
    assert f"<stdin>:{line}: error[invalid-helm-values]" in done.stdout + done.stderr


def login(text):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}}
    proxy = chart("a", "", credentials={"secret": {"name": "login"}})
    return [{**secret, "stringData": {"config.json": text}}, proxy]


@pytest.mark.parametrize(
    ("objects", "status", "words"),
    [
        ([chart("a", "a: 1\nb: {{ if }}")], 1, "not a Go template: line 2"),
        ([chart("a", "a: {{ index .Cluster.spec.clusterNetwork.pods.cidrBlocks 1 }}")], 1, "range"),
        ([chart("a", "a: [{{ .Cluster.metadata.name }}")], 1, "for Cluster/demo are not YAML"),
        ([chart("a", "a: {{ .Cluster.metadata.nmae }}")], 0, "a field that is not set"),
        (login("hush"), 1, "is not JSON with `auths`"),
        (resource_set("a", "kind: Pod\napiVersion: v1", {"a": "b"}), 1, "no metadata.name"),
    ],
)
def test_check_finds_a_broken_addon(azkube, manifest, objects, status, words):
    text = dump_all([*manifest.objects, *objects])
    done = azkube.run("check", "--offline", "-f", "-", input=text, status=status)
    assert words in " ".join((done.stdout + done.stderr).split())
    assert "hush" not in done.stdout + done.stderr
