"""One real API server's life: CAPZ's home, then a provider's, then all azkube's."""

import asyncio
import json
from base64 import b64encode
from datetime import UTC, datetime

import pytest
import yaml

from azkube.api.errors import UserError
from azkube.manager.modes import Mode, while_current
from azkube.store.kubernetes.api import KubeApi
from tests.support.azkube import azkube as azkube
from tests.support.home import own_home

IDENTITIES = "azureclusteridentities.infrastructure.cluster.x-k8s.io"
IMAGE = "registry.example.com/azkube:7"
PODS = {"app": "capz"}
CAPZ = {
    "apiVersion": "apps/v1",
    "kind": "Deployment",
    "metadata": {"name": "capz-controller-manager"},
    "spec": {
        "selector": {"matchLabels": PODS},
        "template": {
            "metadata": {"labels": PODS},
            "spec": {"containers": [{"name": "manager", "image": "capz"}]},
        },
    },
}
IDENTITY = {
    "apiVersion": "infrastructure.cluster.x-k8s.io/v1beta1",
    "kind": "AzureClusterIdentity",
    "metadata": {"name": "theirs"},
    "spec": {"type": "WorkloadIdentity", "clientID": "a", "tenantID": "b", "allowedNamespaces": {}},
}


def capz_lease(renewed):
    return {
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"name": "controller-leader-election-capz"},
        "spec": {
            "holderIdentity": "a-laptop",
            "leaseDurationSeconds": 600,
            "renewTime": renewed.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        },
    }


def webhooks(name, hook):
    rule = {
        "apiGroups": ["infrastructure.cluster.x-k8s.io"],
        "apiVersions": ["*"],
        "operations": ["DELETE"],
        "resources": ["azureclusters"],
    }
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": name},
        "webhooks": [
            {
                "name": hook,
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "clientConfig": {"service": {"namespace": "default", "name": "none"}},
                "rules": [rule],
            }
        ],
    }


class Scene:
    def __init__(self, home, azkube):
        self.home, self.azkube = home, azkube

    def install(self, *words, status=0):
        aim = ["--kubeconfig", self.home.kubeconfig]
        return self.azkube.run("install", *aim, *words, status=status)

    def put(self, *objects):
        self.home.kubectl("apply", "--server-side", "--validate=false", "-f", "-", input=[*objects])

    async def manage(self):
        async with KubeApi(self.home.kubeconfig) as api:
            await while_current(api, Mode("provider", True), 0.01, asyncio.sleep(30))

    def may(self, *words):
        account = "--as=system:serviceaccount:azkube-system:azkube-manager"
        return self.home.kubectl("auth", "can-i", *words, account, check=False).returncode == 0


def refuses_capz_until_it_has_stopped(scene):
    policy = webhooks("policy", "rules.example.com")
    left = webhooks("theirs", "validation.azurecluster.infrastructure.cluster.x-k8s.io")
    scene.put(CAPZ, capz_lease(datetime.now(UTC)), left, policy)
    said = scene.install("--yes", "--replace-crds", status=1).stderr
    assert "kubectl -n default scale deployment capz-controller-manager --replicas=0" in said
    assert "kubectl delete validatingwebhookconfiguration theirs" in said
    assert "policy" not in said
    with pytest.raises(UserError, match="CAPZ is running"):
        asyncio.run(scene.manage())

    scene.put(CAPZ | {"spec": CAPZ["spec"] | {"replicas": 0}})
    scene.home.kubectl("delete", "validatingwebhookconfiguration", "theirs")
    assert "a-laptop holds the Lease" in scene.install("--yes", status=1).stderr
    scene.put(capz_lease(datetime(2020, 1, 1, tzinfo=UTC)))


def refuses_a_stored_version_that_it_cannot_read(scene):
    name = "azuremachines.infrastructure.cluster.x-k8s.io"
    schema = {"openAPIV3Schema": {"type": "object"}}
    spec = {
        "group": "infrastructure.cluster.x-k8s.io",
        "names": {"kind": "AzureMachine", "plural": "azuremachines"},
        "scope": "Namespaced",
        "versions": [{"name": "v1alpha4", "served": True, "storage": True, "schema": schema}],
    }
    head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    scene.put(head | {"metadata": {"name": name}, "spec": spec})
    said = scene.install("--yes", "--replace-crds", status=1).stderr
    assert f"{name} may hold objects in v1alpha4" in said
    scene.home.kubectl("delete", "crd", name)


