"""The sandbox as an async context manager. The daemon runs one; a test can run its own."""

import json
import os
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, Self

from aiohttp import web

from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.errors import Json
from azkube.sandbox.control import CLIENT_ID, DEFAULT_SPEED, SUBSCRIPTION, TENANT, Info
from azkube.sandbox.files import Files, listed, open_private, write_private
from azkube.sandbox.identity.tokens import Tokens
from azkube.sandbox.tls import server_context
from azkube.sandbox.web import respond
from azkube.sandbox.world import World

_SECRETS = ("token_key", "admin_secret", "client_secret")


class Server:
    world: World
    tokens: Tokens

    def __init__(
        self,
        directory: Path,
        speed: float = DEFAULT_SPEED,
        on_change: Callable[[Json], None] | None = None,
    ) -> None:
        """`on_change` is given the `description` once it serves, and whenever that changes."""
        self._files = Files(directory)
        self._speed = speed
        self._on_change = on_change

    async def __aenter__(self) -> Self:
        self._files.make_directory()
        self._identity = _read_identity(self._files.identity)
        listener = _listen(self._identity["port"])
        self._identity["port"] = listener.getsockname()[1]
        self._endpoint = f"https://127.0.0.1:{self._identity['port']}"
        self.tokens = Tokens(self._identity["token_key"], self._endpoint)
        self._calls = open_private(self._files.calls)
        await self._open_world()
        self._runner = web.ServerRunner(
            web.Server(partial(respond, self), access_log=None), shutdown_timeout=0.1
        )
        await self._runner.setup()
        context = server_context(self._files)
        await web.SockSite(self._runner, listener, ssl_context=context, backlog=1024).start()
        self._announce()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runner.cleanup()
        await self.world.close()
        self._calls.close()

    @property
    def cloud(self) -> Cloud:
        return self.world.cloud

    @property
    def admin_secret(self) -> str:
        return str(self._identity["admin_secret"])

    @property
    def info(self) -> Info:
        return Info(
            endpoint=self._endpoint,
            proxy_url=f"http://127.0.0.1:{self._identity['proxy_port']}",
            ca_file=self._files.ca,
            tenant=TENANT,
            subscription=SUBSCRIPTION,
            client_id=CLIENT_ID,
            client_secret=self._identity["client_secret"],
            speed=self._speed,
            pid=os.getpid(),
        )

    def description(self) -> Json:
        """What `control` needs in order to reach this server."""
        extra = {"ca_file": str(self._files.ca), "admin_secret": self.admin_secret}
        return asdict(self.info) | extra

    def status(self) -> Json:
        info = self.info
        return {
            "endpoint": info.endpoint,
            "proxy": info.proxy_url,
            "speed": info.speed,
            "pid": info.pid,
            "faults": self.cloud.setting("faults", {}),
            "resources": listed((record.id.text, record.body) for record in self.cloud.state.all()),
        }

    def configure(self, settings: Any) -> None:
        self.world.configure(settings)

    def set_speed(self, speed: float) -> None:
        self._speed = self.cloud.speed = speed
        self._announce()

    async def reset(self) -> None:
        await self.world.close(erase=True)
        self._calls.truncate(0)
        await self._open_world()
        self._announce()

    def log_call(self, call: Json) -> None:
        with suppress(OSError):  # A full disk need not stop those who only read.
            self._calls.write(json.dumps(call).encode() + b"\n")

    async def _open_world(self) -> None:
        self.world = World(self._files.state, self._endpoint, self._speed)
        self.world.cloud.tokens = self.tokens
        self._identity["proxy_port"] = await self.world.start(self._identity["proxy_port"])
        write_private(self._files.identity, json.dumps(self._identity).encode())

    def _announce(self) -> None:
        if self._on_change:
            self._on_change(self.description())


def _read_identity(file: Path) -> Json:
    """Ports and secrets outlive a restart, because kubeconfigs and polling URLs hold them."""
    new: Json = {"port": 0, "proxy_port": 0, **{name: secrets.token_hex(16) for name in _SECRETS}}
    try:
        kept = dict(json.loads(file.read_text()))
    except (OSError, ValueError, TypeError):
        return new
    sound = {name: kept[name] for name in new if type(kept.get(name)) is type(new[name])}
    return new | {k: v for k, v in sound.items() if v and (k in _SECRETS or 0 < v < 2**16)}


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError:
        return socket.create_server(("127.0.0.1", 0))
