"""Upstream's well-known labels, annotations, finalizers and Secret names, and label selectors."""

import base64
from collections.abc import Mapping
from typing import Annotated, Literal

from azkube.api.base import Model, many, mapping
from azkube.api.fields import Empty

# Labels
CLUSTER_NAME = "cluster.x-k8s.io/cluster-name"
CONTROL_PLANE = "cluster.x-k8s.io/control-plane"
CONTROL_PLANE_NAME = "cluster.x-k8s.io/control-plane-name"
DEPLOYMENT_NAME = "cluster.x-k8s.io/deployment-name"
SET_NAME = "cluster.x-k8s.io/set-name"
POOL_NAME = "cluster.x-k8s.io/pool-name"
TEMPLATE_HASH = "machine-template-hash"
INTERRUPTIBLE = "cluster.x-k8s.io/interruptible"
HELM_CHART_PROXY_NAME = "helmreleaseproxy.addons.cluster.x-k8s.io/helmchartproxy-name"
TOPOLOGY_OWNED = "topology.cluster.x-k8s.io/owned"
TOPOLOGY_DEPLOYMENT = "topology.cluster.x-k8s.io/deployment-name"
TOPOLOGY_POOL = "topology.cluster.x-k8s.io/pool-name"
DEFAULT_ADDON = "azkube.io/default-addon"

# Annotations
PAUSED = "cluster.x-k8s.io/paused"
MANAGED_BY = "cluster.x-k8s.io/managed-by"
DELETE_MACHINE = "cluster.x-k8s.io/delete-machine"
PRE_DRAIN_HOOK = "pre-drain.delete.hook.machine.cluster.x-k8s.io"
PRE_TERMINATE_HOOK = "pre-terminate.delete.hook.machine.cluster.x-k8s.io"
EXCLUDE_DRAINING = "machine.cluster.x-k8s.io/exclude-node-draining"
EXCLUDE_VOLUME_WAIT = "machine.cluster.x-k8s.io/exclude-wait-for-node-volume-detach"
SKIP_PREFLIGHT = "machineset.cluster.x-k8s.io/skip-preflight-checks"
DISABLE_MACHINE_CREATE = "cluster.x-k8s.io/disable-machine-create"
REMEDIATE_MACHINE = "cluster.x-k8s.io/remediate-machine"
SKIP_REMEDIATION = "cluster.x-k8s.io/skip-remediation"
CLONED_FROM_NAME = "cluster.x-k8s.io/cloned-from-name"
CLONED_FROM_GROUP_KIND = "cluster.x-k8s.io/cloned-from-groupkind"
REVISION = "machinedeployment.clusters.x-k8s.io/revision"
AUTOSCALER_MIN_SIZE = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size"
AUTOSCALER_MAX_SIZE = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size"
DEFER_UPGRADE = "topology.cluster.x-k8s.io/defer-upgrade"
HOLD_UPGRADE_SEQUENCE = "topology.cluster.x-k8s.io/hold-upgrade-sequence"
UPGRADE_CONCURRENCY = "topology.cluster.x-k8s.io/upgrade-concurrency"
BLOCK_MOVE = "clusterctl.cluster.x-k8s.io/block-move"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
CLUSTER_ID = "azkube.io/cluster-id"
ADOPT = "azkube.io/adopt"
TAKEN_OVER = "azkube.io/taken-over"
"""On a Cluster that CAPZ built: the uid that it had there."""
CNI = "azkube.io/cni"
"""On a default add-on: "none" if its cluster was made with `--cni none`."""
INTERNAL_ENDPOINT = "azkube.io/internal-endpoint"
"""On a cluster's infrastructure: the API is behind a balancer inside its network."""
DELETE_VOLUMES = "azkube.io/delete-volumes"
IN_USE = "azkube.io/in-use"
"""On the Secret of a key pair that a cluster has been given, and so must keep."""
SSH_KEY = "azkube.io/ssh-key"
"""On an AzureCluster: the key of machines whose spec has none."""
LEDGER = "azkube.io/ledger"
MOVE = "azkube.io/move"
"""On a Cluster: how far its move has got. It pauses the cluster, whatever its spec says."""
TOPOLOGY_NAMES = "azkube.io/topology-names"
"""On such a Cluster: the names that upstream drew at random, as JSON by role and group."""
CREATED = "azkube.io/created"
"""On an object that was moved: when it was first made, which a store shows as its age."""

