"""The Helm values of each default add-on, from what the manifest says about its cluster."""

import ipaddress

from azkube.api.base import Json
from azkube.api.cluster import Cluster
from azkube.api.control_plane import KubeadmControlPlane
from azkube.api.errors import UserError
from azkube.api.paths import dig
from azkube.core.addon_detection import Brought
from azkube.core.bootstrap import jinja_yaml

_KUBEADM_SERVICE_CIDR = "10.96.0.0/12"
_FIRST_NODE_TAINTS = (
    "node-role.kubernetes.io/control-plane",
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/network-unavailable",
    "node.cloudprovider.kubernetes.io/uninitialized",
)
# Calico on Windows cannot use the API's Service, and the real address is known only later.
_API_ENDPOINT = """\
{{- with .Cluster.spec.controlPlaneEndpoint }}{{ if and .host .port }}
kubernetesServiceEndpoint:
  host: "{{ .host }}"
  port: "{{ .port }}"
{{- end }}{{ end }}
"""


def cloud_provider(
    cluster: Cluster, control_plane: KubeadmControlPlane, brought: Brought, image: str
) -> str:
    # It names the cluster's load balancer after this, so it must agree with the control plane.
    manager = control_plane.spec.kubeadm_config_spec.cluster_configuration.controller_manager
    names = [argument.value for argument in manager.extra_args if argument.name == "cluster-name"]
    settings: Json = {"imageTag": image, "tolerations": _tolerations(control_plane)}
    if cluster.spec.cluster_network.pod_cidrs and not brought.azure_cni():
        settings["clusterCIDR"] = ",".join(cluster.spec.cluster_network.pod_cidrs)
    else:
        settings |= {"allocateNodeCidrs": "false", "configureCloudRoutes": "false"}
    if brought.has_flatcar(on_control_plane=True):
        settings["caCertDir"] = "/usr/share/ca-certificates"  # Its /etc/ssl holds only links.
    return _template(
        {
            "infra": {"clusterName": names[-1] if names else cluster.name},
            "cloudControllerManager": settings,
            "cloudNodeManager": {"imageTag": image},
        }
    )


def calico(cluster: Cluster, control_plane: KubeadmControlPlane, brought: Brought) -> str:
    ranges = _pod_ranges(cluster, "Calico")
    tolerations = [{"operator": "Exists", "effect": "NoExecute"}, *_tolerations(control_plane)]
    # Azure drops IP-in-IP, so IPv4 goes by VXLAN. With IPv6, pods go by the cloud provider's
    # routes instead, which lead to each Node's own range.
    routed = any(each.version == 6 for each in ranges)
    pools = [
        {
            "cidr": str(each),
            "blockSize": max(each.prefixlen, each.max_prefixlen - 6),
            "encapsulation": "None" if routed else "VXLAN",
            "natOutgoing": "Enabled",
        }
        for each in ranges
    ]
    installation: Json = {
        "cni": {"type": "Calico", "ipam": {"type": "HostLocal" if routed else "Calico"}},
        "calicoNetwork": {"bgp": "Disabled", "mtu": 1350, "ipPools": pools},
        "serviceCIDRs": cluster.spec.cluster_network.service_cidrs or [_KUBEADM_SERVICE_CIDR],
        "typhaDeployment": {"spec": {"template": {"spec": {"tolerations": tolerations}}}},
    }
    values: Json = {
        "installation": installation,
        "tolerations": tolerations,
        # Flow logs and their web console are no part of a pod network.
        "goldmane": {"enabled": False},
        "whisker": {"enabled": False},
    }
    if brought.has_flatcar():
        installation["flexVolumePath"] = "None"  # The usual one is under the read-only /usr.
    if not (windows := brought.windows()):
        return _template(values)
    if routed:
        raise UserError(
            "Calico cannot give Windows machines an IPv6 pod network on Azure",
            cause=f"{windows} is for Windows, where Calico's VXLAN carries only IPv4",
            field=f"{cluster.ref} spec.clusterNetwork.pods.cidrBlocks",
            fix="use IPv4 or Linux alone, or pass --cni none and bring a CNI of your own",
        )
    installation["calicoNetwork"]["windowsDataplane"] = "HNS"
    # The operator must look that address up before the cluster's own DNS can start.
    values["dnsConfig"] = {"nameservers": ["127.0.0.53"]}
    return _template(values) + _API_ENDPOINT


