"""The way to a server: which proxy, and TLS as the entries of a kubeconfig describe it."""

import base64
import ipaddress
import secrets
import ssl
import tempfile
from urllib.parse import urlsplit
from urllib.request import getproxies_environment

from cryptography.hazmat.primitives import serialization

from azkube.api.errors import UserError


def checked_proxy(proxy: str) -> str:
    address = urlsplit(proxy)
    if address.scheme not in ("http", "https") or not address.hostname:
        raise UserError(
            "The proxy for the cluster's API cannot be used",
            cause=f"it is not an http or https address (its scheme is {address.scheme!r})",
            fix="set proxy-url or HTTPS_PROXY to http://HOST:PORT, or list the cluster in NO_PROXY",
            reason="InvalidProxy",
        )
    return proxy


def environment_proxy(server: str) -> str | None:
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


def tls_context(cluster: dict[str, str], user: dict[str, str]) -> ssl.SSLContext:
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
