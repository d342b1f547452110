"""AzureMachineTemplate: its azure.json, and the size of its nodes for scaling up from zero."""

from dataclasses import dataclass

from azkube.api.azure.machine import AzureMachineTemplate, Platform
from azkube.api.refusal import raise_any
from azkube.provider.access import AzureAccess
from azkube.provider.cloud_config import write_cloud_config
from azkube.provider.desired.sizes import architecture, capacity
from azkube.provider.failures import explained
from azkube.provider.lookup import azure_cluster_of, connect
from azkube.provider.unsupported import refused_fields
from azkube.runtime.controller import Context, Controller, Done, Outcome, Waiting


@dataclass(frozen=True)
class TemplateController:
    access: AzureAccess

    async def reconcile(self, obj: AzureMachineTemplate, ctx: Context) -> Outcome:
        cluster = ctx.objects.cluster_of(obj)
        if cluster is None or cluster.metadata.deletion_timestamp:
            return Done("no running cluster uses this")
        raise_any(refused_fields(obj), obj)
        azure_cluster = azure_cluster_of(cluster, ctx.objects)
        if azure_cluster is None or not azure_cluster.takes_machines:
            return Waiting("WaitingForClusterInfrastructure", "the network is not ready")
        scope, azure = connect(cluster, azure_cluster, ctx.objects, self.access)
        with explained(scope, obj):
            waiting = await write_cloud_config(obj, scope, azure, ctx)
            sku = await azure.catalog.vm_size(scope.location, obj.spec.template.spec.vm_size)
        if sku is not None:
            obj.status.capacity = capacity(sku)
            is_windows = obj.spec.template.spec.os_disk.is_windows
            obj.status.node_info = Platform(
                architecture=architecture(sku),
                operating_system="windows" if is_windows else "linux",
            )
        return waiting or Done()


def controller(access: AzureAccess) -> Controller[AzureMachineTemplate]:
    return Controller(AzureMachineTemplate, TemplateController(access).reconcile)