def cilium(cluster: Cluster, control_plane: KubeadmControlPlane, brought: Brought) -> str:
    if windows := brought.windows():
        raise UserError(
            "Cilium does not run on Windows",
            cause=f"{windows} is for Windows machines",
            fix="leave out the Windows machines, or make the cluster with --cni calico",
        )
    ranges = _pod_ranges(cluster, "Cilium")
    families = {each.version for each in ranges}
    own_taint = {"operator": "Exists", "key": "node.cilium.io/agent-not-ready"}
    values: Json = {
        "ipv4": {"enabled": 4 in families},
        "ipv6": {"enabled": 6 in families},
        "operator": {"replicas": 1, "tolerations": [*_tolerations(control_plane), own_taint]},
        "hubble": {"enabled": False},
    }
    if 6 in families:
        # As with Calico, pods go by the cloud provider's routes to each Node's own range.
        values |= {"routingMode": "native", "ipam": {"mode": "kubernetes"}}
        values["k8s"] = {f"requireIPv{family}PodCIDR": True for family in sorted(families)}
        values |= {f"ipv{each.version}NativeRoutingCIDR": str(each) for each in ranges}
    else:
        pool = {
            "clusterPoolIPv4PodCIDRList": [str(each) for each in ranges],
            "clusterPoolIPv4MaskSize": max(24, *(each.prefixlen for each in ranges)),
        }
        values |= {"routingMode": "tunnel", "tunnelProtocol": "vxlan"}
        values["ipam"] = {"mode": "cluster-pool", "operator": pool}
    return _template(values)


def disk_csi(control_plane: KubeadmControlPlane, brought: Brought) -> str:
    """The controller runs on the control plane, whose azure.json has a credential."""
    controller = {
        "replicas": 1,
        "runOnControlPlane": True,
        "tolerations": _tolerations(control_plane),
    }
    # Host-process containers need no CSI proxy on the machine.
    windows = {"enabled": bool(brought.windows()), "useHostProcessContainers": True}
    return _template({"controller": controller, "windows": windows})


def _template(values: Json) -> str:
    """A Go template that gives just these values, whatever braces the manifest's text has."""
    # This writer also quotes what Go reads differently from PyYAML, such as `y`.
    return jinja_yaml.dump_plain(values).replace("{{", '{{ "{{" }}')


def _tolerations(control_plane: KubeadmControlPlane) -> list[Json]:
    """All that a new control-plane Node bears, so that neither add-on waits for the other.

    Not every taint, as Calico would have it: a drained Node would get the same pod back for ever.
    """
    taints = [(key, "NoSchedule") for key in _FIRST_NODE_TAINTS]
    spec = control_plane.spec.kubeadm_config_spec
    for section in (spec.init_configuration, spec.join_configuration):
        taints += [(taint.key, taint.effect) for taint in section.node_registration.taints or []]
    machines = dig(control_plane.to_json(), "spec", "machineTemplate", "spec", "taints") or []
    taints += [(taint["key"], taint["effect"]) for taint in machines]
    return [
        {"operator": "Exists", "effect": effect, "key": key}
        for key, effect in dict.fromkeys(taints)
    ]


def _pod_ranges(cluster: Cluster, cni: str) -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
    """None is chosen for the person: it cannot be changed later, and must clash with no peer."""
    cause = "the Cluster names none"
    try:
        cidrs = cluster.spec.cluster_network.pod_cidrs
        if ranges := [ipaddress.ip_network(cidr, strict=False) for cidr in cidrs]:
            return ranges
    except ValueError as error:
        cause = str(error)
    raise UserError(
        f"{cni} needs a range of addresses for pods",
        cause=cause,
        field=f"{cluster.ref} spec.clusterNetwork.pods.cidrBlocks",
        fix="name one that your networks do not use, such as 192.168.0.0/16, or pass --no-addons",
        reason="NoPodRange",
    )
