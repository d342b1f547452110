"""Neither Kubernetes client stays with a failing API server while a balancer has healthy ones."""

from dataclasses import replace

import pytest
import yaml
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from azkube.api.errors import TransientError
from azkube.store.kubernetes.api import KubeApi


@pytest.fixture
async def balancer():
    """Its first connection leads to a server that has lost etcd, and later ones to a sound one."""
    connections = []

    async def answer(request):
        connections.append(request.transport)
        if request.transport is connections[0]:
            return web.json_response({"kind": "Status", "message": "no etcd"}, status=500)
        nodes = {"name": "nodes", "kind": "Node", "namespaced": False}
        return web.json_response({"kind": "Node", "resources": [nodes]})

    async with RawTestServer(answer, host="127.0.0.1") as server:
        yield f"http://127.0.0.1:{server.port}"


async def succeeds_at_the_third_try(read):
    for _ in range(2):
        with pytest.raises(TransientError, match="no etcd"):
            await read()
    assert (await read())["kind"] == "Node"


async def test_a_clusters_client_moves_on(workloads, kubernetes, balancer):
    workload = workloads.connect(kubernetes.kubeconfig + "# apart from other tests' client\n")
    workload.access = replace(workload.access, server=balancer)

    await succeeds_at_the_third_try(lambda: workload.get("v1", "Node", "one"))


async def test_a_homes_client_moves_on(balancer, tmp_path):
    config = {
        "clusters": [{"name": "c", "cluster": {"server": balancer}}],
        "users": [{"name": "u", "user": {}}],
        "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
        "current-context": "x",
    }
    (tmp_path / "config").write_text(yaml.safe_dump(config))

    async with KubeApi(tmp_path / "config") as api:
        await succeeds_at_the_third_try(lambda: api.get("v1", "nodes", "one"))
