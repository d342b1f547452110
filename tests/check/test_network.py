"""The rules for AzureCluster and its identity: one edit of a valid manifest, and what it gives."""

import copy
import re

import pytest
import yaml

from azkube.check.registry import pages_in
from tests.support.checking import findings

GUID = "11111111-0000-4000-8000-000000000001"
STORAGE = f"/SUBSCRIPTIONS/{GUID}/resourcegroups/g/providers/microsoft.storage/storageaccounts/a"
BASE = yaml.safe_load(f"""
identity:
  apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
  kind: AzureClusterIdentity
  metadata: {{name: id}}
  spec: {{type: WorkloadIdentity, tenantID: {GUID}, clientID: {GUID}, allowedNamespaces: {{}}}}
cluster:
  apiVersion: cluster.x-k8s.io/v1beta2
  kind: Cluster
  metadata: {{name: pier}}
  spec:
    infrastructureRef: {{apiGroup: infrastructure.cluster.x-k8s.io, kind: AzureCluster, name: pier}}
    controlPlaneRef: {{apiGroup: controlplane.cluster.x-k8s.io, kind: KubeadmControlPlane, name: c}}
    clusterNetwork: {{pods: {{cidrBlocks: [192.168.0.0/16]}}}}
azure:
  apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
  kind: AzureCluster
  metadata: {{name: pier}}
  spec:
    location: West Europe
    subscriptionID: {GUID}
    identityRef: {{kind: AzureClusterIdentity, name: id}}
    networkSpec:
      vnet: {{name: net, cidrBlocks: [10.8.0.0/16]}}
      subnets:
      - {{name: control, role: control-plane, cidrBlocks: [10.8.0.0/24]}}
      - {{name: nodes, role: node, cidrBlocks: [10.8.1.0/24]}}
workers:
  apiVersion: cluster.x-k8s.io/v1beta2
  kind: MachineDeployment
  metadata: {{name: w}}
  spec:
    clusterName: pier
    replicas: 3
    template:
      spec:
        clusterName: pier
        bootstrap: {{dataSecretName: s}}
        infrastructureRef:
          {{apiGroup: infrastructure.cluster.x-k8s.io, kind: AzureMachineTemplate, name: w}}
vm:
  apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
  kind: AzureMachineTemplate
  metadata: {{name: w}}
  spec: {{template: {{spec: {{vmSize: Standard_D2s_v3, osDisk: {{osType: Linux}}}}}}}}
""")

SPEC, ID = "azure.spec", "identity.spec"
NET = f"{SPEC}.networkSpec"
VNET, PLANE, NODES = f"{NET}.vnet", f"{NET}.subnets[0]", f"{NET}.subnets[1]"
RULES, API = f"{PLANE}.securityGroup.securityRules", f"{NET}.apiServerLB"
BASTION, PEERS = f"{SPEC}.bastionSpec.azureBastion", f"{VNET}.peerings"
PORTS, OUT = f"{NET}.additionalAPIServerLBPorts", f"{NET}.nodeOutboundLB"
RANGES, ALLOWED = "cluster.spec.clusterNetwork", f"{ID}.allowedNamespaces"
NICS = "vm.spec.template.spec.networkInterfaces"
BORROWED = {
    VNET: {"name": "hub", "resourceGroup": "other"},
    f"{PLANE}.cidrBlocks": None,
    f"{NODES}.cidrBlocks": None,
}
DUAL = {f"{VNET}.cidrBlocks": ["10.8.0.0/16", "fd00:1::/56"]}


def edited(edits):
    objects = copy.deepcopy(BASE)
    for path, value in edits.items():
        *steps, last = [int(x) if x.isdigit() else x for x in re.findall(r"\w+", path)]
        holder = objects
        for step in steps:
            holder = holder[step] if isinstance(step, int) else holder.setdefault(step, {})
        if value is None:
            del holder[last]
        else:
            holder[last] = copy.deepcopy(value)
    return list(objects.values())


NOTE = "private-api-endpoint"
"""No mistake: every private cluster gets it."""


