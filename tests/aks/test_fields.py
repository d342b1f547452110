"""Patches, private endpoints and unwritten defaults of the AzureManaged kinds."""

import base64
import json
import re
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
import yaml

from azkube.api.defaults import with_defaults
from azkube.api.errors import UserError
from azkube.provider.unsupported import refused_fields
from tests.aks.test_pool_steps import difference, live, made, pool
from tests.provider.test_aks_desired import SOME_ID, decision, running, scope_of, wanted
from tests.support.azkube import azkube  # noqa: F401
from tests.support.schemas import put_problems
from tests.support.wiretap import wiretapped

YES = ("--yes", "--timeout", "60s")
KMS = {"enabled": True, "keyID": "https://vault/keys/k/1"}


def patches(*specs):
    return [json.dumps({"spec": spec}) for spec in specs]


def test_patches_are_translated_and_laid_over_the_body_in_order():
    texts = patches(
        {"diskEncryptionSetReference": {"armId": SOME_ID}, "supportPlan": "KubernetesOfficial"},
        {"supportPlan": "AKSLongTermSupport", "sku": {"tier": "Premium"}, "dnsPrefix": None},
    )
    texts.append("spec:\n  networkProfile: {ipFamilies: [IPv4]}")
    scope = scope_of(asoManagedClusterPatches=texts)
    resource, body = wanted(scope)
    assert put_problems(resource.id, "2025-08-01", body) == []
    properties = body["properties"]
    assert properties["diskEncryptionSetID"] == SOME_ID
    assert properties["supportPlan"] == "AKSLongTermSupport"
    assert properties["networkProfile"]["ipFamilies"] == ["IPv4"]
    assert properties["networkProfile"]["networkPlugin"] == "azure"
    assert "dnsPrefix" not in properties
    assert decision(scope, running()).diff.merged["sku"] == {"name": "Base", "tier": "Premium"}


def test_a_pool_is_patched_in_place():
    surge = pool(asoManagedClustersAgentPoolPatches=patches({"upgradeSettings": {"maxSurge": "2"}}))
    assert made(surge)["properties"]["upgradeSettings"] == {"maxSurge": "2"}
    assert [each.path for each in difference(surge, live()).fields] == [
        "properties.upgradeSettings.maxSurge"
    ]


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ('{"spec": ', "not JSON"),
        ("a: &a [1]\nspec: *a", "alias"),
        ("[" * 100_000, "too deep"),
        ('{"metadata": {"name": "x"}}', "only spec"),
        ('{"spec": null}', "not an object"),
        *zip(
            patches(
                {"kubernetesVersion": "1.34"},
                {"tags": 5},
                {"windowsProfile": {"adminPassword": "hunter2"}},
                {"diskEncryptionSetReference": {"name": "mine"}},
                {"diskEncryptionSetReference": {"armId": "/subscriptions/"}},
                {"identity": {"userAssignedIdentities": [{}]}},
            ),
            ("cannot be patched", "object", "Secret", "by its id", "translated", "translated"),
            strict=True,
        ),
    ],
    ids=lambda value: value[:30],
)
def test_a_patch_that_cannot_be_honoured_is_refused_by_its_place(text, word):
    [refusal] = refused_fields(scope_of(asoManagedClusterPatches=["{}", text]).plane)
    assert refusal.path == "spec.asoManagedClusterPatches[1]"
    assert word in refusal.cause
    assert "hunter2" not in refusal.cause


def test_no_default_changes_a_cluster_that_was_built_elsewhere():
    theirs = scope_of(
        sku={"tier": "Standard"},
        dnsPrefix="other",
        nodeResourceGroupName="nodes",
        networkPlugin="kubenet",
        loadBalancerSKU="Basic",
        oidcIssuerProfile={"enabled": True},
        autoscalerProfile={"expander": "priority", "scanInterval": "30s"},
        securityProfile={"azureKeyVaultKms": KMS | {"keyVaultNetworkAccess": "Private"}},
    )
    held = wanted(theirs)[1]
    spec = {
        "autoscalerProfile": {"expander": "priority"},
        "securityProfile": {"azureKeyVaultKms": KMS},
    }
    scope = scope_of(**spec)
    assert decision(scope, held).change is None
    stored = type(scope.plane).from_json(scope.plane.to_json())
    assert decision(replace(scope, plane=with_defaults(stored)), held).change is None
    written = decision(scope_of(**spec, sku={"tier": "Free"}), held).change
    assert [each.path for each in written.fields] == ["sku.tier"]


