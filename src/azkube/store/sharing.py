"""Makes JSON smaller in memory: most of a parsed object is strings that all its like repeat."""

import sys
from typing import Any

_LONGEST_SHARED = 120


def sharing(texts: dict[str, str], value: Any) -> Any:
    """An equal value whose keys and short strings are those in `texts`, which gains the rest."""
    if isinstance(value, str):
        return texts.setdefault(value, value) if len(value) <= _LONGEST_SHARED else value
    if isinstance(value, dict):
        return {sys.intern(key): sharing(texts, item) for key, item in value.items()}
    return [sharing(texts, item) for item in value] if isinstance(value, list) else value
