"""Provider-only mode on upstream's CRDs, with `core` in another process."""

import json
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest

from tests.beneath.upstream import in_v1beta2, upstream_crds
from tests.support.azkube import azkube as azkube
from tests.support.home import controller_manager, own_home
from tests.support.manager import log_of, running_manager
from tests.support.operator import Operator, await_log, await_ready
from tests.support.scenarios import template_arguments, wait_until

ID = "azkube.io/cluster-id"
MOVED_ID = "0a1b2c3d-0000-4000-8000-000000000007"
CLUSTERS = "crd/clusters.cluster.x-k8s.io"
QUICK = ("--lease-duration=6s", "--retry-period=0.2s", "--webhook-address=off")


@pytest.mark.long
def test_a_cluster_is_built_and_deleted_beneath_another_core(azkube, programs, tmp_path):
    with ExitStack() as stack:
        home = stack.enter_context(
            own_home(programs, tmp_path / "kube", installed=False, collector=False)
        )
        home.create_crds(upstream_crds())
        operator = Operator(azkube, home)
        stack.enter_context(controller_manager(home))
        with operator.manager() as provider:
            assert "provider-only mode" in log_of(provider)
            with core(azkube, home):
                objects = in_v1beta2(operator.manifest("demo", flavor="machinepool"))
                # As after `clusterctl move`, its id is not its uid.
                cluster = next(each for each in objects if each["kind"] == "Cluster")
                cluster["metadata"].setdefault("annotations", {})[ID] = MOVED_ID
                home.kubectl("apply", "--validate=false", "-f", "-", input=objects)
                await_ready(home, "demo")
                each_half_has_its_lease(home)
                classes_are_planned_for_our_own_core(azkube, home)
            both_contracts_are_spoken(home)
            a_template_edit_is_refused(home)
            a_plan_keeps_the_machines_that_upstream_made(azkube, home)
            classes_are_left_to_upstream(azkube, home)
            newer_fields_and_the_id_survive(home)
            the_machine_of_a_lost_instance_goes(azkube, home)
            with core(azkube, home):
                home.kubectl("delete", "cluster/demo", "--timeout=120s")
            assert operator.resources_of("demo") == []
        an_upstream_that_comes_later_is_noticed(azkube, home)


def core(azkube, home):
    return running_manager(azkube, "--kubeconfig", home.kubeconfig, "--controllers=core")


def each_half_has_its_lease(home):
    leases = home.get("leases", "-n", "azkube-system", "-l", "azkube.io/lease=manager")["items"]
    holders = {each["metadata"]["name"]: each["spec"]["holderIdentity"] for each in leases}
    assert holders.keys() == {"azkube-manager", "azkube-manager-core"}
    assert len(set(holders.values())) == 2


def both_contracts_are_spoken(home):
    kinds = ("AzureCluster", "AzureMachine", "AzureMachinePool", "AzureMachinePoolMachine")
    found = {each["kind"]: each for each in home.get(",".join(kinds))["items"]}
    for kind in kinds:
        status = found[kind]["status"]
        assert (status["ready"], status["initialization"]) == (True, {"provisioned": True}), kind
        conditions = {each["type"]: each["status"] for each in status["conditions"]}
        assert (conditions["Ready"], conditions["Paused"]) == ("True", "False"), kind
    zones = [{"name": zone, "controlPlane": True} for zone in "123"]
    assert found["AzureCluster"]["status"]["failureDomains"] == zones
    assert home.get("cluster/demo")["status"]["failureDomains"] == zones
    pool, instance = found["AzureMachinePool"], found["AzureMachinePoolMachine"]
    assert pool["status"]["infrastructureMachineKind"] == instance["kind"]
    assert pool["spec"]["providerIDList"] == [instance["spec"]["providerID"]]
    assert home.get("azuremachinetemplate/demo-control-plane")["status"]["capacity"]["cpu"]


def a_template_edit_is_refused(home):
    edit = {"spec": {"template": {"spec": {"vmSize": "Standard_D8s_v3"}}}}
    done = patch(home, "azuremachinetemplate/demo-control-plane", edit, check=False)
    assert done.returncode == 1
    assert "vmSize" in done.stderr
    assert len(done.stderr.splitlines()) <= 6, done.stderr


def a_plan_keeps_the_machines_that_upstream_made(azkube, home):
    """Those have no revision of ours."""
    (machine,) = home.get("machines", "-l", "cluster.x-k8s.io/control-plane")["items"]
    name, notes = f"machine/{machine['metadata']['name']}", machine["metadata"]["annotations"]
    patch(home, name, {"metadata": {"annotations": {"azkube.io/revision": None}}})
    words = ("plan", "-f", "-", "--kubeconfig", home.kubeconfig, "-o", "json")
    plane = home.kubectl("apply", "view-last-applied", "kcp", "--all").stdout
    assert azkube(*words, input=plane).json()["machines"] == []
    patch(home, name, {"metadata": {"annotations": notes}})