def ours(objects):
    names = {page.name for group in ("network", "reading") for page in pages_in(group)}
    return [each for each in findings(objects) if each.rule in names - {NOTE}]


def verdicts(objects):
    short = {each["kind"]: key for key, each in BASE.items()}
    return [
        (f.rule + "?" * (f.severity == "warning"), f"{short.get(f.kind)}.{f.position.field}")
        for f in ours(objects)
    ]


def nsg(name="r", **fields):
    anything = dict.fromkeys(("source", "sourcePorts", "destination"), "*")
    usual = {"description": "d", "protocol": "Tcp", "priority": 300, "destinationPorts": "80"}
    rule = {"name": name, **anything, **usual, **fields}
    return {key: value for key, value in rule.items() if value is not None}


def internal(address):
    return {"type": "Internal", "frontendIPs": [{"name": "f", "privateIP": address}]}


def public(name):
    return {"frontendIPs": [{"name": "f", "publicIP": {"name": "ip", "dnsName": name}}]}


def endpoint(**fields):
    connections = [{"privateLinkServiceID": STORAGE}]
    return [{"name": "pe", "privateLinkServiceConnections": connections, **fields}]


def service(name, *locations):
    return [{"service": name, "locations": list(locations)}]


def peer(name="hub", **fields):
    return {"remoteVnetName": name, **fields}


def tags(count):
    return {f"k{number}": "v" for number in range(count)}


def bastion(cidr="10.8.2.0/26", **fields):
    return {"subnet": {"cidrBlocks": [cidr], **fields}}


def case(rule, path, bad, good, below="", given=None, at=None):
    """`path` set to `bad` gives `rule` ("?" marks a warning) there; `good` gives nothing."""
    edits = [{**(given or {}), path: value} for value in (bad, good)]
    return pytest.param(*edits, (rule, at or path + below), id=f"{rule}-{path[-24:]}")


