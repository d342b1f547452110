"""Each rule for Cluster API's kinds finds its mistake once, and passes what is nearly the same."""

import copy

import pytest

from tests.support.capi_edits import GONE, edited, said, secret

NET = "Cluster spec.clusterNetwork"
PODS, SERVICES = f"{NET}.pods.cidrBlocks", f"{NET}.services.cidrBlocks"
PLANE = "KubeadmControlPlane spec"
KUBEADM = f"{PLANE}.kubeadmConfigSpec"
CLUSTER = f"{KUBEADM}.clusterConfiguration"
MANAGER = f"{CLUSTER}.controllerManager.extraArgs"
PORT = f"{KUBEADM}.initConfiguration.localAPIEndpoint.bindPort"
SURGE = f"{PLANE}.rolloutStrategy.rollingUpdate.maxSurge"
WORKERS = "MachineDeployment spec"
MACHINE = f"{WORKERS}.template.spec"
STEPS = f"{WORKERS}.strategy.rollingUpdate"
NAMING = f"{WORKERS}.machineNamingStrategy.template"
NOTES = "MachineDeployment metadata.annotations"
LOW, HIGH = (
    f"{NOTES}[cluster.x-k8s.io/cluster-api-autoscaler-node-group-{end}-size]"
    for end in ("min", "max")
)
SKIP = f"{NOTES}[machineset.cluster.x-k8s.io/skip-preflight-checks]"
CONFIG = "KubeadmConfigTemplate spec.template.spec"
NODE = f"{CONFIG}.joinConfiguration.nodeRegistration"
KUBELET = f"{NODE}.kubeletExtraArgs"
NAME_IT = "name-this-node /etc/kubeadm.yml"
SOURCE = f"{CONFIG}.files[0].contentFrom.secret"
TOKEN = f"{CONFIG}.joinConfiguration.discovery.bootstrapToken.token"
LABEL = "AzureCluster metadata.labels[cluster.x-k8s.io/cluster-name]"
FILE = {f"{CONFIG}.files[1]": {"path": "/etc/x", "content": "aGk="}}
OLD = {f"{PLANE}.version": "v1.28.9", f"{MACHINE}.version": "v1.28.9"}
TAINT = {f"{MACHINE}.taints": [{"key": "a", "effect": "NoSchedule", "propagation": "Always"}]}
TABLE = f"{KUBEADM}.diskSetup.partitions[0]"

