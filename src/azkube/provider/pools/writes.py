"""The writes to one scale set. Each stores first what a process that dies would need to know."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from azkube.api.azure.machine_pool import AzureMachinePool
from azkube.arm.errors import ArmError, AzureError
from azkube.arm.resource import Json, Resource
from azkube.arm.scale_sets import Instance, ScaleSet, capacity, is_flexible
from azkube.provider.passwords import admin_password
from azkube.provider.pools import model
from azkube.provider.pools.aim import Aim
from azkube.provider.pools.memory import Memory, Purpose, Record
from azkube.provider.pools.model import Difference
from azkube.runtime.controller import Context


@dataclass(frozen=True)
class Writes:
    pool: AzureMachinePool
    scale_set: ScaleSet
    resource: Resource
    record: Record
    memory: Memory
    ctx: Context

    async def go_on(self) -> bool:
        """Whether the last one is still under way."""
        if self.scale_set.entry.operation is None:
            return False
        async with self._attempt(self.memory.writing):
            if await self.scale_set.is_writing():
                return True
            self.memory.setbacks.pop(self.memory.writing, None)
        return False

    async def create(self, aim: Aim, data: str, replicas: int) -> None:
        body = model.with_data(model.with_capacity(aim.wanted, aim.size, replicas), data, None)
        body = model.with_password(body, admin_password(self.resource.id))
        self.record.count = None
        async with self._attempt("change", "create"):
            await self._write_model(aim, body, None)

    async def change(
        self, aim: Aim, live: Json, found: Difference, size: int | None, data: str | None
    ) -> None:
        """The model, the capacity and the data in one PATCH, each only if it is given."""
        body = found.patch
        if size is not None:
            body = model.with_capacity(body, aim.size, size)
            if self.record.count:
                self.record.count = replace(self.record.count, raising_to=size)
        if data is not None:
            body = model.with_data(body, data, live)
        self.record.former_luns = sorted({*self.record.former_luns, *self.scale_set.luns})
        if "identity" in body:
            former = (self.scale_set.entry.applied or {}).get("identity", {})
            known = {
                *former.get("userAssignedIdentities", ()),
                *(self.record.former_identities or ()),
            }
            self.record.former_identities = sorted(known)
        async with self._attempt("change"):
            await self._write_model(aim, body, live)
            self.memory.written = found.fields
        self.memory.short_since = None

    async def rotate(self, live: Json, data: str) -> None:
        async with self._attempt("token"):
            await self.scale_set.write(self.resource, model.with_data({}, data, live), live, None)

    async def remove(self, instances: Sequence[Instance]) -> None:
        async with self._attempt("removal"):
            await self.scale_set.spare_volumes(instances, self.record.former_luns)
            names = {each.id.name for each in instances}
            if count := self.record.count:
                owed = count.owed + len(names.difference(count.removing))
                removing = tuple(sorted(names.union(count.removing)))
                self.record.count = replace(count, removing=removing, owed=owed)
                await self._save()
            await self.scale_set.remove(instances)
            # The sooner our own lowering is seen, the less can be mistaken for it.
            if self.record.count and (live := await self.scale_set.read(self.resource)):
                self.record.count = self.record.count.after(capacity(live), names)

    async def hand_identity(self, live: Json, instances: Sequence[Instance]) -> None:
        storage = live["properties"]["virtualMachineProfile"]["storageProfile"]
        if not is_flexible(live) and not _is_pinned(storage["imageReference"]):
            # Updating an instance could give it a newer image, with no drain.
            message = "its image has no fixed version, so only new instances get its new identity"
            self.ctx.notify(self.pool, f"{self.pool.ref}: {message}")
        elif instances:
            async with self._attempt("identity"):
                former = self.record.former_identities or ()
                await self.scale_set.hand_identity(live, instances, former)
                self.record.former_identities = None
            return
        self.record.former_identities = None

    async def _write_model(self, aim: Aim, body: Json, live: Json | None) -> None:
        try:
            reply = await self.scale_set.write(self.resource, body, live, aim.wanted)
        except AzureError as error:
            # If the capacity now is the one that we asked for, an autoscaler asked for it first.
            if self.record.count and error.status < 500:
                self.record.count = replace(self.record.count, raising_to=None)
            raise
        self.record.echoes = model.echoes(self.resource, aim.wanted, reply, self.scale_set.entry)

    @asynccontextmanager
    async def _attempt(self, purpose: Purpose, action: str = "update") -> AsyncIterator[None]:
        """A failure is kept for later, so that it stops only writes of its own kind."""
        self.memory.writing = purpose
        await self._save()
        try:
            yield
        except ArmError as error:
            if error.transient:
                raise
            error.id, error.resource, error.action = self.resource.id, self.resource, action
            self.memory.fail(error, self.ctx)
        finally:
            self.record.store(self.pool)

    async def _save(self) -> None:
        self.record.store(self.pool)
        await self.ctx.objects.save(self.pool)


def _is_pinned(image: Json) -> bool:
    names = [str(value).lower() for value in image.values()]
    is_definition = any("galleries/" in name and "/versions/" not in name for name in names)
    return not is_definition and not any(name.rpartition("/")[2] == "latest" for name in names)
