"""The names and tags that a machine and its parts get in Azure."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from azkube.api.azure import windows
from azkube.check import names, tags
from azkube.check.machine_specs import Use, VmSpec, vm_specs
from azkube.check.rule import At, Fault, rule
from azkube.check.world import World
from azkube.core.naming import from_template, suffixed

_RANDOM = "xxxxx"
_PREFIX = replace(names.SCALE_SET, what="a scale set's computer name prefix", longest=58)
_WINDOWS = replace(
    names.VM,
    what="a Windows computer's name",
    characters="A-Za-z0-9-",
    in_words="letters, digits and hyphens",
)


@rule("invalid-vm-name", on=vm_specs)
def invalid_vm_name(spec: VmSpec, world: World) -> Iterator[Fault]:
    """A machine, scale set or availability set would get a name that Azure refuses.

    A VM is named after its AzureMachine, in at most 64 characters. A scale set is named after its
    AzureMachinePool, and so are its computers, which leaves 58. Windows names are shortened to
    fit, but cannot hold a period or be all digits. Where a region has no zones, a deployment gets
    the availability set CLUSTER_DEPLOYMENT-as, of at most 80 characters.
    """
    for name, at in _vm_names(spec):
        derived = name != at.obj.name
        if not spec.is_windows:
            yield from (_PREFIX if spec.pool else names.VM).faults(at, name, derived=derived)
        elif name.isdigit():
            yield Fault(at, f"{name!r} is all digits, which Windows refuses", "add a letter")
        else:
            yield from _WINDOWS.faults(at, name, derived=derived)
    for use in spec.uses:
        if _may_get_availability_set(spec, use):
            name, at = f"{use.cluster_name}_{use.owner.name}-as", At(use.owner) / "metadata.name"
            for fault in names.AVAILABILITY_SET.faults(at, name, derived=True):
                cause = f"in a region without zones, {fault.cause}"
                yield replace(fault, cause=cause, severity="warning")


@rule("scale-set-name-clash", on=lambda world: [world.derived(vm_specs)])
def scale_set_name_clash(specs: list[VmSpec], world: World) -> Iterator[Fault]:
    """Two pools of a cluster would be the same scale set.

    A Windows pool whose name has more than 9 characters is named `win-` and its last five.
    """
    seen: dict[tuple[str, str, str], VmSpec] = {}
    for spec in specs:
        for use in spec.uses if spec.pool else ():
            name = _shortened(spec, spec.obj.name)
            first = seen.setdefault((spec.obj.namespace, use.cluster_name, name), spec)
            if first is not spec:
                cause = f"its scale set is named {name!r}, as is that of {first.obj.ref}"
                yield Fault(At(spec.obj) / "metadata.name", cause, "change how one name ends")


@rule("invalid-disk-name", on=vm_specs)
def invalid_disk_name(spec: VmSpec, world: World) -> Iterator[Fault]:
    """A data disk's `nameSuffix` is empty, is another disk's too, or makes a name Azure refuses.

    The disk is named MACHINE_SUFFIX, in at most 80 characters, and Azure ignores letter case. A
    machine's OS disk has the suffix `OSDisk`.
    """
    sound = (name for name, _ in _vm_names(spec) if not names.VM.problem(name))
    machine = max(sound, key=len, default="vm")
    taken = set() if spec.pool else {"osdisk"}
    for index, disk in enumerate(spec.vm.data_disks):
        suffix, at = disk.name_suffix, spec.at / "dataDisks" / index / "nameSuffix"
        if not suffix:
            yield Fault(at, "it is empty", "give the disk a suffix, such as data")
        elif suffix.lower() in taken:
            yield Fault(at, f"another disk of the machine has the suffix {suffix!r}", "change it")
        else:
            yield from names.DISK.faults(at, f"{machine}_{suffix}", derived=True)
        taken.add(suffix.lower())


@rule("invalid-vm-tags", on=vm_specs)
def invalid_vm_tags(spec: VmSpec, world: World) -> Iterator[Fault]:
    """A machine or pool has a tag that Azure refuses, or too many with its cluster's.

    A resource has at most 50 tags. A machine carries its own, its AzureCluster's, and four that
    mark who owns it.
    """
    own, at = spec.outer.additional_tags, spec.outer_at / "additionalTags"
    yield from tags.tag_faults(at, own)
    clusters = {use.cluster_name: use.azure_cluster for use in spec.uses} or {"": None}
    for name, cluster in clusters.items():
        inherited = cluster.spec.additional_tags if cluster else {}
        added = tags.added_keys(name, machine=True)
        yield from tags.count_faults(at, own, added, inherited, what="a machine")


def _vm_names(spec: VmSpec) -> Iterator[tuple[str, At]]:
    """The name of a VM or scale set, and the field that it comes from."""
    if spec.obj.KIND != "AzureMachineTemplate":
        yield _shortened(spec, spec.obj.name), At(spec.obj) / "metadata.name"
        return
    for use in spec.uses:
        if use.owner.KIND not in ("Machine", "MachinePool") and (made := _generated(use)):
            yield _shortened(spec, made[0]), made[1]


def _generated(use: Use) -> tuple[str, At] | None:
    owner: Any = use.owner
    maker = suffixed(owner.name, _RANDOM) if owner.KIND == "MachineDeployment" else owner.name
    if not (template := owner.spec.machine_naming.template):
        return suffixed(maker, _RANDOM), At(owner) / "metadata.name"
    values = dict.fromkeys(("machineSet.name", "kubeadmControlPlane.name"), maker)
    name = from_template(template, values | {"cluster.name": use.cluster_name, "random": _RANDOM})
    return (name, At(owner) / "spec.machineNaming.template") if name else None


def _shortened(spec: VmSpec, name: str) -> str:
    if not spec.is_windows:
        return name
    return windows.scale_set_name(name) if spec.pool else windows.vm_name(name)


def _may_get_availability_set(spec: VmSpec, use: Use) -> bool:
    cluster = use.azure_cluster
    if cluster and (cluster.status.failure_domains or cluster.spec.extended_location):
        return False
    return (
        use.owner.KIND in ("MachineDeployment", "MachineSet")
        and not (spec.zones(use) or spec.vm.spot_vm_options)
        and not (spec.machine and spec.machine.virtual_machine_scale_set_id)
    )
