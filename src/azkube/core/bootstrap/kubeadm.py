"""kubeadm's own configuration files, in the API version that a machine's kubeadm reads.

The functions take a KubeadmConfigSpec as JSON, whose names are kubeadm's v1beta4 but for times.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from azkube.api.errors import UserError

Json = dict[str, Any]

FIRST_V1BETA3 = (1, 22)
FIRST_V1BETA4 = (1, 31)
UNINITIALIZED_TAINT = {"key": "node.cluster.x-k8s.io/uninitialized", "effect": "NoSchedule"}


@dataclass(frozen=True)
class ClusterFacts:
    """What the Cluster and the Machine contribute to a machine's configuration."""

    name: str
    endpoint: str
    """The API server, as host:port."""
    version: str
    """The machine's Kubernetes version."""
    pod_cidrs: Sequence[str] = ()
    service_cidrs: Sequence[str] = ()
    service_domain: str | None = None
    api_port: int | None = None
    """Where the balancer expects each API server to listen, if the Cluster says."""
    plane_version: str | None = None
    """The one that the control plane's spec asks for."""


def minor_version(version: str) -> tuple[int, int]:
    if match := re.match(r"v?(\d+)\.(\d+)\.\d", version):
        return int(match[1]), int(match[2])
    raise UserError(f"{version!r} is not a Kubernetes version", fix="write it as v1.34.1")


def init_documents(spec: Json, facts: ClusterFacts) -> list[Json]:
    cluster = dict(spec.get("clusterConfiguration", {}))
    cluster["clusterName"] = facts.name
    cluster["kubernetesVersion"] = "v" + facts.version.removeprefix("v")
    cluster["controlPlaneEndpoint"] = cluster.get("controlPlaneEndpoint") or facts.endpoint
    networking = {
        "dnsDomain": facts.service_domain,
        "podSubnet": ",".join(facts.pod_cidrs),
        "serviceSubnet": ",".join(facts.service_cidrs),
    }
    cluster["networking"] = {key: value for key, value in networking.items() if value}
    for period in ("certificateValidityPeriod", "caCertificateValidityPeriod"):
        if days := cluster.pop(f"{period}Days", None):
            cluster[period] = f"{days * 24}h"

    init = _with_port(_with_durations(spec.get("initConfiguration", {})), facts)
    if minor_version(facts.version) < FIRST_V1BETA4:
        if wait := init.pop("timeouts", {}).get("controlPlaneComponentHealthCheck"):
            cluster["apiServer"] = {**cluster.get("apiServer", {}), "timeoutForControlPlane": wait}
        # The CAs are made here, not by kubeadm, and only the default algorithm gets this far.
        cluster.pop("caCertificateValidityPeriod", None)
        cluster.pop("encryptionAlgorithm", None)
    return [
        _document("ClusterConfiguration", cluster, facts),
        _document("InitConfiguration", init, facts),
    ]


def join_document(
    spec: Json, facts: ClusterFacts, *, control_plane: bool, token: str | None, ca_hashes: list[str]
) -> Json:
    join = _with_durations(spec.get("joinConfiguration", {}))
    discovery = join["discovery"] = dict(join.get("discovery", {}))
    if "file" in discovery:
        discovery["file"] = {"kubeConfigPath": discovery["file"]["kubeConfigPath"]}
    else:
        ours = {"token": token, "apiServerEndpoint": facts.endpoint, "caCertHashes": ca_hashes}
        theirs = {key: value for key, value in discovery.get("bootstrapToken", {}).items() if value}
        discovery["bootstrapToken"] = ours | theirs

    if control_plane:
        join["controlPlane"] = _with_port(join.get("controlPlane", {}), facts)
    elif "controlPlane" in join:
        raise UserError(
            "A worker's bootstrap configuration would make it join the control plane",
            field="spec.joinConfiguration.controlPlane",
            fix="remove joinConfiguration.controlPlane",
        )
    else:
        # Keeps pods off the Node until its Machine's labels have been copied to it.
        node = join.get("nodeRegistration", {})
        taints = [t for t in node.get("taints", []) if t["key"] != UNINITIALIZED_TAINT["key"]]
        join["nodeRegistration"] = {**node, "taints": [*taints, UNINITIALIZED_TAINT]}

    if minor_version(facts.version) < FIRST_V1BETA4:
        timeouts = join.pop("timeouts", {})
        if wait := timeouts.get("discovery") or timeouts.get("tlsBootstrap"):
            discovery["timeout"] = wait
    return _document("JoinConfiguration", join, facts)


def _with_port(section: Json, facts: ClusterFacts) -> Json:
    if facts.api_port is None:
        return section
    local = {"bindPort": facts.api_port, **section.get("localAPIEndpoint", {})}
    return {**section, "localAPIEndpoint": local}


def _with_durations(value: Any) -> Any:
    """A copy in which every `xSeconds: 90` has become `x: 90s`."""
    if isinstance(value, list):
        return [_with_durations(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key.removesuffix("Seconds"): f"{item}s"
        if key.endswith("Seconds")
        else _with_durations(item)
        for key, item in value.items()
    }


def _with_argument_maps(section: Json) -> Json:
    converted = {}
    for key, value in section.items():
        if key in ("extraArgs", "kubeletExtraArgs"):
            converted[key] = {argument["name"]: argument["value"] for argument in value}
        elif key != "extraEnvs":  # Only an empty list gets this far.
            converted[key] = _with_argument_maps(value) if isinstance(value, dict) else value
    return converted


def _document(kind: str, body: Json, facts: ClusterFacts) -> Json:
    if minor_version(facts.version) < FIRST_V1BETA4:
        return {"apiVersion": "kubeadm.k8s.io/v1beta3", "kind": kind, **_with_argument_maps(body)}
    return {"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": kind, **body}
