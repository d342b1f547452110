"""A manager as a process: its log, and its clean end at a signal."""

import asyncio
import gc
import json
import resource
import signal
from asyncio.sslproto import SSLProtocol
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any

import typer
from yarl import URL

from azkube.cli import output
from azkube.cli.aiming import target_of
from azkube.cli.options import Format, Options
from azkube.cli.places import kubernetes_home
from azkube.cli.running import set_up_logging
from azkube.cli.terminal import Terminal
from azkube.manager.journal import Journal, Line
from azkube.manager.probes import Address, Listeners
from azkube.manager.process import manage
from azkube.operations.target import Target

_OPEN_FILES_ON_MACOS = 10_240
_TLS_BUFFER = 32 * 1024
"""For each connection. asyncio's own, 256 KiB, would take a tenth of a manager's memory."""


class _Unattended(Terminal):
    def __init__(self, options: Options, journal: Journal) -> None:
        super().__init__(options)
        self._journal = journal

    def note(self, text: str) -> None:
        self._journal.say("info", text)


@dataclass(frozen=True, kw_only=True)
class Flags:
    install: bool
    replace_crds: bool
    namespace: str | None
    watch_filter: str | None
    controllers: str | None
    probes_address: str | None
    metrics_address: str | None
    webhook_address: str | None
    webhook_url: str | None
    lease_duration: float | None
    retry_period: float | None


def run_manager(options: Options, flags: Flags) -> None:
    set_up_logging()
    _allow_open_files()
    SSLProtocol.max_size = _TLS_BUFFER
    gc.set_threshold(50_000)  # At a short command's setting, garbage would pile up for minutes.
    journal = Journal(partial(_write, options.format))
    target = target_of(options, _Unattended(options, journal))
    if options.kubeconfig or options.in_cluster:
        work = _on_kubernetes(options, flags, target, journal)
    else:
        listeners = Listeners(_address(flags.probes_address), _address(flags.metrics_address))
        work = manage(target, journal, listeners)
    asyncio.run(_until_signalled(work))
    journal.say("info", "manager stopped")


def _allow_open_files() -> None:
    """Each cluster takes a lock file and a connection, and the usual limit is 1,024 or 256."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    for wanted in (most, _OPEN_FILES_ON_MACOS):
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))
            return


async def _on_kubernetes(options: Options, flags: Flags, target: Target, journal: Journal) -> None:
    from azkube.manager.election import Terms
    from azkube.manager.install import names
    from azkube.manager.replica import Replica, Role

    def listener(given: str | None, port: int) -> Address | None:
        return _address(given or (f":{port}" if options.in_cluster else "127.0.0.1:0"))

    webhooks, url = listener(flags.webhook_address, names.WEBHOOK_PORT), flags.webhook_url
    if webhooks and not (url or options.in_cluster):
        host = "127.0.0.1" if webhooks[0] in ("", "0.0.0.0", "::") else webhooks[0]
        url = str(URL.build(scheme="https", host=host, port=webhooks[1] or None))
    role = Role(
        Listeners(
            listener(flags.probes_address, names.PROBE_PORT),
            listener(flags.metrics_address, names.METRICS_PORT),
        ),
        Terms(
            int(flags.lease_duration or Terms.lease_seconds),
            flags.retry_period or Terms.retry_seconds,
        ),
        flags.namespace,
        flags.watch_filter,
        flags.controllers,
        webhooks,
        url,
    )
    target.token_life()
    target.workload_proxy()
    # A connection of its own, so that no reconcile stands in the way of the Lease or a webhook.
    own = kubernetes_home(options)
    async with own.connected() as api:
        if flags.install:
            from azkube.cli.installation import install_for_manager

            await install_for_manager(
                options,
                api,
                webhook_url=url,
                controllers=flags.controllers,
                replace_crds=flags.replace_crds,
            )
        await Replica(target, journal, role, own).run()


def _address(text: str | None) -> Address | None:
    host, _, port = (text or "").rpartition(":")
    return (host.strip("[]"), int(port)) if port.isdecimal() else None


async def _until_signalled(managing: Coroutine[Any, Any, None]) -> None:
    work = asyncio.create_task(managing)
    # Once, so that a second signal does not cut the tidying short. The task's own count of
    # cancellations cannot tell: a timeout within it raises that for a moment.
    stop = cache(work.cancel)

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
