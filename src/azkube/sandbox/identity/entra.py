"""Microsoft Entra's client-credentials flow, and the documents by which tools find it."""

import time
import uuid
from collections.abc import Mapping

from azkube.sandbox.arm import access
from azkube.sandbox.arm.calls import Caller, Reply
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import same, timestamp
from azkube.sandbox.arm.errors import Json
from azkube.sandbox.identity.tokens import Tokens

_TOKEN_SECONDS = 3599
_JWT_BEARER = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"


def grant_token(cloud: Cloud, tokens: Tokens, tenant: str, form: Mapping[str, str]) -> Reply:
    if refusal := _check_form(form) or _check_credential(cloud, form):
        return refusal
    client_id = form["client_id"]
    caller = Caller(client_id, access.principal_of(cloud, client_id), tenant)
    seconds = cloud.setting("tokenLife", _TOKEN_SECONDS)
    body = {
        "token_type": "Bearer",
        "expires_in": seconds,
        "ext_expires_in": seconds,
        "access_token": tokens.issue(caller, _resource_scope(form)[: -len("/.default")], seconds),
    }
    return Reply(200, body, {"Cache-Control": "no-store"})


def check_secret(cloud: Cloud, client_id: str, secret: str) -> Reply | None:
    """Entra's refusal, if any. Any secret is right for a client that has none configured."""
    clients = cloud.setting("principals", {})
    client: Json = next((c for id, c in clients.items() if same(id, client_id)), {})
    if secret in client.get("expiredSecrets", ()):
        return _refusal(
            401,
            "invalid_client",
            7000222,
            f"The provided client secret keys for app '{client_id}' are expired. Visit the Azure "
            "portal to create new keys for your app: https://aka.ms/NewClientSecret, or consider "
            "using certificate credentials for added security: https://aka.ms/certCreds.",
        )
    if not secret or secret != client.get("secret", secret):
        return _refusal(
            401,
            "invalid_client",
            7000215,
            "Invalid client secret provided. Ensure the secret being sent in the request is the "
            "client secret value, not the client secret ID, for a secret added to app "
            f"'{client_id}'.",
        )
    return None


def unavailable() -> Reply:
    message = "A transient error has occurred. Please try again."
    return _refusal(503, "temporarily_unavailable", 90033, message)


def _check_form(form: Mapping[str, str]) -> Reply | None:
    for name in ("grant_type", "client_id", "scope"):
        if not form.get(name):
            message = f"The request body must contain the following parameter: '{name}'."
            return _refusal(400, "invalid_request", 900144, message)
    if form["grant_type"] != "client_credentials":
        message = f"The app requested an unsupported grant type '{form['grant_type']}'."
        return _refusal(400, "unsupported_grant_type", 70003, message)
    if not _resource_scope(form):
        return _refusal(
            400,
            "invalid_scope",
            1002012,
            f"The provided value for scope {form['scope']} is not valid. Client credential flows "
            "must have a scope value with /.default suffixed to the resource identifier "
            "(application ID URI).",
        )
    return None


def _resource_scope(form: Mapping[str, str]) -> str:
    return next((scope for scope in form["scope"].split() if scope.endswith("/.default")), "")


def _check_credential(cloud: Cloud, form: Mapping[str, str]) -> Reply | None:
    if "client_secret" in form:
        return check_secret(cloud, form["client_id"], form["client_secret"])
    if "client_assertion" not in form or form.get("client_assertion_type") != _JWT_BEARER:
        return _refusal(
            401,
            "invalid_client",
            7000216,
            "'client_assertion', 'client_secret' or 'request' is required for the "
            "'client_credentials' grant type.",
        )
    # No certificate or federation is registered here, so only the shape can be wrong.
    if form["client_assertion"].count(".") != 2:
        return _refusal(400, "invalid_request", 50027, "JWT token is invalid or malformed.")
    return None


def _refusal(status: int, error: str, code: int, message: str) -> Reply:
    trace, correlation = str(uuid.uuid4()), str(uuid.uuid4())
    now = timestamp(int(time.time())).replace("T", " ").replace("+00:00", "Z")
    body = {
        "error": error,
        "error_description": (
            f"AADSTS{code}: {message}\r\nTrace ID: {trace}\r\nCorrelation ID: {correlation}\r\n"
            f"Timestamp: {now}"
        ),
        "error_codes": [code],
        "timestamp": now,
        "trace_id": trace,
        "correlation_id": correlation,
    }
    return Reply(status, body)


def openid_configuration(endpoint: str, tenant: str) -> Json:
    return {
        "issuer": f"{endpoint}/{tenant}/v2.0",
        "token_endpoint": f"{endpoint}/{tenant}/oauth2/v2.0/token",
        "authorization_endpoint": f"{endpoint}/{tenant}/oauth2/v2.0/authorize",
        "token_endpoint_auth_methods_supported": ["client_secret_post", "private_key_jwt"],
    }


def cloud_metadata(endpoint: str) -> Json:
    """Terraform takes a cloud without `tenant` and `identityProvider` for Azure Stack."""
    return {
        "name": "Sandbox",
        "resourceManager": f"{endpoint}/",
        "microsoftGraphResourceId": f"{endpoint}/",
        "authentication": {
            "loginEndpoint": endpoint,
            "audiences": [f"{endpoint}/"],
            "tenant": "common",
            "identityProvider": "AAD",
        },
        "suffixes": {"keyVaultDns": "vault.test", "storage": "storage.test"},
    }
