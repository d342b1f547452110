"""The command `install`."""

import re
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from azkube.cli import output
from azkube.cli.options import options_of


class Controllers(StrEnum):
    ALL = "all"
    PROVIDER = "provider"


def _image(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._:/@-]{0,500}", text):
        raise typer.BadParameter(f"{text!r} is not an image such as registry.example.com/azkube:1")
    return text


def install(
    ctx: typer.Context,
    image: Annotated[
        str | None,
        typer.Option(
            "--image",
            metavar="IMAGE",
            parser=_image,
            help="The manager's image, built from the Dockerfile. [default: the installed one]",
        ),
    ] = None,
    controllers: Annotated[
        Controllers | None,
        typer.Option(
            "--controllers",
            help="[default: provider where upstream Cluster API is found, otherwise all]",
        ),
    ] = None,
    no_manager: Annotated[
        bool, typer.Option("--no-manager", help="Leave out the Deployment and the webhooks.")
    ] = False,
    replace_crds: Annotated[
        bool,
        typer.Option("--replace-crds", help="Take over another project's CRDs, objects and all."),
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would change in the cluster, and stop.")
    ] = False,
    only_print: Annotated[
        bool, typer.Option("--print", help="Print the objects even if a cluster is chosen.")
    ] = False,
    clusterctl: Annotated[
        Path | None,
        typer.Option(
            "--clusterctl", metavar="DIR", help="Write the files that `clusterctl init` takes."
        ),
    ] = None,
) -> None:
    """Make a Kubernetes cluster a home for azkube: CRDs, RBAC, webhooks and the manager.

    With --kubeconfig it shows what it would change there, asks, and applies it. Without, it prints
    the objects and touches no cluster. Run it again to upgrade.
    """
    from azkube.api.fields import DNS_LABEL
    from azkube.cli import installation
    from azkube.cli.running import set_up_logging

    options = options_of(ctx)
    applies = bool(options.kubeconfig) and not (only_print or clusterctl)
    mistakes = {
        "--print and --clusterctl exclude each other": only_print and clusterctl,
        "--image names a manager, and --no-manager installs none": image and no_manager,
        "clusterctl installs a manager that is only a provider": clusterctl
        and (no_manager or controllers is Controllers.ALL),
        "--replace-crds, --dry-run and --context need --kubeconfig, and neither --print nor "
        "--clusterctl": not applies and (replace_crds or dry_run or options.context),
        f"{options.system_namespace!r} cannot be the name of a namespace": not re.fullmatch(
            f"(?=.{{1,63}}$){DNS_LABEL}", options.system_namespace
        ),
    }
    for mistake, is_made in mistakes.items():
        if is_made:
            raise typer.BadParameter(mistake)

    set_up_logging()
    settings = installation.settings_of(options, controllers)
    settings = replace(settings, image=image, deployed=not no_manager)
    if clusterctl:
        from azkube.manager.install.clusterctl import write_repository

        files = [str(path) for path in write_repository(clusterctl, settings)]
        output.answer(options.format, {"files": files}, "\n".join(files))
        installation.note_image(settings)
    elif applies:
        import asyncio

        asyncio.run(
            installation.apply_installation(
                options,
                settings,
                choose_mode=controllers is None,
                replace_crds=replace_crds,
                dry_run=dry_run,
            )
        )
    else:
        installation.print_installation(options, settings)
