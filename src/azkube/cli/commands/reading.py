"""The commands that change nothing: `generate`, `get`, `describe`, `logs` and `kubeconfig`."""

from pathlib import Path
from typing import Annotated

import typer

from azkube.cli import cluster_options as new
from azkube.cli import options as opt
from azkube.cli import output
from azkube.cli.options import Format, Options, options_of
from azkube.cli.places import home_of, state_file


def generate(
    ctx: typer.Context,
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="A name for the cluster.")
    ] = None,
    listing: Annotated[bool, typer.Option("--list", help="List the flavors instead.")] = False,
    template: Annotated[
        str | None,
        typer.Option("--from", metavar="FILE", help="Fill this template instead of a flavor."),
    ] = None,
    env_file: opt.EnvFile = None,
    flavor: new.Flavor = None,
    resource_group: new.Group = None,
    location: new.Location = None,
    subscription: new.Subscription = None,
    tenant: new.Tenant = None,
    version: new.Version = None,
    control_plane_count: new.PlaneCount = None,
    control_plane_type: new.PlaneType = None,
    node_count: new.NodeCount = None,
    node_type: new.NodeType = None,
    ssh_key: new.SshKey = None,
    ssh_from: new.SshFrom = None,
    vnet_name: new.VnetName = None,
    machinepool: new.MachinePool = False,
    ephemeral_disks: new.EphemeralDisks = False,
    windows: new.Windows = False,
    bootstrap_commands: new.BootstrapCommands = None,
    tags: new.Tags = None,
    cni: opt.Cni = None,
    no_addons: opt.NoAddons = False,
) -> None:
    """Print the manifest of a new cluster, to keep, edit and apply."""
    if listing == (name is not None):
        raise typer.BadParameter("give either a NAME for the cluster, or --list")
    if listing:
        _list_flavors(options_of(ctx).format)
        return

    import asyncio

    from azkube.cli.aiming import target_of
    from azkube.cli.terminal import Terminal
    from azkube.manifest.dump import dump
    from azkube.operations.choices import Choices
    from azkube.operations.generate import generate
    from azkube.operations.wishes import Wishes

    if template and (flavor or ssh_from or machinepool or ephemeral_disks or windows):
        raise typer.BadParameter(
            "--flavor and --ssh-from have no effect on a template (--from), nor have -m, -e and -w"
        )
    wishes = Wishes(addons=not no_addons, cni=opt.chosen_cni(cni, declined=no_addons))
    options, choices = options_of(ctx), Choices.among(ctx.params)
    with Terminal(options) as terminal:
        target = target_of(options, terminal, env_file)
        items = asyncio.run(generate(target, terminal, choices, template, wishes))
    if options.format is Format.JSON:
        output.data({"apiVersion": "v1", "kind": "List", "items": items}, Format.JSON)
    else:
        output.verbatim(dump(items))


def _list_flavors(form: Format | None) -> None:
    from azkube.manifest.flavors.catalog import FLAVORS

    rows = [(name, flavor.summary) for name, flavor in FLAVORS.items()]
    flavors = [{"name": name, "description": summary} for name, summary in rows]
    output.answer(form, {"flavors": flavors}, output.table([("NAME", "DESCRIPTION"), *rows]))


def get(
    ctx: typer.Context,
    kind: Annotated[
        str, typer.Argument(metavar="[KIND]", help="Such as clusters, machines, md or all.")
    ] = "clusters",
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Only this one.")] = None,
    namespace: opt.Namespace = None,
) -> None:
    """List clusters, or other stored objects."""
    from azkube.cli.views import object_tables
    from azkube.operations.listing import stored_objects

    if name is None and "/" in kind:
        kind, name = kind.split("/", 1)
    options = options_of(ctx)
    items = stored_objects(home_of(options), kind, name, namespace)
    if options.format:
        output.data({"apiVersion": "v1", "kind": "List", "items": items}, options.format)
    elif items:
        output.result(object_tables(items))
    else:
        output.say(f"Nothing found. {_where_else(options, kind)}".rstrip())


def _where_else(options: Options, kind: str) -> str:
    is_local_and_real = not (options.sandbox or options.kubeconfig)
    if is_local_and_real and state_file(Options(sandbox=True)).exists():
        return "For what is in the sandbox, add --sandbox."
    return f"To make a cluster: {options.command('create', 'demo')}" if kind == "clusters" else ""


def describe(ctx: typer.Context, name: opt.ClusterName, namespace: opt.Namespace = None) -> None:
    """Show how a cluster stands, and what to do next."""
    from azkube.cli.views import description_data, description_text
    from azkube.operations.describe import describe

    options = options_of(ctx)
    found = describe(home_of(options), name, namespace)
    if found.is_kubenet and not found.is_deleting:
        from dataclasses import replace

        from azkube.cli.running import perform
        from azkube.operations.routes import route_warnings

        found = replace(found, route_warnings=perform(options, route_warnings, found.tree.key))
    if found.has_addons and not found.is_deleting:
        from azkube.cli.addon_health import with_addons

        found = with_addons(found, options)
    output.answer(options.format, description_data(found), description_text(found, options))


def logs(
    ctx: typer.Context,
    machine: Annotated[
        str, typer.Argument(metavar="MACHINE", help="The name of a Machine, or of its Node.")
    ],
    namespace: opt.Namespace = None,
) -> None:
    """Print a machine's boot log, with secrets masked. Needs no SSH."""
    from azkube.cli.running import perform
    from azkube.operations.logs import logs

    options = options_of(ctx)
    text = perform(options, logs, machine, namespace)
    if text.strip() or options.format:
        output.answer(options.format, {"machine": machine, "log": text}, text.rstrip("\n"))
    else:
        output.say("The boot log is empty so far.")


def kubeconfig(
    ctx: typer.Context,
    name: opt.ClusterName,
    file: Annotated[
        Path | None,
        typer.Option("--file", metavar="FILE", help="Write it here, readable only by you."),
    ] = None,
    namespace: opt.Namespace = None,
) -> None:
    """Print or save a cluster's administrator kubeconfig."""
    import yaml

    from azkube.cli.sandboxing import workload_proxy
    from azkube.cli.terminal import Terminal
    from azkube.operations.kubeconfig import holds_only, stored_kubeconfig, through, write_private

    options = options_of(ctx)
    text = through(stored_kubeconfig(home_of(options), name, namespace), workload_proxy(options))
    if file is not None and file != Path("-"):
        if not holds_only(file, text):
            Terminal(options).confirm(f"{file} holds something else. Replace it?")
        write_private(file, text)
        output.answer(options.format, {"file": str(file)}, f"Wrote {file}.")
    elif options.format is Format.JSON:
        output.data(yaml.safe_load(text), Format.JSON)
    else:
        output.verbatim(text)
