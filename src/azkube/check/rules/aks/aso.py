"""The objects that the AzureASOManaged kinds embed, and how they agree with Cluster API's."""

from collections.abc import Iterator

from azkube.api.base import Object
from azkube.api.pools import REPLICAS_MANAGED_BY
from azkube.check.clusters import clusters_of
from azkube.check.rule import Fault, rule
from azkube.check.rules.aks import embedded as aso
from azkube.check.rules.aks.fields import Fields
from azkube.check.rules.aks.views import Plane, Pool, Spec, specs
from azkube.check.world import World

_NEEDS = {"AzureASOManagedControlPlane": aso.CLUSTER, "AzureASOManagedMachinePool": aso.POOL}
_OWNERS = {aso.CLUSTER: aso.GROUP, aso.POOL: aso.CLUSTER}
_Key = tuple[str, tuple[str, str], str]


def _key(obj: Object, resource: Fields) -> _Key:
    return obj.namespace, aso.type_of(resource), resource.text("metadata.name")


def _index(world: World) -> dict[_Key, Fields]:
    """The first of each name, among the objects that will really be made."""
    found: dict[_Key, Fields] = {}
    for obj in world.derived(aso.holders):
        for resource in [] if aso.is_template(obj) else aso.spec_of(obj).parts("resources"):
            found.setdefault(_key(obj, resource), resource)
    return found


def _standalone(world: World) -> set[tuple[str, str, str]]:
    return {(each.namespace, each.kind, each.name) for each in world.manifest.others}


@rule("aso-resources", on=aso.holders)
def resources(obj: Object, world: World) -> Iterator[Fault]:
    """An AzureASOManaged object embeds too few, too many or incomplete resources.

    A control plane has one ManagedCluster, and a pool one ManagedClustersAgentPool. Each resource
    has an apiVersion, a kind and a name that no other of its kind has.
    """
    spec, is_whole = aso.spec_of(obj), True
    for resource in spec.parts("resources"):
        missing = [p for p in ("apiVersion", "kind", "metadata.name") if not resource.text(p)]
        yield from (Fault(resource.at(p), f"the resource has no {p}", "set it") for p in missing)
        is_whole = is_whole and not missing
        first = world.derived(_index).get(_key(obj, resource), resource).place
        is_same = first.obj is obj and first.path == resource.place.path
        if not (missing or is_same or aso.is_template(obj)):
            cause = f"{first.obj.ref} already has a {resource.text('kind')!r} of this name"
            # Clusters may well share a resource group.
            shared = first.obj is not obj and aso.type_of(resource) not in _OWNERS
            at = resource.at("metadata.name")
            yield Fault(at, cause, "rename or remove one", "warning" if shared else "error")
    if wanted := _NEEDS.get(obj.KIND):
        found = aso.embedded(obj, wanted)
        if not found and is_whole:
            cause = f"it has no {wanted[1]} of {wanted[0]}"
            yield Fault(spec.at("resources"), cause, "add one")
        for extra in found[1:]:
            cause = f"this is a second {wanted[1]}, and Cluster API manages only the first"
            yield Fault(extra.place, cause, f"give it an {obj.KIND} of its own")


@rule("aso-owner", on=aso.holders)
def owner(obj: Object, world: World) -> Iterator[Fault]:
    """An embedded cluster or pool has no owner, or not the one that its cluster has.

    ASO waits for ever for an owner that does not exist. An owner that is not in the input may be
    in the management cluster, so that alone is a warning.
    """
    for resource in [] if aso.is_template(obj) else aso.spec_of(obj).parts("resources"):
        wanted = _OWNERS.get(aso.type_of(resource))
        if wanted is None or resource.text("spec.owner.armId"):
            continue
        at, name = resource.at("spec.owner.name"), resource.text("spec.owner.name")
        own = _managed_cluster(obj, world) if wanted == aso.CLUSTER else None
        if not name:
            yield Fault(at, "the resource has no owner", f"name its {wanted[1]}")
        elif own and name != own:
            yield Fault(at, f"{name!r} is not this cluster's ManagedCluster", f"set it to {own!r}")
        elif own is None and not _may_exist((obj.namespace, wanted, name), world):
            cause = f"no {wanted[1]} named {name!r} is in the input"
            fix = "correct the name, add the resource, or give owner.armId"
            yield Fault(at, cause, fix, "error" if world.complete else "warning")


def _managed_cluster(obj: Object, world: World) -> str | None:
    """None outside any cluster, and empty where the control plane is itself at fault."""
    for view in clusters_of(obj, world):
        found = aso.embedded(view.control_plane, aso.CLUSTER) if view.control_plane else []
        return found[0].text("metadata.name") if found else ""
    return None


def _may_exist(key: _Key, world: World) -> bool:
    namespace, wanted, name = key
    holder = "AzureASOManagedCluster" if wanted == aso.GROUP else "AzureASOManagedControlPlane"
    return (
        key in world.derived(_index)
        or (namespace, wanted[1], name) in world.derived(_standalone)
        or world.is_unreadable(holder)
    )


@rule("aso-conflict", on=specs)
def conflict(each: Spec, world: World) -> Iterator[Fault]:
    """An embedded resource sets a value that Cluster API's objects set otherwise.

    Versions, ranges, node counts and the list of pools come from the Cluster, its control plane
    and its MachinePools. CAPZ stops for good at a value that differs.
    """
    if not each.is_aso or aso.is_template(each.obj):
        return
    spec, version = each.spec, each.version.text.removeprefix("v")
    path = "kubernetesVersion" if isinstance(each, Plane) else "orchestratorVersion"
    given: list[tuple[str, object, Object]] = []
    if version and each.version.at.path != spec.at(path).path:
        given.append((path, version, each.version.at.obj))
    if isinstance(each, Plane) and each.cluster:
        network = each.cluster.spec.cluster_network
        for name, blocks in (("service", network.service_cidrs), ("pod", network.pod_cidrs)):
            given += [(f"networkProfile.{name}Cidr", block, each.cluster) for block in blocks[:1]]
    if isinstance(each, Pool) and each.group:
        given.append(("count", each.replicas, each.group.obj))
        manager = each.group.obj.metadata.annotations.get(REPLICAS_MANAGED_BY, "aks")
        if each.autoscales and manager != "aks":
            cause = f"{each.group.obj.ref} says that {manager!r} manages its replicas"
            fix = f"turn it off, or remove the annotation {REPLICAS_MANAGED_BY}"
            yield Fault(spec.at("enableAutoScaling"), cause, fix)
    for path, value, source in given:
        if spec.has(path) and value is not None and spec.get(path) != value:
            cause = f"it differs from {value!r}, which {source.ref} gives"
            yield Fault(spec.at(path), cause, "remove it: it is filled in")
    if spec.has("agentPoolProfiles"):
        fix = "remove it, and give each pool a MachinePool and an AzureASOManagedMachinePool"
        yield Fault(spec.at("agentPoolProfiles"), "the pools come from MachinePools", fix)
