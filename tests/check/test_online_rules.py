"""Each online rule against the sandbox, which refuses the same thing when the check is skipped."""

import pytest

from tests.support.azkube import running_azkube
from tests.support.online import (
    COMPUTE,
    IDENTITIES,
    LOCATION,
    NETWORKS,
    SHARED,
    apply,
    check,
    cluster,
    using,
)

VM = "spec.template.spec."
EPHEMERAL = {"osType": "Linux", "cachingType": "ReadOnly", "diffDiskSettings": {"option": "Local"}}
RESERVATION = f"{COMPUTE}/capacityReservationGroups/ours"
GALLERY_IMAGE = f"{COMPUTE}/galleries/ours/images/node"


def disk(**fields):
    return {"osDisk": {"osType": "Linux", **fields}}


def encrypted(name):
    return disk(managedDisk={"diskEncryptionSet": {"id": f"{COMPUTE}/diskEncryptionSets/{name}"}})


def market(sku, version="latest"):
    image = {"publisher": "Canonical", "offer": "ubuntu-24_04-lts", "sku": sku, "version": version}
    return {"image": {"marketplace": image}}


def network(**spec):
    return {"networkSpec": spec}


def borrowed(subnet, block, **vnet):
    named = {"name": "hub", "resourceGroup": "shared", "cidrBlocks": ["10.0.0.0/8"], **vnet}
    return network(vnet=named, subnets=[{"name": subnet, "role": "cluster", "cidrBlocks": [block]}])


def peered(name):
    vnet = {"peerings": [{"remoteVnetName": name, "resourceGroup": "shared"}]}
    return network(vnet=vnet)


def labelled(label):
    address = {"name": "api", "dnsName": f"{label}.{LOCATION}.cloudapp.azure.test"}
    return network(apiServerLB={"frontendIPs": [{"name": "api", "publicIP": address}]})


def sized(size, **vm):
    return {"vm": {"vmSize": f"Standard_{size}", **vm}}


