"""What can be told of a Cluster's topology with or without its class."""

import re
from collections.abc import Iterator

from azkube.api import labels
from azkube.api.errors import UserError
from azkube.api.labels import UPGRADE_CONCURRENCY
from azkube.api.versions import Version
from azkube.check.classes import class_of, is_patched
from azkube.check.rule import At, Fault, rule
from azkube.check.topologies import TopologyView, topologies
from azkube.check.world import World

_AUTOSCALER = {labels.AUTOSCALER_MIN_SIZE, labels.AUTOSCALER_MAX_SIZE}
_ETCD = "spec.template.spec.kubeadmConfigSpec.clusterConfiguration.etcd.external"


@rule("invalid-topology-version", on=topologies)
def invalid_topology_version(view: TopologyView, world: World) -> Iterator[Fault]:
    """A topology's Kubernetes version is not a semantic version.

    Every machine of the cluster takes it, and Cluster API needs all three numbers.
    """
    try:
        Version.parse(view.spec.version)
    except UserError:
        cause = f"{view.spec.version!r} is not a Kubernetes version"
        yield Fault(view.at / "version", cause, "give all three numbers, as in v1.34.3")


@rule("invalid-upgrade-concurrency", on=topologies)
def invalid_upgrade_concurrency(view: TopologyView, world: World) -> Iterator[Fault]:
    """The annotation that says how many worker groups upgrade at once is not a number from 1 up.

    Cluster API rejects the Cluster.
    """
    value = view.cluster.metadata.annotations.get(UPGRADE_CONCURRENCY)
    if value is not None and not re.fullmatch(r"\+?0*[1-9][0-9]{0,17}", value):
        at = (At(view.cluster) / "metadata.annotations").key(UPGRADE_CONCURRENCY)
        yield Fault(at, f"{value!r} is not a whole number of at least 1", 'set it to "1" or more')


@rule("invalid-topology-replicas", on=topologies)
def invalid_topology_replicas(view: TopologyView, world: World) -> Iterator[Fault]:
    """A topology asks for a negative number of machines, or a control plane that etcd can't have.

    Cluster API takes the Cluster, then fails to create the objects that it describes. A kubeadm
    control plane needs at least one machine, and an odd number unless etcd is external. Where the
    class is not in the input, that part is a warning.
    """
    for at, entry in view.entries():
        if entry.replicas is not None and entry.replicas < 0:
            yield Fault(at / "replicas", f"{entry.replicas} is negative", "give how many machines")
    count = view.spec.control_plane.replicas
    owner = class_of(view.cluster, world)
    if count is None or count < 0 or count % 2:
        return
    if owner is None and world.is_unreadable("ClusterClass", view.spec.class_ref.name):
        return
    known = count == 0 and owner is not None
    if owner:
        reference = owner.spec.control_plane.template_ref
        if reference.kind != "KubeadmControlPlaneTemplate":
            return
        template = world.find(reference.kind, owner.namespace, reference.name)
        if template and count:
            if _has_external_etcd(template.to_json()) or is_patched(template, _ETCD, world):
                return
            known = True
    cause = f"{count} is even, and etcd on these machines needs an odd number of members"
    yield Fault(
        view.at / "controlPlane.replicas",
        cause if count else "a kubeadm control plane cannot have 0 machines",
        f"set it to {count + 1}",
        None if known else "warning",
    )


def _has_external_etcd(template: object) -> bool:
    for step in _ETCD.split("."):
        template = template.get(step) if isinstance(template, dict) else None
    return template is not None


@rule("topology-replicas-with-autoscaler", on=topologies)
def topology_replicas_with_autoscaler(view: TopologyView, world: World) -> Iterator[Fault]:
    """A topology sets the replicas of a MachineDeployment that has the autoscaler's annotations.

    The two would undo each other's work, so Cluster API rejects it, whether the annotations are
    in the topology or in its class.
    """
    owner = class_of(view.cluster, world)
    scaled = {
        each.class_
        for each in (owner.spec.workers.machine_deployments if owner else ())
        if _AUTOSCALER & each.metadata.annotations.keys()
    }
    for index, entry in enumerate(view.spec.workers.machine_deployments):
        own = _AUTOSCALER & entry.metadata.annotations.keys()
        if entry.replicas is not None and (own or entry.class_ in scaled):
            holder = "it" if own else f"its class {entry.class_!r}"
            yield Fault(
                view.at / "workers.machineDeployments" / index / "replicas",
                f"{entry.name!r} has a fixed size, and {holder} has the autoscaler's annotations",
                "remove replicas, or the annotations",
            )
