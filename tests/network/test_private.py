"""Private clusters among other people's networks and zones, through the command line."""

import socket

import pytest

from tests.support.scenarios import GROUP, OWN_GROUP, SUBSCRIPTION, is_ready, of_type
from tests.support.schemas import put_problems
from tests.support.shared import shared
from tests.support.wiretap import wiretapped
from tests.support.yamls import dump_all, load_all

HUB_GROUP = f"{SUBSCRIPTION}/resourceGroups/hub"
HUB = f"{HUB_GROUP}/providers/Microsoft.Network/virtualNetworks/hub"
NETWORK = f"{GROUP}/providers/Microsoft.Network"
VAULT = f"{HUB_GROUP}/providers/Microsoft.KeyVault/vaults/keys"


class Manifest:
    def __init__(self, azkube, flavor="-private", planes=1, workers=0):
        self.azkube = azkube
        text = shared("upstream", "templates", f"cluster-template{flavor}.yaml").read_text()
        self.objects = load_all(text)
        self.cluster = next(each for each in self.objects if each["kind"] == "AzureCluster")
        self.spec = self.cluster["spec"]
        self.network = self.spec["networkSpec"]
        counts = {"CONTROL_PLANE_MACHINE_COUNT": str(planes), "WORKER_MACHINE_COUNT": str(workers)}
        self.variables = OWN_GROUP | counts

    def run(self, command, *more, status=0):
        file = self.azkube.folder / "cluster.yaml"
        file.write_text(dump_all(self.objects))
        values = ("--env-file", shared("upstream", "templates.env"))
        return self.azkube(command, "-f", file, *values, *more, env=self.variables, status=status)

    def apply(self, *more, status=0):
        return self.run("apply", "--yes", "--timeout", "60s", *more, status=status)


def make_hub(arm):
    arm.put(HUB_GROUP, {"location": "eastus"})
    space = {"addressSpace": {"addressPrefixes": ["172.20.0.0/16"]}}
    arm.put(HUB, {"location": "eastus", "properties": space})


def link(arm, zone, name):
    properties = {"virtualNetwork": {"id": HUB}, "registrationEnabled": False}
    arm.put(f"{zone}/virtualNetworkLinks/{name}", {"location": "global", "properties": properties})


@pytest.mark.thorough
def test_a_cluster_in_a_borrowed_zone_adds_and_removes_only_its_own(azkube):
    arm, zone = azkube.arm, f"{HUB_GROUP}/providers/Microsoft.Network/privateDnsZones/corp.internal"
    make_hub(arm)
    arm.put(zone, {"location": "global"})
    link(arm, zone, "theirs")
    wiki = {"properties": {"ttl": 60, "aRecords": [{"ipv4Address": "172.20.0.9"}]}}
    arm.put(f"{zone}/A/wiki", wiki)
    before = azkube.resources(), arm.get(zone)
    manifest = Manifest(azkube, planes=3)
    manifest.network |= {
        "privateDNSZoneName": "corp.internal",
        "privateDNSZoneResourceGroup": "hub",
    }
    manifest.network["vnet"]["peerings"] = [{"resourceGroup": "hub", "remoteVnetName": "hub"}]
    connection = {"privateLinkServiceID": VAULT, "groupIDs": ["vault"]}
    manifest.network["subnets"][1] |= {
        "privateEndpoints": [{"name": "keys", "privateLinkServiceConnections": [connection]}],
        "serviceEndpoints": [{"service": "Microsoft.Storage", "locations": ["eastus"]}],
    }

    with wiretapped(azkube) as writes:
        manifest.apply()
        puts = [write[1:] for write in writes() if write[0] == "PUT"]
        assert [problem for put in puts for problem in put_problems(*put)] == []

    assert "server: https://apiserver.corp.internal:6443" in azkube("kubeconfig", "demo").stdout
    record = arm.get(f"{zone}/A/apiserver")["properties"]
    assert record["aRecords"] == [{"ipv4Address": "10.0.0.100"}]
    links = {id.rpartition("/")[2] for id in of_type(azkube, "virtualNetworkLinks")}
    assert links == {"theirs", "demo-vnet-link"}
    [back] = arm.get(HUB)["properties"]["virtualNetworkPeerings"]
    assert back["properties"]["peeringState"] == "Connected"
    assert arm.get(f"{NETWORK}/privateEndpoints/keys")
    assert not arm.get(f"{NETWORK}/loadBalancers/demo-internal-lb")["properties"]["inboundNatRules"]
    assert manifest.run("plan", "-o", "json").json()["changes"] == []

    deleted = azkube("delete", "demo", "--yes", "-o", "json")

    assert {each["id"] for each in deleted.json()["kept"]} == {zone, HUB_GROUP}
    assert "it holds" not in deleted.stderr, "the plan foresaw that nothing of ours would stay"
    assert (azkube.resources(), arm.get(zone)) == before
    assert arm.get(HUB)["properties"]["virtualNetworkPeerings"] == []
    assert arm.get(f"{zone}/A/wiki")