# By cluster name: the rule, the end of its field, the mistake, and Azure's words for it.
REFUSED = {
    "place": (
        "location-not-offered",
        "location",
        {"azure": {"location": "westeurop"}},
        "LocationNotAvailable",
    ),
    "size": (
        "size-not-offered",
        "vmSize",
        sized("D2s_v33"),
        "provided for the VM size is not valid",
    ),
    "zone": ("size-not-in-zone", "vmSize", sized("D2s_v4"), "SkuNotAvailable"),
    "ephemeral": (
        "size-unfit-for-disks",
        "diffDiskSettings",
        sized("D2s_v5", osDisk=EPHEMERAL),
        "Ephemeral OS disk is not supported",
    ),
    "fast": (
        "size-unfit-for-network",
        "acceleratedNetworking",
        sized("B2s", networkInterfaces=[{"acceleratedNetworking": True}]),
        "VMSizeIsNotPermittedToEnableAcceleratedNetworking",
    ),
    "host": (
        "size-unfit-for-security",
        "encryptionAtHost",
        sized("D2_v3", securityProfile={"encryptionAtHost": True}),
        "Encryption at Host is not supported",
    ),
    "spot": (
        "size-unfit-for-spot",
        "spotVMOptions",
        sized("B2s", spotVMOptions={}),
        "SkuNotAvailable",
    ),
    "quota": ("quota-exceeded", "vmSize", sized("E4s_v3"), "exceeding approved standardESv3Family"),
    "version": (
        "no-image-for-version",
        "spec.version",
        {"version": "v1.33.99"},
        "GalleryImageNotFound",
    ),
    "image": (
        "missing-image",
        "image",
        {"vm": {"image": {"id": f"{GALLERY_IMAGE}/versions/2.0.0"}}},
        "GalleryImageNotFound",
    ),
    "generation": (
        "image-mismatch",
        "vmSize",
        sized("D2s_v6"),
        "cannot boot Hypervisor Generation",
    ),
    "disk": (
        "os-disk-too-small",
        "diskSizeGB",
        {"vm": disk(diskSizeGB=20)},
        "smaller than the size of the corresponding disk",
    ),
    "keys": (
        "missing-resource",
        "diskEncryptionSet.id",
        {"vm": encrypted("lost")},
        "was not found",
    ),
    "subnet": (
        "missing-subnet",
        "subnets[0].name",
        {"azure": borrowed("typo", "10.9.0.0/24")},
        "NetcfgSubnetRangeOutsideVnet",
    ),
    "full": (
        "subnet-full",
        "subnets[0].name",
        {"azure": borrowed("tiny", "10.200.1.0/24")},
        "SubnetIsFull",
    ),
    "label": ("dns-label-taken", "dnsName", {"azure": labelled("taken")}, "DnsRecordInUse"),
    "abroad": (
        "missing-network",
        "vnet.name",
        {"azure": borrowed("nodes", "10.200.0.0/24") | {"location": "eastus"}},
        "InvalidResourceReference",
    ),
    # The engine reads what it refers to, and so meets Azure's 404 before any write.
    "identity": (
        "missing-identity",
        "providerID",
        {"vm": using(f"{IDENTITIES}/lost")},
        "does not exist",
    ),
    "peer": ("missing-peer", "remoteVnetName", {"azure": peered("gone")}, "does not exist"),
}
ALSO_FOUND = {
    "small": ("size-too-small", "vmSize", sized("B1s")),
    "closed": ("size-not-offered", "vmSize", sized("D4s_v4")),
    "premium": (
        "size-unfit-for-disks",
        "storageAccountType",
        sized("D2_v3", **disk(managedDisk={"storageAccountType": "Premium_LRS"})),
    ),
    "room": (
        "size-unfit-for-disks",
        "diskSizeGB",
        {"vm": {"osDisk": EPHEMERAL | {"diskSizeGB": 51}}},
    ),
    "many": (
        "size-unfit-for-disks",
        "dataDisks",
        {"vm": {"dataDisks": [{"nameSuffix": f"d{n}", "diskSizeGB": 8} for n in range(5)]}},
    ),
    "ultra": (
        "size-unfit-for-disks",
        "ultraSSDEnabled",
        sized("DS2_v2", additionalCapabilities={"ultraSSDEnabled": True}),
    ),
    "nics": (
        "size-unfit-for-network",
        "networkInterfaces",
        {"vm": {"networkInterfaces": [{}, {}, {}]}},
    ),
    "enclave": ("size-unfit-for-security", "vmSize", sized("DC2as_v5", **market("cvm"))),
    "launch": (
        "image-mismatch",
        "securityType",
        {"vm": {"securityProfile": {"securityType": "TrustedLaunch"}}},
    ),
    "arm": ("image-mismatch", "vmSize", {"vm": market("server-arm64")}),
    "market": ("missing-image", "image", {"vm": market("server", "1.2.3")}),
    "managed": ("missing-image", "image", {"vm": {"image": {"id": f"{COMPUTE}/images/lost"}}}),
    "reserved": (
        "missing-resource",
        "GroupID",
        {"vm": {"capacityReservationGroupID": f"{COMPUTE}/capacityReservationGroups/lost"}},
    ),
    "named": (
        "missing-network",
        "vnet.id",
        {"azure": borrowed("nodes", "10.200.0.0/24", name="lost", id=f"{NETWORKS}/lost")},
    ),
    "surge": ("no-quota-for-surge", "vmSize", sized("F2s_v2")),
}
VALID = {
    "plain": {"replicas": 3, "azure": {"location": "West Europe"}},
    "flat": {"azure": {"location": "westus"}, **sized("d2s_V4")},
    "kept-out": {"azure": {"failureDomains": {"1": {"controlPlane": False}}}, **sized("D2s_v4")},
    "fits": {
        "vm": {
            "osDisk": EPHEMERAL | {"diskSizeGB": 50},
            "networkInterfaces": [{"acceleratedNetworking": True}, {}],
        }
    },
    "cheap": sized("E4s_v3", spotVMOptions={}),
    "booked": sized("E4s_v3", capacityReservationGroupID=RESERVATION),
    "secure": {
        "vm": market("server")
        | {"securityProfile": {"securityType": "TrustedLaunch", "encryptionAtHost": True}}
    },
    "own": {
        "vm": {
            "image": {"id": GALLERY_IMAGE},
            **encrypted("keys"),
            **using(f"{IDENTITIES.upper()}/nodes"),
        }
    },
    "guest": {"azure": borrowed("nodes", "10.200.0.0/24", id=f"{NETWORKS}/hub")},
    "added": {"azure": borrowed("new", "10.200.9.0/24")},
    "peered": {"azure": peered("hub")},
    "free": {"azure": labelled("free")},
}


