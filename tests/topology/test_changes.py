"""A cluster made from a class, through its life."""

import asyncio
import copy
import json

import pytest

from azkube.manifest.load import Source, load
from azkube.store.sqlite import SqliteStore
from tests.support.scenarios import is_ready, of_type, template_arguments, wait_until
from tests.support.topologies import one, patch
from tests.support.yamls import dump_all, load_all

GALLERY = "ClusterAPI-f72ceb4f-5159-4c26-a0fe-2ea738f0d019"
GROUP = "topology.cluster.x-k8s.io/deployment-name"


def apply(azkube, objects, *extra, status=0):
    arguments = ("apply", "-f", "-", "--yes", "--timeout", "100s", *extra)
    return azkube(*arguments, input=dump_all(objects), status=status)


def plan(azkube, objects, *extra):
    arguments = ("plan", "-f", "-", "-o", "json", *extra)
    return azkube(*arguments, input=dump_all(objects), status=None).json()


def machines(azkube, group=None):
    found = azkube.items("machines")
    return [each for each in found if each["metadata"]["labels"].get(GROUP) == group]


def names(objects):
    return sorted(each["metadata"]["name"] for each in objects)


def refusal(azkube, objects):
    before = azkube.writes(), azkube.items("clusters")[0]["spec"]
    done = apply(azkube, objects, status=1)
    assert (azkube.writes(), azkube.items("clusters")[0]["spec"]) == before
    return done.stdout + done.stderr


@pytest.mark.long
def test_a_topology_is_built_edited_rebased_and_deleted(azkube, classy):
    cluster = [classy.cluster]
    apply(azkube, classy.shared)
    planned = plan(azkube, cluster, "--prune")
    apply(azkube, cluster, "--prune")
    assert planned["dropped"] == []
    assert sorted(each["name"] for each in planned["machines"]) == names(azkube.items("machines"))
    assert azkube.items("helmchartproxies")
    assert plan(azkube, classy.objects)["objects"] == []
    assert "MachineDeployment/demo-md-0-" in azkube("describe", "demo").stdout
    leader = names(machines(azkube))

    # What cannot change is refused at the place where it was written.
    moved = copy.deepcopy(classy.cluster)
    moved["spec"]["topology"]["variables"][0]["value"] = "elsewhere"
    assert "spec.topology.variables[0].value" in refusal(azkube, [moved])
    assert "topology makes this" in refusal(azkube, azkube.items("machinedeployments"))

    # An edit of a template alone reaches the cluster.
    classy.vm["spec"]["template"]["spec"]["osDisk"]["diskSizeGB"] = 64
    assert [each["action"] for each in plan(azkube, [classy.vm])["machines"]] == ["replace"]

    # Another class, and another deployment in the place of the first.
    second = copy.deepcopy(one(classy.objects, "ClusterClass"))
    second["metadata"]["name"] = classy.topology["classRef"]["name"] = "second"
    second["spec"]["workers"]["machineDeployments"][0]["metadata"] = {"labels": {"of": "second"}}
    classy.deployments[0]["name"] = "next"
    apply(azkube, [second, *cluster])
    assert machines(azkube, "md-0") == []
    assert [each["metadata"]["labels"]["of"] for each in machines(azkube, "next")] == ["second"]
    assert names(machines(azkube)) == leader
    assert not [name for name in names(azkube.items("azuremachinetemplates")) if "md-0-" in name]

    scaled = azkube("scale", "demo", "--pool", "next", "--replicas", "0", "--yes")
    assert "in the next entry of Cluster/demo's topology" in scaled.stderr
    stored = azkube.items("clusters")[0]["spec"]["topology"]
    assert stored["workers"]["machineDeployments"][0]["replicas"] == 0
    assert len(of_type(azkube, "virtualMachines")) == 1

    azkube("delete", "demo", "--yes")
    assert azkube.resources() == []
    # The first class was nobody's, and keeps the templates that it shared with the second.
    assert names(azkube.items("clusterclasses")) == ["demo"]
    assert names(azkube.items("azuremachinetemplates")) == ["demo-control-plane", "demo-md-0"]


