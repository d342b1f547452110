import asyncio

import pytest

from tests.sandbox.guest.user_data import HOST, init
from tests.sandbox.guest.world import BALANCER, NETWORK, rule, subnet


async def first_line(world, request):
    reader, writer = await asyncio.open_connection("127.0.0.1", world.port)
    writer.write(f"{request} HTTP/1.1\r\n\r\n".encode())
    line = await reader.readline()
    writer.close()
    return line.decode()


@pytest.mark.parametrize("host", [HOST, "DEMO.westeurope.cloudapp.azure.com", "203.0.113.1"])
async def test_the_proxy_finds_a_cluster_by_name_label_or_address(cluster, host):
    assert " 200 " in await first_line(cluster, f"CONNECT {host}:6443")


async def test_a_name_that_the_manifest_chose_leads_to_its_cluster(world):
    assert await world.boot("cp0", init(host="api.example.test"))
    _, version = await world.call("GET", "/version", host="api.example.test")
    assert version["gitVersion"] == "v1.33.4"


async def test_the_proxy_forwards_nowhere_else(cluster):
    callers = []
    async with await asyncio.start_server(lambda *_: callers.append(1), "127.0.0.1", 0) as server:
        own = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        for target in (own, f"{HOST}:22", "demo.eastus.cloudapp.azure.test:6443"):
            assert " 502 " in await first_line(cluster, f"CONNECT {target}")
        assert " 405 " in await first_line(cluster, f"GET http://{own}/")
    assert callers == []


async def test_a_caller_from_the_internet_meets_the_security_rules(cluster):
    group = cluster.cloud.properties(f"{NETWORK}/networkSecurityGroups/cp")
    group["securityRules"] = [rule("nodes", 100, "Allow", source="203.0.113.0/24")]
    assert "DenyAllInBound" in await first_line(cluster, f"CONNECT {HOST}:6443")


async def test_an_internal_balancer_is_reached_only_by_a_name_that_its_network_resolves(world):
    frontend = world.cloud.properties(BALANCER)["frontendIPConfigurations"][0]
    frontend["properties"] = {"privateIPAddress": "10.0.0.100", "subnet": {"id": subnet("cp")}}
    hosts = ["echo '127.0.0.1 api.test' >> /etc/hosts"]
    assert await world.boot("cp0", init(host="api.test", before=hosts))
    zone, network = f"{NETWORK}/privateDnsZones/test", subnet("cp").rsplit("/", 2)[0]
    link = {"virtualNetwork": {"id": network}, "virtualNetworkLinkState": "Completed"}
    for id, properties, problem in (
        (zone, {}, "has no link"),
        (f"{zone}/virtualNetworkLinks/own", link, "no such record"),
        (f"{zone}/A/api", {"aRecords": [{"ipv4Address": "10.0.0.99"}]}, "answers at 10.0.0.99"),
    ):
        world.cloud.put(id, **properties)
        assert problem in await first_line(world, "CONNECT api.test:6443")
    world.cloud.put(f"{zone}/A/api", aRecords=[{"ipv4Address": "10.0.0.100"}])
    assert " 200 " in await first_line(world, "CONNECT api.test:6443")
