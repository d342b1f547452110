"""What to do about each of Azure's refusals, and which part of a request it is about.

An entry is for an error's code or, failing that, for the value of its `ErrorClass`.
"""

import re
from collections.abc import Sequence

from azkube.arm import governance

_QUOTA = "raise the quota, or ask for fewer or smaller machines"
_AGAIN = "run the same command again; if it recurs, "
_FIXES = {
    "quota": _QUOTA,
    "capacity": "choose another size, zone or location, or try again later",
    "forbidden": "grant the role that the message names; a new one can take 10 minutes",
    "token": "check that the identity belongs to the subscription's tenant and cloud",
    "in-use": "remove or detach what uses it",
    "ErrCode_InsufficientVCPUQuota": _QUOTA,
    "PublicIPCountLimitReached": "raise the location's quota of public IP addresses, or free some",
    "RoleAssignmentLimitExceeded": "remove role assignments that the subscription no longer needs",
    "SubscriptionNotFound": "check the subscription id, and that the identity has a role in it",
    "ReadOnlyDisabledSubscription": "have the subscription enabled again, or use another",
    "MissingSubscriptionRegistration": "register it with `az provider register --namespace NAME`",
    "ResourceGroupBeingDeleted": "wait until the group is gone, or choose another",
    "RequestDisallowedByPolicy": "change the manifest to meet the policy, or get an exemption",
    "RequestDisallowedByAzure": "no role helps: meet the condition that the message names",
    "DenyAssignmentAuthorizationFailed": "no role helps: have the deny assignment's owner lift it",
    "AllocationFailed": "choose another size or location, or try again later",
    "ZonalAllocationFailed": "choose another zone or size, or try again later",
    "ScopeLocked": "remove the lock; `az lock list` shows it",
    "PrivateIPAddressInUse": "choose another address, or free that one",
    "PodDrainFailure": "ease the disruption budget of the pods that the message names",
    **dict.fromkeys(("DnsRecordInUse", "DnsRecordIsReserved"), "choose another DNS name"),
    **dict.fromkeys(
        ("OSProvisioningTimedOut", "OSProvisioningClientError", "OSProvisioningInternalError"),
        _AGAIN + "read the boot log with `azkube logs MACHINE`, and check that the image is "
        "generalized and has a provisioning agent",
    ),
    "VMStartTimedOut": _AGAIN + "read the boot log with `azkube logs MACHINE`",
    **dict.fromkeys(
        ("SubnetIsFull", "InsufficientSubnetSize"),
        "use a larger subnet, or ask for fewer machines or addresses",
    ),
    **dict.fromkeys(
        ("NetcfgSubnetRangeOutsideVnet", "NetcfgSubnetRangesOverlap"),
        "give the subnet a range inside its network that no other subnet has",
    ),
    "SecurityRuleConflict": "give the rule a priority that no other in its direction has",
    **dict.fromkeys(
        ("LocationNotAvailableForResourceGroup", "LocationNotAvailableForResourceType"),
        "choose one of the locations that the message lists",
    ),
    **dict.fromkeys(
        ("AvailabilityZoneNotSupported", "LocationNotSupportAvailabilityZones"),
        "choose zones that the location has for this size, or none",
    ),
    "MarketplacePurchaseEligibilityFailed": "accept the image's terms with `az vm image terms "
    "accept`, or choose another image",
}
_FIELDS = {
    "quota": "vmSize hardwareProfile sku",
    "capacity": "vmSize hardwareProfile sku",
    "DnsRecordInUse": "domainNameLabel dnsSettings",
    "DnsRecordIsReserved": "domainNameLabel dnsSettings",
    "GalleryImageNotFound": "imageReference",
    "PlatformImageNotFound": "imageReference",
    "MarketplacePurchaseEligibilityFailed": "imageReference",
    "SecurityRuleConflict": "securityRules",
    "FailedIdentityOperation": "identity userAssignedIdentities",
    "LocationNotAvailableForResourceGroup": "location",
    "NetcfgSubnetRangeOutsideVnet": "addressPrefix addressPrefixes",
}


def fix_for(code: str, kind: str, message: str, details: Sequence[str]) -> str:
    """`details` are lines that begin with their own code, in which a wrapper's cause is."""
    inner = (_FIXES.get(line.partition(":")[0], "") for line in details)
    fix = _FIXES.get(code) or _FIXES.get(kind) or next(filter(None, inner), "")
    if namespace := re.search(r"namespace '([\w.]+)'", "\n".join([message, *details])):
        fix = fix.replace("NAME", namespace[1])
    return governance.fix_for([message, *details]) or fix


def field_words(code: str, kind: str) -> str:
    """The last words of the paths in a request's body that may be at fault."""
    return _FIELDS.get(code) or _FIELDS.get(kind, "")
