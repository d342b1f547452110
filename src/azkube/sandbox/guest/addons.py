"""Whether the cluster holds a CNI and cloud-provider-azure, as workloads or as Helm releases."""

import base64
import gzip
import json
import zlib
from functools import lru_cache

from azkube.sandbox.guest.kube import kinds
from azkube.sandbox.guest.kube.store import Store
from azkube.sandbox.nested import dig

# The names of charts, DaemonSets and Deployments.
CLOUD_PROVIDER = frozenset(
    {"cloud-provider-azure", "cloud-controller-manager", "azure-cloud-controller-manager"}
)
CNI = frozenset(
    {"tigera-operator", "calico", "calico-node", "canal", "cilium", "flannel", "kube-flannel-ds"}
    | {"azure-cni", "antrea", "antrea-agent", "kube-router", "weave-net"}
)


def installed(store: Store) -> set[str]:
    workloads = store.all(kinds.DAEMON_SET) + store.all(kinds.DEPLOYMENT)
    return {workload["metadata"]["name"] for workload in workloads} | {
        str(dig(record, "chart", "metadata", "name")) for record in _releases(store)
    }


def has_windows_cni(store: Store) -> bool:
    """Calico's operator runs on Windows only if its values ask for it."""
    for daemon_set in store.all(kinds.DAEMON_SET):
        selector = dig(daemon_set, "spec", "template", "spec", "nodeSelector") or {}
        name = daemon_set["metadata"]["name"]
        if selector.get("kubernetes.io/os") == "windows" and any(cni in name for cni in CNI):
            return True
    return any(
        dig(record, "config", "installation", "calicoNetwork", "windowsDataplane") == "HNS"
        for record in _releases(store)
    )


def _releases(store: Store) -> list[object]:
    return [
        _record(dig(secret, "data", "release") or "")
        for secret in store.all(kinds.SECRET)
        if secret["type"] == "helm.sh/release.v1"
        and dig(secret, "metadata", "labels", "status") == "deployed"
    ]


@lru_cache(maxsize=64)
def _record(release: str) -> object:
    """Helm's record is gzipped JSON in base64, inside the Secret's own base64."""
    try:
        data = base64.b64decode(base64.b64decode(release))
        return json.loads(gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data)
    except (ValueError, OSError, EOFError, zlib.error):
        return None
