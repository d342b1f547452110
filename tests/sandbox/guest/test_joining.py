import asyncio
import json

import pytest

from tests.sandbox.guest import user_data
from tests.sandbox.guest.user_data import HOST, TOKEN, init, join
from tests.sandbox.guest.world import BALANCER, NAT_ADDRESS, NETWORK, SECRETS, rule, subnet, vm_id

CP_RULES = f"{NETWORK}/networkSecurityGroups/cp"
CP_NIC = f"{NETWORK}/networkInterfaces/cp0"


def change(resource_id, *path, **values):
    def apply(cloud):
        target = cloud.properties(resource_id)
        for field in path:
            target = target[field][0]["properties"]
        target.update(values)

    return apply


def cp_rules(*rules):
    return change(CP_RULES, securityRules=list(rules))


def close_nic(cloud):
    group = cloud.put(f"{NETWORK}/networkSecurityGroups/on-nic", securityRules=[])
    cloud.properties(CP_NIC)["networkSecurityGroup"] = group


def drop_default_route(cloud):
    route = {"name": "void", "properties": {"addressPrefix": "0.0.0.0/0", "nextHopType": "None"}}
    table = cloud.put(f"{NETWORK}/routeTables/nodes", routes=[route])
    cloud.properties(subnet("node"))["routeTable"] = table


async def assert_refused(world, name, why):
    assert not await world.guests.bootstrapped(vm_id(name))
    log = world.log(name)
    assert why in log
    assert not any(secret in log for secret in (TOKEN[7:], "PRIVATE KEY", "s3cret"))


ALLOW = rule("allow", 2201, "Allow")
BROKEN_NETWORKS = {
    "no such host": change(f"{NETWORK}/publicIPAddresses/api", dnsSettings={}),
    "not a frontend": change(BALANCER, frontendIPConfigurations=[]),
    "no rule for TCP port 6443": change(BALANCER, "loadBalancingRules", frontendPort=443),
    "has no rule": change(BALANCER, "loadBalancingRules", protocol="Udp"),
    "does not forward": change(BALANCER, "loadBalancingRules", backendPort=443),
    "probe HTTPSProbe fails": change(BALANCER, "probes", port=8080),
    "answers HTTPS /readyz": change(BALANCER, "probes", protocol="Http"),
    "no control-plane machine": change(
        CP_NIC, "ipConfigurations", loadBalancerBackendAddressPools=[]
    ),
    "rule DenyAllInBound of security group cp": cp_rules(),
    f"traffic from {NAT_ADDRESS}": cp_rules(rule("vnet", 100, "Allow", source="VirtualNetwork")),
    "rule first of": cp_rules(
        ALLOW, rule("first", 100, "Deny", "Inbound", "Internet", "6000-7000")
    ),
    "from 168.63.129.16": cp_rules(ALLOW, rule("x", 100, "Deny", source="AzureLoadBalancer")),
    "security group on-nic": close_nic,
    "denies outbound": change(
        f"{NETWORK}/networkSecurityGroups/node", securityRules=[rule("x", 100, "Deny", "Outbound")]
    ),
    "no outbound path: the machine": change(subnet("node"), natGateway=None),
    "NAT gateway nat has no public IP": change(f"{NETWORK}/natGateways/nat", publicIpAddresses=[]),
    "route void drops": drop_default_route,
}


@pytest.mark.parametrize("why", BROKEN_NETWORKS)
async def test_a_worker_does_not_join_over_a_broken_network(cluster, why):
    BROKEN_NETWORKS[why](cluster.cloud)
    cluster.create_vm("node0", join())
    await assert_refused(cluster, "node0", why)
    assert list(await cluster.nodes()) == ["cp0"]


@pytest.mark.parametrize(
    "edit",
    [
        cp_rules(rule("nodes", 100, "Allow", source="203.0.113.0/24")),
        cp_rules(rule("later", 3000, "Deny", source="Internet"), ALLOW),
        change(subnet("node"), natGateway=None, defaultOutboundAccess=True),
        change(BALANCER, "probes", protocol="Tcp"),
    ],
)
async def test_a_worker_joins_wherever_azure_would_let_it(cluster, edit):
    edit(cluster.cloud)
    assert await cluster.boot("node0", join()), cluster.log("node0")


