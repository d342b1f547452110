"""Every recording, and how it is replayed."""

from dataclasses import dataclass, field

from azkube.sandbox.catalog.images import CAPZ_GALLERY


@dataclass(frozen=True)
class Known:
    """A difference that stays. An exchange that has one does not count as matched."""

    reason: str
    aspects: str  # Parts of the paths that may differ. All else must still match.
    lines: tuple = ()  # Empty for any line.

    def explains(self, difference):
        where = difference.partition(": Azure")[0]
        return any(aspect.strip() in where for aspect in self.aspects.split(","))


@dataclass(frozen=True)
class Scenario:
    known: tuple = ()
    early: tuple = ()  # Lines sent while the operations before them were still running.
    order: tuple = ()  # Pairs of lines, sent at once, that Azure served the other way round.
    existing: tuple = ()  # Lines whose PUT met a resource left over from an earlier run.
    replicated: int = 0  # The line by which new identities had reached the directory.
    settings: dict = field(default_factory=dict)
    instances: dict = field(default_factory=dict)  # Scale set: the ids that Azure kept.
    skip: dict = field(default_factory=dict)  # Line: why it cannot be replayed.


def _stale_gateway(line):
    return Known("Azure's gateway had not yet heard of a deletion", ".error.", (line,))


def _no_location(line):
    return Known(
        "most running polls repeat Location, and this one does not", "header location", (line,)
    )


def _nic_operation(*lines):
    return Known("a NIC's PUT names an operation only in recordings of 2023", "header azure", lines)


def _nic_deleted(*lines):
    return Known("Azure answers a NIC's DELETE with 200 or 202", "status", lines)


def _spares(aspects, *lines):
    return Known("Azure was still removing instances that it had overprovisioned", aspects, lines)


def _gallery(name):
    return {"images": {name: ["1.1.2"]}}


def _aks(versions, *known, **others):
    """With the versions that were on offer then."""
    images = {f"{CAPZ_GALLERY}/capi-ubun2-2404": versions.split()}
    return Scenario(known, settings={"images": images}, **others)


_NAT_PREVIEW = Known(
    "a preview field, named otherwise in each version", "properties.scope, properties.type"
)
_UNASKED_IDENTITY = Known("the subscription gave the machine an identity unasked", ".identity")
_CREATED_BY = Known("Azure names the creator only in later reads", "createdBy")
_RENAMED = Known(
    "the recorder replaced a name except where it is in upper case", "ipConfigurations[].id"
)

_AS_RECORDED = """
    aso-availabilityset aso-identity aso-loadbalancer aso-public-ip aso-resourcegroup
    aso-routetable-update-keeps-route aso-vnet aso-vnet-peering
    aso-vnet-update-keeps-subnet cli-identity-management cli-natgateway-basic
    cli-network-lb-address-pool cli-network-lb-rules cli-network-nsg cli-network-public-ip
    cli-network-route-table-operation cli-network-subnet-set cli-network-usage-list
    cli-privatedns-a-record cli-privatedns-delete-missing
    cli-privatedns-link-etag cli-privatedns-zone-etag
    cli-network-vnet cli-resource-group cli-resource-group-no-wait cli-resource-patch
    cli-vm-disk-create-zones cli-vm-extension-debian cli-vm-usage
    cpa-availabilityset cpa-disk cpa-lb-backend-pool cpa-loadbalancer cpa-nsg cpa-public-ip
    cpa-resourcegroup cpa-subnet cpa-vm cpa-vmss cpa-vmss-instances
"""

