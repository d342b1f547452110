"""Where azkube keeps things on disk."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from azkube.api.errors import UserError
from azkube.cli.options import Options

if TYPE_CHECKING:
    from azkube.store.home import Home
    from azkube.store.kubernetes.home import KubernetesHome


def home() -> Path:
    return _folder("AZKUBE_HOME", "~/.azkube")


def sandbox_folder() -> Path:
    return _folder("AZKUBE_SANDBOX_HOME", str(home() / "sandbox"))


def home_of(options: Options) -> "Home":
    if options.kubeconfig or options.in_cluster:
        return kubernetes_home(options)
    for flag, value in options.home_flags().items():
        raise UserError(
            f"{flag} {value} needs --kubeconfig",
            cause="without it the state is a local file; the variable KUBECONFIG is never read",
            fix="add --kubeconfig FILE, or set AZKUBE_KUBECONFIG",
        )
    from azkube.store.home import SqliteHome

    return SqliteHome(state_file(options))


def kubernetes_home(options: Options) -> "KubernetesHome":
    if not (options.kubeconfig or options.in_cluster):
        raise UserError(
            "no Kubernetes cluster is chosen",
            cause="the variable KUBECONFIG is never read, since it may name any cluster",
            fix="add --kubeconfig FILE, or set AZKUBE_KUBECONFIG",
        )
    from azkube.store.kubernetes.home import KubernetesHome

    return KubernetesHome(
        None if options.in_cluster else options.kubeconfig,
        options.context,
        cloud="sandbox" if options.sandbox else "azure",
        system_namespace=options.system_namespace,
        namespace=options.namespace,
    )


def state_file(options: Options) -> Path:
    """The sandbox has a file of its own, so that a rehearsal never sees a real cluster."""
    return home() / ("sandbox.db" if options.sandbox else "state.db")


def _folder(variable: str, default: str) -> Path:
    """It need not exist yet. One that never could must not pass for an empty home."""
    given, fix = os.environ.get(variable) or default, f"set {variable} to a folder"
    try:
        folder = Path(given).expanduser().absolute()
    except RuntimeError:
        raise UserError(f"cannot find the home folder in {given}", fix=fix) from None
    for path in (folder, *folder.parents):
        if path.exists() and not path.is_dir():
            raise UserError(f"cannot keep files in {folder}", cause=f"{path} is a file", fix=fix)
    return folder
