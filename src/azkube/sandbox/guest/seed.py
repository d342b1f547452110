"""The objects that a cluster holds when `kubeadm init` has finished."""

import base64
import ipaddress

import yaml

from azkube.sandbox.guest.cloud import Json
from azkube.sandbox.guest.kube import kinds
from azkube.sandbox.guest.kube.kinds import Kind
from azkube.sandbox.guest.kube.store import Store
from azkube.sandbox.guest.kubeadm_config import minor
from azkube.sandbox.nested import dig

NODE_TOKEN_GROUP = "system:bootstrappers:kubeadm:default-node-token"

_SYSTEM = "kube-system"
_RBAC = "rbac.authorization.k8s.io"
# The CoreDNS that kubeadm installs, by Kubernetes minor. Others get the nearest.
_COREDNS = {32: "v1.11.3", 33: "v1.12.0", 34: "v1.12.1", 35: "v1.13.1"}
_COREFILE = """\
.:53 {
    errors
    health
    ready
    kubernetes %s in-addr.arpa ip6.arpa
    forward . /etc/resolv.conf
    cache 30
}
"""


def image_repository(configuration: Json) -> str:
    return configuration.get("imageRepository") or "registry.k8s.io"


def service_address(configuration: Json, index: int) -> str:
    subnets = dig(configuration, "networking", "serviceSubnet") or "10.96.0.0/12"
    return str(ipaddress.ip_network(subnets.split(",")[0], strict=False)[index])


def seed(store: Store, configuration: Json, authority: str, skipped_phases: list[str]) -> None:
    for name in ("default", _SYSTEM, "kube-public", "kube-node-lease"):
        _add(store, kinds.NAMESPACE, name)
    _add_access(store)
    _add_configuration(store, configuration, authority)
    api = {"clusterIP": service_address(configuration, 1), "ports": [{"port": 443}]}
    _add(store, kinds.SERVICE, "kubernetes", "default", spec=api)
    if not {"addon", "addon/kube-proxy"} & set(skipped_phases):
        _add_kube_proxy(store, configuration)
    if not {"addon", "addon/coredns"} & set(skipped_phases):
        _add_coredns(store, configuration)


def _add(store: Store, kind: Kind, name: str, namespace: str = "", **fields: object) -> None:
    metadata = {"name": name, "namespace": namespace} if namespace else {"name": name}
    store.create(kind, {"metadata": metadata, **fields})


def _bind(
    store: Store, name: str, role: str, subject: tuple[str, str], namespace: str = ""
) -> None:
    _add(
        store,
        kinds.ROLE_BINDING if namespace else kinds.CLUSTER_ROLE_BINDING,
        name,
        namespace,
        roleRef={"apiGroup": _RBAC, "kind": "Role" if namespace else "ClusterRole", "name": role},
        subjects=[{"apiGroup": _RBAC, "kind": subject[0], "name": subject[1]}],
    )


def _add_access(store: Store) -> None:
    joiners = ("Group", NODE_TOKEN_GROUP)
    everything = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}
    _add(store, kinds.CLUSTER_ROLE, "cluster-admin", rules=[everything])
    _bind(store, "cluster-admin", "cluster-admin", ("Group", "system:masters"))
    _bind(store, "kubeadm:cluster-admins", "cluster-admin", ("Group", "kubeadm:cluster-admins"))
    get_nodes = {"apiGroups": [""], "resources": ["nodes"], "verbs": ["get"]}
    _add(store, kinds.CLUSTER_ROLE, "kubeadm:get-nodes", rules=[get_nodes])
    _bind(store, "kubeadm:get-nodes", "kubeadm:get-nodes", joiners)
    _bind(store, "kubeadm:kubelet-bootstrap", "system:node-bootstrapper", joiners)
    approver = "system:certificates.k8s.io:certificatesigningrequests:nodeclient"
    _bind(store, "kubeadm:node-autoapprove-bootstrap", approver, joiners)
    anyone = ("User", "system:anonymous")
    for role, namespace, config_map, reader in (
        ("kubeadm:nodes-kubeadm-config", _SYSTEM, "kubeadm-config", joiners),
        ("kubeadm:kubelet-config", _SYSTEM, "kubelet-config", joiners),
        ("kubeadm:bootstrap-signer-clusterinfo", "kube-public", "cluster-info", anyone),
    ):
        rule = {**get_nodes, "resources": ["configmaps"], "resourceNames": [config_map]}
        _add(store, kinds.ROLE, role, namespace, rules=[rule])
        _bind(store, role, role, reader, namespace)


def _add_configuration(store: Store, configuration: Json, authority: str) -> None:
    kubelet = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "cgroupDriver": "systemd",
        "clusterDNS": [service_address(configuration, 10)],
    }
    cluster = {
        "server": f"https://{configuration['controlPlaneEndpoint']}",
        "certificate-authority-data": base64.b64encode(authority.encode()).decode(),
    }
    info = {"apiVersion": "v1", "kind": "Config", "clusters": [{"name": "", "cluster": cluster}]}
    for name, namespace, key, document in (
        ("kubeadm-config", _SYSTEM, "ClusterConfiguration", configuration),
        ("kubelet-config", _SYSTEM, "kubelet", kubelet),
        ("cluster-info", "kube-public", "kubeconfig", info),
    ):
        _add(store, kinds.CONFIG_MAP, name, namespace, data={key: yaml.safe_dump(document)})


def _pods(app: str, container: str, image: str, **spec: object) -> Json:
    labels = {"k8s-app": app}
    containers = [{"name": container, "image": image}]
    pod = {"containers": containers, "nodeSelector": {"kubernetes.io/os": "linux"}, **spec}
    return {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }


def _add_kube_proxy(store: Store, configuration: Json) -> None:
    settings = {
        "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
        "kind": "KubeProxyConfiguration",
        "clusterCIDR": dig(configuration, "networking", "podSubnet") or "",
    }
    data = {"config.conf": yaml.safe_dump(settings)}
    _add(store, kinds.CONFIG_MAP, "kube-proxy", _SYSTEM, data=data)
    tag = configuration["kubernetesVersion"].replace("+", "_")
    image = f"{image_repository(configuration)}/kube-proxy:{tag}"
    anywhere = [{"operator": "Exists"}]
    spec = _pods("kube-proxy", "kube-proxy", image, hostNetwork=True, tolerations=anywhere)
    _add(store, kinds.DAEMON_SET, "kube-proxy", _SYSTEM, spec=spec)


def _add_coredns(store: Store, configuration: Json) -> None:
    domain = dig(configuration, "networking", "dnsDomain") or "cluster.local"
    _add(store, kinds.CONFIG_MAP, "coredns", _SYSTEM, data={"Corefile": _COREFILE % domain})
    nearest = min(_COREDNS, key=lambda each: abs(each - minor(configuration["kubernetesVersion"])))
    tag = dig(configuration, "dns", "imageTag") or _COREDNS[nearest]
    repository = dig(configuration, "dns", "imageRepository") or configuration.get(
        "imageRepository"
    )
    image = f"{repository or 'registry.k8s.io/coredns'}/coredns:{tag}"
    tolerations = [{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}]
    spec = {"replicas": 2, **_pods("kube-dns", "coredns", image, tolerations=tolerations)}
    _add(store, kinds.DEPLOYMENT, "coredns", _SYSTEM, spec=spec)
    service = {
        "clusterIP": service_address(configuration, 10),
        "ports": [{"name": "dns", "port": 53, "protocol": "UDP"}],
        "selector": {"k8s-app": "kube-dns"},
    }
    _add(store, kinds.SERVICE, "kube-dns", _SYSTEM, spec=service)
