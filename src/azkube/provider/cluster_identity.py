"""AzureClusterIdentity: finding a cluster's, and keeping it and its Secret while they are needed.

A cluster cannot be deleted from Azure without signing in, so both must outlive it.
"""

import hashlib
from collections.abc import Mapping
from functools import partial

from azkube.api.azure.cluster import AzureCluster
from azkube.api.azure.identity import AzureClusterIdentity
from azkube.api.azure.managed_control_plane import AzureManagedControlPlane
from azkube.api.base import Object
from azkube.api.errors import UserError
from azkube.api.kubernetes import Secret
from azkube.api.references import named_by
from azkube.runtime.controller import Context, Controller, Done, Outcome, Waiting
from azkube.runtime.objects import Objects

SECRET_TYPES = ("ServicePrincipal", "ManualServicePrincipal")
LENT_TO = "azkube.io/allowed-namespaces"
"""On a Secret: the other namespaces whose objects may name it, parted by commas, or `*`."""
_User = AzureCluster | AzureManagedControlPlane
_SECRET_KEY = "clientSecret"
_FINALIZER = "azkube.io/identity-in-use"
_HELD_SECRET = "azkube.io/held-secret"


def identity_of(azure_cluster: AzureCluster, objects: Objects) -> AzureClusterIdentity:
    """Raises unless it exists. Whether it may be used is settled on signing in."""
    namespace, name = _referenced(azure_cluster)
    identity = objects.peek(AzureClusterIdentity, namespace, name)
    if identity is None:
        missing = f"there is no AzureClusterIdentity {name} in namespace {namespace}"
        raise UserError(
            f"cannot sign in to Azure for {azure_cluster.ref}",
            cause=missing if name else "it names no AzureClusterIdentity",
            field=f"{azure_cluster.ref} spec.identityRef",
            fix="add the identity to the manifest, or name one that exists",
            reason="MissingIdentity",
        )
    return identity


def require_allowed(
    identity: AzureClusterIdentity, namespace: str, labels: Mapping[str, str]
) -> None:
    """`labels` are those of the Namespace, where there is such an object."""
    if not _allows(identity, namespace, labels):
        raise UserError(
            f"{identity.ref} may not be used from namespace {namespace}",
            cause="without allowedNamespaces no namespace is allowed, not even its own"
            if identity.spec.allowed_namespaces is None
            else "neither its list nor its selector takes that namespace",
            field=f"{identity.ref} spec.allowedNamespaces",
            fix=f"add {namespace} to its list, or write `allowedNamespaces: {{}}`",
            reason="NamespaceNotAllowedByIdentity",
        )


def require_lent_secrets(holder: Object, objects: Objects) -> None:
    """Or whoever may write an object in one namespace could use the Secrets of every other."""
    for named in named_by(holder.to_json()):
        if named.kind == Secret.KIND and not _is_lent(named.namespace, named.name, holder, objects):
            raise UserError(
                f"{holder.ref} may not read a Secret of namespace {named.namespace}",
                cause=f"no Secret {named.name} there is lent to namespace {holder.namespace}",
                field=f"{holder.ref} {named.path}",
                fix=f"keep the Secret in {holder.namespace}, or give it the annotation "
                f"`{LENT_TO}: {holder.namespace}`",
                reason="NamespaceNotAllowedBySecret",
            )


def _is_lent(namespace: str, name: str, holder: Object, objects: Objects) -> bool:
    if namespace == holder.namespace:
        return True
    secret = objects.peek(Secret, namespace, name)
    lent_to = secret.metadata.annotations.get(LENT_TO, "") if secret else ""
    return bool({"*", holder.namespace} & set(lent_to.replace(",", " ").split()))


def stored_secret(identity: AzureClusterIdentity, objects: Objects) -> bytes | None:
    secret = objects.peek(Secret, *_secret_of(identity))
    return secret.binary(_SECRET_KEY) if secret else None


