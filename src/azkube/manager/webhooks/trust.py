"""Keeps the shared certificate current, and the API server's trust in it. Every replica does."""

import base64
import secrets
import ssl
import tempfile
from contextlib import suppress
from copy import deepcopy
from urllib.parse import urlsplit

from cryptography.hazmat.primitives import serialization

from azkube.api.base import Json
from azkube.api.kinds import KINDS
from azkube.api.paths import dig
from azkube.manager.install.names import (
    MANAGER,
    PART_OF,
    WEBHOOK_SECRET,
    WEBHOOK_SERVICE,
    WEBHOOKS,
    is_ours,
    metadata,
)
from azkube.manager.webhooks.certificates import BUNDLE, renewed
from azkube.manager.webhooks.registration import client_config
from azkube.runtime.clock import Clock
from azkube.store.kubernetes.api import Conflict, KubeApi, Refused

ROUND_SECONDS = 4.0
_SILENT_SECONDS = 3 * ROUND_SECONDS
_SERVED_AT = "azkube.io/served-at"
"""On the Secret: the URL of the manager outside the cluster that answers, and its last sign."""
_CRDS = ("apiextensions.k8s.io/v1", "customresourcedefinitions")
_CONVERTED = {f"{kind.plural}.{kind.group}" for kind in KINDS if len(kind.versions) > 1}


class Trust:
    def __init__(self, api: KubeApi, namespace: str, clock: Clock) -> None:
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        """Each new connection gets the certificate that was loaded last."""
        self.url: str | None = None
        self._api = api
        self._namespace = namespace
        self._clock = clock
        self._loaded = b""
        self._sign: tuple[str, float] | None = None
        self._current: dict[str, tuple[str, bytes, str | None]] = {}

    async def tend(self) -> None:
        while True:
            with suppress(Conflict):  # Another replica was first, and its word holds.
                data, url = await self._shared()
                # At once if nothing is served yet, so that the first request is answered.
                if not self._loaded:
                    self._load(data)
                await self._publish(data[BUNDLE], url)
                self._load(data)
                return

    async def resign(self) -> None:
        """Let another manager answer without waiting for this one's silence."""
        secret = await self._secret()
        if self.url and secret and _sign_of(secret).partition(" ")[0] == self.url:
            del secret["metadata"]["annotations"][_SERVED_AT]
            await self._api.replace("v1", "secrets", secret)

    async def _secret(self) -> Json | None:
        return await self._api.get("v1", "secrets", WEBHOOK_SECRET, self._namespace)

    async def _shared(self) -> tuple[dict[str, bytes], str | None]:
        stored = await self._secret()
        secret = deepcopy(stored) or {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": metadata(WEBHOOK_SECRET, self._namespace),
        }
        own = None if self.url and await self._is_served_within() else self.url
        hosts = [f"{WEBHOOK_SERVICE}.{self._namespace}.svc"]
        hosts += filter(None, [urlsplit(own or "").hostname])
        data = {key: base64.b64decode(value) for key, value in secret.get("data", {}).items()}
        data = renewed(data, hosts, self._clock.now())
        secret["data"] = {key: base64.b64encode(value).decode() for key, value in data.items()}
        url = self._answering(_sign_of(secret), own)
        if url and url == own:
            sign = f"{url} {secrets.token_hex(4)}"
            secret["metadata"].setdefault("annotations", {})[_SERVED_AT] = sign
        elif not url and _sign_of(secret):
            del secret["metadata"]["annotations"][_SERVED_AT]
        if secret != stored:
            await (self._api.replace if stored else self._api.create)("v1", "secrets", secret)
        return data, url

    async def _is_served_within(self) -> bool:
        """Then an address on somebody's own machine would stop every write in the cluster."""
        with suppress(Refused):
            named = {"metadata.name": MANAGER}
            found = await self._api.list("apps/v1", "deployments", self._namespace, fields=named)
            return any(dig(each, "status", "readyReplicas") for each in found)
        return False

    def _answering(self, sign: str, own: str | None) -> str | None:
        """An API server calls one URL: that of the newest manager, for as long as it lives."""
        now, is_starting = self._clock.monotonic(), not self._loaded
        if self._sign is None or self._sign[0] != sign:
            self._sign = (sign, now)
        signed = sign.partition(" ")[0]
        is_silent = signed in ("", self.url) or now - self._sign[1] > _SILENT_SECONDS
        return own if is_silent or (is_starting and own) else signed

    def _load(self, data: dict[str, bytes]) -> None:
        if data["tls.crt"] == self._loaded:
            return
        # ssl reads keys only from files, so the file is of no use without this password.
        password = secrets.token_hex(32).encode()
        sealed = serialization.load_pem_private_key(data["tls.key"], None).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.BestAvailableEncryption(password),
        )
        with tempfile.NamedTemporaryFile() as file:
            file.write(sealed + data["tls.crt"])
            file.flush()
            self.tls.load_cert_chain(file.name, password=password)
        self._loaded = data["tls.crt"]

    async def _publish(self, bundle: bytes, url: str | None) -> None:
        def config(path: str) -> Json:
            trusted = {"caBundle": base64.b64encode(bundle).decode()}
            return client_config(path, self._namespace, url) | trusted

        # Conversion first: the other two are of no use without it.
        ours, _ = await self._api.listing(*_CRDS, labels={PART_OF: "azkube"}, only_metadata=True)
        for listed in ours:
            name = listed["metadata"]["name"]
            state = (listed["metadata"]["resourceVersion"], bundle, url)
            if name in _CONVERTED and is_ours(listed) and self._current.get(name) != state:
                await self._point_conversion(name, config("/convert"))
                self._current[name] = state
        for sort, path in (("mutating", "/default"), ("validating", "/validate")):
            resource = ("admissionregistration.k8s.io/v1", f"{sort}webhookconfigurations")
            found = await self._api.get(*resource, WEBHOOKS)
            hooks = found.get("webhooks", []) if found else []
            if found and any(each["clientConfig"] != config(path) for each in hooks):
                found["webhooks"] = [each | {"clientConfig": config(path)} for each in hooks]
                await self._api.replace(*resource, found)

    async def _point_conversion(self, name: str, wanted: Json) -> None:
        crd = await self._api.get(*_CRDS, name)
        config = dig(crd, "spec", "conversion", "webhook", "clientConfig")
        if crd and is_ours(crd) and config and config != wanted:
            whole = dict.fromkeys(config) | wanted
            patch = {
                "metadata": {"resourceVersion": crd["metadata"]["resourceVersion"]},
                "spec": {"conversion": {"webhook": {"clientConfig": whole}}},
            }
            await self._api.patch(*_CRDS, name, patch)


def _sign_of(secret: Json) -> str:
    return dig(secret, "metadata", "annotations", _SERVED_AT) or ""
