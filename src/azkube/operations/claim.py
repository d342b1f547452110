"""A command's hold on its clusters, which keeps other commands off them."""

import time
from collections.abc import Iterable, Mapping
from contextlib import AsyncExitStack

from azkube.api.paths import dig
from azkube.runtime.cache import ClusterKey
from azkube.store.home import Home
from azkube.store.locks import MANAGER, ClusterBusy
from azkube.store.protocol import Json, Key


class Claim:
    """Its locks last until `held` closes."""

    def __init__(self, home: Home, bodies: Mapping[Key, Json], held: AsyncExitStack) -> None:
        self.clusters: list[ClusterKey] = []
        self.since = time.time()
        self._home = home
        self._bodies = bodies
        self._held = held
        self._command = ""
        self._reconcilable: set[ClusterKey] = set()

    async def take(self, clusters: Iterable[ClusterKey], command: str) -> None:
        self._command = command
        for cluster in clusters:
            await self._held.enter_async_context(self._home.command_lock(*cluster, command))
            # Earlier releases know only this lock.
            holder = await self._home.cluster_lock(*cluster).holder()
            if holder and holder.command != MANAGER:
                raise ClusterBusy(cluster.name, holder)
            self.clusters.append(cluster)

    async def is_managed(self, cluster: ClusterKey) -> bool:
        body = self._bodies.get(Key("Cluster", *cluster), {})
        return await self._home.has_manager(
            cluster.namespace, dig(body, "metadata", "labels") or {}
        )

    async def may_reconcile(self) -> bool:
        """Take the right to reconcile all the clusters, unless a manager runs."""
        lacking = [cluster for cluster in self.clusters if cluster not in self._reconcilable]
        if any([await self.is_managed(cluster) for cluster in lacking]):
            return False
        try:
            async with AsyncExitStack() as locks:
                for cluster in lacking:
                    await locks.enter_async_context(
                        self._home.cluster_lock(*cluster, self._command)
                    )
                await self._held.enter_async_context(locks.pop_all())
        except ClusterBusy:
            return False  # A manager is just starting, or dying.
        self._reconcilable.update(lacking)
        return True