def test_removing_a_written_value_brings_its_default_back():
    held, scope = wanted(scope_of(sku={"tier": "Standard"}))[1], scope_of()
    ledger = {"resources": {scope.cluster_id: {"applied": held}}}
    scope.plane.metadata.annotations["azkube.io/ledger"] = json.dumps(ledger)
    assert decision(scope, held).diff.merged["sku"]["tier"] == "Free"


def test_no_default_moves_or_shrinks_a_pool_that_was_built_elsewhere():
    ours = pool()
    ours = replace(ours, managed=with_defaults(ours.managed))
    held = live(scaleDownMode="Deallocate", vnetSubnetID=SOME_ID)
    cluster = {"properties": {"agentPoolProfiles": [{"name": "main", **held["properties"]}]}}
    (step,) = ours.steps(cluster, held, None)
    assert step.body["properties"]["vnetSubnetID"] == SOME_ID
    assert "properties.scaleDownMode" in step.create_only

    uncounted = pool(replicas=None).machine_pool
    uncounted.spec.template.spec.infrastructure_ref.kind = "AzureManagedMachinePool"
    with pytest.raises(UserError) as refusal:
        replace(ours, machine_pool=with_defaults(uncounted)).steps(cluster, held, None)
    assert refusal.value.fix == "write `replicas: 4`"


def manifest(azkube, managed_pool=None, **plane):  # noqa: F811
    text = azkube("generate", "demo", "--flavor", "aks").stdout
    documents = [each for each in yaml.safe_load_all(text) if each]
    for each in documents:
        if each["kind"] == "AzureManagedControlPlane":
            each["spec"].pop("sku", None)
            each["spec"] |= plane
        elif each["kind"] == "AzureManagedMachinePool":
            each["spec"] |= managed_pool or {}
    return yaml.safe_dump_all(documents)


@pytest.mark.thorough
def test_a_private_cluster_with_previews_an_endpoint_and_a_fleet(azkube):  # noqa: F811
    with wiretapped(azkube) as written:
        build_adopt_and_delete(azkube, written)


def build_adopt_and_delete(azkube, written):  # noqa: F811
    hub = f"{azkube.arm.subscription}/resourceGroups/hub"
    azkube.arm.put(hub, {"location": "eastus"})
    fleet = f"{hub}/providers/Microsoft.ContainerService/fleets/all"
    azkube.arm.put(fleet, {"location": "eastus", "properties": {}})
    storage = f"{hub}/providers/Microsoft.Storage/storageAccounts/files"
    endpoint = {
        "name": "files",
        "customNetworkInterfaceName": "files-nic",
        "privateIPAddresses": ["10.240.200.9"],
        "privateLinkServiceConnections": [{"privateLinkServiceID": storage, "groupIDs": ["blob"]}],
    }
    taints = {"nodeInitializationTaints": ["wait=true:NoSchedule"]}

    def apply(home, *flags, endpoints=(endpoint,), status=0, **more):
        text = manifest(
            azkube,
            {"asoManagedClustersAgentPoolPatches": patches(taints)},
            enablePreviewFeatures=True,
            asoManagedClusterPatches=patches({"enableNamespaceResources": True}),
            apiServerAccessProfile={
                "enablePrivateCluster": True,
                "enablePrivateClusterPublicFQDN": False,
            },
            virtualNetwork={"subnet": {"privateEndpoints": list(endpoints)}},
            fleetsMember={"managerName": "all", "managerResourceGroup": "hub"},
            extensions=[{"name": "flux", "extensionType": "microsoft.flux"}],
            **more,
        )
        return home("apply", "-f", "-", *flags, *YES, input=text, status=status)

    apply(azkube, sku={"tier": "Standard"})
    puts = {each[1].split("/")[-2]: each[1:] for each in written() if each[0] == "PUT"}
    cluster, version, body = puts["managedClusters"]
    assert version == "2025-10-02-preview"
    assert body["properties"]["enableNamespaceResources"] is True
    assert body["properties"]["agentPoolProfiles"][0].items() >= taints.items()
    assert (puts["members"][1], puts["extensions"][1]) == ("2025-03-01", "2023-05-01")
    assert puts["members"][2] == {"properties": {"clusterResourceId": cluster, "group": "default"}}
    nic = puts["privateEndpoints"][0].replace("privateEndpoints/", "networkInterfaces/") + "-nic"
    [address] = azkube.arm.get(nic)["properties"]["ipConfigurations"]
    assert address["properties"]["privateIPAddress"] == "10.240.200.9"
    host = azkube.arm.get(cluster)["properties"]["privateFQDN"]
    assert azkube.items("cluster")[0]["spec"]["controlPlaneEndpoint"]["host"] == host
    assert f"https://{host}:443" in azkube("kubeconfig", "demo").stdout

    before = azkube.writes()
    apply(azkube, sku={"tier": "Standard"})
    assert azkube.writes() == before

    other = azkube.other_home()
    apply(other, "--adopt")
    assert azkube.arm.get(cluster)["sku"]["tier"] == "Standard"
    rival = endpoint | {"name": "rival", "customNetworkInterfaceName": ""}
    told = apply(other, endpoints=(endpoint, rival), status=1).stderr
    assert "10.240.200.9" in told
    other("delete", "demo", *YES)
    assert not [
        each for each in azkube.resources() if "/resourcegroups/hub" not in str(each).lower()
    ]


