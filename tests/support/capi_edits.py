"""One edit of a valid manifest, and what the rules of the group `capi` then find."""

import copy
import functools

from azkube.api.paths import parse_path
from azkube.check.offline import check_offline
from azkube.check.registry import pages_in
from azkube.check.world import World
from azkube.manifest.load import Source, load
from tests.support.shared import shared
from tests.support.yamls import dump, load_all

GONE = object()


@functools.cache
def _objects(case):
    return load_all(shared("cases", f"{case}.yaml").read_text())


def edited(edits=(), case="base-vm", more=()):
    """`edits` maps "Kind path" to a value; the last object of that kind is the one edited."""
    objects = copy.deepcopy([*_objects(case), *more])
    for place, value in dict(edits).items():
        kind, path = place.split(" ")
        target = [obj for obj in objects if obj["kind"] == kind][-1]
        *parents, last = parse_path(path)
        for step in parents:
            target = target[step] if isinstance(step, int) else target.setdefault(step, {})
        if value is GONE:
            del target[last]
        elif last == len(target):
            target.append(copy.deepcopy(value))
        else:
            target[last] = copy.deepcopy(value)
    return objects


def world_of(objects, **options):
    return World(load([Source("cluster.yaml", dump(objects))], {}), **options)


def found(objects, **options):
    world = world_of(objects, **options)
    assert not world.manifest.problems
    own = {page.name for page in pages_in("capi")}
    return [each for each in check_offline(world) if each.rule in own]


def said(objects, **options):
    """Each finding as "rule Kind field", a warning with "?" after its rule."""
    return [
        f"{each.rule}{'?' * (each.severity == 'warning')} {each.kind} {each.position.field}"
        for each in found(objects, **options)
    ]


def copy_of(kind, name, case="base-vm"):
    obj = copy.deepcopy([each for each in _objects(case) if each["kind"] == kind][-1])
    obj["metadata"]["name"] = name
    return obj


def secret(name, **data):
    metadata = {"name": name, "namespace": "platform"}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}
