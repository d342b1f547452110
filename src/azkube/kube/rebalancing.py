"""Getting away from one failing API server of several.

A balancer sends new connections to the healthy ones, and leaves open ones where they are. Retries
would keep such a connection open, and failing, for ever.
"""

import time

import aiohttp
from yarl import URL

_SECONDS = 60.0
"""Longer than an idle connection is kept, so that each one is either used or dropped meanwhile."""


class Rebalancing:
    """A middleware: for a while after a server's 5xx, each request ends its connection."""

    def __init__(self) -> None:
        self._until: dict[URL, float] = {}

    async def __call__(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        server = request.url.origin()
        if time.monotonic() < self._until.get(server, 0.0):
            request.headers.setdefault("Connection", "close")  # A WebSocket has its own.
        response = await send(request)
        if response.status >= 500:
            self._until[server] = time.monotonic() + _SECONDS
        return response
