"""Lays the merge patches of a cluster or pool, written for ASO's objects, over ARM's body. Pure."""

from collections.abc import Iterator, Sequence
from typing import Any

from azkube.api.azure.aso_patches import CLUSTER_PATCHES, patch_faults, read_patch
from azkube.api.errors import UserError
from azkube.api.refusal import Refusal
from azkube.arm.resource import Json

# Translation wants an owner, but only the body is kept.
_GROUP = "/subscriptions/any/resourceGroups/any"
_CLUSTER = f"{_GROUP}/providers/Microsoft.ContainerService/managedClusters/any"


def patch_refusals(field: str, texts: Sequence[str]) -> Iterator[Refusal]:
    for index, text in enumerate(texts):
        at, faults = f"spec.{field}[{index}]", list(patch_faults(field, text))
        yield from (Refusal(at, each.cause, each.fix) for each in faults)
        try:
            if not faults:
                _translated(field, text)
        except (UserError, ValueError) as error:
            cause = getattr(error, "cause", None) or str(error)
            yield Refusal(at, f"it cannot be translated: {cause}", "correct it")


def patched(body: Json, field: str, texts: Sequence[str]) -> Json:
    """For patches that have no refusals. Each is laid over the result of those before it."""
    for text in texts:
        body = _merged(body, _translated(field, text))
    return body


def _translated(field: str, text: str) -> Json:
    from azkube.api.azure.aso import AzureASOManagedControlPlane
    from azkube.provider.aso.embedded import CLUSTER, POOL, Embedded
    from azkube.provider.aso.translation import Translator

    kind, owner = (CLUSTER, _GROUP) if field == CLUSTER_PATCHES else (POOL, _CLUSTER)
    spec = read_patch(text).get("spec", {}) | {"owner": {"armId": owner}}
    resource = {"kind": kind, "metadata": {"name": "any"}, "spec": spec}
    holder = AzureASOManagedControlPlane.model_validate({"metadata": {"name": "any"}, "spec": {}})
    holder.spec.resources.append(resource)
    return Translator("any", (), lambda *_: None).resource(Embedded(holder, 0)).body


def _merged(target: Any, patch: Any) -> Any:
    """RFC 7386."""
    if not isinstance(patch, dict):
        return patch
    result = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        elif key == "userAssignedIdentities":  # A list in the patch, so it is replaced whole.
            result[key] = value
        else:
            result[key] = _merged(result.get(key), value)
    return result
