"""The files and flags of the three programs. Paths are relative to the cluster's folder."""

import json
from pathlib import Path

from azkube.sandbox.files import write_private
from azkube.sandbox.guest import pki

EGRESS_SOCKET = "egress.sock"
# A socket in the private folder, so that no other user can read the cluster. etcd wants a port.
_ETCD = "unix://etcd:0"

ETCD = {
    "data-dir": "etcd",
    "listen-client-urls": _ETCD,
    "advertise-client-urls": _ETCD,
    "listen-peer-urls": "unix://peer:0",
}
CONTROLLER_MANAGER = {
    "kubeconfig": "kubeconfig",
    "leader-elect": "false",
    "secure-port": 0,
    "kube-api-qps": 200,
    "kube-api-burst": 400,
    # Nodes are left to the sandbox, since their timeouts follow its speed.
    "controllers": "bootstrapsigner,tokencleaner,disruption,deployment,replicaset,daemonset,"
    "statefulset,garbagecollector,namespace,serviceaccount,clusterrole-aggregation",
}


def api_server(port: int, service_range: str) -> dict[str, object]:
    return {
        "etcd-servers": _ETCD,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": port,
        "endpoint-reconciler-type": "none",
        "tls-cert-file": "server.pem",
        "tls-private-key-file": "server.pem",
        "client-ca-file": "ca.crt",
        "requestheader-client-ca-file": "front-proxy-ca.crt",
        "service-account-issuer": "https://kubernetes.default.svc",
        "service-account-key-file": "sa.pub",
        "service-account-signing-key-file": "sa.key",
        "service-cluster-ip-range": service_range,
        "authorization-mode": "Node,RBAC",
        "allow-privileged": "true",
        "enable-bootstrap-token-auth": "true",
        "kubelet-client-certificate": "admin.pem",
        "kubelet-client-key": "admin.pem",
        "kubelet-preferred-address-types": "InternalIP",
        "egress-selector-config-file": "egress.json",
        # No container runs, so no webhook would answer and no pod needs a token.
        "disable-admission-plugins": "ServiceAccount,MutatingAdmissionWebhook,"
        "ValidatingAdmissionWebhook",
        "watch-cache": "false",  # etcd 3.4 is too old for it.
        "profiling": "false",
    }


def write_files(folder: Path, pairs: dict[str, pki.Pair], names: list[str], port: int) -> None:
    authority = pairs["ca"]
    server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "ca.crt"}
    user = {"client-certificate": "admin.pem", "client-key": "admin.pem"}
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "own", "cluster": server}],
        "users": [{"name": "own", "user": user}],
        "contexts": [{"name": "own", "context": {"cluster": "own", "user": "own"}}],
        "current-context": "own",
    }
    # Whatever the API server dials, be it a Node, a Service or a URL, it dials through the sandbox.
    through = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": EGRESS_SOCKET}}}
    egress = {
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [
            {"name": n, "connection": through} for n in ("cluster", "controlplane")
        ],
    }
    for name, text in {
        "ca.crt": authority.public,
        "front-proxy-ca.crt": pairs["front-proxy"].public,
        "sa.pub": pairs["sa"].public,
        "sa.key": pairs["sa"].key,
        "server.pem": pki.server_pem(authority, [*names, "127.0.0.1"]),
        "admin.pem": pki.admin_pem(authority),
        "kubeconfig": json.dumps(kubeconfig),
        "egress.json": json.dumps(egress),
    }.items():
        write_private(folder / name, text.encode())
