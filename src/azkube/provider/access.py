"""From a cluster's AzureClusterIdentity to a session with Azure. Nothing here uses the network."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from azkube.api.azure.cluster import AzureCluster
from azkube.api.azure.identity import AzureClusterIdentity
from azkube.api.errors import UserError
from azkube.arm import identities
from azkube.arm.clouds import CHINA, PUBLIC, US_GOVERNMENT, Cloud, cloud_named
from azkube.arm.errors import ArmError, NoCredential
from azkube.arm.identities import AzureCli, Identity
from azkube.arm.session import Azure
from azkube.arm.settings import Clock, Settings
from azkube.provider.cluster_identity import (
    SECRET_TYPES,
    identity_of,
    require_allowed,
    required_secret,
)
from azkube.provider.tenants import require_offered_file, require_own_credential
from azkube.runtime.objects import Objects

_CLOUD_TYPES = {"public": PUBLIC, "china": CHINA, "usgovernment": US_GOVERNMENT}
_HOSTED_VARIABLES = ("IDENTITY_ENDPOINT", "MSI_ENDPOINT", "AZURE_POD_IDENTITY_AUTHORITY_HOST")
_ASSET_TAG_FILE = Path("/sys/class/dmi/id/chassis_asset_tag")
_AZURE_ASSET_TAG = "7783-7084-3265-9085-8269-3286-77"


@dataclass(frozen=True)
class Override:
    """One cloud and credential in place of whatever a manifest or the environment names."""

    cloud: Cloud
    identity: Identity
    subscription: str = ""
    """For a cluster that names none."""


class AzureAccess:
    """Without `personal_fallback`, the credential of whoever runs this is never used."""

    def __init__(
        self,
        env: Mapping[str, str],
        clock: Clock,
        settings: Settings | None = None,
        *,
        notify: Callable[[str], None] = lambda _text: None,
        override: Override | None = None,
        personal_fallback: bool = True,
    ) -> None:
        self._env = env
        self._clock = clock
        self._settings = settings
        self._notify = notify
        self._override = override
        self._personal_fallback = personal_fallback
        self._sessions: dict[tuple[Cloud, Identity, str], Azure] = {}
        self._has_told = False
        self._told: set[str] = set()
        self.is_shared = False
        self.namespace_labels: Mapping[str, Mapping[str, str]] = {}
        """For `allowedNamespaces`. Only a Kubernetes home has any."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        while self._sessions:
            await self._sessions.popitem()[1].close()

    def serve_tenants(self) -> None:
        """From now on a cluster gets no credential but one that it names and may use."""
        self.is_shared, self._personal_fallback = True, False

    def for_cluster(self, azure_cluster: AzureCluster, objects: Objects) -> Azure:
        """The credential is read on each call, so a changed secret gives a new session."""
        identity, namespace = identity_of(azure_cluster, objects), azure_cluster.namespace
        require_allowed(identity, namespace, self.namespace_labels.get(namespace, {}))
        if self.is_shared:
            require_own_credential(identity, objects, self._env)
        spec, field = azure_cluster.spec, f"{azure_cluster.ref} spec"
        cloud = self._cloud(spec.azure_environment, f"{field}.azureEnvironment")
        subscription = spec.subscription_id or self._default_subscription()
        if self._override:
            credential = self._override.identity
        else:
            credential = self._credential(identity, objects, cloud, subscription)
        if not subscription:
            raise UserError(
                f"{azure_cluster.ref} names no subscription",
                field=f"{field}.subscriptionID",
                fix="set it, or set AZURE_SUBSCRIPTION_ID",
                reason="NoSubscription",
            )
        return self._session(cloud, credential, subscription)

    @property
    def default_cloud(self) -> str:
        """For a new cluster whose kinds have no field that names one."""
        return self._env.get("AZURE_ENVIRONMENT", "").strip()

    def with_credential(
        self,
        identity: Identity | AzureClusterIdentity,
        subscription: str,
        cloud_name: str,
        objects: Objects,
    ) -> Azure:
        """For a cluster whose credential and subscription are in a Secret."""
        cloud = self._cloud(cloud_name, "AZURE_ENVIRONMENT")
        if self.is_shared and isinstance(identity, identities.CredentialFile):
            field = "Secret data.AZURE_USER_ASSIGNED_IDENTITY_CREDENTIALS"
            require_offered_file(identity.path, field, self._env)
        if self._override:
            identity = self._override.identity
        elif isinstance(identity, AzureClusterIdentity):
            identity = self._credential(identity, objects, cloud, subscription)
        return self._session(cloud, identity, subscription)

    def without_secret(self, subscription: str, cloud_name: str, cause: str) -> Azure:
        """For a cluster whose Secret is absent. An empty `subscription` is the default one."""
        cloud = self._cloud(cloud_name, "AZURE_ENVIRONMENT")
        subscription = subscription or self._default_subscription()
        if self.is_shared or not (self._override or self._personal_fallback):
            fix = "add the Secret, in the cluster's own namespace"
            raise UserError("cannot sign in to Azure", cause=cause, fix=fix, reason="NoCredential")
        if not subscription:
            fix = "add the Secret to the manifest, or set AZURE_SUBSCRIPTION_ID"
            what = "the cluster names no subscription"
            raise UserError(what, cause=cause, fix=fix, reason="NoSubscription")
        cause = f"{cause}; the subscription is {subscription}"
        if self._override and not self._has_told:
            self._has_told = True
            self._notify(f"using the sandbox's credential: {cause}")
        credential = self._override.identity if self._override else self._own(subscription, cause)
        return self._session(cloud, credential, subscription)

    def tell_once(self, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            self._notify(text)

    def forget_answers(self) -> None:
        """Have the next look at anything in Azure ask Azure."""
        for azure in self._sessions.values():
            azure.engine.forget_answers()
            azure.catalog.forget_answers()

    def personal(self, subscription: str, cloud_name: str | None = None) -> Azure:
        """For looking things up before there is any manifest."""
        cloud = self._cloud(cloud_name, "")
        credential = self._override.identity if self._override else self._own(subscription)
        return self._session(cloud, credential, subscription)

    def _session(self, cloud: Cloud, credential: Identity, subscription: str) -> Azure:
        key = (cloud, credential, subscription)
        if key not in self._sessions:
            self._sessions[key] = Azure(*key, self._clock, self._settings)
        return self._sessions[key]

    def _cloud(self, name: str | None, field: str) -> Cloud:
        try:
            cloud = cloud_named(name)
        except ArmError as error:
            raise UserError(error.message, field=field, fix=error.fix) from error
        if self._override:
            return self._override.cloud
        endpoint = self._url("AZURE_RESOURCE_MANAGER_ENDPOINT")
        return replace(
            cloud,
            endpoint=endpoint or cloud.endpoint,
            authority=self._url("AZURE_AUTHORITY_HOST") or cloud.authority,
            # Named again here because it may come from an env file, which OpenSSL does not see.
            ca_file=(endpoint and self._env.get("SSL_CERT_FILE")) or None,
        )

    def _url(self, variable: str) -> str:
        value = self._env.get(variable, "").strip().rstrip("/")
        if value and "://" not in value:
            return f"https://{value}"
        if value and not value.lower().startswith("https://"):
            raise UserError(
                f"{variable} is not an https address",
                cause="credentials and tokens are sent there",
                fix="correct it, or unset it",
            )
        return value

    def _default_subscription(self) -> str:
        if self._override:
            return self._override.subscription
        if self._personal_fallback:
            return identities.personal_subscription(self._env)
        return self._env.get("AZURE_SUBSCRIPTION_ID", "")

    def _credential(
        self, identity: AzureClusterIdentity, objects: Objects, cloud: Cloud, subscription: str
    ) -> Identity:
        spec = identity.spec
        ids = (spec.tenant_id, spec.client_id)
        if spec.type in SECRET_TYPES:
            secret = required_secret(identity, objects).decode(errors="replace")
            return identities.ClientSecret(*ids, secret.strip())
        if spec.type == "ServicePrincipalCertificate":
            return identities.Certificate(*ids, _certificate(identity, objects))
        if spec.type == "UserAssignedIdentityCredential":
            return _credential_file(identity, cloud)
        if spec.type == "UserAssignedMSI":
            if not self._personal_fallback or self._is_hosted_in_azure():
                by_id = "" if spec.client_id else spec.resource_id.removeprefix("azure://")
                return identities.ManagedIdentity(spec.client_id, by_id)
            return self._fall_back(identity, subscription, "this machine is not in Azure")
        token_file = identities.federated_token_file(self._env)
        if token_file and all(ids):
            return identities.WorkloadIdentity(*ids, token_file)
        lacking = "it lacks a tenantID or clientID" if token_file else "there is no token file here"
        return self._fall_back(identity, subscription, lacking)

    def _fall_back(self, identity: AzureClusterIdentity, subscription: str, why: str) -> Identity:
        cause = f"{identity.ref} is of type {identity.spec.type}, and {why}"
        if self._personal_fallback:
            return self._own(subscription, cause)
        raise UserError(
            f"cannot sign in as {identity.ref}",
            cause=cause,
            field=f"{identity.ref} spec.type",
            fix="project a service account token at AZURE_FEDERATED_TOKEN_FILE, or change the type",
            reason="NoCredential",
        )

    def _own(self, subscription: str, cause: str = "") -> Identity:
        try:
            credential, source = identities.personal_identity(self._env)
        except NoCredential as error:
            raise UserError(
                error.message, cause=cause, fix=error.fix, reason="NoCredential"
            ) from error
        if not self._has_told:
            self._has_told = True
            self._notify(f"using your own credential, from {source}{f': {cause}' if cause else ''}")
        if isinstance(credential, AzureCli):
            # `az` gives a token for its current tenant, which need not be this subscription's.
            return identities.az_login_for(subscription, self._env)
        return credential

    def _is_hosted_in_azure(self) -> bool:
        """Told without asking the metadata service, which elsewhere only times out."""
        if any(self._env.get(variable) for variable in _HOSTED_VARIABLES):
            return True
        try:
            return _ASSET_TAG_FILE.read_text().strip() == _AZURE_ASSET_TAG
        except OSError:
            return False


def _certificate(identity: AzureClusterIdentity, objects: Objects) -> bytes:
    if not identity.spec.cert_path:
        return required_secret(identity, objects)
    try:
        return identities.read_credential(identity.spec.cert_path)
    except NoCredential as error:
        field = f"{identity.ref} spec.certPath"
        raise UserError(error.message, field=field, fix=error.fix, reason="NoCredential") from error


def _credential_file(identity: AzureClusterIdentity, cloud: Cloud) -> Identity:
    spec, field = identity.spec, f"{identity.ref} spec.userAssignedIdentityCredentials"
    stated = _CLOUD_TYPES.get(spec.user_assigned_identity_credentials_cloud_type.lower())
    if spec.user_assigned_identity_credentials_cloud_type and (
        stated is None or stated.name != cloud.name
    ):
        fitting = next(name for name, each in _CLOUD_TYPES.items() if each.name == cloud.name)
        raise UserError(
            f"{identity.ref} is not for the cluster's cloud, {cloud.name}",
            field=f"{field}CloudType",
            fix=f"set it to {fitting}",
        )
    if not spec.user_assigned_identity_credentials_path:
        raise UserError(
            f"{identity.ref} names no credential file", field=f"{field}Path", fix="set the path"
        )
    return identities.CredentialFile(spec.user_assigned_identity_credentials_path)
