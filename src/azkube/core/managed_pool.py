"""A MachinePool whose nodes a managed service boots and repairs: it has no Machines."""

from azkube.api import pools
from azkube.api.machine_pool import MachinePool
from azkube.core import contract
from azkube.core.contract import Provided
from azkube.runtime.controller import Context, Done, Outcome, Waiting


def is_managed(pool: MachinePool) -> bool:
    return pool.spec.template.spec.infrastructure_ref.kind in pools.MANAGED_KINDS


def follow(
    pool: MachinePool, infrastructure: Provided, waiting: Waiting | None, ctx: Context
) -> Outcome:
    """The service's word is taken, so a cluster whose API is out of reach becomes Ready too."""
    wish = pools.wish(pool.spec.replicas, pool.spec.template.spec.version)
    if infrastructure.at("metadata", "annotations", pools.ACTED_ON) not in (None, wish):
        waiting = waiting or Waiting("Updating", f"{infrastructure.key} has yet to see the edit")
    status, count = pool.status, infrastructure.at("status", "replicas") or 0
    status.initialization.bootstrap_data_secret_created = True
    status.replicas = status.ready_replicas = status.available_replicas = count
    status.up_to_date_replicas = 0 if waiting else count
    is_provisioned = status.initialization.infrastructure_provisioned
    status.phase = ("Scaling" if is_provisioned else "Provisioning") if waiting else "Running"
    contract.mirror(ctx, pool, "InfrastructureReady", waiting)
    contract.mirror(ctx, pool, "Available", waiting)
    return waiting or Done(f"{count} nodes")
