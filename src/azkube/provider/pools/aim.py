"""What a pool is to become: its scale set, and the bootstrap data that new instances get."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Self

from azkube.api import pools
from azkube.api.kubernetes import Secret
from azkube.api.labels import SSH_KEY
from azkube.api.machine_pool import MachinePool
from azkube.arm import bodies
from azkube.arm.resource import Json, Resource
from azkube.arm.session import Azure
from azkube.provider.desired.machine_scope import MachineFacts
from azkube.provider.desired.scale_set import REVISION_TAG, PoolScope, scale_set
from azkube.provider.desired.sizes import architecture
from azkube.provider.facts import lacks_gateway
from azkube.runtime.objects import Objects
from azkube.store.protocol import Key

# Once an instance is on its way, its token is extended for as long as it takes to join.
_TOKEN_MARGIN = timedelta(seconds=2)


@dataclass(frozen=True)
class Aim:
    resource: Resource
    wanted: Json = field(repr=False)
    """The resource's body as it is sent."""
    secret: Secret | None

    @classmethod
    async def of(
        cls, scope: PoolScope, azure: Azure, objects: Objects, unknown_key: str = ""
    ) -> Self:
        cluster, secret = scope.cluster, data_secret(scope.machine_pool, objects)
        sku = await azure.catalog.vm_size(cluster.location, scope.spec.template.vm_size)
        facts = MachineFacts(
            ssh_key=cluster.azure_cluster.metadata.annotations.get(SSH_KEY, unknown_key),
            custom_data="",
            accelerated_networking=sku is not None and sku.has("AcceleratedNetworkingEnabled"),
            arm64=sku is not None and architecture(sku) == "arm64",
            subnet_lacks_gateway=await lacks_gateway(cluster, scope.subnets[0].name, azure),
        )
        # A person's own Secret says nothing of revisions, and any edit of it may be a new token.
        bootstrap = secret.metadata.annotations.get(pools.REVISION, "") if secret else ""
        resource = scale_set(scope, facts, bootstrap)
        return cls(resource, bodies.resolve(resource, cluster.owner, {}, ()), secret)

    @property
    def revision(self) -> str:
        return str(self.wanted["tags"][REVISION_TAG])

    @property
    def size(self) -> str:
        return str(self.wanted["sku"]["name"])

    def data(self, now: datetime) -> str | None:
        """In base64. None if its token has expired or is about to."""
        if self.secret is None:
            return None
        expires = self.secret.metadata.annotations.get(pools.TOKEN_EXPIRES)
        if expires and datetime.fromisoformat(expires) - now < _TOKEN_MARGIN:
            return None
        return self.secret.data.get("value")


def data_secret(pool: MachinePool, objects: Objects) -> Secret | None:
    name = pool.spec.template.spec.bootstrap.data_secret_name
    return objects.peek(Secret, pool.namespace, name) if name else None


def has_current_data(pool: MachinePool, objects: Objects) -> bool:
    """Acting on half an edit would make instances that are outdated from the start."""
    spec, secret = pool.spec.template.spec, data_secret(pool, objects)
    if secret is None or not secret.data.get("value"):
        return False
    version = spec.version or ""
    if secret.metadata.annotations.get(pools.KUBERNETES_VERSION, version) != version:
        return False
    reference = spec.bootstrap.config_ref
    if reference is None or reference.kind != "KubeadmConfig":
        return True  # Of another provider's config, the contract shows only the Secret.
    config = objects.body(Key(reference.kind, pool.namespace, reference.name))
    if not config:
        return False
    return any(
        (each["type"], each["status"]) == ("Ready", "True")
        and each.get("observedGeneration") == config["metadata"].get("generation")
        for each in config.get("status", {}).get("conditions", ())
    )
