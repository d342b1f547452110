"""The objects that a Cluster's topology stands for. Pure, for check, plan and controller."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from azkube.api import labels
from azkube.api.base import Json
from azkube.api.cluster import Cluster
from azkube.api.cluster_class import ClusterClass
from azkube.api.common import Gate, Reference
from azkube.api.paths import FieldPath, dig
from azkube.core.topology import workers
from azkube.core.topology.patches import Use
from azkube.core.topology.refusals import class_refusals, is_implied
from azkube.core.topology.sources import Implied, OutOfReach, Source, TopologyError
from azkube.core.topology.variables import Variables
from azkube.core.topology.workshop import Find, Workshop, overlaid, reference_to
from azkube.runtime.objects import key_of
from azkube.store.protocol import Key

_MACHINE = ("spec", "machineTemplate", "spec")


@dataclass(frozen=True)
class Expansion:
    cluster: Cluster
    """With its references and labels."""
    implied: dict[Key, Implied]
    """Each comes after those that it names."""
    surplus: list[Key]
    """What the topology once implied, and no longer does."""
    gates: list[Gate]


def expand(cluster: Cluster, find: Find, members: Iterable[Json]) -> Expansion:
    """`members` are the cluster's stored objects. Raises `TopologyError`."""
    cluster, stored = cluster.model_copy(deep=True), list(filter(is_implied, members))
    cluster.metadata.labels |= {labels.CLUSTER_NAME: cluster.name, labels.TOPOLOGY_OWNED: ""}
    shop = _workshop(cluster, find)
    network, plane = _infrastructure(shop), list(_control_plane(shop))
    cluster.spec.infrastructure_ref = _kept(shop, "infrastructure", network)
    leader = next(each for each in plane if each.obj.KIND.endswith("ControlPlane"))
    cluster.spec.control_plane_ref = _kept(shop, "controlPlane", leader)

    ours, implied = set(map(Key.of, stored)), dict[Key, Implied]()
    for each in (network, *plane, *workers.deployments(shop, stored), *workers.pools(shop, stored)):
        key = key_of(each.obj)
        if key in implied or (key not in ours and find(key)):
            cause = f"it would make {key}, and another object has that name"
            fix = "remove that object, or put {{ .random }} in the class's naming template"
            raise TopologyError(shop.in_topology, cause, fix)
        implied[key] = each
    gates = cluster.spec.availability_gates or shop.owner.spec.availability_gates
    return Expansion(cluster, implied, sorted(ours - implied.keys()), gates)


def _workshop(cluster: Cluster, find: Find) -> Workshop:
    topology = cluster.spec.topology
    assert topology
    wanted = topology.class_ref
    key = Key(ClusterClass.KIND, wanted.namespace or cluster.namespace, wanted.name)
    if (body := find(key)) is None:
        at = Source(key_of(cluster), ("spec", "topology", "classRef", "name"))
        fix = f"apply it in namespace {key.namespace}, with this manifest or before it"
        raise OutOfReach(at, f"{key} does not exist", fix)
    owner = ClusterClass.from_json(body)
    for error in class_refusals(owner):
        raise error
    return Workshop(cluster, topology, owner, Variables.of(cluster, topology, owner), find)


def _kept(shop: Workshop, part: str, made: Implied) -> Reference:
    before = dig(shop.cluster.spec.to_json(), f"{part}Ref", "kind")
    if before not in (None, made.obj.KIND):
        cause = f"the cluster's {part} is of kind {before}, and cannot become {made.obj.KIND}"
        fix = "use a class of the same kinds, or create a new cluster"
        raise TopologyError(shop.in_topology.at("classRef", "name"), cause, fix)
    return Reference.to(made.obj)


def _infrastructure(shop: Workshop) -> Implied:
    slot, at = shop.owner.spec.infrastructure, shop.in_class.at("infrastructure")
    known = shop.cluster.spec.infrastructure_ref
    name = known.name if known else shop.chosen_name(slot.naming, at, "infrastructure")
    template = shop.template(slot, at, Use("infrastructureCluster", shop.variables))
    return shop.instance(template, name, {}, {}, {})


def _control_plane(shop: Workshop) -> Iterator[Implied]:
    of_class, in_class = shop.owner.spec.control_plane, shop.in_class.at("controlPlane")
    entry, at = shop.topology.control_plane, shop.in_topology.at("controlPlane")
    known = shop.cluster.spec.control_plane_ref
    name = known.name if known else shop.chosen_name(of_class.naming, in_class, "controlPlane")
    given, machines_name = entry.to_json(), shop.name("controlPlane/machines")
    settings = overlaid(of_class.to_json(), given)
    metadata = overlaid(settings.get("metadata"), {"labels": shop.marks})
    inherited = dig(shop.unpatched(of_class, in_class), "spec", "template", "metadata")
    builtin = {
        "name": name,
        "version": shop.topology.version,
        "replicas": entry.replicas,
        "metadata": overlaid(inherited, metadata),
        "machineTemplate": of_class.machine_infrastructure
        and {"infrastructureRef": {"name": machines_name}},
    }
    variables = shop.variables.overridden(
        entry.variables.overrides, at.at("variables", "overrides")
    )
    use = Use("controlPlane", variables.with_builtin("controlPlane", builtin))
    spec = {"version": shop.topology.version, "replicas": entry.replicas}
    machine = {each: settings.get(each) for each in ("deletion", "taints", "readinessGates")}
    places: dict[FieldPath, str] = {(*_MACHINE, each): each for each in machine}
    sources = {
        path: (at if each in given else in_class).at(each)
        for path, each in places.items()
        if each in settings
    }
    sources["spec", "version"] = shop.in_topology.at("version")
    sources["spec", "replicas"] = at.at("replicas")
    template = shop.template(of_class, in_class, use)
    if of_class.machine_infrastructure is None:
        for each in ("replicas", "rollout", *machine):
            if each in settings:
                cause = "this control plane has no machines of its own"
                raise TopologyError(
                    (at if each in given else in_class).at(each), cause, "remove it"
                )
        yield shop.instance(template, name, metadata, spec, sources)
        return

    slot, place = of_class.machine_infrastructure, in_class.at("machineInfrastructure")
    yield (machines := shop.copy(shop.template(slot, place, use), machines_name, {}))
    machine["infrastructureRef"] = reference_to(machines)
    more = {"machineTemplate": {"metadata": metadata, "spec": machine}}
    more["rollout"] = entry.rollout.to_json()
    yield (plane := shop.instance(template, name, metadata, spec | more, sources))
    marks = (labels.CONTROL_PLANE, labels.TOPOLOGY_OWNED)
    selector = {"matchExpressions": [{"key": each, "operator": "Exists"} for each in marks]}
    yield from shop.health_check(
        plane.obj, selector, (entry.health_check, at), (of_class.health_check, in_class)
    )
