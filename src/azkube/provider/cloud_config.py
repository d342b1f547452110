"""The Secret `<name>-azure-json`, from which a machine's bootstrap data takes azure.json."""

import json

from azkube.api import labels
from azkube.api.azure.cluster import AzureCluster
from azkube.api.base import ObjectMeta
from azkube.api.kubernetes import Secret
from azkube.arm.errors import MissingReference
from azkube.arm.session import Azure
from azkube.provider.cluster_identity import SECRET_TYPES, identity_of, stored_secret
from azkube.provider.desired.azure_json import KEYS, NodeCredential, azure_json
from azkube.provider.desired.blueprint import Blueprint, Drafted
from azkube.provider.desired.identities import identity_references, is_made_with_cluster
from azkube.provider.desired.scope import Scope
from azkube.provider.work import stored_ledger
from azkube.runtime.controller import Context, Waiting
from azkube.runtime.objects import Objects, set_owner

SECRET_CHANGED = "azkube.io/client-secret-changed"


async def write_cloud_config(
    obj: Drafted, scope: Scope, azure: Azure, ctx: Context
) -> Waiting | None:
    name = f"{obj.name}-azure-json"
    secret = ctx.objects.get(Secret, obj.namespace, name)
    if secret is not None and secret.metadata.labels.get(scope.name) != "owned":
        return None  # The person's own.
    credential = await _credential(Blueprint.of(obj), scope, azure, ctx)
    if isinstance(credential, Waiting):
        return credential
    if secret is not None:
        # Before any call to Azure: a machine that the same `apply` adds is about to read it.
        await _rotate(secret, credential, ctx)
    subnet = scope.subnet(scope.network.subnets_for("node")[0].name)
    is_ours = subnet in stored_ledger(scope.azure_cluster).entries
    text = azure_json(scope, credential, None if is_ours else await azure.engine.shared(subnet))

    marks = {scope.name: "owned", labels.CLUSTER_NAME: scope.name}
    wanted = secret or Secret(metadata=ObjectMeta(name=name, namespace=obj.namespace, labels=marks))
    set_owner(wanted, obj, controller=True)
    for key in KEYS:
        wanted.set_text(key, text)
    if secret is not None:
        await ctx.objects.save(wanted)
        return None
    await ctx.objects.create(wanted)
    if credential.secret:
        ctx.notify(obj, f"{obj.ref} has no managed identity, so its nodes get the client secret")
    return None


def client_secret_in(text: str | bytes) -> str:
    """Empty if this is not an azure.json, or one without a client secret."""
    try:
        return str(json.loads(text).get("aadClientSecret") or "")
    except (ValueError, AttributeError):
        return ""


def secret_for_nodes(azure_cluster: AzureCluster, objects: Objects) -> str:
    """What machines without a managed identity sign in with."""
    identity = identity_of(azure_cluster, objects)
    secret = stored_secret(identity, objects) if identity.spec.type in SECRET_TYPES else None
    return (secret or b"").decode(errors="replace").strip()


async def _rotate(secret: Secret, credential: NodeCredential, ctx: Context) -> None:
    text = secret.binary(KEYS[0]) or b""
    if client_secret_in(text) in ("", credential.secret):
        return
    secret.metadata.annotations[SECRET_CHANGED] = f"{ctx.clock.now():%Y-%m-%dT%H:%M:%SZ}"
    if credential.secret:
        fresh = {"aadClientId": credential.client_id, "aadClientSecret": credential.secret}
        for key in KEYS:
            secret.set_text(key, json.dumps(json.loads(text) | fresh, indent=4))
        await ctx.objects.save(secret)


async def _credential(
    blueprint: Blueprint, scope: Scope, azure: Azure, ctx: Context
) -> NodeCredential | Waiting:
    """From the manifest alone: whatever `azure` signed in with stays out of it."""
    identity = identity_of(scope.azure_cluster, ctx.objects)
    tenant = identity.spec.tenant_id
    if blueprint.spec.identity == "SystemAssigned":
        return NodeCredential(tenant, managed=True)
    if blueprint.spec.identity == "None":
        secret = secret_for_nodes(scope.azure_cluster, ctx.objects)
        return NodeCredential(tenant, client_id=identity.spec.client_id, secret=secret)
    first = identity_references(blueprint)[0]
    max_age = ctx.clock.monotonic() - ctx.drift_known_after
    if live := await azure.engine.steady(first.id, max_age):
        properties = live["properties"]
        tenant = tenant or properties.get("tenantId", "")
        return NodeCredential(tenant, managed=True, client_id=properties["clientId"])
    if is_made_with_cluster(scope, first.id):
        return Waiting("WaitingForIdentity", f"{first.id.name} is being created", ctx.timing.poll)
    raise MissingReference(first)
