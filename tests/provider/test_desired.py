"""The pure functions, held to Microsoft's schemas and to upstream's names and tags."""

import json
from dataclasses import replace

import pytest

from azkube.api.azure.cluster import AzureCluster
from azkube.arm import bodies, kinds
from azkube.arm.resource import Mode, Owner
from azkube.provider.desired.azure_json import NodeCredential, azure_json
from azkube.provider.desired.identities import CONTRIBUTOR, NETWORK_CONTRIBUTOR
from azkube.provider.desired.images import default_image
from azkube.provider.desired.quantities import number
from azkube.provider.unsupported import refused_fields
from tests.provider.clusters import (
    CONTROL_PLANE,
    FACTS,
    NETWORK,
    WORKERS,
    desired,
    manifest,
    of_type,
    scopes,
    stored,
)
from tests.support.schemas import put_problems
from tests.support.shared import shared_files

OWNER = Owner({"cluster": "owned"}, "id", "first")
PRINCIPAL = {"principalId": "00000000-0000-0000-0000-000000000009"}
ROLE = "sigs.k8s.io_cluster-api-provider-azure_role"
BUILT = "aad azure-cni-v1 dual-stack edgezone ephemeral flatcar flatcar-sysext ipv6 nvidia-gpu"
BUILT += " apiserver-ilb azure-bastion private"


def schema_problems(resources):
    known = {each.id: {"properties": PRINCIPAL, "identity": PRINCIPAL} for each in resources}
    written = [each for each in resources if each.mode not in (Mode.REFERENCE, Mode.IMPLICIT)]
    assert written
    return [
        problem
        for each in written
        for problem in put_problems(
            each.id, kinds.api_version(each.id.type), bodies.resolve(each, OWNER, known, set())
        )
    ]


@pytest.mark.parametrize(
    "path",
    shared_files(
        "upstream/templates/cluster-template.yaml",
        *(f"upstream/templates/cluster-template-{flavor}.yaml" for flavor in BUILT.split()),
        "cases/base-vm.yaml",
        "cases/ok-vm-*.yaml",
    ),
)
async def test_a_valid_manifest_is_accepted_and_every_body_fits_its_schema(path):
    objects = manifest(path)
    assert [refusal for obj in objects for refusal in refused_fields(obj)] == []
    resources = await desired(objects, replace(FACTS, availability_set_domains=2))
    assert of_type(resources, "virtualMachines")
    assert schema_problems(list(resources.values())) == []


async def test_the_schemas_catch_a_misspelt_field():
    vm = of_type(await desired(manifest()), "virtualMachines")[0]
    vm.body["properties"]["hardwareProfile"] = {"vmsize": "Standard_D2s_v3"}
    assert "vmsize" in "".join(schema_problems([vm]))


async def test_the_default_template_gives_upstreams_22_resources_and_an_identity_with_its_role():
    resources = await desired(manifest())
    plane, *workers = [vm.id.name for vm in of_type(resources, "virtualMachines")]
    (role,) = of_type(resources, "roleAssignments")
    assert set(resources) - {role.id.label} == {
        "resourceGroups/demo",
        "virtualNetworks/demo-vnet",
        "subnets/control-plane-subnet",
        "subnets/node-subnet",
        "networkSecurityGroups/demo-controlplane-nsg",
        "networkSecurityGroups/demo-node-nsg",
        "routeTables/demo-node-routetable",
        "natGateways/demo-node-natgw-1",
        "publicIPAddresses/pip-demo-node-natgw-1",
        "publicIPAddresses/pip-demo-apiserver",
        "loadBalancers/demo-public-lb",
        f"inboundNatRules/{plane}",
        f"disks/{plane}_etcddisk",
        *(f"virtualMachines/{name}" for name in (plane, *workers)),
        *(f"networkInterfaces/{name}-nic" for name in (plane, *workers)),
        *(f"disks/{name}_OSDisk" for name in (plane, *workers)),
        "userAssignedIdentities/cloud-provider-user-identity",
    }
    assert len(resources) == 22 + 2


