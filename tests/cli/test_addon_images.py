"""Add-ons are checked before Azure is written to, and `describe` tells why one does not run."""

import json
from types import SimpleNamespace

import pytest

from azkube.core.addon_versions import VERSIONS
from tests.support.registry import registry, workload
from tests.support.scenarios import kubectl, wait_until

__all__ = ["registry"]

SMALL = ("demo", "-k", "v1.34.3", "--node-machine-count", "1")
APP = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  template:
    spec:
      containers:
      - image: {{ required "give an image" .Values.image }}
"""


@pytest.fixture
def with_helm(azkube, programs, registry):
    (azkube.folder / "bin").mkdir(exist_ok=True)
    (azkube.folder / "bin/helm").symlink_to(programs.helm)
    azkube.env |= registry.env
    return azkube


def proxy(name, registry, chart="app", version="1.0.0", values=""):
    spec = {"repoURL": registry.repository, "chartName": chart, "version": version}
    return {
        "apiVersion": "addons.cluster.x-k8s.io/v1alpha1",
        "kind": "HelmChartProxy",
        "metadata": {"name": name},
        "spec": spec | {"clusterSelector": {}, "valuesTemplate": values},
    }


def test_a_missing_image_tag_stops_create_with_nothing_written(with_helm, registry):
    generated = with_helm("generate", *SMALL).stdout
    env = registry.push_stand_ins(generated, {"tigera-operator": "v1.36.0"})
    registry.push_image("addons/tigera-operator", "v1.34.5", "v1.36.2")

    told = with_helm("create", *SMALL, "--yes", env=env, status=1).stderr

    assert "(default add-on): error[addon-image-not-found] HelmChartProxy/demo-calico" in told
    assert "chart tigera-operator v3." in told
    assert f"{registry.host}/addons/tigera-operator:v1.36.0" in told
    assert "the nearest are v1.36.2, v1.34.5, v1.0.0" in told
    assert told.count("error[") == 1
    assert with_helm.writes() == []
    assert with_helm.items("all") == []


def test_check_tells_each_fault_and_only_warns_of_what_it_cannot_know(
    with_helm, registry, manifest
):
    host = registry.host
    registry.push_image("app", "v1.34.3", "1.1")
    registry.push_image("calico/node", "v3.31.7")
    registry.push_chart("app", "1.0.0", APP)
    registry.push_chart("old", "1.0.0", APP, kubeVersion="<1.34.0")
    by_version = f"{host}/app:{{{{ .Capabilities.KubeVersion.Version }}}}"
    registry.push_chart("aware", "1.0.0", [workload("Job", "a", by_version)])
    installation = {"apiVersion": "operator.tigera.io/v1", "kind": "Installation"}
    installation |= {"metadata": {"name": "default"}, "spec": {"registry": host}}
    installation["spec"]["flexVolumePath"] = "None"
    registry.push_chart("operator", "3.31.7", [installation])
    mirror = {
        "path": "/etc/containerd/certs.d/hub.test/hosts.toml",
        "content": f'server = "{registry.url}"',
    }
    manifest.find("KubeadmControlPlane")["spec"]["kubeadmConfigSpec"]["files"].append(mirror)
    manifest.find("Cluster")["metadata"].setdefault("labels", {})["set"] = "yes"
    held = json.dumps(workload("DaemonSet", "agent", f"{host}/agent:1"))
    selector = {"matchLabels": {"set": "yes"}}
    manifest.objects += [
        proxy("fine", registry, values=f"image: {host}/app:{{{{ .ControlPlane.spec.version }}}}"),
        proxy("aware", registry, "aware"),
        proxy("elsewhere", registry, values="image: far.test/app:1"),
        proxy("mirrored", registry, values="image: quay.test/app:1.0"),
        proxy("blank", registry, values=f"image: {host}/app:2\nnote: {{{{ .Cluster.status.a }}}}"),
        proxy("later", registry, values=f"image: {host}/app:2{{{{ .Cluster.status.a }}}}"),
        proxy("on-nodes", registry, values="image: hub.test/app:1.0"),
        proxy("no-version", registry, version="1.0.1"),
        proxy("no-chart", registry, "nothing"),
        proxy("too-new", registry, "old", values="image: a"),
        proxy("no-value", registry),
        proxy("operator", registry, "operator", version=""),
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "s"}, "data": {"a": held}},
        {
            "apiVersion": "addons.cluster.x-k8s.io/v1beta2",
            "kind": "ClusterResourceSet",
            "metadata": {"name": "set"},
            "spec": {
                "clusterSelector": selector,
                "resources": [{"kind": "ConfigMap", "name": "s"}],
            },
        },
    ]

    def check():
        env = {"AZKUBE_REGISTRY_MIRRORS": f"quay.test={registry.url}"}
        done = with_helm("check", "-f", "-", "-o", "json", input=manifest.text, env=env, status=1)
        return [f for f in done.json()["findings"] if f["rule"].startswith(("addon-", "chart-"))]

    found = check()
    assert {(f["name"], f["rule"], f["severity"]) for f in found} == {
        ("mirrored", "addon-image-not-found", "error"),
        ("blank", "addon-image-not-found", "error"),
        ("later", "addon-image-not-found", "warning"),
        ("on-nodes", "addon-image-not-found", "error"),
        ("operator", "addon-image-not-found", "error"),
        ("set", "addon-image-not-found", "error"),
        ("no-version", "chart-not-found", "error"),
        ("no-chart", "chart-not-found", "error"),
        ("too-new", "chart-does-not-render", "error"),
        ("no-value", "chart-does-not-render", "warning"),
    }
    said = {f["name"]: f"{f['message']} {f['fix']}" for f in found}
    assert "the nearest versions are 1.0.0" in said["no-version"]
    assert "the nearest are 1.1" in said["mirrored"]
    assert "give an image" in said["no-value"]
    assert sum(f["name"] == "operator" for f in found) == 3  # calico/node is there.

    (with_helm.folder / "bin/helm").unlink()
    assert sorted(f["rule"] for f in check()) == ["addon-image-not-found", "addon-not-checked"]


@pytest.mark.thorough
def test_only_a_chart_that_is_new_or_changes_is_looked_up(built, with_helm, registry):
    registry.push_chart("app", "1.0.0", APP)

    def apply(tag, *flags, status=0):
        text = json.dumps(proxy("app", registry, values=f"image: {registry.host}/gone:{tag}"))
        return built("apply", "-f", "-", "--yes", *flags, input=text, status=status).stderr

    apply(1, "--ignore", "addon-image-not-found")
    assert "addon-image-not-found" not in apply(1)
    assert "has no repository gone" in apply(2, status=1)
    text = json.dumps(proxy("app", registry, values=f"image: {registry.host}/gone:2"))
    assert "has no repository gone" in built("plan", "-f", "-", input=text, status=1).stderr

    by_values = f"{registry.host}/gone:{{{{ .Values.cloudControllerManager.imageTag }}}}"
    moved = VERSIONS[1, 35]
    pods = [workload("Deployment", "manager", by_values)]
    registry.push_chart("cloud-provider-azure", moved.cloud_provider_chart, pods)
    writes, env = built.writes(), {"AZKUBE_CHART_REPOSITORY": registry.repository}
    told = built("upgrade", "demo", "--to", "1.35", "--yes", env=env, status=1).stderr
    assert f"runs {registry.host}/gone:{moved.cloud_provider_image}" in told
    assert built.writes() == writes


def test_describe_and_a_waiting_apply_tell_what_the_nodes_wait_for(azkube, programs, manifest):
    manifest.find("MachineDeployment")["spec"]["replicas"] = 0
    arguments = ("apply", "-f", "-", "--yes", "--no-addons")
    azkube(*arguments, input=manifest.text, status=None)

    def create(*objects):
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        kubectl(azkube, programs, "create", "--validate=false", "-f", "-", input=listed)

    def pod(name, namespace):
        spec = {"containers": [{"name": "c", "image": "r.test/c:9"}], "hostNetwork": True}
        spec["tolerations"] = [{"operator": "Exists"}]
        metadata = {"name": name, "namespace": namespace}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}

    create(pod("cni-1", "kube-system"), pod("cni-2", "kube-system"), pod("shop", "default"))
    waiting = {"reason": "ImagePullBackOff", "message": "manifest unknown\x1b[2J"}
    patch = json.dumps(
        {"status": {"containerStatuses": [{"name": "c", "state": {"waiting": waiting}}]}}
    )
    for name, namespace in (
        ("cni-1", "kube-system"),
        ("cni-2", "kube-system"),
        ("shop", "default"),
    ):
        flags = ("-n", namespace, "--subresource=status", "--type=merge", "-p", patch)
        kubectl(azkube, programs, "patch", "pod", name, *flags)

    text = azkube("describe", "demo").stdout
    trouble = "ImagePullBackOff in pod kube-system/cni-1 and 1 more, image r.test/c:9: manifest unk"
    assert trouble in text
    assert "waits for a cloud provider, and nothing in the manifest installs one" in text
    assert "waits for a CNI, and nothing in the manifest installs one" in text
    assert "shop" not in text
    assert "\x1b" not in text

    # These pass for the two add-ons, so `apply` waits, but they make no Node Ready.
    far = SimpleNamespace(repository="https://far.test")
    manifest.objects += [
        proxy(name, far, name) for name in ("my-cloud-provider-azure", "my-cilium")
    ]
    process, last = azkube.spawn(*arguments, input=manifest.text), "waits for the CNI, which comes"
    try:
        wait_until(lambda: last in "".join(process.output()) or process.poll() is not None)
    finally:
        process.terminate()
        _, told = process.communicate()
    assert trouble in told
    assert f"{last} from HelmChartProxy/my-cilium" in told
