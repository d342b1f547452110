"""What azkube refuses in the kinds that describe virtual machines. Pure."""

from collections.abc import Iterator

from azkube.api.azure.machine import AzureMachine, AzureMachineSpec, AzureMachineTemplate
from azkube.api.azure.machine_pool import AzureMachinePool
from azkube.api.base import Object
from azkube.api.refusal import Refusal
from azkube.arm.ids import ResourceId
from azkube.provider.desired.blueprint import Blueprint
from azkube.provider.desired.identities import IDENTITY_TYPE, identity_id
from azkube.provider.edits import machine_edits, pool_edits
from azkube.provider.public_keys import is_public_key


def refused_fields(obj: Object) -> list[Refusal]:
    match obj:
        case AzureMachine():
            return [*_machine(obj.spec, "spec")]
        case AzureMachineTemplate():
            spec, at = obj.spec.template.spec, "spec.template.spec"
            return [*{r.path: r for r in (*_machine(spec, at), *_template(spec, at))}.values()]
        case AzureMachinePool():
            return [*_pool(obj)]
    return []


def refused_edits(old: Object, new: Object) -> list[Refusal]:
    if isinstance(old, AzureMachine) and isinstance(new, AzureMachine):
        return machine_edits(old, new)
    if isinstance(old, AzureMachinePool) and isinstance(new, AzureMachinePool):
        return pool_edits(old, new)
    return []


def _machine(spec: AzureMachineSpec, at: str) -> Iterator[Refusal]:
    if spec.os_disk.os_type not in ("Linux", "Windows"):
        cause = f"{spec.os_disk.os_type} machines are not supported"
        yield Refusal(f"{at}.osDisk.osType", cause, "set it to Linux or Windows")
    if spec.ssh_public_key and not is_public_key(spec.ssh_public_key):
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


def _template(spec: AzureMachineSpec, at: str) -> Iterator[Refusal]:
    cause = "every machine of a template needs one of its own"
    if spec.provider_id:
        yield _remove(f"{at}.providerID", cause)
    if spec.system_assigned_identity_role.name:
        yield _remove(f"{at}.systemAssignedIdentityRole.name", cause)
    if spec.role_assignment_name:
        yield _remove(f"{at}.roleAssignmentName", cause)


def _remove(path: str, cause: str) -> Refusal:
    return Refusal(path, cause, "remove it")


def _parsed(text: str) -> ResourceId | None:
    try:
        return identity_id(text)
    except ValueError:
        return None
