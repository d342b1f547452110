"""Install the outside programs that the tests run, under .tools/, without root.

Does nothing when they are there. The pinned builds are for linux-64; elsewhere the tests use
what is on PATH. What conda-forge lacks, such as cloud-init's schema, is taken from Debian.
`az` comes from PyPI, in a virtual environment of its own, because it pins what azkube also uses.
"""

import asyncio
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from azkube.workload.programs import HELM_PACKAGE, install_packages, is_installed

TOOLS = Path(__file__).resolve().parents[1] / ".tools"
PREFIXES = {
    # kubeadm is in kubernetes-node.
    "programs": [
        "kubernetes-server==1.34.3",
        "kubernetes-node==1.34.3",
        "kubernetes-client==1.34.3",
        "etcd==3.4.16",
        HELM_PACKAGE,
    ],
    "helm3": ["kubernetes-helm==3.19.0"],
    "terraform": ["terraform==1.15.5", "terraform-provider-azurerm==4.74.0"],
}
PROGRAMS = ("kubectl", "kubeadm", "helm", "etcd", "kube-apiserver", "kube-controller-manager")
SCHEMA = TOOLS / "cloud-init" / "schema-cloud-config-v1.json"
# az brings the other SDKs that the tests run.
AZ_PACKAGES = "azure-cli==2.91.0 azure-identity==1.27.1 azure-mgmt-network==33.2.0"


def install_programs():
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        if missing := [name for name in PROGRAMS if not shutil.which(name)]:
            sys.exit(f"The pinned programs are for linux-64. Put on PATH: {', '.join(missing)}")
        return
    for name, packages in PREFIXES.items():
        if not is_installed(packages, TOOLS / name):
            print("Installing", *packages, flush=True)
            asyncio.run(install_packages(packages, TOOLS / name))


def install_az():
    prefix = TOOLS / "az"
    done = prefix / "installed"  # Written last, so that an interrupted install is made again.
    if done.exists() and done.read_text() == AZ_PACKAGES and (prefix / "bin" / "python").exists():
        return
    uv = shutil.which("uv", path=TOOLS / "uv" / "bin") or shutil.which("uv")
    if uv is None:
        sys.exit("Installing az needs uv, which is neither in .tools/uv/bin nor on PATH.")
    print("Installing", AZ_PACKAGES, flush=True)
    quiet_uv = [uv, "--quiet"]
    subprocess.run([*quiet_uv, "venv", "--clear", "--python", sys.executable, prefix], check=True)
    # azure-cli pins beta releases of Azure's SDK.
    install = ["pip", "install", "--python", prefix, "--prerelease=allow", *AZ_PACKAGES.split()]
    subprocess.run([*quiet_uv, *install], check=True)
    done.write_text(AZ_PACKAGES)


def run(*command, folder):
    subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)


def download_deb(package, folder):
    try:
        run("apt-get", "download", package, folder=folder)
    except subprocess.CalledProcessError:
        # The system's lists are missing or stale, and only root may renew them: keep our own.
        (folder / "lists" / "partial").mkdir(parents=True)
        private = ["-o", f"Dir::State::Lists={folder}/lists", "-o", f"Dir::Cache={folder}"]
        run("apt-get", *private, "update", folder=folder)
        run("apt-get", *private, "download", package, folder=folder)
    return next(folder.glob(f"{package}_*.deb"))


def extract_schema(folder):
    # Newer releases moved the Python code to cloud-init-base.
    for package in ("cloud-init", "cloud-init-base"):
        work = folder / package
        work.mkdir()
        run("dpkg", "-x", download_deb(package, work), "unpacked", folder=work)
        if found := next(work.rglob(SCHEMA.name), None):
            return found
    raise FileNotFoundError(f"the cloud-init package holds no {SCHEMA.name}")


def install_schema():
    if SCHEMA.exists():
        return
    SCHEMA.parent.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(dir=TOOLS) as folder:
            extract_schema(Path(folder)).replace(SCHEMA)
    except (OSError, subprocess.CalledProcessError) as error:
        message = f"Could not get cloud-init's schema: {getattr(error, 'stderr', '') or error}"
        if os.environ.get("CI"):
            sys.exit(message)
        print(f"{message}\nThe tests that need it will be skipped.", file=sys.stderr)


def install_debian_program(package, name):
    """As .tools/debian/NAME."""
    target = TOOLS / "debian" / name
    if target.exists():
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(dir=TOOLS) as temporary:
            folder = Path(temporary)
            run("dpkg", "-x", download_deb(package, folder), "unpacked", folder=folder)
            (folder / "unpacked" / "usr" / "bin" / name).replace(target)
    except (OSError, subprocess.CalledProcessError) as error:
        message = f"Could not get {name}: {getattr(error, 'stderr', '') or error}"
        if os.environ.get("CI"):
            sys.exit(message)
        print(f"{message}\nThe tests that need it will be skipped.", file=sys.stderr)


if __name__ == "__main__":
    install_programs()
    install_az()
    install_schema()
    install_debian_program("docker-registry", "docker-registry")
    install_debian_program("ignition", "ignition-validate")
