"""Clusters that change hands: `import`, and `delete --orphan`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from azkube.cli import cluster_options as new
from azkube.cli import output
from azkube.cli.options import Format, Options, options_of


def import_cluster(
    ctx: typer.Context,
    group: Annotated[
        str | None,
        typer.Option("--resource-group", "-g", metavar="GROUP", help="The cluster's group."),
    ] = None,
    name: Annotated[
        str | None, typer.Option("--name", "-n", metavar="NAME", help="The cluster's name.")
    ] = None,
    state: Annotated[
        str | None,
        typer.Option(
            "--terraform",
            metavar="FILE|-",
            help="Read a state file, or `terraform show -json`, instead of Azure.",
        ),
    ] = None,
    subscription: new.Subscription = None,
    tenant: new.Tenant = None,
) -> None:
    """Print the manifest of an AKS cluster that already exists. Changes nothing."""
    if state is None and not (group and name):
        raise typer.BadParameter("give either -g GROUP and -n NAME, or --terraform FILE")

    from azkube.cli.running import perform
    from azkube.manifest.dump import dump
    from azkube.operations.importing.command import import_cluster

    options = options_of(ctx)
    imported = perform(
        options,
        import_cluster,
        group=group,
        name=name,
        state=state,
        subscription=subscription,
        tenant=tenant,
    )
    if options.format is Format.JSON:
        text = json.dumps({"apiVersion": "v1", "kind": "List", "items": imported.items}, indent=2)
        # A `$` in a tag must not start a variable when this is applied.
        output.result(text.replace("$", r"\u0024"))
    else:
        output.verbatim(dump(imported.items))
    if imported.unexpressed:
        heading = "these settings are not in the manifest, and stay as they are in Azure:"
        output.note("\n  ".join([heading, *imported.unexpressed]))
    if imported.terraform:
        output.note("to make Terraform let go, put this in place of the cluster's resources:")
        output.say(f"\n{imported.terraform}\n")
    output.say(f"To take the cluster over: {options.command('apply', '--adopt', '-f', 'FILE')}")


def let_go(
    options: Options,
    name: str | None,
    namespace: str | None,
    files: list[str],
    env_file: Path | None,
) -> None:
    from azkube.cli.running import perform
    from azkube.operations.orphan import orphan_cluster, orphan_files

    if name is None:
        keys = perform(options, orphan_files, files, env_file=env_file)
    else:
        keys = perform(options, orphan_cluster, name, namespace)
    lines = [
        f"Cluster {key.name} is forgotten. Nothing was deleted in Azure."
        for key in keys
        if key.kind == "Cluster"
    ]
    data = {"deleted": [key._asdict() for key in keys], "kept": []}
    output.answer(options.format, data, "\n".join(lines) or "Nothing to forget.")
