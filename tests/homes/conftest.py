from dataclasses import dataclass

import pytest

from tests.support.azkube import Azkube, running_azkube
from tests.support.home import KubeHome
from tests.support.yamls import dump_all, load_all


@dataclass
class Tenant:
    """A user with rights in one namespace, whose commands all go to the Kubernetes home."""

    azkube: Azkube
    home: KubeHome
    kubeconfig: str

    def __call__(self, *words, **settings):
        return self.azkube(*words, "--kubeconfig", self.kubeconfig, **settings)

    def spawn(self, *words):
        return self.azkube.spawn(*words, "--kubeconfig", self.kubeconfig)

    def manifest(self, workers=1):
        text = self.azkube("generate", "demo", "--node-machine-count", workers).stdout
        objects = load_all(text.replace("namespace: default", f"namespace: {self.home.namespace}"))
        for each in objects:
            each["metadata"]["namespace"] = self.home.namespace
            if each["kind"] == "AzureClusterIdentity":
                each["spec"]["allowedNamespaces"] = {"list": [self.home.namespace]}
        return objects

    def save(self, objects):
        path = self.azkube.folder / "demo.yaml"
        path.write_text(dump_all(objects))
        return path

    def names(self, kinds):
        return self.home.kubectl("get", kinds, "-o", "name").stdout.split()


def grant(home, namespace, rule):
    metadata = {"name": home.namespace, "namespace": namespace}
    common = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": metadata}
    user = {"kind": "ServiceAccount", "name": "tenant", "namespace": home.namespace}
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": home.namespace}
    binding = common | {"kind": "RoleBinding", "subjects": [user], "roleRef": role}
    return [common | {"kind": "Role", "rules": [{"apiGroups": ["*"], **rule}]}, binding]


@pytest.fixture
def tenant(kube_home, tmp_path):
    own = grant(kube_home, kube_home.namespace, {"resources": ["*"], "verbs": ["*"]})
    looks = {"resources": ["configmaps", "leases"], "verbs": ["get", "list"]}
    account = {"apiVersion": "v1", "kind": "ServiceAccount"}
    account["metadata"] = {"name": "tenant", "namespace": kube_home.namespace}
    objects = [account, *own, *grant(kube_home, "azkube-system", looks)]
    KubeHome(kube_home.server).kubectl("create", "--validate=false", "-f", "-", input=objects)
    (config,) = load_all(kube_home.kubeconfig.read_text())
    config["users"][0]["user"] = {
        "token": kube_home.kubectl("create", "token", "tenant").stdout.strip()
    }
    config["contexts"][0]["context"]["namespace"] = kube_home.namespace
    (tmp_path / "tenant").write_text(dump_all([config]))
    with running_azkube(tmp_path / "azkube") as azkube:
        yield Tenant(azkube, kube_home, str(tmp_path / "tenant"))
