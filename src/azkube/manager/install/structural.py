"""A model as the structural schema of a CRD.

The schema gives each field's type and nothing more, and keeps unknown fields. Limits and typing
mistakes are the webhook's to refuse, in the words of `check`; an API server would answer first in
its own, or drop the field in silence. It also keeps whole what another project once stored.
"""

from collections.abc import Sequence
from typing import Any

from pydantic.json_schema import models_json_schema

from azkube.api.base import Json, Object

KEEP = "x-kubernetes-preserve-unknown-fields"
_ANYTHING = {KEEP: True, "nullable": True}


def structural_schemas(models: Sequence[type[Object]]) -> dict[type[Object], Json]:
    """All at once, since the models share most of their parts."""
    references, shared = models_json_schema(
        [(model, "validation") for model in models], ref_template="{model}"
    )
    schemas = {}
    for model in models:
        fields = _inline(references[model, "validation"], shared["$defs"], ())["properties"]
        schemas[model] = {
            "type": "object",
            KEEP: True,
            "properties": {
                "apiVersion": {"type": "string"},
                "kind": {"type": "string"},
                **fields,
                "metadata": {"type": "object"},
            },
        }
    return schemas


def _inline(schema: Any, definitions: Json, within: tuple[str, ...]) -> Json:
    if not isinstance(schema, dict):
        return dict(_ANYTHING)
    if name := schema.get("$ref"):
        if name in within:  # A CRD cannot refer to itself.
            return {"type": "object", KEEP: True}
        return _inline(definitions[name], definitions, (*within, name))
    if "anyOf" in schema:
        given = [each for each in schema["anyOf"] if each.get("type") != "null"]
        return _one_of([_inline(each, definitions, within) for each in given])
    match schema.get("type"):
        case "array":
            return {"type": "array", "items": _inline(schema.get("items"), definitions, within)}
        case "object":
            return _object(schema, definitions, within)
        case "string" | "integer" | "number" | "boolean" as scalar:
            return {"type": scalar}
    return dict(_ANYTHING)


def _one_of(choices: list[Json]) -> Json:
    if all(each == choices[0] for each in choices):
        return choices[0]
    if {each.get("type") for each in choices} == {"integer", "string"}:
        return {"x-kubernetes-int-or-string": True}
    return dict(_ANYTHING)


def _object(schema: Json, definitions: Json, within: tuple[str, ...]) -> Json:
    if fields := schema.get("properties"):
        inlined = {name: _inline(each, definitions, within) for name, each in fields.items()}
        return {"type": "object", KEEP: True, "properties": inlined}
    values = _inline(schema.get("additionalProperties"), definitions, within)
    if values == _ANYTHING:
        return {"type": "object", KEEP: True}
    return {"type": "object", "additionalProperties": values}
