"""The only ways in which a reply may differ from its recording and still match.

A field is named by the end of its path.
"""

# Made up anew for each resource or subscription: there must be a value of the same type.
_GENERATED = """
    etag resourceGuid ipAddress ipPrefix macAddress internalDomainNameSuffix internalFqdn
    principalId clientId tenantId vmId properties.uniqueId keyData startTime endTime timeCreated
    createdOn updatedOn updatedBy publishedDate currentValue limit localizedValue
    placementGroupId platformUpdateDomain VirtualMachineProfileTimeCreated
    internalId dnsName
    objectId resourceUID kubeconfigs[].value startDate nodeImageVersion latestNodeImageVersion
"""

# Put on by policies of the subscriptions that were recorded.
POLICY_TAGS = (
    "azsecpack",
    "Created",
    "createdAt",
    "DateCreated",
    "platformsettings.host_environment.service.platform_optedin_for_rootcerts",
)

# Azure has them and the sandbox does not. A test holds that azkube uses none.
LEFT_OUT = {
    "a size's speed and upkeep decide nothing about a cluster": """
        ACUs CapacityReservationSupported CombinedTempDiskAndCachedIOPS
        CombinedTempDiskAndCachedReadBytesPerSecond CombinedTempDiskAndCachedWriteBytesPerSecond
        MaxWriteAcceleratorDisksAllowed MemoryPreservingMaintenanceSupported
        NvmeMaxReadBytesPerSecond NvmeMaxReadIops NvmeMaxWriteBytesPerSecond NvmeMaxWriteIops
        NvmeSizePerDiskInMiB ParentSize RdmaEnabled RetirementDateUtc UncachedDiskBytesPerSecond
        UncachedDiskIOPS VMDeploymentTypes vCPUsPerCore
    """,
    "what a publisher says of an image": """
        automaticOSUpgradeProperties features sizeInBytes sizeInGb
        eula publisherContact publisherUri
    """,
    "reported by the agent in a machine, which the sandbox does not run": """
        osName osVersion vmAgentVersion extensionHandlers enableVMAgentPlatformUpdates
        statuses[].time statuses[].message
    """,
    "previews that Azure announces in replies": """
        virtualMachineScaleSetMigrationInfo privateIPAddresses privateIPAddressesV6
    """,
}

# The sandbox answers every api-version with today's fields, so an older recording may lack these.
_NEWER = {
    "2020-06-01": "internalId",
    "2020-11-01": "hostedWorkloads tapConfigurations nicType vnetEncryptionSupported sku.tier",
    "2021-03-01": "assessmentMode",
    "2021-11-01": "timeCreated deleteOption",
    "2022-01-01": "kind allowPort25Out",
    "2022-05-01": "disableTcpStateTracking auxiliaryMode enableAcceleratedNetworking",
    "2022-11-01": "auxiliarySku",
    "2023-01-01": "ddosSettings",
    "2023-07-01": "virtualMachineProfile.timeCreated",
    "2024-03-01": "privateEndpointVNetPolicies",
    "2025-03-01": "disablePeeringRoute",
    "2025-04-01": """
        resilientVMDeletionStatus properties.platformFaultDomainCount
        networkInterfaceConfigurations[].properties.enableAcceleratedNetworking
    """,
    "2025-05-01": "defaultOutboundConnectivityEnabled",
}
_NEWER_IN_AKS = {
    "2025-02-01": """
        autoUpgradeProfile metricsProfile resourceUID backendPoolType
        networkProfile.networkPolicy scaleDownMode isDefault securityProfile
    """,
    "2025-08-01": "kind bootstrapProfile nodeProvisioningProfile sshAccess maxUnavailable",
}


def _named(path, names):
    return path.endswith(tuple(f".{name}" for name in names.split()))


def is_generated(path):
    return _named(path, _GENERATED)


def is_left_out(path):
    return any(_named(path, names) for names in LEFT_OUT.values())


def is_newer(path, api_version, url):
    newer = _NEWER_IN_AKS if "/microsoft.containerservice/" in url else _NEWER
    return any(api_version < since and _named(path, names) for since, names in newer.items())
