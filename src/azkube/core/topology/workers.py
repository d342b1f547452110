"""The MachineDeployments and MachinePools of a topology, with all that they name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from azkube.api import labels
from azkube.api.base import Json
from azkube.api.cluster_class import DeploymentClass, PoolClass, WorkerClass
from azkube.api.paths import FieldPath, dig
from azkube.api.topology import DeploymentTopology, PoolTopology
from azkube.core.topology.patches import Part, Use, read
from azkube.core.topology.sources import Implied, Source, TopologyError, traced
from azkube.core.topology.workshop import Workshop, always, overlaid, reference_to

C = TypeVar("C", bound=WorkerClass)
_MACHINE = ("spec", "template", "spec")
_HOLDS = (labels.DEFER_UPGRADE, labels.HOLD_UPGRADE_SEQUENCE)
_GROUP_LABELS = {
    "machineDeployment": labels.TOPOLOGY_DEPLOYMENT,
    "machinePool": labels.TOPOLOGY_POOL,
}


@dataclass(frozen=True)
class _Group:
    name: str
    version: str
    marks: dict[str, str]
    settings: Json
    """The class's, under the topology's."""
    metadata: Json
    use: Use
    at: Source
    in_class: Source
    given: Json
    held: Json | None
    """The stored group, while it is kept from the topology's version."""

    def part(self, shop: Workshop, made: Implied) -> Implied:
        """An edit meant for the new version, such as its image, must not reach the old one."""
        return shop.as_stored(made) if self.held else made

    def placed(self, made: Implied, *path: str) -> Implied:
        """Nor may another zone, at `path`, replace the machines that are to stay."""
        body = made.obj.to_json()
        if not self.held or dig(body, *path) == dig(self.held, *path):
            return made
        dig(body, *path[:-1])[path[-1]] = dig(self.held, *path) or None
        obj = read(type(made.obj), overlaid({}, body), made.trace)
        return replace(made, obj=obj, withholds_edits=True)

    def sources(self, shop: Workshop, places: dict[FieldPath, str]) -> dict[FieldPath, Source]:
        shared = {("spec", "replicas"): "replicas", ("metadata",): "metadata"}
        shared |= {("spec", "template", "metadata"): "metadata"}
        shared |= {(*_MACHINE, name): name for name in ("deletion", "taints", "minReadySeconds")}
        return {
            path: (self.at if name in self.given else self.in_class).at(name)
            for path, name in (shared | places).items()
        } | {(*_MACHINE, "version"): shop.in_topology.at("version")}

    def spec(self, shop: Workshop, infrastructure: Implied, bootstrap: Json) -> Json:
        passed_on = ("taints", "minReadySeconds", "failureDomain", "readinessGates")
        deletion = self.settings.get("deletion", {})
        machine = {name: self.settings.get(name) for name in passed_on} | {
            "clusterName": shop.cluster.name,
            "version": self.version,
            "infrastructureRef": reference_to(infrastructure),
            "bootstrap": bootstrap,
            "deletion": {name: value for name, value in deletion.items() if name != "order"},
        }
        return {
            "clusterName": shop.cluster.name,
            "replicas": self.settings.get("replicas"),
            "template": {"metadata": self.metadata, "spec": machine},
        }


def deployments(shop: Workshop, members: Sequence[Json]) -> Iterator[Implied]:
    entries, classes = shop.topology.workers, shop.owner.spec.workers.machine_deployments
    for entry, of_class, group in _groups(
        shop, "machineDeployment", entries.machine_deployments, classes, members
    ):
        assert isinstance(entry, DeploymentTopology)
        yield from _deployment(shop, entry, of_class, group)


def pools(shop: Workshop, members: Sequence[Json]) -> Iterator[Implied]:
    entries, classes = shop.topology.workers.machine_pools, shop.owner.spec.workers.machine_pools
    for entry, of_class, group in _groups(shop, "machinePool", entries, classes, members):
        yield from _pool(shop, entry.name, of_class, group)