# On Nodes
NODE_CLUSTER_NAMESPACE = "cluster.x-k8s.io/cluster-namespace"
NODE_MACHINE = "cluster.x-k8s.io/machine"
NODE_OWNER_KIND = "cluster.x-k8s.io/owner-kind"
NODE_OWNER_NAME = "cluster.x-k8s.io/owner-name"
LABELS_FROM_MACHINE = "cluster.x-k8s.io/labels-from-machine"
TAINTS_FROM_MACHINE = "cluster.x-k8s.io/taints-from-machine"
ANNOTATIONS_FROM_MACHINE = "cluster.x-k8s.io/annotations-from-machine"
OUTDATED_TAINT = "node.cluster.x-k8s.io/outdated-revision"
UNINITIALIZED_TAINT = "node.cluster.x-k8s.io/uninitialized"

# A condition of an infrastructure machine and of its Machine, and its reason for a VM that is gone
VM_RUNNING = "VMRunning"
VM_DELETED = "VMDeleted"

# Finalizers
HOLDS_TOKEN = "azkube.io/holds-token"
"""On a kubeconfig's Secret: "true" if it signs in as azkube does, and so is not for people."""

CLUSTER_FINALIZER = "cluster.cluster.x-k8s.io"
MACHINE_FINALIZER = "machine.cluster.x-k8s.io"
MACHINE_SET_FINALIZER = "cluster.x-k8s.io/machineset"
MACHINE_DEPLOYMENT_FINALIZER = "cluster.x-k8s.io/machinedeployment"
CONTROL_PLANE_FINALIZER = "kubeadm.controlplane.cluster.x-k8s.io"
AZURE_CLUSTER_FINALIZER = "azurecluster.infrastructure.cluster.x-k8s.io"
AZURE_MACHINE_FINALIZER = "azuremachine.infrastructure.cluster.x-k8s.io"
HELM_RELEASE_PROXY_FINALIZER = "helmreleaseproxy.addons.cluster.x-k8s.io"

SECRET_TYPE = "cluster.x-k8s.io/secret"


def secret_name(cluster: str, purpose: str) -> str:
    """The Secret of a cluster's `ca`, `etcd`, `proxy`, `sa` or `kubeconfig`."""
    return f"{cluster}-{purpose}"


def fnv1a(text: str) -> int:
    """The 32-bit hash from which upstream makes names."""
    digest = 0x811C9DC5
    for byte in text.encode():
        digest = (digest ^ byte) * 0x01000193 % 2**32
    return digest


def name_as_value(name: str) -> str:
    """An object's name as a label's value: itself, or upstream's FNV-1a hash if it is too long."""
    if len(name) <= 63:
        return name
    digest = fnv1a(name)
    return f"hash_{base64.urlsafe_b64encode(digest.to_bytes(4)).decode().rstrip('=')}_z"


class Requirement(Model):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: Annotated[list[str], Empty.ALLOWED] = many()

    def matches(self, labels: Mapping[str, str]) -> bool:
        if self.operator in ("In", "NotIn"):
            return (labels.get(self.key) in self.values) == (self.operator == "In")
        return (self.key in labels) == (self.operator == "Exists")

    def as_text(self) -> str:
        if self.operator in ("In", "NotIn"):
            return f"{self.key} {self.operator.lower()} ({','.join(sorted(self.values))})"
        return self.key if self.operator == "Exists" else f"!{self.key}"


class LabelSelector(Model):
    match_labels: dict[str, str] = mapping()
    match_expressions: Annotated[list[Requirement], Empty.ALLOWED] = many()

    @property
    def is_empty(self) -> bool:
        return not self.match_labels and not self.match_expressions

    def matches(self, labels: Mapping[str, str]) -> bool:
        """As in Kubernetes, an empty selector matches everything."""
        return all(labels.get(key) == value for key, value in self.match_labels.items()) and all(
            requirement.matches(labels) for requirement in self.match_expressions
        )

    def as_text(self) -> str:
        """The form that `kubectl -l` takes and `status.selector` holds."""
        pairs = [f"{key}={value}" for key, value in sorted(self.match_labels.items())]
        return ",".join(pairs + [each.as_text() for each in self.match_expressions])
