"""What azkube relies on, shown on the light API and on real Kubernetes by the same tests.

They share one cluster, and each leaves it as it was found.
"""

import asyncio
import json
import socket

import aiohttp
import pytest
import pytest_asyncio

from azkube.sandbox.files import Files
from tests.sandbox.guest.test_etcd import etcd, members
from tests.sandbox.guest.user_data import HOST, TOKEN, client_context, init, join
from tests.sandbox.guest.world import NETWORK, SECRETS, World, rule, vm_id
from tests.support.programs import program

pytestmark = pytest.mark.asyncio(loop_scope="module")

READY = dict.fromkeys(("cp0", "node0", "node1"), "True")
SHOP = "/api/v1/namespaces/shop"
CLUSTER_INFO = "/api/v1/namespaces/kube-public/configmaps/cluster-info"


@pytest_asyncio.fixture(scope="module", loop_scope="module", params=["light", "real"])
async def shared_cluster(request, tmp_path_factory):
    files = Files(tmp_path_factory.mktemp(request.param))
    if request.param == "real":
        names = ("etcd", "kube-apiserver", "kube-controller-manager")
        files.programs.write_text(json.dumps({name: str(program(name)) for name in names}))
    world = World(files.directory, files)
    world.is_real = request.param == "real"
    await world.start()
    try:
        assert await world.boot("cp0", init()), world.log("cp0")
        await world.add_token()
        for name in ("node0", "node1"):
            assert await world.boot(name, join()), world.log(name)
        world.bare = await world.nodes()
        await world.install("cloud-provider-azure")
        await world.install("tigera-operator")
        await world.until(world.readiness, READY)
        yield world
    finally:
        await world.stop()


@pytest.fixture
def kube(shared_cluster):
    return shared_cluster


def taints(node):
    return {taint["key"].rpartition("/")[2] for taint in node["spec"].get("taints", ())}


async def pods(kube, path):
    """The Node of each ready pod."""
    return sorted(
        pod["spec"]["nodeName"]
        for pod in (await kube.get(path))["items"]
        for condition in pod["status"].get("conditions", ())
        if (condition["type"], condition["status"]) == ("Ready", "True")
    )


async def discard(kube, name):
    kube.guests.remove(vm_id(name))
    await kube.until(kube.readiness, READY)


async def test_add_ons_give_a_node_its_provider_id_and_lift_its_taints(kube):
    bare = kube.bare["node0"]
    assert (taints(bare), bare["spec"].get("providerID")) == ({"uninitialized", "not-ready"}, None)

    async def all_taints():
        return {name: taints(node) for name, node in (await kube.nodes()).items()}

    await kube.until(all_taints, {"cp0": {"control-plane"}, "node0": set(), "node1": set()})
    assert (await kube.nodes())["node0"]["spec"]["providerID"].endswith("/virtualMachines/node0")


async def test_static_pods_and_kubeadms_add_ons_run(kube):
    path = "/api/v1/namespaces/kube-system/pods?labelSelector="
    await kube.until(lambda: pods(kube, f"{path}tier=control-plane"), ["cp0"] * 4)
    await kube.until(lambda: pods(kube, f"{path}k8s-app=kube-proxy"), list(READY))
    # Only a real controller manager makes these.
    sets = await kube.get("/apis/apps/v1/namespaces/kube-system/replicasets")
    assert bool(sets["items"]) == kube.is_real


async def test_callers_get_only_what_their_credential_allows(kube):
    async def status(path, token=None, group=None):
        tls = client_context("ca", kube.directory, group)
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return (await kube.call("GET", path, ssl=tls, headers=headers))[0]

    settings = "/api/v1/namespaces/kube-system/configmaps/kubeadm-config"
    assert await status(CLUSTER_INFO) == 200
    assert await status(settings) == 403
    assert await status(settings, TOKEN) == 200
    assert await status(SECRETS, TOKEN) == 403
    assert await status(settings, group="kubeadm:cluster-admins") == 200
    assert await status(settings, group="guests") == 403
    await kube.add_token("stale0.0123456789abcdef", expiration="2020-01-01T00:00:00Z")
    assert await status(settings, "stale0.0123456789abcdef") == 401


UNKNOWN, POWERLESS = "unknown to the cluster or has expired", "does not authenticate as"


@pytest.mark.parametrize(
    ("token_id", "changes", "why"),
    [
        ("expird", {"expiration": "2020-01-01T00:00:00Z"}, UNKNOWN),
        ("forged", {"token_secret": "ffffffffffffffff"}, UNKNOWN),
        ("nosign", {"usage_bootstrap_signing": "false"}, UNKNOWN),
        ("noauth", {"usage_bootstrap_authentication": "false"}, POWERLESS),
        ("nogrup", {"auth_extra_groups": "system:bootstrappers:other"}, POWERLESS),
    ],
)
async def test_a_join_needs_a_token_that_signs_and_authenticates(kube, token_id, changes, why):
    token = f"{token_id}.{TOKEN[7:]}"
    await kube.add_token(token, **changes)
    assert not await kube.boot("node2", join(discovery={"token": token}))
    log = kube.log("node2")
    await discard(kube, "node2")
    assert why in log
    assert TOKEN[7:] not in log


