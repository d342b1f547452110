"""The sandbox's own calls to a real API server.

Single calls block. They stay on loopback and never wait for the sandbox, and so the logic of
kubeadm, Nodes and pods is the same code as for the light API.
"""

import http.client
import json
import ssl
from collections.abc import AsyncIterator
from contextlib import closing
from pathlib import Path

import aiohttp

from azkube.sandbox.guest.cloud import Json
from azkube.sandbox.guest.kube.status import ApiError

_PATIENCE = 20
_LARGEST_EVENT = 4 * 1024 * 1024


class Client:
    def __init__(self, folder: Path, port: int) -> None:
        self.port = port
        self._stranger, self._admin = _trusting(folder), _trusting(folder)
        self._admin.load_cert_chain(folder / "admin.pem")
        self._connection = self._connect(self._admin)

    def call(self, method: str, path: str, body: Json | None = None) -> Json:
        """As an administrator. Raises ApiError."""
        try:
            return _exchange(self._connection, method, path, body)
        except _NoAnswer:
            # The server closes a connection that has been idle.
            return _exchange(self._connection, method, path, body)

    def get_as(self, token: str | None, path: str) -> Json:
        """With a bearer token, or with no credential at all."""
        with closing(self._connect(self._stranger)) as connection:
            return _exchange(connection, "GET", path, None, token)

    def close(self) -> None:
        self._connection.close()

    def session(self) -> aiohttp.ClientSession:
        """For what must not block: watches, and a server that is still starting."""
        return aiohttp.ClientSession(
            f"https://127.0.0.1:{self.port}",
            connector=aiohttp.TCPConnector(ssl=self._admin),
            timeout=aiohttp.ClientTimeout(total=None, connect=_PATIENCE),
            raise_for_status=True,
            read_bufsize=_LARGEST_EVENT,
        )

    def _connect(self, tls: ssl.SSLContext) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection("127.0.0.1", self.port, context=tls, timeout=_PATIENCE)


async def events(session: aiohttp.ClientSession, path: str, query: Json) -> AsyncIterator[Json]:
    async with session.get(path, params={**query, "watch": "true"}) as response:
        async for line in response.content:
            yield json.loads(line)


class _NoAnswer(ApiError):
    pass


def _trusting(folder: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(folder / "ca.crt")
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def _exchange(
    connection: http.client.HTTPSConnection,
    method: str,
    path: str,
    body: Json | None,
    token: str | None = None,
) -> Json:
    headers = {"Content-Type": "application/json"}
    if token:
        headers["Authorization"] = f"Bearer {token}"
    try:
        connection.request(method, path, json.dumps(body).encode() if body else None, headers)
        response = connection.getresponse()
        reply: Json = json.load(response)
    except (OSError, ValueError, http.client.HTTPException) as error:
        connection.close()
        raise _NoAnswer(500, f"kube-apiserver does not answer: {error}") from error
    if response.status >= 400:
        reason = reply.get("reason") or "Unknown"
        raise ApiError(response.status, reply.get("message", ""), reason=reason)
    return reply
