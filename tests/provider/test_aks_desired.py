"""What an AzureManagedControlPlane asks of Azure, and what it leaves alone."""

import json

import pytest

from azkube.api.azure.managed_control_plane import AzureManagedControlPlane
from azkube.api.cluster import Cluster
from azkube.api.defaults import with_defaults
from azkube.arm import bodies
from azkube.arm.errors import ImmutableChange
from azkube.arm.survey import decide
from azkube.provider.aks.desired import aks_resources, api_host
from azkube.provider.aks.scope import AksScope
from azkube.provider.unsupported import refused_edits, refused_fields
from tests.support.schemas import put_problems

SOME_ID = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Some/things/one"
EVERYTHING = {
    "sku": {"tier": "Paid"},
    "sshPublicKey": "",
    "networkPluginMode": "overlay",
    "networkPolicy": "cilium",
    "networkDataplane": "cilium",
    "outboundType": "loadBalancer",
    "loadBalancerProfile": {"outboundIPs": [SOME_ID], "idleTimeoutInMinutes": 10},
    "apiServerAccessProfile": {"enablePrivateCluster": True, "privateDNSZone": "System"},
    "httpProxyConfig": {"httpProxy": "http://proxy", "noProxy": ["localhost"]},
    "identity": {"type": "UserAssigned", "userAssignedIdentityResourceID": SOME_ID},
    "kubeletUserAssignedIdentity": SOME_ID,
    "aadProfile": {"managed": True, "adminGroupObjectIDs": ["admins"]},
    "disableLocalAccounts": True,
    "oidcIssuerProfile": {"enabled": True},
    "addonProfiles": [{"name": "azurepolicy", "enabled": True}],
    "autoUpgradeProfile": {"upgradeChannel": "patch"},
    "autoscalerProfile": {"expander": "priority"},
    "securityProfile": {
        "azureKeyVaultKms": {"enabled": True, "keyID": "https://vault/keys/k/1"},
        "defender": {
            "logAnalyticsWorkspaceResourceID": SOME_ID,
            "securityMonitoring": {"enabled": True},
        },
        "imageCleaner": {"enabled": True, "intervalHours": 48},
        "workloadIdentity": {"enabled": True},
    },
}


def scope_of(**spec):
    metadata = {"name": "demo", "namespace": "default"}
    base = {"version": "v1.33.2", "location": "eastus", "resourceGroupName": "demo"}
    body = {"metadata": metadata, "spec": base | {"identityRef": {"name": "me"}} | spec}
    plane = with_defaults(AzureManagedControlPlane.from_json(body))
    return AksScope.of(
        Cluster.from_json({"metadata": metadata, "spec": {"paused": False}}), plane, "s"
    )


def wanted(scope, live=None):
    [resource] = [each for each in aks_resources(scope, live) if each.id == scope.cluster_id]
    return resource, bodies.resolve(resource, scope.owner, {}, ())


def running(**properties):
    _, body = wanted(scope_of())
    body["properties"] |= properties
    return body


def decision(scope, live):
    return decide(*wanted(scope, live), live, None)


def test_a_cluster_with_every_profile_is_valid_against_microsofts_schema():
    resource, body = wanted(scope_of(**EVERYTHING))
    assert put_problems(resource.id, "2025-08-01", body) == []
    assert body["properties"]["autoScalerProfile"]["expander"] == "priority"


@pytest.mark.parametrize("version", ["v1.33", "v1.33.2", "v1.33.5", "v1.32.9"])
def test_a_version_that_does_not_rise_is_no_change(version):
    live = running(kubernetesVersion="1.33.5", currentKubernetesVersion="1.33.5")
    assert decision(scope_of(version=version), live).change is None
    merged = decision(scope_of(version=version, sku={"tier": "Standard"}), live).diff.merged
    assert merged["properties"]["kubernetesVersion"] == "1.33.5"