REPLAYED = {name: Scenario() for name in _AS_RECORDED.split()} | {
    "aso-bastion": Scenario((_stale_gateway(35),), early=(13,)),
    "aso-privatedns": Scenario((_no_location(40),), early=(31, 32, 33, 34)),
    "aso-compute-samples": Scenario(
        (_UNASKED_IDENTITY, _spares("ipConfigurations", 40, 41, 45, 46))
    ),
    "aso-natgateway": Scenario((_NAT_PREVIEW,)),
    "aso-nsg": Scenario((_stale_gateway(28),)),
    "aso-resourcegroup-exists": Scenario(early=(6,)),
    "aso-role-assignment": Scenario(
        (_no_location(17), _CREATED_BY), settings={"principalLag": 10**12}, replicated=11
    ),
    "aso-routetable": Scenario(early=(20,), order=((20, 21),)),
    "aso-vm": Scenario((_stale_gateway(35), _no_location(41))),
    "aso-vmss": Scenario(
        (_UNASKED_IDENTITY, Known("a policy added extensions of its own", ".extensionProfile"))
    ),
    "aso-vnet-adopted": Scenario(
        (_UNASKED_IDENTITY,),
        early=(9,),
        skip={15: "Compute had not yet heard of a NIC that existed"},
    ),
    "cli-community-gallery-operations": Scenario(
        (Known("the machine's agent had not reported yet", "vmAgent, computerName", (22,)),),
        settings=_gallery("pubname-f445bfc3-95f2-42c6-8560-5d41fda00300/image000004"),
    ),
    "cli-create-vm-with-community-gallery-image": Scenario(
        (_RENAMED,), settings=_gallery("pubname-d575271c-613d-4430-bb6d-f01411393990/image000006")
    ),
    "cli-delete-dependent-resources": Scenario(
        (
            Known(
                "an old list: no states, tiers or disk", "].provisioningState, .tier, osdisk", (10,)
            ),
        ),
        early=(12, 13, 14, 15, 19, 20, 21),
        skip={29: "several ids joined into one URL by mistake, answered by a web server"},
    ),
    "cli-network-lb": Scenario((Known("Azure may cut a list into empty pages", "nextLink"),)),
    "cli-network-nic": Scenario((_nic_operation(44, 47, 51, 55, 61, 65), _nic_deleted(68, 70))),
    "cli-network-nic-lb-address-pools": Scenario((_nic_operation(5, 20, 24, 28, 32),)),
    "cli-role-assignment": Scenario((_CREATED_BY,)),
    "cli-vm-availset": Scenario(
        (Known("the recorded list was cut down", "value has", (17,)),),
        skip={18: "the sizes that an availability set has room for"},
    ),
    "cli-vm-create-state-modifications": Scenario(
        (
            _RENAMED,
            Known(
                "an unmanaged disk, replayed as a managed one",
                "osDisk.vhd, osDisk.managedDisk, osDisk.diskSizeGB",
            ),
            Known("what the machine's agent last reported", "vmAgent, computerName", (36, 52)),
        )
    ),
    "cli-vm-create-no-wait": Scenario(
        (Known("a VM's PUT may or may not name an operation", "header azure", (12,)),)
    ),
    "cli-vm-msi-no-scope": Scenario((_RENAMED, _spares("ipConfigurations", 22, 29))),
    "cli-vm-simulate-eviction": Scenario((_stale_gateway(38), _RENAMED)),
    "cli-vm-size-list": Scenario(
        (Known("the SKU list gives another figure", "nc6s_v3].resourceDiskSizeInMB"),)
    ),
    "cli-vmss-create-user-data": Scenario(instances={"vmss-custom-data": (2, 3)}),
    "cli-vmss-explicit-msi": Scenario(
        (Known("a new identity has no principal until its PATCH has ended", "id2.", (18,)),)
    ),
    "cli-vmss-flex-attach-vm": Scenario(
        (
            Known("placement is not simulated", "proximityPlacementGroup, platformFaultDomain"),
            Known("this set has no time of creation", "timeCreated", (11,)),
        )
    ),
    "cli-vmss-flex-create": Scenario(),
    "cli-vmss-flex-list-filter": Scenario(
        (
            Known(
                "the recorder did not replace a group name in upper case",
                "].id, virtualMachineScaleSet.id",
            ),
        )
    ),
    "cli-vmss-flex-scale": Scenario(),
    "cli-vmss-nics": Scenario(
        (
            _spares("value has vmss1be6anic/2, value has vmss1be6anic/3", 13),
            _spares("provisioningState", 14),
        )
    ),
    "cli-vmss-simulate-eviction": Scenario(
        (
            _RENAMED,
            _spares("provisioningState", 18, 30),
            Known("Azure picks the fault domain", "platformFaultDomain", (20,)),
        ),
        instances={
            "vmss-simualte-eviction1": (2, 3),
            "vmss-simulate-eviction2": (1, 2),
            "vmss-simulate-eviction3": (1, 2),
        },
    ),
    "cli-vmss-uniform-instances": Scenario(
        (
            _spares("provisioningState", 10, 11),
            _spares("loadBalancerBackendAddresses, backendIPConfigurations", 13),
            Known("a template's NAT rule is stored as it was written", "inboundNatRules", (13,)),
            Known("what the machine's agent last reported", "vmAgent, computerName", (25, 26)),
        ),
        instances={"clitestvmss000002": (1, 3)},
        skip=dict.fromkeys(
            (33, 37, 38), "an action on the instance `*`, and the reads of its effect"
        ),
    ),
    "cli-vmss-uniform-scale-delete": Scenario(
        (Known("the recorded list was cut down", "value has", (14,)),),
        instances={"vmss1": (1, 2, 3, 5, 6)},
        skip={16: "the sizes that a scale set can change to"},
    ),
    "cli-vmss-update": Scenario((_RENAMED,)),
    "cli-vmss-update-custom-data": Scenario(),
    "cli-vmss-update-image": Scenario(
        (
            _RENAMED,
            Known("this model has no time of creation", "virtualMachineProfile.timeCreated"),
        ),
        existing=(25,),
    ),
    "cpa-natgateway": Scenario(
        (_NAT_PREVIEW, Known("what the earlier run had set is unknown", "provisioningState", (2,))),
        existing=(1, 2),
    ),
    "cpa-nic": Scenario((_nic_deleted(11),)),
    "cpa-vnet": Scenario((Known("an update is 200 in every other recording", "status", (7,)),)),
    "skus-eastus": Scenario(
        (
            Known(
                "capabilities that are newer than this sample",
                "promo].capabilities.CpuArchitectureType, d4s_v3].capabilities.SupportedEphemeral,"
                "d4s_v3].capabilities.UltraSSDAvailable",
            ),
        )
    ),
    "skus-southcentralus": Scenario((Known("transcribed without these", "zoneDetails"),)),
}

