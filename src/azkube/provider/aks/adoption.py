"""Keeps a default that nobody wrote from changing a cluster or pool that exists. Pure."""

from collections.abc import Iterator, Mapping

from azkube.api.azure.managed_pool import AzureManagedMachinePool
from azkube.api.base import Object
from azkube.api.defaults.unwritten import unwritten
from azkube.api.machine_pool import MachinePool
from azkube.api.paths import dig_dotted as dig
from azkube.api.refusal import Refusal
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Json
from azkube.provider.aks.scope import AksScope
from azkube.provider.aks.stand_ins import stand_in_of
from azkube.provider.work import stored_ledger


def mere_defaults(
    obj: Object, id: ResourceId, body: Json, fields: Mapping[str, str]
) -> Iterator[str]:
    """The paths of `body` to leave as Azure has them. `fields` has the spec's path behind each.

    A default that takes the place of a value which the manifest once had is an edit, and is sent.
    """
    defaults, entry = unwritten(obj), stored_ledger(obj).entries.get(id)
    for path, field in fields.items():
        earlier = dig(entry and entry.applied, path)
        if field in defaults and earlier in (None, dig(body, path)):
            yield path


def keeps_scale_down_mode(pool: AzureManagedMachinePool, id: ResourceId, wanted: Json) -> bool:
    fields = {"properties.scaleDownMode": "scaleDownMode"}
    return any(mere_defaults(pool, id, {"properties": wanted}, fields))


def foreign_subnet(
    scope: AksScope, pool: AzureManagedMachinePool, wanted: Json, profiles: list[Json]
) -> str | None:
    """The subnet that a pool is in, or its neighbours are, if the manifest names none at all."""
    default = scope.subnet_id()
    if (
        default != wanted.get("vnetSubnetID")
        or pool.spec.subnet_name
        or "virtualNetwork.subnet.name" not in unwritten(scope.plane)
        or default in stored_ledger(scope.plane).entries
    ):
        return None
    name = pool.spec.name or pool.name
    stand_in = stand_in_of(scope.pool_id(name)).name
    nearest = sorted(
        profiles,
        key=lambda each: (
            each.get("name") != name,
            each.get("name") != stand_in,
            default != each.get("vnetSubnetID"),
        ),
    )
    return nearest[0].get("vnetSubnetID") if nearest else None


def require_written_count(machine_pool: MachinePool, pool: Object, live: Json) -> None:
    count, default = live["properties"].get("count"), machine_pool.spec.replicas
    if count != default and not stored_ledger(pool) and "replicas" in unwritten(machine_pool):
        cause = f"it is not set, and its default would take the pool from {count} to {default}"
        raise Refusal("spec.replicas", cause, f"write `replicas: {count}`").error(machine_pool)
