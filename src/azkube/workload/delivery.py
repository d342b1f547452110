"""Puts people's own objects into a cluster, as a ClusterResourceSet does."""

from contextlib import suppress

from azkube.workload.client import Json, Workload
from azkube.workload.errors import Conflict, Refused

# What others need comes first. Webhooks come last: until their server runs they refuse writes.
_FIRST = (
    *("Namespace", "CustomResourceDefinition", "PriorityClass", "StorageClass"),
    *("PersistentVolume", "PersistentVolumeClaim", "ServiceAccount", "Secret", "ConfigMap"),
    *("LimitRange", "ClusterRole", "Role", "ClusterRoleBinding", "RoleBinding"),
)
_LAST = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
_SERVERS_OWN = ("uid", "resourceVersion", "creationTimestamp", "generation", "managedFields")
_OTHERS_OWN = ("finalizers", "ownerReferences")


def rank(obj: Json) -> int:
    kind = obj["kind"]
    return _FIRST.index(kind) if kind in _FIRST else len(_FIRST) + (kind in _LAST)


async def deliver(workload: Workload, obj: Json, *, overwrite: bool) -> None:
    """Create the object. One that exists is left alone, or with `overwrite` made equal to it."""
    api_version, kind = obj["apiVersion"], obj["kind"]
    metadata = {key: value for key, value in obj["metadata"].items() if key not in _SERVERS_OWN}
    namespace = metadata.pop("namespace", None) or "default"
    if await workload.is_namespaced(api_version, kind):
        metadata["namespace"] = namespace
    body = {**obj, "metadata": metadata}
    name = metadata.get("name")
    held = await workload.get(api_version, kind, name, namespace) if name else None
    if held is None:
        if overwrite:
            await workload.create(body)
        else:
            with suppress(Conflict):
                await workload.create(body)
    elif overwrite:
        kept = {k: v for k, v in held["metadata"].items() if k in (*_OTHERS_OWN, "resourceVersion")}
        try:
            await workload.replace({**body, "metadata": kept | metadata})
        except Refused:
            # The server fills in fields of a Job or a claim, and lets no write take them away.
            if not _holds(held, {**body, "status": None}):
                raise


def _holds(held: object, wanted: object) -> bool:
    if isinstance(held, dict) and isinstance(wanted, dict):
        return all(_holds(held.get(key), value) for key, value in wanted.items())
    if isinstance(held, list) and isinstance(wanted, list):
        return len(held) == len(wanted) and all(map(_holds, held, wanted))
    return wanted is None or held == wanted or (held is None and not wanted)
