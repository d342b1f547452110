"""Connections to one host, shared by all requests to it."""

import ssl
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from azure.core.pipeline.transport import AioHttpTransport

from azkube.arm.errors import ArmError
from azkube.arm.settings import Settings


class Connections:
    """`url` picks the proxy from the environment; None means never to use one."""

    def __init__(self, url: str | None, ca_file: str | None, settings: Settings) -> None:
        self._url = url
        self._ca_file = ca_file
        self._settings = settings
        self._session: aiohttp.ClientSession | None = None

    def transport(self) -> AioHttpTransport:
        if self._session is None:
            # The transport's own `connection_verify` would build a TLS context for each request.
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(ssl=self._trust()),
                cookie_jar=aiohttp.DummyCookieJar(),
                auto_decompress=False,
                middlewares=[_writes_go_once],
                proxy=_proxy_for(self._url) if self._url else None,
            )
        return AioHttpTransport(
            session=self._session,
            session_owner=False,
            connection_timeout=self._settings.connect_timeout,
            read_timeout=self._settings.read_timeout,
        )

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()

    def _trust(self) -> ssl.SSLContext | bool:
        try:
            return ssl.create_default_context(cafile=self._ca_file) if self._ca_file else True
        except OSError as error:
            raise ArmError(
                f"cannot load the certificate authority {self._ca_file}: {error}",
                fix="name a readable file of PEM certificates",
            ) from error


async def _writes_go_once(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """After these errors aiohttp would silently repeat a PUT or DELETE that took effect."""
    try:
        return await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        if request.method == "GET":
            raise
        raise aiohttp.ClientConnectionError(str(error)) from None


def _proxy_for(url: str) -> str | None:
    parts = urlsplit(url)
    host = parts.hostname or ""
    if host in ("127.0.0.1", "::1", "localhost") or proxy_bypass(host):
        return None
    proxy = getproxies().get(parts.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy
