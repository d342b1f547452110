"""The commands that change clusters: `create`, `apply` and `delete`, and `plan` before them."""

from pathlib import Path
from typing import Annotated

import typer

from azkube.cli import az_capi
from azkube.cli import cluster_options as new
from azkube.cli import options as opt
from azkube.cli.options import options_of
from azkube.operations.wishes import Wishes

_FILES = typer.Option(
    "--filename", "-f", metavar="FILE|DIR|-", help="A manifest, a folder of them, or - for stdin."
)
_Adopt = Annotated[
    bool, typer.Option("--adopt", help="Take over a cluster that something else made.")
]
_Clusters = Annotated[
    list[str] | None,
    typer.Option("--cluster", metavar="NAME", help="Of CAPZ's clusters, take over only this one."),
]
_Prune = Annotated[
    bool, typer.Option("--prune", help="Delete the objects that a cluster's manifest has dropped.")
]


def create(
    ctx: typer.Context,
    name: Annotated[
        str | None,
        typer.Argument(metavar="[NAME]", help="A name for the cluster. [default: a random one]"),
    ] = None,
    named: az_capi.Name = None,
    resource_group: new.Group = None,
    location: new.Location = None,
    flavor: new.Flavor = None,
    version: new.Version = None,
    control_plane_count: new.PlaneCount = None,
    control_plane_type: new.PlaneType = None,
    node_count: new.NodeCount = None,
    node_type: new.NodeType = None,
    subscription: new.Subscription = None,
    tenant: new.Tenant = None,
    ssh_key: new.SshKey = None,
    ssh_from: new.SshFrom = None,
    vnet_name: new.VnetName = None,
    machinepool: new.MachinePool = False,
    ephemeral_disks: new.EphemeralDisks = False,
    windows: new.Windows = False,
    bootstrap_commands: new.BootstrapCommands = None,
    tags: new.Tags = None,
    cni: opt.Cni = None,
    template: az_capi.Template = None,
    no_addons: opt.NoAddons = False,
    ignore: opt.Ignore = None,
    skip_checks: opt.SkipChecks = False,
    timeout: opt.Timeout = None,
    wait_for_nodes: az_capi.WaitForNodes = None,
    external_cloud_provider: az_capi.ExternalCloudProvider = False,
    pivot: az_capi.Pivot = False,
    management_name: az_capi.ManagementName = None,
    management_group: az_capi.ManagementGroup = None,
) -> None:
    """Create a cluster, with nothing prepared. Safe to run again."""
    from azkube.cli.aiming import require_own_credential
    from azkube.cli.running import perform, show_applied
    from azkube.operations.choices import Choices

    if template and (flavor or ssh_from):
        raise typer.BadParameter("--flavor and --ssh-from have no effect on a --template")
    wishes = _wishes(False, no_addons, False, ignore, skip_checks, cni)
    given = az_capi.one_name(name, named)
    choices = Choices.among(ctx.params | {"name": az_capi.new_name() if given is None else given})
    options = options_of(ctx)
    az_capi.explain(ctx.params)
    if not template:  # A template may hold a credential of its own.
        require_own_credential(options, choices)

    from azkube.operations.create import create

    applied = perform(options, create, choices, wishes, timeout, template, wait_for_nodes or 0)
    show_applied(applied, options)


def _wishes(
    adopt: bool,
    no_addons: bool,
    prune: bool,
    ignore: list[str] | None,
    skip_checks: bool,
    cni: opt.CniName | None,
) -> Wishes:
    chosen = opt.chosen_cni(cni, declined=no_addons or adopt)
    return Wishes(adopt, not no_addons, prune, ignore or (), skip_checks, chosen)


def plan(
    ctx: typer.Context,
    files: Annotated[list[str] | None, _FILES] = None,
    env_file: opt.EnvFile = None,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="Save it for `apply --plan`.")
    ] = None,
    detailed_exitcode: Annotated[
        bool,
        typer.Option(
            "--detailed-exitcode", help="End with 0 for no change, 1 for an error, 2 for changes."
        ),
    ] = False,
    prune: _Prune = False,
    adopt: _Adopt = False,
    clusters: _Clusters = None,
    cni: opt.Cni = None,
    no_addons: opt.NoAddons = False,
    ignore: opt.Ignore = None,
    skip_checks: opt.SkipChecks = False,
) -> None:
    """Show what `apply` would change. It only reads."""
    from azkube.cli.plans import answer_with_plan
    from azkube.cli.running import perform
    from azkube.cli.takeover import takeover_of
    from azkube.cli.usage import note_what_is_no_manifest
    from azkube.operations.saved_plan import plan_files

    options, wishes = options_of(ctx), _wishes(adopt, no_addons, prune, ignore, skip_checks, cni)
    note_what_is_no_manifest(files or [], options)
    if takeover := takeover_of(options, files, clusters, wishes, saves=out is not None):
        from azkube.operations.takeover.command import plan_takeover

        planned = perform(options, plan_takeover, *takeover, wishes, env_file=env_file)
    else:
        planned = perform(options, plan_files, files, wishes, out, env_file=env_file)
    answer_with_plan(planned, out, options)
    if detailed_exitcode and not planned.is_empty:
        raise typer.Exit(2)


