"""What making any part of a topology takes: templates, names, labels and health checks."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from azkube.api import labels
from azkube.api.base import Json, Object
from azkube.api.cluster import Cluster
from azkube.api.cluster_class import ClassHealthCheck, ClassTemplate, ClusterClass, Naming
from azkube.api.defaults import with_defaults
from azkube.api.kinds import find_kind, model_for
from azkube.api.paths import FieldPath, dig
from azkube.api.topology import HealthCheck, Topology
from azkube.core import naming
from azkube.core.merge import applied_spec
from azkube.core.topology.patches import Patched, Use, patched, read
from azkube.core.topology.sources import Implied, OutOfReach, Source, TopologyError, Trace, traced
from azkube.core.topology.values import rendered
from azkube.core.topology.variables import Variables, own_metadata
from azkube.runtime.objects import key_of
from azkube.store.protocol import Key

Find = Callable[[Key], Json | None]


@dataclass(frozen=True)
class Workshop:
    cluster: Cluster
    topology: Topology
    owner: ClusterClass
    variables: Variables
    find: Find

    @property
    def in_topology(self) -> Source:
        return Source(key_of(self.cluster), ("spec", "topology"))

    @property
    def in_class(self) -> Source:
        return Source(key_of(self.owner), ("spec",))

    def name(self, role: str, group: str = "") -> str:
        """Upstream's default, with an ending that a plan can know."""
        drawn = json.loads(self.cluster.metadata.annotations.get(labels.TOPOLOGY_NAMES, "{}"))
        if known := drawn.get(f"{role}:{group}"):
            return str(known)
        prefix = f"{self.cluster.name}-{group}" if group else self.cluster.name
        return naming.suffixed(prefix, self._ending(role, group))

    def chosen_name(self, strategy: Naming, at: Source, role: str, group: str = "") -> str:
        if not strategy.template:
            return self.name(role, group)
        ending, at = self._ending(role, group), at.at("naming", "template")
        values = {"cluster": {"name": self.cluster.name}, "random": ending}
        text = rendered(strategy.template, values | {role: {"topologyName": group}}, at)
        if name := naming.from_template(text, {"random": ending}):
            return name
        raise TopologyError(at, f"it gives {text!r}, which is not a name", "correct the template")

    def _ending(self, role: str, group: str) -> str:
        return naming.suffix(self.cluster.namespace, self.cluster.name, role, group)

    def template(self, slot: ClassTemplate, at: Source, use: Use) -> Patched:
        return patched(self.unpatched(slot, at), slot.template_ref, use, self.owner)

    def unpatched(self, slot: ClassTemplate, at: Source) -> Json:
        key = Key(slot.template_ref.kind, self.owner.namespace, slot.template_ref.name)
        if (body := self.find(key)) is None:
            fix = f"apply it in namespace {key.namespace}, or correct the name"
            raise OutOfReach(at.at("templateRef", "name"), f"{key} does not exist", fix)
        return body

    def copy(self, template: Patched, name: str, marks: dict[str, str]) -> Implied:
        """A template of the cluster's own. Its name stays: machines follow what it says."""
        metadata = {"labels": marks, "annotations": _cloned_from(template)}
        metadata = overlaid(own_metadata(dig(self.find(template.key), "metadata")), metadata)
        spec = {"template": {"spec": {}, **template.template}}
        return self.make(template.key.kind, name, metadata, spec, template.trace)

    def instance(
        self,
        template: Patched,
        name: str,
        metadata: Json,
        settings: Json,
        sources: dict[FieldPath, Source],
    ) -> Implied:
        """The object that a template describes. `settings` win over it, patches and all."""
        own = overlaid(template.template.get("metadata", {}), metadata)
        own = overlaid(own, {"annotations": _cloned_from(template)})
        spec = overlaid(template.template.get("spec", {}), settings)
        trace = traced(sources, lambda path: template.trace(("spec", "template", *path)))
        return self.make(template.key.kind.removesuffix("Template"), name, own, spec, trace)

    def make(self, kind: str, name: str, metadata: Json, spec: Json, trace: Trace) -> Implied:
        identity = {"name": name, "namespace": self.cluster.namespace, "labels": self.marks}
        body = {"metadata": overlaid(metadata, identity), "spec": spec}
        obj = with_defaults(read(model_for(kind), body, trace))
        return Implied(obj, trace, omits_replicas="replicas" not in spec)

    def as_stored(self, made: Implied) -> Implied:
        if (stored := self.find(key_of(made.obj))) is None:
            return made
        obj = read(type(made.obj), made.obj.to_json() | {"spec": applied_spec(stored)}, made.trace)
        return replace(made, obj=obj, withholds_edits=obj.to_json() != made.obj.to_json())

    @property
    def marks(self) -> dict[str, str]:
        return {labels.CLUSTER_NAME: self.cluster.name, labels.TOPOLOGY_OWNED: ""}

    def health_check(
        self,
        target: Object,
        selector: Json,
        given: tuple[HealthCheck, Source],
        inherited: tuple[ClassHealthCheck, Source],
    ) -> Iterator[Implied]:
        """A topology's definition takes the place of its class's, whole."""
        for check, at in (given, inherited) if given[0].enabled is not False else ():
            settings = check.to_json()
            settings.pop("enabled", None)
            settings.get("remediation", {}).pop("maxInFlight", None)
            if any(settings.values()):
                spec = {"clusterName": self.cluster.name, "selector": selector, **settings}
                place = at.at("healthCheck")
                trace = traced({("spec",): place}, always(place))
                yield self.make("MachineHealthCheck", target.name, {}, spec, trace)
                return


def always(source: Source) -> Trace:
    return lambda _: source


def reference_to(implied: Implied) -> Json:
    return {"apiGroup": implied.obj.GROUP, "kind": implied.obj.KIND, "name": implied.obj.name}


def overlaid(base: Any, over: Any) -> Any:
    """Maps are joined, and None in `over` says nothing."""
    if not isinstance(over, dict):
        return base if over is None else over
    base = base if isinstance(base, dict) else {}
    joined = {key: overlaid(base.get(key), item) for key, item in over.items()}
    return base | {key: item for key, item in joined.items() if item not in (None, {})}


def _cloned_from(template: Patched) -> dict[str, str]:
    kind = find_kind(template.key.kind)
    assert kind
    return {
        labels.CLONED_FROM_NAME: template.key.name,
        labels.CLONED_FROM_GROUP_KIND: f"{kind.name}.{kind.group}",
    }
