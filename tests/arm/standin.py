"""A loopback server that answers from a script, and a clock that only counts its waits."""

import asyncio
import ipaddress
import ssl
from collections import deque
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

SUBSCRIPTION = "00000000-0000-0000-0000-000000000000"
REAL_ENDPOINT = "https://management.azure.com"


class VirtualClock:
    def __init__(self):
        self.elapsed = 0.0

    def now(self):
        return datetime.now(UTC) + timedelta(seconds=self.elapsed)

    def monotonic(self):
        return self.elapsed

    async def sleep(self, seconds):
        until = self.elapsed + seconds
        await asyncio.sleep(0)
        self.elapsed = max(self.elapsed, until)


@dataclass
class Answer:
    status: int = 200
    body: object = None
    headers: dict = field(default_factory=dict)


RESET = Answer(0)
"""The connection is dropped in place of an answer."""


@dataclass
class Seen:
    at: float
    method: str
    url: str
    headers: dict
    body: object


def error(status, code, message="No.", **headers):
    return Answer(status, {"error": {"code": code, "message": message}}, headers)


def self_signed(key):
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "stand-in")])
    now = datetime.now(UTC)
    address = x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
    return (
        x509.CertificateBuilder(name, name, key.public_key(), 1)
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([address]), critical=False)
        .sign(key, hashes.SHA256())
    )


def as_pem(key, certificate):
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return private + certificate.public_bytes(pem)


class StandIn:
    """Gives the answers of `script` in order, with Azure's address in links made its own."""

    def __init__(self, clock):
        self.clock = clock
        self.script = deque()
        self.token_script = deque()
        self.seen = []
        self.sign_ins = []

    def answers(self, *answers):
        self.script.extend(answers)

    async def start(self, pem_file):
        context = None
        if pem_file:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(pem_file)
        self._runner = web.ServerRunner(web.Server(self._handle), shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=context).start()
        self.url = f"{'https' if pem_file else 'http'}://127.0.0.1:{self._runner.addresses[0][1]}"

    async def stop(self):
        await self._runner.cleanup()

    async def _handle(self, request):
        if request.path.endswith("/token"):
            self.sign_ins.append({**request.query, **await request.post(), "path": request.path})
            token = {"access_token": f"token-{len(self.sign_ins)}", "expires_in": 3600}
            granted = Answer(200, {**token, "token_type": "Bearer", "resource": self.url})
            answer = self.token_script.popleft() if self.token_script else granted
        else:
            body = await request.json() if request.body_exists else None
            now = self.clock.monotonic()
            self.seen.append(Seen(now, request.method, request.raw_path, request.headers, body))
            answer = self.script.popleft() if self.script else error(400, "ScriptExhausted")
        if answer is RESET:
            request.transport.abort()
            return web.Response()
        if answer is None:
            await asyncio.Event().wait()
        headers = {
            name: value.replace(REAL_ENDPOINT, self.url)
            for name, value in answer.headers.items()
            if name != "content-type"
        }
        if answer.body is None or isinstance(answer.body, str):
            return web.Response(status=answer.status, text=answer.body, headers=headers)
        body = answer.body
        if isinstance(body, dict) and body.get("nextLink"):
            link = body["nextLink"].replace(f"{REAL_ENDPOINT}:443", REAL_ENDPOINT)
            body = {**body, "nextLink": link.replace(REAL_ENDPOINT, self.url)}
        return web.json_response(body, status=answer.status, headers=headers)
