"""Values to try in the fields of upstream's CRDs, and the neighbours that some of them need."""

import base64
import re

GROUP = "/subscriptions/s/resourceGroups/g"
IDENTITY = f"{GROUP}/providers/Microsoft.ManagedIdentity/userAssignedIdentities"
OWN_GROUP = "/subscriptions/s/resourceGroups/demo"
NETWORK_TYPES = {
    "vnet.id": "virtualNetworks",
    "subnet.id": "virtualNetworks/demo-vnet/subnets",
    "subnets.id": "virtualNetworks/demo-vnet/subnets",
    "securityGroup.id": "networkSecurityGroups",
    "routeTable.id": "routeTables",
    "natGateway.id": "natGateways",
    "LB.id": "loadBalancers",
}
VM = {"vmSize": "Standard_D2s_v3", "osDisk": {"osType": "Linux"}}


def embedded(group, kind, **spec):
    version = f"{group}.azure.com/v1api20240901"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": "demo"}, "spec": spec}


def resources(kind, **spec):
    if kind == "ResourceGroup":
        return [embedded("resources", kind, location="eastus", **spec)]
    return [embedded("containerservice", kind, owner={"name": "demo"}, **spec)]


EMBEDDED = {
    "AzureASOManagedCluster": "ResourceGroup",
    "AzureASOManagedControlPlane": "ManagedCluster",
    "AzureASOManagedMachinePool": "ManagedClustersAgentPool",
}
PLAIN = {
    "AzureCluster": {
        "location": "eastus",
        "subscriptionID": "s",
        "networkSpec": {"subnets": [{"name": "a", "role": "node"}]},
    },
    "AzureMachine": VM,
    "AzureMachinePool": {"location": "eastus", "template": VM},
    "AzureMachinePoolMachine": {"providerID": "a"},
    "AzureClusterIdentity": {
        "type": "ServicePrincipal",
        "tenantID": "t",
        "clientID": "c",
        "clientSecret": {"name": "a"},
        "allowedNamespaces": {},
    },
    "AzureManagedCluster": {},
    "AzureManagedControlPlane": {
        "version": "v1.34.3",
        "location": "eastus",
        "subscriptionID": "s",
        "resourceGroupName": "demo",
        "identityRef": {"name": "a"},
    },
    "AzureManagedMachinePool": {"mode": "User", "sku": "Standard_D2s_v3"},
    **{kind: {"resources": resources(inner)} for kind, inner in EMBEDDED.items()},
}

PRIVATE = {"networkSpec": {"apiServerLB": {"type": "Internal"}}}
RULE = {"securityGroup": {"securityRules": [{"priority": 200}]}}
LINK = {"privateEndpoints": [{"privateLinkServiceConnections": [{"privateLinkServiceID": GROUP}]}]}
NAME_LABEL = "kubernetes.io/metadata.name"
SELECTOR = {"matchExpressions": [{"key": NAME_LABEL, "operator": "In", "values": ["default"]}]}


def bastion(**subnet):
    return {"bastionSpec": {"azureBastion": {"subnet": {"name": "z", "role": "bastion", **subnet}}}}


def frontend(balancer, **more):
    return {"networkSpec": {balancer: {"frontendIPs": [{"name": "f", **more}]}}}


# By the start of a field's path, within the spec or a pool's template.
NEIGHBOURS = [
    ("networkSpec.privateDNS", PRIVATE),
    ("networkSpec.controlPlaneOutboundLB", PRIVATE),
    ("networkSpec.apiServerLB.frontendIPs.", frontend("apiServerLB", publicIP={})),
    ("networkSpec.subnets.securityGroup.securityRules", {"networkSpec": {"subnets": [RULE]}}),
    ("networkSpec.subnets.privateEndpoints", {"networkSpec": {"subnets": [LINK]}}),
    ("virtualNetwork.subnet.privateEndpoints", {"virtualNetwork": {"subnet": LINK}}),
    ("bastionSpec.azureBastion.subnet", bastion()),
    ("bastionSpec.azureBastion.subnet.securityGroup", bastion(securityGroup={"name": "g"})),
    ("bastionSpec.azureBastion.subnet.securityGroup.securityRules", bastion(**RULE)),
    ("bastionSpec.azureBastion.subnet.natGateway.ip", bastion(natGateway={"name": "n"})),
    ("bastionSpec.azureBastion.enableT", {"bastionSpec": {"azureBastion": {"sku": "Standard"}}}),
    ("userAssignedIdentities", {"identity": "UserAssigned"}),
    ("systemAssignedIdentityRole", {"identity": "SystemAssigned"}),
    ("roleAssignmentName", {"identity": "SystemAssigned"}),
    (
        "diagnostics.boot.userManaged",
        {"diagnostics": {"boot": {"storageAccountType": "UserManaged"}}},
    ),
    (
        "image.computeGallery",
        {"image": {"computeGallery": {"subscriptionID": "s", "resourceGroup": "g"}}},
    ),
    (
        "image.sharedGallery",
        {"image": {"sharedGallery": {"publisher": "p", "offer": "o", "sku": "s"}}},
    ),
    ("aadProfile", {"aadProfile": {"managed": True}}),
    ("extensions.scope.targetNamespace", {"extensions": [{"scope": {"scopeType": "Namespace"}}]}),
    ("extensions.scope.releaseNamespace", {"extensions": [{"scope": {"scopeType": "Cluster"}}]}),
    ("allowedNamespaces.selector.matchExpressions", {"allowedNamespaces": {"selector": SELECTOR}}),
    ("certPath", {"type": "ServicePrincipalCertificate"}),
    ("resourceID", {"type": "UserAssignedMSI", "clientID": ""}),
    (
        "userAssignedIdentityCredentials",
        {"type": "UserAssignedIdentityCredential", "userAssignedIdentityCredentialsPath": "a"},
    ),
]

