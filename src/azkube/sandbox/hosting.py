"""Where ARM meets the guests: what they see of the cloud, and what they are told of it."""

import asyncio
from collections.abc import Iterable
from functools import partial

from azkube.sandbox.aks import nodes
from azkube.sandbox.arm import access
from azkube.sandbox.arm.calls import PLATFORM, Call
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.errors import ArmError, Json
from azkube.sandbox.arm.ids import Id
from azkube.sandbox.arm.state import Record
from azkube.sandbox.compute.base import INSTANCES, MACHINES
from azkube.sandbox.files import Files
from azkube.sandbox.guest.guests import Guests
from azkube.sandbox.identity.entra import check_secret

_TABLE = "guests"
_READ = Call("GET", "", PLATFORM, {"api-version": "2025-04-01"})
_PUBLIC_ADDRESSES = "Microsoft.Network/publicIPAddresses"
_ACCESS_PROVIDERS = ("Microsoft.Authorization", "Microsoft.ManagedIdentity")


class CloudForGuests:
    """Implements `guest.cloud.Cloud`."""

    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud

    def get(self, resource_id: str) -> Json | None:
        record = self._cloud.state.get(resource_id)
        return self._body(record) if record else self._cloud.state.item(resource_id)

    def list(self, resource_type: str) -> Iterable[Json]:
        return map(self._body, self._cloud.state.of_type(resource_type))

    def _body(self, record: Record) -> Json:
        """Without back references: listing a subnet's NICs at each boot would be quadratic."""
        if record.id.type == _PUBLIC_ADDRESSES:  # A dynamic address is only in the view.
            return self._cloud.type_of(record.id).view(self._cloud, record, _READ)
        return record.body

    def sign_in(self, tenant_id: str, client_id: str, secret: str) -> str | None:
        if not tenant_id or not client_id or check_secret(self._cloud, client_id, secret):
            return None
        return access.principal_of(self._cloud, client_id)

    def bearer(self, authorization: str, audience: str) -> str | None:
        try:
            return self._cloud.tokens.verify(authorization, audience).object_id
        except ArmError:
            return None

    def may(self, principal_id: str, action: str, scope: str) -> bool:
        managed = self._cloud.state.table(access.MANAGED).get(principal_id)
        retired = managed is not None and managed["known"] is None
        return not retired and access.may(self._cloud, principal_id, action, scope)

    def scaled(self, seconds: float) -> float:
        return seconds / self._cloud.speed

    def save(self, key: str, value: Json | None) -> None:
        if value is None:
            self._cloud.state.drop(_TABLE, key)
        else:
            self._cloud.state.put(_TABLE, key, value)
        self._cloud.state.flush_soon()

    def load(self) -> Iterable[tuple[str, Json]]:
        return tuple(self._cloud.state.table(_TABLE).items())


class Host:
    """Runs the guests of a cloud's virtual machines."""

    def __init__(self, cloud: Cloud, files: Files) -> None:
        self.guests = cloud.guests = Guests(CloudForGuests(cloud), files)
        self._boots: dict[str, asyncio.Task[bool]] = {}
        cloud.observers += [self._observe, partial(nodes.observe, cloud)]

    def bootstrapped(self, vm: Id) -> bool | None:
        """Whether the machine's boot succeeded; None while that is not known yet."""
        if vm.key not in self._boots:
            self._boots[vm.key] = asyncio.create_task(self.guests.bootstrapped(vm.text))
        return self._boots.pop(vm.key).result() if self._boots[vm.key].done() else None

    async def close(self) -> None:
        for task in self._boots.values():
            task.cancel()
        await self.guests.close()

    def _observe(self, record: Record, event: str) -> None:
        if record.id.namespace in _ACCESS_PROVIDERS:
            self.guests.access_changed()
        elif record.id.type not in (MACHINES, INSTANCES):
            return
        elif event in ("delete", "wipe"):
            if task := self._boots.pop(record.id.key, None):
                task.cancel()
            self.guests.remove(record.id.text)
        else:
            # Also after an update: that may be the write that completes a failed creation.
            self.guests.boot(record.body, record.hidden.get("customData"))
            self.guests.power(record.id.text, record.hidden["power"] == "running")
            if event == "update":
                self.guests.access_changed()
