"""From a self-managed cluster's objects to its site, less what the state says is built."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from azkube.api import labels
from azkube.api.azure.cluster import AzureCluster
from azkube.api.base import Object
from azkube.api.cluster import Cluster
from azkube.api.machine import Machine
from azkube.arm.ids import ResourceId
from azkube.arm.ledger import Ledger
from azkube.arm.resource import Resource
from azkube.check.clusters import is_made_by_controller
from azkube.check.machine_specs import Use, VmSpec, vm_specs
from azkube.check.rule import At
from azkube.check.sites import Command, Fleet, Named, Site, SubnetSpec, parsed
from azkube.check.world import Place, World, place_of
from azkube.provider.desired.scope import Scope

if TYPE_CHECKING:
    from azkube.api.azure.machine import AzureMachine
    from azkube.arm.inquiry import Inquiry
    from azkube.provider.desired.blueprint import Blueprint

_OWNER_LABELS = {
    labels.CONTROL_PLANE_NAME: "KubeadmControlPlane",
    labels.DEPLOYMENT_NAME: "MachineDeployment",
    labels.SET_NAME: "MachineSet",
}
# A machine that differs from its template in one of these is to be replaced.
_BUILT_IN = (
    *("vm_size", "image", "os_disk", "data_disks", "spot_vm_options", "security_profile"),
    *("identity", "user_assigned_identities", "capacity_reservation_group_id"),
)


@dataclass(frozen=True)
class Baseline:
    """What is stored before a `plan` or an `apply`."""

    stored: World
    edited: Collection[Place]
    """The objects whose spec the manifest changes."""
    unedited: Collection[Place] = ()
    """The Clusters of which it neither adds nor changes any part."""

    def is_settled(self, obj: AzureCluster) -> bool:
        stored = self.stored.get(AzureCluster, obj.namespace, obj.name)
        return stored is not None and stored.status.ready and place_of(obj) not in self.edited

    def made_for(self, obj: Object) -> set[ResourceId]:
        stored = self.stored.find(*place_of(obj))
        return _made(stored) if stored else set()

    def built(self, spec: VmSpec, use: Use) -> int:
        running = self.stored.derived(_running).get(place_of(use.owner), [])
        return sum(
            machine.spec.version == use.version
            and all(getattr(vm.spec, name) == getattr(spec.machine, name) for name in _BUILT_IN)
            for machine, vm in (running if spec.machine else ())
        )


def has_work(cluster: Cluster, obj: AzureCluster, world: World, baseline: Baseline) -> bool:
    uses = world.derived(_uses)[cluster.namespace, cluster.name]
    return not baseline.is_settled(obj) or any(
        baseline.built(*each) < each[1].count for each in uses
    )


def survey(
    cluster: Cluster,
    obj: AzureCluster,
    world: World,
    inquiry: "Inquiry",
    command: Command,
    baseline: Baseline | None,
) -> Site:
    """Raises ValueError for a name that cannot be part of an id."""
    from azkube.provider.desired.cluster import cluster_resources

    scope, at = Scope(cluster, obj, inquiry.azure.subscription), At(obj) / "spec"
    site = Site(cluster.name, at, inquiry, command, scope.location, scope.group, scope)
    site.is_changing = baseline is None or not baseline.is_settled(obj)
    site.vnet = Named(scope.vnet, at / "networkSpec.vnet")
    for index, subnet in enumerate(scope.network.subnets):
        here = at / "networkSpec.subnets" / index
        id, ranges = scope.subnet(subnet.name), subnet.cidr_blocks
        site.subnets.append(SubnetSpec(id, here, ranges, must_exist=bool(subnet.id)))
    uses = world.derived(_uses)[cluster.namespace, cluster.name]
    site.fleets = [_fleet(site, scope, spec, use, baseline) for spec, use in uses]
    made = baseline.made_for(obj) if baseline else set()
    site.resources = [
        (resource, _at(resource, obj, world))
        for resource in cluster_resources(scope, (), _blueprints(uses), borrowed_vnet=True)
        if resource.id not in made
    ]
    return site


def surge_of(value: int | str | None, count: int) -> int:
    """A number of machines, or a percentage that is rounded up."""
    text = str(value or 0)
    number = text.removesuffix("%")
    if not (count and number.isascii() and number.isdecimal() and len(number) < 10):
        return 0
    return math.ceil(count * int(number) / 100) if text.endswith("%") else min(int(number), count)


def _fleet(site: Site, scope: Scope, spec: VmSpec, use: Use, baseline: Baseline | None) -> Fleet:
    built, count = baseline.built(spec, use) if baseline else 0, max(use.count, 0)
    listed = spec.outer_at / "userAssignedIdentities"
    return Fleet(
        site,
        spec.vm.vm_size,
        spec.at / "vmSize",
        count,
        surge=surge_of(_max_surge(spec, use.owner), count),
        spot_at=None if spec.vm.spot_vm_options is None else spec.at / "spotVMOptions",
        zones=spec.zones(use),
        addresses=list(_addresses(scope, spec, use)),
        identities=[
            Named(id, listed / index / "providerID")
            for index, each in enumerate(spec.outer.user_assigned_identities)
            if (id := parsed(each.provider_id))
        ],
        built=built,
        is_changing=baseline is None or built < count,
        spec=spec,
        use=use,
    )


def _max_surge(spec: VmSpec, owner: Any) -> int | str | None:
    if spec.pool:
        return spec.pool.strategy.rolling_update.max_surge
    strategy = owner.spec.rollout.strategy if hasattr(owner.spec, "rollout") else None
    return strategy.rolling_update.max_surge if strategy and strategy.rolling_update else None


def _addresses(scope: Scope, spec: VmSpec, use: Use) -> Iterator[tuple[ResourceId, int]]:
    wanted = [(nic.subnet_name, nic.private_ip_configs or 1) for nic in spec.vm.network_interfaces]
    for name, count in wanted or [(spec.vm.subnet_name, 1)]:
        named = [subnet for subnet in scope.network.subnets if subnet.name == name]
        fitting = named if name else scope.network.subnets_for(use.role)
        if len(fitting) == 1:
            yield scope.subnet(fitting[0].name), count


def _blueprints(uses: list[tuple[VmSpec, Use]]) -> "Iterator[Blueprint]":
    from azkube.provider.desired.blueprint import Blueprint

    for spec, use in uses:
        if spec.machine and all(
            parsed(e.provider_id) for e in spec.machine.user_assigned_identities
        ):
            origin = f"{spec.obj.ref} {'.'.join(map(str, spec.at.path))}"
            yield Blueprint(spec.machine, origin, use.role == "control-plane")


def _at(resource: Resource, obj: AzureCluster, world: World) -> At:
    """Of `Kind/name spec.path`."""
    ref, _, path = resource.field.rpartition(" ")
    kind, _, name = ref.partition("/")
    holder = world.find(kind, obj.namespace, name)
    return At(holder) / path if holder else At(obj) / "spec"


def _uses(world: World) -> defaultdict[tuple[str, str], list[tuple[VmSpec, Use]]]:
    found = defaultdict(list)
    for spec in world.derived(vm_specs):
        for use in spec.uses:
            if not is_made_by_controller(use.owner):
                found[use.owner.namespace, use.cluster_name].append((spec, use))
    return found


def _running(stored: World) -> "dict[Place, list[tuple[Machine, AzureMachine]]]":
    """The machines that have a VM, by the object that asks for them."""
    from azkube.api.azure.machine import AzureMachine

    found = defaultdict(list)
    for machine in stored.all(Machine):
        vm = stored.get(AzureMachine, machine.namespace, machine.spec.infrastructure_ref.name)
        if vm is None or machine.metadata.deletion_timestamp:
            continue
        has_vm = any(id.is_a("Microsoft.Compute/virtualMachines") for id in _made(vm))
        if vm.spec.provider_id or has_vm:
            found[place_of(machine)].append((machine, vm))
            for label, kind in _OWNER_LABELS.items():
                if name := machine.metadata.labels.get(label):
                    found[kind, machine.namespace, name].append((machine, vm))
    return found


def _made(obj: Object) -> set[ResourceId]:
    entries = Ledger(obj.metadata.annotations.get(labels.LEDGER)).entries
    return {id for id, entry in entries.items() if entry.applied or entry.operation}
