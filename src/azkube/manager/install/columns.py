"""What `kubectl get` prints for each kind and version. People's scripts know upstream's columns."""

from azkube.api.base import Json


def _text(name: str, path: str, kind: str = "string") -> Json:
    return {"name": name, "type": kind, "jsonPath": path}


def _count(name: str, path: str) -> Json:
    return _text(name, path, "integer")


def _flag(name: str, path: str) -> Json:
    return _text(name, path, "boolean")


def _wide(column: Json, priority: int = 10) -> Json:
    """Shown only with `-o wide`."""
    return column | {"priority": priority}


def _extra(name: str, path: str) -> Json:
    return _wide(_text(name, path), 1)


def _condition(name: str, condition: str = "", part: str = "status") -> Json:
    return _text(name, f'.status.conditions[?(@.type=="{condition or name}")].{part}')


def _owner(kind: str) -> Json:
    return _text(kind, f'.metadata.ownerReferences[?(@.kind=="{kind}")].name')


def _address(name: str, kind: str) -> Json:
    return _wide(_text(name, f'.status.addresses[?(@.type=="{kind}")].address'))


def _tally(prefix: str, path: str) -> list[Json]:
    return [
        _count(f"{prefix} Desired", f"{path}.desiredReplicas"),
        _wide(_count(f"{prefix} Current", f"{path}.replicas")),
        _wide(_count(f"{prefix} Ready", f"{path}.readyReplicas")),
        _count(f"{prefix} Available", f"{path}.availableReplicas"),
        _count(f"{prefix} Up-to-date", f"{path}.upToDateReplicas"),
    ]


_AGE = _text("Age", ".metadata.creationTimestamp", "date")
_PHASE = _text("Phase", ".status.phase")
_PAUSED = _wide(_condition("Paused"))
_AVAILABLE = _condition("Available")
_CLUSTER = _text("Cluster", ".spec.clusterName")
_CLUSTER_LABEL = _text("Cluster", r".metadata.labels.cluster\.x-k8s\.io/cluster-name")
_VERSION = _text("Version", ".spec.version")
_TEMPLATE_VERSION = _text("Version", ".spec.template.spec.version")
_TOPOLOGY_VERSION = _text("Version", ".spec.topology.version")
_DESIRED = _count("Desired", ".spec.replicas")
_READY_COUNT = _count("Ready", ".status.readyReplicas")
_AVAILABLE_COUNT = _count("Available", ".status.availableReplicas")
_REPLICAS = [
    _DESIRED,
    _count("Current", ".status.replicas"),
    _READY_COUNT,
    _AVAILABLE_COUNT,
    _count("Up-to-date", ".status.upToDateReplicas"),
    _PAUSED,
]
_OLD_REPLICAS = [_wide(_DESIRED), _count("Replicas", ".status.replicas"), _READY_COUNT]
_OLD_ROLLOUT = [
    *_OLD_REPLICAS,
    _count("Updated", ".status.updatedReplicas"),
    _count("Unavailable", ".status.unavailableReplicas"),
]
_DRAIN = [_text("Behavior", ".spec.drain.behavior"), _text("Order", ".spec.drain.order"), _AGE]
_READY = _condition("Ready")
_READY_FIELD = _text("Ready", ".status.ready")
_WHY = [
    _condition("Reason", "Ready", "reason"),
    _wide(_condition("Message", "Ready", "message"), 1),
]
_HEALTH = [_READY, _condition("Severity", "Ready", "severity"), *_WHY]
_STATE = _text("State", ".status.provisioningState")

_V1BETA2 = {
    "Cluster": [
        *(_text("ClusterClass", ".spec.topology.classRef.name"), _AVAILABLE),
        *_tally("CP", ".status.controlPlane"),
        *_tally("W", ".status.workers"),
        *(_PAUSED, _PHASE, _AGE, _TOPOLOGY_VERSION),
    ],
    "ClusterClass": [_PAUSED, _condition("Variables Ready", "VariablesReady"), _AGE],
    "ClusterResourceSet": [_condition("Applied", "ResourcesApplied"), _PAUSED, _AGE],
    "ClusterResourceSetBinding": [_CLUSTER, _AGE],
    "KubeadmConfig": [
        *(_CLUSTER_LABEL, _PAUSED),
        *(_text("Data secret created", ".status.initialization.dataSecretCreated"), _AGE),
    ],
    "KubeadmConfigTemplate": [_owner("ClusterClass"), _owner("Cluster"), _AGE],
    "KubeadmControlPlane": [
        *(_CLUSTER_LABEL, _AVAILABLE, *_REPLICAS),
        *(_flag("Initialized", ".status.initialization.controlPlaneInitialized"), _AGE, _VERSION),
    ],
    "KubeadmControlPlaneTemplate": [_owner("ClusterClass"), _AGE],
    "Machine": [
        *(_CLUSTER, _text("Node Name", ".status.nodeRef.name")),
        _wide(_text("Provider ID", ".spec.providerID")),
        _text("Failure domain", ".status.failureDomain"),
        *(_READY, _AVAILABLE, _condition("Up-to-date", "UpToDate")),
        *(_address("Internal-IP", "InternalIP"), _address("External-IP", "ExternalIP")),
        *(_wide(_text("OS-Image", ".status.nodeInfo.osImage")), _PAUSED, _PHASE, _AGE, _VERSION),
    ],
    "MachineDeployment": [_CLUSTER, _AVAILABLE, *_REPLICAS, _PHASE, _AGE, _TEMPLATE_VERSION],
    "MachineDrainRule": _DRAIN,
    "MachineHealthCheck": [
        *(_CLUSTER, _count("Replicas", ".status.expectedMachines")),
        *(_count("Healthy", ".status.currentHealthy"), _PAUSED, _AGE),
    ],
    "MachinePool": [_CLUSTER, *_REPLICAS, _PHASE, _AGE, _TEMPLATE_VERSION],
    "MachineSet": [_CLUSTER, *_REPLICAS, _AGE, _TEMPLATE_VERSION],
}

