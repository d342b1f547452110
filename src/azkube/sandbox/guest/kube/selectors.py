"""Label and field selectors, as query text and as the structure inside objects."""

import re
from collections.abc import Callable

from azkube.sandbox.guest.cloud import Json
from azkube.sandbox.guest.kube.status import ApiError
from azkube.sandbox.nested import dig

_TERMS = re.compile(r",(?![^(]*\))")
_COMPARISON = re.compile(r"([\w./-]+)\s*(==|=|!=)\s*([^\s=!()]*)")
_SET = re.compile(r"([\w./-]+)\s+(in|notin)\s*\((.*)\)")
_EXISTENCE = re.compile(r"(!?)\s*([\w./-]+)")


def matches(selector: Json | None, labels: Json | None) -> bool:
    """Whether labels satisfy a LabelSelector. An absent selector selects nothing."""
    if selector is None:
        return False
    held = labels or {}
    return all(
        held.get(key) == value for key, value in (selector.get("matchLabels") or {}).items()
    ) and all(_holds(term, held) for term in selector.get("matchExpressions") or [])


def from_query(labels: str, fields: str) -> Callable[[Json], bool]:
    label_selector = {"matchExpressions": _parse(labels)}
    field_terms = _parse(fields)

    def selects(obj: Json) -> bool:
        return matches(label_selector, obj["metadata"].get("labels")) and all(
            _holds(term, {term["key"]: _field(obj, term["key"])}) for term in field_terms
        )

    return selects


def _field(obj: Json, path: str) -> str:
    value = dig(obj, *path.split("."))
    if isinstance(value, bool) or path == "spec.unschedulable":
        return "true" if value else "false"
    return "" if value is None else str(value)


def _holds(term: Json, labels: Json) -> bool:
    key, operator = str(term["key"]), str(term["operator"])
    if operator in ("Exists", "DoesNotExist"):
        return (key in labels) == (operator == "Exists")
    return (labels.get(key) in (term.get("values") or [])) == (operator == "In")


def _parse(text: str) -> list[Json]:
    return [_term(term.strip()) for term in _TERMS.split(text) if term.strip()]


def _term(text: str) -> Json:
    if found := _COMPARISON.fullmatch(text):
        operator = "NotIn" if found[2] == "!=" else "In"
        return {"key": found[1], "operator": operator, "values": [found[3]]}
    if found := _SET.fullmatch(text):
        values = [value.strip() for value in found[3].split(",")]
        operator = "In" if found[2] == "in" else "NotIn"
        return {"key": found[1], "operator": operator, "values": values}
    if found := _EXISTENCE.fullmatch(text):
        return {"key": found[2], "operator": "DoesNotExist" if found[1] else "Exists"}
    raise ApiError(400, f"unable to parse requirement: {text!r}")