N0, N1 = f"{NODES}.cidrBlocks[0]", f"{NODES}.cidrBlocks"
USES = {"forwardPeeringProperties": {"useRemoteGateways": True}}
GIVES = {"reversePeeringProperties": {"allowGatewayTransit": True}}
DENY = {"action": "Deny", "destinationPorts": "*"}
PRIVATE = {API: internal("10.8.0.100")}
NO_SOURCE = {"source": None}
# fmt: off
CASES = [
    case("invalid-network-range", N0, "10.8.1.0", "10.8.1.0/25"),
    case("invalid-network-range", N0, "10.8.1.0/255.255.255.0", "10.8.1.0/25"),
    case("invalid-network-range", N0, "10.8.1.64/25", "10.8.1.64/26"),
    case("invalid-network-range", f"{VNET}.cidrBlocks[0]", "ten", "10.0.0.0/8"),
    case("reserved-network-range", f"{VNET}.cidrBlocks", ["10.8.0.0/16", "168.0.0.0/8"],
         ["10.8.0.0/16", "100.64.0.0/10"], "[1]"),
    case("subnet-outside-vnet", N0, "10.9.0.0/24", "10.8.255.0/24"),
    case("subnet-outside-vnet", N0, "10.10.0.0/23", "10.10.0.0/24",
         given={f"{VNET}.cidrBlocks": ["10.8.0.0/16", "10.10.0.0/24"]}),
    case("subnet-outside-vnet", N1, None, ["10.8.4.0/22"], "[0]"),
    case("subnet-outside-vnet", BASTION, {}, bastion(), ".subnet.cidrBlocks[0]"),
    case("overlapping-ranges", N0, "10.8.0.0/20", "10.8.16.0/20"),
    case("overlapping-ranges", f"{PLANE}.cidrBlocks", ["10.1.2.0/24"], ["10.2.2.0/24"], "[0]",
         {VNET: {}, N1: None}),
    case("overlapping-ranges", f"{VNET}.cidrBlocks", ["10.8.0.0/16", "10.8.1.0/24"],
         ["10.8.0.0/16", "10.9.0.0/24"], "[1]"),
    case("invalid-subnet-size", N0, "10.8.1.0/30", "10.8.1.0/28"),
    case("invalid-subnet-size", N1, ["10.8.1.0/24", "fd00:1::/60"],
         ["10.8.1.0/24", "fd00:1::/64"], "[1]", DUAL),
    case("subnet-lacks-ip-family", N1, ["10.8.1.0/24"], ["10.8.1.0/24", "fd00:1::/64"], "", DUAL),
    case("subnet-lacks-ip-family", N1, ["fd00:1::/64"], ["10.8.1.0/24", "fd00:1::/64"], "", DUAL),
    case("subnet-too-small", "workers.spec.replicas", 252, 250, at=N0),
    case("subnet-too-small?", "workers.spec.replicas", 251, 250, at=N0),
    case("subnet-too-small", NICS, [{"privateIPConfigs": 84}], [{"privateIPConfigs": 62}], at=N0),
    case("pod-range-overlaps-subnet?", f"{RANGES}.pods.cidrBlocks[0]", "10.8.0.0/16",
         "10.8.128.0/17"),
    case("service-range-overlaps-subnet?", f"{RANGES}.services.cidrBlocks", ["10.8.1.0/24"],
         ["10.9.0.0/16"], "[0]"),
    case("service-range-overlaps-subnet?", N0, "10.100.0.0/24", "10.112.0.0/24",
         given={VNET: {}}, at=f"{RANGES}.services.cidrBlocks"),
    case("ipv6-pods-without-ipv6-network?", f"{RANGES}.pods.cidrBlocks[0]", "fd00:2::/56",
         "10.9.0.0/16"),
    case("invalid-security-rule", RULES, [nsg(priority=99)], [nsg(priority=100)], "[0].priority"),
    case("invalid-security-rule", RULES, [nsg(priority=None)], [nsg(priority=4096)],
         "[0].priority"),
    case("invalid-security-rule", RULES, [nsg(description="d" * 141)],
         [nsg(description="d" * 140)], "[0].description"),
    case("invalid-security-rule", RULES, [nsg(destinationPorts="80,443")],
         [nsg(destinationPorts="80-443")], "[0].destinationPorts"),
    case("invalid-security-rule", RULES, [nsg(source="10.0.0.256")],
         [nsg(source="Storage.WestUS")], "[0].source"),
    case("invalid-security-rule", RULES, [nsg(sources=["10.0.0.1"])],
         [nsg(sources=["10.0.0.1"], **NO_SOURCE)], "[0].source"),
    case("invalid-security-rule", RULES, [nsg(sources=["Internet"], **NO_SOURCE)],
         [nsg(source="Internet")], "[0].sources[0]"),
    case("invalid-security-rule", RULES, [nsg(source="::/0", destination="10.0.0.1")],
         [nsg(source="::/0")], "[0].destination"),
    case("invalid-security-rule", RULES, [nsg(sources=["10.0.0.9", "10.0.0.0/24"], **NO_SOURCE)],
         [nsg(sources=["10.0.1.9", "10.0.0.0/24"], **NO_SOURCE)], "[0].sources[0]"),
    case("invalid-security-rule", RULES, [nsg(source="Any")], [nsg()], "[0].source"),
    case("invalid-security-rule?", RULES, [nsg(source="10.0.0.5/24")],
         [nsg(source="10.0.0.5/32")], "[0].source"),
    case("invalid-security-rule?", RULES, [nsg(destination="vpn.example.com")],
         [nsg(destination="AzureFrontDoor.Backend")], "[0].destination"),
    case("incomplete-security-rule?", RULES, [nsg(sourcePorts=None)], [nsg()], "[0].sourcePorts"),
    case("security-rule-conflict", RULES, [nsg(), nsg("s")],
         [nsg(), nsg("s", direction="Outbound")], "[1].priority"),
    case("security-rule-conflict", f"{NODES}.securityGroup.securityRules", [nsg(priority=301)],
         [nsg()], "[0].name",
         {RULES: [nsg()], f"{PLANE}.securityGroup.name": "g", f"{NODES}.securityGroup.name": "g"}),
    case("default-security-rule-conflict", RULES, [nsg(priority=2200)],
         [nsg(priority=2200, destinationPorts="22")], "[0].priority"),
    case("default-security-rule-conflict", RULES, [nsg("allow_apiserver")],
         [nsg("allow_apiserver", destinationPorts="6443")], "[0].name"),
    case("api-server-blocked", RULES, [nsg(**DENY)], [nsg(priority=4000, **DENY)], "[0].priority"),
    case("api-server-blocked?", RULES, [nsg(source="Internet", **DENY)],
         [nsg(source="Internet", **DENY), nsg("a", priority=200, destinationPorts="6443")],
         "[0].priority"),
    case("invalid-load-balancer", f"{API}.sku", "Basic", "Standard"),
    case("invalid-load-balancer", f"{API}.type", "internal", "Public"),
    case("invalid-load-balancer", f"{API}.idleTimeoutInMinutes", 31, 30),
    case("invalid-load-balancer", f"{OUT}.frontendIPsCount", 17, 16),
    case("invalid-api-frontend", API, {"type": "Internal", **public("abc")}, public("abc"),
         ".frontendIPs[0].publicIP"),
    case("invalid-api-frontend", API, internal("10.8.0.9") | {"type": "Public"},
         internal("10.8.0.9"), ".frontendIPs"),
    case("invalid-api-frontend", f"{API}.frontendIPsCount", 2, 1),
    case("needs-private-cluster", API, {}, PRIVATE[API],
         given={f"{NET}.controlPlaneOutboundLB": {}}, at=f"{NET}.controlPlaneOutboundLB"),
    case("invalid-api-port", PORTS, [{"name": "p", "port": 6443}], [{"name": "p", "port": 9345}],
         "[0].port"),
    case("invalid-api-port", f"{SPEC}.controlPlaneEndpoint.port", 65535, 443),
    case("invalid-nat-gateway", f"{NODES}.natGateway.zones", ["1", "2"], ["2"]),
    case("unusable-private-ip", API, {"type": "Internal"}, internal("10.8.0.100"),
         ".frontendIPs[0].privateIP"),
    case("unusable-private-ip", API, internal("10.8.0.3"), internal("10.8.0.4"),
         ".frontendIPs[0].privateIP"),
    case("unusable-private-ip", f"{NODES}.privateEndpoints",
         endpoint(privateIPAddresses=["10.8.1.255"]), endpoint(privateIPAddresses=["10.8.1.254"]),
         "[0].privateIPAddresses[0]"),
    case("invalid-private-endpoint", f"{NODES}.privateEndpoints", endpoint(location="eastus"),
         endpoint(location="westeurope"), "[0].location"),
    case("invalid-service-endpoint", f"{NODES}.serviceEndpoints", service("Storage", "*"),
         service("Microsoft.Storage", "*"), "[0].service"),
    case("invalid-service-endpoint", f"{NODES}.serviceEndpoints", service("Microsoft.Sql"),
         service("Microsoft.Sql", "East US"), "[0].locations"),
    case("invalid-bastion", BASTION, bastion(name="b"), bastion(), ".subnet.name"),
    case("invalid-bastion", BASTION, bastion("10.8.2.0/28"), bastion(), ".subnet.cidrBlocks[0]"),
    case("invalid-bastion", f"{BASTION}.sku", "Basic", "Standard",
         given={BASTION: bastion() | {"enableTunneling": True}}),
    case("invalid-peering", PEERS, [peer(), peer("HUB")], [peer(), peer("b2")],
         "[1].remoteVnetName"),
    case("invalid-peering", PEERS, [peer("net")], [peer("net", resourceGroup="g")],
         "[0].remoteVnetName"),
    case("reserved-network-range?", f"{VNET}.cidrBlocks", ["10.8.0.0/16", "0.1.0.0/16"],
         ["10.8.0.0/16", "1.1.0.0/16"], "[1]"),
    case("invalid-gateway-transit?", PEERS, [peer(**USES)], [peer(**USES, **GIVES)],
         "[0].forwardPeeringProperties.useRemoteGateways"),
    case("invalid-azure-cluster-name", "azure.metadata.name", "a" * 45, "a" * 44),
    case("invalid-azure-cluster-name", "azure.metadata.name", "a" * 90, "1a"),
    case("invalid-azure-cluster-name", "azure.metadata.name", "a.b", "a-b"),
    case("invalid-network-name", f"{SPEC}.resourceGroup", "group.", "Grüppe_(1)"),
    case("invalid-network-name", f"{VNET}.name", "n" * 65, "n" * 64),
    case("invalid-network-name", f"{NODES}.name", "GatewaySubnet", "gateway_"),
    case("invalid-network-name", f"{NODES}.routeTable.name", "a b", "a.b"),
    case("invalid-network-name", f"{NODES}.natGateway.name", "n" * 77, "n" * 76),
    case("invalid-network-name", f"{API}.name", "n" * 79, "n" * 68),
    case("invalid-network-name", RULES, [nsg("allow web")], [nsg("allow_web")], "[0].name"),
    case("invalid-network-name", RULES, [nsg("")], [nsg("a")], "[0].name"),
    case("invalid-network-name", PEERS, [peer("r" * 20)], [peer("r" * 12)], "[0].remoteVnetName",
         {f"{VNET}.name": "n" * 64}),
    case("duplicate-network-name", f"{NODES}.name", "CONTROL", "Control2"),
    case("duplicate-network-name", f"{NODES}.natGateway.ip.name", "pip-pier-apiserver", "pip"),
    case("invalid-cluster-tags", f"{SPEC}.additionalTags", tags(48), tags(47)),
    case("invalid-cluster-tags", f"{SPEC}.additionalTags", tags(15), tags(14), given=PRIVATE),
    case("invalid-cluster-tags", f"{SPEC}.additionalTags", {"a/b": ""}, {"a_b": "/"}, ".a/b"),
    case("invalid-cluster-tags", f"{SPEC}.additionalTags", {"A": "", "a": ""}, {"a": ""}, ".a"),
    case("invalid-cluster-tags", f"{VNET}.tags.k", "v" * 257, "v" * 256),
    case("invalid-dns-label", "cluster.metadata.name", "1pier", "pier1"),
    case("invalid-dns-label", API, public("a_b.westeurope.cloudapp.azure.com"),
         public("a-b.westeurope.cloudapp.azure.com"), ".frontendIPs[0].publicIP.dnsName"),
    case("invalid-private-dns-zone", f"{NET}.privateDNSZoneName", "corp", "k.corp", given=PRIVATE),
    case("invalid-endpoint-host", f"{SPEC}.controlPlaneEndpoint.host", "https://a.b", "a.b"),
    case("invalid-subscription-id", f"{SPEC}.subscriptionID", "production", ""),
    case("unknown-cloud", f"{SPEC}.azureEnvironment", "AzureCloud", "AzurePublicCloud"),
    case("unknown-location?", f"{SPEC}.location", "westeurop", "East US 2"),
    case("unknown-location", f"{SPEC}.location", "us-east-1", "eastus"),
    case("missing-identity-ref", f"{SPEC}.identityRef", None, BASE["azure"]["spec"]["identityRef"]),
    case("missing-identity-ref", f"{SPEC}.identityRef.kind", "Secret", "AzureClusterIdentity"),
    case("identity-denies-namespace", ALLOWED, None, {}),
    case("identity-denies-namespace", ALLOWED, {"list": []}, {"list": ["default"]}),
    case("identity-denies-namespace?", f"{ALLOWED}.selector.matchLabels", {"team": "a"},
         {"kubernetes.io/metadata.name": "default"}, at=f"{ALLOWED}.selector"),
    case("identity-fields-mismatch", f"{ID}.type", "WorkloadIdentity", "UserAssignedMSI",
         given={f"{ID}.resourceID": STORAGE}, at=f"{ID}.resourceID"),
    case("identity-fields-mismatch", f"{ID}.type", "ServicePrincipal",
         "ServicePrincipalCertificate", given={f"{ID}.certPath": "/c"}, at=f"{ID}.clientSecret"),
    case("invalid-identity-id", f"{ID}.clientID", "my-app", GUID.replace("1", "A")),
    case("invalid-identity-id", f"{ID}.tenantID", "contoso", "contoso.onmicrosoft.com"),
]
# fmt: on