def takes_over_crds_only_when_asked(scene):
    before = scene.home.get(IDENTITIES, "theirs")
    assert IDENTITIES in scene.install("--yes", status=1).stderr
    asked = scene.install("--replace-crds", status=2).stderr
    assert f"! replace CustomResourceDefinition {IDENTITIES}" in asked
    assert len(scene.home.get("crds")["items"]) == 2

    upstream = scene.home.get("crd", "clusters.cluster.x-k8s.io")
    done = scene.install("--yes", "--replace-crds", "--sandbox", "--image", IMAGE, "-o", "json")
    assert done.json()["mode"] == "provider-only"
    assert scene.home.get("crd", "clusters.cluster.x-k8s.io") == upstream
    assert scene.home.get(IDENTITIES, "theirs") == before
    labels = scene.home.get("crd", IDENTITIES)["metadata"]["labels"]
    assert "cluster.x-k8s.io/provider" not in labels  # Or `clusterctl delete` would take it.
    assert scene.may("patch", "azureclusters")
    assert not scene.may("delete", "clusters")


def keeps_its_mark(scene):
    assert "add --sandbox" in scene.install("--yes", status=1).stderr
    elsewhere = scene.install("--yes", "--system-namespace", "other", status=1)
    assert "installed in namespace azkube-system already" in elsewhere.stderr
    flip = ["cm/azkube-home", "-n", "azkube-system", "-p", '{"data": {"cloud": "azure"}}']
    assert "immutable" in scene.home.kubectl("patch", *flip, check=False).stderr


def takes_over_from_cluster_api_too(scene):
    scene.home.kubectl("label", "ns/azkube-system", "pod-security.kubernetes.io/warn=restricted")
    done = scene.install("--yes", "--sandbox", "--controllers=all", "--replace-crds", "-o", "json")
    assert {"action": "delete", "id": "ClusterRole/azkube-for-cluster-api"} in done.json()[
        "changes"
    ]
    assert scene.home.get("cm/azkube-home", "-n", "azkube-system")["data"]["mode"] == "full"
    assert scene.may("delete", "clusters")
    assert not scene.may("delete", "crds")
    restart = ["rollout", "restart", "deployment/azkube-manager", "-n", "azkube-system"]
    assert scene.home.kubectl(*restart).stderr == ""  # Pod security has no warning.


def mends_only_what_differs(scene):
    ca = scene.home.server.folder.joinpath("ca.crt").read_bytes()
    client = {"url": "https://127.0.0.1:1/validate", "caBundle": b64encode(ca).decode()}
    patch = json.dumps([{"op": "replace", "path": "/webhooks/0/clientConfig", "value": client}])
    scene.home.kubectl("patch", "validatingwebhookconfiguration/azkube", "--type=json", "-p", patch)
    scene.home.kubectl("set", "env", "-n", "azkube-system", "deploy/azkube-manager", "MINE=1")

    changes = scene.install("--yes", "--sandbox", "-o", "json").json()["changes"]
    assert changes == [{"action": "update", "id": "ValidatingWebhookConfiguration/azkube"}]
    [hook] = scene.home.get("validatingwebhookconfiguration/azkube")["webhooks"]
    assert hook["clientConfig"].keys() == {"service", "caBundle"}
    pod = scene.home.get("-n", "azkube-system", "deploy/azkube-manager")["spec"]["template"]["spec"]
    assert pod["containers"][0]["image"] == IMAGE


def leaves_the_webhooks_to_a_manager_that_runs_there(scene):
    status = json.dumps({"status": {"replicas": 2, "readyReplicas": 2}})
    manager = ["-n", "azkube-system", "deploy/azkube-manager"]
    scene.home.kubectl("patch", *manager, "--subresource=status", "-p", status)
    aim = ["--kubeconfig", scene.home.kubeconfig]
    said = scene.azkube("manager", "--install", *aim, status=1).stderr
    assert "a manager runs in this cluster" in said


@pytest.mark.long
def test_from_capz_to_azkube(azkube, programs, shared, tmp_path):
    files = ["cluster.x-k8s.io_clusters", "infrastructure.cluster.x-k8s.io_azureclusteridentities"]
    texts = [(shared / "upstream" / "crds" / f"{name}.yaml").read_text() for name in files]
    theirs = [yaml.load(text, yaml.CSafeLoader) for text in texts]
    theirs[1]["metadata"]["labels"] = {"cluster.x-k8s.io/provider": "infrastructure-azure"}
    with own_home(programs, tmp_path / "server", installed=False, collector=False) as home:
        home.create_crds(theirs)
        scene = Scene(home, azkube)
        scene.put(IDENTITY)
        refuses_capz_until_it_has_stopped(scene)
        refuses_a_stored_version_that_it_cannot_read(scene)
        takes_over_crds_only_when_asked(scene)
        keeps_its_mark(scene)
        takes_over_from_cluster_api_too(scene)
        mends_only_what_differs(scene)
        leaves_the_webhooks_to_a_manager_that_runs_there(scene)
