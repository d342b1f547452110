"""Whether the first control-plane machine of a private cluster can reach its own API."""

import re
from collections.abc import Iterator

from azkube.api.azure.cluster import AzureCluster
from azkube.api.control_plane import KubeadmControlPlane
from azkube.api.defaults import with_defaults
from azkube.api.kubeadm import KubeadmConfigSpec
from azkube.check.clusters import ClusterView
from azkube.check.rule import At, Fault, rule
from azkube.check.rules.capi.subjects import kubeadm_clusters
from azkube.check.world import World

_API_PORT = 6443
_NO_WAY_BACK = "an internal load balancer does not send a machine back to itself"


@rule("private-endpoint-unreachable", on=kubeadm_clusters)
def private_endpoint_unreachable(
    subject: tuple[ClusterView, KubeadmControlPlane], world: World
) -> Iterator[Fault]:
    """A private cluster's endpoint is one that `kubeadm init` cannot reach from its own machine.

    azkube points the endpoint's name at the machine itself. That cannot redirect an address, or a
    port other than the API server's. The rule is silent if the control plane's commands or files
    mention that address or port, as they may redirect it.
    """
    view, plane = subject
    azure = view.infrastructure
    if not (isinstance(azure, AzureCluster) and azure.spec.is_private):
        return
    spec = plane.spec.kubeadm_config_spec
    listening = view.cluster.spec.cluster_network.api_server_port or _API_PORT
    balancer = with_defaults(azure).spec.network_spec.api_server_lb
    addresses = {each.private_ip for each in balancer.frontend_ips} if balancer else set()
    # Machines use the Cluster's endpoint, which is copied from the AzureCluster's if it has none.
    own = view.cluster.spec.control_plane_endpoint.host
    holder = view.cluster if own or not azure.spec.control_plane_endpoint.to_json() else azure
    endpoint, at = holder.spec.control_plane_endpoint, At(holder) / "spec.controlPlaneEndpoint"
    if endpoint.host and endpoint.host in addresses:
        if not _mentions(spec, endpoint.host):
            yield Fault(
                at / "host",
                f"{_NO_WAY_BACK}, so kubeadm init cannot reach {endpoint.host}",
                "use a name, or redirect the address in preKubeadmCommands",
            )
    elif endpoint.port and endpoint.port != listening and not _mentions(spec, str(endpoint.port)):
        yield Fault(
            at / "port",
            f"{_NO_WAY_BACK}, and the machine itself listens on {listening}, not {endpoint.port}",
            f"set the Cluster's spec.clusterNetwork.apiServerPort to {endpoint.port}, "
            "or redirect the port in preKubeadmCommands",
        )


def _mentions(spec: KubeadmConfigSpec, word: str) -> bool:
    texts = [*spec.boot_commands, *spec.pre_kubeadm_commands, *(f.content for f in spec.files)]
    return any(re.search(rf"(?<![\w.]){re.escape(word)}\b", text or "") for text in texts)
