"""What a kubelet tells the API when it starts: its Node, and its static pods."""

from azkube.sandbox.guest.attachment import Attachment
from azkube.sandbox.guest.cloud import Json
from azkube.sandbox.guest.cluster import Cluster
from azkube.sandbox.guest.instance import BootError, Instance
from azkube.sandbox.guest.kube import kinds
from azkube.sandbox.guest.kube.admission import is_label_value, is_subdomain
from azkube.sandbox.guest.kube.values import owner_reference, set_condition
from azkube.sandbox.guest.kubeadm_config import extra_args, kubelet_args, minor
from azkube.sandbox.guest.seed import image_repository
from azkube.sandbox.nested import dig

UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized"

_CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
_COMPONENTS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
# The labels under Kubernetes' own domains that a kubelet may give itself.
_OWN_DOMAINS = ("kubelet.kubernetes.io", "node.kubernetes.io", "topology.kubernetes.io")
_OWN_LABELS = ("kubernetes.io/hostname", "kubernetes.io/os", "kubernetes.io/arch")


def describe_node(
    instance: Instance, configuration: Json, cluster_version: str, *, control_plane: bool
) -> Json:
    """The Node that an Init- or JoinConfiguration makes of this machine."""
    registration = configuration.get("nodeRegistration") or {}
    args = kubelet_args(configuration)
    # kubeadm lowers the case, which matters for the host names of a scale set.
    written = str(registration.get("name") or instance.hostname)
    name = written.lower()
    if not is_subdomain(name):
        raise BootError(
            f'error: nodeRegistration.name: Invalid value: "{written}": '
            "must be a lowercase RFC 1123 subdomain"
        )
    if instance.os == "windows":
        if control_plane:
            raise BootError("[preflight] a control plane cannot run on Windows")
        if not str(registration.get("criSocket") or "npipe:").startswith("npipe:"):
            raise BootError("[preflight] container runtime is not running: criSocket is no npipe")
    version = instance.image_version or cluster_version
    if minor(version) > minor(cluster_version):
        raise BootError(
            f"[preflight] the kubelet version, {version}, is higher than "
            f"the control plane version, {cluster_version}"
        )
    labels = {
        "kubernetes.io/hostname": name[:63],
        "kubernetes.io/os": instance.os,
        "kubernetes.io/arch": "amd64",
        **_labels(args.get("node-labels", "")),
    }
    taints = registration.get("taints")
    if control_plane:
        labels |= {
            _CONTROL_PLANE: "",
            "node.kubernetes.io/exclude-from-external-load-balancers": "",
        }
        if taints is None:
            taints = [{"key": _CONTROL_PLANE, "effect": "NoSchedule"}]
    spec: Json = {"taints": [*(taints or []), *_taints(args.get("register-with-taints", ""))]}
    if not all(taint.get("key") and taint.get("effect") for taint in spec["taints"]):
        raise BootError("error: nodeRegistration.taints: each taint needs a key and an effect")
    if args.get("cloud-provider") == "external":
        spec["taints"].append({"key": UNINITIALIZED, "value": "true", "effect": "NoSchedule"})
    if "provider-id" in args:
        spec["providerID"] = args["provider-id"]
    info = {
        "architecture": "amd64",
        "operatingSystem": instance.os,
        "kubeletVersion": version,
        "osImage": "azkube sandbox",
        "containerRuntimeVersion": "containerd://sandbox",
        "kernelVersion": "sandbox",
        **dict.fromkeys(("bootID", "kubeProxyVersion", "machineID", "systemUUID"), ""),
    }
    return {
        "metadata": {"name": name, "labels": labels},
        "spec": spec,
        "status": {"nodeInfo": info},
    }


def _labels(text: str) -> dict[str, str]:
    labels = dict(pair.strip().partition("=")[::2] for pair in text.split(",") if pair.strip())
    for key, value in labels.items():
        domain = "." + key.rpartition("/")[0]
        reserved = domain.endswith((".kubernetes.io", ".k8s.io")) and key not in _OWN_LABELS
        if (reserved and not domain.endswith(_OWN_DOMAINS)) or not is_label_value(value):
            raise BootError(f"kubelet: failed to validate flags: --node-labels may not set {key}")
    return labels


def _taints(text: str) -> list[Json]:
    taints = []
    for each in filter(None, text.split(",")):
        pair, _, effect = each.partition(":")
        key, _, value = pair.partition("=")
        taints.append({"key": key, "effect": effect} | ({"value": value} if value else {}))
    return taints


def register(cluster: Cluster, instance: Instance) -> None:
    """Create the machine's Node, unless it is there."""
    if cluster.store.find(kinds.NODE, instance.node_name):
        return
    attachment = Attachment(cluster.cloud, instance)
    addresses = [
        {"type": "InternalIP", "address": attachment.address},
        *({"type": "InternalIP", "address": each} for each in attachment.ipv6_addresses),
        {"type": "Hostname", "address": instance.node_name},
    ]
    node = {**instance.node, "status": {**instance.node["status"], "addresses": addresses}}
    set_condition(node, "Ready", "False", "KubeletNotReady", "the kubelet is starting")
    cluster.store.create(kinds.NODE, node)


def static_pod_images(cluster: Cluster, configuration: Json) -> dict[str, str]:
    tags = dict.fromkeys(_COMPONENTS, configuration["kubernetesVersion"].replace("+", "_"))
    if cluster.has_own_etcd:
        tags["etcd"] = dig(configuration, "etcd", "local", "imageTag") or "sandbox"
    return {name: f"{image_repository(configuration)}/{name}:{tag}" for name, tag in tags.items()}


def static_pod_flags(configuration: Json) -> dict[str, list[str]]:
    sections = [configuration.get(each) for each in ("apiServer", "controllerManager", "scheduler")]
    sections.append(dig(configuration, "etcd", "local"))
    return {
        name: [f"--{k}={v}" for k, v in extra_args(configuration, section or {}).items()]
        for name, section in zip((*_COMPONENTS, "etcd"), sections, strict=True)
    }


def mirror_static_pods(cluster: Cluster, instance: Instance) -> None:
    store = cluster.store
    node = store.get(kinds.NODE, instance.node_name)
    for component, image in instance.static_pod_images.items():
        name = f"{component}-{instance.node_name}"
        if store.find(kinds.POD, name, "kube-system"):
            continue
        metadata = {
            "name": name,
            "namespace": "kube-system",
            "labels": {"component": component, "tier": "control-plane"},
            "annotations": {"kubernetes.io/config.mirror": node["metadata"]["uid"]},
            "ownerReferences": [owner_reference(node)],
        }
        command = [component, *instance.static_pod_flags.get(component, [])]
        spec = {
            "nodeName": instance.node_name,
            "hostNetwork": True,
            "containers": [{"name": component, "image": image, "command": command}],
        }
        store.create(kinds.POD, {"metadata": metadata, "spec": spec})