async def test_the_api_label_is_upstreams_hash_of_subscription_group_and_address():
    zeros = "00000000-0000-0000-0000-000000000000"
    resources = await desired(manifest(AZURE_SUBSCRIPTION_ID=zeros))
    address = resources["publicIPAddresses/pip-demo-apiserver"].body
    assert address["properties"]["dnsSettings"] == {"domainNameLabel": "demo-6171a3fb"}
    assert address["zones"] == ["1", "2", "3"]


async def test_a_machines_tags_override_the_clusters_and_upstreams_override_both():
    edits = {
        "AzureCluster/demo/additionalTags": {"team": "a", "cost": "1", "name": "mine"},
        f"{WORKERS}/additionalTags": {"Team": "b"},
    }
    resources = await desired(manifest(edits=edits))
    worker = of_type(resources, "virtualMachines")[-1]
    assert worker.body["tags"] == {
        "Team": "b",
        "cost": "1",
        "Name": worker.id.name,
        ROLE: "node",
        "kubernetes.io_cluster_demo": "owned",
    }
    assert resources["resourceGroups/demo"].body["tags"][ROLE] == "common"
    assert resources["loadBalancers/demo-public-lb"].body["tags"][ROLE] == "apiserver"


@pytest.mark.parametrize(
    ("rule", "forwarded"),
    [
        ({"source": "*"}, True),
        ({"source": "203.0.113.0/24"}, True),
        ({"sources": ["10.1.0.0/16", "198.51.100.7"]}, True),
        ({"source": "*", "action": "Deny"}, False),
        ({"source": "VirtualNetwork"}, False),
        ({"sources": ["10.1.0.0/16", "192.168.0.1"]}, False),
        ({"source": "*", "action": "Deny", "destinationPorts": "1-1024"}, False),
    ],
)
async def test_ssh_is_forwarded_only_if_a_rule_admits_it_from_outside(rule, forwarded):
    own = {"name": "ssh", "description": "", "protocol": "Tcp", "priority": 200}
    own |= {"destinationPorts": "22"} | rule
    edits = {f"{NETWORK}/subnets/0/securityGroup/securityRules": [own]}
    resources = await desired(manifest(edits=edits))
    group = resources["networkSecurityGroups/demo-controlplane-nsg"].body
    names = [each["name"] for each in group["properties"]["securityRules"]]
    assert ("allow_ssh" in names) == (own["destinationPorts"] != "22")
    assert "allow_apiserver" in names
    assert bool(of_type(resources, "inboundNatRules")) == forwarded


async def test_a_default_rule_gives_way_to_a_rule_of_its_priority():
    own = {"name": "web", "description": "", "protocol": "Tcp", "priority": 2200}
    edits = {f"{NETWORK}/subnets/0/securityGroup/securityRules": [own]}
    group = (await desired(manifest(edits=edits)))["networkSecurityGroups/demo-controlplane-nsg"]
    rules = group.body["properties"]["securityRules"]
    assert [each["properties"]["priority"] for each in rules] == [2200, 2201, 2202]


@pytest.mark.parametrize(
    ("group", "borrowed", "networks"),
    [
        ("demo", True, []),
        ("net", True, ["demo-vnet"]),
        ("net", False, ["demo-vnet", "demo-node-nsg", "demo-node-routetable"]),
    ],
)
async def test_the_control_planes_identity_gets_roles_on_its_group_and_network_only(
    group, borrowed, networks
):
    objects = manifest(edits={f"{NETWORK}/vnet/resourceGroup": group})
    roles = of_type(await desired(objects, borrowed_vnet=borrowed), "roleAssignments")
    grants = {r.id.scope.name: r.body["properties"]["roleDefinitionId"][-36:] for r in roles}
    assert grants == {"demo": CONTRIBUTOR} | dict.fromkeys(networks, NETWORK_CONTRIBUTOR)


