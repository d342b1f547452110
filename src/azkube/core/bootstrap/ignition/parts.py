"""The pieces of an Ignition 3 configuration, and how two configurations become one."""

import base64
import gzip
import posixpath
from typing import Any
from urllib.parse import quote

from azkube.core.bootstrap.kubeadm import Json

Problem = tuple[str, str, str]
"""A field's path, why it cannot be honoured, and what to do."""

FILESYSTEMS = ("ext4", "btrfs", "xfs", "swap", "vfat")
LONGEST_LABEL = {"ext4": 16, "btrfs": 256, "xfs": 12, "swap": 15, "vfat": 11}
NODES = ("files", "directories", "links")
# Lists of these hold arguments, where a repeated word means something.
_ARGUMENTS = ("options", "append")


def inline(data: bytes) -> Json:
    """The shorter of two forms, since a cloud takes only so much bootstrap data."""
    text = "data:," + quote(data, safe="/:=@,")
    packed = "data:;base64," + base64.b64encode(gzip.compress(data, mtime=0)).decode()
    if len(text) <= len(packed) + len('"compression":"gzip",'):
        return {"source": text}
    return {"compression": "gzip", "source": packed}


def file(path: str, contents: Json, mode: int | None = None, *, append: bool = False) -> Json:
    """Unlike version 2, version 3 fails on a file that exists unless it is told to overwrite."""
    if append:
        return {"path": clean(path), "append": [contents]} | (
            {} if mode is None else {"mode": mode}
        )
    mode = 0o644 if mode is None else mode
    return {"path": clean(path), "mode": mode, "overwrite": True, "contents": contents}


def text_file(path: str, lines: list[str], mode: int = 0o644) -> Json:
    return file(path, inline("".join(f"{line}\n" for line in lines).encode()), mode)


def clean(path: str) -> str:
    return posixpath.normpath("/" + path.lstrip("/"))


def merged(*configs: Json) -> Json:
    """Later entries win. Version 2 applied both of two with one name; version 3 refuses them."""
    result: Json = {}
    for config in configs:
        paths = {
            node["path"]: kind for kind in NODES for node in config.get("storage", {}).get(kind, ())
        }
        for kind in NODES:
            if nodes := result.get("storage", {}).get(kind):
                nodes[:] = [node for node in nodes if paths.get(node["path"], kind) == kind]
        result = _merge(result, config, "")
    pruned: Json = _pruned(result)
    return pruned


def _merge(old: Any, new: Any, name: str) -> Any:
    if isinstance(new, dict):
        if old is None or (name == "files" and "contents" in new) or name in ("user", "group"):
            old = {}
        return old | {key: _merge(old.get(key), value, key) for key, value in new.items()}
    if not isinstance(new, list):
        return new
    if name in _ARGUMENTS:
        return [*(old or ()), *new]
    entries = {_identity(each, name): each for each in old or ()}
    for each in new:
        key = _identity(each, name)
        entries[key] = _merge(entries.get(key), each, name)
    return list(entries.values())


def _identity(entry: Any, name: str) -> object:
    if not isinstance(entry, dict):
        return entry
    if name == "partitions":
        return entry.get("number") or entry.get("label")
    return next(entry[key] for key in ("device", "path", "name", "source") if key in entry)


def _pruned(value: Any) -> Any:
    if isinstance(value, list):
        return [_pruned(each) for each in value]
    if not isinstance(value, dict):
        return value
    items = ((key, _pruned(each)) for key, each in value.items())
    return {key: each for key, each in items if each not in (None, [], {})}
