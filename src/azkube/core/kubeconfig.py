"""The administrator's kubeconfig, with the names that Cluster API gives it."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import lru_cache

import yaml

from azkube.api.errors import UserError
from azkube.core import pki

RENEW_WITHIN = timedelta(days=182.5)
"""Half of the client certificate's life."""
_LAST_DAYS = timedelta(days=30)


def endpoint(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def build(
    cluster: str, host: str, port: int, ca: pki.KeyPair, now: datetime, algorithm: str | None = None
) -> str:
    """A kubeconfig with a new client certificate."""
    client = pki.client_certificate(ca, now, algorithm)
    user, context = f"{cluster}-admin", f"{cluster}-admin@{cluster}"
    server = {
        "server": f"https://{endpoint(host, port)}",
        "certificate-authority-data": _encode(ca.certificate),
    }
    credential = {
        "client-certificate-data": _encode(client.certificate),
        "client-key-data": _encode(client.key),
    }
    return yaml.safe_dump(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": cluster, "cluster": server}],
            "users": [{"name": user, "user": credential}],
            "contexts": [{"name": context, "context": {"cluster": cluster, "user": user}}],
            "current-context": context,
        }
    )


def usable(kubeconfig: str, ca: pki.KeyPair, now: datetime) -> str:
    """Itself; or, if it is about to expire or has, the same with a new client certificate.

    For those that need one before a controller has had its turn to renew the stored one.
    """
    end = certificate_expiry(kubeconfig)
    if end is None or end - now > _LAST_DAYS:
        return kubeconfig
    return _reissued(kubeconfig, ca, now.replace(hour=0, minute=0, second=0, microsecond=0))


@lru_cache
def _reissued(kubeconfig: str, ca: pki.KeyPair, day: datetime) -> str:
    client, config = pki.client_certificate(ca, day), yaml.safe_load(kubeconfig)
    for entry in config["users"]:
        entry["user"]["client-certificate-data"] = _encode(client.certificate)
        entry["user"]["client-key-data"] = _encode(client.key)
    return yaml.safe_dump(config)


def with_proxy(kubeconfig: str, proxy_url: str) -> str:
    with _reading():
        config = yaml.safe_load(kubeconfig)
        for entry in config["clusters"]:
            entry["cluster"]["proxy-url"] = proxy_url
    return yaml.safe_dump(config)


@lru_cache(maxsize=4096)  # Asked at every look at any cluster of a fleet.
def certificate_expiry(kubeconfig: str) -> datetime | None:
    """When the first of its client certificates ends; None if it embeds none."""
    with _reading():
        users = [entry["user"] for entry in yaml.safe_load(kubeconfig)["users"]]
        encoded = filter(None, (user.get("client-certificate-data") for user in users))
        return min((pki.expiry(base64.b64decode(text).decode()) for text in encoded), default=None)


def _encode(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (yaml.YAMLError, AttributeError, LookupError, TypeError, ValueError):
        # Not chained: a parser's message quotes the text, which holds the key.
        raise UserError(
            "The cluster's kubeconfig cannot be read",
            cause="it is not YAML with lists of clusters and users",
            fix="mend the key `value` of the Secret <cluster>-kubeconfig",
            reason="InvalidKubeconfig",
        ) from None
