"""The two uses that a join makes of its bootstrap token, against either kind of API."""

from azkube.sandbox.guest.cluster import Cluster
from azkube.sandbox.guest.kube import access
from azkube.sandbox.guest.real import joining
from azkube.sandbox.guest.seed import NODE_TOKEN_GROUP


def vouches_for(cluster: Cluster, token: str) -> bool:
    """Whether the token proves the cluster to the machine."""
    if cluster.plane:
        return joining.has_signed(cluster.plane.store.client, token)
    return access.token_secret(cluster.store, token, "signing") is not None


def refusal(cluster: Cluster, token: str) -> str | None:
    """Why the token does not prove the machine to the cluster, or None if it does."""
    problem = f"the bootstrap token does not authenticate as {NODE_TOKEN_GROUP}"
    if cluster.plane:
        answer = joining.refusal(cluster.plane.store.client, token)
        return answer and f"{problem}: {answer}"
    user = access.token_user(cluster.store, token)
    return None if user and NODE_TOKEN_GROUP in user.groups else problem
