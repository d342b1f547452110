"""Terraform's resources, from a state file or from `terraform show -json`."""

import json
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from azkube.api.errors import UserError
from azkube.manifest.sources import Source, UnreadableSource, read_source
from azkube.operations.importing.credentials import marked_secrets
from azkube.store.protocol import Json

HOW_TO_GET_ONE = "give the output of `terraform state pull` or of `terraform show -json`"
_INSTANCE_KEY = r'\[(\d+|"(\\.|[^"\\])*")\]'

# A state does not always mark what the provider's schema calls sensitive.
_SENSITIVE = {"random_password": "result", "azurerm_key_vault_secret": "value"}


@dataclass(frozen=True)
class Instance:
    address: str
    type: str
    is_managed: bool
    attributes: Json = field(repr=False)
    marks: Any = field(repr=False)
    """The shape of `attributes`, with true for what is sensitive."""

    @property
    def block(self) -> str:
        """The address without instance keys, which a `removed` block may not have."""
        return re.sub(_INSTANCE_KEY, "", self.address)


@dataclass(frozen=True)
class State:
    instances: list[Instance]
    secrets: frozenset[str] = field(repr=False)


def read_state(name: str) -> Source:
    if re.match(r"\w+://", name):
        # A backend's URL may hold a token.
        fix = "pipe `terraform state pull` to `--terraform -`"
        raise UnreadableSource("<url>", "a state cannot be read from a URL", fix)
    try:
        return read_source(name)
    except UnreadableSource as error:
        # That advice is for manifests: a state cannot be split, nor a saved plan made text.
        fix = f"{HOW_TO_GET_ONE}, or import from Azure with -g GROUP -n NAME"
        raise UnreadableSource(error.file, error.cause or "", fix) from None


def state_in(source: Source) -> State:
    what = f"{source.name} is not a Terraform state"
    try:
        document = json.loads(source.text)
    except json.JSONDecodeError as error:
        raise UserError(
            what, cause=_why_not_json(source.text.strip(), error), fix=HOW_TO_GET_ONE
        ) from None
    except (RecursionError, ValueError):
        raise UserError(what, cause="its JSON cannot be read", fix=HOW_TO_GET_ONE) from None
    try:
        if "format_version" in document:
            state = document.get("prior_state", document)  # A plan holds the state before it.
            values = state.get("values", {})
            named = [*values.get("outputs", {}).values(), *_variables(document)]
            return _state(list(_shown(values.get("root_module", {}))), named)
        if document.get("version") == 4 and "resources" in document:
            return _state(
                list(_stored(document["resources"])), document.get("outputs", {}).values()
            )
    except (AttributeError, KeyError, TypeError, RecursionError):
        cause = "its resources are not laid out as Terraform writes them"
        raise UserError(what, cause=cause, fix=HOW_TO_GET_ONE) from None
    raise UserError(what, cause=_what_else(document), fix=HOW_TO_GET_ONE)


def _why_not_json(text: str, error: json.JSONDecodeError) -> str:
    if not text:
        return "it is empty"
    is_at_end = not error.doc[error.pos :].strip() or error.msg.startswith("Unterminated")
    if text.startswith("{") and (is_at_end or not text.endswith("}")) and error.msg != "Extra data":
        return f"it is cut off at line {error.lineno}"
    return f"line {error.lineno} is not JSON"


def _variables(plan: Json) -> Iterator[Json]:
    declared = plan.get("configuration", {}).get("root_module", {}).get("variables", {})
    for name, given in plan.get("variables", {}).items():
        yield declared.get(name, {}) | given


def _state(instances: list[Instance], named: Iterable[Json]) -> State:
    """`named` are outputs and variables."""
    marked = [(each.get("value"), each.get("sensitive")) for each in named]
    for each in instances:
        marked.append((each.attributes, each.marks))
        marked.append((each.attributes.get(_SENSITIVE.get(each.type, "")), True))
    return State(instances, frozenset(text for pair in marked for text in marked_secrets(*pair)))


def _marks(paths: Any) -> Json:
    """A state file lists paths of steps, where `show -json` has a mirror of the attributes."""
    marks: Json = {}
    for path in paths:
        steps = [step["value"] for step in path]
        *parents, last = (step["value"] if isinstance(step, dict) else step for step in steps)
        block: Any = marks
        for parent in parents:
            block = {} if block.get(parent) is True else block.setdefault(parent, {})
        block[last] = True
    return marks


def _what_else(document: Json) -> str:
    if "backend" in document:
        return "it only says which backend holds the state"
    if "encrypted_data" in document:
        return "it is encrypted"
    return "it is neither in state format 4 (Terraform 0.12 and later) nor from `show -json`"


def _stored(resources: Any) -> Iterator[Instance]:
    for resource in resources:
        is_managed = resource["mode"] == "managed"
        path = [resource.get("module"), None if is_managed else "data", resource["type"]]
        block = ".".join([*filter(None, path), resource["name"]])
        for each in resource.get("instances", []):
            key = f"[{json.dumps(each['index_key'])}]" if "index_key" in each else ""
            if not each.get("deposed"):
                attributes = {**each.get("attributes", {})}
                marks = _marks(filter(None, each.get("sensitive_attributes") or ()))
                yield Instance(block + key, resource["type"], is_managed, attributes, marks)


def _shown(module: Json) -> Iterator[Instance]:
    for each in module.get("resources", []):
        if not each.get("deposed_key"):
            attributes = {**each.get("values", {})}
            is_managed, marks = each["mode"] == "managed", each.get("sensitive_values")
            yield Instance(each["address"], each["type"], is_managed, attributes, marks)
    for child in module.get("child_modules", []):
        yield from _shown(child)


def letting_go(taken: Sequence[Instance], everything: Sequence[Instance]) -> str:
    """A `removed` block forgets every instance of a resource, so one with others gets a command."""
    addresses = {each.address for each in taken}
    shared = {each.block for each in everything if each.address not in addresses}
    parts = [
        f"removed {{\n  from = {block}\n  lifecycle {{\n    destroy = false\n  }}\n}}"
        for block in dict.fromkeys(each.block for each in taken)
        if block not in shared
    ]
    parts += [
        f"# {each.block} has other instances. Take this one out of its count or for_each, and run:"
        f"\n#   terraform state rm {shlex.quote(each.address)}"
        for each in taken
        if each.block in shared
    ]
    return "\n\n".join(parts)