@pytest.fixture(scope="module")
def azure(tmp_path_factory):
    with running_azkube(tmp_path_factory.mktemp("online")) as azkube:
        azkube.start_sandbox()
        sizes = {
            "Standard_D2s_v4": {"restrictedZones": ["1"]},
            "Standard_D4s_v4": {"restricted": True},
        }
        quotas = {"standardESv3Family": 2, "standardFSv2Family": 2}
        azkube.sandbox.configure({"sizes": sizes, "quotas": quotas})
        _prepare(azkube.arm)
        yield azkube


def _prepare(arm):
    def put(id, sku=None, **properties):
        body = {"location": LOCATION, "properties": properties or None, "sku": sku}
        arm.put(id, {key: value for key, value in body.items() if value})

    for id in (SHARED, f"{IDENTITIES}/nodes", f"{COMPUTE}/diskEncryptionSets/keys"):
        put(id)
    arm.put(RESERVATION, {"location": LOCATION, "zones": ["1", "2", "3"]})
    put(f"{COMPUTE}/galleries/ours")
    put(GALLERY_IMAGE, osType="Linux", hyperVGeneration="V2")
    put(f"{GALLERY_IMAGE}/versions/1.0.0")
    put(
        f"{GALLERY_IMAGE}/versions/2.0.0", publishingProfile={"targetRegions": [{"name": "eastus"}]}
    )
    blocks = {"nodes": "10.200.0.0/24", "tiny": "10.200.1.0/29"}
    subnets = [{"name": name, "properties": {"addressPrefix": b}} for name, b in blocks.items()]
    put(f"{NETWORKS}/hub", addressSpace={"addressPrefixes": ["10.200.0.0/16"]}, subnets=subnets)
    beside, tiny = f"{SHARED}/providers/Microsoft.Network", {"id": f"{NETWORKS}/hub/subnets/tiny"}
    for number in range(3):
        configurations = [{"name": "only", "properties": {"subnet": tiny}}]
        put(f"{beside}/networkInterfaces/other-{number}", ipConfigurations=configurations)
    address = {"publicIPAllocationMethod": "Static", "dnsSettings": {"domainNameLabel": "taken"}}
    put(f"{beside}/publicIPAddresses/other", {"name": "Standard"}, **address)


@pytest.fixture(scope="module")
def findings(azure):
    """Of one run over every cluster, by the cluster's name."""
    edits = {name: case[2] for name, case in (REFUSED | ALSO_FOUND).items()} | VALID
    before = azure.writes(), len(azure.calls())
    found = check(azure, [obj for name, edit in edits.items() for obj in cluster(name, **edit)])

    assert azure.writes() == before[0]
    assert [call["path"].endswith("/usages") for call in azure.calls()[before[1] :]].count(
        True
    ) == 3
    return {name: [each for each in found if each["name"] == name] for name in edits}


@pytest.mark.parametrize("name", REFUSED | ALSO_FOUND)
def test_one_mistake_gives_one_finding_at_its_field(findings, name):
    rule, field, *_ = (REFUSED | ALSO_FOUND)[name]

    assert [each["rule"] for each in findings[name]] == [rule]
    assert findings[name][0]["field"].endswith(field)


def test_valid_clusters_give_no_finding(findings):
    assert [each for name in VALID for each in findings[name]] == []


def test_findings_name_what_would_do(findings):
    assert "westeurope" in findings["place"][0]["fix"]
    assert "Standard_D2s_v3" in findings["size"][0]["fix"]
    assert "v1.33.13, v1.34.0" in findings["version"][0]["fix"]
    assert "is in eastus" in findings["image"][0]["message"]
    assert findings["surge"][0]["severity"] == "warning"


@pytest.mark.parametrize("name", REFUSED)
def test_azure_refuses_the_same_when_the_check_is_skipped(azure, findings, name):
    _, _, edit, words = REFUSED[name]

    assert words in apply(azure, cluster(name, **edit), "--skip-checks", status=1)
