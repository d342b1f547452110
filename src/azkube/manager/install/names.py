"""The names by which the parts of an installation find one another."""

from azkube.api.base import Json
from azkube.store.kubernetes.mark import MARK as MARK
from azkube.store.kubernetes.mark import SYSTEM_NAMESPACE as SYSTEM_NAMESPACE

MANAGER = "azkube-manager"
WEBHOOKS = "azkube"
WEBHOOK_SERVICE = "azkube-webhook"
WEBHOOK_SECRET = "azkube-webhook-tls"
WEBHOOK_PORT = 9443
PROBE_PORT = 9440
METRICS_PORT = 8080

PROVIDER_LABEL = "cluster.x-k8s.io/provider"
PROVIDER = "infrastructure-azkube"
PART_OF = "app.kubernetes.io/part-of"
"""Says `azkube` on all that we install. Helm and clusterctl leave this label alone."""


def metadata(name: str, namespace: str | None = None, labels: Json | None = None) -> Json:
    place = {"namespace": namespace} if namespace else {}
    own = {PART_OF: "azkube", "app.kubernetes.io/managed-by": "azkube"}
    return {"name": name, **place, "labels": own | (labels or {})}


def is_ours(obj: Json) -> bool:
    """Upstream's CRD applied over ours keeps our label, and adds marks of its own."""
    labels = obj["metadata"].get("labels") or {}
    return (
        labels.get(PART_OF) == "azkube"
        and labels.get(PROVIDER_LABEL, PROVIDER) == PROVIDER
        and "controller-gen.kubebuilder.io/version"
        not in (obj["metadata"].get("annotations") or {})
    )
