"""What a move would do, or why it must not be made. Nothing here writes."""

from collections.abc import Iterable, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, field

from azkube.api.errors import UserError
from azkube.api.kinds import find_kind
from azkube.api.paths import dig
from azkube.api.references import named_by
from azkube.core.blueprint import REVISION
from azkube.operations.move.copying import says_the_same
from azkube.operations.move.luggage import Luggage, aso_credentials, is_member, owners
from azkube.operations.move.marks import Phase, cluster_id, mark_of, was_paused, way_out
from azkube.operations.references import Bodies, parts_of_clusters, references
from azkube.operations.state import find_cluster
from azkube.operations.takeover.sources import require_taken_over
from azkube.store.protocol import Json, Key

UNCHANGED = "nothing was moved"
_AMBIENT = ("WorkloadIdentity", "UserAssignedMSI", "UserAssignedIdentityCredential")
_ROLLERS = ("KubeadmControlPlane", "MachineSet")
_ADDONS = ("HelmChartProxy", "ClusterResourceSet")


@dataclass
class ClusterMove:
    cluster: Key
    paused: bool
    moved: list[Key] = field(default_factory=list)
    copied: list[Key] = field(default_factory=list)
    """These also stay at the source."""
    is_resumed: bool = False
    """All was copied by an earlier run."""

    def to_json(self) -> Json:
        objects = [
            {**key._asdict(), "action": action}
            for action, keys in (("move", self.moved), ("copy", self.copied))
            for key in keys
        ]
        name = {"name": self.cluster.name, "namespace": self.cluster.namespace}
        return name | {"paused": self.paused, "resumed": self.is_resumed, "objects": objects}


@dataclass
class MovePlan:
    source: str
    destination: str
    clusters: list[ClusterMove] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    there_already: list[Key] = field(default_factory=list)
    unmanaged: list[Key] = field(default_factory=list)
    """Afterwards: those that no manager looks after."""


def chosen(bodies: Iterable[Json], names: Sequence[str], namespace: str | None) -> list[Key]:
    clusters = list({Key.of(b): b for b in bodies if b["kind"] == "Cluster"}.values())
    if names:
        return sorted({find_cluster(clusters, name, namespace) for name in names})
    return sorted(key for key in map(Key.of, clusters) if namespace in (None, key.namespace))


def plan_copies(
    plan: MovePlan,
    clusters: Sequence[Key],
    source: Bodies,
    there: Bodies,
    going: AbstractSet[Key] = frozenset(),
) -> None:
    """Add these clusters to the plan, or raise. `going` is what the source will lose."""
    require_taken_over(clusters, source)  # ASO's objects would be collected with their owners.
    luggage = Luggage(source)
    arriving = {key: source[key] for cluster in clusters for key in luggage.parts[cluster]}
    for cluster in clusters:
        parts = luggage.parts[cluster]
        require_whole(cluster, source, plan.source)
        _require_known_kinds(cluster, parts, source)
        _warn_of_absent(cluster, parts, source, there, plan)
        require_room(cluster, {key: source[key] for key in parts}, there, plan.destination)
        moved, copied = sorted(parts & going), sorted(parts - going)
        plan.clusters.append(ClusterMove(cluster, was_paused(source[cluster]), moved, copied))
    plan.warnings += surprises(arriving, source, there)


def require_whole(cluster: Key, bodies: Bodies, home: str) -> None:
    mark = mark_of(bodies[cluster])
    if mark and mark.phase in (Phase.ARRIVING, Phase.LEFT):
        way = "from" if mark.phase is Phase.ARRIVING else "to"
        raise UserError(
            f"{home} may hold only part of cluster {cluster.name}",
            cause=f"its move {way} {mark.other} is unfinished",
            state=UNCHANGED,
            fix=way_out(cluster.name, mark),
            reason="UnfinishedMove",
        )


def require_revisions(cluster: Key, bodies: Bodies) -> None:
    """For one that leaves upstream's controllers. To ours, a machine with none is outdated."""
    for key, body in sorted(bodies.items()):
        is_rolled = any(each.kind in _ROLLERS for each in owners(body))
        is_judged = key.kind == "Machine" and is_rolled and is_member(body, cluster)
        if is_judged and not dig(body, "metadata", "annotations", REVISION):
            raise UserError(
                f"moving cluster {cluster.name} would replace its machines",
                cause=f"upstream Cluster API made {key}, and azkube would run it from then on",
                state=UNCHANGED,
                fix="take it over instead, which keeps them: `clusterctl move --to-directory DIR`, "
                "pause the Cluster, and `apply -f DIR --adopt` at the destination",
                reason="UpstreamsMachines",
            )


