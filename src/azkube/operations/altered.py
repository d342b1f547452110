"""The machines that stay although somebody has changed their VM, as by resizing it."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass

from azkube.api.base import Json
from azkube.api.cluster import Cluster
from azkube.api.machine import Machine
from azkube.arm.resource import Change, FieldChange
from azkube.operations.old_secrets import owner_and_way_to_replace
from azkube.runtime.objects import Objects, key_of
from azkube.store.protocol import Key


@dataclass(frozen=True)
class Altered:
    cluster: str
    namespace: str
    name: str
    id: str
    owner: str
    fix: str
    """How to replace the machine."""
    fields: tuple[FieldChange, ...]
    """From what the manifest asked for to what Azure holds."""

    def to_json(self) -> Json:
        return vars(self) | {"fields": [each.to_json() for each in self.fields]}


def altered(
    cluster: Cluster, objects: Objects, found: Mapping[str, Change], going: Container[Key]
) -> Iterator[Altered]:
    for name, change in sorted(found.items()):
        machine = objects.peek(Machine, cluster.namespace, name)
        if machine and key_of(machine) not in going:
            advice = owner_and_way_to_replace(machine)
            yield Altered(
                cluster.name, cluster.namespace, name, str(change.id), *advice, change.fields
            )
