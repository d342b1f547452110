"""Commands whose state is in a real API server."""

import json

import pytest

from tests.support.azkube import Azkube
from tests.support.manager import running_manager
from tests.support.scenarios import wait_until

QUICK = ("--yes", "--timeout", "90s")


def test_with_no_manager_a_command_works_only_while_it_holds_the_lease(tenant):
    file, kubectl = tenant.save(tenant.manifest()), tenant.home.kubectl
    killed = tenant.spawn("apply", "-f", file, *QUICK)
    wait_until(lambda: tenant.names("clusters") or killed.poll() is not None)
    killed.kill()
    assert len(tenant.names("leases")) == 2, killed.output()

    robbed = tenant.spawn("apply", "-f", file, *QUICK)
    lease = "lease/azkube-cluster-demo"
    wait_until(lambda: tenant.home.get(lease)["spec"]["leaseTransitions"] == 1)
    theft = {"spec": {"holderIdentity": "another", "leaseDurationSeconds": 1}}
    kubectl("patch", lease, "--type=merge", "-p", json.dumps(theft))
    assert robbed.wait(60) == 1
    assert "has lost its Lease on cluster demo" in robbed.output()[1]

    done = tenant("apply", "-f", file, *QUICK)
    assert "Cluster demo is Ready." in done.stdout
    assert f"delete demo -n {tenant.home.namespace} --kubeconfig {tenant.kubeconfig}" in done.stderr
    assert tenant.names("leases") == []
    assert not (tenant.azkube.home / "sandbox.db").exists()
    assert "client-key-data" in tenant("kubeconfig", "demo").stdout
    assert tenant("describe", "demo", "-o", "json").json()["state"] == "Ready"
    assert [each["kind"] for each in tenant("get", "-o", "json").json()["items"]] == ["Cluster"]

    resources = tenant.azkube.resources()
    tenant("delete", "demo", "--orphan", "--yes")
    assert tenant.names("clusters,azuremachines,machines,azureclusteridentities,secrets") == []
    assert tenant.azkube.resources() == resources


@pytest.mark.thorough
def test_beside_a_manager_commands_and_kubectl_share_a_cluster(tenant):
    objects, home = tenant.manifest(), tenant.home
    (network,) = (each for each in objects if each["kind"] == "AzureCluster")
    aim = ("--kubeconfig", home.kubeconfig, "--namespace", home.namespace)
    with running_manager(tenant.azkube, *aim):
        done = tenant("apply", "-f", tenant.save(objects), *QUICK)
        assert "by itself" not in done.stderr
        assert "a manager is running" in tenant("sandbox", "reset", status=1).stderr

        subnets = {"networkSpec": home.get("azurecluster/demo")["spec"]["networkSpec"]}
        stored = network["spec"] | subnets | {"additionalTags": {"old": "1"}}
        home.kubectl("apply", "-f", "-", input=network | {"spec": stored})
        (workers,) = (each for each in objects if each["kind"] == "MachineDeployment")
        workers["spec"]["replicas"] = 2
        plan = tenant.azkube.folder / "plan"
        tenant("plan", "-f", tenant.save(objects), "--out", plan, status=None)
        elsewhere = tenant.azkube("apply", "--plan", plan, status=1)
        assert "give the same --kubeconfig" in elsewhere.stderr
        tenant("apply", "-f", tenant.save(objects), *QUICK)
        assert "old" not in home.get("azurecluster/demo")["spec"].get("additionalTags", {})
        assert not home.get("cluster/demo")["spec"].get("paused")
        assert len(tenant.names("machines")) == 3

        tenant("delete", "demo", *QUICK)
        assert tenant.azkube.resources() == []
        assert tenant.names("clusters,azuremachinetemplates,leases") == []


def test_beneath_cluster_api_a_command_only_stores_and_a_reset_forgets_that(tenant):
    marks = ("cloud=sandbox", "format=1", "mode=provider-only")
    tenant.home.kubectl("create", "cm", "azkube-home", *(f"--from-literal={m}" for m in marks))
    aim = ("--system-namespace", tenant.home.namespace)
    file = tenant.save(tenant.manifest())
    waited = tenant("apply", "-f", file, "--yes", "--timeout", "1s", *aim, status=1)
    assert "a command only watches" in waited.stderr
    assert "finalizers" not in tenant.home.get("cluster/demo")["metadata"]
    assert tenant.azkube.resources() == []

    warned = tenant.azkube("sandbox", "reset").stderr
    assert f"azkube sandbox reset --kubeconfig {tenant.kubeconfig}" in warned
    assert "warning" not in tenant("sandbox", "reset", *aim).stderr
    assert tenant.names("clusters,azureclusters") == []

    foreign = tenant.azkube("generate", "other").stdout
    refused = tenant("plan", "-f", "-", input=foreign, status=1)
    assert "cannot see what namespace default holds" in refused.stderr


def test_a_home_that_does_not_fit_is_refused_before_any_cloud_is_asked(kube_home, tmp_path):
    azkube, space = Azkube(tmp_path), kube_home.namespace
    aim = ("--kubeconfig", kube_home.kubeconfig, "--system-namespace", space)

    def refusal(*words):
        return azkube.run(*words, *aim, status=1).stderr

    def mark(**data):
        body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "azkube-home"}}
        kube_home.kubectl("apply", "-f", "-", input=body | {"data": data})

    assert f"`azkube install --kubeconfig {kube_home.kubeconfig}" in refusal("delete", "demo")
    mark(cloud="sandbox", format="1")
    for words in (["get"], ["delete", "demo"], ["logs", "machine"], ["create", "demo"]):
        assert "holds the sandbox's clusters" in refusal(*words)
    mark(cloud="azure", format="1")
    for words in (["create", "demo", "--sandbox"], ["sandbox", "reset"]):
        assert "holds real Azure clusters" in refusal(*words)
    assert azkube.sandbox.info() is None
    mark(cloud="azure", format="2")
    assert "upgrade azkube" in refusal("list")
    assert "has no context 'none'" in refusal("get", "--context", "none")
    assert "needs --kubeconfig" in azkube.run("get", "--context", "none", status=1).stderr