@pytest.mark.parametrize(("bad", "good", "expected"), CASES)
def test_one_mistake_gives_one_finding_and_its_valid_neighbour_none(bad, good, expected):
    assert verdicts(edited(bad)) == [expected]
    assert verdicts(edited(good)) == []


def test_every_rule_of_the_group_is_tried():
    tried = {each.values[2][0].rstrip("?") for each in CASES} | {"clusters-collide", NOTE}
    assert tried == {page.name for page in pages_in("network")}


@pytest.mark.parametrize(("kind", "severities"), [("Internal", ["note"]), ("Public", [])])
def test_only_a_private_cluster_is_noted_as_one(kind, severities):
    found = findings(edited({API: {"type": kind}}))
    assert [each.severity for each in found if each.rule == NOTE] == severities


@pytest.mark.parametrize(
    "edits",
    [
        BORROWED | {f"{RANGES}.pods.cidrBlocks": ["10.0.0.0/14"], "workers.spec.replicas": 70000},
        {f"{RANGES}.pods.cidrBlocks": ["10.8.1.0/24"], NICS: [{"privateIPConfigs": 30}]},
        {f"{NET}.subnets": [{"name": "all", "role": "cluster", "cidrBlocks": ["10.8.0.0/20"]}]},
        {f"{SPEC}.controlPlaneEnabled": False, f"{NET}.privateDNSZoneName": "k.corp"},
    ],
    ids=["borrowed network", "Azure CNI", "one subnet", "hosted control plane"],
)
def test_what_only_looks_wrong_passes(edits):
    assert verdicts(edited(edits)) == []


