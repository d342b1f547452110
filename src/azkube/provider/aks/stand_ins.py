"""What every kind of AKS pool shares when it is made anew or goes. Pure."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import replace

from azkube.api.errors import UserError
from azkube.arm import kinds
from azkube.arm.ids import ResourceId
from azkube.arm.ledger import Ledger
from azkube.arm.resource import WHOLE, Change, FieldChange, Json, Resource

# Unless the manifest states them, a pool's successor takes these from it.
INHERITED = """osSKU osDiskSizeGB maxPods availabilityZones upgradeSettings podSubnetID
    podIPAllocationMode proximityPlacementGroupID hostGroupID capacityReservationGroupID
    workloadRuntime gpuInstanceProfile gpuProfile networkProfile securityProfile windowsProfile
    localDNSProfile scaleSetEvictionPolicy messageOfTheDay creationData kubeletConfig
    linuxOSConfig enableEncryptionAtHost enableFIPS enableUltraSSD""".split()  # noqa: SIM905
_NEEDS_NEW_POOL = ("vmSize", "vnetSubnetID", "podSubnetID")


def stand_in_of(pool: ResourceId) -> ResourceId:
    """Six characters, as a Windows pool allows no more."""
    digest = hashlib.sha256(pool.name.encode()).hexdigest()
    return pool.top.child("agentPools", f"t{digest[:5]}")


def claimed(pool: ResourceId, ledger: Ledger) -> set[ResourceId]:
    """What the object that names `pool` has a use for, whoever had it before."""
    return {pool} | (ledger.entries.keys() & {stand_in_of(pool)})


def outgrown(wanted: Json, held: Json) -> list[FieldChange]:
    """The differences between two pools' properties that only a new pool can make."""
    return [
        FieldChange(f"properties.{key}", held.get(key), wanted[key])
        for key in _NEEDS_NEW_POOL
        if wanted.get(key) and str(wanted[key]).lower() != str(held.get(key)).lower()
    ]


def is_past_saving(live: Json, stand_in: Json | None) -> bool:
    """Whether an edit is undone too late: the pool is made again, as its stand-in's successor."""
    return stand_in is not None and kinds.state(live) == "deleting"


def made_again(pool: ResourceId, live: Json, new: Resource) -> Change:
    """The plan for a pool that is past saving, which may well still match the manifest."""
    had, has = (body["properties"].get("count", 0) for body in (live, new.body))
    fields = (FieldChange("properties.count", had, has),) if had != has else ()
    return Change("replace", pool, fields, "its deletion has begun; it is created again as it was")


def as_bridge(new: Resource, live: Json, stand_in: Json | None) -> Resource:
    """`new`, as the stand-in for the pool `live`. `stand_in` is what Azure has of it so far."""
    if live["properties"].get("mode") == "System":
        new.body["properties"]["mode"] = "System"
    if stand_in is not None and not kinds.has_failed(stand_in):
        # It may be all that runs the pods, so it stays as it is.
        return replace(new, create_only=(WHOLE,))
    fixed = tuple(f"properties.{key}" for key in _NEEDS_NEW_POOL)
    return replace(new, immutable=fixed, replaceable=True)


def awaits_system_pool(
    going: Collection[ResourceId],
    live: dict[ResourceId, Json],
    others_modes: Sequence[str],
    *,
    refusal: str,
    field: str,
) -> bool:
    """False if the cluster keeps a working System pool without those that are `going`."""
    system = {id for id, body in live.items() if body["properties"].get("mode") == "System"}
    left = system - set(going)
    if left == system or any(kinds.state(live[id]) == "succeeded" for id in left):
        return False
    if left or "System" in others_modes:
        return True
    raise UserError(
        refusal,
        field=field,
        state="the pool is untouched",
        fix="add another pool with mode System",
        reason="LastSystemPool",
    )
