"""Go's text/template with Sprig's functions, as Cluster API and its Helm provider run it.

A result depends on the text and the data alone, so that a plan equals its apply: no function
reads the environment, the network, the clock or a source of chance. Time and size are bounded.
"""

import copy
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache, wraps
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import gotpl

NO_VALUE = "<no value>"
"""What Go prints for a field that is not there."""
_MOST = 2_000_000
"""Characters in the output, and characters or items in any value on the way to it."""
_STEPS = 50_000
_CPU_SECONDS = 5
# Sprig calls these hermetic, but each gives another result every time.
_UNREPEATABLE = re.compile(r"gen[A-Z].*|ago|bcrypt|encryptAES|htpasswd|randInt|shuffle")
_VERSION_PARTS = ("Major", "Minor", "Patch")
_SIZES: dict[str, Callable[..., int]] = {
    "repeat": lambda count, text: count * len(text),
    "indent": lambda width, text: width * (text.count("\n") + 1),
    "nindent": lambda width, text: width * (text.count("\n") + 1),
    "until": abs,
    "untilStep": lambda start, stop, step: abs((stop - start) // (step or 1)),
    "seq": lambda *bounds: abs(bounds[-1] - (bounds[0] if bounds[1:] else 0)),
    "replace": lambda old, new, text: len(new) * text.count(old),
}


class TemplateError(ValueError):
    """`line` counts from the template's first, and is None if the fault has no one place."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(f"line {line}: {cause}" if line else cause)
        self.cause, self.line = cause, line


class _OverLimit(BaseException):
    """Not an Exception, which the engine and its functions would catch."""


def render(text: str, data: Mapping[str, Any]) -> str:
    if "{{" not in text:
        return text
    template = _compiled(text)
    own = copy.deepcopy(dict(data))  # `set`, `unset` and `merge` write to their arguments.
    with _translated(), _bounded():
        return template.render(own)


def syntax_error(text: str) -> TemplateError | None:
    try:
        if "{{" in text:
            _compiled(text)
    except TemplateError as error:
        return error
    return None


@lru_cache(maxsize=256)
def _compiled(text: str) -> "gotpl.Template":
    import gotpl

    budget = gotpl.ExecutionBudget(_MOST, _STEPS, max_template_depth=100)
    functions = _functions()
    # Without a policy, `.name.upper` would call Python's method. These belong to `semver`.
    policy = gotpl.SandboxPolicy(
        allow_functions=functions,
        allow_attributes=_VERSION_PARTS,
        allow_properties=_VERSION_PARTS,
        allow_methods=("Prerelease", "Metadata", "Original", "Compare"),
    )
    with _translated():
        return gotpl.Template(text, functions=functions, sandbox=policy, budget=budget)


@cache
def _functions() -> dict[str, Callable[..., object]]:
    from gotpl.funcs import sprig

    from azkube.api.go_builtins import builtins, taking_nil

    functions = builtins() | {
        name: function
        for name, function in sprig.hermetic_text_func_map().items()
        if not _UNREPEATABLE.fullmatch(name)
    }
    functions |= {
        name: taking_nil(function)
        for name, function in functions.items()
        if re.fullmatch(r"(to|mustTo)\w*Json", name)
    }
    return functions | {name: _sized(functions[name], size) for name, size in _SIZES.items()}


def _sized(function: Callable[..., object], size: Callable[..., int]) -> Callable[..., object]:
    """These build their whole result in one step, so it is weighed beforehand."""

    @wraps(function)
    def guarded(*arguments: object) -> object:
        try:
            wanted = size(*arguments)
        except (TypeError, AttributeError, IndexError):
            wanted = 0  # The function has its own words for wrong arguments.
        if wanted > _MOST:
            raise _OverLimit(f"it builds a value of more than {_MOST} characters or items")
        return function(*arguments)

    return guarded


@contextmanager
def _bounded() -> Iterator[None]:
    """The engine counts steps and output, but not what one step costs or what a variable holds."""
    deadline, calls = time.thread_time() + _CPU_SECONDS, 0

    def watch(_frame: object, event: str, result: object) -> None:
        nonlocal calls
        if event == "return":
            calls += 1
            if type(result) in (str, list) and len(result) > _MOST:  # type: ignore[arg-type]
                raise _OverLimit(f"it builds a value of more than {_MOST} characters or items")
            if calls % 1000 == 0 and time.thread_time() > deadline:
                raise _OverLimit(f"it runs for more than {_CPU_SECONDS} seconds")

    before = sys.getprofile()
    sys.setprofile(watch)
    try:
        yield
    finally:
        sys.setprofile(before if callable(before) else None)


@contextmanager
def _translated() -> Iterator[None]:
    import gotpl

    try:
        yield
    except gotpl.TemplateSyntaxError as error:
        raise TemplateError(_explained(str(error).split(": ", 1)[-1]), error.line) from None
    except gotpl.TemplateExecutionError as error:
        raise TemplateError(_explained(error.message), error.line) from None
    except RecursionError:
        raise TemplateError("it, or a value that it builds, is nested too deeply") from None
    except (_OverLimit, Exception) as error:
        raise TemplateError(str(error) or type(error).__name__) from None


def _explained(cause: str) -> str:
    from gotpl.funcs import sprig

    if field := re.fullmatch(r"\w+ '(\w+)' is not allowed", cause):
        return f"it reads the field {field[1]} of a value that has no fields"
    unknown = re.search(r"function ['\"](\w+)['\"] not defined", cause)
    if unknown and unknown[1] in sprig.text_func_map():
        return (
            f"the function {unknown[1]} is not offered, since its result depends on this "
            "machine, the time or chance"
        )
    return cause