# The rule, the field, a wrong value, a right value, and the other edits that both come with.
PAIRS = [
    ("dangling-reference", f"{MACHINE}.infrastructureRef.name", "harbor-wrk", "harbor-work", {}),
    ("dangling-reference", f"{WORKERS}.clusterName", "harbour", "harbor", {}),
    ("dangling-reference", "AzureCluster spec.identityRef.name", "bilder", "builder", {}),
    ("missing-secret?", f"{SOURCE}.name", "harbor-wrk-azure-json", "harbor-work-azure-json", {}),
    ("missing-secret-key", f"{SOURCE}.key", "worker-azure.json", "azure.json", {}),
    ("foreign-azure-json?", f"{SOURCE}.name", "harbor-cp-azure-json", "harbor-work-azure-json", {}),
    ("wrong-reference-kind", f"{MACHINE}.bootstrap.configRef.kind", "KubeadmConfig", None, {}),
    ("wrong-reference-kind", f"{MACHINE}.infrastructureRef.kind", "AzureMachinTemplate", None, {}),
    ("wrong-reference-kind", "Cluster spec.infrastructureRef.kind", "AzureMachine", None, {}),
    ("wrong-reference-kind", "Cluster spec.controlPlaneRef.apiVersion", "x.io/v1", None, {}),
    ("cluster-name-mismatch", f"{MACHINE}.clusterName", "other", "harbor", {}),
    ("cluster-label-mismatch?", LABEL, "other", "harbor", {}),
    ("cluster-name-argument?", f"{MANAGER}.cluster-name", "other", "harbor", {}),
    ("api-port-mismatch", PORT, 6443, 443, {f"{NET}.apiServerPort": 443}),
    (
        "endpoint-mismatch?",
        "Cluster spec.controlPlaneEndpoint.port",
        443,
        6443,
        {"Cluster spec.controlPlaneEndpoint.host": "api.example.com"},
    ),
    ("name-too-long-for-label", "MachineDeployment metadata.name", "a" * 64, "a" * 63, {}),
    ("incomplete-cluster", "Cluster spec.infrastructureRef", GONE, None, {}),
    ("incomplete-cluster?", "Cluster spec.controlPlaneRef", GONE, None, {}),
    ("invalid-service-domain", f"{NET}.serviceDomain", "cluster_local", "k8s.local", {}),
    ("invalid-cluster-range", f"{PODS}[0]", "192.168.0.0", "192.168.0.1/16", {}),
    ("reserved-cluster-range", f"{PODS}[0]", "169.254.0.0/16", "100.64.0.0/10", {}),
    ("pods-overlap-services", f"{SERVICES}[0]", "192.168.8.0/24", "192.169.8.0/24", {}),
    (
        "pods-overlap-services?",
        f"{PODS}[0]",
        "10.96.0.0/16",
        "10.112.0.0/16",
        {NET + ".services": GONE},
    ),
    ("cluster-range-families", f"{PODS}[1]", "100.64.0.0/16", "fd00::/56", {}),
    ("service-range-size", f"{SERVICES}[0]", "172.0.0.0/11", "172.16.0.0/12", {}),
    ("service-range-size", f"{SERVICES}[0]", "172.20.0.0/29", "172.20.0.0/28", {}),
    ("pod-range-size?", f"{PODS}[0]", "192.168.0.0/22", "192.168.0.0/21", {}),
    ("pod-range-size", f"{PODS}[0]", "192.168.0.0/25", None, {}),
    ("pod-range-size", f"{PODS}[1]", "fd00::/47", "fd00::/48", {}),
    (
        "pod-range-size",
        f"{PODS}[0]",
        "192.168.0.0/29",
        "192.168.0.0/25",
        {f"{MANAGER}.allocate-node-cidrs": "false"},
    ),
    ("invalid-version", f"{PLANE}.version", "v1.34", "1.34.3-rc.1", {}),
    ("unsupported-version", f"{PLANE}.version", "v1.21.3", None, {}),
    ("unsupported-version", f"{MACHINE}.version", GONE, None, {}),
    ("version-skew", f"{MACHINE}.version", "v1.35.0", "v1.34.9", {}),
    ("version-skew", f"{MACHINE}.version", "v1.30.0", "v1.31.0", {SKIP: "KubeadmVersionSkew"}),
    ("kubeadm-join-skew?", f"{MACHINE}.version", "v1.33.0", "v1.34.0", {}),
    ("even-control-plane", f"{PLANE}.replicas", 4, 5, {}),
    ("empty-control-plane", f"{PLANE}.replicas", 0, 1, {}),
    ("control-plane-surge", SURGE, 2, 0, {}),
    ("control-plane-surge", SURGE, 0, "1", {f"{PLANE}.replicas": 1}),
    ("certificate-lifetimes", f"{PLANE}.rolloutBefore.certificatesExpiryDays", 365, 364, {}),
    (
        "certificate-lifetimes",
        f"{CLUSTER}.certificateValidityPeriodDays",
        101,
        100,
        {f"{CLUSTER}.caCertificateValidityPeriodDays": 100},
    ),
    ("invalid-image-tag", f"{CLUSTER}.dns.imageTag", "latest", "v1.12.1_custom.1", {}),
    ("invalid-image-tag", f"{CLUSTER}.etcd.local.imageTag", "3.5+1", "latest", {}),
    ("negative-replicas", f"{WORKERS}.replicas", -1, 0, {}),
    ("no-bootstrap", f"{MACHINE}.bootstrap", {}, None, {}),
    ("no-bootstrap", f"{MACHINE}.bootstrap.dataSecretName", "", None, {MACHINE + ".bootstrap": {}}),
    ("invalid-rollout-bounds", f"{STEPS}.maxSurge", 0, "0%", {}),
    ("invalid-rollout-bounds", f"{STEPS}.maxUnavailable", "1", "25%", {}),
    ("invalid-autoscaler-size", LOW, "4", "0", {HIGH: "3"}),
    ("invalid-autoscaler-size", HIGH, "many", "2", {LOW: "2"}),
    ("invalid-autoscaler-size?", LOW, "1", None, {}),
    ("invalid-autoscaler-size?", f"{WORKERS}.replicas", 9, GONE, {LOW: "3", HIGH: "5"}),
    ("unknown-preflight-check", SKIP, "all", "All, ControlPlaneIsStable", {}),
    ("invalid-template-metadata", f"{WORKERS}.template.metadata.labels.a", "b c", "", {}),
    ("malformed-selector", f"{WORKERS}.selector.matchLabels.group", "a b", "work", {}),
    (
        "malformed-selector",
        f"{WORKERS}.selector.matchExpressions[0].values",
        [],
        ["work"],
        {f"{WORKERS}.selector.matchExpressions": [{"key": "group", "operator": "In"}]},
    ),
    ("selector-mismatch", f"{WORKERS}.template.metadata.labels", {"group": "x"}, None, {}),
    (
        "forbidden-machine-taint",
        f"{MACHINE}.taints[0].key",
        "node.kubernetes.io/unreachable",
        "node.kubernetes.io/out-of-service",
        TAINT,
    ),
    ("invalid-machine-naming", NAMING, "{{ .cluster.name }}", "w-{{ .random }}", {}),
    (
        "invalid-machine-naming",
        NAMING,
        "W_{{ .random }}",
        "{{ trunc 3 .cluster.name }}{{ .random }}",
        {},
    ),
    (
        "invalid-machine-naming",
        NAMING,
        "{{ .set }}{{ .random }}",
        "{{ .machineSet.name }}{{ .random }}",
        {},
    ),
    ("duplicate-file-path", f"{CONFIG}.files[1].path", "/etc/kubernetes/azure.json", "/a", FILE),
    (
        "conflicting-sources",
        f"{CONFIG}.files[1]",
        {
            "path": "/a",
            "content": "a",
            "contentFrom": {"secret": {"name": "harbor-ca", "key": "tls.crt"}},
        },
        {"path": "/a", "contentFrom": {"secret": {"name": "harbor-ca", "key": "tls.crt"}}},
        {},
    ),
    ("unwritable-file?", f"{CONFIG}.files[0].permissions", "rw-r--r--", "644", {}),
    (
        "unwritable-file",
        f"{CONFIG}.files[1].content",
        "#!/bin/sh",
        "aG\nk=\n",
        {**FILE, f"{CONFIG}.files[1].encoding": "base64"},
    ),
    (
        "broken-jinja?",
        f"{CONFIG}.files[1].content",
        "{{ .A }}",
        "{% raw %}{{ .A }}{% endraw %}",
        FILE,
    ),
    (
        "partitions-exceed-disk",
        f"{TABLE}.diskLayout",
        [{"percentage": 60}, {"percentage": 41}],
        [{"percentage": 60}, {"percentage": 40}],
        {},
    ),
    (
        "ignition-mismatch",
        f"{TABLE}.tableType",
        "mbr",
        "gpt",
        {f"{KUBEADM}.format": "ignition", f"{KUBEADM}.preKubeadmCommands": [NAME_IT]},
    ),
    (
        "ignition-mismatch",
        f"{CONFIG}.format",
        "cloud-config",
        "ignition",
        {f"{CONFIG}.ignition.containerLinuxConfig.strict": True, f"{NODE}.name": GONE},
    ),
    ("in-tree-cloud-provider", f"{KUBELET}.cloud-provider", "azure", "external", {}),
    ("no-external-cloud-provider?", KUBELET, GONE, {"provider-id": "azure:///x"}, {}),
    (
        "no-external-cloud-provider",
        KUBELET,
        {"cloud-provider": "aws"},
        {"cloud-provider": "azure"},
        OLD,
    ),
    ("removed-flag?", f"{CLUSTER}.apiServer.extraArgs.cloud-provider", "external", None, {}),
    ("dashed-argument", f"{KUBELET}.--v", "2", None, {}),
    (
        "reserved-node-label",
        f"{KUBELET}.node-labels",
        "a=b,node-role.kubernetes.io/worker=",
        "node.kubernetes.io/pool=a,topology.kubernetes.io/zone=1,x-k8s.io/a=b",
        {},
    ),
    ("worker-joins-control-plane", f"{CONFIG}.joinConfiguration.controlPlane", {}, None, {}),
    ("fixed-node-name?", f"{NODE}.name", "worker", "@@HOSTNAME@@", {}),
    (
        "invalid-node-taint",
        f"{NODE}.taints[0].effect",
        "noSchedule",
        "NoExecute",
        {f"{NODE}.taints": [{"key": "a"}]},
    ),
    ("invalid-bootstrap-token", TOKEN, "abc", "abcdef.0123456789abcdef", {}),
]


