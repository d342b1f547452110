"""The fields and edits that azkube refuses by name, so that none is silently ignored. Pure."""

from collections.abc import Iterator
from typing import Any

from azkube.api.azure.cluster import AzureCluster
from azkube.api.azure.managed_control_plane import AzureManagedControlPlane
from azkube.api.azure.managed_pool import AzureManagedMachinePool
from azkube.api.base import Object
from azkube.api.refusal import Refusal
from azkube.provider.aks.pool_refusals import pool_refusals
from azkube.provider.aks.unsupported import plane_edits, plane_fields
from azkube.provider.edits import cluster_edits
from azkube.provider.network_refusals import cluster_refusals
from azkube.provider.public_keys import is_public_key

_NAME_KEYS = {
    "resourceGroupName",
    "managerName",
    "managerResourceGroup",
    "name",
    "resourceGroup",
    "remoteVnetName",
    "nameSuffix",
    "subscriptionID",
}
_FREE_FORM = ("tags", "settings", "attributes", "].config")
# Told by name, so that their models are imported only where there are some.
_OF_MACHINES = ("AzureMachine", "AzureMachineTemplate", "AzureMachinePool")
_OF_ASO = "AzureASO"


def refused_fields(obj: Object) -> list[Refusal]:
    """For an object with its defaults. Kinds that are not Azure's have none."""
    if obj.KIND.startswith(_OF_ASO):
        from azkube.provider.aso import embedded as aso

        return aso.refused_fields(obj) if isinstance(obj, aso.Holder) else []
    match obj:
        case AzureCluster():
            found = [*cluster_refusals(obj)]
        case _ if obj.KIND in _OF_MACHINES:
            from azkube.provider import machine_refusals

            found = machine_refusals.refused_fields(obj)
        case AzureManagedMachinePool():
            return [*pool_refusals(obj)]
        case AzureManagedControlPlane():
            found = [*plane_fields(obj), *_ssh_key(obj)]
        case _:
            return []
    return [*found, *_bad_names(obj.to_json()["spec"], "spec")]


def refused_edits(old: Object, new: Object) -> list[Refusal]:
    """A template has none: its edits are for the owners of its machines to carry out."""
    if isinstance(old, AzureCluster) and isinstance(new, AzureCluster):
        return cluster_edits(old, new)
    if isinstance(old, AzureManagedControlPlane) and isinstance(new, AzureManagedControlPlane):
        return plane_edits(old, new)
    if old.KIND.startswith(_OF_ASO):
        from azkube.provider.aso import embedded as aso

        if isinstance(old, aso.Holder) and isinstance(new, aso.Holder):
            return [*aso.refused_edits(old, new)]
    if old.KIND in _OF_MACHINES:
        from azkube.provider import machine_refusals

        return machine_refusals.refused_edits(old, new)
    return []


def _ssh_key(plane: AzureManagedControlPlane) -> Iterator[Refusal]:
    if plane.spec.ssh_public_key and not is_public_key(plane.spec.ssh_public_key):
        cause = "it is not an OpenSSH public key in base64"
        yield Refusal("spec.sshPublicKey", cause, "use the output of `base64 -w0 KEY.pub`")


def _bad_names(value: Any, at: str) -> Iterator[Refusal]:
    """A name becomes one segment of a URL, and must not be able to point anywhere else."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _bad_names(item, f"{at}[{index}]")
    elif isinstance(value, dict) and not at.lower().endswith(_FREE_FORM):
        for key, item in value.items():
            if key in _NAME_KEYS and isinstance(item, str) and ("/" in item or item in (".", "..")):
                cause = f"{item!r} cannot be the name of anything in Azure"
                yield Refusal(f"{at}.{key}", cause, "give the name alone, with no slash")
            yield from _bad_names(item, f"{at}.{key}")