def classes_are_planned_for_our_own_core(azkube, home):
    files = template_arguments("aks-clusterclass")
    assert (
        "ClusterClass/demo-class" in azkube("plan", *files, "--kubeconfig", home.kubeconfig).stdout
    )


def classes_are_left_to_upstream(azkube, home):
    files = (*template_arguments("aks-clusterclass"), *template_arguments("aks-topology")[:2])
    place = ("--yes", "--kubeconfig", home.kubeconfig)
    for given, named in ((files, "Cluster/shaped"), (files[:4], "ClusterClass/demo-class")):
        done = azkube("apply", *given, *place, env={"CLUSTER_NAME": "shaped"}, status=1)
        assert f"cannot change {named}" in done.stderr
    planned = azkube("plan", *files[:4], *place[1:]).stdout
    assert "`apply` will refuse this plan: azkube's commands cannot change" in planned
    assert home.get("clusterclasses")["items"] == []

    topology = {"classRef": {"name": "demo-class"}, "version": "v1.34.3"}
    cluster = {"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Cluster"}
    cluster |= {"metadata": {"name": "shaped"}, "spec": {"topology": topology}}
    home.kubectl("create", "--validate=false", "-f", "-", input=cluster)
    assert "spec.topology" in azkube("scale", "shaped", "--replicas=2", *place, status=1).stderr
    home.kubectl("delete", "cluster/shaped")


def newer_fields_and_the_id_survive(home):
    versions = [each["name"] for each in home.get(CLUSTERS)["spec"]["versions"]]
    at = f"/spec/versions/{versions.index('v1beta2')}/schema/openAPIV3Schema/properties/spec"
    addition = {"op": "add", "path": f"{at}/properties/future", "value": {"type": "string"}}
    home.kubectl("patch", CLUSTERS, "--type=json", "-p", json.dumps([addition]))
    wait_until(lambda: "kept" in patch(home, "cluster/demo", {"spec": {"future": "kept"}}).stdout)
    home.kubectl("annotate", "cluster/demo", f"{ID}-")
    wait_until(lambda: ID in home.get("cluster/demo")["metadata"].get("annotations", {}))
    cluster = home.get("cluster/demo")
    assert (cluster["metadata"]["annotations"][ID], cluster["spec"]["future"]) == (MOVED_ID, "kept")
    patch(home, "cluster/demo", {"spec": {"future": None}})


def the_machine_of_a_lost_instance_goes(azkube, home):
    """No core runs meanwhile, and upstream's would not delete it."""
    (instance,) = home.get("azuremachinepoolmachines")["items"]
    azkube.arm.delete(instance["spec"]["providerID"].removeprefix("azure://"))
    machine = f"machine/{instance['metadata']['name']}"
    wait_until(lambda: "deletionTimestamp" in home.get(machine)["metadata"])


def an_upstream_that_comes_later_is_noticed(azkube, home):
    # The server passes for a full installation while the CRD of Cluster has our marks.
    home.kubectl("delete", "configmap/azkube-home", "-n", "azkube-system")
    home.mark(mode="full")
    home.kubectl("label", CLUSTERS, "app.kubernetes.io/part-of=azkube")
    home.kubectl("annotate", CLUSTERS, "controller-gen.kubebuilder.io/version-")
    with running_manager(azkube, "--kubeconfig", home.kubeconfig, *QUICK) as manager:
        assert "all controllers run" in log_of(manager)
        home.kubectl("label", CLUSTERS, "cluster.x-k8s.io/provider=cluster-api")
        await_log(manager, "provider-only mode")

    second = azkube.spawn("manager", "--kubeconfig", home.kubeconfig, "--controllers=core", *QUICK)
    try:
        await_log(second, "leading")
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
        lease = {
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {"name": "controller-leader-election-capi"},
            "spec": {"holderIdentity": "upstream", "renewTime": now, "leaseDurationSeconds": 600},
        }
        home.kubectl("create", "--validate=false", "-f", "-", input=lease)
        assert second.wait(60) == 1
        assert "Cluster API is running in this cluster" in log_of(second)
    finally:
        second.kill()


def patch(home, what, change, check=True):
    words = ("patch", what, "--type=merge", "-p", json.dumps(change), "-o", "json")
    return home.kubectl(*words, check=check)
