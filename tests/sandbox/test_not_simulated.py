"""What the sandbox does not simulate gets an error, never a made-up success or an empty list."""

import json
from base64 import urlsafe_b64decode, urlsafe_b64encode

from azkube.sandbox.arm.ids import GROUP_TYPE

ROLES = "providers/Microsoft.Authorization"
UNKNOWN = """
GET {subscription}/providers/Microsoft.Storage
GET {subscription}/providers/Microsoft.Storage/storageAccounts
GET {subscription}/providers/Microsoft.Features/providers/Microsoft.Compute/features/Other
PUT {group}/providers/Microsoft.Storage/storageAccounts/a
DELETE {group}/providers/Microsoft.Storage/storageAccounts/a
GET {group}/providers/Microsoft.Network/azureFirewalls
PUT {group}/providers/Microsoft.Resources/deployments/a
GET {vm}/runCommands
DELETE {vm}/runCommands/a
POST {vm}/runCommand
POST {vm}/deallocate?hibernate=true
GET {vm}/start
POST {vm}
OPTIONS {vm}
DELETE {group}/providers/Microsoft.Compute/virtualMachines
GET {vm}/providers/Microsoft.Insights/metrics
GET {vm}/providers/Microsoft.Network/virtualNetworks
PUT {vm}/providers/Microsoft.Network/routeTables/a
GET {vm}/providers/Microsoft.KubernetesConfiguration/extensions
GET {subscription}/providers/Microsoft.KubernetesConfiguration/extensions
POST {cluster}/listClusterUserCredential?format=azure
POST {cluster}/listClusterAdminCredential?server-fqdn=other
GET {group}/{roles}/locks?$filter=other
GET {vm}?$expand=resiliencyView
GET {vm}?$expand=instanceView,other
DELETE {vm}?$filter=a
GET {group}/providers/Microsoft.Network/networkInterfaces?$expand=ipConfigurations/subnet
GET {group}/providers/Microsoft.Network/networkInterfaces?$filter=name eq 'a'
GET {group}/providers/Microsoft.Compute/virtualMachines?$filter=name eq 'a'
GET {subscription}/providers/Microsoft.Compute/skus?$filter=name eq 'a'
GET {group}/resources?$filter=resourceType eq 'Microsoft.Storage/storageAccounts'
GET {group}/resources?$filter=tagValue eq 'a'
GET {group}/resources?$filter=name eq 'a' and name eq 'vm'
GET {group}/resources?$expand=properties
GET {group}/resources?$orderby=name
GET {group}/resources?$select=name
GET {group}/resources?$skip=1
GET {group}/resources?$top=-1
GET {group}/{roles}/roleAssignments?$filter=roleDefinitionId eq 'a'
GET {group}/{roles}/roleDefinitions?$filter=roleName eq 'Storage Blob Data Reader'
GET {group}/{roles}/roleDefinitions?$filter=other
GET /providers/Microsoft.Management/managementGroups/a/{roles}/roleAssignments
GET {subscription}/other/{roles}/permissions
GET /v1.0/servicePrincipals
"""


async def test_nothing_unknown_succeeds_or_changes_anything(azure):
    vm, body = await azure.machine()
    before = await azure.put(vm, body)
    names = {"subscription": azure.subscription, "group": azure.group, "vm": vm, "roles": ROLES}
    names["cluster"] = f"{azure.group}/providers/Microsoft.ContainerService/managedClusters/a"
    requests = [line.split(" ", 1) for line in UNKNOWN.format_map(names).strip().splitlines()]
    for kind in azure.cloud.types.values():
        if kind.name != GROUP_TYPE:
            namespace, *steps = kind.name.split("/")
            path = f"{azure.group}/providers/{namespace}/{'/a/'.join(steps)}"
            requests += [("GET", f"{path}?$expand=other"), ("GET", f"{path}/a/others")]
            requests += [("POST", f"{path}/a/other"), ("PUT", f"{path}/a/others/a")]
            if steps == [steps[0]]:
                requests.append(("GET", f"{path}?$filter=other eq 'a'"))

    answers = {}
    for method, path in requests:
        reply = await azure.send(method, path, {"location": "westeurope"})
        if (reply.status, reply.code) != (400, "NotSimulated"):
            answers[method, path] = reply.status, reply.code
    assert answers == {}
    assert await azure.get(vm) == before


async def test_top_shortens_a_page_and_loses_nothing(azure):
    await azure.machine()
    first = await azure.get(f"{azure.group}/resources?$top=1")
    second = await azure.get(first["nextLink"])
    assert [each["name"] for each in first["value"] + second["value"]] == ["vm-nic", "machines"]
    assert "nextLink" not in second


async def test_a_token_with_changed_claims_or_for_another_service_is_refused(azure):
    header, claims, signature = azure.token.split(".")
    longer = json.loads(urlsafe_b64decode(claims + "==")) | {"exp": 2**40}
    azure.token = f"{header}.{urlsafe_b64encode(json.dumps(longer).encode()).decode()}.{signature}"
    forged = await azure.send("DELETE", azure.group)
    await azure.sign_in(scope="https://vault.azure.net/.default")
    misdirected = await azure.send("DELETE", azure.group)

    assert [(reply.status, reply.code) for reply in (forged, misdirected)] == [
        (401, "InvalidAuthenticationToken"),
        (401, "InvalidAuthenticationTokenAudience"),
    ]
    await azure.sign_in(scope="https://management.azure.com/.default")
    assert (await azure.get(azure.group))["properties"]["provisioningState"] == "Succeeded"
