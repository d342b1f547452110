"""A cluster's TLS servers. They have no port: each is handed its connections, one by one."""

import asyncio
import contextlib
import re
import socket
import ssl
from collections.abc import Awaitable, Callable
from functools import partial

from aiohttp import WSMsgType, web

from azkube.sandbox.guest import etcd, managed, pki
from azkube.sandbox.guest.attachment import Unreachable
from azkube.sandbox.guest.cloud import Json
from azkube.sandbox.guest.cluster import Cluster
from azkube.sandbox.guest.instance import Instance
from azkube.sandbox.guest.kube import kinds, server
from azkube.sandbox.guest.kube.resources import Call
from azkube.sandbox.guest.kube.status import ApiError
from azkube.sandbox.guest.real.relay import Relay
from azkube.sandbox.nested import dig

_ETCD_PORT, _KUBELET_PORT = 2379, 10250
_PORT_FORWARD = re.compile(r"/portForward/([^/]+)/([^/]+)")
# Seconds for the reply to a member's removal to leave by that member's own machine.
_LAST_REPLY = 1
_DATA, _ERROR = b"\x00", b"\x01"
_Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]


class Endpoint:
    def __init__(self, cluster: Cluster, on_membership: Callable[[], None]) -> None:
        self._cluster = cluster
        self._on_membership = on_membership
        self._servers: dict[str, web.Server] = {}
        self._tls: dict[str, ssl.SSLContext] = {}
        self._etcd_tls: dict[str, ssl.SSLContext] = {}
        self._relays: dict[str, Relay] = {}
        if cluster.plane:
            cluster.plane.route = self._route_to_kubelet

    async def accept(self, connection: socket.socket, machine: Instance) -> None:
        """Let the API server on a machine take over a connection."""
        if plane := self._cluster.plane:
            relay = self._relays.setdefault(machine.id, Relay())
            await relay.carry(connection, plane.store.client.port)
        else:
            await _hand_over(connection, *self._api(machine))

    def hang_up(self, machine: Instance) -> None:
        """End the connections to a machine, watches included."""
        if relay := self._relays.get(machine.id):
            relay.hang_up()
        if http := self._servers.get(machine.id):
            for connection in http.connections:
                if connection.transport:
                    connection.transport.abort()

    def _api(self, machine: Instance) -> tuple[web.Server, ssl.SSLContext]:
        cluster = self._cluster

        async def handle(request: web.BaseRequest) -> web.StreamResponse:
            if outage := cluster.outage(machine):
                return web.json_response(ApiError(500, outage).body, status=500)
            if cluster.plane:
                refusal = ApiError(400, "on this port, the sandbox only shows the certificate")
                return web.json_response(refusal.body, status=refusal.code)
            version = machine.control_plane_version
            user = managed.entra_user(cluster, request.headers.get("Authorization", ""))
            return await server.serve(request, cluster.store, version, self._port_forward, user)

        if machine.id not in self._servers:
            self._servers[machine.id] = _http_server(handle)
            self._tls[machine.id] = pki.serving_context(
                cluster.pairs["ca"], cluster.names, ssl.CERT_OPTIONAL, machine.certificates_end
            )
        return self._servers[machine.id], self._tls[machine.id]

    def _route_to_kubelet(self, host: str, port: int) -> Callable[[socket.socket], Awaitable[None]]:
        """A real API server reaches the kubelets of its Nodes, and nothing else."""
        cluster = self._cluster
        for node in cluster.store.all(kinds.NODE):
            addresses = [each["address"] for each in dig(node, "status", "addresses") or ()]
            machine = cluster.machines.get(node["metadata"]["name"])
            if host in addresses and port == _KUBELET_PORT and machine and machine.running:
                tls = pki.serving_context(cluster.pairs["ca"], [host], ssl.CERT_REQUIRED)
                return partial(_hand_over, http=_http_server(self._serve_kubelet), tls=tls)
        raise Unreachable(f"nothing in the sandbox listens on {host}:{port}")

    async def _serve_kubelet(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            if not (path := _PORT_FORWARD.fullmatch(request.path)):
                raise ApiError(400, "no container runs in the sandbox")
            pod = self._cluster.store.get(kinds.POD, path[2], path[1])
            return await self._forward(request, pod, request.query.get("port", ""))
        except ApiError as error:
            return web.Response(status=error.code, text=str(error))

    async def _port_forward(self, call: Call) -> web.StreamResponse:
        return await self._forward(
            call.request, call.current(), call.request.query.get("ports", "")
        )

    async def _forward(self, request: web.BaseRequest, pod: Json, ports: str) -> web.StreamResponse:
        name = pod["metadata"]["name"]
        machine = self._cluster.machines.get(pod["spec"].get("nodeName", ""))
        if machine is None or not machine.running:
            raise ApiError(500, "error dialing backend: the pod's kubelet does not answer")
        port = int(ports) if ports.isdecimal() else 0
        tunnel = web.WebSocketResponse(protocols=["v4.channel.k8s.io"])
        if not tunnel.can_prepare(request).protocol or not 0 < port < 65536:
            raise ApiError(400, "the sandbox forwards one port, over WebSocket v4.channel.k8s.io")
        await tunnel.prepare(request)
        header = port.to_bytes(2, "little")
        await tunnel.send_bytes(_DATA + header)
        await tunnel.send_bytes(_ERROR + header)
        if (name, port) == (f"kube-apiserver-{machine.node_name}", self._cluster.port):
            await _bridge(tunnel, *self._api(machine))
            return tunnel
        member = self._cluster.member_on(machine)
        if member is None or (name, port) != (f"etcd-{machine.node_name}", _ETCD_PORT):
            await tunnel.send_bytes(_ERROR + f"forwarding port {port}: connection refused".encode())
            await tunnel.close()
            return tunnel

        async def handle(request: web.BaseRequest) -> web.StreamResponse:
            response = await etcd.serve(request, self._cluster, member)
            self._on_membership()
            if self._cluster.plane:
                for each in filter(self._cluster.outage, self._cluster.control_plane):
                    asyncio.get_running_loop().call_later(_LAST_REPLY, self.hang_up, each)
            return response

        if member.id not in self._etcd_tls:
            names = [machine.node_name, "localhost", "127.0.0.1", "::1", member.address]
            authority = self._cluster.pairs["etcd"]
            self._etcd_tls[member.id] = pki.serving_context(authority, names, ssl.CERT_REQUIRED)
        await _bridge(tunnel, _http_server(handle), self._etcd_tls[member.id])
        return tunnel


def _http_server(handle: _Handler) -> web.Server:
    return web.Server(handle, access_log=None, handler_cancellation=True)


async def _hand_over(connection: socket.socket, http: web.Server, tls: ssl.SSLContext) -> None:
    # A failed handshake is the client's to report.
    with contextlib.suppress(OSError):
        await asyncio.get_running_loop().connect_accepted_socket(http, connection, ssl=tls)


async def _bridge(tunnel: web.WebSocketResponse, http: web.Server, tls: ssl.SSLContext) -> None:
    """Carry a tunnel's data channel to a server and back, until either ends."""
    near, far = socket.socketpair()
    reader, writer = await asyncio.open_connection(sock=near)

    async def replies() -> None:
        with contextlib.suppress(ConnectionError):
            while data := await reader.read(65536):
                await tunnel.send_bytes(_DATA + data)
        await tunnel.close()

    tasks = [asyncio.create_task(_hand_over(far, http, tls)), asyncio.create_task(replies())]
    try:
        async for message in tunnel:
            if message.type == WSMsgType.BINARY and message.data[:1] == _DATA:
                writer.write(message.data[1:])
    finally:
        writer.close()
        for task in tasks:
            task.cancel()
