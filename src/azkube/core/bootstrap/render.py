"""A machine's bootstrap data: the first control-plane machine, a later one, or a worker."""

import base64
import posixpath
from collections.abc import Mapping

from azkube.api.errors import UserError, as_one
from azkube.api.kubeadm import KubeadmConfigSpec
from azkube.core import pki
from azkube.core.bootstrap import cloud_config, jinja_yaml, kubeadm
from azkube.core.bootstrap.cloud_config import ReadSecret
from azkube.core.bootstrap.file_templates import with_templates_run
from azkube.core.bootstrap.ignition import document as ignition
from azkube.core.bootstrap.ignition.refusals import absent_features
from azkube.core.bootstrap.kubeadm import ClusterFacts, Json
from azkube.core.bootstrap.unsupported import unsupported

_HEADER = "## template: jinja\n#cloud-config\n"
_CONFIG_PATHS = {
    "init": "/run/kubeadm/kubeadm.yaml",
    "join": "/run/kubeadm/kubeadm-join-config.yaml",
}
_SENTINEL = "/run/cluster-api/bootstrap-success.complete"
_KEY_FILES = {
    "ca": ("ca.crt", "ca.key"),
    "etcd": ("etcd/ca.crt", "etcd/ca.key"),
    "proxy": ("front-proxy-ca.crt", "front-proxy-ca.key"),
    "sa": ("sa.pub", "sa.key"),
}


def render_init(
    spec: KubeadmConfigSpec,
    facts: ClusterFacts,
    key_pairs: Mapping[str, pki.KeyPair],
    read_secret: ReadSecret,
) -> str:
    """For the machine that starts the cluster. `key_pairs` are keyed by `pki.PURPOSES`."""
    written = _supported(spec, facts, read_secret)
    files = _key_files(written, facts, key_pairs, read_secret)
    files += cloud_config.files(written, read_secret)
    return _data(written, "init", kubeadm.init_documents(written, facts), files, read_secret)


def render_join(
    spec: KubeadmConfigSpec,
    facts: ClusterFacts,
    key_pairs: Mapping[str, pki.KeyPair],
    read_secret: ReadSecret,
    *,
    control_plane: bool,
    token: str | None,
) -> str:
    """For any other machine. A worker needs only "ca" in `key_pairs`, and is given no key.

    A token in the spec wins over `token`; with `discovery.file` there is none.
    """
    written = _supported(spec, facts, read_secret)
    authority = key_pairs["ca"].certificate
    files = _key_files(written, facts, key_pairs, read_secret) if control_plane else []
    files += cloud_config.files(written, read_secret)
    files += _discovery_files(written, facts, authority)
    document = kubeadm.join_document(
        written, facts, control_plane=control_plane, token=token, ca_hashes=pki.ca_hashes(authority)
    )
    return _data(written, "join", [document], files, read_secret)


def config_path(format: str | None, action: str) -> str:
    """Where a machine has kubeadm's file for "init" or "join"."""
    return ignition.CONFIG_PATH if format == "ignition" else _CONFIG_PATHS[action]


def _supported(spec: KubeadmConfigSpec, facts: ClusterFacts, read_secret: ReadSecret) -> Json:
    if errors := unsupported(spec, facts.version):
        raise as_one(errors)
    return with_templates_run(spec.to_json(), facts.plane_version, read_secret)


def _is_ignition(spec: Json) -> bool:
    return spec.get("format") == "ignition"


def _yaml(spec: Json, document: Json) -> str:
    return (jinja_yaml.dump_plain if _is_ignition(spec) else jinja_yaml.dump)(document)


