"""How to reach a cluster and prove who we are, as its kubeconfig says."""

import base64
import ssl
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import yaml

from azkube.api.errors import UserError
from azkube.kube.route import checked_proxy, environment_proxy, tls_context

# A kubeconfig comes from a Secret, which a manifest may supply: it must not be able to run a
# program or read a file on this machine, through us or through helm.
_CLUSTER_KEYS = {"server", "certificate-authority-data", "proxy-url", "tls-server-name"}
_USER_KEYS = {"client-certificate-data", "client-key-data", "token"}
_IGNORED_KEYS = {"extensions", "disable-compression"}


@dataclass(frozen=True)
class Access:
    server: str
    server_name: str | None
    proxy: str | None = field(repr=False)
    token: str | None = field(repr=False)
    tls: ssl.SSLContext = field(repr=False)
    kubeconfig: str = field(repr=False)
    """Only the context in use, with the proxy that was chosen for it."""


def read_access(kubeconfig: str, proxy: str | None) -> Access:
    """`proxy` wins over the kubeconfig's `proxy-url`, which wins over HTTPS_PROXY."""
    try:
        cluster, user = _current(yaml.safe_load(kubeconfig))
        server = cluster["server"].rstrip("/")
        if urlsplit(server).scheme != "https":
            raise _unusable("its server is not an https address")
        if proxy := proxy or cluster.get("proxy-url") or environment_proxy(server):
            cluster["proxy-url"] = checked_proxy(proxy)
        tls = tls_context(cluster, user)
    except (yaml.YAMLError, AttributeError, LookupError, TypeError, ValueError, ssl.SSLError):
        # Not chained: a parser's message quotes the text, which holds the key.
        raise _unusable("it lacks a current context with a valid server, CA and user") from None
    single = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "workload", "cluster": cluster}],
        "users": [{"name": "workload", "user": user}],
        "contexts": [{"name": "workload", "context": {"cluster": "workload", "user": "workload"}}],
        "current-context": "workload",
    }
    name = cluster.get("tls-server-name")
    return Access(server, name, proxy, user.get("token"), tls, yaml.safe_dump(single))


def _current(config: dict[str, Any]) -> tuple[dict[str, str], dict[str, str]]:
    def named(section: str, name: str) -> dict[str, Any]:
        entry = {item["name"]: item[section] for item in config[f"{section}s"]}[name]
        return {key: value for key, value in entry.items() if value and key not in _IGNORED_KEYS}

    context = named("context", config["current-context"])
    cluster, user = named("cluster", context["cluster"]), named("user", context["user"])
    if others := sorted((cluster.keys() - _CLUSTER_KEYS) | (user.keys() - _USER_KEYS)):
        raise _unusable(f"it uses {', '.join(others)}, which azkube does not follow")
    return cluster, user


def _unusable(cause: str) -> UserError:
    return UserError(
        "The cluster's kubeconfig cannot be used",
        cause=cause,
        fix="in the Secret <cluster>-kubeconfig, embed the CA and a client certificate or token",
        reason="InvalidKubeconfig",
    )


def client_tls(authority: str, certificate: str, key: str) -> ssl.SSLContext:
    """From PEM text, for a server other than the API's."""
    ca, own, secret = (base64.b64encode(t.encode()).decode() for t in (authority, certificate, key))
    user = {"client-certificate-data": own, "client-key-data": secret}
    return tls_context({"certificate-authority-data": ca}, user)