@pytest.mark.parametrize(
    ("token", "why"),
    [
        ({"expiration": "2020-01-01T00:00:00Z"}, "has expired"),
        ({"expiration": "soon"}, "has expired"),
        ({"token_secret": "f" * 16}, "unknown to the cluster"),
        ({"usage_bootstrap_signing": "false"}, "unknown to the cluster"),
        ({"usage_bootstrap_authentication": "false"}, "does not authenticate"),
        ({"auth_extra_groups": ""}, "does not authenticate"),
    ],
)
async def test_a_worker_does_not_join_with_a_bad_token(cluster, token, why):
    await cluster.add_token(**token)
    cluster.create_vm("node0", join())
    await assert_refused(cluster, "node0", why)


BAD_DATA = {
    "are pinned": join(discovery={"caCertHashes": [user_data.pin("stranger")]}),
    "without caCertHashes": join(discovery={"caCertHashes": []}),
    "not of the form": join(discovery={"token": TOKEN.upper()}),
    "unknown to the cluster": join(discovery={"token": "zzzzzz.0123456789abcdef"}),
    "not valid for 203.0.113.1": join(discovery={"apiServerEndpoint": "203.0.113.1:6443"}),
    'name "cp0" and status "Ready"': join(name="cp0"),
    "may not set node-role": join(args={"node-labels": "node-role.kubernetes.io/worker="}),
    "a key and an effect": join(taints=[{"key": "a"}]),
    "RFC 1123": join().removeprefix("## template: jinja\n"),
    "CI_MISSING_JINJA_VAR/hostnam": join(name="{{ ds.meta_data.hostnam }}"),
    "unable to render": join().replace('"local_hostname"', '\\"local_hostname\\"'),
    "must be a map": join().replace("v1beta4", "v1beta3"),
    "apiVersion that kubeadm does not know": join().replace("v1beta4", "v1beta2"),
    "no JoinConfiguration": join().replace("JoinConfiguration", "Other"),
    "missing field": join().replace("apiServerEndpoint", "endpoint"),
    "no such file": join().replace("path: /run/kubeadm", "path: /tmp"),
    "not valid YAML at line": join() + f"{TOKEN}: [",
    "does not start with #cloud-config": "#!/bin/sh\nkubeadm join --config /x",
    "no customData": "",
    "runcmd has no": "#cloud-config\nruncmd: [date]",
    "invalid entry": "#cloud-config\nwrite_files: [{}]",
    "fit its encoding": "#cloud-config\nwrite_files: [{path: /a, encoding: gzip, content: x}]",
    "entry 2 ended the script with exit status 1": join(before=["date", "exit 1"]),
    "exit status 3": join(before=["if true; then date; fi; echo 'no way' && exit 3"]),
    "entry 3 ended": join(before=["set -euo pipefail", "date", "false"]),
}


@pytest.mark.parametrize("why", BAD_DATA)
async def test_a_worker_does_not_join_with_bad_custom_data(cluster, why):
    await cluster.install("calico")
    cluster.create_vm("node0", BAD_DATA[why])
    await assert_refused(cluster, "node0", why)
    assert list(await cluster.nodes()) == ["cp0"]


async def test_commands_are_not_run_and_an_exit_that_may_not_happen_is_passed_over(cluster):
    mark = cluster.directory / "ran"
    before = [
        f"touch {mark}",
        "test -f /x || exit 1",
        "test -f /x ||\n exit 1",
        "if ! date; then",
        "exit 1",
        "fi",
        "echo 'a; exit 1'  # ; exit 1",
        "cat > /x <<EOF\nexit 1\nEOF",
        "die() {\nexit 1\n}",
        "case $x in\na)\nexit 1\n;;\nesac",
        "false",
    ]
    assert await cluster.boot("node0", join(before=before)), cluster.log("node0")
    assert not mark.exists()


async def test_a_kubelet_newer_than_the_control_plane_does_not_join(cluster):
    cluster.create_vm("node0", join(), version="1.34.1")
    await assert_refused(cluster, "node0", "v1.34.1, is higher than")


async def test_a_worker_does_not_join_without_kubeadms_config_map(cluster):
    await cluster.call("DELETE", "/api/v1/namespaces/kube-system/configmaps/kubeadm-config")
    cluster.create_vm("node0", join())
    await assert_refused(cluster, "node0", "kubeadm-config ConfigMap: not found")


