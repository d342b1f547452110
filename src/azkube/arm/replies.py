"""From what Azure answers to what may be sent back: a reply holds fields that no request has."""

from typing import Any

from azkube.arm.ids import ResourceId
from azkube.arm.resource import Json

_RULE = "allowBackendPortConflict enableDestinationServiceEndpoint"
_WINDOWS = "osProfile.windowsConfiguration.enableVMAgentPlatformUpdates"
_MACHINE = f"vmId timeCreated instanceView storageProfile.imageReference.exactVersion {_WINDOWS}"
# Beneath `properties`, by the last part of a type. A child that stands in its parent's list is
# found by that list's name, which is the same word.
_READ_ONLY = {
    "networksecuritygroups": "defaultSecurityRules subnets networkInterfaces flowLogs",
    "routetables": "subnets disablePeeringRoute",
    "routes": "hasBgpOverride",
    "natgateways": "subnets privateIPAddresses privateIPAddressesV6 scope type",
    "virtualnetworks": "flowLogs defaultPublicNatGateway",
    "subnets": """ipConfigurations ipConfigurationProfiles privateEndpoints purpose
        resourceNavigationLinks serviceAssociationLinks""",
    "delegations": "actions",
    "virtualnetworkpeerings": "routeServiceVips remoteVirtualNetworkEncryption",
    "privateendpoints": "networkInterfaces",
    "bastionhosts": "publicUri",
    "privatednszones": """internalId maxNumberOfRecordSets maxNumberOfVirtualNetworkLinks
        maxNumberOfVirtualNetworkLinksWithRegistration numberOfRecordSets
        numberOfVirtualNetworkLinks numberOfVirtualNetworkLinksWithRegistration""",
    "a": "fqdn isAutoRegistered",
    "publicipaddresses": "ipConfiguration",
    "frontendipconfigurations": "loadBalancingRules outboundRules inboundNatRules inboundNatPools",
    "backendaddresspools": """backendIPConfigurations loadBalancingRules outboundRule outboundRules
        inboundNatRules loadBalancerBackendAddresses.id""",
    "loadbalancerbackendaddresses": "inboundNatRulesPortMapping",
    "probes": "loadBalancingRules",
    "loadbalancingrules": _RULE,
    "inboundnatpools": _RULE,
    "inboundnatrules": f"backendIPConfiguration {_RULE}",
    "networkinterfaces": """virtualMachine macAddress primary hostedWorkloads tapConfigurations
        vnetEncryptionSupported defaultOutboundConnectivityEnabled allowPort25Out
        dscpConfiguration dnsSettings.appliedDnsServers dnsSettings.internalDomainNameSuffix
        dnsSettings.internalFqdn""",
    "virtualmachines": f"{_MACHINE} latestModelApplied modelDefinitionApplied",
    "virtualmachinescalesets": f"""uniqueId timeCreated virtualMachineProfile.timeCreated
        virtualMachineProfile.storageProfile.imageReference.exactVersion
        virtualMachineProfile.{_WINDOWS}""",
    "agentpools": "currentOrchestratorVersion nodeImageVersion eTag status",
    "availabilitysets": "virtualMachineScaleSetMigrationInfo statuses",
    "userassignedidentities": "clientId principalId tenantId",
    "roleassignments": "scope createdBy createdOn updatedBy updatedOn",
    "managedclusters": """powerState maxAgentPools currentKubernetesVersion fqdn privateFQDN
        azurePortalFQDN resourceUID oidcIssuerProfile.issuerURL
        networkProfile.loadBalancerProfile.effectiveOutboundIPs
        networkProfile.natGatewayProfile.effectiveOutboundIPs httpProxyConfig.effectiveNoProxy
        agentPoolProfiles.currentOrchestratorVersion agentPoolProfiles.nodeImageVersion
        agentPoolProfiles.eTag""",
    "virtualnetworklinks": "virtualNetworkLinkState",
}
_BESIDE_PROPERTIES = {
    "managedclusters": "eTag",
    "natgateways": "sku.tier",
    "networkinterfaces": "kind",
    "virtualmachines": "instanceId sku managedBy",
}
_OF_EVERY_TYPE = "id name type systemData resources identity.principalId identity.tenantId"


def writable(id: ResourceId, body: Json) -> Json:
    """A copy of a reply without the fields that only Azure sets."""
    kind = id.type.lower().rpartition("/")[2]
    result: Json = _without_bookkeeping(body)
    for path in f"{_OF_EVERY_TYPE} {_BESIDE_PROPERTIES.get(kind, '')}".split():
        _remove(result, path.split("."))
    attached = (result.get("identity") or {}).get("userAssignedIdentities") or {}
    attached.update({key: {} for key, value in attached.items() if value})
    _clean(kind, result)
    if kind == "userassignedidentities" and not result.get("properties"):
        result.pop("properties", None)
    return result


def _clean(kind: str, item: Json) -> None:
    properties = item.get("properties") or {}
    for path in _READ_ONLY.get(kind, "").split():
        _remove(properties, path.split("."))
    if listed := properties.get("loadBalancerBackendAddresses"):
        # A member that joined through its interface is only shown here, and stays without this.
        listed[:] = [
            each
            for each in listed
            if not (each.get("properties") or {}).get("networkInterfaceIPConfiguration")
        ]
    for key, children in properties.items():
        for child in children if isinstance(children, list) else ():
            if isinstance(child, dict):
                _clean(key.lower(), child)


def _remove(value: Any, path: list[str]) -> None:
    if isinstance(value, list):
        for item in value:
            _remove(item, path)
    elif isinstance(value, dict) and len(path) == 1:
        value.pop(path[0], None)
    elif isinstance(value, dict):
        _remove(value.get(path[0]), path[1:])


def _without_bookkeeping(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_bookkeeping(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: item if key in ("tags", "settings") else _without_bookkeeping(item)
        for key, item in value.items()
        if key not in ("etag", "provisioningState", "resourceGuid")
        and not (key == "type" and str(item).startswith("Microsoft.Network/"))
    }
