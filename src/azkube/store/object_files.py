"""Reading stored objects from a file that clusterctl, kubectl or a person has written."""

import json
from typing import Any

import yaml

from azkube.store.protocol import Json, Key


class _Loader(yaml.SafeLoader):
    """Keeps a date as text, and takes no alias: a few of those can stand for gigabytes."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise ValueError("an alias")
        return super().compose_node(parent, index)


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def objects_in(text: bytes) -> list[Json] | None:
    """None unless all is whole objects. A parser's message is not given: it may quote a secret."""
    try:
        try:
            documents = [json.loads(text)]
        except ValueError:
            documents = [each for each in yaml.load_all(text, _Loader) if each is not None]
        documents = json.loads(json.dumps(documents, ensure_ascii=False, allow_nan=False).encode())
        bodies = [
            body
            for each in documents
            for body in (each["items"] if each["kind"] == "List" else [each])
        ]
        return bodies if bodies and all(map(_is_whole, bodies)) else None
    except (yaml.YAMLError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None


def _is_whole(body: Json) -> bool:
    """As far as it is read before any model has seen it."""
    metadata = body["metadata"]
    texts = [
        *Key.of(body),
        body["apiVersion"],
        metadata.get("uid") or "",
        *(metadata.get("labels") or {}).values(),
        *(metadata.get("annotations") or {}).values(),
        *(
            each[name]
            for each in metadata.get("ownerReferences") or []
            for name in ("kind", "name")
        ),
    ]
    parts = (body.get(name) or {} for name in ("spec", "status"))
    return all(isinstance(each, str) for each in texts) and all(isinstance(p, dict) for p in parts)
