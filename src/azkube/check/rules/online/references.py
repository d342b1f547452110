"""Whether the identities and other resources that machines name exist."""

from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from azkube.arm.ids import ResourceId
from azkube.check.machine_specs import VmSpec
from azkube.check.names import resource_id
from azkube.check.online import online_rule
from azkube.check.rule import At, Fault
from azkube.check.sites import Fleet, Site, fleets, location_of, parsed

_IDENTITY = "Microsoft.ManagedIdentity/userAssignedIdentities"
_UPSTREAMS_GROUP = "capz-ci"


@dataclass(frozen=True)
class Reference:
    site: Site
    id: ResourceId
    at: At
    noun: str

    async def absence(self) -> str | None:
        """Why it is not there, if it is not."""
        if await self.site.inquiry.get(self.id):
            return None
        missing = f"the {self.noun} {self.id.name} does not exist"
        if await self.site.inquiry.get(self.id.ancestors[-2]) is None:
            return f"{missing}, nor does its resource group {self.id.group}"
        return f"{missing} in the resource group {self.id.group}"


def identities(sites: Sequence[Site]) -> Iterator[Reference]:
    for site in sites:
        for named in (*site.identities, *(each for f in site.growing for each in f.identities)):
            is_made_with_cluster = site.scope is not None and named.id.scope == site.group
            if named.id.group and named.id.is_a(_IDENTITY) and not is_made_with_cluster:
                yield Reference(site, named.id, named.at, "managed identity")


def supplies(sites: Sequence[Site]) -> Iterator[Reference]:
    for fleet in fleets(sites):
        for text, at, type, noun in _supplies(fleet.spec) if fleet.spec else ():
            if (id := parsed(text)) and id.group and id.is_a(f"Microsoft.Compute/{type}"):
                yield Reference(fleet.site, id, at, noun)


@online_rule("missing-identity", on=identities)
async def missing_identity(reference: Reference) -> AsyncIterator[Fault]:
    """A user-assigned identity does not exist, and is not one that azkube would create.

    azkube creates an identity, with its roles, when its id is in the cluster's own resource group.
    Upstream's templates name one in `${CI_RG:=capz-ci}`, a group of upstream's test subscription.
    """
    if not (cause := await reference.absence()):
        return
    site, fix = reference.site, "create it, or name one that exists"
    if site.scope:
        own = site.group.resource(_IDENTITY, reference.id.name)
        fix = f"create it, or have azkube do so by placing it in the cluster's own group: {own}"
        if str(reference.id.group).lower() == _UPSTREAMS_GROUP:
            fix += f" (with upstream's templates, set CI_RG={site.group.name})"
    yield Fault(reference.at, cause, fix)


@online_rule("missing-resource", on=supplies)
async def missing_resource(reference: Reference) -> AsyncIterator[Fault]:
    """A disk encryption set, capacity reservation group or scale set is not in the location.

    azkube creates none of these, and a machine can use only one of its own region.
    """
    site = reference.site
    if cause := await reference.absence():
        yield Fault(reference.at, cause, "create it, or name one that exists")
        return
    where = location_of(await site.inquiry.get(reference.id) or {})
    if where != site.location and await site.sizes():
        cause = f"the {reference.noun} {reference.id.name} is in {where}, not in {site.location}"
        yield Fault(reference.at, cause, f"name one in {site.location}")


@online_rule("reservation-in-other-zone", on=fleets)
async def reservation_in_other_zone(fleet: Fleet) -> AsyncIterator[Fault]:
    """Machines are not in a zone of their capacity reservation group.

    A group with zones serves only machines in one of them, and a group with none only machines in
    no zone.
    """
    machine = fleet.spec.machine if fleet.spec else None
    id = resource_id(machine.capacity_reservation_group_id or "") if machine else None
    if fleet.spec is None or id is None or not (group := await fleet.site.inquiry.get(id)):
        return
    reserved, used = group.get("zones") or [], [zone for zone, _ in await fleet.used_zones()]
    if set(used) - set(reserved) or (reserved and not used and fleet.count > fleet.built):
        has, uses = (f"zone {', '.join(each)}" if each else "no zone" for each in (reserved, used))
        yield Fault(
            fleet.spec.at / "capacityReservationGroupID",
            f"the group {id.name} is in {has}, and the machines are in {uses}",
            f"put the machines in {has} with failureDomain, or name another group",
        )


def _supplies(spec: VmSpec) -> Iterator[tuple[str | None, At, str, str]]:
    disks = [(spec.at / "osDisk", spec.vm.os_disk.managed_disk)]
    disks += [(spec.at / "dataDisks" / i, d.managed_disk) for i, d in enumerate(spec.vm.data_disks)]
    for at, disk in disks:
        holders: dict[str, Any] = {
            "managedDisk": disk,
            "managedDisk.securityProfile": disk.security_profile,
        }
        for path, holder in holders.items():
            if holder and holder.disk_encryption_set:
                id, here = holder.disk_encryption_set.id, at / path / "diskEncryptionSet.id"
                yield id, here, "diskEncryptionSets", "disk encryption set"
    if machine := spec.machine:
        text, at = machine.capacity_reservation_group_id, spec.at / "capacityReservationGroupID"
        yield text, at, "capacityReservationGroups", "capacity reservation group"
        text, at = machine.virtual_machine_scale_set_id, spec.at / "virtualMachineScaleSetID"
        yield text, at, "virtualMachineScaleSets", "scale set"
