"""Carries connections to a real API server untouched, so that TLS ends there."""

import asyncio
import contextlib
import socket


class Relay:
    """The connections that came in by one machine."""

    def __init__(self) -> None:
        self._transports: set[asyncio.WriteTransport] = set()

    async def carry(self, connection: socket.socket, port: int) -> None:
        with contextlib.ExitStack() as stack, contextlib.suppress(OSError):
            ends = []
            for opening in ({"sock": connection}, {"host": "127.0.0.1", "port": port}):
                reader, writer = await asyncio.open_connection(**opening)
                stack.callback(writer.close)
                stack.callback(self._transports.discard, writer.transport)
                self._transports.add(writer.transport)
                ends.append((reader, writer))
            caller, server = ends
            await asyncio.gather(_copy(caller[0], server[1]), _copy(server[0], caller[1]))

    def hang_up(self) -> None:
        for transport in self._transports:
            transport.abort()


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()