def test_a_default_and_a_derived_name_are_called_so():
    (default,) = ours(edited({API: {"type": "Internal"}}))
    (derived,) = ours(edited({f"{NODES}.natGateway.name": "n" * 78}))

    assert default.is_default
    assert "10.0.0.100" in default.cause
    assert "derived from this field" in derived.cause
    assert "by 2" in derived.fix


def test_a_secret_pasted_as_a_client_id_is_not_shown():
    (finding,) = ours(edited({f"{ID}.clientID": "hunter2~secret"}))
    assert "hunter2" not in str(finding.to_json())


@pytest.mark.parametrize(
    ("edits", "field"),
    [
        ({}, None),
        ({f"{API}.name": "pier-public-lb"}, f"{API}.name"),
        ({f"{NODES}.name": "mine"}, N0),
        ({"azure.metadata": {"name": "pier", "namespace": "b"}}, f"{SPEC}.resourceGroup"),
    ],
)
def test_clusters_may_share_a_group_and_subnets_but_no_name_or_range(edits, field):
    second = edited({"azure.metadata.name": "dock", f"{SPEC}.resourceGroup": "pier", **edits})[2]
    assert verdicts([*edited({}), second]) == ([("clusters-collide", field)] if field else [])


def test_a_template_is_held_to_the_rules_of_the_clusters_that_it_makes():
    subnets = [{"name": "n", "role": "node", "cidrBlocks": ["172.16.0.0/24"]}]
    spec = {"location": "set-by-a-patch", "networkSpec": {"subnets": subnets}}
    template = BASE["azure"] | {"kind": "AzureClusterTemplate"}

    (finding,) = ours([template | {"spec": {"template": {"spec": spec}}}])

    assert finding.rule == "subnet-outside-vnet"
    assert finding.position.field == "spec.template.spec.networkSpec.subnets[0].cidrBlocks[0]"


@pytest.mark.parametrize(
    "text", ["", "/", "::/0", "0.0.0.0/0", "fe80::1%x/64", "1.1.1.1/" + "9" * 5000]
)
def test_nonsense_in_every_address_is_reported_and_breaks_no_rule(text):
    edits = {
        f"{VNET}.cidrBlocks": [text, text],
        f"{PLANE}.cidrBlocks": [text],
        N1: [text],
        f"{NODES}.privateEndpoints": endpoint(privateIPAddresses=[text]),
        RULES: [nsg(text, source=text, destinationPorts=text)],
        API: internal(text),
        BASTION: bastion(text),
    }
    assert any(each.severity == "error" for each in ours(edited(edits)))
