"""`upgrade`: give a cluster's control plane and all its workers a later Kubernetes version.

All versions are stored at once. The workers' controllers hold back until the control plane is done.
The default add-ons follow the machines, because none may be newer than the API server.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from azkube.api.azure.cluster import AzureCluster
from azkube.api.control_plane import KubeadmControlPlane
from azkube.api.errors import UserError, as_one
from azkube.api.machine import Machine
from azkube.api.paths import dig
from azkube.api.versions import Version
from azkube.core.addon_versions import chart_repository
from azkube.operations import aks_upgrade
from azkube.operations.addon_upgrade import Moves, moved_addons
from azkube.operations.apply import Applied
from azkube.operations.audience import Audience
from azkube.operations.groups import PLANE, groups_of, has_controller, version_path
from azkube.operations.references import Bodies, references
from azkube.operations.revision import revise, take_cluster, with_field
from azkube.operations.session import Session, open_session
from azkube.operations.state import is_paused
from azkube.operations.target import Target
from azkube.operations.topologies import follows_version, with_topology
from azkube.operations.versions import Ladder
from azkube.operations.wishes import Wishes
from azkube.provider.images import offered_versions, windows_releases
from azkube.runtime.cache import ClusterKey
from azkube.runtime.objects import key_of
from azkube.store.protocol import Json, Key

_IMAGE_PATHS = {
    "AzureMachineTemplate": "spec.template.spec.image",
    "AzureMachinePool": "spec.template.image",
}


@dataclass(frozen=True)
class Offer:
    cluster: Key
    version: Version
    is_unfinished: bool
    available: list[Version]


@dataclass(frozen=True)
class Upgraded:
    before: Version
    version: Version
    places: list[str]
    """Where a manifest holds the version."""
    behind: list[str]
    """The machines that still run another version, such as those of an `OnDelete` deployment."""
    applied: Applied


async def offer(target: Target, audience: Audience, name: str, namespace: str | None) -> Offer:
    async with open_session(target, audience, only_reads=True) as session:
        cluster = await take_cluster(session, name, namespace, "upgrade")
        if _managed_plane(session, cluster):
            aks = await aks_upgrade.ladder(session, cluster)
            available = [Version.parse(each) for each in aks.offered]
            return Offer(cluster, Version.parse(aks.running), aks.is_unfinished, available)
        groups = groups_of(cluster, session.bodies.values())
        ladder = await _ladder(session, cluster, groups)
        for error in _fixed_images(groups, session.bodies):
            audience.note(f"{error.what}: {error.cause}")
    return Offer(cluster, ladder.asked, ladder.is_unfinished, ladder.offered())


async def upgrade(
    target: Target,
    audience: Audience,
    name: str,
    namespace: str | None,
    *,
    to: str,
    wishes: Wishes,
    timeout: float | None,
) -> Upgraded:
    async with open_session(target, audience) as session:
        cluster = await take_cluster(session, name, namespace, "upgrade")
        groups = groups_of(cluster, session.bodies.values())
        if plane := _managed_plane(session, cluster):
            aks = await aks_upgrade.ladder(session, cluster)
            version = Version.parse(aks.resolve(to))
            edited = {plane: with_field(session.bodies[plane], "spec.version", str(version))}
            for key in (key for key in groups if key.kind == "MachinePool"):
                edited[key] = with_field(groups[key], version_path(key), str(version))
            applied = await revise(session, edited, wishes, timeout, "upgrade")
            deferred = [
                str(key)
                for key in edited
                if key != plane
                and dig(session.bodies[key], *version_path(key).split(".")) != str(version)
            ]
            places = _places(session, cluster, edited)
            return Upgraded(Version.parse(aks.oldest), version, places, deferred, applied)
        if fixed := list(_fixed_images(groups, session.bodies)):
            raise as_one(fixed)
        ladder = await _ladder(session, cluster, groups)
        version = ladder.resolve(to)
        for key in sorted(_left_behind(session, cluster)):
            audience.note(f"{key} keeps its version: nothing replaces its machines but you")
        edited = {
            key: with_field(body, version_path(key), str(version))
            for key, body in groups.items()
            if key.kind != "MachineSet"
        }
        _refuse_paused_rollouts(edited)
        moves = _addon_moves(session, cluster, version)
        applied = await revise(
            session, edited | moves.early, wishes, timeout, "upgrade", moves.late
        )
        if moved := ", ".join(map(str, moves.early | moves.late)):
            audience.note(
                f"if your manifest holds {moved}, make the same change there; "
                "`azkube get hcp -o yaml` prints the new versions"
            )
        machines = session.objects.list(Machine, cluster.namespace, cluster.name)
        behind = [each.name for each in machines if _runs(each) not in (None, version)]
        places = _places(session, cluster, edited)
    return Upgraded(min(ladder.running), version, places, behind, applied)


def _places(session: Session, cluster: Key, edited: Bodies) -> list[str]:
    if with_topology([cluster], session.bodies):
        return [f"spec.topology of {cluster}"]
    return list(map(str, edited))


def _addon_moves(session: Session, cluster: Key, version: Version) -> Moves:
    moves = Moves(notes=["the add-ons stay; run this again once the cluster is not paused"])
    if not is_paused(session.bodies[cluster]):
        repository = chart_repository(session.target.variables)
        moves = moved_addons(cluster, session.bodies, version, repository)
    for text in moves.notes:
        session.audience.note(text)
    return moves


def _managed_plane(session: Session, cluster: Key) -> Key | None:
    named = dig(session.bodies[cluster], "spec", "controlPlaneRef") or {}
    if named.get("kind") not in ("AzureManagedControlPlane", "AzureASOManagedControlPlane"):
        return None
    return Key(named["kind"], cluster.namespace, named["name"])


def _runs(machine: Machine) -> Version | None:
    return Version.parse(machine.spec.version) if machine.spec.version else None


async def _ladder(session: Session, cluster: Key, groups: Bodies) -> Ladder:
    objects, namespace = session.objects, cluster.namespace
    plane = next(
        (KubeadmControlPlane.from_json(groups[k]) for k in groups if k.kind == PLANE), None
    )
    network = dig(session.bodies[cluster], "spec", "infrastructureRef", "name")
    azure_cluster = objects.peek(AzureCluster, namespace, network)
    if plane is None or azure_cluster is None:
        raise UserError(
            f"cannot upgrade cluster {cluster.name}",
            cause=f"it has no {PLANE} on an AzureCluster",
            fix="change the versions in its manifest, and apply that",
        )
    await session.connect()
    location = azure_cluster.spec.location
    azure = session.access.for_cluster(azure_cluster, objects)
    listed = await offered_versions(
        azure, location, windows_releases(objects, namespace, cluster.name)
    )
    machines, alone = objects.list(Machine, namespace, cluster.name), _left_behind(session, cluster)
    others = [m for m in machines if key_of(m) in alone or _owners(m) & alone]
    replaced = [m for m in machines if m.name not in {other.name for other in others}]
    return Ladder(plane, replaced, others, sorted(map(Version.parse, listed)), location)


def _owners(machine: Machine) -> set[Key]:
    return {Key(ref.kind, machine.namespace, ref.name) for ref in machine.metadata.owner_references}


def _fixed_images(groups: Bodies, bodies: Bodies) -> Iterator[UserError]:
    named = {key for body in groups.values() for _, key in references(body)}
    for key in sorted(named & bodies.keys()):
        path = _IMAGE_PATHS.get(key.kind)
        if path and dig(bodies[key], *path.split(".")) and not follows_version(key, path, bodies):
            yield UserError(
                f"cannot upgrade the machines of {key}",
                cause="it names a fixed image, whose Kubernetes would not follow the version",
                field=f"{key} {path}",
                state="nothing was changed",
                fix="change the image and the version together in the manifest, and apply that",
            )


def _left_behind(session: Session, cluster: Key) -> set[Key]:
    return {
        Key.of(body)
        for body in session.objects.members(ClusterKey(*cluster[1:]))
        if body["kind"] in ("Machine", "MachineSet") and not has_controller(body)
    }


def _refuse_paused_rollouts(groups: dict[Key, Json]) -> None:
    for key, body in groups.items():
        if dig(body, "spec", "paused"):
            raise UserError(
                f"cannot upgrade {key}",
                cause="its rollouts are paused, so the upgrade could not finish",
                field=f"{key} spec.paused",
                state="nothing was changed",
                fix="apply its manifest with the pause removed",
            )
