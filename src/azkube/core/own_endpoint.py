"""Lets a control-plane machine reach the API when the balancer will not send it back to itself."""

import re

from azkube.api import labels
from azkube.api.cluster import Cluster
from azkube.api.kubeadm import KubeadmConfigSpec
from azkube.core import contract
from azkube.core.bootstrap.render import config_path
from azkube.runtime.objects import Objects

_NAME = re.compile(r"[\w.-]*[a-z][\w.-]*", re.ASCII | re.IGNORECASE)
_KUBEADM_FILE = re.compile(r"/[\w/]*kubeadm[\w-]*\.ya?ml")


def with_own_endpoint(
    spec: KubeadmConfigSpec, cluster: Cluster, objects: Objects, *, joins: bool
) -> KubeadmConfigSpec:
    """Point the endpoint's name at the machine itself, unless the manifest's commands do."""
    found = contract.find(objects, cluster.spec.infrastructure_ref, cluster.namespace)
    host = cluster.spec.control_plane_endpoint.host or ""
    is_internal = found and found.at("metadata", "annotations", labels.INTERNAL_ENDPOINT)
    if not (is_internal and _NAME.fullmatch(host)):
        return spec
    # Until it has joined, a machine needs the others.
    key = "post_kubeadm_commands" if joins else "pre_kubeadm_commands"
    commands = getattr(spec, key)
    path = config_path(spec.format, "join" if joins else "init")
    if any(_names(command, host, path) for command in commands):
        return spec
    return spec.model_copy(update={key: [f"echo '127.0.0.1 {host}' >> /etc/hosts", *commands]})


def _names(command: str, host: str, kubeadm_file: str) -> bool:
    """Templates tell init from join by kubeadm's file, which is not in one place on all systems."""
    tested = _KUBEADM_FILE.findall(command)
    return "/etc/hosts" in command and host in command and (not tested or kubeadm_file in tested)