_V1BETA1 = {
    "Cluster": [_text("ClusterClass", ".spec.topology.class"), _PHASE, _AGE, _TOPOLOGY_VERSION],
    "ClusterClass": [_AGE],
    "ClusterResourceSet": [_AGE],
    "ClusterResourceSetBinding": [_AGE],
    "KubeadmConfig": [_CLUSTER_LABEL, _AGE],
    "KubeadmConfigTemplate": [_AGE],
    "KubeadmControlPlane": [
        *(_CLUSTER_LABEL, _flag("Initialized", ".status.initialized")),
        *(_flag("API Server Available", ".status.ready"), *_OLD_ROLLOUT, _AGE, _VERSION),
    ],
    "KubeadmControlPlaneTemplate": [_AGE],
    "Machine": [
        *(_CLUSTER, _text("NodeName", ".status.nodeRef.name")),
        *(_text("ProviderID", ".spec.providerID"), _PHASE, _AGE, _VERSION),
    ],
    "MachineDeployment": [_CLUSTER, *_OLD_ROLLOUT, _PHASE, _AGE, _TEMPLATE_VERSION],
    "MachineDrainRule": _DRAIN,
    "MachineHealthCheck": [
        *(_CLUSTER, _count("ExpectedMachines", ".status.expectedMachines")),
        _text("MaxUnhealthy", ".spec.maxUnhealthy"),
        *(_count("CurrentHealthy", ".status.currentHealthy"), _AGE),
    ],
    "MachinePool": [
        *(_CLUSTER, _wide(_DESIRED), _text("Replicas", ".status.replicas")),
        *(_PHASE, _AGE, _TEMPLATE_VERSION),
    ],
    "MachineSet": [_CLUSTER, *_OLD_REPLICAS, _AVAILABLE_COUNT, _AGE, _TEMPLATE_VERSION],
    "AzureCluster": [
        *(_CLUSTER_LABEL, _READY, *_WHY, _extra("Resource Group", ".spec.resourceGroup")),
        *(_extra("SubscriptionID", ".spec.subscriptionID"), _extra("Location", ".spec.location")),
        *(_extra("Endpoint", ".spec.controlPlaneEndpoint.host"), _AGE),
    ],
    "AzureClusterIdentity": [_text("Type", ".spec.type"), _AGE],
    "AzureMachine": [
        *(_wide(_CLUSTER_LABEL, 1), *_HEALTH, _text("State", ".status.vmState")),
        *(_wide(_owner("Machine"), 1), _extra("VM ID", ".spec.providerID")),
        *(_extra("VM Size", ".spec.vmSize"), _AGE),
    ],
    "AzureMachinePool": [
        *(_text("Replicas", ".status.replicas"), _READY_FIELD, _STATE, _wide(_CLUSTER_LABEL, 1)),
        *(_wide(_owner("MachinePool"), 1), _extra("VMSS ID", ".spec.providerID")),
        *(_extra("VM Size", ".spec.template.vmSize"), _AGE),
    ],
    "AzureMachinePoolMachine": [
        *(_text("Version", ".status.version"), _READY_FIELD, _STATE, _wide(_CLUSTER_LABEL, 1)),
        *(_extra("VMSS VM ID", ".spec.providerID"), _AGE),
    ],
    "AzureManagedCluster": [_CLUSTER_LABEL, _READY_FIELD, _AGE],
    "AzureManagedControlPlane": [_CLUSTER_LABEL, *_HEALTH, _AGE],
    "AzureManagedMachinePool": [_CLUSTER_LABEL, *_HEALTH, _AGE, _text("Mode", ".spec.mode")],
}

_V1ALPHA1 = {
    "HelmChartProxy": [_READY, *_WHY],
    "HelmReleaseProxy": [
        *(_text("Cluster", ".spec.clusterRef.name"), _READY, *_WHY),
        *(_text("Status", ".status.status"), _text("Revision", ".status.revision")),
    ],
}

_BY_VERSION = {"v1beta2": _V1BETA2, "v1beta1": _V1BETA1, "v1alpha1": _V1ALPHA1}


def printer_columns(kind: str, version: str) -> list[Json]:
    return [dict(column) for column in _BY_VERSION[version].get(kind, [])]