def _require_known_kinds(cluster: Key, parts: AbstractSet[Key], source: Bodies) -> None:
    """What azkube cannot read would stay behind, and be collected with its owner."""
    for key in sorted(parts):
        for named in named_by(source[key]):
            group = named.reference.get("apiGroup") if isinstance(named.reference, dict) else None
            if find_kind(f"{named.kind}.{group or ''}") is None:
                raise UserError(
                    f"cluster {cluster.name} has parts that azkube cannot move",
                    cause=f"{key} names {named.kind}/{named.name}, which is another provider's",
                    state=UNCHANGED,
                    fix="use `clusterctl move` for this cluster, and give azkube the others' names",
                    reason="OtherProvider",
                )


def require_room(cluster: Key, objects: Bodies, there: Bodies, destination: str) -> None:
    other, mark = there.get(cluster), mark_of(there.get(cluster))
    if other is not None and cluster_id(other) != cluster_id(objects[cluster]):
        raise UserError(
            f"{destination} has another cluster named {cluster.name}",
            cause=f"it is in namespace {cluster.namespace} too, and its cluster id differs",
            state=UNCHANGED,
            fix="move or delete that one first, or choose another destination",
            reason="NameTaken",
        )
    if other is not None and not (mark and mark.phase is Phase.ARRIVING):
        raise UserError(
            f"{destination} has cluster {cluster.name} already",
            cause="either the two ends are one, or the cluster has two homes",
            state=UNCHANGED,
            fix="if one copy is outdated, forget it in its own home with "
            f"`delete {cluster.name} --orphan`",
            reason="AlreadyThere",
        )
    own = Luggage(there).only_of(cluster) if other else set()
    differing = [
        key
        for key in sorted(objects.keys() & there.keys())
        if not (key in own and is_member(there[key], cluster))
        and not says_the_same(objects[key], there[key])
    ]
    if differing:
        names = ", ".join(f"{key} in namespace {key.namespace}" for key in differing)
        raise UserError(
            f"cluster {cluster.name} needs objects that are different in {destination}",
            cause=f"both ends have {names}",
            state=UNCHANGED,
            fix="make them the same at both ends, or give the cluster's own another name",
            reason="ObjectDiffers",
        )


def sign_in_warnings(plan: MovePlan, source: Bodies, there: Bodies) -> list[str]:
    """For a move to Kubernetes, where nobody's own credential stands in as it did on a laptop."""
    found = []
    for each in plan.clusters:
        needs, bodies = set(), [source[key] for key in (*each.moved, *each.copied)]
        used = {named for body in bodies for _, named in references(body)}
        for body in bodies:
            type = dig(body, "spec", "type") if Key.of(body) in used else None
            if body["kind"] == "AzureClusterIdentity" and type in _AMBIENT:
                needs.add(f"can use {Key.of(body)}, which is of type {type}")
        secrets = {key for body in bodies for key in aso_credentials(body)}
        if secrets and secrets.isdisjoint(source.keys() | there.keys()):
            needs.add(f"has {max(secrets)} in namespace {each.cluster.namespace}")
        found += [
            f"a manager can sign in for cluster {each.cluster.name} only if it {need}"
            for need in sorted(needs)
        ]
    return found


def _warn_of_absent(
    cluster: Key, parts: AbstractSet[Key], source: Bodies, there: Bodies, plan: MovePlan
) -> None:
    """A cluster that could not sign in at its destination could not even be deleted there."""
    for key in sorted(parts):
        for _, named in references(source[key]):
            is_needed = named.kind == "AzureClusterIdentity" or key.kind == "AzureClusterIdentity"
            if is_needed and named not in source and named not in there:
                plan.warnings.append(
                    f"cluster {cluster.name} cannot sign in until the destination has {named} in "
                    f"namespace {named.namespace}, which is not to be seen in {plan.source}"
                )


def surprises(arriving: Bodies, source: Bodies, there: Bodies) -> list[str]:
    """An add-on's selector knows nothing of where a cluster came from."""
    before, found = parts_of_clusters(source) | parts_of_clusters(there), []
    for cluster, parts in parts_of_clusters({**there, **arriving}).items():
        known = before[cluster] | (arriving.keys() if cluster in arriving else set())
        found += [
            f"at the destination {key} selects cluster {cluster.name}, and will be installed on it"
            for key in sorted(parts - known)
            if key.kind in _ADDONS
        ]
    for key, body in arriving.items():
        found += [
            f"{key} loses its owner {owner}, which does not move"
            for owner in owners(body)
            if owner not in arriving and owner not in there and owner.kind != "Cluster"
        ]
    return found
