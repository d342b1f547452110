"""Running an operation that changes things, and telling how it ended."""

import asyncio
import logging
import signal
from collections.abc import Callable, Coroutine
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any, TypeVar

import typer

from azkube.cli import output
from azkube.cli.aiming import target_of
from azkube.cli.faults import is_debugging
from azkube.cli.options import Options
from azkube.cli.terminal import Terminal
from azkube.cli.views import manager_advice, next_steps, tree_data

if TYPE_CHECKING:
    from azkube.operations.apply import Applied
    from azkube.operations.delete import Deleted

T = TypeVar("T")


def perform(
    options: Options,
    operation: Callable[..., Coroutine[Any, Any, T]],
    *arguments: Any,
    env_file: Path | None = None,
    **settings: Any,
) -> T:
    """Call an operation with its target and audience, and the rest as given."""
    set_up_logging()
    received = _stop_as_for_ctrl_c(signal.SIGTERM, signal.SIGHUP)
    try:
        with Terminal(options) as terminal:
            target = target_of(options, terminal, env_file)
            target.home.require_same_cloud()
            return asyncio.run(operation(target, terminal, *arguments, **settings))
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        output.say("\nInterrupted. Nothing is lost: run the same command again to go on.")
        raise typer.Exit(128 + (received[0] if received else signal.SIGINT)) from None


def _stop_as_for_ctrl_c(*signals: signal.Signals) -> list[int]:
    """So that helm is ended, its kubeconfig removed and the cursor shown. Lists those received."""
    received: list[int] = []

    def stop(number: int, frame: FrameType | None) -> None:
        received.append(number)
        # A shell's background job ignores Ctrl-C, and so has no handler for it.
        handler = signal.getsignal(signal.SIGINT)
        (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, frame)

    for each in signals:
        if signal.getsignal(each) is signal.SIG_DFL:  # `nohup` is obeyed.
            signal.signal(each, stop)
    return received


def set_up_logging() -> None:
    """Libraries' warnings repeat our errors, and their debug lines may hold secrets."""
    logging.getLogger().addHandler(logging.NullHandler())
    if is_debugging():
        logging.getLogger("azkube").addHandler(logging.StreamHandler())
        logging.getLogger("azkube").setLevel(logging.DEBUG)


def show_applied(applied: "Applied", options: Options) -> None:
    data, lines = applied_answer(applied, options)
    output.answer(options.format, data, "\n".join(lines))
    if len(applied.trees) == 1 and not applied.paused and not options.format:
        output.say("\n" + next_steps(applied.trees[0], options))


def applied_answer(applied: "Applied", options: Options) -> tuple[dict[str, Any], list[str]]:
    """As data, and as lines of text. A warning goes to standard error at once."""
    clusters, lines = [], []
    for tree in applied.trees:
        name, missing = tree.key.name, applied.missing.get(tree.key, [])
        clusters.append({**tree_data(tree), "missingAddons": missing})
        if missing:
            lines.append(
                f"Cluster {name} is built, but no node will be Ready until you install "
                f"{' and '.join(missing)}.\nThen run the same command again."
            )
        elif tree.key in applied.paused:
            lines.append(f"Cluster {name} is stored but paused: nothing was done in Azure.")
        else:
            lines.append(f"Cluster {name} is Ready.")
    if not applied.trees and applied.plan.is_empty:
        lines.append("There was nothing new to store, and no cluster to build.")
    elif not applied.trees:
        lines.append("The objects are stored. No cluster uses them yet.")
    elif applied.plan.is_empty:
        lines.append("Nothing needed to change.")
    if advice := manager_advice(applied.needs_manager, options):
        output.say(advice, label="warning:", colour="yellow")
    data = {"clusters": clusters, "needsManager": applied.needs_manager}
    return data | applied.plan.to_json(), lines


def show_deleted(deleted: "Deleted", options: Options) -> None:
    kept = [{"id": str(each.id), "why": each.why} for each in deleted.kept]
    clusters = [key for key in deleted.objects if key.kind == "Cluster"]
    lines = [f"{key.kind} {key.name} is deleted." for key in clusters or deleted.objects]
    if kept:
        lines += ["Kept in Azure:", *(f"  {each['id']}\n    {each['why']}" for each in kept)]
    output.answer(
        options.format,
        {"deleted": [key._asdict() for key in deleted.objects], "kept": kept},
        "\n".join(lines) or "Nothing to delete.",
    )
