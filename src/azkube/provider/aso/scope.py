"""The holders of one cluster's embedded objects, and what they share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from azkube.api.azure.aso import (
    AzureASOManagedCluster,
    AzureASOManagedControlPlane,
    AzureASOManagedMachinePool,
)
from azkube.api.azure.cluster import AzureCluster
from azkube.api.cluster import Cluster
from azkube.api.errors import UserError
from azkube.api.kubernetes import Secret
from azkube.api.machine_pool import MachinePool
from azkube.api.refusal import raise_any
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Owner
from azkube.arm.session import Azure
from azkube.provider import failures
from azkube.provider.access import AzureAccess
from azkube.provider.aso import credentials
from azkube.provider.aso.embedded import CLUSTER, POOL, Embedded, Holder, embedded, refused_fields
from azkube.provider.aso.translation import Translator
from azkube.provider.desired.scope import Scope
from azkube.runtime.objects import Objects


@dataclass(frozen=True)
class Parts:
    infrastructure: AzureASOManagedCluster | None
    plane: AzureASOManagedControlPlane | None
    pools: list[tuple[MachinePool, AzureASOManagedMachinePool]]

    @classmethod
    def of(cls, cluster: Cluster, objects: Objects) -> "Parts":
        namespace, infrastructure, plane, pools = cluster.namespace, None, None, []
        if (named := cluster.spec.infrastructure_ref) and named.kind == AzureASOManagedCluster.KIND:
            infrastructure = objects.peek(AzureASOManagedCluster, namespace, named.name)
        named = cluster.spec.control_plane_ref
        if named and named.kind == AzureASOManagedControlPlane.KIND:
            plane = objects.peek(AzureASOManagedControlPlane, namespace, named.name)
        for pool in objects.list(MachinePool, namespace, cluster.name):
            named = pool.spec.template.spec.infrastructure_ref
            if named.kind == AzureASOManagedMachinePool.KIND and (
                holder := objects.peek(AzureASOManagedMachinePool, namespace, named.name)
            ):
                pools.append((pool, holder))
        return cls(infrastructure, plane, sorted(pools, key=lambda pair: pair[1].name))

    @property
    def holders(self) -> list[Holder]:
        """In the order in which they are made."""
        found: list[Holder | None] = [self.infrastructure, self.plane]
        return [*filter(None, found), *(holder for _, holder in self.pools)]


class _Place(AzureCluster):
    """Stands for the cluster where the rest of the provider words an error."""

    KIND = Cluster.KIND


@dataclass(frozen=True)
class AsoScope(Scope):
    parts: Parts
    translator: Translator
    secret: str

    @property
    def managed_cluster(self) -> Embedded:
        if self.parts.plane is None:
            raise UserError(
                f"{self.cluster.ref} has no {AzureASOManagedControlPlane.KIND}",
                field=f"{self.cluster.ref} spec.controlPlaneRef",
                fix="name one, which embeds the ManagedCluster",
            )
        return embedded(self.parts.plane, CLUSTER)[0]

    @property
    def cluster_id(self) -> ResourceId:
        return self.translator.id_of(self.managed_cluster)

    @property
    def pool_names(self) -> set[str]:
        return {each.azure_name for _, pool in self.parts.pools for each in embedded(pool, POOL)}

    def pool_id(self, name: str) -> ResourceId:
        return self.cluster_id.child("agentPools", name)

    @property
    def claimant(self) -> Owner:
        """As `owner`, but `--adopt` takes over a cluster that has no tags. Never for deletions."""
        return replace(self.owner, claims=frozenset({self.cluster_id}))

    @property
    def group(self) -> ResourceId:
        name = self.cluster_id.group if self.parts.plane else None
        return self.group_named(name or self.name)

    @contextmanager
    def explained(self, subject: Holder) -> Iterator[None]:
        try:
            with failures.explained(self, subject):
                yield
        except UserError as error:
            # There an AzureCluster has its identity and its subscription.
            if error.field.startswith(("AzureClusterIdentity/", self.field(""))):
                error.field = f"Secret/{self.secret} data"
            raise


def connect(cluster: Cluster, objects: Objects, access: AzureAccess) -> tuple[AsoScope, Azure]:
    parts = Parts.of(cluster, objects)
    for holder in parts.holders:
        raise_any(refused_fields(holder), holder)
    known = [each for holder in parts.holders for each in embedded(holder)]
    name = credentials.secret_name(parts.holders)
    azure = credentials.sign_in(cluster.namespace, parts.holders, objects, access)

    def text(secret_name: str, key: str) -> str | None:
        secret = objects.peek(Secret, cluster.namespace, secret_name)
        return secret.text(key) if secret else None

    metadata = {"name": cluster.name, "namespace": cluster.namespace}
    place = _Place.model_validate({"metadata": metadata, "spec": {"location": ""}})
    translator = Translator(azure.subscription, known, text)
    return AsoScope(cluster, place, azure.subscription, parts, translator, name), azure
