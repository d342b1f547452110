"""The two things that a control plane waits for before it can start, or be called started."""

from azkube.api import labels
from azkube.api.cluster import Cluster
from azkube.api.errors import TransientError
from azkube.core import contract
from azkube.core.connections import Connections
from azkube.runtime.controller import Context, Waiting
from azkube.workload.errors import Refused


def is_adopted(cluster: Cluster) -> bool:
    """Then it was started elsewhere, and `kubeadm init` would put a second one at its address."""
    return bool(cluster.metadata.annotations.get(labels.ADOPT))


def awaited_infrastructure(cluster: Cluster) -> Waiting | None:
    if not cluster.status.initialization.infrastructure_provisioned:
        return Waiting("WaitingForClusterInfrastructure", "waiting for the network")
    endpoint = cluster.spec.control_plane_endpoint
    if not (endpoint.host and endpoint.port):
        return Waiting("WaitingForEndpoint", "the Cluster has no controlPlaneEndpoint yet")
    return None


def awaited_network_edit(cluster: Cluster, ctx: Context) -> Waiting | None:
    """A new machine may need what an edit of the cluster's infrastructure has yet to build."""
    found = contract.find(ctx.objects, cluster.spec.infrastructure_ref, cluster.namespace)
    if found and cluster.status.initialization.infrastructure_provisioned and found.waiting():
        return Waiting(
            "WaitingForClusterInfrastructure", f"waiting for {found.key}", ctx.timing.poll
        )
    return None


async def awaited_api(cluster: Cluster, connections: Connections, ctx: Context) -> Waiting | None:
    """None once `kubeadm init` has got so far that others can join. No Node need be ready."""
    try:
        workload = connections.to(cluster, ctx)
        if await workload.get("v1", "ConfigMap", "kubeadm-config", "kube-system"):
            return None
        detail = "kubeadm has not finished"
    except TransientError as error:
        detail = str(error)
    except Refused as error:
        # A new name may lead elsewhere for a while, and a starting server may turn anyone away.
        if connections.refused_for(cluster, ctx) > ctx.timing.after_failure:
            raise
        detail = error.cause
    message = f"waiting for the API server: {detail}"
    return Waiting("WaitingForAPIServer", message, ctx.timing.eager_poll())