async def test_a_budget_holds_an_eviction_until_it_can_spare_a_pod(kube):
    await kube.post("/api/v1/namespaces", {"metadata": {"name": "shop"}})
    named, selector = {"metadata": {"name": "web"}}, {"matchLabels": {"app": "web"}}
    container = {"name": "web", "image": "web"}
    template = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [container]}}
    deployments = "/apis/apps/v1/namespaces/shop/deployments"
    budgets = "/apis/policy/v1/namespaces/shop/poddisruptionbudgets"
    await kube.post(deployments, named | {"spec": {"selector": selector, "template": template}})
    await kube.post(budgets, named | {"spec": {"selector": selector, "minAvailable": 1}})

    async def budget():
        status = (await kube.get(f"{budgets}/web")).get("status", {})
        return status.get("currentHealthy"), status.get("disruptionsAllowed")

    await kube.until(budget, (1, 0))
    [pod] = (await kube.get(f"{SHOP}/pods"))["items"]
    path = f"{SHOP}/pods/{pod['metadata']['name']}"
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction"}
    eviction["metadata"] = {"name": pod["metadata"]["name"]}
    code, refusal = await kube.call("POST", f"{path}/eviction", eviction)
    assert code == 429
    assert "budget web needs 1 healthy pods" in refusal["details"]["causes"][0]["message"]

    merge = {"Content-Type": "application/merge-patch+json"}
    await kube.call("PATCH", f"{deployments}/web", {"spec": {"replicas": 2}}, headers=merge)
    await kube.until(budget, (2, 1))
    await kube.post(f"{path}/eviction", eviction)

    async def status():
        return (await kube.call("GET", path))[0]

    await kube.until(status, 404)
    await kube.until(budget, (2, 1))


async def test_etcds_members_are_managed_through_a_pod_and_its_quorum_gates_the_api(kube):
    assert await kube.boot("cp1", join(control_plane=True)), kube.log("cp1")
    ids = await members(kube)
    assert list(ids) == ["cp0", "cp1"]

    async with kube.http.get(f"https://{HOST}:6443{SHOP}/pods?watch=true", ssl=kube.tls) as watch:
        kube.guests.power(vm_id("cp0"), False)
        with pytest.raises(aiohttp.ClientPayloadError):
            await watch.read()
    await asyncio.sleep(0.01)
    with pytest.raises(aiohttp.ClientHttpProxyError, match="no quorum: 1 of 2"):
        await kube.nodes()

    kube.guests.power(vm_id("cp0"), True)
    await etcd(kube, "cp0", "cluster/member/remove", {"ID": ids["cp1"]})
    await discard(kube, "cp1")
    assert list(await members(kube)) == ["cp0"]


async def test_a_security_rule_keeps_callers_out(kube):
    rules = kube.cloud.properties(f"{NETWORK}/networkSecurityGroups/cp")["securityRules"]
    rules.append(rule("shut", 100, "Deny"))
    try:
        async with aiohttp.ClientSession(proxy=kube.proxy) as fresh:
            with pytest.raises(aiohttp.ClientHttpProxyError, match="rule shut"):
                await fresh.get(f"https://{HOST}:6443/readyz", ssl=kube.tls)
    finally:
        rules.pop()


async def test_a_stop_closes_the_api_server_and_a_start_brings_the_cluster_back(kube):
    before = {name: node["metadata"]["uid"] for name, node in (await kube.nodes()).items()}
    await kube.stop()
    for path in kube.directory.glob("clusters/*/kubeconfig"):
        port = json.loads(path.read_text())["clusters"][0]["cluster"]["server"].rpartition(":")[2]
        socket.create_server(("127.0.0.1", int(port))).close()  # Raises while it is taken.
    await kube.start()
    assert {name: node["metadata"]["uid"] for name, node in (await kube.nodes()).items()} == before
    await kube.add_token("later0.0123456789abcdef")
    joined = await kube.boot("node2", join(discovery={"token": "later0.0123456789abcdef"}))
    assert joined, kube.log("node2")
    await discard(kube, "node2")


async def test_the_api_server_dials_no_address_that_a_node_merely_claims(kube):
    with socket.create_server(("127.0.0.1", 0)) as outsider:
        outsider.setblocking(False)
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": outsider.getsockname()[1]}},
        }
        named = {"metadata": {"name": "outsider"}}
        await kube.post("/api/v1/nodes", named | {"status": status})
        spec = {"nodeName": "outsider", "containers": [{"name": "a", "image": "a"}]}
        await kube.post("/api/v1/namespaces/default/pods", named | {"spec": spec})
        code, refusal = await kube.call("GET", "/api/v1/namespaces/default/pods/outsider/log")
        await kube.call("DELETE", "/api/v1/nodes/outsider")
        assert code >= 400
        assert ("nothing in the sandbox listens" in refusal["message"]) == kube.is_real
        with pytest.raises(BlockingIOError):
            outsider.accept()


async def test_a_program_that_does_not_start_is_named_in_the_boot_log(tmp_path):
    files, broken = Files(tmp_path), tmp_path / "broken"
    broken.write_text("#!/bin/sh\necho no room on disk; exit 1")
    broken.chmod(0o700)
    files.programs.write_text(json.dumps(dict.fromkeys(("etcd", "kube-apiserver"), str(broken))))
    world = World(tmp_path, files)
    await world.start()
    try:
        assert not await world.boot("cp0", init())
    finally:
        await world.stop()
    assert "ended: no room on disk" in world.log("cp0")
    assert list(files.clusters.iterdir()) == []


async def test_the_root_lists_the_paths(kube):
    """Upstream Cluster API takes a cluster whose root does not answer to be unreachable."""
    paths = (await kube.get("/"))["paths"]
    assert {"/api", "/api/v1", "/apis", "/apis/apps", "/apis/apps/v1", "/version"} <= set(paths)
