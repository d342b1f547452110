"""Tells a takeover from CAPZ apart from an ordinary `plan` or `apply`."""

from pathlib import Path

import typer

from azkube.cli.options import Options
from azkube.operations.takeover.sources import clusterctl_directory
from azkube.operations.wishes import Wishes


def takeover_of(
    options: Options,
    files: list[str] | None,
    clusters: list[str] | None,
    wishes: Wishes,
    *,
    saves: bool = False,
) -> tuple[Path | None, list[str]] | None:
    """The folder, or None for objects in place, and the clusters that were named."""
    if not (files or options.kubeconfig):
        raise typer.BadParameter("give -f with a manifest, or --kubeconfig for CAPZ's clusters")
    folder = clusterctl_directory(files or [])
    if files and folder is None:
        if clusters:
            raise typer.BadParameter("--cluster goes only with CAPZ's objects, not with a manifest")
        return None
    if saves or wishes.prune or wishes.cni:
        raise typer.BadParameter("--out, --prune and --cni cannot go with a takeover from CAPZ")
    return folder, clusters or []
