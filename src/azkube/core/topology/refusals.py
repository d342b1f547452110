"""What azkube does not run in a class, and which stored objects are a topology's."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from azkube.api.base import Json
from azkube.api.kinds import find_kind
from azkube.api.labels import TOPOLOGY_OWNED
from azkube.api.paths import dig, parse_path
from azkube.api.references import named_by
from azkube.core.merge import APPLIED_FIELDS
from azkube.core.topology.sources import OutOfReach, Source
from azkube.runtime.objects import key_of

if TYPE_CHECKING:
    from azkube.api.cluster_class import ClusterClass

_UPSTREAM = (
    "run this class on upstream Cluster API, with azkube beneath it as the Azure provider: "
    "see docs/provider-only.md"
)
_EXTENSION = "azkube calls no Runtime SDK extension"
# Machines and their parts carry the label too, but it is their own controllers that make them.
_NOT_IMPLIED = ("Cluster", "Machine", "MachineSet", "AzureMachine", "KubeadmConfig", "Secret")
_KINDS = {
    "spec.infrastructure": "ClusterTemplate",
    "spec.controlPlane.templateRef": "ControlPlaneTemplate",
    "spec.controlPlane.machineInfrastructure": "MachineTemplate",
}


def is_implied(body: Json, *, is_stored: bool = True) -> bool:
    return (
        dig(body, "metadata", "labels", TOPOLOGY_OWNED) is not None
        and body["kind"] not in _NOT_IMPLIED
        and (not is_stored or dig(body, "metadata", "annotations", APPLIED_FIELDS) is not None)
    )


def class_refusals(owner: "ClusterClass") -> Iterator[OutOfReach]:
    at = Source(key_of(owner))
    for named in named_by(owner.to_json()):
        place = at.at(*parse_path(named.path), "kind")
        if "healthCheck" in named.path:
            continue
        if find_kind(named.kind) is None:
            yield OutOfReach(place, f"azkube does not run {named.kind} objects", _UPSTREAM)
        elif not named.kind.endswith(wanted := _ending(named.path)):
            yield OutOfReach(place, f"{named.kind} does not fit here", f"name a kind of {wanted}")
    for index, patch in enumerate(owner.spec.patches):
        if patch.external:
            cause = f"the patch {patch.name!r} is external, and {_EXTENSION}"
            fix = f"write it as an inline patch, or {_UPSTREAM}"
            yield OutOfReach(at.at("spec", "patches", index, "external"), cause, fix)
    if owner.spec.upgrade.external.to_json():
        fix = f"remove it and upgrade one minor version at a time, or {_UPSTREAM}"
        yield OutOfReach(at.at("spec", "upgrade", "external"), _EXTENSION, fix)


def _ending(path: str) -> str:
    if ".bootstrap." in path:
        return "ConfigTemplate"
    workers = "MachinePoolTemplate" if ".machinePools" in path else "MachineTemplate"
    return next((kind for start, kind in _KINDS.items() if path.startswith(start)), workers)
