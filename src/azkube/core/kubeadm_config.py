"""KubeadmConfig: renders bootstrap data once, and keeps its token alive until the node joins.

A MachinePool's data serves many instances over time: `pool_data` renders that again and again.
"""

import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from azkube.api import labels
from azkube.api.base import ObjectMeta
from azkube.api.cluster import Cluster
from azkube.api.errors import UserError
from azkube.api.kubeadm import KubeadmConfig
from azkube.api.kubernetes import ConfigMap, Secret
from azkube.api.machine import Machine
from azkube.api.machine_pool import MachinePool
from azkube.core import contract, credentials, kubeconfig
from azkube.core.bootstrap.kubeadm import ClusterFacts
from azkube.core.bootstrap.render import render_init, render_join
from azkube.core.connections import Connections
from azkube.core.own_endpoint import with_own_endpoint
from azkube.core.pool_data import PoolData
from azkube.core.startup import awaited_infrastructure, is_adopted
from azkube.runtime.controller import Context, Controller, Done, Outcome, Waiting
from azkube.runtime.objects import Objects, is_owned_by, set_owner
from azkube.store.protocol import Conflict
from azkube.workload import tokens

_LOCK_KEY = "lock-information"


class _SecretAwaited(Exception):
    """A file's content is in a Secret that does not exist yet."""


@dataclass(frozen=True)
class KubeadmConfigController:
    connections: Connections
    token_life: timedelta

    async def reconcile(self, config: KubeadmConfig, ctx: Context) -> Outcome:
        machine = ctx.objects.owner_of(config, Machine) or ctx.objects.owner_of(config, MachinePool)
        cluster = ctx.objects.cluster_of(config)
        if machine is None or cluster is None:
            return Waiting("WaitingForOwner", "no Machine refers to this KubeadmConfig yet")
        if cluster.metadata.deletion_timestamp or machine.metadata.deletion_timestamp:
            return Waiting("Deleting", "its machine is being deleted")

        secret = ctx.objects.peek(Secret, config.namespace, config.name)
        if secret is not None and not is_owned_by(secret, config):
            raise UserError(
                f"the bootstrap data of {machine.ref} cannot be stored",
                cause=f"another Secret is named {config.name}",
                fix="rename that Secret, or the KubeadmConfig",
                reason="SecretNameTaken",
            )
        if isinstance(machine, MachinePool):
            return await self._serve_pool(config, machine, cluster, ctx)
        if secret is None and (waiting := await self._render(config, machine, cluster, ctx)):
            return waiting
        # The token comes first: the machine is created as soon as the data is announced.
        outcome = await self._keep_token(config, machine, cluster, ctx)
        config.status.data_secret_name = config.name
        config.status.initialization.data_secret_created = True
        return outcome

    async def _serve_pool(
        self, config: KubeadmConfig, pool: MachinePool, cluster: Cluster, ctx: Context
    ) -> Outcome:
        if waiting := awaited_infrastructure(cluster):
            return waiting
        if not cluster.status.initialization.control_plane_initialized:
            return Waiting("WaitingForControlPlane", "waiting for the first control-plane machine")

        def render(token: str | None) -> str | Waiting:
            pairs = credentials.key_pairs(cluster, ctx.objects)
            if "ca" not in pairs:
                raise credentials.lost_keys(cluster, ["ca"])
            facts, read = facts_of(cluster, pool, ctx.objects), partial(_read, config, ctx.objects)
            try:
                return render_join(
                    config.spec, facts, pairs, read, control_plane=False, token=token
                )
            except _SecretAwaited as awaited:
                return Waiting("WaitingForSecret", f"waiting for the Secret {awaited}")

        data = PoolData(self.connections, self.token_life)
        return await data.keep(config, pool, cluster, render, ctx)

    async def _render(
        self, config: KubeadmConfig, machine: Machine, cluster: Cluster, ctx: Context
    ) -> Waiting | None:
        if waiting := awaited_infrastructure(cluster):
            return waiting
        leads = labels.CONTROL_PLANE in machine.metadata.labels
        joins = bool(cluster.status.initialization.control_plane_initialized)
        if not joins and not (leads and await _take_init_lock(machine, cluster, ctx.objects)):
            return Waiting("WaitingForControlPlane", "waiting for the first control-plane machine")

        spec, discovery = config.spec, config.spec.join_configuration.discovery
        if not joins and cluster.spec.control_plane_ref is None:
            await credentials.ensure(ctx, cluster, cluster, spec.cluster_configuration)
        if joins and not discovery.file and not discovery.bootstrap_token.token:
            discovery.bootstrap_token.token = tokens.new_token()
            await ctx.objects.save(config)

        pairs = credentials.key_pairs(cluster, ctx.objects)
        needed = credentials.purposes(spec.cluster_configuration) if leads else ["ca"]
        if missing := [purpose for purpose in needed if purpose not in pairs]:
            raise credentials.lost_keys(cluster, missing)
        if leads:
            spec = with_own_endpoint(spec, cluster, ctx.objects, joins=joins)
        facts = facts_of(cluster, machine, ctx.objects)
        given = (spec, facts, pairs, partial(_read, config, ctx.objects))
        try:
            token = discovery.bootstrap_token.token
            data = (
                render_join(*given, control_plane=leads, token=token)
                if joins
                else render_init(*given)
            )
        except _SecretAwaited as awaited:
            return Waiting("WaitingForSecret", f"waiting for the Secret {awaited}")
        values = {"value": data, "format": spec.format or "cloud-config"}
        await credentials.store(ctx, cluster, config, config.name, values)
        return None

    async def _keep_token(
        self, config: KubeadmConfig, machine: Machine, cluster: Cluster, ctx: Context
    ) -> Done:
        token = config.spec.join_configuration.discovery.bootstrap_token.token
        joins = cluster.status.initialization.control_plane_initialized
        if not token or not joins or machine.status.node_ref:
            return Done(is_final=machine.status.node_ref is not None)
        # The same token is put back even after it has expired: the machine holds no other.
        workload, now = self.connections.to(cluster, ctx), ctx.clock.now()
        expiry = await tokens.token_expiry(workload, token)
        if expiry is None or expiry - now < self.token_life * 5 / 6:
            await tokens.ensure_token(workload, token, now + self.token_life)
        return Done(retry_after=self.token_life.total_seconds() / 3)


