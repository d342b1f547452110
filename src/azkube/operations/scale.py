"""`scale`: change how many machines one group of a cluster has."""

from collections.abc import Mapping
from dataclasses import dataclass

from azkube.api.errors import UserError
from azkube.api.labels import TOPOLOGY_DEPLOYMENT, TOPOLOGY_OWNED, TOPOLOGY_POOL
from azkube.api.paths import dig
from azkube.api.pools import REPLICAS_MANAGED_BY
from azkube.core.topology.refusals import is_implied
from azkube.operations.apply import Applied
from azkube.operations.audience import Audience
from azkube.operations.groups import PLANE, groups_of, is_autoscaled, short_name
from azkube.operations.revision import revise, take_cluster, with_field
from azkube.operations.session import open_session
from azkube.operations.target import Target
from azkube.operations.topology_admission import MOST_NODES
from azkube.operations.wishes import Wishes
from azkube.store.protocol import Json, Key

_UNCHANGED = "nothing was changed"


@dataclass(frozen=True)
class Scaled:
    group: Key
    before: int | None
    replicas: int
    applied: Applied
    place: str
    """Where a manifest holds the count."""


async def scale(
    target: Target,
    audience: Audience,
    name: str,
    namespace: str | None,
    *,
    pool: str | None,
    replicas: int,
    wishes: Wishes,
    timeout: float | None,
) -> Scaled:
    async with open_session(target, audience) as session:
        cluster = await take_cluster(session, name, namespace, "scale")
        groups = groups_of(cluster, session.bodies.values())
        managed = _managed_pools(groups, session.bodies)
        group = _chosen(cluster, groups, pool, managed)
        body = groups[group]
        _require_possible(group, body, replicas)
        if group in managed:
            _require_possible_on_aks(group, managed[group], replicas)
        await session.connect()
        if group in managed:
            from azkube.operations.aks_upgrade import retirement

            if warning := await retirement(session, cluster, managed[group]["name"]):
                audience.note(warning)
        edited = {group: with_field(body, "spec.replicas", replicas)}
        applied = await revise(session, edited, wishes, timeout)
    place = str(group)
    if is_implied(body):
        place = f"the {_short_name(group, body, cluster)} entry of {cluster}'s topology"
    return Scaled(group, dig(body, "spec", "replicas"), replicas, applied, place)


def _managed_pools(groups: dict[Key, Json], bodies: Mapping[Key, Json]) -> dict[Key, Json]:
    """The spec of the AKS pool behind each group that has one."""
    found = {}
    for key, body in groups.items():
        named = dig(body, "spec", "template", "spec", "infrastructureRef") or {}
        if named.get("kind") == "AzureManagedMachinePool" and (
            part := bodies.get(Key(named["kind"], key.namespace, named["name"]))
        ):
            found[key] = part["spec"]
        elif named.get("kind") == "AzureASOManagedMachinePool" and (
            part := bodies.get(Key(named["kind"], key.namespace, named["name"]))
        ):
            pool = part["spec"]["resources"][0]
            name = pool["spec"].get("azureName") or pool["metadata"]["name"]
            found[key] = {"name": name, "mode": pool["spec"].get("mode")}
    return found


def _require_possible_on_aks(group: Key, spec: Json, replicas: int) -> None:
    if spec.get("scaling") is not None:
        cause = f"the autoscaler of AKS owns the count of pool {spec['name']}"
        fix = "change spec.scaling of its AzureManagedMachinePool, or remove that, and apply"
    elif replicas == 0 and spec["mode"] == "System":
        cause, fix = "a System pool needs a node", "keep at least 1"
    else:
        return
    raise UserError(f"cannot scale {group} to {replicas}", cause=cause, state=_UNCHANGED, fix=fix)


def _chosen(
    cluster: Key, groups: dict[Key, Json], pool: str | None, managed: dict[Key, Json]
) -> Key:
    if pool is None:
        found = [key for key in groups if key.kind != PLANE]
    else:
        found = (
            [key for key in groups if pool in (key.name, str(key))]
            or [key for key, spec in managed.items() if pool == spec["name"]]
            or [key for key in groups if pool == _short_name(key, groups[key], cluster)]
            or [key for key in groups if (pool, key.kind) == ("control-plane", PLANE)]
        )
    if len(found) == 1:
        return found[0]
    if pool is None:
        what = f"cluster {cluster.name} has {len(found) or 'no'} groups of workers"
    else:
        what = f"cluster {cluster.name} has {len(found) or 'no'} groups named {pool!r}"
    names = [_short_name(key, body, cluster) for key, body in groups.items()]
    choices = [
        f"{name if names.count(name) == 1 else key} ({key.kind} of {dig(body, 'spec', 'replicas')})"
        for name, (key, body) in zip(names, groups.items(), strict=True)
    ]
    fix = f"choose one with --pool: {', '.join(choices)}"
    raise UserError(what, state=_UNCHANGED, fix=fix if groups else "add one with `azkube apply`")


def _short_name(group: Key, body: Json, cluster: Key) -> str:
    """A topology's groups go by the names of their entries."""
    marks: dict[str, str] = body["metadata"].get("labels", {})
    if group.kind == PLANE and TOPOLOGY_OWNED in marks:
        return "control-plane"
    return marks.get(TOPOLOGY_DEPLOYMENT) or marks.get(TOPOLOGY_POOL) or short_name(group, cluster)


def _require_possible(group: Key, body: Json, replicas: int) -> None:
    etcd = dig(body, "spec", "kubeadmConfigSpec", "clusterConfiguration", "etcd", "external")
    if is_autoscaled(body):
        cause = f"an autoscaler owns its count, as its annotation {REPLICAS_MANAGED_BY} says"
        fix = "change the autoscaler's limits, or apply the manifest without that annotation"
    elif replicas > MOST_NODES:
        cause, fix = f"Kubernetes supports {MOST_NODES} nodes", "lower the count"
    elif group.kind == PLANE and replicas == 0:
        cause = "the cluster and all its data would be lost with its last control-plane machine"
        fix = "keep at least 1, or remove the cluster with `azkube delete`"
    elif group.kind == PLANE and replicas % 2 == 0 and not etcd:
        cause = (
            f"etcd needs an odd number of members: an even {replicas} survive no more failures "
            f"than {replicas - 1}"
        )
        fix = f"use {replicas - 1} or {replicas + 1}"
    else:
        return
    raise UserError(f"cannot scale {group} to {replicas}", cause=cause, state=_UNCHANGED, fix=fix)
