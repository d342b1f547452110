"""The outside programs that tests run, as `scripts/install_tools.py` leaves them in .tools/."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.shared import CHECKOUT

TOOLS = CHECKOUT / ".tools"
BIN = TOOLS / "programs" / "bin"


def program(name, folder=BIN):
    found = shutil.which(name, path=folder) or shutil.which(name)
    if found is None:
        pytest.fail(f"{name} is neither in .tools/ nor on PATH: run scripts/install_tools.py")
    return Path(found)


def debian_program(name):
    found = shutil.which(name, path=TOOLS / "debian") or shutil.which(name)
    if found is None:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"{name} comes from Debian: run scripts/install_tools.py there")
    return Path(found)


class Programs:
    """Paths, looked up when asked for, so that a test needs only what it runs."""

    bin = BIN
    kubectl = property(lambda _: program("kubectl"))
    kubeadm = property(lambda _: program("kubeadm"))
    helm = property(lambda _: program("helm"))
    helm3 = property(lambda _: program("helm", TOOLS / "helm3" / "bin"))
    az = property(lambda _: program("az", TOOLS / "az" / "bin"))
    etcd = property(lambda _: program("etcd"))
    kube_apiserver = property(lambda _: program("kube-apiserver"))
    docker_registry = property(lambda _: debian_program("docker-registry"))
    ignition_validate = property(lambda _: debian_program("ignition-validate"))

    @property
    def cloud_init_schema(self):
        schema = TOOLS / "cloud-init" / "schema-cloud-config-v1.json"
        if not schema.exists():
            stop = pytest.fail if os.environ.get("CI") else pytest.skip
            stop("cloud-init's schema comes from Debian: run scripts/install_tools.py there")
        return schema
