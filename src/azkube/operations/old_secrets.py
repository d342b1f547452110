"""The machines whose azure.json has a client secret that has since been changed.

A node reads that file once, when it boots, and a new secret replaces no machine by itself. The
secrets are compared here as they are stored, so that no hash of one need be kept or shown.
"""

import json
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass

import yaml

from azkube.api import labels
from azkube.api.base import Json
from azkube.api.cluster import Cluster
from azkube.api.kubeadm import KubeadmConfig
from azkube.api.kubernetes import Secret
from azkube.api.machine import Machine
from azkube.api.machine_pool import MachinePool
from azkube.provider.lookup import azure_cluster_of
from azkube.runtime.objects import Objects, key_of
from azkube.store.protocol import Key

_AFTER = (
    "set spec.rollout.after (in v1beta1, spec.rolloutAfter) of {} to the present time, and apply"
)
_FIXES = {
    labels.CONTROL_PLANE_NAME: ("KubeadmControlPlane", _AFTER),
    labels.DEPLOYMENT_NAME: ("MachineDeployment", _AFTER),
    labels.POOL_NAME: ("MachinePool", "edit the KubeadmConfig of {}, and apply"),
    labels.SET_NAME: ("MachineSet", "scale {} to zero and back"),
}


@dataclass(frozen=True)
class OldSecret:
    cluster: str
    namespace: str
    name: str
    owner: str
    fix: str
    """How to replace the machine."""

    def to_json(self) -> Json:
        return dict(vars(self))


def old_secrets(cluster: Cluster, objects: Objects, going: Container[Key]) -> Iterator[OldSecret]:
    azure_cluster = azure_cluster_of(cluster, objects)
    if azure_cluster is None:
        return
    from azkube.provider.cloud_config import secret_for_nodes

    newest = secret_for_nodes(azure_cluster, objects)
    for machine in objects.list(Machine, cluster.namespace, cluster.name):
        if key_of(machine) in going or machine.metadata.deletion_timestamp:
            continue
        if machine.spec.provider_id and _is_outdated(machine, newest, objects):
            advice = owner_and_way_to_replace(machine)
            yield OldSecret(cluster.name, cluster.namespace, machine.name, *advice)


def _is_outdated(machine: Machine, newest: str, objects: Objects) -> bool:
    from azkube.provider.cloud_config import SECRET_CHANGED, client_secret_in

    pool = objects.owner_of(machine, MachinePool)
    bootstrap = (pool.spec.template if pool else machine).spec.bootstrap
    config = bootstrap.config_ref and objects.peek(
        KubeadmConfig, machine.namespace, bootstrap.config_ref.name
    )
    for path, source, text in _files_from_secrets(config, objects) if config else ():
        is_ours = source.metadata.labels.get(machine.spec.cluster_name) == "owned"
        stored = client_secret_in(text)
        wanted = newest if is_ours else stored
        if pool:
            # Its instances share one Secret of bootstrap data, which is rewritten as they come.
            changed = source.metadata.annotations.get(SECRET_CHANGED, "")
            if stored not in ("", wanted) or (machine.metadata.creation_timestamp or "") < changed:
                return True
        elif _booted_with_another(machine, path, wanted, objects):
            return True
    return False


def _files_from_secrets(
    config: KubeadmConfig, objects: Objects
) -> Iterator[tuple[str, Secret, bytes]]:
    for file in config.spec.to_json().get("files", ()):
        reference = file.get("contentFrom", {}).get("secret")
        if reference and (source := objects.peek(Secret, config.namespace, reference["name"])):
            yield file["path"], source, source.binary(reference["key"]) or b""


def _booted_with_another(machine: Machine, path: str, wanted: str, objects: Objects) -> bool:
    secret = objects.peek(Secret, machine.namespace, machine.spec.bootstrap.data_secret_name or "")
    data = (secret and secret.binary("value")) or b""
    # Parsing is slow, and this settles it for nearly every machine.
    if b"aadClientSecret" not in data or (wanted and json.dumps(wanted).encode() in data):
        return False
    from azkube.provider.cloud_config import client_secret_in

    with suppress(yaml.YAMLError):
        files = yaml.safe_load(data).get("write_files", ())
        held = (client_secret_in(file.get("content", "")) for file in files if file["path"] == path)
        return any(each not in ("", wanted) for each in held)
    return bool(wanted)  # The person's own jinja need not be YAML yet.


def owner_and_way_to_replace(machine: Machine) -> tuple[str, str]:
    for label, (kind, fix) in _FIXES.items():
        if name := machine.metadata.labels.get(label):
            return f"{kind}/{name}", fix.format(f"{kind}/{name}")
    return machine.ref, "give the Machine and its parts new names, and apply with --prune"
