"""AzureManagedControlPlane, which is the AKS cluster, and AzureManagedCluster, which relays it."""

from dataclasses import dataclass, field

from azkube.api import labels
from azkube.api.azure.managed_cluster import AzureManagedCluster
from azkube.api.azure.managed_control_plane import AzureManagedControlPlane, OidcIssuer
from azkube.api.labels import SSH_KEY
from azkube.api.refusal import raise_any
from azkube.arm.resource import Json
from azkube.provider.access import AzureAccess
from azkube.provider.aks import versions
from azkube.provider.aks.advice import advised, require_running
from azkube.provider.aks.desired import aks_resources, api_host
from azkube.provider.aks.kubeconfigs import keep_kubeconfigs
from azkube.provider.aks.scope import connect, control_plane_of
from azkube.provider.aks.turns import turn
from azkube.provider.aks.wanted import wanted_by_plane
from azkube.provider.cluster import disown, unusable_ssh_key
from azkube.provider.failures import explained
from azkube.provider.lookup import orphaned
from azkube.provider.unsupported import refused_fields
from azkube.provider.work import Recent, Work, stored_ledger
from azkube.runtime.controller import AnyController, Context, Controller, Done, Outcome, Waiting

_FINALIZER = "azuremanagedcontrolplane.infrastructure.cluster.x-k8s.io"
_PORT = 443
_UPGRADING_CHANNELS = ("patch", "stable", "rapid")


@dataclass(frozen=True)
class PlaneController:
    access: AzureAccess
    recent: Recent = field(default_factory=Recent)

    async def reconcile(self, obj: AzureManagedControlPlane, ctx: Context) -> Outcome:
        cluster = ctx.objects.cluster_of(obj)
        if cluster is None or labels.CLUSTER_ID not in cluster.metadata.annotations:
            return Waiting("WaitingForOwner", "no Cluster refers to this yet")
        if cluster.metadata.deletion_timestamp:
            return Waiting("Deleting", "waiting for the pools to go")
        raise_any(refused_fields(obj), obj)
        if obj.spec.ssh_public_key == "" and SSH_KEY not in obj.metadata.annotations:
            obj.metadata.annotations[SSH_KEY] = unusable_ssh_key()
        scope, azure = connect(cluster, obj, ctx.objects, self.access)
        work = Work(obj, ctx, azure, scope.owner)
        with explained(scope, obj):
            async with turn(scope.cluster_id):
                resources = await wanted_by_plane(scope, azure, ctx.objects)
                # Kept with the ledger, so that another default never sends a deletion elsewhere.
                obj.spec.subscription_id = scope.subscription
                exists = bool(obj.status.initialized)
                async with advised(azure, scope.cluster_id, scope.name, exists=exists):
                    converged = await self.recent.converge(obj, ctx, work, resources)
            live = converged.bodies[scope.cluster_id]
            require_running(scope.cluster_id, live)
            renew_in = await keep_kubeconfigs(ctx, cluster, obj, azure, scope.cluster_id, live)
        _observe(obj, live)
        return Done(retry_after=renew_in)

    async def finalize(self, obj: AzureManagedControlPlane, ctx: Context) -> Outcome:
        self.recent.forget(obj)
        if not stored_ledger(obj):
            return Done("nothing was created")
        cluster = ctx.objects.cluster_of(obj)
        if cluster is None:
            raise orphaned(obj)
        scope, azure = connect(cluster, obj, ctx.objects, self.access)
        work = Work(obj, ctx, azure, scope.owner_by_tags)
        with explained(scope, obj):
            async with turn(scope.cluster_id):
                destroyed = await work.destroy(aks_resources(scope, None))
            for kept in destroyed.kept:
                await disown(work, kept)
        for kept in destroyed.kept:
            ctx.notify_kept(obj, kept.id, kept.why)
        return Done()


def _observe(obj: AzureManagedControlPlane, live: Json) -> None:
    properties, status, endpoint = live["properties"], obj.status, obj.spec.control_plane_endpoint
    endpoint.host, endpoint.port = api_host(live), _PORT
    status.version = f"v{versions.running(properties)}"
    channel = (properties.get("autoUpgradeProfile") or {}).get("upgradeChannel")
    status.auto_upgrade_version = status.version if channel in _UPGRADING_CHANNELS else None
    issuer = (properties.get("oidcIssuerProfile") or {}).get("issuerURL")
    status.oidc_issuer_profile = OidcIssuer(issuer_url=issuer) if issuer else None
    status.external_managed_control_plane = True
    status.ready = status.initialized = status.initialization.control_plane_initialized = True


async def _relay(obj: AzureManagedCluster, ctx: Context) -> Outcome:
    cluster = ctx.objects.cluster_of(obj)
    plane = control_plane_of(cluster, ctx.objects) if cluster else None
    if plane is None or not plane.status.initialized:
        return Waiting("WaitingForControlPlane", "waiting for the AKS cluster")
    obj.spec.control_plane_endpoint = plane.spec.control_plane_endpoint.model_copy()
    obj.status.ready = obj.status.initialization.provisioned = True
    return Done()


def controllers(access: AzureAccess) -> list[AnyController]:
    own = PlaneController(access)
    return [
        Controller(AzureManagedControlPlane, own.reconcile, own.finalize, _FINALIZER),
        Controller(AzureManagedCluster, _relay),
    ]
