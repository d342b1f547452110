"""`move`, and `delete --by-tags` for when there is nothing left to move."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from azkube.cli import options as opt
from azkube.cli import output
from azkube.cli.options import Options, options_of

if TYPE_CHECKING:
    from azkube.operations.move.handover import Asked
    from azkube.operations.move.planning import MovePlan
    from azkube.store.protocol import Key


def _flag(name: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(name, help=help, metavar=metavar)


def move(
    ctx: typer.Context,
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME...]",
            help="The clusters. [default: all, or all of the namespace]",
            autocompletion=opt.cluster_names,
        ),
    ] = None,
    to_kubeconfig: Annotated[
        Path | None, _flag("--to-kubeconfig", "To this Kubernetes cluster.", "FILE")
    ] = None,
    to_context: Annotated[
        str | None,
        typer.Option(
            "--to-context", "--to-kubeconfig-context", metavar="NAME", help="A context in it."
        ),
    ] = None,
    to_system_namespace: Annotated[
        str | None, _flag("--to-system-namespace", "Where azkube is installed there.", "NAME")
    ] = None,
    to_local: Annotated[bool, _flag("--to-local", "To this machine's state file.")] = False,
    to_directory: Annotated[
        Path | None, _flag("--to-directory", "Make a backup. The source goes on running.", "DIR")
    ] = None,
    from_directory: Annotated[
        Path | None, _flag("--from-directory", "Restore azkube's or clusterctl's backup.", "DIR")
    ] = None,
    keep_paused: Annotated[bool, _flag("--keep-paused", "Restore, but leave it paused.")] = False,
    allow_stale: Annotated[
        bool, _flag("--allow-stale", "Restore although Azure has changed since.")
    ] = False,
    cancel: Annotated[bool, _flag("--cancel", "Give up a move that was cut short.")] = False,
    destination_lost: Annotated[
        bool, _flag("--destination-lost", "With --cancel: even after the handover.")
    ] = False,
    dry_run: Annotated[bool, _flag("--dry-run", "Only show what would be moved.")] = False,
    namespace: opt.Namespace = None,
    timeout: Annotated[
        float | None,
        typer.Option(
            parser=opt.seconds,
            metavar="DURATION",
            help="How long to wait for the source's manager to stop. [default: 2m]",
        ),
    ] = None,
) -> None:
    """Move clusters between this machine, Kubernetes and a backup. Safe to run again."""
    if destination_lost and not (cancel and names):
        raise typer.BadParameter("--destination-lost needs --cancel and the cluster's name")
    aims = sum(map(bool, (to_kubeconfig, to_local, to_directory, cancel)))
    if aims > 1 or not (aims or from_directory):
        raise typer.BadParameter("give one of --to-kubeconfig, --to-local and --to-directory")
    if from_directory and (to_directory or cancel):
        raise typer.BadParameter("--from-directory goes with neither --to-directory nor --cancel")
    if (to_context or to_system_namespace) and not to_kubeconfig:
        raise typer.BadParameter("--to-context and --to-system-namespace need --to-kubeconfig")
    if (keep_paused or allow_stale) and not from_directory:
        raise typer.BadParameter("--keep-paused and --allow-stale go only with --from-directory")
    source = options_of(ctx)
    if to_local and not (source.kubeconfig or from_directory):
        raise typer.BadParameter("--to-local needs a source: --kubeconfig or --from-directory")
    to = source
    if to_kubeconfig or to_local:
        system = to_system_namespace or Options().system_namespace
        to = replace(source, kubeconfig=to_kubeconfig, context=to_context, system_namespace=system)

    from azkube.cli.places import home_of
    from azkube.cli.running import perform
    from azkube.operations.move.backups import back_up
    from azkube.operations.move.cancelling import cancel_moves
    from azkube.operations.move.handover import Asked, move_clusters

    asked = Asked(names or [], namespace, _show_plan, dry_run, timeout)
    cloud = "sandbox" if source.sandbox else "azure"
    if cancel:
        keys = perform(source, cancel_moves, asked, is_lost=destination_lost)
        done = "would be" if dry_run else "is"
        lines = [f"The move of cluster {key.name} {done} given up." for key in keys]
        data = {"cancelled": [key._asdict() for key in keys], "dryRun": dry_run}
        output.answer(source.format, data, "\n".join(lines) or "No move is unfinished here.")
    elif to_directory:
        plan = perform(source, back_up, to_directory.absolute(), cloud, asked)
        _answer(plan, "is backed up in", to, dry_run)
    elif from_directory:
        _restore(to, from_directory.absolute(), cloud, asked, keep_paused, allow_stale)
    else:
        _answer(perform(source, move_clusters, home_of(to), asked), "has moved to", to, dry_run)


def _restore(
    to: Options, folder: Path, cloud: str, asked: "Asked", keep_paused: bool, allow_stale: bool
) -> None:
    from azkube.cli.running import perform
    from azkube.operations.move.backups import restore
    from azkube.operations.move.planning import chosen
    from azkube.store import directory

    backup = directory.read(folder)
    if backup.origin is None:
        if keep_paused or allow_stale:
            raise typer.BadParameter("--keep-paused and --allow-stale are for azkube's own backups")
        _take_over(to, folder, chosen(backup.objects.values(), asked.names, asked.namespace), asked)
        return
    settings: dict[str, Any] = {"keep_paused": keep_paused, "allow_stale": allow_stale}
    plan = perform(to, restore, folder, backup.objects, backup.origin, cloud, asked, **settings)
    _answer(plan, "is restored to", to, asked.dry_run)


def _take_over(to: Options, folder: Path, clusters: list["Key"], asked: "Asked") -> None:
    """clusterctl wrote the directory, so its clusters are CAPZ's."""
    from azkube.cli.plans import answer_with_plan
    from azkube.cli.running import perform, show_applied
    from azkube.operations.takeover.command import plan_takeover, take_over
    from azkube.operations.wishes import Wishes

    if not clusters:
        raise typer.BadParameter(f"{folder} has no cluster in namespace {asked.namespace}")
    names = [f"{key.namespace}/{key.name}" for key in clusters]
    if asked.dry_run:
        answer_with_plan(perform(to, plan_takeover, folder, names, Wishes(adopt=True)), None, to)
    else:
        show_applied(perform(to, take_over, folder, names, Wishes(adopt=True), asked.timeout), to)


