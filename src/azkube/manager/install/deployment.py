"""The manager as it runs in the cluster."""

from azkube.api.base import Json
from azkube.manager.install import names
from azkube.manager.install.settings import DEFAULT_IMAGE, Settings

USER = 65532
"""As in the Dockerfile."""
_PODS = {"app.kubernetes.io/name": names.MANAGER}


def deployment(settings: Settings) -> list[Json]:
    """The Service, the Deployment and its disruption budget."""
    port = {"name": "https", "port": 443, "targetPort": "webhooks"}
    template = {
        "metadata": {"labels": {**_PODS, names.PART_OF: "azkube"}},
        "spec": _pod(settings),
    }
    selector = {"matchLabels": _PODS}
    # While no replica answers the webhooks, nobody can change a cluster.
    strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}}
    return [
        {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": names.metadata(names.WEBHOOK_SERVICE, settings.namespace),
            "spec": {"selector": _PODS, "ports": [port]},
        },
        {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": names.metadata(names.MANAGER, settings.namespace),
            "spec": {
                "replicas": 2,
                "selector": selector,
                "strategy": strategy,
                "template": template,
            },
        },
        {
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": names.metadata(names.MANAGER, settings.namespace),
            "spec": {"maxUnavailable": 1, "selector": selector},
        },
    ]


def _pod(settings: Settings) -> Json:
    # Where an AzureClusterIdentity of the type WorkloadIdentity looks for its token.
    token = {
        "audience": "api://AzureADTokenExchange",
        "expirationSeconds": 3600,
        "path": "azure-identity-token",
    }
    return {
        "serviceAccountName": names.MANAGER,
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "enableServiceLinks": False,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": USER,
            "runAsGroup": USER,
            "fsGroup": USER,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "topologySpreadConstraints": [
            {
                "maxSkew": 1,
                "topologyKey": "kubernetes.io/hostname",
                "whenUnsatisfiable": "ScheduleAnyway",
                "labelSelector": {"matchLabels": _PODS},
            }
        ],
        "containers": [_container(settings)],
        "volumes": [
            {"name": "scratch", "emptyDir": {"sizeLimit": "1Gi"}},
            {"name": "azure-token", "projected": {"sources": [{"serviceAccountToken": token}]}},
        ],
    }


def _container(settings: Settings) -> Json:
    # The namespace is the pod's own, since clusterctl and kustomize may choose another.
    arguments = ["manager", "--in-cluster", "--system-namespace=$(POD_NAMESPACE)", "--output=json"]
    arguments += ["--controllers=provider"] if settings.provider_only else []
    arguments += ["--sandbox"] if settings.sandbox else []
    return {
        "name": "manager",
        "image": settings.image or DEFAULT_IMAGE,
        "command": ["azkube"],
        "args": arguments,
        "env": [
            {"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
            {
                "name": "POD_NAMESPACE",
                "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}},
            },
            {"name": "HOME", "value": "/tmp"},
            {"name": "AZKUBE_HOME", "value": "/tmp/azkube"},
        ],
        "ports": [
            {"name": "webhooks", "containerPort": names.WEBHOOK_PORT},
            {"name": "probes", "containerPort": names.PROBE_PORT},
            {"name": "metrics", "containerPort": names.METRICS_PORT},
        ],
        "startupProbe": _probe("/healthz", every=2, failures=90),
        "livenessProbe": _probe("/healthz", every=20, failures=6),
        "readinessProbe": _probe("/readyz", every=5, failures=3),
        # No limits: memory grows with the fleet, and a throttled leader would lose its Lease.
        "resources": {"requests": {"cpu": "100m", "memory": "256Mi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [
            {"name": "scratch", "mountPath": "/tmp"},
            {"name": "azure-token", "mountPath": "/var/run/secrets/azure/tokens", "readOnly": True},
        ],
    }


def _probe(path: str, *, every: int, failures: int) -> Json:
    return {
        "httpGet": {"path": path, "port": "probes"},
        "periodSeconds": every,
        "timeoutSeconds": 5,
        "failureThreshold": failures,
    }
