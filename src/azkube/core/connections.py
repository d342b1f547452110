"""The way into each cluster's own API, and reads of it that all its machines can share."""

import asyncio
import math
from dataclasses import dataclass, field
from datetime import datetime

from azkube.api import labels
from azkube.api.base import Json
from azkube.api.cluster import Cluster
from azkube.api.errors import TransientError
from azkube.api.kubernetes import Secret
from azkube.core.kubeconfig import usable
from azkube.core.pki import KeyPair
from azkube.runtime.controller import Context
from azkube.runtime.objects import Objects
from azkube.workload.client import Workload, Workloads


@dataclass
class _Listing:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    read_at: float = -math.inf
    failure: str | None = None
    nodes: list[Json] = field(default_factory=list)
    edition: object = field(default_factory=object)

    def take(self, found: list[Json]) -> None:
        """A Node whose version is known stays as it is held, which spares comparing it."""
        held = {_version(node): node for node in self.nodes if all(_version(node))}
        before, self.nodes = self.nodes, [held.get(_version(n)) or _slimmed(n) for n in found]
        if len(before) != len(found) or not all(map(_is_same, before, self.nodes)):
            self.edition = object()


def kubeconfig_of(cluster: Cluster, objects: Objects, now: datetime) -> str:
    name = labels.secret_name(cluster.name, "kubeconfig")
    secret = objects.peek(Secret, cluster.namespace, name)
    kubeconfig = secret.text("value") if secret else None
    if kubeconfig is None:
        raise TransientError(f"there is no kubeconfig in the Secret {name} yet")
    ca = objects.peek(Secret, cluster.namespace, labels.secret_name(cluster.name, "ca"))
    if ca and secret and secret.metadata.owner_references:
        return usable(kubeconfig, KeyPair(ca.text("tls.crt") or "", ca.text("tls.key") or ""), now)
    return kubeconfig


class Connections:
    def __init__(self, workloads: Workloads) -> None:
        self._workloads = workloads
        self._listings: dict[str | None, _Listing] = {}
        self._first_refusals: dict[str | None, float] = {}

    def to(self, cluster: Cluster, ctx: Context) -> Workload:
        return self._workloads.connect(kubeconfig_of(cluster, ctx.objects, ctx.clock.now()))

    async def nodes(
        self, cluster: Cluster, ctx: Context, *, is_routine: bool = False, is_eager: bool = False
    ) -> list[Json]:
        """The cluster's Nodes, at most half a poll old, or half a watch for a routine look."""
        listing = self._listings.setdefault(cluster.metadata.uid, _Listing())
        poll = ctx.timing.eager_poll(len(listing.nodes)) if is_eager else ctx.timing.poll
        age = (ctx.timing.watch if is_routine else poll) / 2
        # Judged as of now, so that all who wait for one read share it, however long they wait.
        oldest = max(ctx.clock.monotonic() - age, ctx.fresh_after)
        async with listing.lock:
            if listing.read_at <= oldest:
                try:
                    listing.take(await self.to(cluster, ctx).list("v1", "Node"))
                    listing.failure = None
                except TransientError as error:
                    listing.failure = str(error)  # Or each machine would wait out a timeout.
                listing.read_at = ctx.clock.monotonic()
        if listing.failure is not None:
            raise TransientError(listing.failure)
        return listing.nodes

    def edition_of(self, cluster: Cluster, nodes: list[Json]) -> object | None:
        """The same for lists that differ only in heartbeats. None unless `nodes` is the newest."""
        listing = self._listings.get(cluster.metadata.uid)
        return listing.edition if listing and listing.nodes is nodes else None

    async def patch_node(self, cluster: Cluster, ctx: Context, name: str, patch: Json) -> None:
        """The reply takes its place in the list, or each new Node would have all listed again."""
        node = _slimmed(await self.to(cluster, ctx).patch("v1", "Node", name, patch))
        if listing := self._listings.get(cluster.metadata.uid):
            listing.nodes = [node if n["metadata"]["name"] == name else n for n in listing.nodes]
            listing.edition = object()

    def refused_for(self, cluster: Cluster, ctx: Context) -> float:
        """Note a refusal, and return the seconds since the first."""
        now = ctx.clock.monotonic()
        return now - self._first_refusals.setdefault(cluster.metadata.uid, now)

    def forget(self, cluster: Cluster) -> None:
        self._listings.pop(cluster.metadata.uid, None)


def _version(node: Json) -> tuple[str | None, str | None]:
    return node["metadata"].get("uid"), node["metadata"].get("resourceVersion")


def _is_same(old: Json, new: Json) -> bool:
    version = {"resourceVersion": new["metadata"].get("resourceVersion")}
    return old is new or old | {"metadata": old["metadata"] | version} == new


def _slimmed(node: Json) -> Json:
    """Without the bulky parts that nothing reads, and the times of heartbeats."""
    status = node.get("status", {})
    node["metadata"].pop("managedFields", None)
    status.pop("images", None)
    for condition in status.get("conditions") or ():
        condition.pop("lastHeartbeatTime", None)
    return node
