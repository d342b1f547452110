"""What a manager that serves many people demands of a credential, even under an override."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from azkube.api.azure.identity import AzureClusterIdentity
from azkube.api.errors import UserError
from azkube.provider.cluster_identity import SECRET_TYPES, require_lent_secrets, required_secret
from azkube.runtime.objects import Objects

CREDENTIAL_DIR = "AZKUBE_CREDENTIAL_DIR"


def require_own_credential(
    identity: AzureClusterIdentity, objects: Objects, env: Mapping[str, str]
) -> None:
    spec, field = identity.spec, f"{identity.ref} spec"
    is_certificate = spec.type == "ServicePrincipalCertificate"
    if is_certificate and spec.cert_path:
        require_offered_file(spec.cert_path, f"{field}.certPath", env)
    elif is_certificate or spec.type in SECRET_TYPES:
        require_lent_secrets(identity, objects)
        required_secret(identity, objects)
    path = spec.user_assigned_identity_credentials_path
    if spec.type == "UserAssignedIdentityCredential" and path:
        require_offered_file(path, f"{field}.userAssignedIdentityCredentialsPath", env)
    is_nameless = {
        "UserAssignedMSI": not (spec.client_id or spec.resource_id.removeprefix("azure://")),
        "WorkloadIdentity": not (spec.client_id and spec.tenant_id),
    }
    if is_nameless.get(spec.type):
        raise UserError(
            f"cannot sign in as {identity.ref}",
            cause="it does not say who it is, and the manager's own credential is never used",
            field=f"{field}.clientID",
            fix="set clientID and tenantID",
            reason="NoCredential",
        )


def require_offered_file(path: str, field: str, env: Mapping[str, str]) -> None:
    """Any other could be the manager's own key, or a device that is read without end."""
    folder = env.get(CREDENTIAL_DIR, "")
    with suppress(ValueError):  # No path can hold such a character.
        if folder and Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
            return
    raise UserError(
        "the manager does not offer that credential file",
        cause=f"it is not below {folder}" if folder else f"the manager has no {CREDENTIAL_DIR}",
        field=field,
        fix=f"put the credential in a Secret, or have the file mounted below the manager's "
        f"{CREDENTIAL_DIR}",
        reason="FileNotOffered",
    )