# By the end of a field's path.
VALUES = {
    "azureEnvironment": ("AzureChinaCloud", "AzurePublicCloud"),
    "failureDomains": ({"1": {"controlPlane": False}}, {"1": {"controlPlane": True}}),
    "azureBastion.subnet.role": ("bastion", "node"),
    "azureBastion.subnet.name": ("y", "z"),
    **{
        end: [f"{OWN_GROUP}/providers/Microsoft.Network/{kind}/{name}" for name in "xy"]
        for end, kind in NETWORK_TYPES.items()
    },
    "apiServerLB.frontendIPsCount": (1, 2),
    "matchExpressions.key": (NAME_LABEL, "other"),
    "matchExpressions.values": (["default"], ["other"]),
    "dnsServiceIP": ("10.0.0.10", "10.0.1.10"),
    "keyVaultNetworkAccess": ("Public", "Private"),
    "role": ("node", "cluster"),
    "remoteVnetName": ("hub", "spoke"),
    "systemAssignedIdentityRole.scope": (GROUP, "/subscriptions/s"),
    "sshPublicKey": [base64.b64encode(key).decode() for key in (b"ssh-rsa A", b"ssh-rsa B")],
    "storageAccountURI": ("https://a.test/", "https://b.test/"),
    "availabilityZones": (["1"], ["2"]),
    "subnetName": ("a", "demo-controlplane-subnet"),
    "osType": ("Linux", "Windows"),
    "userAssignedIdentities.providerID": (f"{IDENTITY}/a", f"{IDENTITY}/b"),
    "managedDisk.storageAccountType": ("Premium_LRS", "Standard_LRS"),
    "boot.storageAccountType": ("Managed", "Disabled"),
    "LB.type": ("Public", "Internal"),
    "LB.sku": ("Standard", "Basic"),
    "privateIP": ("10.0.0.5", "10.0.0.6"),
    "privateDNSZone": ("System", "None"),
    "identityRef.kind": ("AzureClusterIdentity", "Secret"),
    "identityRef.apiVersion": ("infrastructure.cluster.x-k8s.io/v1beta1", "v1"),
    "version": ("v1.33.5", "v1.34.3"),
    "Patches": (['{"spec": {"tags": {"k": "a"}}}'], ['{"spec": {"tags": {"k": "b"}}}']),
    "allowedNamespaces.list": (["default"], ["other"]),
    "matchLabels": ({NAME_LABEL: "default"}, {NAME_LABEL: "other"}),
    "clientSecret.name": ("a", "b"),
    "matchExpressions.operator": ("In", "NotIn"),
    "certPath": (__file__, __file__.replace("samples", "outcomes")),
    "CloudType": ("public", "china"),
}


def sample_values(kind, dotted, schema):
    if dotted == "resources":
        return [resources(EMBEDDED[kind], tags={"k": each}) for each in "ab"]
    for end, values in VALUES.items():
        if dotted.endswith(end):
            return values
    if "enum" in schema:
        return schema["enum"][:3]
    if "items" in schema:
        return [[value] for value in sample_values(kind, "", schema["items"])]
    if schema.get("type") in ("integer", "number"):
        least = max(schema.get("minimum", 5), min(5, schema.get("maximum", 6) - 1))
        return least, least + 1
    by_type = {"boolean": (True, False), "object": ({"k": "a"}, {"k": "b"})}
    if schema.get("type") == "string":
        return matching(schema.get("pattern", ""))
    return by_type.get(schema.get("type"), (5, 6))


def matching(pattern):
    pairs = (("a", "b"), ("5", "6"), ("5m", "6m"), ("5s", "6s"), ("0.5", "0.6"), ("true", "false"))
    return next(pair for pair in pairs if re.search(pattern, pair[0]))
