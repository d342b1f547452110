"""The commands for clusters that exist: `scale` and `upgrade`."""

import re
from typing import Annotated

import typer

from azkube.cli import options as opt
from azkube.cli.options import options_of
from azkube.operations.wishes import Wishes


def scale(
    ctx: typer.Context,
    name: opt.ClusterName,
    replicas: Annotated[
        int, typer.Option("--replicas", metavar="N", min=0, help="How many machines it is to have.")
    ],
    pool: Annotated[
        str | None,
        typer.Option(
            "--pool",
            metavar="NAME",
            help="A deployment, a pool or control-plane. [default: the only group of workers]",
            autocompletion=opt.group_names,
        ),
    ] = None,
    namespace: opt.Namespace = None,
    ignore: opt.Ignore = None,
    skip_checks: opt.SkipChecks = False,
    timeout: opt.Timeout = None,
) -> None:
    """Change the number of workers or control-plane machines."""
    from azkube.cli.revisions import show_scaled
    from azkube.cli.running import perform
    from azkube.operations.scale import scale

    options, wishes = options_of(ctx), Wishes(ignored=ignore or (), skip_checks=skip_checks)
    done = perform(
        options,
        scale,
        name,
        namespace,
        pool=pool,
        replicas=replicas,
        wishes=wishes,
        timeout=timeout,
    )
    show_scaled(done, options)


def _version(text: str) -> str:
    if not re.fullmatch(r"v?[0-9]{1,6}(\.[0-9]{1,6}){1,2}", text):
        raise typer.BadParameter(f"{text!r} is not a version such as v1.35.2, or 1.35")
    return text


def upgrade(
    ctx: typer.Context,
    name: opt.ClusterName,
    to: Annotated[
        str | None,
        typer.Option(
            "--to",
            metavar="VERSION",
            parser=_version,
            help="Such as v1.35.2, or 1.35 for its newest. Without it, list what is on offer.",
        ),
    ] = None,
    namespace: opt.Namespace = None,
    ignore: opt.Ignore = None,
    skip_checks: opt.SkipChecks = False,
    timeout: opt.Timeout = None,
) -> None:
    """Move a cluster to a later Kubernetes version. Safe to run again."""
    from azkube.cli.revisions import show_offer, show_upgraded
    from azkube.cli.running import perform
    from azkube.operations.upgrade import offer, upgrade

    options, wishes = options_of(ctx), Wishes(ignored=ignore or (), skip_checks=skip_checks)
    if to is None:
        show_offer(perform(options, offer, name, namespace), options)
    else:
        done = perform(options, upgrade, name, namespace, to=to, wishes=wishes, timeout=timeout)
        show_upgraded(done, options)