def stored_token_life(home):
    with closing(sqlite3.connect(home / "sandbox.db")) as database:
        rows = str(database.execute("SELECT * FROM objects").fetchall())
    values = [base64.b64decode(each).decode() for each in re.findall(r'"value": ?"([^"]+)"', rows)]
    [token] = re.findall(r"token: (\S+)", "\n".join(values))
    claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
    return claims["exp"] - claims["iat"]


def test_with_local_accounts_off_each_apply_renews_the_token(azkube):  # noqa: F811
    entra = {"managed": True, "adminGroupObjectIDs": ["11111111-1111-1111-1111-111111111111"]}
    text = manifest(azkube, aadProfile=entra, disableLocalAccounts=True)
    for life in (600, 3000):
        azkube.sandbox.configure({"tokenLife": life})
        azkube("apply", "-f", "-", *YES, input=text)
        assert stored_token_life(azkube.home) == life
    asked = [call["path"] for call in azkube.calls() if call["path"].endswith("Credential")]
    assert [path.rpartition("/")[2] for path in asked] == ["listClusterUserCredential"]


def test_a_subnet_that_is_brought_is_warned_of_until_the_identity_has_a_role(azkube):  # noqa: F811
    arm, place = azkube.arm, {"location": "eastus"}
    group = f"{arm.subscription}/resourceGroups/net"
    vnet = f"{group}/providers/Microsoft.Network/virtualNetworks/own"
    identity = f"{group}/providers/Microsoft.ManagedIdentity/userAssignedIdentities/aks"
    space = {"addressSpace": {"addressPrefixes": ["10.0.0.0/8"]}}
    arm.put(group, place)
    arm.put(vnet, place | {"properties": space})
    arm.put(f"{vnet}/subnets/nodes", {"properties": {"addressPrefix": "10.240.0.0/16"}})
    principal = arm.put(identity, place)["properties"]["principalId"]
    network = {"name": "own", "resourceGroup": "net", "subnet": {"name": "nodes"}}

    def warned(**plane):
        text = manifest(azkube, virtualNetwork=network, **place, **plane)
        found = azkube("check", "-f", "-", "-o", "json", input=text).json()["findings"]
        return "".join(str(each) for each in found if each["rule"] == "aks-subnet-permission")

    assert "once the cluster exists" in warned()
    own = {"type": "UserAssigned", "userAssignedIdentityResourceID": identity}
    assert f"--assignee-object-id {principal}" in warned(identity=own)
    roles = "providers/Microsoft.Authorization"
    role = f"{arm.subscription}/{roles}/roleDefinitions/4d97b98b-1d4f-4787-a291-c67834d212e7"
    grant = {
        "principalId": principal,
        "principalType": "ServicePrincipal",
        "roleDefinitionId": role,
    }
    arm.put(f"{vnet}/{roles}/roleAssignments/{principal}", {"properties": grant})
    assert warned(identity=own) == ""
