"""The loopback HTTP proxy through which clusters are reached. It opens no connection of its own."""

import asyncio
import re
import socket
from collections.abc import Awaitable, Callable

from azkube.sandbox.guest.attachment import Unreachable

# Given a host and a port, what takes over the connection. Raises Unreachable.
Route = Callable[[str, int], Callable[[socket.socket], Awaitable[None]]]

_CONNECT = re.compile(rb"CONNECT \[?([\w.:-]+)\]?:(\d{1,5}) HTTP/1\.[01]\r\n")
_LONGEST_REQUEST = 16384
_PATIENCE = 30


class Proxy:
    def __init__(self, route: Route, listener: socket.socket) -> None:
        self._route = route
        self._listener = listener
        self._listener.setblocking(False)
        self._tasks = {asyncio.create_task(self._accept())}

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._listener.close()

    async def _accept(self) -> None:
        while True:
            try:
                connection, _ = await asyncio.get_running_loop().sock_accept(self._listener)
            except OSError:
                # Out of file descriptors: others must close first.
                await asyncio.sleep(0.1)
                continue
            task = asyncio.create_task(self._serve(connection))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _serve(self, connection: socket.socket) -> None:
        with connection:
            try:
                if connection.family != socket.AF_UNIX:
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                async with asyncio.timeout(_PATIENCE):
                    request = _CONNECT.match(await _read_request(connection))
                if request is None:
                    await _reply(connection, 405, "the sandbox's proxy serves only CONNECT")
                    return
                try:
                    take_over = self._route(request[1].decode(), int(request[2]))
                except Unreachable as error:
                    await _reply(connection, 502, str(error))
                    return
                await _reply(connection, 200, "Connection established")
            except OSError:
                return
            handed_over = socket.socket(fileno=connection.detach())
        handed_over.setblocking(False)
        await take_over(handed_over)


async def _read_request(connection: socket.socket) -> bytes:
    request = b""
    while b"\r\n\r\n" not in request and len(request) < _LONGEST_REQUEST:
        data = await asyncio.get_running_loop().sock_recv(connection, 4096)
        if not data:
            break
        request += data
    return request


async def _reply(connection: socket.socket, status: int, reason: str) -> None:
    """Clients show a proxy's reason phrase and drop its body, so the cause goes in the phrase."""
    phrase = re.sub(r"[^ -~]", "?", reason)
    headers = "" if status == 200 else "Content-Length: 0\r\nConnection: close\r\n"
    reply = f"HTTP/1.1 {status} {phrase}\r\n{headers}\r\n"
    await asyncio.get_running_loop().sock_sendall(connection, reply.encode())
