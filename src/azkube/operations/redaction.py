"""Objects as they may be shown: with no key, password or join token in them."""

import re
from typing import Any

from azkube.api.labels import LAST_APPLIED
from azkube.api.paths import dig
from azkube.store.protocol import Json

REDACTED = "<redacted>"
_BOOTSTRAP_TOKEN = re.compile(r"\b([a-z0-9]{6})\.[a-z0-9]{16}\b")
_TOKEN_END = re.compile(r"\.[a-z0-9]{16}")
"""Far quicker to look for, as it begins with a fixed character."""
_SECRET_FIELDS = frozenset({"token", "tlsBootstrapToken", "passwd", "protectedSettings"})
_SECRET_VARIABLE = re.compile(r"(passw(or)?d|token|secret|protectedSettings)s?$", re.IGNORECASE)


def redacted(body: Json) -> Json:
    shown: Json = _scrub(body)
    if body["kind"] == "Secret":
        shown |= {field: _blank(body[field]) for field in ("data", "stringData") if field in body}
    if body["kind"] == "Cluster":
        _blank_variables(shown)
    return shown


def redacted_text(text: str) -> str:
    return _BOOTSTRAP_TOKEN.sub(rf"\1.{REDACTED}", text) if _TOKEN_END.search(text) else text


def holds_redacted(value: Any) -> bool:
    """Whether this is what `redacted` made, which must never replace the real values."""
    if isinstance(value, dict):
        return any(map(holds_redacted, value.values()))
    if isinstance(value, list):
        return any(map(holds_redacted, value))
    return bool(value == REDACTED)


def _scrub(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            key: _blank(item) if key in _SECRET_FIELDS else _scrub(item)
            for key, item in value.items()
            # kubectl's copy of a whole object, which a manifest dumped from a cluster brings along.
            if key != LAST_APPLIED
        }
    if isinstance(value, list):
        return [_scrub(item) for item in value]
    return redacted_text(value) if isinstance(value, str) else value


def _blank_variables(cluster: Json) -> None:
    topology = dig(cluster, "spec", "topology") or {}
    workers = (entry for entries in topology.get("workers", {}).values() for entry in entries)
    variables = list(topology.get("variables", ()))
    for entry in (topology.get("controlPlane"), *workers):
        variables += dig(entry, "variables", "overrides") or ()
    for each in variables:
        if _SECRET_VARIABLE.search(each["name"]) and not isinstance(each.get("value"), bool):
            each["value"] = _blank(each.get("value"))


def _blank(value: Any) -> Any:
    return dict.fromkeys(value, REDACTED) if isinstance(value, dict) else REDACTED
