"""Writing to the terminal: results on standard output, everything else on standard error.

Names and messages come from manifests and from Azure, so all text passes through `printable`.
"""

import io
import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import typer

from azkube.api.errors import UserError, UserErrors

# Control characters but for tab and newline, those that reorder text, and undecodable bytes.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# Escaped in JSON as in YAML, or reading the output as a manifest would substitute a variable.
_VARIABLE = re.compile(r"\$(?=[${])")


def tolerate_any_encoding() -> None:
    """In a locale that lacks a character, print a stand-in for it rather than fail."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def printable(text: str) -> str:
    """The text with everything that a terminal would obey spelled out instead."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def result(text: str) -> None:
    _print(printable(text))


def verbatim(text: str) -> None:
    """A document for another program: untouched, unless a terminal is what receives it."""
    shown = printable(text) if sys.stdout.isatty() else text.encode(errors="surrogateescape")
    _print(shown, nl=False)


def _print(text: str | bytes, *, nl: bool = True) -> None:
    try:
        typer.echo(text, nl=nl)
    except OSError as error:
        error.filename = "standard output"
        raise


def data(value: Any, form: str) -> None:
    if form == "json":
        _print(_VARIABLE.sub(r"\\u0024", json.dumps(value, indent=2)))
    else:
        from azkube.manifest.dump import dump

        verbatim(dump([value]))


def answer(form: str | None, value: Any, text: str) -> None:
    """A command's result: as data if `-o` asks for that, otherwise as text."""
    if form:
        data(value, form)
    else:
        result(text)


def say(text: str = "", *, label: str = "", colour: str | None = None, err: bool = True) -> None:
    if label and not os.environ.get("NO_COLOR"):
        label = typer.style(label, fg=colour, bold=True)
    typer.echo(f"{label} {printable(text)}" if label else printable(text), err=err)


def note(text: str) -> None:
    say(text, label="note:", colour="cyan")


def failure(error: UserError) -> None:
    for one in _each(error):
        lines = [f"  {label + ':':<6} {hanging(text, 9)}" for label, text in one.details()]
        say("\n".join([one.what, *lines]), label="error:", colour="red")
    if isinstance(error, UserErrors) and len(error.errors) > 1:
        say(f"{error.what}.")


def failure_data(error: UserError) -> dict[str, Any]:
    return {"errors": [{"message": one.what, **dict(one.details())} for one in _each(error)]}


def _each(error: UserError) -> list[UserError]:
    if isinstance(error, UserErrors):
        return [one for part in error.errors for one in _each(part)]
    return [error]


def hanging(text: str, indent: int) -> str:
    return text.replace("\n", "\n" + " " * indent)


def table(rows: Iterable[Sequence[str]], indent: str = "") -> str:
    """Columns as kubectl sets them: aligned with spaces, never cut to the terminal's width."""
    cells = [[printable(cell).replace("\n", "\\n") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join((indent + "   ".join(map(str.ljust, row, widths))).rstrip() for row in cells)


def duration(seconds: float) -> str:
    """The two largest units, as in 45s, 3m05s, 2h10m and 6d4h."""
    minutes, seconds = divmod(max(0, int(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days}d{hours}h"
    if hours:
        return f"{hours}h{minutes:02}m"
    return f"{minutes}m{seconds:02}s" if minutes else f"{seconds}s"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"