@pytest.mark.thorough
def test_a_cluster_out_of_reach_says_so_goes_on_with_a_proxy_and_spares_a_shared_zone(azkube):
    arm, zone = azkube.arm, f"{NETWORK}/privateDnsZones/demo.capz.io"
    manifest = Manifest(azkube)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dead = f"http://me:hunter2hunter2@127.0.0.1:{closed.getsockname()[1]}"
        failure = manifest.apply("--workload-proxy", dead, status=1)
    assert "cannot reach the private API endpoint" in failure.stderr
    assert "--workload-proxy URL" in failure.stderr
    assert "hunter2" not in failure.stdout + failure.stderr
    assert f"proxy-url: {dead}" in azkube("kubeconfig", "demo", "--workload-proxy", dead).stdout

    arm.put(
        f"{zone}/A/apiserver", {"properties": {"ttl": 1, "aRecords": [{"ipv4Address": "10.9.9.9"}]}}
    )
    manifest.spec["bastionSpec"]["azureBastion"] = {"sku": "Standard", "enableTunneling": True}
    manifest.spec["additionalTags"] = {"team": "blue"}
    manifest.apply("--workload-proxy", azkube.sandbox.info().proxy_url)
    bastion = arm.get(f"{NETWORK}/bastionHosts/demo-azure-bastion")
    assert (bastion["sku"]["name"], bastion["properties"]["enableTunneling"]) == ("Standard", True)
    assert arm.get(f"{zone}/A/apiserver")["properties"]["aRecords"] == [
        {"ipv4Address": "10.0.0.100"}
    ]
    assert arm.get(f"{zone}/virtualNetworkLinks/demo-vnet-link")["tags"]["team"] == "blue"

    manifest.spec["bastionSpec"]["azureBastion"] = {}
    manifest.network["privateDNSZone"] = "None"
    refusal = manifest.apply(status=1).stderr
    assert 'from "Standard" to "Basic"' in refusal
    assert "from System to None" in refusal

    del manifest.spec["bastionSpec"], manifest.network["privateDNSZone"]
    manifest.apply()
    assert [id for id in azkube.resources() if "bastion" in id.lower()] == []

    make_hub(arm)
    link(arm, zone, "theirs")
    kept = azkube("delete", "demo", "--yes", "-o", "json").json()["kept"]
    assert {each["id"] for each in kept} == {zone, GROUP}
    assert of_type(azkube, "virtualNetworkLinks") == [f"{zone}/virtualNetworkLinks/theirs"]
    assert arm.get(f"{zone}/A/apiserver") is None


def test_infrastructure_that_another_tool_manages_is_only_read(azkube):
    arm = azkube.arm
    manifest = Manifest(azkube)
    manifest.cluster["metadata"]["annotations"] = {"cluster.x-k8s.io/managed-by": "terraform"}
    manifest.network |= {"privateDNSZone": "None"}
    del manifest.network["controlPlaneOutboundLB"], manifest.network["nodeOutboundLB"]
    assert "does not exist" in manifest.apply(status=1).stderr
    assert azkube.writes() == []

    arm.put(GROUP, {"location": "eastus"})
    standard = {"location": "eastus", "sku": {"name": "Standard"}}
    static = {"properties": {"publicIPAllocationMethod": "Static"}}
    address = arm.put(f"{NETWORK}/publicIPAddresses/out", standard | static)
    sends = {"properties": {"publicIpAddresses": [{"id": address["id"]}]}}
    way_out = {"natGateway": {"id": arm.put(f"{NETWORK}/natGateways/out", standard | sends)["id"]}}
    subnets = [
        {"name": name, "properties": {"addressPrefix": f"10.{index}.0.0/16", **way_out}}
        for index, name in enumerate(("control-plane-subnet", "node-subnet"))
    ]
    space = {"addressSpace": {"addressPrefixes": ["10.0.0.0/8"]}, "subnets": subnets}
    vnet, id = f"{NETWORK}/virtualNetworks/demo-vnet", f"{NETWORK}/loadBalancers/demo-internal-lb"
    arm.put(vnet, {"location": "eastus", "properties": space})
    rule = {
        "frontendIPConfiguration": {"id": f"{id}/frontendIPConfigurations/api"},
        "backendAddressPool": {"id": f"{id}/backendAddressPools/demo-internal-lb-backendPool"},
        "protocol": "Tcp",
        "frontendPort": 6443,
        "backendPort": 6443,
    }
    frontend = {"subnet": {"id": f"{vnet}/subnets/control-plane-subnet"}}
    properties = {
        "frontendIPConfigurations": [{"name": "api", "properties": frontend}],
        "backendAddressPools": [{"name": "demo-internal-lb-backendPool"}],
        "loadBalancingRules": [{"name": "api", "properties": rule}],
    }
    arm.put(id, standard | {"properties": properties})
    before, prepared = azkube.resources(), len(azkube.writes())

    manifest.apply()
    assert [is_ready(each) for each in azkube.items("clusters")] == [True]
    azkube("delete", "demo", "--yes")

    paths = [call["path"] for call in azkube.writes()[prepared:]]
    assert [p for p in paths if "Microsoft.Network" in p and "networkInterfaces" not in p] == []
    assert azkube.resources() == before