def required_secret(identity: AzureClusterIdentity, objects: Objects) -> bytes:
    if value := stored_secret(identity, objects):
        return value
    namespace, name = _secret_of(identity)
    raise UserError(
        f"cannot sign in as {identity.ref}",
        cause=f"namespace {namespace} has no Secret {name} with the key {_SECRET_KEY}"
        if name
        else "it names no Secret",
        field=f"{identity.ref} spec.clientSecret",
        fix=f"apply a Secret that holds the credential under {_SECRET_KEY}, and name it here",
        reason="NoCredential",
    )


def _may_hold(identity: AzureClusterIdentity, objects: Objects, *, is_shared: bool) -> bool:
    """A finalizer on a stranger's Secret would keep it, and its namespace, from being deleted."""
    namespace, name = _secret_of(identity)
    return bool(name) and (not is_shared or _is_lent(namespace, name, identity, objects))


async def _reconcile(identity: AzureClusterIdentity, ctx: Context, *, is_shared: bool) -> Outcome:
    may_hold = _may_hold(identity, ctx.objects, is_shared=is_shared)
    await _hold_secret(identity, ctx, wanted=may_hold and bool(_users(identity, ctx.objects)))
    return Done()


async def _finalize(identity: AzureClusterIdentity, ctx: Context, *, is_shared: bool) -> Outcome:
    users = _users(identity, ctx.objects)
    may_hold = _may_hold(identity, ctx.objects, is_shared=is_shared)
    await _hold_secret(identity, ctx, wanted=may_hold and bool(users))
    if users:
        return Waiting("InUse", f"still used by {', '.join(each.ref for each in users)}")
    return Done()


async def _hold_secret(identity: AzureClusterIdentity, ctx: Context, *, wanted: bool) -> None:
    # Several identities may share one Secret, so each has a finalizer of its own.
    digest = hashlib.sha256(f"{identity.namespace}/{identity.name}".encode()).hexdigest()
    finalizer = f"azkube.io/identity-{digest[:16]}"
    annotations = identity.metadata.annotations
    current = "/".join(_secret_of(identity)) if wanted else ""
    if (earlier := annotations.pop(_HELD_SECRET, "")) and earlier != current:
        namespace, _, name = earlier.partition("/")
        secret = ctx.objects.get(Secret, namespace, name)
        if secret and finalizer in secret.metadata.finalizers:
            secret.metadata.finalizers.remove(finalizer)
            await ctx.objects.save(secret)
    if current:
        annotations[_HELD_SECRET] = current
        await ctx.objects.save(identity)
        secret = ctx.objects.get(Secret, *_secret_of(identity))
        if secret and finalizer not in secret.metadata.finalizers:
            secret.metadata.finalizers.append(finalizer)
            await ctx.objects.save(secret)


def _users(identity: AzureClusterIdentity, objects: Objects) -> list[_User]:
    # Or each change of a status in the fleet would bring a shared identity another reconcile.
    specs = objects.for_specs()
    return [
        *specs.users_of(AzureCluster, identity),
        *specs.users_of(AzureManagedControlPlane, identity),
    ]


def _referenced(azure_cluster: _User) -> tuple[str, str]:
    reference = azure_cluster.spec.identity_ref
    if reference is None:
        return azure_cluster.namespace, ""
    return reference.namespace or azure_cluster.namespace, reference.name or ""


def _secret_of(identity: AzureClusterIdentity) -> tuple[str, str]:
    reference = identity.spec.client_secret
    return reference.namespace or identity.namespace, reference.name


def _allows(identity: AzureClusterIdentity, namespace: str, labels: Mapping[str, str]) -> bool:
    allowed = identity.spec.allowed_namespaces
    if allowed is None:
        return False
    if namespace in (allowed.names or ()) or (allowed.names is None and allowed.selector is None):
        return True
    known_labels = {**labels, "kubernetes.io/metadata.name": namespace}
    selector = allowed.selector
    return selector is not None and not selector.is_empty and selector.matches(known_labels)


def controller(*, is_shared: bool = False) -> Controller[AzureClusterIdentity]:
    reconcile, finalize = (partial(each, is_shared=is_shared) for each in (_reconcile, _finalize))
    return Controller(AzureClusterIdentity, reconcile, finalize, _FINALIZER)
