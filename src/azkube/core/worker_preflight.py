"""What must hold before a new worker is made, and so before an old one is given up for it."""

from azkube.api import labels
from azkube.api.cluster import Cluster
from azkube.api.errors import UserError
from azkube.api.machine_deployment import MachineDeployment, MachineSet
from azkube.api.versions import Version
from azkube.core import contract
from azkube.core.plane.gate import awaited_upgrade
from azkube.core.startup import awaited_network_edit
from azkube.core.topology.turns import awaited_turn
from azkube.runtime.controller import Context, Waiting

_MOST_MINORS_BEHIND = 3


def obstacle(
    workers: MachineDeployment | MachineSet, cluster: Cluster, ctx: Context
) -> Waiting | UserError | None:
    """`workers` is the object of the manifest. An error is what no waiting will mend."""
    if waiting := awaited_network_edit(cluster, ctx):
        return waiting
    listed = workers.metadata.annotations.get(labels.SKIP_PREFLIGHT, "")
    skipped = {name.strip() for name in listed.split(",")}
    plane = contract.find(ctx.objects, cluster.spec.control_plane_ref, cluster.namespace)
    if plane is None or "All" in skipped or not (target := plane.at("spec", "version")):
        return None
    own = workers.spec.template.spec.version
    if own and "KubernetesVersionSkew" not in skipped and (skew := _skew(own, target)):
        return UserError(
            f"{workers.ref} can have no new machines",
            cause=f"{own} is {skew} the control plane's {target}",
            field=f"{workers.ref} spec.template.spec.version",
            state="its running machines are untouched",
            fix=f"set it to {target}, or change the control plane's version first",
            reason="VersionSkew",
        )
    if "ControlPlaneIsStable" in skipped:
        return None
    waiting = awaited_upgrade(cluster, target, ctx.objects)
    return waiting or awaited_turn(workers, cluster, ctx.objects)


def _skew(own: str, plane: str) -> str:
    ours, theirs = Version.parse(own), Version.parse(plane)
    if (ours.major, ours.minor) > (theirs.major, theirs.minor):
        return "a newer minor version than"
    if (ours.major, ours.minor + _MOST_MINORS_BEHIND) < (theirs.major, theirs.minor):
        return f"more than {_MOST_MINORS_BEHIND} minor versions behind"
    return ""
