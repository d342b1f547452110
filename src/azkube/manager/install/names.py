"""The names by which the parts of an installation find one another."""

from azkube.api.base import Json

SYSTEM_NAMESPACE = "azkube-system"
MANAGER = "azkube-manager"
MARK = "azkube-home"
WEBHOOKS = "azkube"
WEBHOOK_SERVICE = "azkube-webhook"
WEBHOOK_SECRET = "azkube-webhook-tls"
WEBHOOK_PORT = 9443
PROBE_PORT = 9440
METRICS_PORT = 8080

PART_OF = "app.kubernetes.io/part-of"
"""Says `azkube` on all that we install. Helm and clusterctl leave this label alone."""


def metadata(name: str, namespace: str | None = None, labels: Json | None = None) -> Json:
    place = {"namespace": namespace} if namespace else {}
    return {"name": name, **place, "labels": {PART_OF: "azkube", **(labels or {})}}


def is_ours(obj: Json) -> bool:
    return bool((obj["metadata"].get("labels") or {}).get(PART_OF) == "azkube")
