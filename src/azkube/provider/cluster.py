"""AzureCluster: the resource group, network, load balancers and identities."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from azkube.api import labels
from azkube.api.azure.cluster import AzureCluster
from azkube.api.azure.machine import AzureMachine
from azkube.api.azure.machine_pool import AzureMachinePool
from azkube.api.errors import UserError
from azkube.api.labels import SSH_KEY
from azkube.api.refusal import raise_any
from azkube.arm import kinds
from azkube.arm.errors import AzureError
from azkube.arm.resource import Converged, Kept
from azkube.provider.access import AzureAccess
from azkube.provider.desired.cluster import api_host, cluster_resources, failure_domains
from azkube.provider.desired.network import security_group_id, subnet_path
from azkube.provider.desired.scope import Scope
from azkube.provider.facts import wanted_by_cluster, zones_of
from azkube.provider.failures import explained
from azkube.provider.leftovers import enlist_leftovers
from azkube.provider.lookup import connect, orphaned
from azkube.provider.unsupported import refused_fields
from azkube.provider.work import Recent, Work, stored_ledger
from azkube.runtime.controller import Context, Controller, Done, Outcome, Waiting


@dataclass(frozen=True)
class ClusterController:
    access: AzureAccess
    recent: Recent = field(default_factory=Recent)

    async def reconcile(self, obj: AzureCluster, ctx: Context) -> Outcome:
        cluster = ctx.objects.cluster_of(obj)
        if cluster is None or labels.CLUSTER_ID not in cluster.metadata.annotations:
            return Waiting("WaitingForOwner", "no Cluster refers to this yet")
        if cluster.metadata.deletion_timestamp:
            return Waiting("Deleting", "waiting for the machines to go")
        raise_any(refused_fields(obj), obj)
        scope, azure = connect(cluster, obj, ctx.objects, self.access)
        work = Work(obj, ctx, azure, scope.owner)
        with explained(scope, obj):
            await _require_group(scope, work)
            resources = await wanted_by_cluster(scope, azure, ctx.objects.for_specs())
            if work.ledger.entries.keys() - {each.id for each in resources}:
                # What was dropped may be free to go after any step of a machine or a pool.
                resources = await wanted_by_cluster(scope, azure, ctx.objects)
            # Kept with the ledger, so that another default never sends a deletion elsewhere.
            obj.spec.subscription_id = scope.subscription
            converged = await self.recent.converge(obj, ctx, work, resources)
            obj.status.failure_domains = failure_domains(scope, await zones_of(scope, azure))

        if not obj.takes_machines:
            for warning in _warnings(scope, converged):
                ctx.notify(obj, warning)
        if SSH_KEY not in obj.metadata.annotations:
            obj.metadata.annotations[SSH_KEY] = unusable_ssh_key()
        if scope.is_private:
            obj.metadata.annotations[labels.INTERNAL_ENDPOINT] = "true"
        scope.network.vnet.id = str(scope.vnet)
        for subnet in scope.network.subnets:
            subnet.id = str(scope.subnet(subnet.name))
        endpoint = obj.spec.control_plane_endpoint
        endpoint.host = api_host(scope, converged.bodies)
        if not endpoint.host:
            return Waiting("ExternallyManagedControlPlane", "controlPlaneEndpoint is not set yet")
        endpoint.port = scope.frontend_port
        obj.status.ready = obj.status.initialization.provisioned = True
        return Done()

    async def finalize(self, obj: AzureCluster, ctx: Context) -> Outcome:
        self.recent.forget(obj)
        cluster = ctx.objects.cluster_of(obj)
        users = (AzureMachine, AzureMachinePool)
        if cluster and any(ctx.objects.list(k, cluster.namespace, cluster.name) for k in users):
            return Waiting("Deleting", "waiting for the machines to go")
        if not stored_ledger(obj):
            return Done("nothing was created")
        if cluster is None:
            raise orphaned(obj)
        scope, azure = connect(cluster, obj, ctx.objects, self.access)
        work = Work(obj, ctx, azure, scope.owner)
        with explained(scope, obj):
            volumes = await enlist_leftovers(scope, azure, work.ledger)
            destroyed = await work.destroy(cluster_resources(scope))
            for kept in destroyed.kept:
                await disown(work, kept)
        for kept in (*volumes, *destroyed.kept):
            ctx.notify_kept(obj, kept.id, kept.why)
        return Done()


async def disown(work: Work, kept: Kept) -> None:
    """Without our marks, what stays can be borrowed by the next cluster of this name."""
    entry = work.ledger.entries.get(kept.id)
    if entry is None or entry.implicit or not kinds.takes_tags(kept.id):
        return
    # The cluster is gone either way, and --adopt gets past a tag that is left.
    with suppress(AzureError):
        await work.azure.client.start_tagging(kept.id, "Delete", work.owner.marks)


async def _require_group(scope: Scope, work: Work) -> None:
    """To put the network back would let pools fill it with machines that can join nothing."""
    has_run = scope.cluster.status.initialization.control_plane_initialized
    if (
        has_run
        and scope.group in work.ledger.entries
        and not await work.azure.engine.listed(scope.group)
    ):
        raise UserError(
            f"the resource group {scope.group.name} has been deleted outside azkube",
            state="it is not made again: the cluster's machines and etcd went with it",
            fix="`azkube delete` the cluster, and create it again",
            reason="ResourceGroupDeleted",
        )


def _warnings(scope: Scope, converged: Converged) -> Iterator[str]:
    """Where the network, above all a borrowed one, falls short of what the cluster needs."""
    host = api_host(scope, converged.bodies) or ""
    if scope.is_private and host.replace(".", "").isdigit():
        yield (
            f"an internal load balancer does not send a machine back to itself, so kubeadm "
            f"cannot reach {host} unless your commands redirect it: prefer a name as the endpoint"
        )
    for subnet in scope.network.subnets:
        id, at = scope.subnet(subnet.name), scope.field(subnet_path(scope, subnet))
        live, borrowed = converged.bodies[id]["properties"], id in converged.borrowed
        # Another's route table may lead to a firewall. Ours holds only the routes of pods.
        way_out = live.get("natGateway") or (borrowed and live.get("routeTable"))
        if subnet.role in ("node", "cluster") and not (way_out or scope.network.node_outbound_lb):
            yield (
                f"subnet {subnet.name} has no NAT gateway, so nodes may not reach the internet: "
                f"attach one, or set {scope.field('networkSpec.nodeOutboundLB')}"
            )
        is_shut_in = scope.is_private and not (way_out or scope.network.control_plane_outbound_lb)
        if is_shut_in and subnet in scope.network.subnets_for("control-plane"):
            yield (
                f"subnet {subnet.name} has no NAT gateway, so the control plane may not reach the "
                f"internet: attach one, or set {scope.field('networkSpec.controlPlaneOutboundLB')}"
            )
        if not borrowed:
            if security_group_id(scope, subnet) in converged.borrowed:
                yield f"{subnet.security_group.name} exists, and keeps the rules that it has"
            continue
        if scope.is_external:
            continue
        if subnet.security_group.security_rules or subnet.service_endpoints:
            yield f"subnet {subnet.name} is borrowed, so {at} sets no rule or endpoint"
        is_public_plane = subnet.role in ("control-plane", "cluster") and not scope.is_private
        if is_public_plane and not live.get("networkSecurityGroup"):
            yield f"subnet {subnet.name} has no security group, so Azure lets nobody reach the API"


def unusable_ssh_key() -> str:
    """Azure wants a key on every Linux VM. Nobody keeps the private half of this one."""
    public = rsa.generate_private_key(public_exponent=65537, key_size=2048).public_key()
    openssh = (serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
    return public.public_bytes(*openssh).decode()


def controller(access: AzureAccess) -> Controller[AzureCluster]:
    own = ClusterController(access)
    return Controller(AzureCluster, own.reconcile, own.finalize, labels.AZURE_CLUSTER_FINALIZER)
