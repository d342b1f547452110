"""How to reach a cluster and prove who we are, as its kubeconfig says."""

import base64
import ipaddress
import secrets
import ssl
import tempfile
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies_environment

import yaml
from cryptography.hazmat.primitives import serialization

from azkube.api.errors import UserError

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
        if proxy := proxy or cluster.get("proxy-url") or _environment_proxy(server):
            cluster["proxy-url"] = _checked_proxy(proxy)
        tls = _tls(cluster, user)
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


def _checked_proxy(proxy: str) -> str:
    address = urlsplit(proxy)
    if address.scheme not in ("http", "https") or not address.hostname:
        raise UserError(
            "The proxy for the cluster's API cannot be used",
            cause=f"it is not an http or https address (its scheme is {address.scheme!r})",
            fix="set proxy-url or HTTPS_PROXY to http://HOST:PORT, or list the cluster in NO_PROXY",
            reason="InvalidProxy",
        )
    return proxy


def _environment_proxy(server: str) -> str | None:
    """HTTPS_PROXY as kubectl reads it: never for loopback, and NO_PROXY may hold ranges."""
    proxies = getproxies_environment()
    address = urlsplit(server)
    exempt = ["localhost", "127.0.0.0/8", "::1", *proxies.get("no", "").lower().split(",")]
    port = f":{address.port or 443}"
    if any(_covers(entry.strip(), address.hostname or "", port) for entry in exempt):
        return None
    proxy = proxies.get("https")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _covers(entry: str, host: str, port: str) -> bool:
    entry = entry.removesuffix(port)
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        return entry == "*" or f".{host}".endswith("." + entry.lstrip("*."))


def client_tls(authority: str, certificate: str, key: str) -> ssl.SSLContext:
    """From PEM text, for a server other than the API's."""
    ca, own, secret = (base64.b64encode(t.encode()).decode() for t in (authority, certificate, key))
    user = {"client-certificate-data": own, "client-key-data": secret}
    return _tls({"certificate-authority-data": ca}, user)


def _tls(cluster: dict[str, str], user: dict[str, str]) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # A cluster's CA may be an intermediate.
    if authority := cluster.get("certificate-authority-data"):
        context.load_verify_locations(cadata=base64.b64decode(authority).decode())
    else:
        context.load_default_certs()
    if certificate := user.get("client-certificate-data"):
        # ssl reads keys only from files. Encrypt it with a password that stays in memory, so
        # that not even kill -9 can leave a usable key on disk.
        password = secrets.token_hex(32).encode()
        # It is only written out again, so the slow proof of its primes would protect nothing.
        key = serialization.load_pem_private_key(
            base64.b64decode(user["client-key-data"]), None, unsafe_skip_rsa_key_validation=True
        )
        sealed = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.BestAvailableEncryption(password),
        )
        with tempfile.NamedTemporaryFile() as file:
            file.write(sealed + base64.b64decode(certificate))
            file.flush()
            context.load_cert_chain(file.name, password=password)
    return context
