"""Proof of who we are, kept current: files are read again, and plugins run again, as they age."""

import asyncio
import base64
import json
import math
import os
import ssl
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from urllib.parse import quote

from cryptography.exceptions import UnsupportedAlgorithm

from azkube.api.errors import UserError
from azkube.kube.kubeconfig import Profile, unusable
from azkube.kube.route import tls_context
from azkube.kube.wire import Json

_PLUGIN_VERSIONS = ("client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1")
_REREAD_SECONDS = 60
_EARLY_SECONDS = 10
_PLUGIN_SECONDS = 120
_SHOWN_TO_PLUGINS = (
    *("server", "tls-server-name", "insecure-skip-tls-verify"),
    *("certificate-authority-data", "proxy-url"),
)


@dataclass(frozen=True)
class Proof:
    headers: list[tuple[str, str]] = field(repr=False)
    tls: ssl.SSLContext = field(repr=False)
    until: float


class Credentials:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._proof: Proof | None = None
        self._tls: tuple[list[object], ssl.SSLContext] | None = None
        self._renewing = asyncio.Lock()

    async def current(self, refused: Proof | None = None) -> Proof:
        """Pass the proof that the server has just refused, to have it made anew."""
        async with self._renewing:
            if self._proof is None or self._proof is refused or time.time() >= self._proof.until:
                try:
                    self._proof = await self._renew()
                except (
                    *(AttributeError, LookupError, TypeError, ValueError),
                    *(ssl.SSLError, UnsupportedAlgorithm),
                ):
                    # Not chained: these can quote a key.
                    cause = "its CA, client certificate, key, token or exec entry is not valid"
                    raise unusable(self._profile.source, cause) from None
            return self._proof

    async def _renew(self) -> Proof:
        profile = self._profile
        cluster, user = profile.with_data(profile.cluster), profile.with_data(profile.user)
        until = time.time() + _REREAD_SECONDS
        if "tokenFile" in user:
            user["token"] = profile.read(user["tokenFile"]).decode()
        if "exec" in user and not user.keys() & {"token", "username", "client-certificate-data"}:
            granted, until = await _run_plugin(profile.source, user["exec"], cluster)
            user |= granted
        headers = _impersonation(user)
        if token := user.get("token", "").strip():
            headers.append(("Authorization", f"Bearer {token}"))
        elif "username" in user:
            pair = f"{user['username']}:{user.get('password', '')}"
            headers.append(("Authorization", f"Basic {_encoded(pair)}"))
        if not all(value.isprintable() for _, value in headers):
            raise ValueError
        # As with kubectl, nothing secret goes over plain HTTP.
        is_secure = profile.server.startswith("https:")
        return Proof(headers if is_secure else [], self._context(cluster, user), until)

    def _context(self, cluster: Json, user: Json) -> ssl.SSLContext:
        """The same one while its inputs are, since connections are pooled by it."""
        inputs = [cluster, user.get("client-certificate-data"), user.get("client-key-data")]
        if self._tls is None or self._tls[0] != inputs:
            context = tls_context(cluster, user)
            if cluster.get("insecure-skip-tls-verify") is True:
                context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            self._tls = (inputs, context)
        return self._tls[1]


def _impersonation(user: Json) -> list[tuple[str, str]]:
    headers = [("Impersonate-User", user["as"])] if "as" in user else []
    headers += [("Impersonate-Uid", user["as-uid"])] if "as-uid" in user else []
    headers += [("Impersonate-Group", group) for group in user.get("as-groups", [])]
    for key, values in user.get("as-user-extra", {}).items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    return headers


async def _run_plugin(source: str, plugin: Json, cluster: Json) -> tuple[Json, float]:
    """What it grants, as the entries of a kubeconfig's user, and until when."""
    command, version = plugin["command"], plugin.get("apiVersion")
    if version not in _PLUGIN_VERSIONS:
        fix = f"update {command}, and set apiVersion to {_PLUGIN_VERSIONS[0]}"
        raise unusable(source, f"its exec plugin has the apiVersion {version}", fix)
    mode = plugin.get("interactiveMode") or "IfAvailable"
    interactive = mode != "Never" and sys.stdin is not None and sys.stdin.isatty()
    if mode == "Always" and not interactive:
        raise _plugin_failed(command, "it needs a terminal (interactiveMode: Always)")
    spec: Json = {"interactive": interactive}
    if plugin.get("provideClusterInfo"):
        spec["cluster"] = {key: cluster[key] for key in _SHOWN_TO_PLUGINS if key in cluster}
        for extension in cluster.get("extensions", []):
            if extension["name"] == "client.authentication.k8s.io/exec":
                spec["cluster"]["config"] = extension["extension"]
    request = json.dumps({"apiVersion": version, "kind": "ExecCredential", "spec": spec})
    env = os.environ | {each["name"]: each["value"] for each in plugin.get("env") or []}
    output = await _output(plugin, env | {"KUBERNETES_EXEC_INFO": request}, interactive)
    try:
        status = json.loads(output)["status"]
        granted = {"token": status.get("token") or ""}
        if status.get("clientCertificateData") or not granted["token"]:
            granted["client-certificate-data"] = _encoded(status["clientCertificateData"])
            granted["client-key-data"] = _encoded(status["clientKeyData"])
        if not (expiry := status.get("expirationTimestamp")):
            return granted, math.inf
        return granted, datetime.fromisoformat(expiry).timestamp() - _EARLY_SECONDS
    except (AttributeError, LookupError, TypeError, ValueError):
        raise _plugin_failed(command, "it printed no ExecCredential with a token or key") from None


async def _output(plugin: Json, env: dict[str, str], interactive: bool) -> bytes:
    command = plugin["command"]
    try:
        # It keeps our stderr, on which it may ask the person to sign in with a device code.
        process = await asyncio.create_subprocess_exec(
            command,
            *(plugin.get("args") or []),
            env=env,
            stdin=None if interactive else asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
        )
    except OSError as error:
        fix = (plugin.get("installHint") or "").strip() or f"install {command}, on the PATH"
        raise _plugin_failed(command, f"it cannot be run: {error.strerror}", fix) from None
    try:
        async with asyncio.timeout(None if interactive else _PLUGIN_SECONDS):
            output, _ = await process.communicate()
    except TimeoutError:
        raise _plugin_failed(command, f"it gave no answer in {_PLUGIN_SECONDS} seconds") from None
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
    if process.returncode:
        raise _plugin_failed(command, f"it ended with status {process.returncode}")
    return output


def _plugin_failed(command: str, cause: str, fix: str = "") -> UserError:
    return UserError(
        f"the kubeconfig's credential plugin {command} gave no credential",
        cause=cause,
        fix=fix or "sign in again, until `kubectl version` works with this kubeconfig",
        reason="CredentialPluginFailed",
    )


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
