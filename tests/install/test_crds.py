"""Our CRDs against upstream's, and in a real API server."""

import json
import re

import pytest
import yaml

from azkube.api.kinds import KINDS
from tests.support.home import our_crds

KEEP = "x-kubernetes-preserve-unknown-fields"


@pytest.fixture(scope="module")
def pairs(shared):
    ours = {each["metadata"]["name"]: each for each in our_crds()}
    files = sorted((shared / "upstream" / "crds").glob("*.yaml"))
    theirs = [yaml.load(path.read_text(), yaml.CSafeLoader) for path in files]
    assert len(theirs) == 33
    return [(ours[each["metadata"]["name"]], each) for each in theirs]


def column(given):
    path = re.sub(r"\['(.*)'\]$", r".\1", given["jsonPath"]).replace("'", '"')
    return given["name"], given["type"], path, given.get("priority", 0)


def facts(crd):
    spec = crd["spec"]
    versions = {
        each["name"]: (
            each["served"],
            each["storage"],
            each.get("subresources") or {},
            [column(one) for one in each.get("additionalPrinterColumns", [])],
        )
        for each in spec["versions"]
    }
    return spec["group"], spec["names"], spec["scope"], versions


def test_names_versions_subresources_and_columns_are_upstreams(pairs):
    for ours, theirs in pairs:
        expected = facts(theirs)
        if theirs["spec"]["names"]["kind"] == "ClusterResourceSetBinding":
            expected[-1]["v1beta2"][2]["status"] = {}  # Ours has conditions, and upstream's none.
        assert facts(ours) == expected


def clashes(ours, theirs, path):
    """Where our schema would drop or refuse a value that theirs takes."""
    if "type" not in ours and ours.get(KEEP):
        return
    if ours.get("x-kubernetes-int-or-string"):
        if theirs.get("type") not in (None, "integer", "string"):
            yield path
    elif ours["type"] != theirs.get("type") and (ours["type"], theirs.get("type")) != (
        "number",
        "integer",
    ):
        yield path
    elif ours["type"] == "array":
        yield from clashes(ours["items"], theirs["items"], path + "[]")
    elif ours["type"] == "object":
        if not (ours.get(KEEP) or "additionalProperties" in ours or path.endswith(" .metadata")):
            yield path
        fields = theirs.get("properties", {}) | {"*": theirs.get("additionalProperties")}
        for name, field in fields.items():
            own = ours.get("properties", {}).get(name) or ours.get("additionalProperties")
            if own and isinstance(field, dict):
                yield from clashes(own, field, f"{path}.{name}")


def test_whatever_upstream_stored_stays_whole_and_valid(pairs):
    found = []
    for ours, theirs in pairs:
        for one, other in zip(ours["spec"]["versions"], theirs["spec"]["versions"], strict=True):
            schemas = (each["schema"]["openAPIV3Schema"] for each in (one, other))
            found += clashes(*schemas, f"{ours['spec']['names']['kind']} {one['name']} ")
    assert found == []


def test_each_fits_the_annotation_of_a_client_side_apply():
    assert max(len(json.dumps(each)) for each in our_crds()) < 256 * 1024 / 2


def test_providers_name_their_contracts():
    labels = {each["spec"]["names"]["kind"]: each["metadata"]["labels"] for each in our_crds()}
    for kind in KINDS:
        if kind.name.startswith(("Azure", "Kubeadm")):
            assert labels[kind.name]["cluster.x-k8s.io/v1beta2"] == kind.hub
            assert labels[kind.name]["cluster.x-k8s.io/v1beta1"] == "v1beta1"


def test_a_real_server_prunes_nothing_and_scales(kube_home):
    embedded = {"kind": "ManagedCluster", "spec": {"deep": [{"a": None, "b": 1.5}]}}
    aso = {
        "apiVersion": "infrastructure.cluster.x-k8s.io/v1beta1",
        "kind": "AzureASOManagedControlPlane",
        "metadata": {"name": "a"},
        "spec": {"resources": [embedded], "fromALaterRelease": 1},
    }
    workers = {
        "apiVersion": "cluster.x-k8s.io/v1beta2",
        "kind": "MachineDeployment",
        "metadata": {"name": "a"},
        "spec": {"replicas": 1, "rollout": {"strategy": {"rollingUpdate": {"maxSurge": "25%"}}}},
    }
    kube_home.kubectl("create", "--validate=false", "-f", "-", input=[aso, workers])
    status = {"readyReplicas": 2, "someoneElses": {"a": [1]}}
    patch = json.dumps({"status": status})
    kube_home.kubectl("patch", "md/a", "--subresource=status", "--type=merge", "-p", patch)
    kube_home.kubectl("scale", "md/a", "--replicas=3")

    held = kube_home.get("azureasomanagedcontrolplanes,md")["items"]
    assert held[0]["spec"] == aso["spec"]
    assert (held[1]["spec"], held[1]["status"]) == (workers["spec"] | {"replicas": 3}, status)
    assert kube_home.kubectl("get", "md").stdout.splitlines()[1].split()[:3] == ["a", "3", "2"]
