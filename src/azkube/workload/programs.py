"""Find outside programs, or fetch pinned ones, so that a person need install only azkube."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from azkube.api.errors import UserError

HELM_VERSION = "4.2.0"
HELM_PACKAGE = f"kubernetes-helm=={HELM_VERSION}"
KUBERNETES = ("etcd", "kube-apiserver", "kube-controller-manager")
KUBERNETES_VERSION = "1.34.3"
_KUBERNETES_PACKAGES = [f"kubernetes-server=={KUBERNETES_VERSION}", "etcd==3.4.16"]


def find_helm(home: Path, search_path: str | None = None) -> Path | None:
    """The `helm` on PATH, else the one that `fetch_helm` left under `home`."""
    if found := shutil.which("helm", path=search_path):
        return Path(found).absolute()
    prefix = _helm_prefix(home)
    return prefix / "bin" / "helm" if is_installed([HELM_PACKAGE], prefix) else None


async def fetch_helm(home: Path) -> Path:
    """Download the pinned `helm` from conda-forge into `home`. Ask the person first."""
    prefix = _helm_prefix(home)
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        await install_packages([HELM_PACKAGE], prefix)
    except Exception as error:  # py-rattler's errors share no base class.
        raise UserError(
            f"Could not fetch helm {HELM_VERSION} from conda-forge",
            cause=str(error),
            fix="install Helm 3 or 4 on PATH, or decline the add-ons with --no-addons",
            reason="HelmNotFound",
        ) from error
    return prefix / "bin" / "helm"


def find_kubernetes(home: Path) -> dict[str, Path]:
    """Those of `KUBERNETES` that are on PATH, or that `fetch_kubernetes` left under `home`."""
    prefix = _kubernetes_prefix(home)
    fetched = prefix / "bin" if is_installed(_KUBERNETES_PACKAGES, prefix) else None
    found = {n: shutil.which(n) or (fetched and shutil.which(n, path=fetched)) for n in KUBERNETES}
    return {name: Path(path).absolute() for name, path in found.items() if path}


async def fetch_kubernetes(home: Path) -> None:
    """Download the pinned programs from conda-forge into `home`. Ask the person first."""
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        await install_packages(_KUBERNETES_PACKAGES, _kubernetes_prefix(home))
    except Exception as error:  # py-rattler's errors share no base class.
        raise UserError(
            f"Could not fetch Kubernetes {KUBERNETES_VERSION} and etcd from conda-forge",
            cause=str(error),
            fix=f"put {', '.join(KUBERNETES)} on PATH",
        ) from error


def is_installed(packages: Sequence[str], prefix: Path) -> bool:
    stamp = _stamp(prefix)
    return stamp.is_file() and stamp.read_text().split() == list(packages)


async def install_packages(packages: Sequence[str], prefix: Path) -> None:
    """Put these conda-forge packages in `prefix`, unless they are there. Needs no root."""
    if is_installed(packages, prefix):
        return
    from filelock import AsyncFileLock
    from rattler import Gateway, VirtualPackage, install, solve

    prefix.parent.mkdir(parents=True, exist_ok=True)
    async with AsyncFileLock(f"{prefix}.lock"):
        if is_installed(packages, prefix):
            return
        shutil.rmtree(prefix, ignore_errors=True)  # What an interrupted run left.
        cache = prefix / "downloads"
        records = await solve(
            ["conda-forge"],
            list(packages),
            gateway=Gateway(cache_dir=cache / "index"),
            virtual_packages=VirtualPackage.detect(),
        )
        await install(records, os.fspath(prefix), cache_dir=cache / "packages", show_progress=False)
        shutil.rmtree(cache)
        _stamp(prefix).write_text("\n".join(packages))


def _helm_prefix(home: Path) -> Path:
    return home / "programs" / f"helm-{HELM_VERSION}"


def _kubernetes_prefix(home: Path) -> Path:
    return home / "programs" / f"kubernetes-{KUBERNETES_VERSION}"


def _stamp(prefix: Path) -> Path:
    """Written last, so that half an installation never counts as one."""
    return prefix / "installed.txt"
