"""Keeps the Secret that `credential-from` names for as long as a cluster must sign in with it."""

from collections.abc import Container
from contextlib import suppress

from azkube.api.cluster import Cluster
from azkube.api.errors import UserError
from azkube.api.kubernetes import Secret
from azkube.provider.aso.credentials import secret_name
from azkube.provider.aso.scope import Parts
from azkube.runtime.objects import Objects

FINALIZER = "azkube.io/credential-in-use"


async def hold_secret(objects: Objects, namespace: str, name: str) -> None:
    secret = objects.get(Secret, namespace, name)
    if secret and not (
        secret.metadata.deletion_timestamp or FINALIZER in secret.metadata.finalizers
    ):
        secret.metadata.finalizers.append(FINALIZER)
        await objects.save(secret)
        await release_secrets(objects, namespace)  # The one that was named before.


async def release_secrets(
    objects: Objects, namespace: str, finished: Container[str | None] = ()
) -> None:
    """Those that no cluster needs. `finished` are the uids of holders that are about to go."""
    objects, needed = Objects(objects.cache), set()  # No change of these is a reason to look again.
    for cluster in objects.list(Cluster, namespace):
        with suppress(UserError):
            parts = Parts.of(cluster, objects)
            if parts.infrastructure and parts.infrastructure.metadata.uid not in finished:
                needed.add(secret_name(parts.holders))
    for secret in objects.list(Secret, namespace):
        if FINALIZER in secret.metadata.finalizers and secret.name not in needed:
            await objects.edit(secret, _let_go)


def _let_go(secret: Secret) -> None:
    secret.metadata.finalizers = [each for each in secret.metadata.finalizers if each != FINALIZER]