def _data(
    spec: Json, action: str, documents: list[Json], files: list[Json], read_secret: ReadSecret
) -> str:
    path = config_path(spec.get("format"), action)
    verbosity = f" --v {spec['verbosity']}" if "verbosity" in spec else ""
    command = f"kubeadm {action} --config {path}{verbosity}"
    text = "---\n".join(_yaml(spec, each) for each in documents)
    if _is_ignition(spec):
        for field, what in absent_features(spec):
            raise UserError(
                f"Ignition has no {what}", field=field, fix="remove it", reason="Unsupported"
            )
        return ignition.document(spec, command, text, files, read_secret)
    sections = {
        "write_files": [
            *files,
            _file(path, text),
            _file("/run/cluster-api/placeholder", "Makes the directory of the success file.\n"),
        ],
        "bootcmd": spec.get("bootCommands"),
        "runcmd": [
            *spec.get("preKubeadmCommands", []),
            f"{command} && echo success > {_SENTINEL}",
            *spec.get("postKubeadmCommands", []),
        ],
        **cloud_config.machine_setup(spec, read_secret),
    }
    # jinja drops the last line break, which may belong to a value; a comment takes the loss.
    return _HEADER + jinja_yaml.dump({k: v for k, v in sections.items() if v}) + "# end\n"


def _file(path: str, content: str, permissions: str = "0640") -> Json:
    return {"path": path, "owner": "root:root", "permissions": permissions, "content": content}


def _key_files(
    spec: Json, facts: ClusterFacts, key_pairs: Mapping[str, pki.KeyPair], read_secret: ReadSecret
) -> list[Json]:
    cluster = spec.get("clusterConfiguration", {})
    folder = cluster.get("certificatesDir") or "/etc/kubernetes/pki"
    external = cluster.get("etcd", {}).get("external")
    files = _external_etcd_files(external, facts.name, read_secret) if external else []
    for purpose, (public, private) in _KEY_FILES.items():
        if not (external and purpose == "etcd"):
            pair = key_pairs[purpose]
            files.append(_file(posixpath.join(folder, public), pair.certificate))
            files.append(_file(posixpath.join(folder, private), pair.key, "0600"))
    return files


def _external_etcd_files(external: Json, cluster: str, read_secret: ReadSecret) -> list[Json]:
    def from_secret(path: str, purpose: str, key: str, permissions: str = "0640") -> Json:
        source = {"secret": {"name": f"{cluster}-{purpose}", "key": key}}
        return {**_file(external[path], "", permissions), "contentFrom": source}

    files = [
        from_secret("caFile", "etcd", "tls.crt"),
        from_secret("certFile", "apiserver-etcd-client", "tls.crt"),
        from_secret("keyFile", "apiserver-etcd-client", "tls.key", "0600"),
    ]
    return cloud_config.files({"files": files}, read_secret)


def _discovery_files(spec: Json, facts: ClusterFacts, authority: str) -> list[Json]:
    file = spec.get("joinConfiguration", {}).get("discovery", {}).get("file", {})
    if "kubeConfig" not in file:
        return []
    cluster, user = file["kubeConfig"].get("cluster", {}), file["kubeConfig"]["user"]
    server = {
        "server": cluster.get("server") or f"https://{facts.endpoint}",
        "certificate-authority-data": cluster.get("certificateAuthorityData")
        or base64.b64encode(authority.encode()).decode(),
        "tls-server-name": cluster.get("tlsServerName"),
        "insecure-skip-tls-verify": cluster.get("insecureSkipTLSVerify"),
        "proxy-url": cluster.get("proxyURL"),
    }
    credential = {"auth-provider": user["authProvider"]} if "authProvider" in user else {}
    if "exec" in user:
        defaults = {"apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never"}
        credential["exec"] = defaults | user["exec"]
    kubeconfig: Json = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "default", "cluster": {k: v for k, v in server.items() if v}}],
        "users": [{"name": "default", "user": credential}],
        "contexts": [{"name": "default", "context": {"cluster": "default", "user": "default"}}],
        "current-context": "default",
    }
    return [_file(file["kubeConfigPath"], _yaml(spec, kubeconfig))]
