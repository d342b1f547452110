"""The Secrets and ConfigMaps that a ManagedCluster's `operatorSpec` asks for."""

import base64

from azkube.api import labels
from azkube.api.base import Json, ObjectMeta
from azkube.api.kubernetes import ConfigMap, Secret
from azkube.api.paths import dig_dotted as dig
from azkube.arm.errors import ArmError
from azkube.arm.session import Azure
from azkube.provider.aso.scope import AsoScope
from azkube.runtime.controller import Context
from azkube.runtime.objects import is_owned_by, set_owner

_ACTIONS = {
    "secrets.adminCredentials": "listClusterAdminCredential",
    "secrets.userCredentials": "listClusterUserCredential",
}
_ISSUER = "configMaps.oidcIssuerProfile"


async def keep_exports(ctx: Context, scope: AsoScope, azure: Azure, live: Json) -> None:
    asked = dig(scope.managed_cluster.body, "spec.operatorSpec")
    kept_anyway = {"name": labels.secret_name(scope.name, "kubeconfig"), "key": "value"}
    for path, action in _ACTIONS.items():
        if dig(asked, path) not in (None, kept_anyway):
            reply = await azure.client.post(scope.cluster_id, action)
            try:
                text = base64.b64decode(reply["kubeconfigs"][0]["value"]).decode()
            except (LookupError, TypeError, ValueError):
                raise ArmError("AKS gave no kubeconfig", transient=True) from None
            await _store(ctx, scope, Secret, path, text)
    if dig(asked, _ISSUER) and (url := dig(live, "properties.oidcIssuerProfile.issuerURL")):
        await _store(ctx, scope, ConfigMap, _ISSUER, url)


async def _store(
    ctx: Context, scope: AsoScope, kind: type[Secret | ConfigMap], path: str, text: str
) -> None:
    source, at = scope.managed_cluster, f"spec.operatorSpec.{path}"
    plane, name, key = source.holder, source.text(f"{at}.name"), source.text(f"{at}.key")
    held: Secret | ConfigMap | None = ctx.objects.get(kind, plane.namespace, name)
    if held and not is_owned_by(held, plane):
        cause = f"{held.ref} exists, and was not made for this cluster"
        raise source.refusal(f"{at}.name", cause, "choose another name").error(plane)
    member = {labels.CLUSTER_NAME: scope.name}
    target = held or kind(metadata=ObjectMeta(name=name, namespace=plane.namespace, labels=member))
    if isinstance(target, Secret):
        target.set_text(key, text)
    else:
        target.data[key] = text
    if held:
        await ctx.objects.save(target)
    else:
        set_owner(target, plane, controller=True)
        await ctx.objects.create(target)
