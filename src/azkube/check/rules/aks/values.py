"""Fields of the AKS kinds that their schemas leave as any text."""

import re
from collections.abc import Iterator

from azkube.api.azure.aso_patches import CLUSTER_PATCHES, POOL_PATCHES, patch_faults
from azkube.api.durations import to_seconds
from azkube.check import names
from azkube.check.rule import Fault, rule
from azkube.check.rules.aks.fields import Fields
from azkube.check.rules.aks.views import Plane, Spec, planes, specs, unpatched
from azkube.check.world import World

_IDENTITY = "Microsoft.ManagedIdentity/userAssignedIdentities"
_PREFIX = "Microsoft.Network/publicIPPrefixes"
_IDS = {
    "identity.userAssignedIdentityResourceID": _IDENTITY,
    "kubeletUserAssignedIdentity": _IDENTITY,
    "nodePublicIPPrefixID": _PREFIX,
    "loadBalancerProfile.outboundIPPrefixes": _PREFIX,
    "loadBalancerProfile.outboundIPs": "Microsoft.Network/publicIPAddresses",
    "securityProfile.azureKeyVaultKms.keyVaultResourceID": "Microsoft.KeyVault/vaults",
    "securityProfile.defender.logAnalyticsWorkspaceResourceID": (
        "Microsoft.OperationalInsights/workspaces"
    ),
}


@rule("aks-malformed-id", on=specs)
def malformed_id(each: Spec, world: World) -> Iterator[Fault]:
    """An id in an AKS cluster or pool is malformed, or is that of another type of resource.

    A subscription and an Entra ID group are named by a GUID, and a resource by its whole id.
    """
    return unpatched(_id_faults(each.spec), world)


def _id_faults(spec: Fields) -> Iterator[Fault]:
    def given(path: str) -> list[Fields]:
        found = spec.parts(path) or [spec.part(path)]
        return [item for item in found if item.data and isinstance(item.data, str)]

    for path, kind in _IDS.items():
        for item in given(path):
            yield from names.id_faults(item.place, item.data, kind)
    for item in (*given("subscriptionID"), *given("aadProfile.adminGroupObjectIDs")):
        if not names.is_guid(item.data):
            yield Fault(item.place, f"{item.data!r} is not a GUID", "write the id, not the name")


@rule("aks-patch", on=specs)
def patch(each: Spec, world: World) -> Iterator[Fault]:
    """A patch of an AKS cluster or pool is malformed, or cannot be sent to Azure.

    Each is a merge patch on the ASO object, in JSON or YAML. It sets nothing but `spec`, refers to
    resources by `armId`, and reads no Secret or ConfigMap. Names, versions and counts have fields
    of their own.
    """
    for field in (CLUSTER_PATCHES, POOL_PATCHES):
        for at, text in each.spec.texts(field):
            yield from (Fault(at, fault.cause, fault.fix) for fault in patch_faults(field, text))


def _is_up_to(text: str, most: float) -> bool:
    try:
        return 0 <= float(text) <= most
    except ValueError:
        return False


def _is_duration(text: str) -> bool:
    try:
        return to_seconds(text) >= 0
    except ValueError:
        return False


@rule("aks-autoscaler-profile", on=planes)
def autoscaler_profile(plane: Plane, world: World) -> Iterator[Fault]:
    """A setting of an AKS cluster's autoscaler is not a value of its kind.

    They are all text, which AKS reads as counts, shares and durations.
    """
    profile = plane.spec.part("autoscalerProfile")
    for name, is_valid, wanted in (
        ("maxEmptyBulkDelete", str.isdecimal, "a whole number"),
        ("maxTotalUnreadyPercentage", lambda text: _is_up_to(text, 100), "a number from 0 to 100"),
        ("scaleDownUtilizationThreshold", lambda text: _is_up_to(text, 1), "a number from 0 to 1"),
        ("newPodScaleUpDelay", _is_duration, "a duration such as 30s"),
    ):
        path = re.sub("([A-Z])", r"-\1", name).lower() if plane.is_aso else name
        if (text := profile.text(path)) and not is_valid(text):
            yield Fault(profile.at(path), f"{text!r} is not {wanted}", f"write {wanted}, in quotes")


@rule("aks-extension", on=planes)
def extension(plane: Plane, world: World) -> Iterator[Fault]:
    """An AKS extension's settings contradict each other, or an extension or add-on is repeated.

    A pinned version needs automatic upgrades off, and a release train needs them on. The scope
    Cluster takes a releaseNamespace, and the scope Namespace a targetNamespace.
    """
    for path in ("extensions", "addonProfiles"):
        seen = set()
        for each in plane.spec.parts(path):
            if (name := each.text("name")) in seen:
                yield Fault(each.at("name"), f"{name!r} is listed twice", "keep one of them")
            seen.add(name)
    for each in plane.spec.parts("extensions"):
        upgrades = each.on("autoUpgradeMinorVersion")
        if upgrades and each.has("version"):
            cause = "the version is pinned, but the extension upgrades itself"
            yield Fault(each.at("version"), cause, "set autoUpgradeMinorVersion to false")
        if not upgrades and each.has("releaseTrain"):
            cause = "it has no effect while autoUpgradeMinorVersion is false"
            yield Fault(each.at("releaseTrain"), cause, "remove it", "warning")
        if each.has("scope"):
            yield from _scope_faults(each.part("scope"))


def _scope_faults(scope: Fields) -> Iterator[Fault]:
    kind, needed, other = scope.text("scopeType"), "releaseNamespace", "targetNamespace"
    if kind == "Namespace":
        needed, other = other, needed
    if scope.text(other):
        yield Fault(scope.at(other), f"the scope {kind} does not take it", f"set only {needed}")
    elif not scope.text(needed):
        yield Fault(scope.at(needed), f"the scope {kind} needs it", "name a namespace")
