"""A command's hold on its clusters, which keeps other commands off them."""

import time
from collections.abc import Iterable, Mapping
from contextlib import AsyncExitStack, suppress

from azkube.runtime.cache import ClusterKey
from azkube.store.home import Home
from azkube.store.locks import MANAGER, ClusterBusy
from azkube.store.protocol import Json, Key


class Claim:
    """Its locks last until `held` closes."""

    def __init__(self, home: Home, bodies: Mapping[Key, Json], held: AsyncExitStack) -> None:
        self.home = home
        self.clusters: list[ClusterKey] = []
        self.own: list[ClusterKey] = []
        """Those that this command may reconcile."""
        self.since = time.time()
        self._bodies = bodies
        self._held = held
        self._command = ""
        self._labels: dict[ClusterKey, Json] = {}
        self._last_managed: dict[ClusterKey, float] = {}

    async def take(self, clusters: Iterable[ClusterKey], command: str) -> None:
        self._command = command
        for cluster in clusters:
            # Earlier releases know only this lock.
            other = self.home.cluster_lock(*cluster, command)
            await other.is_held()  # The wait for a dead holder's two Leases then runs as one.
            await self._held.enter_async_context(self.home.command_lock(*cluster, command))
            if (holder := await other.holder()) and holder.command != MANAGER:
                async with other:
                    pass
            self.clusters.append(cluster)

    async def is_managed(self, cluster: ClusterKey) -> bool:
        if body := self._bodies.get(Key("Cluster", *cluster)):
            self._labels[cluster] = body["metadata"].get("labels", {})
        return await self.home.has_manager(cluster.namespace, self._labels.get(cluster))

    async def take_unmanaged(self) -> list[ClusterKey]:
        """Add to `own` those that no manager looks after, and return them."""
        if await self.home.is_provider_only():
            return []
        taken = []
        for cluster in [each for each in self.clusters if each not in self.own]:
            if await self._is_unmanaged(cluster):
                with suppress(ClusterBusy):  # A manager is just starting, or dying.
                    async with AsyncExitStack() as lock:
                        await lock.enter_async_context(
                            self.home.cluster_lock(*cluster, self._command)
                        )
                        # A manager shows itself and then looks for us, so one sees the other.
                        if await self._is_unmanaged(cluster):
                            await self._held.enter_async_context(lock.pop_all())
                            self.own.append(cluster)
                            taken.append(cluster)
        return taken

    async def _is_unmanaged(self, cluster: ClusterKey) -> bool:
        """And for so long that no other replica is about to lead."""
        last = self._last_managed.get(cluster)
        if await self.is_managed(cluster):
            if Key("Cluster", *cluster) in self._bodies or cluster in self._labels:
                self._last_managed[cluster] = time.monotonic()
            return False
        return last is None or time.monotonic() - last >= self.home.handover_seconds
