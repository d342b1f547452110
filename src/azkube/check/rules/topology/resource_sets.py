"""The Secrets and ConfigMaps that a ClusterResourceSet takes its objects from."""

from collections.abc import Iterator

from azkube.api.kubernetes import ConfigMap, Secret
from azkube.check.rule import At, Fault, rule
from azkube.check.world import World
from azkube.core.resource_set_sources import SECRET_TYPE, UnreadableObjects, contents, objects_in


def _sources(world: World) -> list[Secret | ConfigMap]:
    keys = dict.fromkeys(
        (each.kind, owner.namespace, each.name)
        for owner in world.all_named("ClusterResourceSet")
        for each in owner.spec.resources
    )
    found = (world.find(*key) for key in keys)
    return [each for each in found if isinstance(each, Secret | ConfigMap)]


@rule("unusable-resource-source", on=_sources)
def unusable_resource_source(source: Secret | ConfigMap, world: World) -> Iterator[Fault]:
    """A resource set's source is a Secret of the wrong type, or does not hold objects.

    Cluster API reads only Secrets of the type `addons.cluster.x-k8s.io/resource-set`, and reads
    every key under `data` as Kubernetes objects.
    """
    if isinstance(source, Secret) and source.type != SECRET_TYPE:
        cause = f"a ClusterResourceSet names this Secret, and cannot read the type {source.type!r}"
        yield Fault(At(source) / "type", cause, f"set it to {SECRET_TYPE}")
        return
    for key, content in contents(source.to_json()).items():
        try:
            objects_in(content)
        except UnreadableObjects as error:
            cause = f"a ClusterResourceSet applies it, and {error}"
            fix = "write Kubernetes objects there, as YAML or JSON"
            yield Fault((At(source) / "data").key(key), cause, fix)
    if isinstance(source, ConfigMap) and source.binary_data:
        cause = "a ClusterResourceSet names this ConfigMap, and reads only its data"
        yield Fault(At(source) / "binaryData", cause, "move the objects under data", "warning")
