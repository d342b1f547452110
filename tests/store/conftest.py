import asyncio
from contextlib import suppress

import pytest
import yaml

from azkube.store.kubernetes.api import KubeApi
from tests.store.things import new_namespace


@pytest.fixture
async def api(shared_home):
    async with KubeApi(shared_home.kubeconfig) as opened:
        yield opened


@pytest.fixture
async def namespace(api):
    name = new_namespace()
    await api.create("v1", "namespaces", {"metadata": {"name": name}})
    return name


@pytest.fixture
def config(shared_home, tmp_path):
    """Writes the administrator's kubeconfig with another user, or other entries for its cluster."""

    def write(user=None, **cluster):
        whole = yaml.safe_load(shared_home.server.kubeconfig)
        whole["clusters"][0]["cluster"] |= {k.replace("_", "-"): v for k, v in cluster.items()}
        if user is not None:
            whole["users"][0]["user"] = user
        (tmp_path / "config").write_text(yaml.safe_dump(whole))
        return tmp_path / "config"

    return write


class Link:
    """A proxy in front of the API server, whose connections can be cut or fall silent."""

    def __init__(self, port):
        self.port, self.is_up, self.targets = port, True, []
        self.open, self.silent = set(), set()

    def cut(self):
        self.is_up = False
        for writer in self.open:
            writer.transport.abort()

    def hush(self):
        self.silent |= self.open

    async def serve(self, reader, writer):
        with suppress(ConnectionError, asyncio.IncompleteReadError):
            self.targets.append((await reader.readuntil(b"\r\n\r\n")).split()[1].decode())
            if self.is_up:
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                replies, requests = await asyncio.open_connection("127.0.0.1", self.port)
                self.open |= {writer, requests}
                await asyncio.gather(self._copy(reader, requests), self._copy(replies, writer))
                self.open -= {writer, requests}
        writer.close()

    async def _copy(self, reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(65536):
                if writer not in self.silent:
                    writer.write(data)
        if writer not in self.silent:
            writer.close()


@pytest.fixture
async def link(shared_home):
    link = Link(shared_home.server.port)
    server = await asyncio.start_server(link.serve, "127.0.0.1", 0)
    link.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    yield link
    server.close()
    link.cut()
    for writer in link.silent:
        writer.transport.abort()
    await asyncio.sleep(0.01)
