"""Conversion for an API server: whole objects, status too, and back again with nothing lost.

What the other version cannot say, or would spell differently, travels in an annotation. On the way
back an entry is used only if the result still means what the object now says, so an edit always
wins, and an annotation that is stale, copied or forged changes nothing.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any

from azkube.api.base import Json
from azkube.api.conversion import moved, to_hub
from azkube.api.kinds import Kind, find_kind
from azkube.api.v1beta1.moves import MOVES
from azkube.api.v1beta1.status import status_from_hub, status_to_hub

CONVERSION_DATA = "azkube.io/conversion-data"
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError)
_Entry = list[Any]
"""A path, what plain conversion gives there, and what was there. None stands for absent."""


def convert(body: Json, api_version: str) -> Json:
    """Raises ValueError for a version that is not served, or a value that has no conversion."""
    kind = find_kind(body["kind"])
    served = [kind.api_version(each) for each in kind.versions] if kind else []
    if kind is None or api_version not in served or body["apiVersion"] not in served:
        raise ValueError(f"{body['kind']} does not go from {body['apiVersion']} to {api_version}")
    if body["apiVersion"] == api_version or kind.name not in MOVES:
        return body | {"apiVersion": api_version}
    forth, back = partial(_up, kind), partial(_down, kind)
    if api_version != kind.api_version():
        forth, back = back, forth
    metadata = dict(body.get("metadata", {}))
    annotations = dict(metadata.pop("annotations", None) or {})
    source = {key: body[key] for key in ("spec", "status") if body.get(key) is not None}
    try:
        result = _restored(forth(source), annotations.pop(CONVERSION_DATA, "[]"), back)
        lost = list(_differences(back(result), source, []))
    except _MALFORMED as error:
        # Not the error's own text, which may quote a value.
        raise ValueError(f"a field of this {kind.name} has a malformed value") from error
    if lost:
        annotations[CONVERSION_DATA] = json.dumps(lost, separators=(",", ":"), sort_keys=True)
    if annotations:
        metadata["annotations"] = annotations
    return {"apiVersion": api_version, "kind": kind.name, "metadata": metadata, **result}


def _up(kind: Kind, content: Json) -> Json:
    result = {}
    if "spec" in content:
        named = {"metadata": {"name": "any"}, "spec": content["spec"]}
        try:
            # Through the models, which leave out the empty parts that the hub's schema refuses.
            data = to_hub(kind.model("v1beta1").from_json(named)).data
            result["spec"] = kind.model().from_json(data).to_json().get("spec", {})
        except ValueError:  # Server-side apply converts parts of objects.
            result["spec"] = moved(kind.name, content["spec"], up=True)
    if "status" in content:
        result["status"] = status_to_hub(kind.name, content["status"])
    return result


def _down(kind: Kind, content: Json) -> Json:
    result = {}
    if "spec" in content:
        spec = result["spec"] = moved(kind.name, content["spec"], up=False)
        if kind.name == "KubeadmControlPlane":
            spec.setdefault("kubeadmConfigSpec", {})
        elif kind.name == "KubeadmControlPlaneTemplate" and "template" in spec:
            spec["template"].setdefault("spec", {}).setdefault("kubeadmConfigSpec", {})
    if "status" in content:
        result["status"] = status_from_hub(kind.name, content["status"])
    return result


def _restored(plain: Json, noted: str, back: Callable[[Json], Json]) -> Json:
    try:
        entries = list(json.loads(noted))
    except (*_MALFORMED, RecursionError):
        return plain
    if not entries:
        return plain
    result, meaning = plain, back(plain)
    for chosen in (entries, *([each] for each in entries)):
        with suppress(*_MALFORMED):
            candidate = deepcopy(result)
            for entry in chosen:
                _put(candidate, *entry)
            if _filled(back(candidate)) == _filled(meaning):
                result = candidate
                if chosen is entries:
                    break
    return result


def _filled(value: Any) -> Any:
    """Without empty maps, which one direction leaves behind where the other takes them away."""
    if isinstance(value, list):
        return [_filled(item) for item in value]
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if (kept := _filled(item)) != {}}
    return value


def _put(data: Any, path: list[Any], plain: Any, exact: Any) -> None:
    if path[0] not in ("spec", "status"):
        raise LookupError(path[0])
    for step in path[:-1]:
        data = data[step] if isinstance(step, int) else data.setdefault(step, {})
    last = path[-1]
    if (data[last] if isinstance(last, int) else data.get(last)) != plain:
        raise LookupError(last)
    if exact is None:
        del data[last]
    else:
        data[last] = deepcopy(exact)


def _differences(plain: Any, exact: Any, path: list[Any]) -> Iterator[_Entry]:
    if plain == exact:
        return
    if isinstance(exact, dict) and (isinstance(plain, dict) or (plain is None and exact)):
        for key in sorted({*(plain or {}), *exact}):
            yield from _differences((plain or {}).get(key), exact.get(key), [*path, key])
    elif isinstance(plain, list) and isinstance(exact, list) and _names(plain) == _names(exact):
        for index, pair in enumerate(zip(plain, exact, strict=True)):
            yield from _differences(pair[0], pair[1], [*path, index])
    else:
        yield [path, plain, exact]


def _names(items: list[Any]) -> list[Any]:
    return [each.get("name") if isinstance(each, dict) else each for each in items]
