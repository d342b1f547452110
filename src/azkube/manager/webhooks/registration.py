"""The webhook configurations: which requests an API server sends here."""

from azkube.api.base import Json
from azkube.api.kinds import INFRASTRUCTURE, KINDS, Kind
from azkube.manager.install.names import SYSTEM_NAMESPACE, WEBHOOK_SERVICE, WEBHOOKS, metadata
from azkube.store.kubernetes.api import FIELD_MANAGER

_SCALED = ("KubeadmControlPlane", "MachineDeployment", "MachineSet", "MachinePool")
# Controllers write what they have worked out, and commands what they have checked. So neither
# needs a manager that answers.
_NOT_OURS = (
    "!(has(request.options) && has(request.options.fieldManager)"
    f" && request.options.fieldManager == '{FIELD_MANAGER}')"
)
# So that a finalizer can be removed while no manager runs.
_NOT_DELETING = "oldObject == null || !has(oldObject.metadata.deletionTimestamp)"


def served_kinds(*, provider_only: bool) -> list[Kind]:
    return [k for k in KINDS if k.group and (k.group == INFRASTRUCTURE or not provider_only)]


def client_config(path: str, namespace: str = SYSTEM_NAMESPACE, url: str | None = None) -> Json:
    """Without its `caBundle`, which the manager adds."""
    if url:
        return {"url": url.rstrip("/") + path}
    return {"service": {"namespace": namespace, "name": WEBHOOK_SERVICE, "path": path, "port": 443}}


def configurations(
    namespace: str = SYSTEM_NAMESPACE, *, provider_only: bool = False, url: str | None = None
) -> list[Json]:
    kinds = served_kinds(provider_only=provider_only)
    return [
        {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": f"{sort}WebhookConfiguration",
            "metadata": metadata(WEBHOOKS),
            "webhooks": [
                {
                    "name": f"{verb}.azkube.io",
                    "admissionReviewVersions": ["v1"],
                    "clientConfig": client_config(f"/{verb}", namespace, url),
                    "rules": _rules(kinds, with_scale=verb == "validate"),
                    "matchConditions": [
                        {"name": "not-written-by-azkube", "expression": _NOT_OURS},
                        {"name": "not-being-deleted", "expression": _NOT_DELETING},
                    ],
                    "failurePolicy": "Fail",
                    "sideEffects": "None",
                    "timeoutSeconds": 30,
                }
            ],
        }
        for sort, verb in (("Mutating", "default"), ("Validating", "validate"))
    ]


def _rules(kinds: list[Kind], *, with_scale: bool) -> list[Json]:
    """Every version, so that a message names a field as the person wrote it."""
    groups: dict[str, list[str]] = {}
    for kind in kinds:
        groups.setdefault(kind.group, []).append(kind.plural)
        if with_scale and kind.name in _SCALED:
            groups[kind.group].append(f"{kind.plural}/scale")
    return [
        {
            "apiGroups": [group],
            "apiVersions": ["*"],
            "operations": ["CREATE", "UPDATE"],
            "resources": resources,
            "scope": "Namespaced",
        }
        for group, resources in groups.items()
    ]
