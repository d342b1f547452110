"""Which machines a plan adds, replaces or removes, and the edits that are behind it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from azkube.api import labels
from azkube.api.base import Json
from azkube.api.cluster import Cluster
from azkube.api.machine import Machine
from azkube.arm.resource import Action, FieldChange
from azkube.core import contract
from azkube.core.blueprint import IN_PLACE_FIELDS, Blueprint
from azkube.core.projection import Projection, Removal
from azkube.operations.differences import differences
from azkube.provider.preview import Hardware
from azkube.runtime.objects import Objects

if TYPE_CHECKING:
    from azkube.provider.pools.preview import InstanceChange

_OWNERS = {
    labels.CONTROL_PLANE_NAME: "KubeadmControlPlane",
    labels.DEPLOYMENT_NAME: "MachineDeployment",
    labels.SET_NAME: "MachineSet",
    labels.POOL_NAME: "MachinePool",
}
_IN_TEMPLATE = "spec.template.spec"
# Controllers write these into a machine's own copy of a template.
_FILLED_IN = (".providerID", ".discovery.bootstrapToken")


@dataclass(frozen=True)
class MachineChange:
    action: Action
    cluster: str
    namespace: str
    name: str
    owner: str
    size: str
    """Of the machine to come, or else of the one that goes."""
    why: str = ""
    fields: tuple[FieldChange, ...] = ()
    """The edits that only a new machine can take. Each path is `Kind/name spec.path`."""
    replacement: str | None = None

    def to_json(self) -> Json:
        return vars(self) | {"fields": [each.to_json() for each in self.fields]}


def machine_changes(
    cluster: Cluster, projection: Projection, hardware: Mapping[str, Hardware], scratch: Objects
) -> Iterator[MachineChange]:
    """`scratch` is as the projection left it. An interrupted run's machines count too."""

    def change(action: Action, machine: Machine) -> MachineChange:
        size = hardware[machine.name].size if machine.name in hardware else ""
        where = (cluster.name, cluster.namespace)
        return MachineChange(action, *where, machine.name, _owner(machine), size)

    machines = scratch.list(Machine, cluster.namespace, cluster.name)
    new = {machine.name for machine in projection.added}
    new |= {name for name, each in hardware.items() if each.action == "create"}
    coming = [change("create", machine) for machine in machines if machine.name in new]
    for removal in projection.removed:
        going = replace(change("delete", removal.machine), why=removal.why)
        if removal.successor:
            going = replace(going, fields=tuple(_edits(removal, removal.successor)))
        heir = next((each for each in coming if each.owner == going.owner), None)
        if heir and (removal.successor or removal.ailment):
            coming.remove(heir)
            going = replace(going, action="replace", size=heir.size, replacement=heir.name)
        elif removal.ailment and labels.POOL_NAME in removal.machine.metadata.labels:
            going = replace(going, action="replace")  # Azure names the one that follows.
        yield going
    yield from coming


def instance_changes(
    cluster: Cluster, projection: Projection, instances: "Iterable[InstanceChange]"
) -> Iterator[MachineChange]:
    """The machines of pools, but for those that the projection has already removed."""
    told = {removal.machine.name for removal in projection.removed}
    for each in instances:
        if each.name not in told:
            where, size = (cluster.name, cluster.namespace), each.new_size or each.old_size
            yield MachineChange(
                each.action, *where, each.name, each.owner, size, each.why, each.fields
            )


def _owner(machine: Machine) -> str:
    held = machine.metadata.labels
    owners = (f"{kind}/{held[label]}" for label, kind in _OWNERS.items() if label in held)
    return next(owners, machine.ref)


def _edits(removal: Removal, blueprint: Blueprint) -> Iterator[FieldChange]:
    """What the machine was made from, held against what one would be made from now."""
    machine, fresh = removal.machine, blueprint.stamp(removal.machine.name)
    is_plane = labels.CONTROL_PLANE in machine.metadata.labels
    own = f"{removal.owner} {'spec' if is_plane else _IN_TEMPLATE}"
    yield from differences(machine.spec.version, fresh.machine.spec.version, f"{own}.version")
    if not is_plane:
        zones = (machine.spec.failure_domain, fresh.machine.spec.failure_domain)
        yield from differences(*zones, f"{own}.failureDomain")
    infrastructure = "machineTemplate.spec.infrastructureRef" if is_plane else "infrastructureRef"
    for place, reference, template, clone in (
        (
            infrastructure,
            machine.spec.infrastructure_ref,
            blueprint.infrastructure,
            fresh.infrastructure,
        ),
        (
            "bootstrap.configRef",
            machine.spec.bootstrap.config_ref,
            blueprint.bootstrap,
            fresh.bootstrap,
        ),
    ):
        old = reference and removal.parts.get(contract.key_for(reference, machine.namespace))
        if not (old and template and clone):
            continue
        at = f"{own}.kubeadmConfigSpec"
        if origin := template.origin:
            at = f"{origin.kind}/{origin.name} {_IN_TEMPLATE}"
            was = old["metadata"].get("annotations", {}).get(labels.CLONED_FROM_NAME)
            yield from differences(was, origin.name, f"{own}.{place}.name")
        for each in differences(_fixed(old), _fixed(clone.to_json()), at):
            if each.after is not None or not any(part in each.path for part in _FILLED_IN):
                yield each


def _fixed(body: Json) -> Json:
    return {key: value for key, value in body.get("spec", {}).items() if key not in IN_PLACE_FIELDS}
