"""What `kubeadm join` asks of a real API server, with the credentials that it would have."""

import base64
import hmac

from azkube.sandbox.guest.attachment import Unreachable
from azkube.sandbox.guest.kube.status import ApiError
from azkube.sandbox.guest.real.client import Client

_CLUSTER_INFO = "/api/v1/namespaces/kube-public/configmaps/cluster-info"
_SETTINGS = "/api/v1/namespaces/kube-system/configmaps/kubeadm-config"


def has_signed(client: Client, token: str) -> bool:
    """Whether cluster-info bears the detached JWS that only a holder of the token can make."""
    token_id, _, secret = token.partition(".")
    try:
        data = client.get_as(None, _CLUSTER_INFO).get("data", {})
    except ApiError as error:
        raise Unreachable(f"failed to request the cluster-info ConfigMap: {error}") from error
    header, _, signature = data.get(f"jws-kubeconfig-{token_id}", "").partition("..")
    signed = f"{header}.{_encoded(data.get('kubeconfig', '').encode())}"
    return bool(signature == _encoded(hmac.digest(secret.encode(), signed.encode(), "sha256")))


def refusal(client: Client, token: str) -> str | None:
    """The server's reason for keeping kubeadm's settings from this token, if it does."""
    try:
        client.get_as(token, _SETTINGS)
    except ApiError as error:
        # The user's name, which it may give, holds only the token's public half.
        return f"kube-apiserver answered {error.code} {error.body['reason']}"
    return None


def _encoded(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()
