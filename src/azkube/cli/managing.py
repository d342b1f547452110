"""A manager as a process: its log, and its clean end at a signal."""

import asyncio
import json
import signal
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import typer

from azkube.cli import output
from azkube.cli.aiming import target_of
from azkube.cli.options import Format, Options
from azkube.cli.running import set_up_logging
from azkube.cli.terminal import Terminal
from azkube.manager.journal import Journal, Line
from azkube.manager.probes import Listeners
from azkube.manager.process import manage
from azkube.operations.target import Target


class _Unattended(Terminal):
    def __init__(self, options: Options, journal: Journal) -> None:
        super().__init__(options)
        self._journal = journal

    def note(self, text: str) -> None:
        self._journal.say("info", text)


def run_manager(options: Options) -> None:
    set_up_logging()
    journal = Journal(partial(_write, options.format))
    asyncio.run(_until_signalled(target_of(options, _Unattended(options, journal)), journal))
    journal.say("info", "manager stopped")


async def _until_signalled(target: Target, journal: Journal) -> None:
    work = asyncio.create_task(manage(target, journal, Listeners()))

    def stop() -> None:
        if not work.cancelling():  # A second signal must not cut the tidying short.
            work.cancel()

    obeys_hangup = signal.getsignal(signal.SIGHUP) is signal.SIG_DFL
    for number in (signal.SIGINT, signal.SIGTERM, *[signal.SIGHUP] * obeys_hangup):
        asyncio.get_running_loop().add_signal_handler(number, stop)
    with suppress(asyncio.CancelledError):
        await work


def _write(form: Format | None, line: Line) -> None:
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    cluster = line.cluster and "/".join(line.cluster)
    subject = line.key and str(line.key)
    fields = {"time": now, "level": line.level, "cluster": cluster, "object": subject}
    data = {name: value for name, value in fields.items() if value} | {"message": line.message}
    # The clusters need their manager even once nobody reads its log.
    with suppress(OSError):
        if form is Format.JSON:
            typer.echo(json.dumps(data))
        elif form:
            typer.echo("---")
            output.data(data, form)
        else:
            text = "; ".join(" ".join(part.split()) for part in line.message.splitlines())
            where = " ".join(filter(None, (cluster, subject)))
            output.say(f"{now} {line.level:<5} {': '.join(filter(None, (where, text)))}")
