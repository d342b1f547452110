"""A cluster's certificate authorities and its administrator's kubeconfig, kept as Secrets."""

import asyncio
from datetime import datetime

from azkube.api import labels
from azkube.api.base import Object, ObjectMeta
from azkube.api.cluster import Cluster
from azkube.api.errors import TransientError, UserError
from azkube.api.kubeadm_cluster import ClusterConfiguration
from azkube.api.kubernetes import Secret
from azkube.api.labels import IN_USE
from azkube.api.machine import Machine
from azkube.core import kubeconfig, pki
from azkube.core.startup import is_adopted
from azkube.runtime.controller import Context
from azkube.runtime.objects import Objects, is_owned_by, set_owner


def purposes(configuration: ClusterConfiguration) -> list[str]:
    """An external etcd has an authority of its own, which its keeper supplies."""
    return [each for each in pki.PURPOSES if each != "etcd" or not configuration.etcd.external]


def key_pairs(cluster: Cluster, objects: Objects) -> dict[str, pki.KeyPair]:
    """Those that exist."""
    pairs = {}
    for purpose in pki.PURPOSES:
        name = labels.secret_name(cluster.name, purpose)
        if secret := objects.peek(Secret, cluster.namespace, name):
            pairs[purpose] = pki.KeyPair(secret.text("tls.crt") or "", secret.text("tls.key") or "")
    return pairs


def lost_keys(cluster: Cluster, missing: list[str]) -> UserError:
    names = ", ".join(labels.secret_name(cluster.name, purpose) for purpose in missing)
    return UserError(
        f"cluster {cluster.name} exists, but its keys are not here",
        cause=f"these Secrets are missing: {names}; new ones would not match its machines",
        fix="add them to the manifest, from the state or management cluster that built it",
        reason="CertificatesMissing",
    )


async def ensure(
    ctx: Context, cluster: Cluster, owner: Object, configuration: ClusterConfiguration
) -> None:
    """Make what is missing. A Secret that exists always wins, whoever made it."""
    _await_collection(cluster, owner, ctx.objects)
    pairs = key_pairs(cluster, ctx.objects)
    missing = [purpose for purpose in purposes(configuration) if purpose not in pairs]
    if missing and _has_booted(cluster, ctx.objects):
        raise lost_keys(cluster, missing)
    now, algorithm = ctx.clock.now(), configuration.encryption_algorithm
    days = configuration.ca_certificate_validity_period_days
    made = [asyncio.to_thread(pki.new_key_pair, each, now, algorithm, days) for each in missing]
    for purpose, pair in zip(missing, await asyncio.gather(*made), strict=True):
        pairs[purpose] = pair
        values = {"tls.crt": pair.certificate, "tls.key": pair.key}
        await store(ctx, cluster, owner, labels.secret_name(cluster.name, purpose), values)

    name = labels.secret_name(cluster.name, "kubeconfig")
    if ctx.objects.peek(Secret, cluster.namespace, name) is None:
        for purpose in set(purposes(configuration)) - set(missing):
            pki.check_key_pair(purpose, pairs[purpose])
        text = await asyncio.to_thread(_kubeconfig, cluster, pairs["ca"], now, algorithm)
        await store(ctx, cluster, owner, name, {"value": text})
    for purpose in purposes(configuration):
        held = ctx.objects.peek(
            Secret, cluster.namespace, labels.secret_name(cluster.name, purpose)
        )
        if held and IN_USE not in held.metadata.annotations:
            await ctx.objects.edit(held, lambda s: s.metadata.annotations.update({IN_USE: "true"}))


def _await_collection(cluster: Cluster, owner: Object, objects: Objects) -> None:
    """On Kubernetes a deleted cluster's keys outlive it a while, and would go once in use here."""
    for purpose in (*pki.PURPOSES, "kubeconfig"):
        secret = objects.peek(Secret, cluster.namespace, labels.secret_name(cluster.name, purpose))
        refs = secret.metadata.owner_references if secret else []
        if (
            secret
            and refs
            and is_owned_by(secret, owner)
            and all(ref.uid != owner.metadata.uid and ref.kind == owner.KIND for ref in refs)
        ):
            raise TransientError(
                f"waiting for Kubernetes to collect {secret.ref}, left by an earlier {owner.ref}"
            )


async def renew_kubeconfig(ctx: Context, cluster: Cluster) -> None:
    """Give a kubeconfig that was made here a new certificate, long before its own ends."""
    name = labels.secret_name(cluster.name, "kubeconfig")
    secret = ctx.objects.peek(Secret, cluster.namespace, name)
    if secret is None or not secret.metadata.owner_references:
        return
    now, expiry = ctx.clock.now(), kubeconfig.certificate_expiry(secret.text("value") or "")
    is_due = expiry is not None and expiry - now < kubeconfig.RENEW_WITHIN
    if is_due and (authority := key_pairs(cluster, ctx.objects).get("ca")):
        text = _kubeconfig(cluster, authority, now)
        await ctx.objects.edit(secret, lambda own: own.set_text("value", text))


def _kubeconfig(
    cluster: Cluster, authority: pki.KeyPair, now: datetime, algorithm: str | None = None
) -> str:
    endpoint = cluster.spec.control_plane_endpoint
    assert endpoint.host
    assert endpoint.port
    return kubeconfig.build(cluster.name, endpoint.host, endpoint.port, authority, now, algorithm)


async def store(
    ctx: Context, cluster: Cluster, owner: Object, name: str, values: dict[str, str]
) -> None:
    meta = ObjectMeta(
        name=name, namespace=cluster.namespace, labels={labels.CLUSTER_NAME: cluster.name}
    )
    secret = Secret(metadata=meta, type=labels.SECRET_TYPE, string_data=values)
    set_owner(secret, owner, controller=True)
    await ctx.objects.create(secret)


def _has_booted(cluster: Cluster, objects: Objects) -> bool:
    """Whether any machine may hold the cluster's keys already."""
    machines = objects.list(Machine, cluster.namespace, cluster.name)
    return bool(
        cluster.status.initialization.control_plane_initialized
        or is_adopted(cluster)
        or any(machine.spec.bootstrap.data_secret_name for machine in machines if _leads(machine))
    )


def _leads(machine: Machine) -> bool:
    return labels.CONTROL_PLANE in machine.metadata.labels
