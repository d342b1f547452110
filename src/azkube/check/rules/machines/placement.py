"""A machine's size and zone, and the Azure resources that it names by id."""

import re
from collections.abc import Iterator
from typing import Any

from azkube.check.machine_specs import Use, VmSpec, vm_specs
from azkube.check.names import id_faults
from azkube.check.rule import At, Fault, rule
from azkube.check.rules.machines.disks import all_disks
from azkube.check.rules.machines.placeholders import unless_patched
from azkube.check.world import World

_ENCRYPTION_SET = "Microsoft.Compute/diskEncryptionSets"
_IDENTITY = "Microsoft.ManagedIdentity/userAssignedIdentities"


@rule("invalid-vm-size", on=vm_specs)
@unless_patched
def invalid_vm_size(spec: VmSpec, world: World) -> Iterator[Fault]:
    """`vmSize` is not spelt as Azure's sizes are, or names one with a single vCPU.

    Sizes are written as in `Standard_D2s_v3`, and a node needs two vCPUs. Whether a region offers
    the size is for the online rules to say.
    """
    size, at = spec.vm.vm_size, spec.at / "vmSize"
    fix = "write it as in Standard_D2s_v3; `az vm list-skus -l LOCATION` lists them"
    if not re.fullmatch(r"[A-Za-z0-9_-]+", size):
        yield Fault(at, f"{size!r} cannot be the name of a VM size", fix)
    elif not re.fullmatch(r"(standard|basic)_[a-z]+\d+(-\d+)?[a-z]*(_[a-z0-9]+)*", size.lower()):
        yield Fault(at, f"{size!r} is not spelt as Azure's VM sizes are", fix, "warning")
    elif re.fullmatch(r"[a-z]+_(a[01]|(b|d|ds|dc|f)1[a-z]*)(_v\d)?", size.lower()):
        cause = f"{size!r} has one vCPU, and a node needs two"
        yield Fault(at, cause, "choose a larger size, such as Standard_D2s_v3", "warning")


@rule("invalid-failure-domain", on=vm_specs)
@unless_patched
def invalid_failure_domain(spec: VmSpec, world: World) -> Iterator[Fault]:
    """A failure domain is not an availability zone that the cluster has, or has no effect.

    On Azure a failure domain is a zone's number in quotes, such as "1", without the region's name
    that a Node's zone label has. An edge zone has none. A MachinePool lists its zones in
    `spec.failureDomains`.
    """
    own = spec.machine.failure_domain if spec.machine else None
    if own and not spec.uses:
        yield from _zone(own, spec.at / "failureDomain", None)
    for use in spec.uses:
        seen = set()
        for zone, at in spec.zones(use):
            if zone in seen:
                yield Fault(at, f"zone {zone!r} is listed twice", "keep one", "warning")
            else:
                yield from _zone(zone, at, use)
            seen.add(zone)
        yield from _unread_zone(use)
        if own and use.zones and own not in seen:
            cause = f"{own!r} has no effect: {use.owner.ref} chooses zone {use.zones[0][0]!r}"
            yield Fault(spec.at / "failureDomain", cause, "remove it", "warning")


def _unread_zone(use: Use) -> Iterator[Fault]:
    owner: Any = use.owner
    zone = owner.spec.template.spec.failure_domain if owner.KIND == "MachinePool" else None
    if zone and owner.spec.failure_domains != [zone]:
        yield Fault(
            At(owner) / "spec.template.spec.failureDomain",
            f"{zone!r} has no effect: a scale set takes its zones from spec.failureDomains",
            "list the zone there, and remove this field",
            "warning",
        )


def _zone(zone: str, at: At, use: Use | None) -> Iterator[Fault]:
    cluster = use.azure_cluster if use else None
    known = sorted(cluster.status.zones) if cluster else []
    if not re.fullmatch("[1-9]", zone):
        number = zone[-1] if zone.endswith(("1", "2", "3")) else "1"
        cause = f"{zone!r} is not the number of an availability zone"
        yield Fault(at, cause, f'write the number alone, in quotes, such as "{number}"')
    elif cluster and cluster.spec.extended_location:
        cause = f"{cluster.ref} is in an edge zone, which has no availability zones"
        yield Fault(at, cause, "remove it")
    elif cluster and known and zone not in known:
        cause = f"{zone!r} is not among the zones found for {cluster.ref}"
        yield Fault(at, cause, f"choose one of {', '.join(known)}", "warning")
    elif not known and zone > "3":
        cause = f"there is no zone {zone!r} in most regions"
        yield Fault(at, cause, 'choose "1", "2" or "3"', "warning")


@rule("invalid-vm-resource-id", on=vm_specs)
@unless_patched
def invalid_vm_resource_id(spec: VmSpec, world: World) -> Iterator[Fault]:
    """A machine names an Azure resource by something that is not an id of the right type.

    Identities, disk encryption sets, capacity reservation groups and scale sets are named by
    their whole resource id, in any letter case. A name or a client id will not do.
    """
    for index, each in enumerate(spec.outer.user_assigned_identities):
        at = spec.outer_at / "userAssignedIdentities" / index / "providerID"
        yield from id_faults(at, each.provider_id, _IDENTITY)
    for at, disk in all_disks(spec):
        managed = disk.managed_disk
        holders = (
            ("managedDisk", managed),
            ("managedDisk.securityProfile", managed.security_profile),
        )
        for path, holder in holders:
            if holder and (found := holder.disk_encryption_set):
                yield from id_faults(at / path / "diskEncryptionSet.id", found.id, _ENCRYPTION_SET)
    if machine := spec.machine:
        for key, text, kind in (
            (
                "capacityReservationGroupID",
                machine.capacity_reservation_group_id,
                "capacityReservationGroups",
            ),
            (
                "virtualMachineScaleSetID",
                machine.virtual_machine_scale_set_id,
                "virtualMachineScaleSets",
            ),
        ):
            if text is not None:
                yield from id_faults(spec.at / key, text, f"Microsoft.Compute/{kind}")
