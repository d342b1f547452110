"""What the controllers will make of a MachinePool before its provider acts, on a scratch copy."""

from azkube.api import pools
from azkube.api.base import Object
from azkube.api.cluster import Cluster
from azkube.api.common import Reference
from azkube.api.kinds import model_for
from azkube.api.kubeadm import KubeadmConfig
from azkube.api.kubernetes import Secret
from azkube.api.machine_pool import MachinePool
from azkube.core import contract, fleet, pool_machines
from azkube.runtime.objects import Objects


async def project_pool(
    scratch: Objects, pool: MachinePool, cluster: Cluster, *, is_beneath: bool = False
) -> None:
    """Claim its parts, and mark its bootstrap data with the revision to come.

    With `is_beneath` the data may be upstream's, which gives it no revision.
    """
    spec = pool.spec.template.spec
    await _claim(scratch, spec.infrastructure_ref, pool)
    config = await _claim(scratch, spec.bootstrap.config_ref, pool)
    for machine in fleet.living(pool_machines.of(pool, scratch)):
        await pool_machines.refresh(pool, machine, scratch)
    if not isinstance(config, KubeadmConfig):
        return
    from azkube.core import pool_data

    stored = scratch.get(Secret, config.namespace, config.name)
    secret = stored or pool_data.blank_secret(config, cluster)
    if not is_beneath or pools.REVISION in secret.metadata.annotations:
        pool_data.stamp(secret, config, pool)
    secret.metadata.annotations.pop(pools.TOKEN_EXPIRES, None)  # It will have been renewed.
    await (scratch.save if stored else scratch.create)(secret)

    def name_data(own: MachinePool) -> None:
        own.spec.template.spec.bootstrap.data_secret_name = secret.name

    await scratch.edit(pool, name_data)


async def _claim(scratch: Objects, reference: Reference | None, pool: MachinePool) -> Object | None:
    if reference is None or contract.find(scratch, reference, pool.namespace) is None:
        return None
    part = scratch.get(model_for(reference.kind), pool.namespace, reference.name)
    if part is not None:
        contract.give_owner(part, pool)
        await scratch.save(part)
    return part
