"""What storing some objects would change: in the store, among machines and in Azure. Only reads."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from azkube.api.cluster import Cluster
from azkube.api.errors import UserError, as_one
from azkube.api.kinds import from_json
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Action, Change, FieldChange, Kept
from azkube.check.findings import Finding
from azkube.core.merge import APPLIED_FIELDS
from azkube.core.plane.versions import refused_upgrade
from azkube.core.projection import project
from azkube.operations.addon_changes import AddonChange, addon_changes
from azkube.operations.altered import Altered, altered
from azkube.operations.differences import differences, discreet
from azkube.operations.dropped import Dropped
from azkube.operations.machine_changes import MachineChange, instance_changes, machine_changes
from azkube.operations.old_secrets import OldSecret, old_secrets
from azkube.operations.readable import models_around
from azkube.operations.references import Bodies
from azkube.operations.repairs import foresee
from azkube.operations.state import is_paused
from azkube.operations.takeover.sources import require_taken_over
from azkube.provider.access import AzureAccess
from azkube.provider.preview import control_plane_zones, preview
from azkube.runtime.objects import Objects, key_of
from azkube.store.protocol import Json, Key
from azkube.workload.client import Workloads

_RECORD = "metadata.annotations.azkube.io/"


@dataclass(frozen=True)
class ObjectChange:
    action: Action
    key: Key
    fields: tuple[FieldChange, ...] = ()

    def to_json(self) -> Json:
        fields = [each.to_json() for each in self.fields]
        return {"action": self.action, **self.key._asdict(), "fields": fields}


@dataclass
class Plan:
    objects: list[ObjectChange] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    machines: list[MachineChange] = field(default_factory=list)
    addons: list[AddonChange] = field(default_factory=list)
    vcpus_added: int = 0
    vcpus_removed: int = 0
    kept: list[Kept] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)
    """What the manifest no longer has, and stays all the same."""
    vanished: list[ResourceId] = field(default_factory=list)
    """The VMs that somebody else has deleted."""
    altered: list[Altered] = field(default_factory=list)
    """The machines whose VM somebody else has changed, and which stay as they are."""
    unrepaired: list[UserError] = field(default_factory=list)
    """For each unhealthy machine that will not be replaced: why, and what to do."""
    old_secrets: list[OldSecret] = field(default_factory=list)
    """The machines that stay, and hold a client secret that has been changed."""
    refusals: list[UserError] = field(default_factory=list)
    """Why `apply` would not carry this out."""
    findings: list[Finding] = field(default_factory=list)
    outgoing: set[Key] = field(default_factory=set)
    """The Machines that will be removed, with the objects that they name."""

    @property
    def is_empty(self) -> bool:
        return not (
            self.objects or self.changes or self.machines or self.vanished or self.unrepaired
        )

    def to_json(self) -> Json:
        return {
            "changes": [each.to_json() for each in self.changes],
            "machines": [each.to_json() for each in self.machines],
            "objects": [each.to_json() for each in self.objects],
            "addons": [each.to_json() for each in self.addons],
            "vcpus": {"added": self.vcpus_added, "removed": self.vcpus_removed},
            "dropped": [{**each.key._asdict(), "needed": each.needed} for each in self.dropped],
            "vanished": [str(id) for id in self.vanished],
            "altered": [each.to_json() for each in self.altered],
            "unrepaired": [{"message": e.what, **dict(e.details())} for e in self.unrepaired],
            "oldSecrets": [each.to_json() for each in self.old_secrets],
            "refusals": [{"message": e.what, **dict(e.details())} for e in self.refusals],
            "findings": [each.to_json() for each in self.findings],
        }


async def plan(
    stored: Bodies,
    wanted: Bodies,
    clusters: Sequence[Key],
    access: AzureAccess,
    workloads: Workloads,
    pruned: Collection[Key] = (),
    *,
    is_beneath: bool = False,
) -> Plan:
    """`wanted` is the whole state as it would be, with `pruned` still in it.

    With `is_beneath` upstream runs the machines, so those that it made are judged by its rules.
    Raises the faults of all clusters at once.
    """
    require_taken_over(clusters, stored)
    result, errors = Plan(list(_object_changes(stored, wanted, pruned))), []
    async with Objects.scratch(models_around(clusters, wanted)) as scratch:
        for key in clusters:
            if is_paused(wanted[key]):
                continue
            result.addons += addon_changes(key, stored, wanted, pruned)
            try:
                cluster = Cluster.from_json(wanted[key])
                if is_beneath:
                    from azkube.core.succession import recognise

                    await recognise(cluster, scratch)
                await _plan_cluster(cluster, scratch, access, workloads, pruned, result, is_beneath)
            except UserError as error:
                errors.append(error)
    if errors:
        raise as_one(errors)
    return result


def _object_changes(
    stored: Bodies, wanted: Bodies, pruned: Collection[Key]
) -> Iterator[ObjectChange]:
    for key, body in wanted.items():
        if key not in stored:
            yield ObjectChange("create", key)
        elif body != stored[key]:
            found = differences(from_json(stored[key]).to_json(), from_json(body).to_json())
            fields = tuple(each for each in found if not each.path.startswith(_RECORD))
            # To note which fields a manifest sets in what kubectl stored is no change either.
            if fields or APPLIED_FIELDS in stored[key]["metadata"].get("annotations", {}):
                yield ObjectChange("update", key, fields)
    yield from (ObjectChange("delete", key) for key in stored if key not in wanted or key in pruned)


async def _plan_cluster(
    cluster: Cluster,
    scratch: Objects,
    access: AzureAccess,
    workloads: Workloads,
    pruned: Collection[Key],
    result: Plan,
    is_beneath: bool,
) -> None:
    zones = await control_plane_zones(cluster, scratch, access)
    repairs = await foresee(cluster, scratch, access, workloads)
    result.vanished += repairs.vanished
    if repairs.refusal:
        result.refusals.append(repairs.refusal)
        return
    result.refusals += refused_upgrade(cluster, scratch)
    projection = await project(scratch, cluster, zones, pruned, is_beneath=is_beneath)
    result.unrepaired += repairs.add_to(projection)
    for removal in projection.removed:
        result.outgoing |= {key_of(removal.machine), *removal.parts}
    found = await preview(cluster, scratch, access)
    result.changes += [replace(c, fields=tuple(map(discreet, c.fields))) for c in found.changes]
    result.vanished += [id for id in found.vanished if id not in repairs.vanished]
    result.machines += machine_changes(cluster, projection, found.hardware, scratch)
    result.machines += instance_changes(cluster, projection, found.instances)
    going = (each.name for each in found.instances if each.action != "create")
    result.outgoing |= {Key("Machine", cluster.namespace, name) for name in going}
    result.altered += altered(cluster, scratch, found.altered, result.outgoing)
    result.old_secrets += old_secrets(cluster, scratch, result.outgoing)
    for hardware in found.hardware.values():
        result.vcpus_added += hardware.vcpus * (hardware.action == "create")
        result.vcpus_removed += hardware.vcpus * (hardware.action == "delete")
