"""HTTP: turns requests into calls, and replies into responses."""

import hmac
import json
import logging
import re
import socket
import struct
import time
import uuid
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl

from aiohttp import web

from azkube.sandbox.arm.calls import Call, Reply
from azkube.sandbox.arm.dialects import suited
from azkube.sandbox.arm.documents import timestamp
from azkube.sandbox.arm.errors import ArmError, invalid_content, not_simulated
from azkube.sandbox.compute.console import console_owner
from azkube.sandbox.errors import SandboxError
from azkube.sandbox.faults import registry as faults
from azkube.sandbox.identity import entra

if TYPE_CHECKING:
    from azkube.sandbox.server import Server

_LARGEST_BODY = 4 * 1024 * 1024
_TOKEN = re.compile(r"/([^/]+)/oauth2/v2\.0/token", re.IGNORECASE)
_OPENID = re.compile(r"/([^/]+)/v2\.0/\.well-known/openid-configuration", re.IGNORECASE)
_CONSOLE = re.compile(r"/bootdiagnostics/([^/]+)/serialconsole\.log")


async def respond(server: "Server", request: web.BaseRequest) -> web.Response:
    path = "/" + "/".join(filter(None, request.path.split("/")))
    try:
        body = await _read(request)
        if path.startswith("/sandbox/"):
            reply = await _admin(server, request, path.removeprefix("/sandbox/"), body)
        else:
            reply = _public(server, request, path, body) or _arm(server, request, path, body)
    except ArmError as error:
        reply = error.reply()
    except SandboxError as error:
        reply = _unstored(error, is_own=path.startswith("/sandbox/"))
    if reply.lost:
        _reset_connection(request)
    return _response(reply)


def _unstored(error: SandboxError, *, is_own: bool) -> Reply:
    """A 5xx, since the change is in memory, and is stored once there is room."""
    refusal = ArmError(507, "SandboxCannotStore", error.what if is_own else str(error))
    return Reply(507, refusal.reply_body() | ({"fix": error.fix} if is_own else {}))


def _reset_connection(request: web.BaseRequest) -> None:
    if request.transport:
        # Closing with no time to linger sends RST, not FIN.
        connection = request.transport.get_extra_info("socket")
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        request.transport.abort()


async def _read(request: web.BaseRequest) -> bytes:
    body = bytearray()
    async for chunk in request.content.iter_any():
        body += chunk
        if len(body) > _LARGEST_BODY:
            message = "The request content size exceeds the maximum size of 4 MB."
            raise ArmError(413, "RequestContentTooLarge", message)
    return bytes(body)


def _public(server: "Server", request: web.BaseRequest, path: str, body: bytes) -> Reply | None:
    """What needs no token."""
    cloud = server.cloud
    if request.method == "POST" and (match := _TOKEN.fullmatch(path)):
        form = dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))
        if refusal := cloud.faults.signing_in(form.get("client_id", "")):
            _log(server, request, path, refusal)
            return refusal
        return entra.grant_token(cloud, server.tokens, match[1], form)
    if request.method != "GET":
        return None
    if match := _OPENID.fullmatch(path):
        return Reply(200, entra.openid_configuration(cloud.endpoint, match[1]))
    if path == "/metadata/endpoints":
        return Reply(200, entra.cloud_metadata(cloud.endpoint))
    if match := _CONSOLE.fullmatch(path):
        return Reply(200, server.world.host.guests.boot_log(console_owner(cloud, match[1])))
    return None


def _arm(server: "Server", request: web.BaseRequest, path: str, body: bytes) -> Reply:
    try:
        call = Call(
            method=request.method,
            path=path,
            caller=server.tokens.verify(request.headers.get("Authorization")),
            query={name.lower(): value for name, value in request.query.items()},
            headers={name.lower(): value for name, value in request.headers.items()},
            body=_json(body),
        )
        reply = suited(server.world.gateway.serve(call), call)
    except ArmError as error:
        reply = error.reply()
    except Exception:
        logging.exception("%s %s", request.method, path)
        reply = ArmError(500, "InternalServerError", "See the sandbox's daemon.log.").reply()
    server.cloud.state.flush()  # What was answered must outlive the process.
    _log(server, request, path, reply)
    request_id = str(uuid.uuid4())
    reply.headers |= {"x-ms-request-id": request_id, "x-ms-correlation-request-id": request_id}
    return reply


def _log(server: "Server", request: web.BaseRequest, path: str, reply: Reply) -> None:
    # Neither the query nor a header is logged: both can hold secrets.
    now = timestamp(time.time())
    call = {"time": now, "method": request.method, "path": path, "status": reply.status}
    marks = server.cloud.faults.take_marks()
    server.log_call(call | {"fault": ",".join(marks)} if marks else call)


async def _admin(server: "Server", request: web.BaseRequest, name: str, body: bytes) -> Reply:
    secret = request.headers.get("X-Sandbox-Secret", "")
    if not secret.isascii() or not hmac.compare_digest(secret, server.admin_secret):
        raise ArmError(401, "AuthenticationFailed", "This needs the sandbox's own secret.")
    match request.method, name:
        case "GET", "status":
            return Reply(200, server.status())
        case "GET", "history":
            return Reply(200, server.world.host.guests.history())
        case "POST", "settings":
            server.configure(_json(body))
        case "POST", "faults":
            if changes := faults.changes(_json(body)):
                server.configure({"faults": changes})
            return Reply(200, {"faults": faults.describe(server.cloud.setting("faults", {}))})
        case "POST", "speed":
            server.set_speed(float(_json(body)["speed"]))
        case "POST", "reset":
            await server.reset()
        case _:
            raise not_simulated(f"{request.method} {request.path}")
    return Reply(200, server.description())


def _json(body: bytes) -> Any:
    try:
        return json.loads(body) if body else None
    except (ValueError, RecursionError) as error:
        raise invalid_content("The body is not valid JSON") from error


def _response(reply: Reply) -> web.Response:
    if reply.body is None:
        return web.Response(status=reply.status, headers=reply.headers)
    if isinstance(reply.body, str):
        return web.Response(status=reply.status, headers=reply.headers, text=reply.body)
    return web.json_response(reply.body, status=reply.status, headers=reply.headers)
