"""Reads customData as Ignition would, into files and kubeadm's script. Nothing is executed.

What a configuration would download is taken to arrive, and to be empty.
"""

import base64
import gzip
import json
import re
import zlib
from urllib.parse import unquote_to_bytes

from azkube.sandbox.guest.cloud import Json
from azkube.sandbox.guest.cloud_config import CloudConfig
from azkube.sandbox.guest.instance import BootError, Instance
from azkube.sandbox.nested import dig

_VERSIONS = ("3.0.0", "3.1.0", "3.2.0", "3.3.0", "3.4.0")
_INVALID = (AttributeError, LookupError, TypeError, ValueError, OSError, EOFError, zlib.error)
_SED = re.compile(r"""sed -i +["']s/([^/\n]+)/(.*?)/g?["'] +(/\S+)""", re.DOTALL)
_KUBEADM = re.compile(r"(?m)^kubeadm (init|join) ")
_HOST_VARIABLE = re.compile(rb"\$\{\w*HOSTNAME\}")


def is_ignition(custom_data: str | None) -> bool:
    try:
        return base64.b64decode(custom_data or "").lstrip().startswith(b"{")
    except ValueError:
        return False


def parse(instance: Instance) -> CloudConfig:
    try:
        config = json.loads(base64.b64decode(instance.custom_data or ""))
        if dig(config, "ignition", "version") not in _VERSIONS:
            raise BootError("ignition: unsupported config version: the sandbox reads version 3")
        files = _files(config.get("storage") or {})
        script = _script(dig(config, "systemd", "units") or [], files)
    except _INVALID as error:
        raise BootError("ignition: failed to parse config: config is not valid") from error
    command = _KUBEADM.search(script)
    start = command.start() if command else 0
    _fill_in_names(script[:start], files, instance)
    return CloudConfig(files, [script[:start], script[start:]])


def _files(storage: Json) -> dict[str, bytes]:
    nodes = [node for kind in ("files", "directories", "links") for node in storage.get(kind, ())]
    if len({node["path"] for node in nodes}) < len(nodes):
        raise BootError("ignition: config is not valid: duplicate entry defined")
    if not all(node["path"].startswith("/") for node in nodes):
        raise BootError("ignition: config is not valid: path not absolute")
    return {
        file["path"]: b"".join(map(_fetch, [file.get("contents", {}), *file.get("append", ())]))
        for file in storage.get("files", ())
    }


def _fetch(resource: Json) -> bytes:
    head, _, body = resource.get("source", "").partition(",")
    if not head.startswith("data:"):
        return b""
    data = base64.b64decode(body) if head.endswith(";base64") else unquote_to_bytes(body)
    return gzip.decompress(data) if resource.get("compression") == "gzip" else data


def _script(units: list[Json], files: dict[str, bytes]) -> str:
    unit = next((each for each in units if each["name"] == "kubeadm.service"), {})
    if not unit.get("enabled") or unit.get("mask"):
        raise BootError("systemd: kubeadm.service is missing, disabled or masked")
    text = "\n".join(each.get("contents", "") for each in (unit, *unit.get("dropins", ())))
    words = [word for line in re.findall(r"(?m)^ExecStart=(.*)", text) for word in line.split()]
    scripts = [files[word] for word in words if word in files]
    if not scripts:
        raise BootError("systemd: kubeadm.service starts no script that the config holds")
    return scripts[-1].decode(errors="replace")


def _fill_in_names(preamble: str, files: dict[str, bytes], instance: Instance) -> None:
    """The two ways in which scripts put a machine's name into kubeadm's configuration."""
    for placeholder, replacement, path in _SED.findall(preamble):
        if "compute.name" in replacement:
            # Azure's name for it, which in a scale set is not the host's.
            steps = instance.id.split("/")
            replacement = f"{steps[-3]}_{steps[-1]}" if len(steps) > 9 else steps[-1]
        elif "$" in replacement:
            replacement = instance.hostname
        if path in files:
            files[path] = files[path].replace(placeholder.encode(), replacement.encode())
    if "envsubst" in preamble:
        for path in (path for path in files if path in preamble):
            files[path] = _HOST_VARIABLE.sub(instance.hostname.encode(), files[path])
