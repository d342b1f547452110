"""The way out of a deletion that is stuck: `delete -f` again, with an edit that ends the wait.

What is being deleted passes no edit on, and `apply` would have to promise that it stays.
"""

from collections.abc import Iterable, Iterator

from azkube.api import labels
from azkube.api.base import Object
from azkube.api.common import TemplateMeta
from azkube.api.control_plane import KubeadmControlPlane
from azkube.api.machine import Machine
from azkube.api.machine_deployment import MachineDeployment, MachineSet
from azkube.api.machine_pool import MachinePool
from azkube.core import fleet, managed_pool
from azkube.core.blueprint import inherited
from azkube.operations.references import Bodies
from azkube.runtime.objects import Objects, key_of
from azkube.store.protocol import Key

_EXCLUSIONS = {labels.EXCLUDE_DRAINING, labels.EXCLUDE_VOLUME_WAIT}


def eased_machines(written: Iterable[Object], objects: Objects) -> Iterator[Object]:
    """Your own, changed copies of the leaving Machines for which these objects say other things."""
    given = {key_of(each): each for each in written}
    for shared in objects.list(Machine):
        source = _nearest(key_of(shared), given, objects.cache.bodies)
        if source is None or not shared.metadata.deletion_timestamp:
            continue
        if machine := objects.get(Machine, shared.namespace, shared.name):
            _ease(machine, source)
            if machine.to_json() != shared.to_json():
                yield machine
    yield from _eased_pools(given.values(), objects)


def _eased_pools(given: Iterable[Object], objects: Objects) -> Iterator[MachinePool]:
    """A managed pool has no Machines, so its drain reads the MachinePool itself."""
    for source in given:
        if not (isinstance(source, MachinePool) and managed_pool.is_managed(source)):
            continue
        pool = objects.get(MachinePool, source.namespace, source.name)
        if pool is None or not pool.metadata.deletion_timestamp:
            continue
        before, own, new = pool.to_json(), pool.spec.template, source.spec.template
        own.spec.deletion = new.spec.deletion
        for held, wanted in ((pool.metadata, source.metadata), (own.metadata, new.metadata)):
            for key in wanted.annotations.keys() & _EXCLUSIONS:
                held.annotations[key] = wanted.annotations[key]
        if pool.to_json() != before:
            yield pool


def _nearest(key: Key, given: dict[Key, Object], bodies: Bodies) -> Object | None:
    """The object itself, or else the first of its controllers that is given."""
    if key in given or key not in bodies:
        return given.get(key)
    for owner in bodies[key]["metadata"].get("ownerReferences", []):
        if owner.get("controller"):
            return _nearest(Key(owner["kind"], key.namespace, owner["name"]), given, bodies)
    return None


def _ease(machine: Machine, source: Object) -> None:
    passed_on = inherited(machine.metadata)
    match source:
        case MachineDeployment() | MachineSet() | MachinePool():
            workers = source.spec.template
            fleet.ease(machine, workers.metadata, workers.spec.deletion, passed_on)
        case KubeadmControlPlane():
            plane = source.spec.machine_template
            fleet.ease(machine, plane.metadata, plane.spec.deletion, passed_on)
        # A control-plane machine has the hook that takes it out of etcd.
        case Machine() if labels.CONTROL_PLANE not in machine.metadata.labels:
            own = TemplateMeta(annotations=source.metadata.annotations)
            fleet.ease(machine, own, source.spec.deletion, list(machine.metadata.annotations))
