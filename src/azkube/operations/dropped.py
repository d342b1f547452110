"""The stored objects that a cluster's manifest once had and has no longer."""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from azkube.api import labels
from azkube.api.paths import dig
from azkube.core.merge import APPLIED_BESIDE, APPLIED_FIELDS
from azkube.core.topology.refusals import is_implied
from azkube.operations.references import Bodies, parts_of_classes, parts_of_clusters, references
from azkube.operations.state import annotated, is_deleting, is_paused
from azkube.store.protocol import Json, Key

WORKERS = ("MachineDeployment", "MachinePool", "MachineSet", "Machine")
# Controllers find these Secrets by their cluster's name, so no reference shows their use.
_CLUSTER_SECRETS = ("ca", "etcd", "proxy", "sa", "kubeconfig", "apiserver-etcd-client")
# As a controller's work, these name only what their source does, or once did.
_ECHOES = ("MachineSet", "KubeadmConfig", "HelmReleaseProxy")


@dataclass(frozen=True)
class Dropped:
    key: Key
    needed: str = ""
    """Why even `--prune` leaves it."""


def find_dropped(written: Collection[Key], stored: Bodies, wanted: Bodies) -> list[Dropped]:
    """Only a manifest that holds a Cluster speaks for all of it, and only for that one."""
    ours: set[Key] = set()
    theirs: set[Key] = set()
    needed: dict[Key, str] = {}
    for bodies in (stored, wanted):
        for cluster, parts in parts_of_clusters(bodies).items():
            members = parts | _beside(bodies[cluster])
            (ours if cluster in written else theirs).update(members)
            if is_paused(wanted[cluster]):
                needed |= dict.fromkeys(members, f"cluster {cluster.name} is paused")
            for purpose in _CLUSTER_SECRETS:
                name = labels.secret_name(cluster.name, purpose)
                needed[Key("Secret", cluster.namespace, name)] = f"{cluster} uses it"
    if all(key.kind != "ClusterClass" for key in written):  # The class has a manifest of its own.
        theirs.update(*parts_of_classes(wanted).values())
    keys = {
        key for key in ours - theirs - {*written} if key in wanted and _is_a_persons(wanted[key])
    }
    for key in keys:
        if (
            key.kind == "Machine"
            and dig(wanted[key], "metadata", "labels", labels.CONTROL_PLANE) is not None
        ):
            needed[key] = "it is part of the control plane"
    staying = [key for key in wanted if key not in keys or key in needed]
    while staying:
        user = staying.pop()
        if user.kind in _ECHOES and not _was_applied(wanted[user]):
            continue
        for _, key in references(wanted[user]):
            if key in keys and key not in needed:
                needed[key] = f"{user} uses it"
                staying.append(key)
    return [Dropped(key, needed.get(key, "")) for key in sorted(keys)]


def leaving(dropped: Iterable[Dropped], bodies: Bodies, *, prune: bool) -> list[Key]:
    """What is to be deleted. A deletion that has begun cannot be called off."""
    return [d.key for d in dropped if not d.needed and (prune or is_deleting(bodies[d.key]))]


def remember_loose(
    written: Collection[Key], staying: Iterable[Key], wanted: dict[Key, Json]
) -> None:
    """Have each Cluster list its manifest's objects that nothing else ties to a cluster."""
    tied = set().union(*parts_of_clusters(wanted).values())
    loose = sorted({*written, *staying} - tied)
    for key in written:
        if key.kind == "Cluster" and {*loose} != _beside(wanted[key]) & wanted.keys():
            text = json.dumps(loose) if loose else None
            wanted[key] = annotated(wanted[key], APPLIED_BESIDE, text)


def _beside(cluster: Json) -> set[Key]:
    listed = dig(cluster, "metadata", "annotations", APPLIED_BESIDE) or "[]"
    return {Key(*each) for each in json.loads(listed)}


def _was_applied(body: Json) -> bool:
    return dig(body, "metadata", "annotations", APPLIED_FIELDS) is not None


def _is_a_persons(body: Json) -> bool:
    owners = body["metadata"].get("ownerReferences", [])
    return (
        _was_applied(body)
        and body["kind"] != "Cluster"
        and not is_implied(body)
        and not dig(body, "metadata", "labels", labels.DEFAULT_ADDON)
        and not (body["kind"] in WORKERS and any(owner.get("controller") for owner in owners))
    )
