"""A real etcd and kube-apiserver on loopback. Ask for the session's `kubernetes` fixture."""

import os
import socket
import ssl
import subprocess
import time
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from azkube.core import kubeconfig, pki

SERVER_NAME = "api.cluster.test"
"""In the server's certificate, and reachable only through a proxy."""
THRIFTY_GO = {"GOGC": "400", "GOMEMLIMIT": "1500MiB", "GOMAXPROCS": "1"}
"""Beside other tests, a Go program's collector and idle threads would take much of its time."""


@dataclass
class Kubernetes:
    port: int
    ca: pki.KeyPair
    kubeconfig: str
    folder: Path
    """Holds `kubeconfig`, `ca.crt`, and `server.crt` and `server.key` for 127.0.0.1."""
    away: Callable
    """A context manager, inside which the API server is dead. etcd keeps its state."""
    etcd: str


def free_ports(count):
    with ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


def write_certificates(folder, ca, now):
    signer = serialization.load_pem_private_key(ca.key.encode(), None)
    pair = pki.new_key_pair("sa", now, "ECDSA-P256")
    names = [x509.IPAddress(ip_address("127.0.0.1")), x509.DNSName(SERVER_NAME)]
    certificate = (
        x509.CertificateBuilder()
        .issuer_name(x509.load_pem_x509_certificate(ca.certificate.encode()).subject)
        .subject_name(x509.Name.from_rfc4514_string("CN=kube-apiserver"))
        .public_key(serialization.load_pem_public_key(pair.certificate.encode()))
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .sign(signer, hashes.SHA256())
    )
    (folder / "ca.crt").write_text(ca.certificate)
    (folder / "server.crt").write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
    (folder / "server.key").write_text(pair.key)
    (folder / "sa.pub").write_text(pair.certificate)


@contextmanager
def running(program, flags, folder):
    with (folder / f"{program.name}.log").open("w") as log:
        command = [program, *(f"--{name}={value}" for name, value in flags.items())]
        env = os.environ | THRIFTY_GO
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, env=env)
    try:
        yield process
    finally:
        process.kill()  # Asked politely, an API server with open watches takes a minute.
        process.wait()


def wait_until_ready(server, port, folder):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(folder / "ca.crt")
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        try:
            with urllib.request.urlopen(
                f"https://127.0.0.1:{port}/readyz", None, 5, context=context
            ):
                return
        except OSError:
            time.sleep(0.1)
    raise RuntimeError((folder / "kube-apiserver.log").read_text()[-3000:])


@contextmanager
def real_kubernetes(programs, folder):
    now = datetime.now(UTC)
    ca = pki.new_key_pair("ca", now)
    write_certificates(folder, ca, now)
    port, client, peer = free_ports(3)
    etcd = {
        "data-dir": "etcd",
        "listen-client-urls": f"http://127.0.0.1:{client}",
        "advertise-client-urls": f"http://127.0.0.1:{client}",
        "listen-peer-urls": f"http://127.0.0.1:{peer}",
        "unsafe-no-fsync": "true",
    }
    api = {
        "etcd-servers": f"http://127.0.0.1:{client}",
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": port,
        "endpoint-reconciler-type": "none",
        "tls-cert-file": "server.crt",
        "tls-private-key-file": "server.key",
        "client-ca-file": "ca.crt",
        "service-account-issuer": "https://kubernetes.default.svc",
        "service-account-key-file": "sa.pub",
        "service-account-signing-key-file": "server.key",
        "service-cluster-ip-range": "10.96.0.0/16",
        "authorization-mode": "Node,RBAC",
        "allow-privileged": "true",
        "enable-bootstrap-token-auth": "true",
        "disable-admission-plugins": "ServiceAccount",
        "enable-priority-and-fairness": "false",
        "watch-cache": "false",  # The pinned etcd is too old for it.
    }
    admin = kubeconfig.build("real", "127.0.0.1", port, ca, now)
    (folder / "kubeconfig").write_text(admin)
    with running(programs.etcd, etcd, folder), ExitStack() as serving:

        def start():
            server = serving.enter_context(running(programs.kube_apiserver, api, folder))
            wait_until_ready(server, port, folder)

        @contextmanager
        def away():
            serving.close()
            try:
                yield
            finally:
                start()

        start()
        yield Kubernetes(port, ca, admin, folder, away, etcd["listen-client-urls"])