def _lines(plan: "MovePlan") -> list[str]:
    lines = [f"From {plan.source}", f"To   {plan.destination}"]
    for each in plan.clusters:
        pause = ", which stays paused" if each.paused else ""
        lines.append(f"Cluster {each.cluster.name} in namespace {each.cluster.namespace}{pause}")
        if each.is_resumed:
            lines.append("  an earlier run copied all of it, and this one finishes the move")
        for label, keys in (("move", each.moved), ("copy", each.copied)):
            if keys:
                lines.append(f"  {label}: {_summary(keys)}")
    return lines


def _summary(keys: list["Key"]) -> str:
    counts = Counter(key.kind for key in keys)
    named = {key.kind: str(key) if counts[key.kind] == 1 else key.kind for key in keys}
    return "\n        ".join(
        text if counts[kind] == 1 else f"{text} ({counts[kind]})" for kind, text in named.items()
    )


def _show_plan(plan: "MovePlan") -> None:
    output.say("\n".join(_lines(plan)))
    _warn(plan)


def _warn(plan: "MovePlan") -> None:
    for warning in plan.warnings:
        output.say(warning, label="warning:", colour="yellow")


def _answer(plan: "MovePlan", done: str, to: Options, dry_run: bool) -> None:
    lines = [f"Cluster {key.name} is in {plan.destination} already." for key in plan.there_already]
    if dry_run and plan.clusters:
        lines += _lines(plan)
        _warn(plan)
    else:
        lines += [
            f"Cluster {each.cluster.name} {done} {plan.destination}"
            + (", and is paused." if each.paused else ".")
            for each in plan.clusters
        ]
    data = {
        "from": plan.source,
        "to": plan.destination,
        "dryRun": dry_run,
        "clusters": [each.to_json() for each in plan.clusters],
        "alreadyThere": [key._asdict() for key in plan.there_already],
        "warnings": plan.warnings,
    }
    output.answer(to.format, data, "\n".join(lines) or "Nothing to move.")
    if plan.unmanaged and to.kubeconfig:
        names = ", ".join(key.name for key in plan.unmanaged)
        output.note(f"no manager there looks after {names} yet: `{to.command('manager')}`")


def delete_lost(
    options: Options,
    name: str,
    subscription: str | None,
    group: str | None,
    cluster_id: str | None,
    volumes: bool,
    timeout: float | None,
) -> None:
    from azkube.cli.running import perform
    from azkube.operations.delete_lost import Whereabouts, delete_by_tags

    where = Whereabouts(subscription, group, cluster_id)
    swept = perform(options, delete_by_tags, name, where, volumes=volumes, timeout=timeout)
    kept = [{"id": str(each.id), "why": each.why} for each in swept.kept]
    count = output.count(len(swept.deleted), "resource")
    lines = [f"Deleted {count} of cluster {name}." if swept.deleted else "Nothing to delete."]
    if kept:
        lines += ["Kept in Azure:", *(f"  {each['id']}\n    {each['why']}" for each in kept)]
    data = {"deleted": [], "resources": list(map(str, swept.deleted)), "kept": kept}
    output.answer(options.format, data, "\n".join(lines))
