"""Which add-ons a new cluster is given, and with which values."""

import base64

import pytest
import yaml

from azkube.api.cluster import Cluster
from azkube.api.control_plane import KubeadmControlPlane
from azkube.api.errors import UserError
from azkube.core.default_addons import default_addons

BOTH = ["cloud-provider-azure", "tigera-operator"]
DAEMON_SET = "kind: DaemonSet\nmetadata: {name: %s}\n"
DISKS = "azuredisk-csi-driver"
OURS = {"matchLabels": {"cni": "calico"}}


def addons(*others, pods=("192.168.0.0/16",), services=(), version="v1.34.1", kubeadm=None):
    ranges = {"pods": pods, "services": services}
    network = {name: {"cidrBlocks": list(cidrs)} for name, cidrs in ranges.items() if cidrs}
    metadata = {"name": "demo", "labels": {"cni": "calico"}}
    cluster = Cluster.from_json({"metadata": metadata, "spec": {"clusterNetwork": network}})
    machines = {"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "Template", "name": "cp"}
    spec = {
        "version": version,
        "machineTemplate": {"spec": {"infrastructureRef": machines}},
        "kubeadmConfigSpec": kubeadm or {},
    }
    plane = KubeadmControlPlane.from_json({"metadata": {"name": "cp"}, "spec": spec})
    return default_addons(cluster, plane, others)


def charts(result):
    return [proxy.spec.chart_name for proxy in result.proxies]


def values(result):
    return [yaml.safe_load(proxy.spec.values_template) for proxy in result.proxies]


def thing(kind, name="x", namespace="default", **fields):
    return {"kind": kind, "metadata": {"name": name, "namespace": namespace}, **fields}


def chart(name, selector=OURS, **meta):
    return thing("HelmChartProxy", spec={"chartName": name, "clusterSelector": selector}, **meta)


def resource_set(text, selector=OURS, kind="ConfigMap"):
    spec = {"clusterSelector": selector, "resources": [{"kind": kind, "name": "x"}]}
    data = base64.b64encode(text.encode()).decode() if kind == "Secret" else text
    return [thing("ClusterResourceSet", spec=spec), thing(kind, data={"all.yaml": data})]


def workers(cluster, command):
    machine = {"bootstrap": {"configRef": {"kind": "KubeadmConfigTemplate", "name": "x"}}}
    config = {"template": {"spec": {"postKubeadmCommands": [command]}}}
    group = {"clusterName": cluster, "template": {"spec": machine}}
    return [thing("MachineDeployment", spec=group), thing("KubeadmConfigTemplate", spec=config)]


def test_the_values_follow_the_cluster():
    kubeadm = {"controllerManager": {"extraArgs": [{"name": "cluster-name", "value": "007"}]}}
    result = addons(
        pods=["10.244.0.0/16"], services=["10.9.0.0/16"], kubeadm={"clusterConfiguration": kubeadm}
    )
    cloud, calico, _ = values(result)
    assert cloud["infra"] == {"clusterName": "007"}
    assert cloud["cloudControllerManager"]["clusterCIDR"] == "10.244.0.0/16"
    (pool,) = calico["installation"]["calicoNetwork"]["ipPools"]
    assert (pool["cidr"], pool["encapsulation"]) == ("10.244.0.0/16", "VXLAN")
    assert calico["installation"]["serviceCIDRs"] == ["10.9.0.0/16"]
    for proxy in result.proxies:
        assert proxy.spec.cluster_selector.match_labels == {"cluster.x-k8s.io/cluster-name": "demo"}
        assert "azkube.io/default-addon" in proxy.metadata.labels


def test_with_ipv6_pods_are_routed_and_not_encapsulated():
    installation = values(addons(pods=["10.244.0.0/16", "2001:db8::/58"]))[1]["installation"]
    pools = installation["calicoNetwork"]["ipPools"]
    assert [(p["blockSize"], p["encapsulation"]) for p in pools] == [(26, "None"), (122, "None")]
    assert installation["cni"]["ipam"]["type"] == "HostLocal"


@pytest.mark.parametrize("minor", range(30, 36))
def test_the_cloud_providers_images_are_of_the_clusters_minor(minor):
    cloud = values(addons(version=f"v1.{minor}.2"))[0]
    for part in ("cloudControllerManager", "cloudNodeManager"):
        assert cloud[part]["imageTag"].startswith(f"v1.{minor}.")


def test_a_newer_kubernetes_gets_the_last_row_and_an_older_one_an_error():
    newer = addons(version="v1.37.0")
    assert newer.proxies == addons(version="v1.35.0").proxies
    assert "newer than" in newer.notes[0]
    with pytest.raises(UserError, match=r"no add-ons for Kubernetes 1\.29"):
        addons(version="v1.29.0")


def test_what_was_generated_is_not_added_again():
    assert addons(*addons().proxies).proxies == []


@pytest.mark.parametrize(
    "others",
    [
        [chart("cilium")],
        [chart("tigera-operator", selector={})],
        resource_set(DAEMON_SET % "kube-flannel-ds"),
        resource_set(DAEMON_SET % "antrea-agent", kind="Secret"),
        resource_set(DAEMON_SET % "own" + "spec: {volumes: [{hostPath: {path: /etc/cni/net.d}}]}"),
        workers("demo", "cilium install"),
        [thing("Template", "cp", spec={"networkInterfaces": [{"privateIPConfigs": 110}]})],
    ],
)
def test_calico_is_never_put_over_another_cni(others):
    result = addons(*others)
    assert charts(result) == ["cloud-provider-azure", DISKS]
    assert len(result.notes) == 1


@pytest.mark.parametrize(
    "kubeadm",
    [
        {
            "postKubeadmCommands": [
                "kubectl --kubeconfig a \\\n apply -f https://x.test/calico.yaml"
            ]
        },
        {"files": [{"path": "/run.sh", "content": "helm upgrade -i cni cilium/cilium"}]},
        {"files": [{"path": "/net.yaml", "content": DAEMON_SET % "weave-net"}]},
        {"files": [{"path": "/etc/cni/net.d/10-bridge.conflist", "content": "{}"}]},
    ],
)
def test_a_cni_that_a_machine_installs_at_boot_counts(kubeadm):
    result = addons(kubeadm=kubeadm)
    assert charts(result) == ["cloud-provider-azure", DISKS]
    assert result.notes == ["The CNI comes from KubeadmControlPlane/cp."]


@pytest.mark.parametrize(
    "others",
    [[chart("cloud-provider-azure")], resource_set(DAEMON_SET % "cloud-controller-manager")],
)
def test_a_cloud_provider_in_the_manifest_counts(others):
    assert charts(addons(*others)) == ["tigera-operator", DISKS]


@pytest.mark.parametrize(
    "others",
    [
        [],
        [chart("cilium", selector={"matchLabels": {"cni": "cilium"}})],
        [chart("cilium", namespace="elsewhere")],
        resource_set(DAEMON_SET % "cilium", selector={}),
        resource_set("kind: CiliumNetworkPolicy\nmetadata: {name: cilium-for-a-Deployment}"),
        resource_set(DAEMON_SET % "multus" + "spec: {path: /etc/cni/net.d}"),
        workers("another", "cilium install"),
        workers("demo", "ethtool -K vxlan.calico tx off"),
        [thing("ClusterResourceSet", spec=3), {"kind": "Odd", "metadata": None}],
    ],
)
def test_a_label_or_a_mention_installs_nothing_by_itself(others):
    assert charts(addons(*others)) == [*BOTH, DISKS]


def test_without_a_pod_range_only_calico_is_an_error():
    with pytest.raises(UserError) as raised:
        addons(pods=[])
    assert raised.value.field == "Cluster/demo spec.clusterNetwork.pods.cidrBlocks"
    manager = values(addons(chart("cilium"), pods=[]))[0]["cloudControllerManager"]
    assert (manager["allocateNodeCidrs"], manager["configureCloudRoutes"]) == ("false", "false")


def test_the_add_ons_can_run_on_a_first_node_whatever_its_taints():
    own = {"key": "example.com/dedicated", "effect": "NoSchedule"}
    kubeadm = {"initConfiguration": {"nodeRegistration": {"taints": [own]}}}
    provider, calico, disks = values(addons(kubeadm=kubeadm))
    typha = calico["installation"]["typhaDeployment"]["spec"]["template"]["spec"]
    for pod in (provider["cloudControllerManager"], calico, typha, disks["controller"]):
        keys = {each.get("key") for each in pod["tolerations"] if each["effect"] == "NoSchedule"}
        assert keys >= {
            own["key"],
            "node.kubernetes.io/not-ready",
            "node.cloudprovider.kubernetes.io/uninitialized",
        }
        assert not keys & {None, "node.kubernetes.io/unschedulable"}
