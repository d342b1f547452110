"""The Azure controllers. They meet Cluster API's only through the contract on stored objects."""

from azkube.provider import cluster, cluster_identity, machine, template
from azkube.provider.access import AzureAccess
from azkube.provider.aks import control_plane
from azkube.provider.aks import pool as managed_pool
from azkube.provider.aso import controllers as aso
from azkube.provider.pools import controller as pool
from azkube.provider.pools import instance
from azkube.runtime.controller import AnyController
from azkube.workload.client import Workloads


def provider_controllers(access: AzureAccess, workloads: Workloads) -> list[AnyController]:
    return [
        cluster.controller(access),
        machine.controller(access),
        pool.controller(access),
        instance.controller(access),
        managed_pool.controller(access, workloads),
        *aso.controllers(access, workloads),
        template.controller(access),
        cluster_identity.controller(is_shared=access.is_shared),
        *control_plane.controllers(access),
    ]
