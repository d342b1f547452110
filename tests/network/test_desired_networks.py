"""What a private cluster asks of Azure and of its machines, with no cloud."""

import pytest

from azkube.api.azure.cluster import AzureCluster
from azkube.api.cluster import Cluster
from azkube.api.defaults import with_defaults
from azkube.api.kubeadm import KubeadmConfigSpec
from azkube.api.labels import INTERNAL_ENDPOINT
from azkube.core.own_endpoint import with_own_endpoint
from azkube.provider.desired.cluster import api_host, cluster_resources
from azkube.provider.desired.scope import Scope
from azkube.provider.unsupported import refused_fields
from azkube.runtime.objects import Objects
from tests.check.test_machines_in_clusters import edited
from tests.support.checking import findings

PRIVATE = {"apiServerLB": {"type": "Internal"}}
OWN_LINE = "echo '127.0.0.1 apiserver.demo.capz.io' >> /etc/hosts"
GUARDED = f"if [ -f /run/kubeadm/kubeadm.yaml ]; then {OWN_LINE}; fi"


def scope_of(network, **more):
    metadata = {"name": "demo", "namespace": "default"}
    spec = {"location": "eastus", "networkSpec": network, **more}
    azure = with_defaults(AzureCluster.from_json({"metadata": metadata, "spec": spec}))
    reference = {"apiGroup": azure.GROUP, "kind": azure.KIND, "name": "demo"}
    cluster = Cluster.from_json({"metadata": metadata, "spec": {"infrastructureRef": reference}})
    return Scope(cluster, azure, "s")


def dns_names(scope):
    return [r.id.name for r in cluster_resources(scope) if "privateDnsZones" in r.id.type]


def test_without_a_zone_the_endpoint_keeps_its_name():
    scope = scope_of(PRIVATE | {"privateDNSZone": "None", "privateDNSZoneName": "Corp.Example."})
    assert (dns_names(scope), api_host(scope, {})) == ([], "apiserver.corp.example")


def test_peers_of_one_name_each_get_a_link():
    peerings = [{"remoteVnetName": "hub", "resourceGroup": group} for group in ("east", "west")]
    names = dns_names(scope_of(PRIVATE | {"vnet": {"peerings": peerings}}))
    assert names == ["demo.capz.io", "demo-vnet-link", "hub-link", "hub-west-link", "apiserver"]


def test_the_private_frontend_may_be_listed_first():
    frontends = [{"name": "in", "privateIP": "10.0.0.9"}, {"name": "out", "publicIP": {}}]
    scope = scope_of({"apiServerLB": {"frontendIPs": frontends}})
    balancers = [r for r in cluster_resources(scope) if r.id.type.endswith("/loadBalancers")]
    rules = [each.body["properties"]["loadBalancingRules"][0]["properties"] for each in balancers]
    served = [rule["frontendIPConfiguration"]["id"].name for rule in rules]
    assert served == ["out", "demo-public-lb-frontEnd-internal-ip"]


@pytest.mark.parametrize(
    ("network", "bastion", "path"),
    [
        ({"privateDNSZoneName": "a.b"}, None, "privateDNSZoneName"),
        ({"controlPlaneOutboundLB": {}}, None, "controlPlaneOutboundLB"),
        (PRIVATE | {"privateDNSZoneName": "a.b/../c"}, None, "privateDNSZoneName"),
        ({"apiServerLB": {"frontendIPs": [{"name": "a", "privateIP": "1"}]}}, None, "frontendIPs"),
        ({}, {"enableTunneling": True}, "enableTunneling"),
        ({}, {"subnet": {"routeTable": {"name": "t"}}}, "routeTable"),
    ],
)
def test_what_would_have_no_effect_is_refused(network, bastion, path):
    scope = scope_of(network, bastionSpec={"azureBastion": bastion})
    assert [r.path.rpartition(".")[2] for r in refused_fields(scope.azure_cluster)] == [path]


@pytest.mark.parametrize(
    ("joins", "format", "written", "commands"),
    [
        (False, None, [], ([OWN_LINE], [])),
        (True, None, [], ([], [OWN_LINE])),
        (False, None, [f"true; {OWN_LINE}"], ([f"true; {OWN_LINE}"], [])),
        (False, None, [GUARDED], ([GUARDED], [])),
        (False, "ignition", [GUARDED], ([OWN_LINE, GUARDED], [])),
    ],
)
async def test_a_control_plane_machine_calls_itself_once_it_can(joins, format, written, commands):
    scope = scope_of(PRIVATE)
    scope.azure_cluster.metadata.annotations[INTERNAL_ENDPOINT] = "true"
    scope.cluster.spec.control_plane_endpoint.host = api_host(scope, {})
    given = KubeadmConfigSpec(format=format, pre_kubeadm_commands=written)
    async with Objects.scratch([scope.azure_cluster]) as objects:
        spec = with_own_endpoint(given, scope.cluster, objects, joins=joins)
    assert (spec.pre_kubeadm_commands, spec.post_kubeadm_commands) == commands


ENDPOINT = "AzureCluster spec.controlPlaneEndpoint"
BEFORE = "KubeadmControlPlane spec.kubeadmConfigSpec.preKubeadmCommands"
NAME_AT_443 = {"host": "api.corp.example", "port": 443}


@pytest.mark.parametrize(
    ("edits", "faults"),
    [
        ({}, 0),
        ({ENDPOINT: NAME_AT_443}, 1),
        ({"Cluster spec.controlPlaneEndpoint": NAME_AT_443}, 1),
        ({ENDPOINT: NAME_AT_443, BEFORE: ["echo 6443"]}, 1),
        ({ENDPOINT: NAME_AT_443, BEFORE: ["redirect --dport 443"]}, 0),
        ({ENDPOINT: NAME_AT_443, "Cluster spec.clusterNetwork.apiServerPort": 443}, 0),
        ({ENDPOINT: {"host": "10.0.0.100", "port": 6443}}, 1),
        ({ENDPOINT: {"host": "10.9.9.9", "port": 6443}}, 0),
    ],
)
def test_check_finds_an_endpoint_that_the_first_machine_cannot_reach(edits, faults):
    private = {"AzureCluster spec.networkSpec.apiServerLB": {"type": "Internal"}}
    rules = [each.rule for each in findings(edited("base-vm", private | edits))]
    assert "private-api-endpoint" in rules
    assert rules.count("private-endpoint-unreachable") == faults
