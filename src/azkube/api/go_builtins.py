"""Builtins of Go's templates, for data that came as JSON.

There every number is a float, so people write `gt .count 1.0` and `%.0f`. Ours keep their whole
numbers, and these functions take either kind. And a missing field is merely unequal to any value.
"""

import operator
import re
from collections.abc import Callable
from typing import Any

from gotpl.runtime.gofmt import sprintf
from gotpl.runtime.values import INVALID, UNTYPED_NIL

_VERB = re.compile(r"%[-+# 0-9.]*(.)")


def builtins() -> dict[str, Callable[..., object]]:
    ordered = {name: _ordered(getattr(operator, name)) for name in ("lt", "le", "gt", "ge")}
    return {"eq": _eq, "ne": _ne, "printf": _printf, **ordered}


def taking_nil(function: Callable[[object], object]) -> Callable[[object], object]:
    return lambda value: function(_nil(value))


def _nil(value: object) -> object:
    return None if value is INVALID or value is UNTYPED_NIL else value


def _kind(left: object, right: object) -> type:
    first, second = (float if type(each) is int else type(each) for each in (left, right))
    if first is not second:
        raise TypeError("incompatible types for comparison")
    return first


def _ne(left: object, right: object) -> bool:
    left, right = _nil(left), _nil(right)
    if left is not None and right is not None and _kind(left, right) in (dict, list):
        raise TypeError("non-comparable type")
    return left != right


def _eq(left: object, right: object, *others: object) -> bool:
    return not all(_ne(left, each) for each in (right, *others))


def _ordered(compare: Callable[[Any, Any], bool]) -> Callable[[object, object], bool]:
    def function(left: object, right: object) -> bool:
        if _kind(left, right) not in (float, str):
            raise TypeError("invalid type for comparison")
        return compare(left, right)

    return function


def _printf(layout: str, *values: object) -> str:
    values = tuple(UNTYPED_NIL if _nil(each) is None else each for each in values)
    verbs = dict(enumerate(verb for verb in _VERB.findall(layout) if verb != "%"))
    if {"*", "["} & set(verbs.values()):  # Then values are not taken in order.
        return sprintf(layout, *values)
    fitted = (
        float(value) if type(value) is int and verbs.get(index, "v") in "eEfFgG" else value
        for index, value in enumerate(values)
    )
    return sprintf(layout, *fitted)
