"""Each of upstream's templates, unchanged: Ready, nothing to write a second time, nothing left."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import pytest

from azkube.manifest.dump import dump
from azkube.manifest.flavors.networks import cni_installer
from tests.flavors.manual import UNREAD, listed_fields
from tests.support.scenarios import OWN_GROUP, is_ready, kubectl, template_arguments
from tests.support.schemas import put_problems
from tests.support.shared import shared
from tests.support.topologies import class_with_a_cloud_credential
from tests.support.wiretap import wiretapped

FEWEST = OWN_GROUP | {"CONTROL_PLANE_MACHINE_COUNT": "1", "WORKER_MACHINE_COUNT": "1"}


@dataclass
class Case:
    variables: dict = field(default_factory=dict)
    its_class: str | None = None
    """The template that holds the ClusterClass of this topology."""
    prepare: Callable | None = None
    """Makes what the template expects to exist. It may return more arguments for `apply`."""
    inspect: Callable | None = None
    """Given the program and each PUT as (path, body), asserts what is special to the template."""
    afterwards: Callable | None = None
    """What the template leaves its user to do before the cluster can be Ready."""


def install_azure_cni(azkube, programs):
    assert [is_ready(cluster) for cluster in azkube.items("clusters")] == [False]
    kubectl(
        azkube, programs, "create", "--validate=false", "-f", "-", input=dump([cni_installer()])
    )


def has_addresses_for_pods(azkube, puts):
    nics = [body["properties"] for path, body in puts if "/networkInterfaces/" in path]
    assert [len(nic["ipConfigurations"]) for nic in nics] == [110, 110]


def stands_in_the_edge_zone(azkube, puts):
    kinds = ("virtualMachines", "networkInterfaces", "virtualNetworks", "loadBalancers")
    bodies = [body for path, body in puts if path.split("/")[-2] in kinds]
    assert {body["extendedLocation"]["name"] for body in bodies} == {"losangeles"}


def has_ephemeral_disks(azkube, puts):
    vms = [body["properties"] for path, body in puts if "/virtualMachines/" in path]
    places = [vm["storageProfile"]["osDisk"]["diffDiskSettings"] for vm in vms]
    assert places == [{"option": "Local"}] * 2


def has_three_windows(azkube, puts):
    assert sum("/maintenanceConfigurations/" in path for path, _ in puts) == 3


def fills_in(*kinds):
    """Asserts that objects of these kinds have each field that the manual says azkube writes."""

    def inspect(azkube, puts):
        written = [entry for entry, verdict in listed_fields().items() if verdict == UNREAD]
        for kind in kinds:
            paths = [path for listed, path in written if listed.removesuffix("Template") == kind]
            specs = [each["spec"] for each in azkube.items(kind)]
            assert paths
            assert specs
            assert [path for path in paths for spec in specs if not spec.get(path)] == []

    return inspect


def has_an_internal_twin(azkube, puts):
    [twin] = (body for path, body in puts if path.endswith("/demo-public-lb-internal"))
    [frontend] = twin["properties"]["frontendIPConfigurations"]
    assert frontend["properties"]["privateIPAddress"] == "30.0.0.100"
    [nic] = (str(body) for path, body in puts if "control-plane" in path and path.endswith("-nic"))
    assert nic.count("/backendAddressPools/") == 2


def has_both_families(azkube, puts):
    for machine in azkube.items("azuremachines"):
        own = [a["address"] for a in machine["status"]["addresses"] if a["type"] == "InternalIP"]
        assert [":" in address for address in own] == [False, True]


PARTS = ("Cluster", "ControlPlane", "MachinePool")
CASES = {
    "default": Case(),
    "aad": Case(),
    "azure-cni-v1": Case(inspect=has_addresses_for_pods, afterwards=install_azure_cni),
    "edgezone": Case({"AZURE_LOCATION": "westus"}, inspect=stands_in_the_edge_zone),
    "ephemeral": Case(inspect=has_ephemeral_disks),
    "machinepool": Case(inspect=fills_in("AzureMachinePool", "AzureMachinePoolMachine")),
    "nvidia-gpu": Case({"AZURE_NODE_MACHINE_TYPE": "Standard_NC6s_v3"}),
    # Networks.
    "private": Case(),
    "apiserver-ilb": Case(inspect=has_an_internal_twin),
    "azure-bastion": Case(),
    "ipv6": Case(),
    "dual-stack": Case(inspect=has_both_families),
    # Operating systems.
    "windows": Case(),
    "machinepool-windows": Case(),
    "windows-apiserver-ilb": Case(),
    "flatcar": Case(),
    "flatcar-sysext": Case(),
    # AKS.
    "aks": Case(inspect=fills_in(*(f"AzureManaged{each}" for each in PARTS))),
    "aks-aso": Case(inspect=fills_in(*(f"AzureASOManaged{each}" for each in PARTS))),
    "aks-aso-maintenance": Case(inspect=has_three_windows),
    # Classes.
    "topology": Case(prepare=class_with_a_cloud_credential, its_class="clusterclass"),
    "aks-topology": Case(its_class="aks-clusterclass"),
    "aks-aso-topology": Case(its_class="aks-aso-clusterclass"),
}
REFUSED = "clusterclass-rke2"


def changes(azkube):
    """Asking AKS for a kubeconfig is a POST that changes nothing."""
    return [call for call in azkube.writes() if not call["path"].lower().endswith("credential")]


def schema_problems(name, puts):
    problems = [problem for put in puts for problem in put_problems(*put)]
    if "aso" not in name:
        return problems
    # An embedded object chooses its own API version, and there is one schema of each type.
    unjudged = ("api-version is", "maintenanceConfigurations: there is no schema")
    return [each for each in problems if not any(text in each for text in unjudged)]


def test_every_template_has_a_case():
    files = shared("upstream", "templates").glob("cluster-template*.yaml")
    names = {re.sub("^cluster-template-?", "", file.stem) or "default" for file in files}
    classes = {case.its_class for case in CASES.values() if case.its_class}

    assert names == {*CASES, *classes, REFUSED}


@pytest.mark.parametrize("name", CASES)
def test_a_template_becomes_ready_writes_nothing_again_and_deletes_cleanly(azkube, programs, name):
    case = CASES[name]
    variables = FEWEST | case.variables
    apply = ["apply", *template_arguments(name != "default" and name), "--yes", "--timeout", "120s"]
    if case.its_class and not case.prepare:
        apply += template_arguments(case.its_class)[:2]

    with wiretapped(azkube) as writes:
        apply += (case.prepare and case.prepare(azkube)) or []
        there_before, prepared = azkube.resources(), len(writes())

        azkube(*apply, env=variables)
        written = changes(azkube)
        if case.afterwards:
            case.afterwards(azkube, programs)
            azkube(*apply, env=variables)
        assert [is_ready(cluster) for cluster in azkube.items("clusters")] == [True]
        puts = [write[1:] for write in writes()[prepared:] if write[0] == "PUT"]
        assert puts
        assert schema_problems(name, puts) == []
        if case.inspect:
            case.inspect(azkube, [(path, body) for path, _, body in puts])

        azkube(*apply, env=variables)
        assert changes(azkube) == written

        azkube("delete", "demo", "--yes", "--timeout", "120s")
        assert azkube.resources() == there_before
        assert azkube.items("clusters") == []


def test_the_rke2_class_is_refused_by_name(azkube):
    arguments = (*template_arguments("topology"), *template_arguments(REFUSED)[:2])

    refusal = azkube("apply", *arguments, "--yes", env=FEWEST, status=None)

    assert refusal.returncode != 0
    assert "RKE2ControlPlaneTemplate" in refusal.stderr + refusal.stdout
    assert "Cluster API" in refusal.stderr + refusal.stdout
    assert azkube.writes() == []
