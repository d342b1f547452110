"""References that lead nowhere."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from azkube.api.control_plane import KubeadmControlPlane
from azkube.api.kubernetes import Secret
from azkube.api.paths import FieldPath
from azkube.check.class_kinds import wrong_templates
from azkube.check.classes import classes, is_class_template, is_patched
from azkube.check.clusters import ClusterView
from azkube.check.rule import At, Fault, rule
from azkube.check.rules.capi.links import Key, Link, Present, links, right_kind
from azkube.check.rules.capi.subjects import kubeadm_clusters
from azkube.check.topologies import topologies
from azkube.check.world import World

AZURE_JSON = "-azure-json"
_AZURE_JSON: dict[str, tuple[str, ...]] = {
    AZURE_JSON: ("control-plane-azure.json", "worker-node-azure.json", "azure.json")
}
_KEY_PAIR = ("tls.crt", "tls.key")
# The Secrets that controllers make, by the kind that they are named after, with their keys.
_MADE: dict[str, dict[str, tuple[str, ...]]] = {
    "AzureMachineTemplate": _AZURE_JSON,
    "AzureMachine": _AZURE_JSON,
    "AzureMachinePool": _AZURE_JSON,
    "Cluster": {
        **dict.fromkeys(("-ca", "-etcd", "-proxy", "-sa"), _KEY_PAIR),
        "-kubeconfig": ("value",),
        "-user-kubeconfig": ("value",),
    },
}
_SIGN_IN_WITH_SECRET = ("ServicePrincipal", "ManualServicePrincipal", "ServicePrincipalCertificate")
_KEPT_APART = ("Secret", "ConfigMap", "ClusterClass")


@rule("dangling-reference", on=links)
def dangling_reference(link: Link, world: World) -> Iterator[Fault]:
    """A reference names an object that does not exist.

    Cluster API accepts the manifest and then waits for the object without end. Check a cluster's
    files together, so that each finds the others' objects.
    """
    kind, namespace, name = link.target
    if kind in _KEPT_APART or right_kind(link, world) or _names_a_misfit(link, world):
        return
    if _is_absent(link.target, world) and not _is_left_to_clusters(link, world):
        cause = f"there is no {kind} {name} in namespace {namespace}"
        yield Fault(link.name_at, cause, world.derived(Present).advice(link.target))


@rule("missing-cluster-class", on=links, severity="warning")
def missing_cluster_class(link: Link, world: World) -> Iterator[Fault]:
    """A Cluster's ClusterClass is not in the input.

    It may be installed already, but the topology cannot be checked against it.
    """
    if link.named.kind == "ClusterClass" and _is_absent(link.target, world):
        yield _not_here(link.name_at, link.target, world)


@rule("missing-secret", on=links, severity="warning")
def missing_secret(link: Link, world: World) -> Iterator[Fault]:
    """A Secret or ConfigMap is not in the input, and no controller makes it.

    Whatever reads it waits until it exists. Secrets are often kept apart, so `check` warns;
    for `plan` and `apply`, which see all that is stored, this is an error.
    """
    if link.named.kind not in ("Secret", "ConfigMap") or not _is_read(link):
        return
    if _is_left_to_clusters(link, world):
        return
    if _is_absent(link.target, world) and not _will_be_made(link.target, world):
        yield _not_here(link.name_at, link.target, world)


@rule("missing-etcd-secret", on=kubeadm_clusters, severity="warning")
def missing_etcd_secret(
    subject: tuple[ClusterView, KubeadmControlPlane], world: World
) -> Iterator[Fault]:
    """A control plane with external etcd lacks etcd's CA or its client certificate.

    They are read from the Secrets `<cluster>-etcd` and `<cluster>-apiserver-etcd-client`, which
    nothing generates. For `plan` and `apply` this is an error.
    """
    view, plane = subject
    if plane.spec.has_external_etcd:
        at = At(plane) / "spec.kubeadmConfigSpec.clusterConfiguration.etcd.external"
        for purpose in ("etcd", "apiserver-etcd-client"):
            key = ("Secret", plane.namespace, f"{view.cluster.name}-{purpose}")
            if _is_absent(key, world):
                yield _not_here(at, key, world, "add it, with the certificate under tls.crt")


@rule("missing-secret-key", on=links)
def missing_secret_key(link: Link, world: World) -> Iterator[Fault]:
    """A Secret does not have the key that is read from it.

    The machine, sign-in or chart that needs the value waits without end. The keys of the Secrets
    that controllers make, such as `<template>-azure-json`, are known.
    """
    kind, namespace, name = link.target
    if kind != "Secret" or not _is_read(link):
        return
    secret = world.get(Secret, namespace, name)
    keys: Collection[str] | None = secret.data if secret else None
    keys = world.derived(made_secrets).get(link.target) if keys is None else keys
    at, wanted = _key_read(link)
    if keys is not None and wanted and wanted not in keys:
        fix = f"its keys are {', '.join(sorted(keys)[:10])}" if keys else "it is empty"
        yield Fault(at, f"Secret {name} has no key {wanted!r}", f"make the two agree: {fix}")


def made_secrets(world: World) -> dict[Key, tuple[str, ...]]:
    """Those of objects that are only named too, whose absence is reported once, elsewhere."""
    owners = {(kind, obj.namespace, obj.name) for kind in _MADE for obj in world.all_named(kind)}
    owners |= {link.target for link in world.derived(links) if link.named.kind in _MADE}
    return {
        ("Secret", namespace, name + ending): keys
        for kind, namespace, name in owners
        for ending, keys in _MADE[kind].items()
    }


def _made_names(world: World) -> defaultdict[str, list[str]]:
    names = defaultdict(list)
    for _, namespace, name in sorted(world.derived(made_secrets)):
        names[namespace].append(name)
    return names


def _will_be_made(key: Key, world: World) -> bool:
    return key in world.derived(made_secrets) or any(
        key[2].endswith(ending) and world.is_unreadable(kind, key[2].removesuffix(ending))
        for kind, endings in _MADE.items()
        for ending in endings
    )


def _is_absent(key: Key, world: World) -> bool:
    return key not in world.derived(Present) and not world.is_unreadable(key[0], key[2])


def _is_left_to_clusters(link: Link, world: World) -> bool:
    """What a class's template names is looked up after its patches, in each cluster's namespace."""
    holder = link.holder
    if not is_class_template(holder, world):
        return False
    is_abroad = any(each.cluster.namespace != holder.namespace for each in topologies(world))
    return world.complete or is_abroad or is_patched(holder, link.at.path, world)


def _misfits(world: World) -> set[tuple[int, FieldPath]]:
    return {
        (id(owner), fault.at.path[:-1])
        for owner in classes(world)
        for fault in wrong_templates(owner)
        if fault.at.path[-1] == "kind"
    }


def _names_a_misfit(link: Link, world: World) -> bool:
    """Whether a class names a template of the wrong kind, which the rules for classes report."""
    return (id(link.holder), link.at.path) in world.derived(_misfits)


def _not_here(at: At, key: Key, world: World, fix: str = "") -> Fault:
    kind, namespace, name = key
    made = world.derived(_made_names)[namespace] if kind == "Secret" else None
    fix = fix or world.derived(Present).advice(key, made)
    cause = f"there is no {kind} {name} in namespace {namespace}"
    if world.complete:
        return Fault(at, f"{cause}, here or stored", fix, "error")
    return Fault(at, f"{cause} in the input, so it must exist already", fix)


def _is_read(link: Link) -> bool:
    holder: Any = link.holder
    if holder.KIND == "AzureClusterIdentity":
        return holder.spec.type in _SIGN_IN_WITH_SECRET and not holder.spec.cert_path
    if link.named.path.endswith("dataSecretName"):
        # Beside a configRef it is the bootstrap provider's own note of what it made.
        machine = holder.spec if holder.KIND == "Machine" else holder.spec.template.spec
        return machine.bootstrap.config_ref is None
    return True


def _key_read(link: Link) -> tuple[At, str]:
    holder: Any = link.holder
    field = link.named.path.rpartition(".")[2]
    if link.named.path == "spec.credentials.secret":
        return At(holder) / "spec.credentials.key", holder.spec.credentials.key
    if field == "secret":
        return link.at / "key", link.get("key")
    fixed = {"dataSecretName": "value", "clientSecret": "clientSecret", "caSecret": "ca.crt"}
    return link.name_at, fixed.get(field, "")
