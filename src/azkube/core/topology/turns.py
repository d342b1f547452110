"""A topology's deployments take a new version in their list's order, a few at a time."""

from azkube.api import labels
from azkube.api.base import Object
from azkube.api.cluster import Cluster
from azkube.api.machine_deployment import MachineDeployment
from azkube.core import revisions
from azkube.runtime.controller import Waiting
from azkube.runtime.objects import Objects


def awaited_turn(workers: Object, cluster: Cluster, objects: Objects) -> Waiting | None:
    topology, own = cluster.spec.topology, workers.metadata.labels.get(labels.TOPOLOGY_DEPLOYMENT)
    order = [each.name for each in topology.workers.machine_deployments] if topology else []
    if own not in order[1:] or not isinstance(workers, MachineDeployment):
        return None
    if not _is_upgrading(workers, objects):
        return None
    ahead = [
        each
        for each in objects.list(MachineDeployment, cluster.namespace, cluster.name)
        if each.metadata.labels.get(labels.TOPOLOGY_DEPLOYMENT) in order[: order.index(own)]
        and revisions.rolls(each)
        and _is_upgrading(each, objects)
    ]
    at_once = cluster.metadata.annotations.get(labels.UPGRADE_CONCURRENCY, "")
    if len(ahead) < (max(int(at_once[:9]), 1) if at_once.isdecimal() else 1):
        return None
    return Waiting("WaitingForTurn", f"waiting for {ahead[0].ref} to be upgraded")


def _is_upgrading(deployment: MachineDeployment, objects: Objects) -> bool:
    version = deployment.spec.template.spec.version
    return any(each.spec.version != version for each in revisions.machines_of(deployment, objects))