@pytest.mark.long
@pytest.mark.thorough
def test_an_upgrade_goes_from_the_control_plane_through_the_deployments_in_order(azkube, classy):
    wanted, classy.topology["version"] = classy.topology["version"], "v1.34.1"
    held = {"annotations": {"topology.cluster.x-k8s.io/defer-upgrade": ""}}
    classy.deployments.insert(0, {"class": "md-0", "name": "z-first", "replicas": 1})
    classy.deployments.append({"class": "md-0", "name": "held", "replicas": 0, "metadata": held})
    image = {"computeGallery": {"gallery": GALLERY, "name": "capi-ubun2-2404", "version": "@"}}
    text = json.dumps(image).replace(
        "@", "{{ .builtin.machineDeployment.version | trimPrefix `v` }}"
    )
    workers = {"machineDeploymentClass": {"names": ["*"]}}
    classy.blueprint["patches"].append(patch(classy.vm, workers, "add", "image", text=text))
    apply(azkube, classy.objects)
    earlier = len(azkube.writes())

    azkube("upgrade", "demo", "--to", wanted, "--yes", "--timeout", "100s")

    steps = [
        (call["method"], next((g for g in ("z-first", "md-0") if g in name), "plane"))
        for call in azkube.writes()[earlier:]
        if (name := call["path"].partition("/virtualMachines/")[2]) and "/" not in name
    ]
    groups = ("plane", "z-first", "md-0")
    assert list(dict.fromkeys(steps)) == [(m, g) for g in groups for m in ("PUT", "DELETE")]
    assert azkube.items("clusters")[0]["spec"]["topology"]["version"] == wanted
    assert {
        each["metadata"]["labels"][GROUP]: each["spec"]["template"]["spec"]["version"]
        for each in azkube.items("machinedeployments")
    } == {"z-first": wanted, "md-0": wanted, "held": "v1.34.1"}


def test_clusters_in_other_namespaces_share_a_class_and_follow_its_edits(azkube):
    env = template_arguments()[2:]
    shared = load_all(template_arguments("aks-clusterclass")[1].read_text())
    (first,) = load_all(template_arguments("aks-topology")[1].read_text())
    plane = one(shared, "AzureManagedControlPlaneTemplate")["spec"]["template"]["spec"]
    plane["identityRef"]["namespace"] = "default"
    second = copy.deepcopy(first)
    second["metadata"] = {"name": "other", "namespace": "team"}
    second["spec"]["topology"]["classNamespace"] = "default"
    apply(azkube, [*shared, first, second], *env)
    assert len(of_type(azkube, "agentPools")) == 4

    plane["additionalTags"] = {"from": "class"}
    edited = [each for each in plan(azkube, shared, *env)["objects"] if each["fields"]]
    assert {e["namespace"] for e in edited if e["kind"] == "AzureManagedControlPlane"} == {
        "default",
        "team",
    }

    del second["spec"]["topology"]["workers"]["machinePools"][1]
    apply(azkube, [second], *env)
    assert len(of_type(azkube, "agentPools")) == 3

    azkube("delete", "demo", "--yes")
    assert len(azkube.items("clusterclasses")) == 1
    assert plan(azkube, [second], *env)["objects"] == []


def test_an_external_patch_is_refused_by_name(azkube, classy):
    external = {"name": "outside", "external": {"generatePatchesExtension": "generate.mine"}}
    classy.blueprint["patches"].append(external)

    done = apply(azkube, classy.objects, "--skip-checks", status=1)

    assert "'outside' is external" in done.stdout + done.stderr
    assert azkube.items("clusterclasses") == []


def test_the_controller_needs_no_command(azkube, classy):
    """As under `kubectl apply`: only the Cluster is written, and a manager does the rest."""
    apply(azkube, classy.shared)
    (document,) = load([Source("cluster.yaml", dump_all([classy.cluster]))], {}).documents
    wanted = [each["name"] for each in plan(azkube, [classy.cluster])["machines"]]

    async def write():
        async with SqliteStore(azkube.home / "sandbox.db") as store:
            await store.create(document.object.to_json())

    asyncio.run(write())
    manager = azkube.spawn("manager")
    try:
        wait_until(lambda: len(of_type(azkube, "virtualMachines")) == 2, 60)
    finally:
        manager.terminate()
        manager.communicate(timeout=30)
    assert names(azkube.items("machines")) == sorted(wanted)


def test_an_online_rule_points_at_the_variable(azkube, classy):
    classy.set("workerMachineType", "Standard_Nope_v9")

    report = azkube("check", "-f", "-", "-o", "json", input=classy.text, status=1).json()

    errors = [each for each in report["findings"] if each["severity"] == "error"]
    assert [(each["kind"], each["field"]) for each in errors] == [
        ("Cluster", "spec.topology.variables[3].value")
    ]
    assert "not-checked" not in {each["rule"] for each in report["findings"]}


def test_an_aks_topology_is_upgraded_through_its_version(azkube):
    files = (
        *template_arguments("aks-aso-topology"),
        *template_arguments("aks-aso-clusterclass")[:2],
    )
    azkube("apply", *files, "--yes", env={"KUBERNETES_VERSION": "v1.33.2"})

    done = azkube("upgrade", "demo", "--to", "1.34", "--yes", "--timeout", "100s")

    assert "in spec.topology of Cluster/demo" in done.stderr
    assert "The control plane and the workers run" in done.stdout
    version = azkube.items("clusters")[0]["spec"]["topology"]["version"]
    pools = {each["spec"]["template"]["spec"]["version"] for each in azkube.items("machinepools")}
    assert version.startswith("v1.34.")
    assert pools == {version}
    assert all(map(is_ready, azkube.items("azureasomanagedcontrolplanes")))