async def test_a_worker_does_not_join_a_stopped_control_plane(cluster):
    cluster.guests.power(vm_id("cp0"), False)
    cluster.create_vm("node0", join())
    await assert_refused(cluster, "node0", "cp0 is not running")


async def test_a_joiner_retries_until_its_token_appears(cluster):
    await cluster.call("DELETE", f"{SECRETS}/bootstrap-token-abcdef")
    patient = join().replace("    kind:", "    timeouts: {discovery: 100h}\n    kind:")
    cluster.create_vm("node0", patient)
    while "retrying" not in cluster.log("node0"):
        await asyncio.sleep(0.005)
    await cluster.add_token()
    assert await cluster.guests.bootstrapped(vm_id("node0"))


@pytest.mark.parametrize("swapped", ["ca", "etcd/ca", "front-proxy-ca", "sa"])
async def test_a_control_plane_does_not_join_with_other_keys(cluster, swapped):
    cluster.create_vm("cp1", join(control_plane=True, swapped=swapped))
    await assert_refused(cluster, "cp1", "not the one that the cluster was created with")


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (init().replace("pki/sa.key", "pki/other"), "sa.key: no such file"),
        (init().replace("BEGIN CERT", "BEGIN X"), "not valid PEM"),
        (init().replace("controlPlaneEndpoint", "other"), "without a controlPlaneEndpoint"),
        (init(host=HOST.replace("demo", "other")), "no such host"),
    ],
    ids=["missing key", "broken certificate", "no endpoint", "wrong endpoint"],
)
async def test_a_failed_init_leaves_no_cluster(world, text, why):
    world.create_vm("cp0", text)
    await assert_refused(world, "cp0", why)
    assert [key.partition("/")[0] for key in world.cloud.saved] == ["instance"]


async def test_init_needs_a_way_out_to_its_own_endpoint(world):
    world.cloud.properties(BALANCER)["outboundRules"] = []
    world.create_vm("cp0", init())
    await assert_refused(world, "cp0", "no outbound path")


async def test_behind_an_internal_balancer_init_needs_its_endpoint_in_etc_hosts(world):
    inside = {"publicIPAddress": None, "privateIPAddress": "10.0.0.100"}
    change(BALANCER, "frontendIPConfigurations", subnet={"id": subnet("cp")}, **inside)(world.cloud)
    world.create_vm("cp0", init(host="api.internal"))
    await assert_refused(world, "cp0", "does not send a machine back to itself")
    hosts = ["echo '127.0.0.1 api.internal' >> /etc/hosts"]
    assert await world.boot("cp1", init(host="api.internal", before=hosts))


async def test_an_internal_balancer_is_reached_from_another_network_only_by_peering(cluster):
    cloud, own = cluster.cloud, f"{NETWORK}/virtualNetworks/vnet"
    other = f"{NETWORK}/virtualNetworks/other"
    inside = {"privateIPAddress": "10.0.0.100", "subnet": {"id": f"{other}/subnets/cp"}}
    change(BALANCER, "frontendIPConfigurations", publicIPAddress=None, **inside)(cloud)
    data = join(before=[f"echo '10.0.0.100   {HOST}' >> /etc/hosts"])
    for name, (source, remote) in {"node0": (own, other), "node1": (other, own)}.items():
        cluster.create_vm(name, data)
        await assert_refused(cluster, name, "is internal")
        peering = {"properties": {"remoteVirtualNetwork": {"id": remote}}}
        cloud.put(source, virtualNetworkPeerings=[peering])
    assert await cluster.boot("node2", data)


@pytest.mark.parametrize(("authority", "joins"), [("ca", True), ("stranger", False)])
async def test_a_discovery_file_must_hold_the_clusters_authority(cluster, authority, joins):
    config = user_data.kubeconfig(proxy=None)
    trusted = user_data.encoded(user_data.certificate(authority))
    config["clusters"][0]["cluster"]["certificate-authority-data"] = trusted
    entry = json.dumps({"path": "/discovery", "content": json.dumps(config)})
    text = join().replace("write_files:\n", f"write_files:\n- {entry}\n")
    text = text.replace("bootstrapToken:", "file:\n        kubeConfigPath: /discovery")
    assert await cluster.boot("node0", text) == joins
    assert ("are pinned" in cluster.log("node0")) != joins
