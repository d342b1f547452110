"""What `scale` and `upgrade` must know of an AKS cluster, whose versions are AKS's to offer."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from azkube.api.cluster import Cluster
from azkube.api.errors import TransientError, UserError
from azkube.arm import kinds
from azkube.arm.client import url_of
from azkube.arm.errors import ArmError
from azkube.arm.session import Azure
from azkube.operations.session import Session
from azkube.provider.aks import offer, versions
from azkube.provider.aks.pool_body import pool_name
from azkube.provider.aks.scope import AksScope, connect, control_plane_of, managed_pools_of
from azkube.provider.aso import scope as aso
from azkube.provider.failures import explained
from azkube.provider.lookup import is_aso
from azkube.store.protocol import Key


@dataclass(frozen=True)
class AksLadder:
    cluster: str
    running: str
    """The control plane's version."""
    oldest: str
    """Of the control plane and the pools."""
    is_unfinished: bool
    upgrades: list[str]

    @property
    def offered(self) -> list[str]:
        return [self.running, *self.upgrades] if self.is_unfinished else self.upgrades

    def resolve(self, to: str) -> str:
        """A minor stands for its newest patch, but an unfinished upgrade is finished first."""
        fitting = [each for each in (self.running, *self.upgrades) if versions.matches(to, each)]
        if fitting:
            return fitting[0] if self.is_unfinished and fitting[0] == self.running else fitting[-1]
        if not versions.rises(to, self.running):
            cause = f"it runs {self.running}, and AKS never goes back"
        else:
            cause = f"AKS does not offer that to a cluster on {self.running}"
        raise UserError(
            f"cannot upgrade cluster {self.cluster} to {versions.plain(to)}",
            cause=cause,
            state="nothing was changed",
            fix=f"choose one of {', '.join(self.offered)}"
            if self.offered
            else "no later version is on offer",
        )


def _reach(session: Session, key: Key) -> tuple[AksScope | aso.AsoScope, Azure] | None:
    cluster = Cluster.from_json(session.bodies[key])
    if is_aso(cluster):
        return aso.connect(cluster, session.objects, session.access)
    plane = control_plane_of(cluster, session.objects)
    return connect(cluster, plane, session.objects, session.access) if plane else None


@contextmanager
def _asking(scope: AksScope | aso.AsoScope) -> Iterator[None]:
    try:
        with explained(scope, scope.azure_cluster):
            yield
    except TransientError as error:
        fix = "run the same command again"
        raise UserError("cannot read from Azure just now", cause=str(error), fix=fix) from error


async def ladder(session: Session, key: Key) -> AksLadder:
    await session.connect()
    reached = _reach(session, key)
    if reached is None:
        raise UserError(f"cluster {key.name} has no control plane", fix="apply its manifest")
    scope, azure = reached
    with _asking(scope):
        cluster = await azure.client.get(scope.cluster_id)
        if cluster is None:
            raise UserError(f"cluster {key.name} does not exist in Azure", fix="apply its manifest")
        id = scope.cluster_id
        live = await azure.client.pages(url_of(f"{id.path}/agentPools", id.type))
        upgrades = await offer.upgrades(azure.client, scope.cluster_id)
    if isinstance(scope, aso.AsoScope):
        ours = scope.pool_names
    else:
        ours = {pool_name(each) for _, each in managed_pools_of(scope.cluster, session.objects)}
    parts = [cluster, *(body for body in live if body["name"] in ours)]
    running = [versions.running(each["properties"]) for each in parts]
    oldest = min(running, key=versions.numbers)
    is_unfinished = oldest != running[0] or any(kinds.state(p) == "upgrading" for p in parts)
    return AksLadder(key.name, running[0], oldest, is_unfinished, upgrades)


async def retirement(session: Session, key: Key, name: str) -> str | None:
    """A warning if the pool of that name runs a version that AKS no longer lists."""
    if (reached := _reach(session, key)) is None:
        return None
    (scope, azure), id = reached, reached[0].cluster_id
    try:
        pool = await azure.client.get(scope.pool_id(name))
        live = await azure.client.get(id) or {"location": scope.location}
        listed = await offer.offered(azure.client, id, live["location"], live)
        running = versions.running(pool["properties"]) if pool else ""
        if not running or not listed or versions.is_offered(running, listed):
            return None
        plane = versions.running(live.get("properties", {}))
        if versions.is_offered(plane, listed):
            way = versions.way_up(key.name, [plane])  # Only the pool is behind.
        else:
            way = await offer.way_up(azure.client, id, key.name)
    except ArmError:
        return None  # A warning that cannot be had must not stop the scaling.
    return f"pool {name} runs Kubernetes {running}, which AKS has retired, and stays on it; {way}"
