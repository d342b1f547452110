"""A small chart of our own, served over TLS on loopback as a chart repository and a registry."""

import asyncio
import hashlib
import io
import json
import ssl
import tarfile
from contextlib import asynccontextmanager
from types import SimpleNamespace

from aiohttp import web

VERSION = "1.0.0"
TEMPLATE = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: greeting}
data:
  text: {{ required "text timed out" .Values.text | toJson }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: never-ready}
spec:
  selector: {matchLabels: {app: never-ready}}
  template:
    metadata: {labels: {app: never-ready}}
    spec: {containers: [{name: main, image: none, imagePullPolicy: Never}]}
{{- with .Values.group }}
---
{apiVersion: {{ . }}/v1, kind: Widget, metadata: {name: widget}}
{{- end }}
"""


def package(metadata):
    files = {
        "Chart.yaml": json.dumps(metadata),
        "values.yaml": "text: hello",
        "templates/all.yaml": TEMPLATE,
    }
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for path, text in files.items():
            member = tarfile.TarInfo(f"{metadata['name']}/{path}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


def digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def pages(names):
    """Each path's media type and body."""
    served, entries = {}, {}
    for name in names:
        metadata = {"apiVersion": "v2", "name": name, "version": VERSION}
        chart = ("application/vnd.cncf.helm.chart.content.v1.tar+gzip", package(metadata))
        config = ("application/vnd.cncf.helm.config.v1+json", json.dumps(metadata).encode())
        parts = [{"mediaType": m, "digest": digest(b), "size": len(b)} for m, b in (config, chart)]
        manifest = json.dumps(
            {"schemaVersion": 2, "config": parts[0], "layers": parts[1:]}
        ).encode()
        for reference in (VERSION, digest(manifest)):
            media = "application/vnd.oci.image.manifest.v1+json"
            served[f"/v2/charts/{name}/manifests/{reference}"] = (media, manifest)
        served |= {f"/v2/charts/{name}/blobs/{digest(blob[1])}": blob for blob in (config, chart)}
        served[f"/{name}.tgz"] = chart
        entries[name] = [{**metadata, "urls": [f"{name}.tgz"]}]
    index = json.dumps({"apiVersion": "v1", "entries": entries}).encode()
    return {**served, "/index.yaml": ("text/yaml", index)}


@asynccontextmanager
async def chart_server(certificates, names, login=None):
    """Set `status` to make every request fail, or clear `answering` to make it hang."""
    served = pages(names)
    server = SimpleNamespace(status=200, asked=asyncio.Event(), answering=asyncio.Event())
    server.requests = []
    server.answering.set()

    async def answer(request):
        server.requests.append(request)
        server.asked.set()
        await server.answering.wait()
        if login and request.headers.get("Authorization") != f"Basic {login}":
            return web.Response(status=401, headers={"WWW-Authenticate": 'Basic realm="charts"'})
        if server.status != 200 or request.path not in served:
            return web.Response(status=404 if server.status == 200 else server.status)
        media, body = served[request.path]
        headers = {"Docker-Content-Digest": digest(body)}
        return web.Response(body=body, content_type=media, headers=headers)

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificates / "server.crt", certificates / "server.key")
    runner = web.ServerRunner(web.Server(answer))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
    server.host = f"127.0.0.1:{runner.addresses[0][1]}"
    try:
        yield server
    finally:
        server.answering.set()
        await runner.cleanup()