def _deployment(
    shop: Workshop, entry: DeploymentTopology, of_class: DeploymentClass, group: _Group
) -> Iterator[Implied]:
    machines, bootstrap = (
        shop.copy(
            shop.template(slot, group.in_class.at(role), group.use),
            shop.name(f"machineDeployment/{role}", entry.name),
            group.marks,
        )
        for role, slot in (
            ("infrastructure", of_class.infrastructure),
            ("bootstrap", of_class.bootstrap),
        )
    )
    strategy = entry.rollout.strategy or of_class.rollout.strategy
    spec = group.spec(shop, machines, {"configRef": reference_to(bootstrap)}) | {
        "selector": {"matchLabels": group.marks},
        "rollout": {"after": entry.rollout.after, "strategy": strategy and strategy.to_json()},
        "deletion": {"order": dig(group.settings, "deletion", "order")},
        "remediation": {
            "maxInFlight": dig(group.settings, "healthCheck", "remediation", "maxInFlight")
        },
    }
    places: dict[FieldPath, str] = {("spec", name): name for name in ("rollout", "deletion")}
    places |= {(*_MACHINE, name): name for name in ("failureDomain", "readinessGates")}
    trace = traced(group.sources(shop, places), always(group.at))
    made = shop.make("MachineDeployment", group.name, group.metadata, overlaid({}, spec), trace)
    yield from (group.part(shop, each) for each in (machines, bootstrap))
    yield group.placed(made, *_MACHINE, "failureDomain")
    selector = {
        "matchLabels": {labels.TOPOLOGY_DEPLOYMENT: entry.name},
        "matchExpressions": [{"key": labels.TOPOLOGY_OWNED, "operator": "Exists"}],
    }
    yield from shop.health_check(
        made.obj, selector, (entry.health_check, group.at), (of_class.health_check, group.in_class)
    )


def _pool(shop: Workshop, name: str, of_class: PoolClass, group: _Group) -> Iterator[Implied]:
    """Only managed pools have a template kind, and their service boots its own nodes."""
    template = shop.template(
        of_class.infrastructure, group.in_class.at("infrastructure"), group.use
    )
    own_name = shop.name("machinePool/infrastructure", name)
    machines = shop.instance(template, own_name, {"labels": group.marks}, {}, {})
    spec = group.spec(shop, machines, {"dataSecretName": ""})
    spec["failureDomains"] = group.settings.get("failureDomains")
    sources = group.sources(shop, {("spec", "failureDomains"): "failureDomains"})
    trace = traced(sources, always(group.at))
    made = shop.make("MachinePool", group.name, group.metadata, overlaid({}, spec), trace)
    yield group.part(shop, machines)
    yield group.placed(made, "spec", "failureDomains")


def _groups(
    shop: Workshop,
    part: Part,
    entries: Sequence[DeploymentTopology | PoolTopology],
    classes: Sequence[C],
    members: Sequence[Json],
) -> Iterator[tuple[DeploymentTopology | PoolTopology, C, _Group]]:
    label, kind = _GROUP_LABELS[part], part[0].upper() + part[1:]
    existing = {
        dig(body, "metadata", "labels", label): body for body in members if body["kind"] == kind
    }
    positions = {each.class_: index for index, each in enumerate(classes)}
    is_held = False
    for index, entry in enumerate(entries):
        at = shop.in_topology.at("workers", f"{part}s", index)
        if entry.class_ not in positions:
            cause = f"{shop.owner.ref} has no class {entry.class_!r} under {part}s"
            raise TopologyError(at.at("class"), cause, "add it there, or name another")
        of_class = classes[positions[entry.class_]]
        in_class = shop.in_class.at("workers", f"{part}s", positions[entry.class_])
        stored = existing.get(entry.name)
        name = dig(stored, "metadata", "name")
        name = name or shop.chosen_name(of_class.naming, in_class, part, entry.name)
        settings = overlaid(of_class.to_json(), entry.to_json())
        marks = shop.marks | {label: entry.name}
        metadata = overlaid(settings.get("metadata"), {"labels": marks})
        annotations = metadata.get("annotations", {})
        metadata["annotations"] = {k: v for k, v in annotations.items() if k not in _HOLDS}

        is_held = is_held or labels.HOLD_UPGRADE_SEQUENCE in annotations
        stays = is_held or labels.DEFER_UPGRADE in annotations
        version = (stays and dig(stored, *_MACHINE, "version")) or shop.topology.version
        builtin = {
            "name": name,
            "topologyName": entry.name,
            "class": entry.class_,
            "version": version,
            "replicas": entry.replicas,
            "metadata": metadata,
            "infrastructureRef": {"name": shop.name(f"{part}/infrastructure", entry.name)},
            "bootstrap": {"configRef": {"name": shop.name(f"{part}/bootstrap", entry.name)}},
        }
        overrides = entry.variables.overrides
        variables = shop.variables.overridden(overrides, at.at("variables", "overrides"))
        use = Use(part, variables.with_builtin(part, builtin), entry.class_)
        given, held = entry.to_json(), stored if version != shop.topology.version else None
        group = _Group(name, version, marks, settings, metadata, use, at, in_class, given, held)
        yield entry, of_class, group
