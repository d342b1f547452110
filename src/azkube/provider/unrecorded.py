"""A machine that CAPZ made, and that has to go before any ledger has come to hold it."""

from azkube.api import labels
from azkube.api.azure.machine import AzureMachine
from azkube.api.cluster import Cluster
from azkube.arm.resource import Resource
from azkube.arm.session import Azure
from azkube.provider.desired.machine import machine_resources
from azkube.provider.desired.machine_scope import MachineScope
from azkube.provider.facts import SshPorts, machine_facts


def is_unrecorded(obj: AzureMachine, cluster: Cluster) -> bool:
    """It has run, and azkube has never seen it whole."""
    is_adopted = cluster.metadata.annotations.get(labels.ADOPT) == "true"
    return is_adopted and bool(obj.spec.provider_id) and not obj.status.initialization.provisioned


async def unrecorded(scope: MachineScope, azure: Azure) -> list[Resource]:
    """What it has by CAPZ's names. Only those with the cluster's tag are deleted."""
    if not is_unrecorded(scope.azure_machine, scope.cluster.cluster):
        return []
    return machine_resources(scope, await machine_facts(scope, azure, "", SshPorts()))