def facts_of(cluster: Cluster, machine: Machine | MachinePool, objects: Objects) -> ClusterFacts:
    version = (machine.spec if isinstance(machine, Machine) else machine.spec.template.spec).version
    if version is None:
        raise UserError(
            f"{machine.ref} has no Kubernetes version, which kubeadm's configuration depends on",
            fix="set `version` on it, or on the template that it comes from",
            reason="MissingVersion",
        )
    network, endpoint = cluster.spec.cluster_network, cluster.spec.control_plane_endpoint
    plane = contract.find(objects, cluster.spec.control_plane_ref, cluster.namespace)
    return ClusterFacts(
        name=cluster.name,
        endpoint=kubeconfig.endpoint(endpoint.host or "", endpoint.port or 0),
        version=version,
        pod_cidrs=network.pod_cidrs,
        service_cidrs=network.service_cidrs,
        service_domain=network.service_domain,
        api_port=network.api_server_port,
        plane_version=plane.at("spec", "version") if plane else None,
    )


def _read(config: KubeadmConfig, objects: Objects, name: str, key: str) -> bytes:
    secret = objects.peek(Secret, config.namespace, name)
    if secret is None:
        raise _SecretAwaited(name)
    value = secret.binary(key)
    if value is None:
        raise UserError(
            f"{config.ref} reads the key {key} of {secret.ref}, which has no such key",
            fix=f"use one of its keys: {', '.join(sorted(secret.data)) or 'it has none'}",
            reason="MissingSecretKey",
        )
    return value


async def _take_init_lock(machine: Machine, cluster: Cluster, objects: Objects) -> bool:
    """Only one machine may run `kubeadm init`: the first to make this ConfigMap."""
    if is_adopted(cluster) or not _may_start(machine, cluster, objects):
        return False
    name = f"{cluster.name}-lock"
    if lock := objects.peek(ConfigMap, cluster.namespace, name):
        return is_owned_by(lock, machine)
    lock = ConfigMap(
        metadata=ObjectMeta(
            name=name, namespace=cluster.namespace, labels={labels.CLUSTER_NAME: cluster.name}
        ),
        data={_LOCK_KEY: json.dumps({"machineName": machine.name})},
    )
    set_owner(lock, machine)  # So that it is freed if that machine is given up.
    with suppress(Conflict):
        await objects.create(lock)
        return True
    return False


def _may_start(machine: Machine, cluster: Cluster, objects: Objects) -> bool:
    """Where some control-plane Machines say how to start the cluster, the others only join."""
    starters = []
    for each in objects.list(Machine, cluster.namespace, cluster.name):
        config = contract.find(objects, each.spec.bootstrap.config_ref, each.namespace)
        if config and labels.CONTROL_PLANE in each.metadata.labels:
            starts = config.at("spec", "initConfiguration") or config.at(
                "spec", "clusterConfiguration"
            )
            starters += [each.name] if starts else []
    return not starters or machine.name in starters


def controller(connections: Connections, token_life: timedelta) -> Controller[KubeadmConfig]:
    return Controller(KubeadmConfig, KubeadmConfigController(connections, token_life).reconcile)
