"""The fields and edits that azkube refuses by name, so that none is silently ignored. Pure."""

import base64
from collections.abc import Iterator
from typing import Any

from azkube.api.azure.cluster import AzureCluster
from azkube.api.azure.machine import AzureMachine, AzureMachineSpec, AzureMachineTemplate
from azkube.api.azure.machine_pool import AzureMachinePool
from azkube.api.azure.managed_control_plane import AzureManagedControlPlane
from azkube.api.azure.managed_pool import AzureManagedMachinePool
from azkube.api.base import Object
from azkube.api.refusal import Refusal
from azkube.arm.ids import ResourceId
from azkube.provider.aks.pool_refusals import pool_refusals
from azkube.provider.aks.unsupported import plane_edits, plane_fields
from azkube.provider.aso import embedded as aso
from azkube.provider.desired.blueprint import Blueprint
from azkube.provider.desired.identities import IDENTITY_TYPE, identity_id
from azkube.provider.edits import cluster_edits, machine_edits, pool_edits
from azkube.provider.network_refusals import cluster_refusals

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
_KEY_PREFIXES = ("ssh-", "ecdsa-", "sk-")


def refused_fields(obj: Object) -> list[Refusal]:
    """For an object with its defaults. Kinds that are not Azure's have none."""
    if isinstance(obj, aso.Holder):
        return aso.refused_fields(obj)
    match obj:
        case AzureCluster():
            found = [*cluster_refusals(obj)]
        case AzureMachine():
            found = [*_machine(obj.spec, "spec")]
        case AzureMachineTemplate():
            spec, at = obj.spec.template.spec, "spec.template.spec"
            found = [*{r.path: r for r in (*_machine(spec, at), *_template(spec, at))}.values()]
        case AzureMachinePool():
            found = [*_pool(obj)]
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
    if isinstance(old, aso.Holder) and isinstance(new, aso.Holder):
        return [*aso.refused_edits(old, new)]
    if isinstance(old, AzureMachine) and isinstance(new, AzureMachine):
        return machine_edits(old, new)
    if isinstance(old, AzureMachinePool) and isinstance(new, AzureMachinePool):
        return pool_edits(old, new)
    return []


def _machine(spec: AzureMachineSpec, at: str) -> Iterator[Refusal]:
    if spec.os_disk.os_type not in ("Linux", "Windows"):
        cause = f"{spec.os_disk.os_type} machines are not supported"
        yield Refusal(f"{at}.osDisk.osType", cause, "set it to Linux or Windows")
    if spec.ssh_public_key and not _is_public_key(spec.ssh_public_key):
        yield Refusal(
            f"{at}.sshPublicKey",
            "it is not the base64 of an OpenSSH public key",
            "encode the content of the .pub file, not its path or the private key",
        )
    if spec.image and len(spec.image.to_json()) != 1:
        sources = "id, marketplace, computeGallery and sharedGallery"
        yield Refusal(f"{at}.image", "an image has exactly one source", f"set one of {sources}")
    gallery = spec.image.compute_gallery if spec.image else None
    if gallery and bool(gallery.subscription_id) != bool(gallery.resource_group):
        cause = "subscriptionID and resourceGroup go together"
        yield Refusal(f"{at}.image.computeGallery", cause, "set both, or neither")
    older = {"subnetName": spec.subnet_name, "acceleratedNetworking": spec.accelerated_networking}
    for key, value in older.items():
        if value not in ("", None):
            cause = "it has no effect beside networkInterfaces"
            yield Refusal(f"{at}.{key}", cause, "move it into networkInterfaces")
    boot = spec.diagnostics.boot
    if boot and (boot.storage_account_type == "UserManaged") != bool(boot.user_managed):
        cause = "it goes with storageAccountType UserManaged, and with no other"
        yield Refusal(f"{at}.diagnostics.boot.userManaged", cause, "set both, or neither")
    yield from _machine_identity(spec, at)


def _machine_identity(spec: AzureMachineSpec, at: str) -> Iterator[Refusal]:
    if (spec.identity == "UserAssigned") != bool(spec.user_assigned_identities):
        cause = "it goes with identity UserAssigned, and with no other"
        yield Refusal(f"{at}.userAssignedIdentities", cause, "set both, or neither")
    for index, each in enumerate(spec.user_assigned_identities):
        if not (_parsed(each.provider_id) and identity_id(each.provider_id).is_a(IDENTITY_TYPE)):
            yield Refusal(
                f"{at}.userAssignedIdentities[{index}].providerID",
                "it is not the id of a managed identity",
                f"write /subscriptions/ID/resourceGroups/GROUP/providers/{IDENTITY_TYPE}/NAME",
            )
    role = spec.system_assigned_identity_role
    if role.to_json() and spec.identity != "SystemAssigned":
        yield _remove(f"{at}.systemAssignedIdentityRole", "it needs identity SystemAssigned")
    if spec.role_assignment_name:
        cause = "it needs identity SystemAssigned, and no systemAssignedIdentityRole.name"
        yield _remove(f"{at}.roleAssignmentName", cause)
    if role.scope and not _parsed(role.scope):
        cause = "it is not the id of a subscription or of something in one"
        yield Refusal(f"{at}.systemAssignedIdentityRole.scope", cause, "correct it")


def _pool(obj: AzureMachinePool) -> Iterator[Refusal]:
    blueprint = Blueprint.of(obj)
    for refusal in _machine(blueprint.spec, ""):
        field = blueprint.field(refusal.path.removeprefix("."))
        yield Refusal(field.removeprefix(f"{obj.ref} "), refusal.cause, refusal.fix)


def _ssh_key(plane: AzureManagedControlPlane) -> Iterator[Refusal]:
    if plane.spec.ssh_public_key and not _is_public_key(plane.spec.ssh_public_key):
        cause = "it is not an OpenSSH public key in base64"
        yield Refusal("spec.sshPublicKey", cause, "use the output of `base64 -w0 KEY.pub`")


def _template(spec: AzureMachineSpec, at: str) -> Iterator[Refusal]:
    cause = "every machine of a template needs one of its own"
    if spec.provider_id:
        yield _remove(f"{at}.providerID", cause)
    if spec.system_assigned_identity_role.name:
        yield _remove(f"{at}.systemAssignedIdentityRole.name", cause)
    if spec.role_assignment_name:
        yield _remove(f"{at}.roleAssignmentName", cause)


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


def _remove(path: str, cause: str) -> Refusal:
    return Refusal(path, cause, "remove it")


def _parsed(text: str) -> ResourceId | None:
    try:
        return identity_id(text)
    except ValueError:
        return None


def _is_public_key(encoded: str) -> bool:
    try:
        return base64.b64decode(encoded).decode().lstrip().startswith(_KEY_PREFIXES)
    except ValueError:
        return False
