"""The values that patches see: a topology's variables with their defaults, and the builtins."""

import uuid
from dataclasses import dataclass
from typing import Any, Self

from azkube.api.base import Json
from azkube.api.cluster import Cluster
from azkube.api.cluster_class import ClusterClass
from azkube.api.topology import Topology, Variable
from azkube.core.topology.sources import Source, TopologyError
from azkube.runtime.objects import key_of

_RECORDS = (
    "azkube.io/",
    "kubectl.kubernetes.io/last-applied-configuration",
    "cluster.x-k8s.io/conversion-data",
)


@dataclass(frozen=True)
class Variables:
    values: Json
    sources: dict[str, Source]
    schemas: dict[str, Json]

    @classmethod
    def of(cls, cluster: Cluster, topology: Topology, owner: ClusterClass) -> Self:
        schemas = {each.name: each.schema_.root.to_json() for each in owner.spec.variables}
        values, sources = {"builtin": {"cluster": _builtins(cluster, topology, owner)}}, {}
        for index, (name, schema) in enumerate(schemas.items()):
            if "default" in schema:
                values[name] = _defaulted(schema["default"], schema)
                path = ("spec", "variables", index, "schema", "openAPIV3Schema", "default")
                sources[name] = Source(key_of(owner), path)
        at = Source(key_of(cluster), ("spec", "topology", "variables"))
        found = cls(values, sources, schemas).overridden(topology.variables, at)
        for each in owner.spec.variables:
            if each.required and each.name not in found.values:
                cause = f"{owner.ref} requires the variable {each.name!r}, which has no default"
                raise TopologyError(at, cause, f"add {{name: {each.name}, value: ...}}")
        return found

    def overridden(self, given: list[Variable], at: Source) -> Self:
        values, sources = dict(self.values), dict(self.sources)
        for index, each in enumerate(given):
            if each.name not in self.schemas:
                cause = f"the class declares no variable {each.name!r}"
                raise TopologyError(at.at(index, "name"), cause, "declare it, or remove it")
            values[each.name] = _defaulted(each.value, self.schemas[each.name])
            sources[each.name] = at.at(index, "value")
        return type(self)(values, sources, self.schemas)

    def with_builtin(self, group: str, values: Json) -> Self:
        known = {name: value for name, value in values.items() if value not in (None, {})}
        builtin = self.values["builtin"] | {group: known}
        return type(self)(self.values | {"builtin": builtin}, self.sources, self.schemas)


def own_metadata(metadata: Json) -> Json:
    """Its labels and annotations, without those in which tools keep their records."""
    notes = metadata.get("annotations", {})
    return {
        "labels": metadata.get("labels", {}),
        "annotations": {k: v for k, v in notes.items() if not k.startswith(_RECORDS)},
    }


def _defaulted(value: Any, schema: Any) -> Any:
    if not isinstance(schema, dict):
        return value
    if isinstance(value, list):
        return [_defaulted(item, schema.get("items")) for item in value]
    if not isinstance(value, dict):
        return value
    fields = schema["properties"] if isinstance(schema.get("properties"), dict) else {}
    defaults = {
        name: each["default"]
        for name, each in fields.items()
        if isinstance(each, dict) and "default" in each and value.get(name) is None
    }
    return {
        name: _defaulted(item, fields.get(name, schema.get("additionalProperties")))
        for name, item in (value | defaults).items()
    }


def _builtins(cluster: Cluster, topology: Topology, owner: ClusterClass) -> Json:
    network = cluster.spec.cluster_network
    ranges = {
        "serviceDomain": network.service_domain,
        "services": network.service_cidrs,
        "pods": network.pod_cidrs,
    }
    return {
        "name": cluster.name,
        "namespace": cluster.namespace,
        # The store's own uid does not exist yet when a plan is made.
        "uid": str(uuid.uuid5(uuid.NAMESPACE_DNS, f"{cluster.name}.{cluster.namespace}")),
        "metadata": own_metadata(cluster.metadata.to_json()),
        "topology": {
            "version": topology.version,
            "class": owner.name,
            "classNamespace": owner.namespace,
            "classRef": {"name": owner.name, "namespace": owner.namespace},
        },
        "network": {name: value for name, value in ranges.items() if value},
    }
