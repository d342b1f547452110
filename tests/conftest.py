"""What every test gets: no network beyond loopback, none of the person's accounts or clusters."""

import gc
import os
import signal
import sys

import pytest

from tests.support import shared as reference
from tests.support.guard import loopback_only
from tests.support.order import dealt
from tests.support.programs import Programs

PERSONAL_PREFIXES = ("AZURE_", "AZKUBE_", "ARM_", "MSI_", "IDENTITY_", "IMDS_", "HELM_")
PERSONAL_NAMES = {"KUBECONFIG", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"}


def pytest_configure():
    gc.set_threshold(50_000)  # Each collection walks every test and every module.
    # A background job ignores Ctrl-C, and so would every program that a test interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # A worker of pytest-xdist is a subprocess, and has the guard already.
    if "loopback_only" not in sys.modules:
        loopback_only.install()
    for name in list(os.environ):
        if name.upper() in PERSONAL_NAMES or name.startswith(PERSONAL_PREFIXES):
            del os.environ[name]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    if workers := os.environ.get("PYTEST_XDIST_WORKER_COUNT"):
        items[:] = dealt(items, int(workers))


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _empty_homes(tmp_path_factory):
    """Keep a test that names no home of its own away from the person's state and `az login`."""
    os.environ["AZKUBE_HOME"] = str(tmp_path_factory.mktemp("azkube-home"))
    os.environ["AZURE_CONFIG_DIR"] = str(tmp_path_factory.mktemp("az-home"))


@pytest.fixture(scope="session")
def shared():
    return reference.shared()


@pytest.fixture(scope="session")
def programs():
    return Programs()


@pytest.fixture(scope="session")
def kubernetes(programs, tmp_path_factory):
    """One real API server for the whole session: use names of your own in it."""
    from tests.support.kubernetes import real_kubernetes

    with real_kubernetes(programs, tmp_path_factory.mktemp("kubernetes")) as server:
        yield server


@pytest.fixture(scope="session")
def shared_home(programs, tmp_path_factory):
    from tests.support.home import own_home

    with own_home(programs, tmp_path_factory.mktemp("home")) as home:
        yield home


@pytest.fixture
def kube_home(shared_home):
    """A namespace of the test's own, in a real API server that has our CRDs."""
    return shared_home.in_new_namespace()
