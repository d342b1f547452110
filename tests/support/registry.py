"""Debian's real docker-registry on loopback, and tiny images and charts of our own to put in it.

Use it with `from tests.support.registry import registry`, and give commands `env=registry.env`.
"""

import base64
import datetime
import io
import ipaddress
import json
import socket
import ssl
import subprocess
import tarfile
import time
import urllib.request
from contextlib import contextmanager

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

from tests.support.charts import digest
from tests.support.yamls import load_all

OCI_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
OCI_INDEX = "application/vnd.oci.image.index.v1+json"
SERVICE = "test-registry"
STAND_IN_TAG = "v1.0.0"
# The sandbox knows a cloud provider and a CNI by these names.
_WORKLOADS = {
    "cloud-provider-azure": [
        ("Deployment", "cloud-controller-manager"),
        ("DaemonSet", "cloud-node-manager"),
    ],
    "tigera-operator": [("DaemonSet", "calico-node")],
}


def workload(kind, name, image, **pod):
    labels = {"app": name}
    spec = {"containers": [{"name": name, "image": image}], **pod}
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": spec},
        },
    }


class Registry:
    """It serves TLS under a CA of its own, which `env` makes azkube and helm trust."""

    def __init__(self, port, certificate, key, scheme):
        self.host = f"127.0.0.1:{port}"
        self.url = f"{scheme}://{self.host}"
        self.repository = f"oci://{self.host}/charts"
        self.env = {"SSL_CERT_FILE": str(certificate)}
        self._key = key
        self._certificate = x509.load_pem_x509_certificate(certificate.read_bytes())
        tls = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=certificate))
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), tls)
        self._blobs = set()

    def push_image(self, name, *tags, as_index=False):
        """Returns the digest."""
        config = self._blob(name, "application/vnd.oci.image.config.v1+json", b"{}")
        media, body = OCI_MANIFEST, _manifest(OCI_MANIFEST, config=config, layers=[])
        if as_index:
            self._put(name, digest(body), media, body)
            entry = {
                **_described(media, body),
                "platform": {"architecture": "amd64", "os": "linux"},
            }
            media, body = OCI_INDEX, _manifest(OCI_INDEX, manifests=[entry])
        for tag in tags:
            self._put(name, tag, media, body)
        return digest(body)

    def push_chart(self, name, version, templates, values="", **metadata):
        """`templates` is the text of one file, or a list of objects."""
        if not isinstance(templates, str):
            templates = "\n---\n".join(map(json.dumps, templates))
        chart = json.dumps({"apiVersion": "v2", "name": name, "version": version, **metadata})
        files = {"Chart.yaml": chart, "values.yaml": values, "templates/all.yaml": templates}
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
            for path, text in files.items():
                member = tarfile.TarInfo(f"{name}/{path}")
                member.size = len(text.encode())
                archive.addfile(member, io.BytesIO(text.encode()))
        path, helm = f"charts/{name}", "application/vnd.cncf.helm"
        config = self._blob(path, f"{helm}.config.v1+json", chart.encode())
        layer = self._blob(path, f"{helm}.chart.content.v1.tar+gzip", buffer.getvalue())
        body = _manifest(OCI_MANIFEST, config=config, layers=[layer])
        self._put(path, version, OCI_MANIFEST, body)

    def push_stand_ins(self, manifest, tags=None):
        """A small chart for each HelmChartProxy in this text, such as `azkube generate` prints.

        A chart's pods run `<host>/addons/<chart>:v1.0.0`, which is pushed too, unless `tags` gives
        that chart another tag. Returns the variables that make them azkube's default charts.
        """
        pod = {"hostNetwork": True, "tolerations": [{"operator": "Exists"}]}
        for spec in (d["spec"] for d in load_all(manifest) if d["kind"] == "HelmChartProxy"):
            chart = spec["chartName"]
            self.push_image(f"addons/{chart}", STAND_IN_TAG)
            image = f"{self.host}/addons/{chart}:{(tags or {}).get(chart, STAND_IN_TAG)}"
            parts = _WORKLOADS.get(chart, [("DaemonSet", chart)])
            self.push_chart(chart, spec["version"], [workload(*p, image, **pod) for p in parts])
        return self.env | {"AZKUBE_CHART_REPOSITORY": self.repository}

    def token(self, name, actions):
        """What a token service would give. A registry that asks for none ignores it."""
        chain = base64.b64encode(self._certificate.public_bytes(serialization.Encoding.DER))
        head = {"typ": "JWT", "alg": "ES256", "x5c": [chain.decode()]}
        access = [{"type": "repository", "name": name, "actions": actions}]
        claims = {"iss": SERVICE, "aud": SERVICE, "exp": int(time.time()) + 600, "access": access}
        signed = ".".join(_base64(json.dumps(part).encode()) for part in (head, claims))
        signature = self._key.sign(signed.encode(), ec.ECDSA(hashes.SHA256()))
        halves = (half.to_bytes(32) for half in utils.decode_dss_signature(signature))
        return f"{signed}.{_base64(b''.join(halves))}"

    def _blob(self, name, media, data):
        if (name, data) not in self._blobs:
            upload = self._send("POST", name, f"{self.url}/v2/{name}/blobs/uploads/")["Location"]
            self._send("PUT", name, f"{upload}&digest={digest(data)}", data)
            self._blobs.add((name, data))
        return _described(media, data)

    def _put(self, name, reference, media, body):
        self._send("PUT", name, f"{self.url}/v2/{name}/manifests/{reference}", body, media)

    def _send(self, method, name, url, data=b"", media="application/octet-stream"):
        token = self.token(name, ["pull", "push"])
        headers = {"Content-Type": media, "Authorization": f"Bearer {token}"}
        with self._opener.open(urllib.request.Request(url, data, headers, method=method)) as reply:
            return reply.headers


