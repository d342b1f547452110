"""From the Secret that `credential-from` names to a session with Azure."""

from collections.abc import Sequence

from azkube.api.azure.identity import AzureClusterIdentity
from azkube.api.errors import UserError
from azkube.api.kubernetes import Secret
from azkube.arm import identities
from azkube.arm.clouds import CHINA, US_GOVERNMENT
from azkube.arm.identities import Identity
from azkube.arm.session import Azure
from azkube.provider.access import AzureAccess
from azkube.provider.aso.embedded import CREDENTIAL_FROM, Holder, embedded
from azkube.runtime.objects import Objects

_OF_THE_NAMESPACE = "aso-credential"
_SUBSCRIPTION = "AZURE_SUBSCRIPTION_ID"
_TENANTS = "AZURE_ADDITIONAL_TENANTS"
_MODES = {
    "": "WorkloadIdentity",
    "workloadidentity": "WorkloadIdentity",
    "podidentity": "UserAssignedMSI",
}
_PROOFS = (
    "AZURE_CLIENT_SECRET",
    "AZURE_CLIENT_CERTIFICATE",
    "AZURE_USER_ASSIGNED_IDENTITY_CREDENTIALS",
    "AUTH_MODE",
)
# Kept beside the ledger, so that another default never sends a deletion elsewhere.
USED_SUBSCRIPTION = "azkube.io/subscription"
USED_CLOUD = "azkube.io/cloud"


class _Secretless(AzureClusterIdentity):
    """A workload or managed identity, in the form that `AzureAccess` reads."""

    KIND = Secret.KIND


def secret_name(holders: Sequence[Holder]) -> str:
    resources = (each for holder in holders for each in embedded(holder))
    named = [each for each in resources if each.annotation(CREDENTIAL_FROM)]
    name = named[0].annotation(CREDENTIAL_FROM) if named else _OF_THE_NAMESPACE
    for each in named:
        if each.annotation(CREDENTIAL_FROM) != name:
            cause = f"{named[0].holder.ref} names the Secret {name}, and a cluster signs in once"
            at = f"metadata.annotations.{CREDENTIAL_FROM}"
            raise each.refusal(at, cause, f"set it to {name}").error(each.holder)
    return name


def remember_place(holder: Holder, azure: Azure) -> None:
    holder.metadata.annotations[USED_SUBSCRIPTION] = azure.subscription
    if azure.cloud.name in (US_GOVERNMENT.name, CHINA.name):
        holder.metadata.annotations[USED_CLOUD] = azure.cloud.name


def sign_in(
    namespace: str, holders: Sequence[Holder], objects: Objects, access: AzureAccess
) -> Azure:
    def remembered(key: str) -> str:
        return max((each.metadata.annotations.get(key, "") for each in holders), default="")

    name, used = secret_name(holders), remembered(USED_SUBSCRIPTION)
    cloud = remembered(USED_CLOUD) if used else access.default_cloud
    secret = objects.peek(Secret, namespace, name)
    if secret is None:
        return access.without_secret(used, cloud, f"the Secret {name} is not in the input")
    subscription = _required(secret, _SUBSCRIPTION)
    if "/" in subscription or subscription in (".", ".."):
        raise _fault(secret, _SUBSCRIPTION, "it is no subscription id", "correct it")
    if used and used.lower() != subscription.lower():
        cause = f"the cluster is in the subscription {used}, and cannot move"
        raise _fault(secret, _SUBSCRIPTION, cause, "put it back")
    if _has(secret, _TENANTS):
        cause = "azkube asks for tokens in the cluster's own tenant alone"
        if not used:
            raise _fault(secret, _TENANTS, cause, "remove it")
        # A cluster that exists must stay within reach, not least of `delete`.
        access.tell_once(f"{_TENANTS} of the Secret {name} has no effect: {cause}")
    return access.with_credential(_identity(secret), subscription, cloud, objects)


def _identity(secret: Secret) -> Identity | AzureClusterIdentity:
    tenant, client = _required(secret, "AZURE_TENANT_ID"), _required(secret, "AZURE_CLIENT_ID")
    for key in ("AZURE_CLIENT_SECRET", "AZURE_CLIENT_CERTIFICATE"):
        # An unset variable must not end in signing in as whoever runs azkube.
        if secret.binary(key) is not None and not any(_has(secret, each) for each in _PROOFS):
            raise _fault(secret, key, f"its {key} is empty", "fill it in, or remove it")
    if password := _text(secret, "AZURE_CLIENT_SECRET"):
        return identities.ClientSecret(tenant, client, password)
    if certificate := secret.binary("AZURE_CLIENT_CERTIFICATE"):
        password = _text(secret, "AZURE_CLIENT_CERTIFICATE_PASSWORD")
        return identities.Certificate(tenant, client, certificate, password or None)
    if path := _text(secret, "AZURE_USER_ASSIGNED_IDENTITY_CREDENTIALS"):
        return identities.CredentialFile(path)
    if (type := _MODES.get(_text(secret, "AUTH_MODE").lower())) is None:
        raise _fault(secret, "AUTH_MODE", "it is unknown", "use workloadidentity or podidentity")
    spec = {"type": type, "tenantID": tenant, "clientID": client}
    return _Secretless.model_validate({"metadata": {"name": secret.name}, "spec": spec})


def _has(secret: Secret, key: str) -> bool:
    return bool((secret.binary(key) or b"").strip())


def _text(secret: Secret, key: str) -> str:
    return (secret.text(key) or "").strip()


def _required(secret: Secret, key: str) -> str:
    if not (text := _text(secret, key)):
        raise _fault(secret, key, f"it has no {key}", "add it")
    return text


def _fault(secret: Secret, key: str, cause: str, fix: str) -> UserError:
    return UserError(
        f"cannot sign in with {secret.ref}",
        cause=cause,
        field=f"{secret.ref} data.{key}",
        fix=fix,
        reason="NoCredential",
    )
