"""A lock in Kubernetes, which its holder must keep renewing.

The holder gives up after two thirds of the Lease's time without a renewal, and others wait for
all of it, so that two never work at once.
"""

import asyncio
import os
import socket
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime

from azkube.api.errors import TransientError, UserError
from azkube.store.kubernetes.api import Conflict, KubeApi, NotFound
from azkube.store.kubernetes.liveness import Witness, holder_of, signature
from azkube.store.locks import Holder
from azkube.store.protocol import Json

LEASES = ("coordination.k8s.io/v1", "leases")
LEASE_LABEL = "azkube.io/lease"
SECONDS = 15
_RENEWALS = 7.5
"""How many fall into the Lease's time."""
_TICK = 0.1
_RELEASE_PATIENCE = 3.0


class Lease:
    def __init__(
        self,
        api: KubeApi,
        namespace: str,
        name: str,
        *,
        command: str,
        labels: Mapping[str, str] | None = None,
        annotations: Mapping[str, str] | None = None,
        seconds: int = SECONDS,
        on_loss: Callable[[str], object] = lambda _: None,
        witness: Witness | None = None,
    ) -> None:
        self.identity = f"{socket.gethostname()}_{os.getpid()}_{uuid.uuid4().hex[:8]}"
        self.seen: Json | None = None
        """The Lease as it was last read or written."""
        self.loss = ""
        """Why it was lost, once it has been."""
        self._api = api
        self._name, self._namespace = name, namespace
        self._labels = dict(labels or {})
        self._annotations = {**(annotations or {}), **signature(command)}
        self._seconds = seconds
        self._on_loss = on_loss
        self._witness = witness or Witness()
        self._keeping: asyncio.Task[None] | None = None
        self._renewed = _clocks()
        self._trouble = ""

    @property
    def is_held(self) -> bool:
        """By this object. It turns false on time even if the event loop has stood still."""
        is_kept = self._keeping is not None and not self._keeping.done()
        return is_kept and self._silence() < self._seconds * 2 / 3

    @property
    def holder(self) -> Holder | None:
        return holder_of(self.seen) if self.seen else None

    async def try_acquire(self) -> bool:
        """Take it if it is free, and keep it renewed. Only repeated tries outlast a dead holder."""
        if self.is_held:
            return True
        await self._stop_keeping()
        found = self.seen = await self._api.get(*LEASES, self._name, self._namespace)
        if found and not self._is_ours(found) and self._witness.may_live(found):
            return False
        try:
            await self._write(found)
        except (Conflict, NotFound):
            return False
        self._keeping = asyncio.create_task(self._keep())
        return True

    async def release(self, *, remove: bool = False) -> None:
        """If the server does not answer, the Lease is left to run out."""
        await self._stop_keeping()
        with suppress(TransientError, UserError, TimeoutError):
            async with asyncio.timeout(_RELEASE_PATIENCE):
                while not await self._let_go(remove):
                    pass

    async def _let_go(self, remove: bool) -> bool:
        found = await self._api.get(*LEASES, self._name, self._namespace)
        try:
            if found and self._is_ours(found) and remove:
                same = {"resourceVersion": found["metadata"]["resourceVersion"]}
                await self._api.delete(*LEASES, self._name, self._namespace, preconditions=same)
            elif found and self._is_ours(found):
                vacant = found | {"spec": found["spec"] | {"holderIdentity": None}}
                await self._api.replace(*LEASES, vacant)
        except Conflict:
            return False  # A renewal that was cut short has arrived after all.
        return True

    async def _stop_keeping(self) -> None:
        keeping, self._keeping = self._keeping, None
        if keeping and keeping is not asyncio.current_task():
            keeping.cancel()
            await asyncio.wait([keeping])

    async def _keep(self) -> None:
        renewing = asyncio.create_task(self._renew_until_taken())
        try:
            while self.is_held and not renewing.done():
                await asyncio.wait([renewing], timeout=_TICK)
        finally:
            renewing.cancel()
        if renewing.done() and not renewing.cancelled() and not renewing.exception():
            self.loss = renewing.result()
        else:
            late = f"it could not be renewed for {self._silence():.0f} s"
            self.loss = late + (self._trouble and f": {self._trouble}")
        self._on_loss(self.loss)

    async def _renew_until_taken(self) -> str:
        pause = self._seconds / _RENEWALS
        while True:
            await asyncio.sleep(pause / 4 if self._trouble else pause)
            try:
                async with asyncio.timeout(pause * 2):
                    try:
                        await self._write(self.seen)
                    except (Conflict, NotFound):
                        found = await self._api.get(*LEASES, self._name, self._namespace)
                        if found is None:
                            return "it was deleted"
                        if not self._is_ours(found):
                            return "it was given to another holder"
                        await self._write(found)
            except (TransientError, UserError, TimeoutError) as error:
                self._trouble = str(error).partition("\n")[0] or "the server does not answer"

    async def _write(self, old: Json | None) -> None:
        started, now = _clocks(), datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        place = {"name": self._name, "namespace": self._namespace}
        metadata: Json = old["metadata"] if old else place
        spec = dict((old or {}).get("spec") or {})
        if not (old and self._is_ours(old)):
            changes = spec.get("leaseTransitions", 0) + 1 if old else 0
            spec |= {"acquireTime": now, "leaseTransitions": changes}
        spec |= {"holderIdentity": self.identity, "renewTime": now}
        ours = {
            "labels": (metadata.get("labels") or {}) | self._labels,
            "annotations": (metadata.get("annotations") or {}) | self._annotations,
        }
        body = {"apiVersion": LEASES[0], "kind": "Lease", "metadata": metadata | ours}
        body["spec"] = spec | {"leaseDurationSeconds": self._seconds}
        self.seen = await (self._api.replace if old else self._api.create)(*LEASES, body)
        self._renewed, self._trouble = started, ""

    def _is_ours(self, lease: Json) -> bool:
        return (lease.get("spec") or {}).get("holderIdentity") == self.identity

    def _silence(self) -> float:
        return max(now - then for now, then in zip(_clocks(), self._renewed, strict=True))


def _clocks() -> tuple[float, float]:
    """The steady one stops while a laptop sleeps."""
    return time.monotonic(), time.time()