_SKU_CASE = Known("in 2023 AKS respelt the balancer's SKU once it existed", "loadBalancerSku")
_DEFAULT_PATCH = Known(
    "in 2023 the default version was a patch, and now it is a minor",
    ".kubernetesVersion, .orchestratorVersion",
)
_AKS_2023 = (_SKU_CASE, _DEFAULT_PATCH)
_NO_LTS = Known("long-term support is not simulated", "supportPlan")
_OFFERED_2023 = "1.24.9 1.24.10 1.25.5 1.25.6 1.26.0 1.26.3 1.27.1"


def _echoed(*lines):
    aspects = "].nodeLabels, ].tags"
    return Known("only the reply to a PUT repeats a pool's empty maps", aspects, lines)


def _stages(*lines):
    return Known("AKS may name a stage where the sandbox says InProgress", ".status", lines)


def _not_latest(*lines):
    return Known("a running operation carried a passing error", ".error", lines)


REPLAYED |= {
    "aso-aks": _aks(
        "1.33.5",
        _stages(*range(6, 10), *range(15, 19), 25, 26, 27),
        _echoed(4, 13, 22),
        _not_latest(60, 61, 62),
        Known("what the earlier run had set is unknown", "addonProfiles, sku.tier"),
        Known("the earlier run had written the cluster twice", "enableAutoScaling", (3,)),
        existing=(1, 4),
    ),
    "aso-aks-create": _aks("1.33.5", _stages(*range(7, 13), 23, 24, 25, 29, 30, 31), _echoed(4)),
    "cli-aks-abort": _aks(
        "1.25.6",
        _DEFAULT_PATCH,
        Known("Azure added an add-on of its own", "addonProfiles", (5,)),
        early=(4, 5),
    ),
    "cli-aks-node-image": _aks(
        "1.23.12",
        *_AKS_2023,
        Known(
            "this recording is older than the api-version that it names",
            "supportPlan, workloadAutoScalerProfile, sku.name",
        ),
        early=(8,),
    ),
    "cli-aks-stop-and-start": _aks("1.27.7", *_AKS_2023, _echoed(3), _not_latest(15, 16, 17)),
    "cli-aks-default": _aks("1.25.6", *_AKS_2023),
    "cli-aks-nodepool-autoscaler": _aks("1.25.6", *_AKS_2023),
    "cli-aks-nodepool-labels": _aks("1.25.6", *_AKS_2023),
    "cli-aks-nodepool-scale-delete": _aks("1.25.6", *_AKS_2023),
    "cli-aks-spot-pool": _aks("1.25.6", *_AKS_2023),
    "cli-aks-system-pool": _aks("1.25.6", *_AKS_2023),
    "cli-aks-upgrade": _aks(_OFFERED_2023, _SKU_CASE, _NO_LTS),
    "cli-aks-upgrade-profile": _aks(
        _OFFERED_2023,
        _SKU_CASE,
        _NO_LTS,
        Known("no version is a preview here", "isPreview", (12, 13)),
        Known("the outbound address appears part-way through", "OutboundIPs", (5, 6, 7, 8)),
        Known("the kubelet's identity appears part-way through", "identityProfile", (7, 8)),
        Known("add-ons are stored as written", "httpApplicationRouting", (15, 19)),
    ),
    "cpa-aks": _aks(
        "1.30.9",
        _echoed(2, 7),
        _not_latest(14),
        Known("Azure may cut a list into empty pages", "nextLink", (10,)),
    ),
}
