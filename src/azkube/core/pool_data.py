"""A MachinePool's bootstrap data: rendered again for each edit, version and join token.

The tokens in play are recorded in the data's own Secret, so that one write changes both.
"""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta

from azkube.api import labels, pools
from azkube.api.base import ObjectMeta
from azkube.api.cluster import Cluster
from azkube.api.errors import UserError
from azkube.api.kubeadm import KubeadmConfig
from azkube.api.kubernetes import Secret
from azkube.api.machine_pool import MachinePool
from azkube.api.references import named_by
from azkube.core import contract, naming, pool_machines, rotation
from azkube.core.connections import Connections
from azkube.core.plane.gate import awaited_upgrade
from azkube.core.rotation import Demand, Issued
from azkube.runtime.controller import Context, Done, Outcome, Waiting
from azkube.runtime.objects import Objects, set_owner
from azkube.workload import tokens

Render = Callable[[str | None], str | Waiting]
"""The data for a token."""

_TOKENS, _INPUTS = "tokens", "inputs"


def revision(config: KubeadmConfig, pool: MachinePool) -> str:
    """Changes with all that only a new instance can take."""
    spec = config.spec.model_copy(deep=True)
    spec.join_configuration.discovery.bootstrap_token.token = None
    return naming.digest(pool.spec.template.spec.version, spec.to_json())[:16]


def stamp(secret: Secret, config: KubeadmConfig, pool: MachinePool) -> None:
    """Say on a Secret what its data is made from."""
    secret.metadata.annotations |= {
        pools.REVISION: revision(config, pool),
        pools.KUBERNETES_VERSION: pool.spec.template.spec.version or "",
    }


def blank_secret(config: KubeadmConfig, cluster: Cluster) -> Secret:
    meta = ObjectMeta(
        name=config.name, namespace=config.namespace, labels={labels.CLUSTER_NAME: cluster.name}
    )
    secret = Secret(metadata=meta, type=labels.SECRET_TYPE)
    set_owner(secret, config, controller=True)
    return secret


def held_version(
    pool: MachinePool, secret: Secret | None, cluster: Cluster, objects: Objects
) -> Waiting | None:
    """A version that is new to the pool waits until the control plane is stable and has it."""
    wanted = pool.spec.template.spec.version
    rendered = secret.metadata.annotations.get(pools.KUBERNETES_VERSION) if secret else None
    plane = contract.find(objects, cluster.spec.control_plane_ref, cluster.namespace)
    if not wanted or wanted == rendered or plane is None:
        return None
    coming = plane.at("spec", "version")
    return awaited_upgrade(cluster, wanted, objects) or awaited_upgrade(cluster, coming, objects)


