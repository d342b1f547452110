"""The fields of an AzureManagedMachinePool that azkube will not act on. Pure."""

from collections.abc import Iterator, Sequence

from azkube.api.azure.aso_patches import POOL_PATCHES
from azkube.api.azure.managed_pool import AzureManagedMachinePool
from azkube.api.machine_pool import MachinePool
from azkube.api.refusal import Refusal
from azkube.provider.aks.patches import patch_refusals


def pool_refusals(obj: AzureManagedMachinePool) -> Iterator[Refusal]:
    return patch_refusals(POOL_PATCHES, obj.spec.aso_managed_clusters_agent_pool_patches)


def require_same_zones(machine_pool: MachinePool, zones: Sequence[object], holder: str) -> None:
    """AKS is sent the `availabilityZones` of `holder`, which `failureDomains` may only repeat."""
    domains = machine_pool.spec.failure_domains
    if domains and set(domains) != set(map(str, zones)):
        cause = f"an AKS pool's zones are the availabilityZones of {holder}, and those differ"
        fix = "remove it, and list the zones there"
        raise Refusal("spec.failureDomains", cause, fix).error(machine_pool)
