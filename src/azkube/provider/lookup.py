"""Finding a cluster's Azure objects among the stored ones, by the references between them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from azkube.api import labels
from azkube.api.azure.cluster import AzureCluster
from azkube.api.base import Object
from azkube.api.cluster import Cluster
from azkube.api.common import Reference
from azkube.api.control_plane import KubeadmControlPlane
from azkube.api.errors import UserError
from azkube.api.machine import Machine
from azkube.api.machine_deployment import MachineDeployment, MachineSet
from azkube.api.machine_pool import MachinePool
from azkube.arm.session import Azure
from azkube.provider.access import AzureAccess
from azkube.provider.desired.scope import Scope
from azkube.provider.unsupported import refused_fields
from azkube.runtime.objects import Objects

if TYPE_CHECKING:
    from azkube.api.azure.machine import AzureMachine
    from azkube.api.azure.machine_pool import AzureMachinePool
    from azkube.provider.desired.blueprint import Blueprint, Drafted


def azure_cluster_of(cluster: Cluster, objects: Objects) -> AzureCluster | None:
    name = _name(cluster.spec.infrastructure_ref, AzureCluster)
    return objects.peek(AzureCluster, cluster.namespace, name) if name else None


def is_aso(cluster: Cluster) -> bool:
    named = cluster.spec.infrastructure_ref
    return named is not None and named.kind == "AzureASOManagedCluster"


def connect(
    cluster: Cluster, azure_cluster: AzureCluster, objects: Objects, access: AzureAccess
) -> tuple[Scope, Azure]:
    azure = access.for_cluster(azure_cluster, objects)
    return Scope(cluster, azure_cluster, azure.subscription), azure


def orphaned(obj: Object) -> UserError:
    return UserError(
        f"cannot delete what {obj.ref} made in Azure",
        cause="its Cluster or AzureCluster, which say where that is, are gone",
        fix=f"apply them again, or remove the annotation {labels.LEDGER} to leave it all in Azure",
    )


def machines_of(cluster: Cluster, objects: Objects) -> "Iterator[tuple[Machine, AzureMachine]]":
    from azkube.api.azure.machine import AzureMachine

    for machine in objects.list(Machine, cluster.namespace, cluster.name):
        name = _name(machine.spec.infrastructure_ref, AzureMachine)
        if name and (azure_machine := objects.peek(AzureMachine, cluster.namespace, name)):
            yield machine, azure_machine


def pools_of(
    cluster: Cluster, objects: Objects
) -> "Iterator[tuple[MachinePool, AzureMachinePool]]":
    from azkube.api.azure.machine_pool import AzureMachinePool

    for pool in objects.list(MachinePool, cluster.namespace, cluster.name):
        name = _name(pool.spec.template.spec.infrastructure_ref, AzureMachinePool)
        if name and (azure_pool := objects.peek(AzureMachinePool, cluster.namespace, name)):
            yield pool, azure_pool


def identity_users(cluster: Cluster, objects: Objects) -> "list[Blueprint]":
    """The cluster's machines, templates and pools, as far as they name user-assigned identities."""
    from azkube.api.azure.machine import AzureMachineTemplate
    from azkube.provider.desired.blueprint import Blueprint

    found: list[tuple[Drafted, bool]] = []
    for reference, control_plane in _template_references(cluster, objects):
        name = _name(reference, AzureMachineTemplate)
        if name and (template := objects.peek(AzureMachineTemplate, cluster.namespace, name)):
            found.append((template, control_plane))
    for machine, azure_machine in machines_of(cluster, objects):
        found.append((azure_machine, labels.CONTROL_PLANE in machine.metadata.labels))
    # Every edit of any pool brings us here, so only one of those that name the same is read.
    by_identities = {
        tuple(each.provider_id for each in azure_pool.spec.user_assigned_identities): azure_pool
        for _, azure_pool in pools_of(cluster, objects)
    }
    found += [(azure_pool, False) for azure_pool in by_identities.values()]
    blueprints = [(obj, Blueprint.of(obj, control_plane=plane)) for obj, plane in found]
    # What is refused is told by its own controller.
    return [
        blueprint
        for obj, blueprint in blueprints
        if blueprint.spec.user_assigned_identities and not refused_fields(obj)
    ]


def _template_references(cluster: Cluster, objects: Objects) -> Iterator[tuple[Reference, bool]]:
    name = _name(cluster.spec.control_plane_ref, KubeadmControlPlane)
    if name and (plane := objects.peek(KubeadmControlPlane, cluster.namespace, name)):
        yield plane.spec.machine_template.spec.infrastructure_ref, True
    for deployment in objects.list(MachineDeployment, cluster.namespace, cluster.name):
        yield deployment.spec.template.spec.infrastructure_ref, False
    for machines in objects.list(MachineSet, cluster.namespace, cluster.name):
        yield machines.spec.template.spec.infrastructure_ref, False


def _name(reference: Reference | None, kind: type[Object]) -> str | None:
    return reference.name if reference and reference.kind == kind.KIND else None
