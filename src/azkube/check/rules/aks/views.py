"""The subjects of the AKS rules: each control plane and pool, with what its cluster says of it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from azkube.api.base import Object
from azkube.api.cluster import Cluster
from azkube.check.classes import is_patched
from azkube.check.clusters import ClusterView, WorkerGroup, clusters, worker_groups
from azkube.check.rule import At, Fault
from azkube.check.rules.aks import embedded as aso
from azkube.check.rules.aks.fields import ASO_CLUSTER_NAMES, ASO_POOL_NAMES, Fields
from azkube.check.world import World


class Written(NamedTuple):
    at: At
    text: str


@dataclass(frozen=True, eq=False)
class Spec:
    obj: Object
    spec: Fields
    name: Written
    """In Azure."""
    version: Written

    @property
    def is_aso(self) -> bool:
        return self.obj.KIND.startswith("AzureASO")

    @property
    def patches(self) -> list[tuple[At, str]]:
        fields = ("asoManagedClusterPatches", "asoManagedClustersAgentPoolPatches")
        return [patch for name in fields for patch in self.spec.texts(name)]

    def may_patch(self, word: str) -> bool:
        return any(word in text for _, text in self.patches)


@dataclass(frozen=True, eq=False)
class Pool(Spec):
    group: WorkerGroup | None = None
    replicas: int | None = None
    """None where nothing in the input says."""
    replicas_at: At | None = None

    @property
    def is_system(self) -> bool:
        return self.spec.text("mode") == "System"

    @property
    def is_windows(self) -> bool:
        return self.spec.text("osType") == "Windows"

    @property
    def is_spot(self) -> bool:
        return self.spec.text("scaleSetPriority") == "Spot"

    @property
    def autoscales(self) -> bool:
        return self.spec.on("enableAutoScaling") if self.is_aso else self.spec.has("scaling")

    @property
    def nodes(self) -> int:
        """At the start. A count that AKS would refuse is another rule's fault, and adds none."""
        return self.replicas if self.replicas and 0 < self.replicas <= 1000 else 0

    @property
    def most_nodes(self) -> int:
        most = self.spec.number("scaling.maxSize") if self.autoscales else None
        return max(self.nodes, most if most and most <= 1000 else 0)


@dataclass(frozen=True, eq=False)
class Plane(Spec):
    cluster: Cluster | None = None
    pools: list[Pool] = field(default_factory=list)
    has_all_pools: bool = False
    """Whether each pool that the input gives this cluster could be read."""

    @property
    def plugin(self) -> str:
        """Empty for an ASO cluster that leaves it to AKS, whose default has changed."""
        return self.spec.text("networkPlugin")

    @property
    def is_overlay(self) -> bool:
        return self.spec.text("networkPluginMode") == "overlay"

    @property
    def has_user_identity(self) -> bool:
        return self.spec.text("identity.type") == "UserAssigned"


def planes(world: World) -> list[Plane]:
    """Each control plane once for every cluster that uses it, or else alone."""
    return world.derived(_planes)


def pools(world: World) -> list[Pool]:
    """Each pool once for every MachinePool or topology that uses it, or else alone."""
    used = [pool for plane in planes(world) for pool in plane.pools if not pool.group]
    used += world.derived(_of_groups).values()
    seen = {id(pool.obj) for pool in used}
    return used + [pool for key, pool in world.derived(_lone_pools).items() if key not in seen]


def specs(world: World) -> list[Spec]:
    return [*planes(world), *world.derived(pools)]


def unpatched(faults: Iterable[Fault], world: World) -> Iterator[Fault]:
    """Without those in a template's placeholders, which its ClusterClass fills in."""
    return (each for each in faults if not is_patched(each.at.obj, each.at.path, world))


def _read(world: World, role: str, wanted: tuple[str, str]) -> Iterator[Spec]:
    for kind in (f"AzureManaged{role}", f"AzureManaged{role}Template"):
        for obj in world.all_named(kind):
            spec = aso.spec_of(obj)
            own = spec.text("name") not in ("", obj.name) or _wrote_name(obj, world)
            at = spec.at("name") if own else At(obj) / "metadata.name"
            yield Spec(obj, spec, Written(at, spec.text("name") or obj.name), _at(spec, "version"))
    for obj in world.derived(aso.holders):
        for resource in aso.embedded(obj, wanted)[:1] if role in obj.KIND else ():
            is_pool = wanted == aso.POOL
            spec = resource.part("spec", ASO_POOL_NAMES if is_pool else ASO_CLUSTER_NAMES)
            version = _at(spec, "orchestratorVersion" if is_pool else "kubernetesVersion")
            if not is_pool and (outer := _at(aso.spec_of(obj), "version")).text:
                version = outer
            yield Spec(obj, spec, Written(*aso.azure_name(resource)), version)


