"""Cluster API's provider contract: all that core knows of the objects that others run."""

from dataclasses import dataclass
from typing import Any

from azkube.api import labels
from azkube.api.base import Json, Object
from azkube.api.cluster import Cluster
from azkube.api.common import Reference
from azkube.api.conditions import HasStatus, has_failed, set_condition
from azkube.api.errors import UserError
from azkube.api.kinds import model_for
from azkube.api.machine import Machine
from azkube.api.machine_pool import MachinePool
from azkube.api.paths import dig
from azkube.runtime.controller import Context, Waiting
from azkube.runtime.objects import Objects, set_owner
from azkube.store.protocol import Key

Owner = Cluster | Machine | MachinePool


@dataclass(frozen=True)
class Provided:
    """An infrastructure, bootstrap or control-plane object, read without knowing its kind."""

    body: Json

    @property
    def key(self) -> Key:
        return Key.of(self.body)

    def at(self, *path: str) -> Any:
        return dig(self.body, *path)

    def has_reached(self, milestone: str) -> bool:
        """A flag of `status.initialization`, or the older contract's `status.ready`."""
        return bool(self.at("status", "initialization", milestone) or self.at("status", "ready"))

    def waiting(self) -> Waiting | None:
        """What it waits for; None if it is Ready as its spec now stands."""
        conditions = self.at("status", "conditions") or []
        ready = next((each for each in conditions if each["type"] == "Ready"), None)
        generation = self.at("metadata", "generation")
        if ready is None and self.at("metadata", "annotations", labels.MANAGED_BY) is not None:
            # An outside manager owes only the milestone.
            awaited = Waiting("WaitingForClusterInfrastructure", f"{self.key} is not provisioned")
            return None if self.has_reached("provisioned") else awaited
        if ready is None or ready.get("observedGeneration", generation) != generation:
            return Waiting("Pending", f"{self.key} has not been looked at yet")
        if ready["status"] == "True":
            return None
        reason, message = ready.get("reason") or "NotReady", ready.get("message", "")
        return Waiting(reason, message, has_failed=has_failed(self.at("status")))


def key_for(reference: Reference, namespace: str) -> Key:
    return Key(reference.kind, namespace, reference.name)


def find(objects: Objects, reference: Reference | None, namespace: str) -> Provided | None:
    body = objects.body(key_for(reference, namespace)) if reference else None
    return Provided(body) if body else None


def require(objects: Objects, reference: Reference, referrer: Object) -> Provided:
    found = find(objects, reference, referrer.namespace)
    if found is None:
        raise UserError(
            f"{referrer.ref} refers to {reference.kind}/{reference.name}, which does not exist",
            fix=f"add it to the manifest in namespace {referrer.namespace}, or correct the name",
            reason="MissingReference",
        )
    return found


async def take(ctx: Context, reference: Reference, owner: Owner) -> Provided:
    """Find and claim a part that only one Cluster, Machine or MachinePool can have."""
    found = require(ctx.objects, reference, owner)
    for other in found.at("metadata", "ownerReferences") or []:
        if other["kind"] == owner.KIND and other["name"] != owner.name:
            raise UserError(
                f"{owner.ref} refers to {found.key}, which belongs to {owner.KIND}/{other['name']}",
                fix=f"give each {owner.KIND} its own {reference.kind}",
                reason="SharedReference",
            )
    await claim(ctx, found, owner)
    return found


async def claim(ctx: Context, found: Provided, owner: Owner) -> None:
    """Give an object its owner and its cluster's label. A provider starts work on seeing them."""
    metadata = found.body["metadata"]
    owners = [each["uid"] for each in metadata.get("ownerReferences", [])]
    if owner.metadata.uid in owners and labels.CLUSTER_NAME in metadata.get("labels", {}):
        return
    obj = ctx.objects.get(model_for(found.key.kind), found.key.namespace, found.key.name)
    if obj is None:
        return
    give_owner(obj, owner)
    await ctx.objects.save(obj)


def give_owner(obj: Object, owner: Owner) -> None:
    if isinstance(owner, Cluster):
        set_owner(obj, owner)
        obj.metadata.labels.setdefault(labels.CLUSTER_NAME, owner.name)
        return
    # An instance stays tied to its provider's pool, which must hear of its changes.
    held = obj.metadata.owner_references
    pools = [each for each in held if each.api_version == obj.api_version()]
    obj.metadata.owner_references = []
    set_owner(obj, owner, controller=True)
    obj.metadata.owner_references += [
        each.model_copy(update={"controller": None}) for each in pools
    ]
    obj.metadata.labels.setdefault(labels.CLUSTER_NAME, owner.spec.cluster_name)


def mirror(ctx: Context, obj: HasStatus, condition: str, waiting: Waiting | None) -> None:
    """Set a condition that is true unless something is awaited."""
    reason, message = (waiting.reason, waiting.message) if waiting else ("Ready", "")
    set_condition(obj, condition, waiting is None, reason, message, now=ctx.clock.now())
