"""One cluster's real control plane, which all its control-plane machines share."""

import asyncio
import contextlib
import logging
import shutil
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import NoReturn

import aiohttp

from azkube.sandbox.files import Files, read_programs
from azkube.sandbox.guest import pki
from azkube.sandbox.guest.attachment import Unreachable
from azkube.sandbox.guest.instance import BootError
from azkube.sandbox.guest.proxy import Proxy, Route
from azkube.sandbox.guest.real import configuration
from azkube.sandbox.guest.real.client import Client
from azkube.sandbox.guest.real.mirror import Mirror
from azkube.sandbox.guest.real.processes import Child

_START_SECONDS = 100
_PORT_TRIES = 3
# No pod uses it, and the controller manager makes it anew, which shows that all three work.
_SIGN_OF_LIFE = "/api/v1/namespaces/kube-node-lease/serviceaccounts/default"


class PlaneError(BootError):
    """A program did not start."""


class Plane:
    def __init__(
        self, files: Files, cluster_id: str, pairs: dict[str, pki.Pair], names: list[str]
    ) -> None:
        self.store = Mirror()
        # Where the API server's own connections go.
        self.route: Route = _nowhere
        self._files = files
        self._folder = files.clusters / cluster_id
        self._pairs, self._names = pairs, names
        self._children: list[Child] = []
        self._keeper: asyncio.Task[None] | None = None

    async def start(self, service_range: str) -> None:
        """Return once it serves. From then on a program that ends is started again."""
        started = asyncio.get_running_loop().create_future()
        self._keeper = asyncio.create_task(self._keep(service_range, started))
        try:
            await asyncio.wait([started, self._keeper], return_when=asyncio.FIRST_COMPLETED)
            if self._keeper.done():
                self._keeper.result()
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        if self._keeper:
            self._keeper.cancel()
        self._end_children()

    async def close(self) -> None:
        self.stop()
        await asyncio.gather(*filter(None, [self._keeper]), return_exceptions=True)

    def erase(self) -> None:
        self.stop()
        shutil.rmtree(self._folder, ignore_errors=True)

    async def _keep(self, service_range: str, started: asyncio.Future[None]) -> None:
        tries = 0
        while True:
            try:
                async with contextlib.AsyncExitStack() as stack:
                    await self._launch(service_range, stack)
                    if not started.done():
                        started.set_result(None)
                    while True:
                        await asyncio.sleep(0.5)
                        self._require_running()
            except (PlaneError, OSError, aiohttp.ClientError) as error:
                tries += 1
                if started.done():
                    logging.warning("starting a control plane again: %s", error)
                    await asyncio.sleep(min(tries, 30))
                elif "address already in use" not in str(error) or tries == _PORT_TRIES:
                    raise PlaneError(f"[control-plane] {error}") from error

    async def _launch(self, service_range: str, stack: contextlib.AsyncExitStack) -> None:
        programs = read_programs(self._files)
        for folder in (self._files.clusters, self._folder):
            folder.mkdir(mode=0o700, exist_ok=True)
        for left_behind in filter(Path.is_socket, list(self._folder.iterdir())):
            left_behind.unlink()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        configuration.write_files(self._folder, self._pairs, self._names, port)
        egress = Proxy(lambda host, port: self.route(host, port), self._listen())
        stack.push_async_callback(egress.close)
        client = self.store.client = Client(self._folder, port)
        stack.callback(client.close)
        session = await stack.enter_async_context(client.session())
        stack.callback(self._end_children)

        def run(name: str, flags: Mapping[str, object]) -> None:
            self._children.append(Child(name, programs.get(name, name), flags, self._folder))

        run("etcd", configuration.ETCD)
        run("kube-apiserver", configuration.api_server(port, service_range))
        await self._await_answer(session, "/readyz")
        async with session.delete(_SIGN_OF_LIFE, raise_for_status=False):
            run("kube-controller-manager", configuration.CONTROLLER_MANAGER)
        await self._await_answer(session, _SIGN_OF_LIFE)
        for kind, version in (await self.store.load(session)).items():
            stack.callback(asyncio.create_task(self.store.follow(session, kind, version)).cancel)

    def _listen(self) -> socket.socket:
        # The whole path may be longer than a socket's name can be.
        with contextlib.chdir(self._folder):
            return socket.create_server(configuration.EGRESS_SOCKET, family=socket.AF_UNIX)

    async def _await_answer(self, session: aiohttp.ClientSession, path: str) -> None:
        try:
            async with asyncio.timeout(_START_SECONDS):
                while True:
                    with contextlib.suppress(aiohttp.ClientError):
                        async with session.get(path):
                            return
                    self._require_running()
                    await asyncio.sleep(0.1)
        except TimeoutError:
            last = self._children[-1]
            problem = f"{last.name} was not ready in {_START_SECONDS}s: {last.last_words()}"
            raise PlaneError(problem) from None

    def _require_running(self) -> None:
        for child in self._children:
            if child.has_ended:
                raise PlaneError(f"{child.name} ended: {child.last_words()}")

    def _end_children(self) -> None:
        while self._children:
            self._children.pop().end()


def _nowhere(host: str, port: int) -> NoReturn:
    raise Unreachable("the cluster has no machine yet")
