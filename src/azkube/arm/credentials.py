"""Access tokens for one chosen identity. No other identity is ever tried in its place."""

import asyncio
import base64
import json
import logging
import os
from typing import Any

from azure.core.credentials import AccessTokenInfo
from azure.core.credentials_async import AsyncSupportsTokenInfo
from azure.core.exceptions import AzureError, ServiceRequestError, ServiceResponseError
from azure.core.pipeline import PipelineResponse
from azure.identity import CredentialUnavailableError, aio

from azkube.arm.clouds import Cloud
from azkube.arm.errors import ArmError, NoCredential, SignInError, Unreachable
from azkube.arm.http import Connections
from azkube.arm.identities import (
    AzureCli,
    Certificate,
    ClientSecret,
    CredentialFile,
    Identity,
    ManagedIdentity,
    WorkloadIdentity,
    read_credential,
)
from azkube.arm.settings import Clock, Settings

# The library logs each failure that it raises, which would reach the terminal a second time.
logging.getLogger("azure.identity").addHandler(logging.NullHandler())
logging.getLogger("azure.identity").propagate = False

_RENEW_EARLY = 300.0
_FIXES = {
    "AADSTS7000215": "use the secret's value, not its id",
    "AADSTS7000222": "the secret has expired: create a new one",
    "AADSTS700016": "check the client id, and that the application is in this tenant",
    "AADSTS90002": "check the tenant id and the cloud",
    "AADSTS700213": "add a federated credential for this service account",
}


class Credential:
    def __init__(
        self, identity: Identity, cloud: Cloud, clock: Clock, settings: Settings, scope: str = ""
    ) -> None:
        self._scope = scope or cloud.scope
        self._identity = identity
        self._cloud = cloud
        self._clock = clock
        self._settings = settings
        login = None if isinstance(identity, ManagedIdentity) else cloud.authority
        self._connections = Connections(login, cloud.ca_file, settings)
        self._token = ""
        self._renew_at = 0.0
        self._status = 0
        self._signing_in: asyncio.Task[None] | None = None

    async def token(self) -> str:
        """A valid token. Callers that need a new one share one sign-in, and its failure."""
        if not self._token or self._clock.now().timestamp() >= self._renew_at:
            if self._signing_in is None or self._signing_in.done():
                self._signing_in = asyncio.create_task(self._sign_in())
                self._signing_in.add_done_callback(lambda t: t.cancelled() or t.exception())
            await asyncio.shield(self._signing_in)
        return self._token

    def reject(self, token: str) -> None:
        """Azure has refused this token, whatever its expiry says."""
        if token == self._token:
            self._renew_at = 0.0

    async def close(self) -> None:
        if self._signing_in is not None:
            self._signing_in.cancel()
        await self._connections.close()

    async def _sign_in(self) -> None:
        self._status = 0
        try:
            info = await self._request()
        except (AzureError, ValueError, TypeError, KeyError, OSError) as error:
            # Not chained: the library's errors hold the request, and the secret in it.
            raise self._explain(error) from None
        life = info.expires_on - self._clock.now().timestamp()
        self._token = info.token
        self._renew_at = info.expires_on - min(_RENEW_EARLY, life / 2)

    async def _request(self) -> AccessTokenInfo:
        managed = isinstance(self._identity, ManagedIdentity)
        # Built anew each time: that reads rotated files, and drops a token that Azure refused.
        async with (
            asyncio.timeout(self._settings.metadata_timeout if managed else None),
            self._build() as credential,
        ):
            return await credential.get_token_info(self._scope)

    def _build(self) -> AsyncSupportsTokenInfo:
        identity = self._identity
        if isinstance(identity, AzureCli):
            # The library offers no way to give az an environment of its own.
            os.environ["AZURE_CORE_COLLECT_TELEMETRY"] = "0"
            return aio.AzureCliCredential(subscription=identity.subscription, process_timeout=30)
        options: dict[str, Any] = {"transport": self._connections.transport(), "retry_total": 0}
        options["raw_response_hook"] = self._note_status
        if isinstance(identity, ManagedIdentity):
            if identity.resource_id:
                named = {"resource_id": identity.resource_id}
                return aio.ManagedIdentityCredential(identity_config=named, **options)
            return aio.ManagedIdentityCredential(client_id=identity.client_id, **options)
        if isinstance(identity, CredentialFile):
            identity = _certificate_in(identity.path)
        options |= {"authority": self._cloud.authority, "client_id": identity.client_id}
        options["tenant_id"] = identity.tenant
        if isinstance(identity, ClientSecret):
            return aio.ClientSecretCredential(client_secret=identity.secret, **options)
        if isinstance(identity, WorkloadIdentity):
            return aio.WorkloadIdentityCredential(token_file_path=identity.token_file, **options)
        return aio.CertificateCredential(
            certificate_data=identity.data, password=identity.password, **options
        )

    def _note_status(self, response: PipelineResponse[Any, Any]) -> None:
        """The library's error has no status where the answer is not JSON, as in an outage."""
        self._status = response.http_response.status_code

    def _explain(self, error: Exception) -> ArmError:
        identity = self._identity
        said = " ".join(str(getattr(error, "message", error)).partition("\nContent:")[0].split())
        if isinstance(identity, ClientSecret) and identity.secret:
            said = said.replace(identity.secret, "(secret)")
        status = getattr(error, "status_code", None) or self._status
        busy = status in (408, 429) or status >= 500
        if isinstance(identity, AzureCli):
            return NoCredential(f"az gave no token: {said}", fix="run `az login`")
        if isinstance(identity, ManagedIdentity):
            kind = NoCredential if isinstance(error, _NO_METADATA) else SignInError
            return kind(
                f"the managed identity {identity.client_id or identity.resource_id} gave no token: "
                f"{said or 'the metadata service did not answer'}",
                fix="run on an Azure machine that has this identity, or use another kind",
                transient=busy or status in (404, 410),
            )
        if isinstance(error, ServiceRequestError | ServiceResponseError):
            return Unreachable(f"cannot reach {self._cloud.authority}: {said}")
        who = identity.path if isinstance(identity, CredentialFile) else identity.client_id
        fix = next(
            (fix for code, fix in _FIXES.items() if f"{code}:" in said),
            "check the tenant id, the client id, and the secret, token file or certificate "
            "(PEM or PKCS#12, with its private key)",
        )
        return SignInError(f"cannot sign in as {who}: {said}", fix=fix, transient=busy)


_NO_METADATA = (CredentialUnavailableError, TimeoutError)


def _certificate_in(path: str) -> Certificate:
    try:
        found = json.loads(read_credential(path))
        data = base64.b64decode(found["client_secret"])
        return Certificate(found["tenant_id"], found["client_id"], data)
    except (ValueError, KeyError, TypeError):
        raise SignInError(
            f"{path} is not the credential file of a user-assigned identity",
            fix="it is JSON with tenant_id, client_id and client_secret (a base64 certificate)",
        ) from None
