"""Faults that no patience cures: a region without room, a lock, and a policy that denies."""

from typing import ClassVar

from azkube.sandbox.arm.calls import Call, Reply
from azkube.sandbox.arm.errors import ArmError, Json
from azkube.sandbox.arm.ids import Id
from azkube.sandbox.arm.operations import Operation
from azkube.sandbox.compute import allocation
from azkube.sandbox.compute.base import MACHINES
from azkube.sandbox.faults.base import Fault
from azkube.sandbox.resources import locks

_POLICY = "azkube-sandbox-deny"


class Allocation(Fault):
    """A scale set asks for each of its members, and so for the nodes of AKS too."""

    name = allocation.FAULT
    summary = "Machines find no host; --match takes a size or zones/N too"
    transient = False
    default_rate = 1.0

    def started(self, call: Call, operation: Operation) -> bool:
        machine = self.cloud.state.get(operation.resource)
        if machine is None or machine.id.type != MACHINES or "number" in machine.hidden:
            return False
        # One that has no host yet stays "starting", so each write of it asks again.
        needs_host = machine.hidden["power"] == "starting" and operation.action != "delete"
        if needs_host and operation.action != "restart" and allocation.fails(self.cloud, machine):
            self.cloud.operations.doom(operation.id, allocation.failure(machine))
            return True
        return False


class Lock(Fault):
    name = "lock"
    summary = "A CanNotDelete lock is on every resource group, or on what matches"
    transient = False
    level: ClassVar[str] = locks.NO_DELETE

    def before(self, call: Call) -> Reply | None:
        if call.method not in ("GET", "HEAD"):
            ids = (record.id for record in self.cloud.state.all())
            # What lies beneath a match matches too, and only inherits the lock.
            scopes = (id.text for id in ids if self.matches(id.text) and not self._inherits(id))
            locks.enforce(call, ((scope, self.level) for scope in scopes))
        return None

    def _inherits(self, id: Id) -> bool:
        return self.cloud.state.get(id.scope) is not None and self.matches(id.scope)


class ReadOnlyLock(Lock):
    name = "read-only-lock"
    summary = "The same with a ReadOnly lock, which refuses every write and POST"
    level = locks.READ_ONLY


class Policy(Fault):
    name = "policy"
    summary = "A policy denies every PUT and PATCH of a resource, or of what matches"
    transient = False

    def before(self, call: Call) -> Reply | None:
        id = Id.parse(call.path)
        is_write = call.method in ("PUT", "PATCH") and not locks.is_about_a_lock(call)
        if id is None or not (is_write and self.matches(id.text)):
            return None
        scope = f"/subscriptions/{id.subscription}"
        info: Json = {"policyDefinitionEffect": "deny", "policyAssignmentScope": scope}
        for part in ("policyAssignment", "policyDefinition"):
            info[f"{part}Id"] = f"{scope}/providers/Microsoft.Authorization/{part}s/{_POLICY}"
            info[f"{part}Name"] = info[f"{part}DisplayName"] = _POLICY
        message = (
            f"Resource '{id.name}' was disallowed by policy. Reasons: 'The fault `policy` is on in "
            "the sandbox.'. See error details for policy resource IDs."
        )
        reply = ArmError(403, "RequestDisallowedByPolicy", message, target=id.name).reply()
        reply.body["error"]["additionalInfo"] = [{"type": "PolicyViolation", "info": info}]
        return reply
