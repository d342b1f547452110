"""The Kubernetes objects in a ClusterResourceSet's ConfigMap or Secret, and their hash. Pure."""

import base64
import hashlib
import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml

from azkube.api.base import Json

SECRET_TYPE = "addons.cluster.x-k8s.io/resource-set"
_DEEPEST = 200
_MOST_VALUES = 1_000_000
_SPACE = re.compile(r"\s*")


class UnreadableObjects(ValueError):
    """Its words quote nothing of the text, which may be a secret."""


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Reads as Kubernetes does: dates, `=` and `12:30` are text, and `0o644` is a number."""


def _number(loader: Any, node: yaml.Node) -> object:
    read = yaml.SafeLoader.yaml_constructors[node.tag]
    return node.value if ":" in node.value else read(loader, node)


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)
for _tag in ("int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _number)
_Loader.add_implicit_resolver("tag:yaml.org,2002:int", re.compile("0o[0-7]+$"), ["0"])


def contents(source: Json) -> dict[str, bytes]:
    """What is under `data`, in order of key."""
    decode = base64.b64decode if source["kind"] == "Secret" else str.encode
    return {key: decode(text) for key, text in sorted(source.get("data", {}).items())}


def hash_of(source: Json) -> str:
    """The one that Cluster API writes in a binding."""
    return "sha256:" + hashlib.sha256(b"".join(contents(source).values())).hexdigest()


def objects_in(content: bytes) -> list[Json]:
    """Those of YAML documents, JSON objects, JSON arrays and `List`s."""
    try:
        text = content.decode("utf-8-sig")
        documents = _json_documents(text) or _yaml_documents(text)
        budget = iter(range(_MOST_VALUES))
        found = [each for document in documents for each in _items(_plain(document, budget))]
    except UnreadableObjects:
        raise
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at its line {mark.line + 1}" if mark else ""
        raise UnreadableObjects(f"it is not YAML{where}") from None
    for number, each in enumerate(found, 1):
        if lack := _lack(each):
            raise UnreadableObjects(f"its object number {number} {lack}")
    return found


def _json_documents(text: str) -> list[Any]:
    documents, position, decoder = [], 0, json.JSONDecoder()
    with suppress(ValueError):
        while (space := _SPACE.match(text, position)) and space.end() < len(text):
            document, position = decoder.raw_decode(text, space.end())
            documents.append(document)
        return documents
    return []


def _yaml_documents(text: str) -> list[Any]:
    depth = 0
    for event in yaml.parse(text, _Loader):  # The C loader would overflow its stack.
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > _DEEPEST:
            raise UnreadableObjects(f"it is nested more than {_DEEPEST} deep")
    return list(yaml.load_all(text, _Loader))


def _plain(value: object, budget: Iterator[int]) -> Any:
    """As JSON can hold it, with aliases written out."""
    if next(budget, None) is None:
        raise UnreadableObjects(f"it holds more than {_MOST_VALUES} values")
    if isinstance(value, dict):
        return {
            key if isinstance(key, str) else json.dumps(_plain(key, budget)): _plain(item, budget)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_plain(item, budget) for item in value]
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, set | tuple) or (isinstance(value, float) and not math.isfinite(value)):
        raise UnreadableObjects("it holds a value that JSON has no form for")
    return value


def _items(document: Any) -> Iterator[Any]:
    if isinstance(document, list):
        for item in document:
            yield from _items(item)
    elif isinstance(document, dict) and "items" in document and _is_list(document):
        yield from _items(document["items"])
    elif document not in (None, {}):
        yield document


def _is_list(document: Json) -> bool:
    return str(document.get("kind")).endswith("List")


def _lack(obj: object) -> str:
    if not isinstance(obj, dict):
        return "is not a map"
    if not re.fullmatch(r"([a-z0-9][a-z0-9.-]*/)?[a-z0-9-]+", _text(obj, "apiVersion")):
        return "has no valid apiVersion"
    if not _text(obj, "kind"):
        return "has no kind"
    metadata = obj.get("metadata")
    if not (_text(metadata, "name") or _text(metadata, "generateName")):
        return "has no metadata.name"
    if isinstance(metadata, dict) and not isinstance(metadata.get("namespace") or "", str):
        return "has a metadata.namespace that is not text"
    return ""


def _text(holder: object, key: str) -> str:
    value = holder.get(key) if isinstance(holder, dict) else None
    return value if isinstance(value, str) else ""