def _base64(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def _described(media, data):
    return {"mediaType": media, "digest": digest(data), "size": len(data)}


def _manifest(media, **parts):
    return json.dumps({"schemaVersion": 2, "mediaType": media, **parts}).encode()


def _write_certificate(certificate, key_file):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name = x509.Name.from_rfc4514_string(f"CN={certificate.parent.name[:60]}")
    loopback = x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
    day = datetime.timedelta(days=1)
    made = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([loopback]), critical=False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    certificate.write_bytes(made.public_bytes(pem))
    plain = serialization.NoEncryption()
    key_file.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
    return key


@contextmanager
def real_registry(programs, folder, realm=None, scheme="https"):
    """With a `realm`, it takes only the tokens of `Registry.token`, and sends clients there."""
    certificate, key_file = folder / "registry.crt", folder / "registry.key"
    key = _write_certificate(certificate, key_file)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    tls = {"certificate": str(certificate), "key": str(key_file)}
    settings = {
        "version": "0.1",
        "log": {"level": "error", "accesslog": {"disabled": True}},
        "storage": {"inmemory": {}},
        "http": {"addr": f"127.0.0.1:{port}", "secret": "test"},
    }
    if scheme == "https":
        settings["http"]["tls"] = tls
    if realm:
        trusted = {"issuer": SERVICE, "rootcertbundle": str(certificate)}
        settings["auth"] = {"token": {"realm": realm, "service": SERVICE, **trusted}}
    config, log = folder / "registry.yaml", folder / "registry.log"
    config.write_text(json.dumps(settings))
    with log.open("w") as output:
        command = [programs.docker_registry, "serve", config]
        server = subprocess.Popen(command, stdout=output, stderr=output, env={})
    try:
        while not _listens(port):
            assert server.poll() is None, log.read_text()
            time.sleep(0.02)
        yield Registry(port, certificate, key, scheme)
    finally:
        server.kill()
        server.wait()


def _listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="module")
def registry(programs, tmp_path_factory):
    with real_registry(programs, tmp_path_factory.mktemp("registry")) as server:
        yield server