async def test_a_workers_identity_is_created_with_no_role_and_one_elsewhere_is_only_read():
    home = "/subscriptions/00000000-0000-0000-0000-000000000001/resourcegroups/DEMO/providers"
    edits = {
        f"{WORKERS}/identity": "UserAssigned",
        f"{WORKERS}/userAssignedIdentities": [
            {"providerID": f"{home}/Microsoft.ManagedIdentity/userAssignedIdentities/puller"}
        ],
    }
    resources = await desired(manifest(edits=edits, CI_RG="elsewhere"))
    modes = {each.id.name: each.mode for each in of_type(resources, "userAssignedIdentities")}
    assert modes == {
        "puller": Mode.CREATE_OR_BORROW,
        "cloud-provider-user-identity": Mode.REFERENCE,
    }
    assert of_type(resources, "roleAssignments") == []


async def test_a_cloned_machine_names_the_fields_of_its_template_and_owner():
    vm = of_type(await desired(manifest()), "virtualMachines")[-1]
    assert (
        vm.field_behind("properties.hardwareProfile.vmSize")
        == "AzureMachineTemplate/demo-md-0 spec.template.spec.vmSize"
    )
    assert (
        vm.field_behind("properties.storageProfile.imageReference")
        == "MachineDeployment/demo-md-0 spec.template.spec.version"
    )


async def test_only_machines_without_a_zone_in_a_region_without_zones_share_availability_sets():
    resources = await desired(manifest(), replace(FACTS, availability_set_domains=3))
    assert [each.id.name for each in of_type(resources, "availabilitySets")] == [
        "demo_demo-md-0-as"
    ]
    assert of_type(await desired(manifest()), "availabilitySets") == []


async def test_a_provider_id_has_only_its_group_in_lower_case():
    edits = {f"{CONTROL_PLANE}/identity": None, f"{CONTROL_PLANE}/userAssignedIdentities": None}
    async with stored(manifest(edits=edits, AZURE_RESOURCE_GROUP="My-RG")) as objects:
        machine = scopes(objects)[1][0]
    assert machine.provider_id == (
        "azure:///subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/my-rg"
        f"/providers/Microsoft.Compute/virtualMachines/{machine.name}"
    )


def test_the_default_image_is_in_the_marketplace_up_to_1_30_3_and_then_in_the_gallery():
    assert default_image("v1.30.3")["version"] == "130.3.20240717"
    assert default_image("v1.30.4") == {
        "communityGalleryImageId": "/CommunityGalleries/ClusterAPI-f72ceb4f-5159-4c26-a0fe-"
        "2ea738f0d019/Images/capi-ubun2-2404/Versions/1.30.4"
    }


@pytest.mark.parametrize(
    ("text", "value"), [(-1, -1), ("0.05", 0.05), ("50m", 0.05), ("1e-2", 0.01), ("2Ki", 2048)]
)
def test_a_quantity_becomes_a_plain_number(text, value):
    assert number(text) == value


async def test_azure_json_has_upstreams_fields():
    limits = [
        {"name": "defaultRateLimit", "config": {"cloudProviderRateLimitQPS": "1.5"}},
        {"name": "diskRateLimit", "config": {"cloudProviderRateLimit": True}},
    ]
    edits = {"AzureCluster/demo/cloudProviderConfigOverrides/rateLimits": limits}
    async with stored(manifest(edits=edits)) as objects:
        scope = scopes(objects)[0]
        subscription = objects.list(AzureCluster)[0].spec.subscription_id
    credential = NodeCredential("tenant", managed=True, client_id="client")
    assert json.loads(azure_json(scope, credential, None)) == {
        "cloud": "AzurePublicCloud",
        "tenantId": "tenant",
        "subscriptionId": subscription,
        "resourceGroup": "demo",
        "securityGroupName": "demo-node-nsg",
        "securityGroupResourceGroup": "demo",
        "location": "eastus",
        "vmType": "vmss",
        "vnetName": "demo-vnet",
        "vnetResourceGroup": "demo",
        "subnetName": "node-subnet",
        "routeTableName": "demo-node-routetable",
        "loadBalancerSku": "Standard",
        "loadBalancerName": "",
        "maximumLoadBalancerRuleCount": 250,
        "useManagedIdentityExtension": True,
        "useInstanceMetadata": True,
        "enableVmssFlexNodes": True,
        "userAssignedIdentityID": "client",
        "cloudProviderRateLimitQPS": 1.5,
        "diskRateLimit": {"cloudProviderRateLimit": True},
    }
