"""What a person can do about an AKS cluster that refuses a change."""

import shlex
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from azkube.api.errors import UserError
from azkube.api.paths import dig
from azkube.arm.errors import ArmError, AzureError
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Json
from azkube.arm.session import Azure
from azkube.provider.aks import offer


def require_running(id: ResourceId, cluster: Json | None) -> None:
    if dig(cluster, "properties", "powerState", "code") == "Stopped":
        where = ("--subscription", id.subscription, "-g", id.group or "", "-n", id.name)
        raise UserError(
            f"the AKS cluster {id.name} is stopped",
            fix=f"run `az aks start {shlex.join(where)}`, and apply again",
            reason="ManagedClusterStopped",
        )


def stop_note(id: ResourceId, cluster: Json | None) -> str:
    """For a plan, which is still worth reading. Empty if the cluster is not stopped."""
    try:
        require_running(id, cluster)
    except UserError as stopped:
        return f"{stopped.what}, so `apply` will fail: {stopped.fix}"
    return ""


@asynccontextmanager
async def advised(
    azure: Azure, id: ResourceId, name: str, *, exists: bool = True
) -> AsyncIterator[None]:
    """Around a write to the cluster `id` or its pools. `name` is the Cluster's."""
    try:
        yield
    except AzureError as error:
        if exists and offer.is_about_version(error):
            error.fix = await offer.way_up(azure.client, id, name)
        elif exists and not error.transient:
            with suppress(ArmError):
                require_running(id, await azure.client.get(id))
        raise
