"""The fields and edits of an AzureManagedControlPlane that are refused by name. Pure."""

from collections.abc import Iterator

from azkube.api import labels
from azkube.api.azure.aso_patches import CLUSTER_PATCHES
from azkube.api.azure.managed_control_plane import AzureManagedControlPlane
from azkube.api.refusal import Refusal
from azkube.arm.ledger import Ledger
from azkube.provider.aks.patches import patch_refusals
from azkube.provider.edits import fixed_changes
from azkube.provider.network_refusals import identity_reference

# These say which resources are meant, so Azure would take a change for another cluster.
_PLACE = (
    *("subscriptionID", "resourceGroupName", "location", "azureEnvironment"),
    *("virtualNetwork.name", "virtualNetwork.resourceGroup", "virtualNetwork.subnet.name"),
)


def plane_fields(plane: AzureManagedControlPlane) -> Iterator[Refusal]:
    spec = plane.spec
    yield from identity_reference(spec.identity_ref)
    yield from patch_refusals(CLUSTER_PATCHES, spec.aso_managed_cluster_patches)
    if spec.aad_profile and not spec.aad_profile.managed:
        cause = "AKS has withdrawn the legacy Entra ID integration"
        yield Refusal("spec.aadProfile.managed", cause, "set it to true, or remove aadProfile")


def plane_edits(old: AzureManagedControlPlane, new: AzureManagedControlPlane) -> list[Refusal]:
    """Every other immutable field is held to what Azure has, by the engine."""
    if not Ledger(old.metadata.annotations.get(labels.LEDGER)):
        return []
    fix = "put the old value back, or create another cluster"
    return [*fixed_changes(old.spec.to_json(), new.spec.to_json(), "spec", _PLACE, fix)]
