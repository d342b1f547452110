"""Clusters with a topology, for commands: their objects are stored with the edit that implies them.

So a plan shows those objects, and what cannot be done is refused before anything is stored.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from azkube.api import labels
from azkube.api.cluster import Cluster
from azkube.api.errors import UserError
from azkube.api.paths import dig
from azkube.api.versions import Version
from azkube.core.merge import laid_over
from azkube.operations.references import Bodies
from azkube.operations.state import is_deleting, is_paused
from azkube.runtime.cache import cluster_key
from azkube.store.protocol import Json, Key

if TYPE_CHECKING:
    from azkube.core.topology.expansion import Expansion

_ENTRIES = {
    "MachineDeployment": ("machineDeployments", labels.TOPOLOGY_DEPLOYMENT),
    "MachinePool": ("machinePools", labels.TOPOLOGY_POOL),
}


def with_topology(keys: Iterable[Key], bodies: Bodies) -> list[Key]:
    found = (key for key in keys if key.kind == "Cluster" and key in bodies)
    return [k for k in found if dig(bodies[k], "spec", "topology") and not is_deleting(bodies[k])]


def expansion_of(cluster: Key, bodies: Bodies) -> "Expansion":
    from azkube.core.topology.expansion import expand

    members = (body for body in bodies.values() if cluster_key(body) == cluster[1:])
    return expand(Cluster.from_json(bodies[cluster]), bodies.get, members)


def expansions(clusters: Iterable[Key], bodies: Bodies) -> Iterator[tuple[Key, "Expansion"]]:
    """Those that can be worked out. The check tells what is wrong with the others."""
    for key in with_topology(clusters, bodies):
        with suppress(UserError):
            yield key, expansion_of(key, bodies)


def require_expansions(clusters: Iterable[Key], bodies: Bodies) -> None:
    """For when the check was skipped, or its rule switched off."""
    for key in with_topology(clusters, bodies):
        expansion_of(key, bodies)


def stage_topologies(clusters: Iterable[Key], wanted: dict[Key, Json]) -> None:
    for cluster, expansion in expansions(clusters, wanted):
        if (body := expansion.cluster.to_json()) != Cluster.from_json(wanted[cluster]).to_json():
            wanted[cluster] = body
        for key, each in expansion.implied.items():
            wanted[key] = laid_over(each.obj.to_json(), wanted.get(key), each.omits_replicas)


def surplus(clusters: Iterable[Key], wanted: Bodies) -> list[Key]:
    """To take an entry out of a topology is to ask for its deletion, so it needs no `--prune`."""
    active = (key for key in with_topology(clusters, wanted) if not is_paused(wanted[key]))
    return [key for _, each in expansions(active, wanted) for key in each.surplus]


def withheld_edits(clusters: Iterable[Key], wanted: Bodies) -> list[str]:
    return [
        f"an edit of {key} waits, as its group's upgrade is deferred or on hold"
        for _, expansion in expansions(clusters, wanted)
        for key, each in expansion.implied.items()
        if each.withholds_edits
    ]


def follows_version(part: Key, path: str, bodies: Bodies) -> bool:
    """Whether a class's patches make this field of an implied object depend on the version."""
    cluster = Key("Cluster", *(cluster_key(bodies[part]) or ("", "")))
    if not with_topology([cluster], bodies):
        return False
    later = Cluster.from_json(bodies[cluster]).to_json()
    now = Version.parse(later["spec"]["topology"]["version"])
    later["spec"]["topology"]["version"] = f"v{now.major}.{now.minor + 1}.{now.patch + 1}"
    steps = path.split(".")
    # Without its stored groups, not even one that defers its upgrade keeps its version.
    fresh = {key: body for key, body in bodies.items() if key.kind not in _ENTRIES}
    return any(
        dig(each.implied[part].obj.to_json(), *steps) != dig(bodies[part], *steps)
        for _, each in expansions([cluster], fresh | {cluster: later})
        if part in each.implied
    )


def revised(clusters: Iterable[Key], stored: Bodies, edited: Bodies) -> dict[Key, Json]:
    """The state after a command's edits, with a topology's version and counts edited in it."""
    wanted = {**stored, **edited}
    for key in (found := with_topology(clusters, stored)):
        cluster = Cluster.from_json(wanted[key]).to_json()
        topology = cluster["spec"]["topology"]
        for part, body in edited.items():
            entry = _entry(cluster, body)
            if entry is None or cluster_key(body) != key[1:]:
                continue
            if "replicas" in entry and body["spec"]["replicas"] != stored[part]["spec"]["replicas"]:
                entry["replicas"] = body["spec"]["replicas"]
            if part.kind in _ENTRIES:  # An entry may defer its upgrade.
                spec = body["spec"] | {"template": stored[part]["spec"]["template"]}
                wanted[part] = body | {"spec": spec}
            else:
                topology["version"] = body["spec"]["version"]
        if cluster != Cluster.from_json(wanted[key]).to_json():
            wanted[key] = cluster
    stage_topologies(found, wanted)
    return wanted


def _entry(cluster: Json, body: Json) -> Json | None:
    topology: dict[str, Json] = cluster["spec"]["topology"]
    if body["kind"] == dig(cluster, "spec", "controlPlaneRef", "kind"):
        return topology.get("controlPlane", {})
    field, label = _ENTRIES.get(body["kind"], ("", ""))
    name = dig(body, "metadata", "labels", label)
    entries: list[Json] = dig(topology, "workers", field) or []
    return next((each for each in entries if each["name"] == name), None)