@pytest.mark.parametrize(
    ("rule", "field", "wrong", "right", "edits"), PAIRS, ids=[p[0] for p in PAIRS]
)
def test_a_mistake_is_found_once_and_its_valid_neighbour_passes(rule, field, wrong, right, edits):
    def after(value):
        return said(edited({**edits, field: value}))

    assert after(wrong) == [f"{rule} {field}"]
    assert (said(edited()) if right is None else after(right)) == []


def test_external_etcd_allows_an_even_control_plane_but_needs_its_secrets():
    external = {"endpoints": ["https://e"], "caFile": "/a", "certFile": "/b", "keyFile": "/c"}
    edits = {f"{PLANE}.replicas": 2, f"{CLUSTER}.etcd.external": external}
    assert sorted(set(said(edited(edits)))) == [
        f"local-and-external-etcd {CLUSTER}.etcd.local",
        f"missing-etcd-secret? {CLUSTER}.etcd.external",
    ]
    secrets = [secret(f"harbor-{name}") for name in ("etcd", "apiserver-etcd-client")]
    assert said(edited({**edits, f"{CLUSTER}.etcd.local": GONE}, more=secrets)) == []


def test_a_control_plane_waits_equally_long_for_its_first_and_later_machines():
    init, join = (
        f"{KUBEADM}.{name}Configuration.timeouts.controlPlaneComponentHealthCheckSeconds"
        for name in ("init", "join")
    )
    assert said(edited({init: 60, join: 90}, "ok-vm-v1beta2")) == [
        f"unequal-health-timeouts {join}"
    ]
    assert said(edited({init: 60, join: 60}, "ok-vm-v1beta2")) == []