def _wrote_name(obj: Object, world: World) -> bool:
    document = world.document(obj)
    return document is not None and bool(aso.spec_of(document.written).text("name"))


def _at(spec: Fields, path: str) -> Written:
    return Written(spec.at(path), spec.text(path))


def _lone_pools(world: World) -> dict[int, Pool]:
    return {id(each.obj): Pool(**vars(each)) for each in _read(world, "MachinePool", aso.POOL)}


def _of_groups(world: World) -> dict[int, Pool]:
    found = {}
    for group in worker_groups(world):
        pool = world.derived(_lone_pools).get(id(group.infrastructure))
        if pool and group.obj.KIND == "MachinePool":
            version = Written(group.at / "version", group.machine.version or "")
            found[id(group)] = replace(
                pool,
                group=group,
                replicas=aso.spec_of(group.obj).number("replicas"),
                replicas_at=At(group.obj) / "spec.replicas",
                version=version if version.text else pool.version,
            )
    return found


def _planes(world: World) -> list[Plane]:
    read = _read(world, "ControlPlane", aso.CLUSTER)
    lone = {id(each.obj): Plane(**vars(each)) for each in read}
    joined = (
        _by_reference(view, lone, world) or _by_class(view.cluster, lone, world)
        for view in clusters(world)
    )
    used = [plane for plane in joined if plane]
    seen = {id(plane.obj) for plane in used}
    return used + [plane for key, plane in lone.items() if key not in seen]


def _by_reference(view: ClusterView, lone: dict[int, Plane], world: World) -> Plane | None:
    plane = lone.get(id(view.control_plane))
    if plane is None:
        return None
    # Self-managed workers may join an AKS cluster, and are no pools of it.
    groups = [each for each in view.workers if "Managed" in each.machine.infrastructure_ref.kind]
    found = [pool for each in groups if (pool := world.derived(_of_groups).get(id(each)))]
    whole = len(found) == len(groups) and not world.derived(_may_lack_pools)
    return replace(plane, cluster=view.cluster, pools=found, has_all_pools=whole)


def _may_lack_pools(world: World) -> bool:
    known = {(each.namespace, each.name) for each in world.all(Cluster)}
    owners = {(each.obj.namespace, each.obj.spec.cluster_name) for each in worker_groups(world)}
    return world.is_unreadable("MachinePool") or not owners <= known


def _classes(world: World) -> dict[tuple[str, str], Fields]:
    """Those with no patches, whose templates are therefore what their clusters get."""
    read = {(c.namespace, c.name): aso.spec_of(c) for c in world.all_named("ClusterClass")}
    return {key: spec for key, spec in read.items() if not spec.parts("patches")}


def _by_class(cluster: Cluster, lone: dict[int, Plane], world: World) -> Plane | None:
    topology = cluster.spec.topology
    if topology is None:
        return None
    namespace = topology.class_ref.namespace or cluster.namespace
    blueprint = world.derived(_classes).get((namespace, topology.class_ref.name))
    if blueprint is None:
        return None

    def template(holder: Fields) -> int:
        kind, name = holder.text("templateRef.kind"), holder.text("templateRef.name")
        return id(world.find(kind, namespace, name))

    plane = lone.get(template(blueprint.part("controlPlane")))
    if plane is None:
        return None
    offered = {
        each.text("class"): world.derived(_lone_pools).get(template(each.part("infrastructure")))
        for each in blueprint.parts("workers.machinePools")
    }
    at, wanted = At(cluster) / "spec.topology.workers.machinePools", topology.workers.machine_pools
    found = [
        replace(pool, replicas=each.replicas, replicas_at=at / index / "replicas")
        for index, each in enumerate(wanted)
        if (pool := offered.get(each.class_))
    ]
    return replace(plane, cluster=cluster, pools=found, has_all_pools=len(found) == len(wanted))