def test_a_higher_version_is_sent_and_the_pools_stay_as_they_are():
    pools = [{"name": "pool0", "orchestratorVersion": "1.33.2", "count": 7}]
    found = decision(scope_of(version="v1.34.1"), running(agentPoolProfiles=pools))
    assert [each.path for each in found.change.fields] == ["properties.kubernetesVersion"]
    assert found.diff.merged["properties"]["agentPoolProfiles"] == pools


def test_a_cluster_built_elsewhere_keeps_its_principal_and_its_network():
    live = running(servicePrincipalProfile={"clientId": "theirs"}, enableRBAC=False)
    del live["identity"], live["tags"]["Name"]
    assert decision(scope_of(), live).change is None
    assert [each.id.name for each in aks_resources(scope_of(), live)] == ["demo", "demo"]


def test_the_oidc_issuer_can_be_turned_on_but_not_off():
    assert decision(scope_of(oidcIssuerProfile={"enabled": True}), running()).change
    off = scope_of(oidcIssuerProfile={"enabled": False})
    with pytest.raises(ImmutableChange, match="from true to false") as refusal:
        decision(off, running(oidcIssuerProfile={"enabled": True}))
    assert refusal.value.field == "AzureManagedControlPlane/demo spec.oidcIssuerProfile.enabled"


def test_extensions_and_fleet_membership_follow_the_cluster_and_take_no_tags():
    scope = scope_of(
        extensions=[{"name": "flux", "extensionType": "microsoft.flux"}],
        fleetsMember={"managerName": "fleet", "managerResourceGroup": "hub"},
    )
    extension, member = aks_resources(scope, None)[-2:]
    assert extension.id.endswith("/providers/Microsoft.KubernetesConfiguration/extensions/flux")
    assert member.id.endswith("/hub/providers/Microsoft.ContainerService/fleets/fleet/members/demo")
    for each in (extension, member):
        assert each.needs == (scope.cluster_id,)
        assert "tags" not in bodies.resolve(each, scope.owner, {}, ())


def test_what_the_manifest_drops_is_turned_off_since_aks_keeps_what_is_left_out():
    before = scope_of(
        addonProfiles=[{"name": "azurepolicy", "enabled": True}],
        apiServerAccessProfile={"authorizedIPRanges": ["192.0.2.0/24"]},
        autoUpgradeProfile={"upgradeChannel": "rapid"},
    )
    live, scope = wanted(before)[1], scope_of()
    ledger = {"resources": {scope.cluster_id: {"applied": live}}}
    scope.plane.metadata.annotations["azkube.io/ledger"] = json.dumps(ledger)
    merged = decision(scope, live).diff.merged["properties"]
    assert merged["addonProfiles"] == {"azurepolicy": {"enabled": False}}
    assert merged["apiServerAccessProfile"] == {"authorizedIPRanges": []}
    assert merged["autoUpgradeProfile"] == {"upgradeChannel": "none"}


def test_a_private_cluster_without_a_public_name_is_reached_by_its_private_one():
    names = {"fqdn": "public", "privateFQDN": "private"}
    assert api_host(running(**names)) == "public"
    private = running(**names, apiServerAccessProfile={"enablePrivateCluster": True})
    assert api_host(private) == "private"


def test_what_cannot_be_done_is_refused_by_name():
    plane = scope_of(asoManagedClusterPatches=["[]"], sshPublicKey="no", resourceGroupName="a/b")
    assert {each.path for each in refused_fields(plane.plane)} >= {
        "spec.asoManagedClusterPatches[0]",
        "spec.sshPublicKey",
        "spec.resourceGroupName",
    }


def test_a_cluster_that_exists_cannot_move():
    old, new = scope_of().plane, scope_of(location="westus").plane
    assert refused_edits(old, new) == []
    old.metadata.annotations["azkube.io/ledger"] = f'{{"resources":{{"{SOME_ID}":{{}}}}}}'
    [refusal] = refused_edits(old, new)
    assert refusal.path == "spec.location"
    assert '"eastus" to "westus"' in refusal.cause
