"""The value of one patch operation: written out, a variable, or a Go template read as YAML."""

import json
import re
from typing import Any

import yaml

from azkube.api.base import Json
from azkube.api.class_patches import JsonPatch
from azkube.api.paths import parse_path
from azkube.core.topology.sources import Source, TopologyError
from azkube.core.topology.variables import Variables


class _Loader(yaml.composer.Composer, yaml.CSafeLoader):
    """As Kubernetes reads YAML: libyaml's syntax, Go's numbers, and dates and times as text."""

    def __init__(self, text: str) -> None:
        yaml.CSafeLoader.__init__(self, text)
        yaml.composer.Composer.__init__(self)

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.YAMLError  # A few aliases can stand for gigabytes.
        return super().compose_node(parent, index)

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        is_time = node.tag.endswith((":int", ":float")) and ":" in node.value
        if is_time or node.tag.endswith((":timestamp", ":value", ":merge")):
            return node.value
        return super().construct_object(node, deep)


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^-?\d(\.\d+)?e[-+]\d\d$"), list("-0123456789")
)  # How Go prints a million and more.


def value_of(operation: JsonPatch, variables: Variables, at: Source) -> tuple[Any, Source]:
    """With the place where a person would change it."""
    origin = operation.value_from
    if operation.op == "remove":
        return None, at.at("path")
    if origin and origin.variable:
        return _variable(origin.variable, variables, at.at("valueFrom", "variable"))
    if origin and origin.template:
        at = at.at("valueFrom", "template")
        return evaluated(origin.template, variables.values, at), at
    return _without_nulls(operation.value), at.at("value")


def rendered(template: str, values: Json, at: Source) -> str:
    from azkube.api.go_template import TemplateError, render

    try:
        # `keys` and `values` must not depend on the order in which a manifest or a store has them.
        return render(template, json.loads(json.dumps(values, sort_keys=True)))
    except TemplateError as error:
        fix = "correct the template, or set the variables that it reads"
        raise TopologyError(at, f"the template fails: {error}", fix) from None


def evaluated(template: str, values: Json, at: Source) -> Any:
    text = rendered(template, values, at)
    try:
        return _without_nulls(json.loads(json.dumps(yaml.load(text, _Loader), allow_nan=False)))
    except (yaml.YAMLError, TypeError, ValueError, LookupError, AttributeError, RecursionError):
        # The parser's own words would quote the text, which may hold a secret.
        cause = "what the template prints is not plain YAML"
        fix = "check its indentation, use no alias, and pass text through `quote`"
        raise TopologyError(at, cause, fix) from None


def _variable(name: str, variables: Variables, at: Source) -> tuple[Any, Source]:
    value: Any = variables.values
    path = parse_path(name)
    for step in path:
        try:
            value = value[step] if isinstance(value, dict | list) else None  # type: ignore[index]
        except (LookupError, TypeError):
            value = None
    if value is None or not path:
        fix = "set it in the topology, give it a default, or guard the patch with enabledIf"
        raise TopologyError(at, f"the variable {name!r} has no value here", fix)
    source = variables.sources.get(str(path[0]))
    return _without_nulls(value), source.at(*path[1:]) if source else at


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [*map(_without_nulls, value)] if isinstance(value, list) else value
