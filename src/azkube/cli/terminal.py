"""The person at the terminal, as operations see them."""

import os
import signal
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Self

import typer

from azkube.api.errors import UserError
from azkube.cli import output
from azkube.cli.options import NeedsYes, Options
from azkube.cli.progress import LiveProgress, PlainProgress
from azkube.operations.tree import Branch

if TYPE_CHECKING:
    from azkube.check.findings import Finding
    from azkube.operations.plan import Plan


class Terminal:
    """An `Audience`. Leaving it as a context manager ends the live display."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._progress: LiveProgress | PlainProgress | None = None
        self._noted: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._progress is not None:
            self._progress.close()

    def note(self, text: str) -> None:
        if text not in self._noted:
            self._noted.add(text)
            (self._progress or output).note(self._options.aimed(text))

    def show_findings(self, findings: Sequence["Finding"]) -> None:
        from azkube.cli.findings import show_findings

        aimed = [replace(each, fix=self._options.aimed(each.fix)) for each in findings]
        show_findings(aimed, err=True)

    def show_plan(self, plan: "Plan") -> None:
        from azkube.cli.plans import show_plan

        show_plan(plan)

    def confirm(self, question: str, otherwise: str = "") -> None:
        if self._options.yes:
            return
        if not (sys.stdin and sys.stdin.isatty()):
            raise NeedsYes(
                f"there is no terminal on which to ask: {question}",
                state="nothing was changed",
                fix=", or ".join(filter(None, ["add --yes to agree", otherwise])),
            )
        if _ask(question).strip().lower() not in ("y", "yes"):
            raise UserError("cancelled", state="nothing was changed", fix=otherwise)

    def show_progress(self, trees: Sequence[Branch]) -> None:
        if self._progress is None:
            can_redraw = sys.stderr.isatty() and os.environ.get("TERM") not in ("dumb", "unknown")
            self._progress = LiveProgress() if can_redraw else PlainProgress()
        self._progress.show(trees)


def _ask(question: str) -> str:
    # asyncio's own handler would hold a Ctrl-C back until the line was finished.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        typer.echo(f"{output.printable(question)} [y/N] ", nl=False, err=True)
        return sys.stdin.buffer.readline().decode(errors="replace")
    finally:
        signal.signal(signal.SIGINT, handler)
