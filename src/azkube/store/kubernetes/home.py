"""A Kubernetes API server as the home of clusters' objects."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Collection, Coroutine, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

from azkube.api.errors import UserError
from azkube.api.kinds import KINDS
from azkube.api.labels import LAST_APPLIED
from azkube.kube.errors import Refused
from azkube.kube.kubeconfig import Profile, pod_profile, read_profile
from azkube.store.home import Lock
from azkube.store.kubernetes.api import KubeApi, Unreachable
from azkube.store.kubernetes.lease import LEASE_LABEL, LEASES
from azkube.store.kubernetes.liveness import is_fresh
from azkube.store.kubernetes.locks import LeaseLock, Leases
from azkube.store.kubernetes.mark import MARK, SYSTEM_NAMESPACE, not_installed, require_fit
from azkube.store.kubernetes.store import KubernetesStore
from azkube.store.locks import MANAGER
from azkube.store.protocol import Json, Key, Store
from azkube.store.sqlite import SqliteStore

T = TypeVar("T")
_CLUSTER_API = "cluster.x-k8s.io"
_WATCH_FILTER = "cluster.x-k8s.io/watch-filter"


class KubernetesHome:
    """With no kubeconfig, the cluster of this pod.

    A user who may not see all namespaces sees `namespace`, or else that of the context.
    """

    handover_seconds = 5.0
    _api: KubeApi
    _leases: Leases

    def __init__(
        self,
        kubeconfig: Path | None,
        context: str | None = None,
        *,
        cloud: str,
        system_namespace: str = SYSTEM_NAMESPACE,
        namespace: str | None = None,
    ) -> None:
        self.cloud = cloud
        self.system_namespace = system_namespace
        self._kubeconfig = kubeconfig
        self._context = context
        self._namespace = namespace
        self._confined_to: str | None = None
        self._mark: Json = {}
        self._is_connected = False

    @cached_property
    def _profile(self) -> Profile:
        if self._kubeconfig is None:
            return pod_profile()
        return read_profile(self._kubeconfig, self._context)

    @property
    def name(self) -> str:
        return f"the Kubernetes cluster at {self._profile.server}"

    @property
    def identity(self) -> str:
        return self._profile.server

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[KubeApi]:
        """Checks nothing. Inside another such block it is the same connection."""
        if self._is_connected:
            yield self._api
            return
        async with AsyncExitStack() as held:
            connect = partial(KubeApi, self._profile)
            self._api = await held.enter_async_context(connect())
            self._leases = Leases(self._api, connect, held)
            self._api.before_write = self._leases.require_taken
            self._is_connected = True
            try:
                yield self._api
            finally:
                self._is_connected = False

    async def require_mark(self) -> Json:
        """The ConfigMap's data, provided that azkube is installed, and for our cloud."""
        if (mark := await self._fitting_mark()) is None:
            raise not_installed(self.name, self.system_namespace)
        return mark

    async def _fitting_mark(self) -> Json | None:
        async with self.connected() as api:
            found = await api.get("v1", "configmaps", MARK, self.system_namespace)
        if found is None:
            return None
        self._mark = found.get("data") or {}
        require_fit(self.name, self._mark, self.cloud)
        return self._mark

    def require_same_cloud(self) -> None:
        self._at_once(self._fitting_mark())

    def _at_once(self, look: Coroutine[Any, Any, T]) -> T:
        try:
            return asyncio.run(look)
        except Unreachable as error:
            raise UserError(
                f"cannot reach {self.name}",
                cause=re.sub(r" ssl:(<.*?>|\w+)", "", str(error)),
                state="nothing was changed",
                fix="check --kubeconfig and --context, until `kubectl version` reaches the server",
                reason="Unreachable",
            ) from None

    def read(
        self, kinds: Collection[str] | None = None, about: str | None = None
    ) -> tuple[Json, ...]:
        return self._at_once(self.snapshot(kinds))

    @asynccontextmanager
    async def open_copy(self) -> AsyncIterator[Store]:
        async with SqliteStore(None) as copy:
            copy.restore(await self.snapshot())
            yield copy

    async def snapshot(self, kinds: Collection[str] | None = None) -> tuple[Json, ...]:
        async with self.connected() as api:
            if await self._fitting_mark() is None and not await self._serves_clusters():
                raise not_installed(self.name, self.system_namespace)
            async with KubernetesStore(api, namespace=await self._sight(), kinds=kinds) as store:
                return (await store.snapshot())[0]

    async def sent_by_kubectl(self, keys: Collection[Key]) -> dict[Key, Json]:
        kinds = {kind.name: (kind.api_version(), kind.plural) for kind in KINDS}
        async with self.connected() as api:
            found = await asyncio.gather(
                *(api.get(*kinds[key.kind], key.name, key.namespace) for key in keys)
            )
        sent = {}
        for key, body in zip(keys, found, strict=True):
            with suppress(KeyError, TypeError, ValueError):
                sent[key] = json.loads((body or {})["metadata"]["annotations"][LAST_APPLIED])
        return sent

    async def _serves_clusters(self) -> bool:
        versions = (f"{_CLUSTER_API}/{version}" for version in ("v1beta2", "v1beta1"))
        return any([await self._api.resources(version) for version in versions])

    @asynccontextmanager
    async def open(
        self, namespace: str | None = None, kinds: Collection[str] | None = None
    ) -> AsyncIterator[Store]:
        async with self.connected() as api:
            await self.require_mark()
            namespace = namespace or await self._sight()
            async with KubernetesStore(api, namespace=namespace, kinds=kinds) as store:
                yield store

    async def _sight(self) -> str | None:
        """The one namespace to look in, if this user may not look in all."""
        may = await asyncio.gather(
            self._may_list("", "secrets"), self._may_list(_CLUSTER_API, "clusters")
        )
        own = self._namespace or self._api.namespace or "default"
        self._confined_to = None if all(may) else own
        return self._confined_to

    async def _may_list(self, group: str, plural: str) -> bool:
        version = "authorization.k8s.io/v1"
        review = {"apiVersion": version, "kind": "SelfSubjectAccessReview", "metadata": {}}
        asked = {"resourceAttributes": {"verb": "list", "group": group, "resource": plural}}
        told = await self._api.create(version, "selfsubjectaccessreviews", review | {"spec": asked})
        return bool(told["status"].get("allowed"))

    def require_sight(self, namespace: str) -> None:
        if self._confined_to not in (None, namespace):
            raise UserError(
                f"cannot see what namespace {namespace} holds",
                cause="this user may not list Clusters and Secrets in all namespaces, so azkube "
                f"looks only in {self._confined_to}",
                state="nothing was changed",
                fix=f"use a context whose namespace is {namespace}, or put the objects in "
                f"{self._confined_to}",
                reason="Forbidden",
            )

    def cluster_lock(self, namespace: str, cluster: str, command: str = "") -> Lock:
        return LeaseLock(self._leases, "cluster", namespace, cluster, command)

    def command_lock(self, namespace: str, cluster: str, command: str = "") -> Lock:
        return LeaseLock(self._leases, "command", namespace, cluster, command)

    def require_locks(self) -> None:
        self._leases.require_taken()

    async def has_manager(self, namespace: str, labels: Mapping[str, str] | None) -> bool:
        covers = partial(_covers, namespace, labels)
        return bool(await self._leases.live(self.system_namespace, role=MANAGER, where=covers))

    def sees_manager(self, namespace: str, labels: Mapping[str, str] | None) -> bool:
        leases = self._at_once(self._fresh_managers())
        return any(_covers(namespace, labels, each) for each in leases)

    async def is_provider_only(self) -> bool:
        return self._mark.get("mode") == "provider-only"

    async def is_run_by_upstream(self) -> bool:
        if not await self.is_provider_only():
            return False
        with suppress(Refused):  # Someone who only plans may not read Leases.
            return not any(map(_runs_core, await self._fresh_managers()))
        return True

    async def _fresh_managers(self) -> list[Json]:
        async with self.connected() as api:
            leases = await api.list(*LEASES, self.system_namespace, {LEASE_LABEL: MANAGER})
        return [each for each in leases if is_fresh(each)]


def _runs_core(lease: Json) -> bool:
    return (lease["metadata"].get("annotations") or {}).get("azkube.io/controllers") == "core"


def _covers(namespace: str, labels: Mapping[str, str] | None, lease: Json) -> bool:
    notes = lease["metadata"].get("annotations") or {}
    share, wanted = notes.get("azkube.io/namespace"), notes.get("azkube.io/watch-filter")
    is_chosen = not wanted or labels is None or labels.get(_WATCH_FILTER) == wanted
    return is_chosen and (not share or share == namespace)
