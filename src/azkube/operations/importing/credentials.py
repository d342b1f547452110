"""Telling a secret that someone put in a tag, a label or an add-on's settings."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from azkube.provider.masking import MASK, masked

_NAME = re.compile(
    r"(passw(or)?d|passphrase|pwd|secret|token|credentials?|connection[-_ ]?string"
    r"|(api|access|account|client|license|primary|private|secondary|secret|shared)[-_ ]?key)$",
    re.IGNORECASE,
)
_ISSUED = re.compile(
    r"[\w~.-]{3}\dQ~[\w~.-]{31}"  # An Entra application's secret.
    r"|\b(gh[pousr]_|github_pat_|glpat-|xox[abprs]-|sk_live_|hvs\.)[\w-]{16}"
    r"|\bAKIA[A-Z0-9]{16}|PRIVATE KEY-----|hooks\.slack\.com/services/|\b[Bb]earer [\w.~+/-]{16}"
)
_SWITCHES = ("", "true", "false", "yes", "no", "none", "enabled", "disabled")
_SHORTEST_PART = 8


def is_secret(name: str, value: str, known: Collection[str]) -> bool:
    is_named_so = bool(_NAME.search(name)) and value.lower() not in _SWITCHES
    return is_named_so or holds_secret(name, known) or holds_secret(value, known)


def holds_secret(text: str, known: Collection[str]) -> bool:
    """A short known secret counts only as the whole text, since it is in many words by chance."""
    return (
        text in known
        or any(len(each) >= _SHORTEST_PART and each in text for each in known)
        or bool(_ISSUED.search(text))
        or MASK in masked(text)
    )


def marked_secrets(value: Any, marks: Any = None) -> Iterator[str]:
    """The texts that `marks`, a mirror of `value`, says are sensitive, or whose names say so."""
    if isinstance(value, str) and value and marks is True:
        yield value
    elif isinstance(value, dict):
        for key, inner in value.items():
            is_named_so = isinstance(inner, str) and inner not in _SWITCHES and _NAME.search(key)
            mark = marks.get(key) if isinstance(marks, dict) else marks is True
            yield from marked_secrets(inner, True if is_named_so else mark)
    elif isinstance(value, list):
        mirror = dict(enumerate(marks)) if isinstance(marks, list) else marks
        for index, inner in enumerate(value):
            mark = mirror.get(index) if isinstance(mirror, dict) else marks is True
            yield from marked_secrets(inner, mark)
