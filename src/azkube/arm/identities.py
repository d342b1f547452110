"""What to sign in with, as plain values. Choosing one reads files and never the network."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from azkube.arm.errors import NoCredential
from azkube.arm.resource import Json

_TOKEN_FILE = "/var/run/secrets/azure/tokens/azure-identity-token"


@dataclass(frozen=True)
class ClientSecret:
    tenant: str
    client_id: str
    secret: str = field(repr=False)


@dataclass(frozen=True)
class Certificate:
    tenant: str
    client_id: str
    data: bytes = field(repr=False)
    """PEM or PKCS#12, with the private key."""
    password: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class WorkloadIdentity:
    tenant: str
    client_id: str
    token_file: str


@dataclass(frozen=True)
class ManagedIdentity:
    """A user-assigned identity of this machine: the only kind that asks the metadata service."""

    client_id: str
    resource_id: str = ""
    """Names the identity where there is no client id."""


@dataclass(frozen=True)
class CredentialFile:
    """The JSON file of a UserAssignedIdentityCredential."""

    path: str


@dataclass(frozen=True)
class AzureCli:
    subscription: str | None = None
    """Picks the account and its tenant. In Cloud Shell, az refuses to be given a tenant."""


Identity = (
    ClientSecret | Certificate | WorkloadIdentity | ManagedIdentity | CredentialFile | AzureCli
)


def federated_token_file(env: Mapping[str, str]) -> str | None:
    """The projected token of workload identity, if this process has one."""
    path = env.get("AZURE_FEDERATED_TOKEN_FILE") or _TOKEN_FILE
    try:
        return path if Path(path).is_file() else None
    except OSError:
        return None


def personal_identity(env: Mapping[str, str]) -> tuple[Identity, str]:
    """The person's own identity, and words for where it comes from. Raises NoCredential."""
    tenant, client_id = env.get("AZURE_TENANT_ID"), env.get("AZURE_CLIENT_ID")
    if tenant and client_id:
        if secret := env.get("AZURE_CLIENT_SECRET"):
            return ClientSecret(tenant, client_id, secret), "AZURE_CLIENT_SECRET"
        if path := env.get("AZURE_CLIENT_CERTIFICATE_PATH"):
            password = env.get("AZURE_CLIENT_CERTIFICATE_PASSWORD") or None
            certificate = Certificate(tenant, client_id, read_credential(path), password)
            return certificate, "AZURE_CLIENT_CERTIFICATE_PATH"
        if token_file := federated_token_file(env):
            return WorkloadIdentity(tenant, client_id, token_file), "AZURE_FEDERATED_TOKEN_FILE"
    if _az_subscriptions(env) and shutil.which("az", path=env.get("PATH")):
        return AzureCli(), "az login"
    raise NoCredential(
        "found no Azure credential",
        fix="run `az login`, or set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET; "
        "or add --sandbox to try azkube without Azure",
    )


def az_subscription(env: Mapping[str, str], wanted: str = "") -> Json:
    """What `az login` knows of the subscription with that id or name, else of its current one."""
    for entry in _az_subscriptions(env):
        names = {str(entry.get(key, "")).lower() for key in ("id", "name")}
        if wanted.lower() in names if wanted else entry.get("isDefault"):
            return entry
    return {}


def personal_subscription(env: Mapping[str, str]) -> str:
    """From `AZURE_SUBSCRIPTION_ID`, else from `az login`; empty if neither says."""
    return env.get("AZURE_SUBSCRIPTION_ID") or str(az_subscription(env).get("id", ""))


def az_folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("AZURE_CONFIG_DIR") or Path(env.get("HOME") or Path.home(), ".azure"))


def az_login_for(subscription: str, env: Mapping[str, str]) -> AzureCli:
    """The account of `az login` that has this subscription, else its current one."""
    known = (str(each.get("id")) for each in _az_subscriptions(env))
    return AzureCli(next((id for id in known if id.lower() == subscription.lower()), None))


def read_credential(path: str) -> bytes:
    """The content of a certificate or credential file. Raises NoCredential."""
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise NoCredential(
            f"cannot read the credential file {path}: {error.strerror}",
            fix="correct the path, or the file's permissions",
        ) from None


def _az_subscriptions(env: Mapping[str, str]) -> list[Json]:
    try:
        # az writes this file with a byte order mark.
        profile = json.loads((az_folder(env) / "azureProfile.json").read_text(encoding="utf-8-sig"))
        return [each for each in profile["subscriptions"] if isinstance(each, dict)]
    except (OSError, ValueError, KeyError, TypeError):
        return []