@dataclass(frozen=True)
class PoolData:
    connections: Connections
    life: timedelta

    async def keep(
        self,
        config: KubeadmConfig,
        pool: MachinePool,
        cluster: Cluster,
        render: Render,
        ctx: Context,
    ) -> Outcome:
        stored = ctx.objects.get(Secret, config.namespace, config.name)
        secret = stored or blank_secret(config, cluster)
        held = held_version(pool, stored, cluster, ctx.objects)
        inputs = _inputs(config, pool, ctx.objects)
        demand = _demand(pool, ctx.objects, frozen=held is not None)
        issued = await self._as_held(_recorded(secret), cluster, ctx)
        is_due = bool(issued) and rotation.is_due(issued[0], demand, ctx.clock.now(), self.life)

        # The older tokens come first, and are kept up even while no data can be rendered.
        data: str | Waiting | UserError | None = held
        token = _next_token(config)
        if not held and (is_due or secret.text(_INPUTS) != inputs):
            try:
                data = render(token)
            except UserError as error:
                data = error
        issued = await self._extend(issued, demand, cluster, ctx, rotating=isinstance(data, str))
        if isinstance(data, str):
            secret.set_text("value", data)
            secret.set_text("format", config.spec.format or "cloud-config")
            secret.set_text(_INPUTS, inputs)
            stamp(secret, config, pool)
            new = [await self._issue(token, secret, demand, cluster, ctx)] if token else []
            issued = [*new, *(each for each in issued if new and each.token != token)]
        _record(secret, issued)
        if "value" in secret.data:
            await (ctx.objects.save if stored else ctx.objects.create)(secret)
            config.status.data_secret_name = config.name
            config.status.initialization.data_secret_created = True

        if isinstance(data, UserError):
            raise data
        wait = rotation.next_look(issued, ctx.clock.now(), self.life) if issued else None
        return replace(data if isinstance(data, Waiting) else Done(), retry_after=wait)

    async def _as_held(self, issued: list[Issued], cluster: Cluster, ctx: Context) -> list[Issued]:
        """The cluster has the last word on the newest token: somebody may have deleted it."""
        if not issued or issued[0].expires - ctx.clock.now() <= self.life / 2:
            return issued  # It is about to be written again, or replaced.
        newest = issued[0]
        expiry = await tokens.token_expiry(self.connections.to(cluster, ctx), newest.token)
        expires = min(expiry or ctx.clock.now(), newest.expires)
        return [replace(newest, expires=expires), *issued[1:]]

    async def _extend(
        self, old: list[Issued], demand: Demand, cluster: Cluster, ctx: Context, *, rotating: bool
    ) -> list[Issued]:
        before = {each.token: each.expires for each in old}
        issued = rotation.kept(old, demand, ctx.clock.now(), self.life, rotating=rotating)
        for each in issued:
            if each.expires != before[each.token]:
                workload = self.connections.to(cluster, ctx)
                await tokens.ensure_token(workload, each.token, each.expires)
        return issued

    async def _issue(
        self, token: str, secret: Secret, demand: Demand, cluster: Cluster, ctx: Context
    ) -> Issued:
        expires = rotation.next_expiry(ctx.clock.now(), self.life)
        await tokens.ensure_token(self.connections.to(cluster, ctx), token, expires)
        data_hash = hashlib.sha256(secret.data["value"].encode()).hexdigest()
        return Issued(token, data_hash, expires, demand.joining)


def _next_token(config: KubeadmConfig) -> str | None:
    """One that the manifest gives is kept alive, and never replaced."""
    discovery = config.spec.join_configuration.discovery
    return None if discovery.file else discovery.bootstrap_token.token or tokens.new_token()


def _inputs(config: KubeadmConfig, pool: MachinePool, objects: Objects) -> str:
    """A hash of all that the data is made from, but for a generated token."""
    body = config.to_json()
    read = [objects.peek(Secret, config.namespace, each.name) for each in named_by(body)]
    contents = [secret and secret.data for secret in read]
    return naming.digest(pool.spec.template.spec.version, body.get("spec"), contents)


def _demand(pool: MachinePool, objects: Objects, *, frozen: bool) -> Demand:
    autoscaled = pools.is_autoscaled(pool.metadata.annotations)
    found = contract.find(objects, pool.spec.template.spec.infrastructure_ref, pool.namespace)
    if found is None:
        return Demand(autoscaled, True, None, frozen)
    listed = set(found.at("spec", "providerIDList") or [])
    joined = {m.spec.provider_id for m in pool_machines.of(pool, objects) if m.status.node_ref}
    joining = len(listed) < (pool.spec.replicas or 0) or not listed <= joined
    # A surge shows in no count until Azure lists the instance.
    joining = joining or (not autoscaled and found.waiting() is not None)
    model_hash = found.at("metadata", "annotations", pools.MODEL_DATA_HASH)
    return Demand(autoscaled, joining, model_hash, frozen)


def _recorded(secret: Secret) -> list[Issued]:
    return [
        Issued(**each | {"expires": datetime.fromisoformat(each["expires"])})
        for each in json.loads(secret.text(_TOKENS) or "[]")
    ]


def _record(secret: Secret, issued: Sequence[Issued]) -> None:
    secret.set_text(_TOKENS, json.dumps([asdict(each) for each in issued], default=_as_text))
    if issued:
        secret.metadata.annotations[pools.TOKEN_EXPIRES] = _as_text(issued[0].expires)
    else:
        secret.metadata.annotations.pop(pools.TOKEN_EXPIRES, None)


def _as_text(time: datetime) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ")