def apply(
    ctx: typer.Context,
    files: Annotated[list[str] | None, _FILES] = None,
    env_file: opt.EnvFile = None,
    saved: Annotated[
        Path | None,
        typer.Option("--plan", metavar="FILE", help="Do just what `plan --out` saved, or refuse."),
    ] = None,
    prune: _Prune = False,
    adopt: _Adopt = False,
    clusters: _Clusters = None,
    cni: opt.Cni = None,
    no_addons: opt.NoAddons = False,
    ignore: opt.Ignore = None,
    skip_checks: opt.SkipChecks = False,
    timeout: opt.Timeout = None,
) -> None:
    """Make Azure match Cluster API manifests. Safe to run again."""
    options, wishes = options_of(ctx), _wishes(adopt, no_addons, prune, ignore, skip_checks, cni)
    if (saved and (files or clusters)) or not (saved or files or (adopt and options.kubeconfig)):
        raise typer.BadParameter("give either -f with a manifest, or --plan with a saved plan")
    if saved and wishes != Wishes():
        raise typer.BadParameter(
            "a saved plan keeps its own --prune, --adopt, --cni, --no-addons, --ignore and "
            "--skip-checks"
        )

    from azkube.cli.running import perform, show_applied
    from azkube.cli.takeover import takeover_of
    from azkube.cli.usage import note_what_is_no_manifest
    from azkube.operations.apply import apply_files
    from azkube.operations.saved_plan import apply_saved

    note_what_is_no_manifest(files or [], options)
    if saved:
        applied = perform(options, apply_saved, saved, timeout, env_file=env_file)
    elif takeover := takeover_of(options, files, clusters, wishes):
        from azkube.operations.takeover.command import take_over

        applied = perform(options, take_over, *takeover, wishes, timeout, env_file=env_file)
    else:
        applied = perform(options, apply_files, files, wishes, timeout, env_file=env_file)
    show_applied(applied, options)


def delete(
    ctx: typer.Context,
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="[NAME]", help="The cluster's name.", autocompletion=opt.cluster_names
        ),
    ] = None,
    named: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="The same as NAME.")
    ] = None,
    files: Annotated[list[str] | None, _FILES] = None,
    env_file: opt.EnvFile = None,
    namespace: opt.Namespace = None,
    volumes: Annotated[
        bool, typer.Option("--delete-volumes", help="Delete the disks of persistent volumes too.")
    ] = False,
    orphan: Annotated[
        bool, typer.Option("--orphan", help="Only forget the cluster: delete nothing in Azure.")
    ] = False,
    by_tags: Annotated[
        bool, typer.Option("--by-tags", help="The state is lost: find its resources by their tags.")
    ] = False,
    subscription: new.Subscription = None,
    group: Annotated[
        str | None,
        typer.Option("--resource-group", "-g", metavar="GROUP", help="With --by-tags: its group."),
    ] = None,
    cluster_id: Annotated[
        str | None, typer.Option(metavar="ID", help="With --by-tags: which of several of the name.")
    ] = None,
    timeout: opt.Timeout = None,
) -> None:
    """Delete a cluster and all that azkube made for it. Safe to run again."""
    name = az_capi.one_name(name, named)
    if (name is None) == (not files):
        hint = "; here -n is a namespace, and --name a cluster" if namespace and not files else ""
        raise typer.BadParameter(f"give either a cluster's NAME or -f with its manifest{hint}")
    if (files and namespace) or (name and env_file):
        raise typer.BadParameter("--namespace goes only with NAME, and --env-file only with -f")
    if by_tags:
        if name is None or orphan or namespace:
            raise typer.BadParameter("--by-tags takes a NAME, and none of -f, -n and --orphan")
        from azkube.cli.commands.moving import delete_lost

        delete_lost(options_of(ctx), name, subscription, group, cluster_id, volumes, timeout)
        return
    if subscription or group or cluster_id:
        raise typer.BadParameter("--subscription, -g and --cluster-id go only with --by-tags")
    if orphan:
        if volumes:
            raise typer.BadParameter(
                "--orphan deletes nothing, so --delete-volumes cannot go with it"
            )
        from azkube.cli.commands.handover import let_go

        let_go(options_of(ctx), name, namespace, files or [], env_file)
        return

    from azkube.cli.running import perform, show_deleted
    from azkube.operations.delete import delete_cluster, delete_files

    options = options_of(ctx)
    if name is None:
        deleted = perform(
            options, delete_files, files or [], env_file=env_file, volumes=volumes, timeout=timeout
        )
    else:
        deleted = perform(
            options, delete_cluster, name, namespace, volumes=volumes, timeout=timeout
        )
    show_deleted(deleted, options)
