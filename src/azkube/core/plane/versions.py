"""The versions that a running control plane can go to. Pure."""

from collections.abc import Sequence

from azkube.api.cluster import Cluster
from azkube.api.conditions import is_true
from azkube.api.control_plane import KubeadmControlPlane
from azkube.api.errors import UserError
from azkube.api.machine import Machine
from azkube.api.versions import Version
from azkube.core import fleet
from azkube.runtime.objects import Objects


def refused_upgrade(cluster: Cluster, objects: Objects) -> list[UserError]:
    reference = cluster.spec.control_plane_ref
    plane = reference and objects.peek(KubeadmControlPlane, cluster.namespace, reference.name)
    if not plane:
        return []
    refusal = refused_version(plane, fleet.machines_of(plane, cluster.name, objects))
    return [refusal] if refusal else []


def refused_version(plane: KubeadmControlPlane, machines: Sequence[Machine]) -> UserError | None:
    """Judged against its machines and not its last spec, so that a failed upgrade can be undone."""
    known = [(Version.parse(m.spec.version), m) for m in machines if m.spec.version]
    if not known or not plane.status.initialization.control_plane_initialized:
        return None
    joined = [each for each in known if each[1].status.node_ref] or known
    oldest, laggard = min(joined, key=lambda each: each[0])
    serving = [each for each in joined if _serves(each[1])] or [(oldest, laggard)]
    newest, leader = max(serving, key=lambda each: each[0])
    target = Version.parse(plane.spec.version)
    if target < newest:
        return UserError(
            f"{plane.ref} cannot go back from {newest} to {target}: downgrades are refused",
            cause=f"{leader.name} runs {newest}, and an older release may not read what it stored",
            field=f"{plane.ref} spec.version",
            fix=f"set the version to {newest} or later",
            reason="Downgrade",
        )
    if (target.major, target.minor) > (oldest.major, oldest.minor + 1):
        return UserError(
            f"{plane.ref} cannot go from {oldest} to {target}: that skips a minor version",
            cause=f"{laggard.name} runs {oldest}, and Kubernetes moves one minor version at a time",
            field=f"{plane.ref} spec.version",
            fix=f"finish an upgrade to v{oldest.major}.{oldest.minor + 1} first",
            reason="SkippedMinor",
        )
    return None


def _serves(machine: Machine) -> bool:
    from azkube.core.plane.seats import MEMBER_HEALTHY

    return is_true(machine, "APIServerPodHealthy") or is_true(machine, MEMBER_HEALTHY)