CHART = {
    "apiVersion": "addons.cluster.x-k8s.io/v1alpha1",
    "kind": "HelmChartProxy",
    "metadata": {"name": "cni", "namespace": "platform"},
    "spec": {
        "clusterSelector": {},
        "repoURL": "oci://r.test/c",
        "chartName": "c",
        "releaseName": "c",
    },
}


@pytest.mark.parametrize(
    ("rule", "field", "wrong", "right"),
    [
        ("invalid-helm-chart", "repoURL", "r.test/charts", "https://r.test"),
        ("invalid-helm-chart", "releaseName", "a" * 54, ""),
        ("invalid-helm-chart", "namespace", "Kube", "kube"),
        ("invalid-helm-values", "valuesTemplate", "a: [", "a: {{ .Cluster.metadata.name }}"),
        ("invalid-helm-values", "valuesTemplate", "a=b", "# none\n"),
    ],
)
def test_a_chart_that_helm_would_refuse_is_found(rule, field, wrong, right):
    place = f"HelmChartProxy spec.{field}"
    assert said(edited({place: wrong}, more=[CHART])) == [f"{rule} {place}"]
    assert said(edited({place: right}, more=[CHART])) == []


def test_two_charts_may_not_make_one_release():
    both = [CHART, {**copy.deepcopy(CHART), "metadata": {"name": "other", "namespace": "platform"}}]
    place = "HelmChartProxy spec.releaseName"
    assert said(edited(more=both)) == [f"duplicate-helm-release? {place}"]
    assert said(edited({place: "d"}, more=both)) == []
