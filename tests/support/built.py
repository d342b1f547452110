"""A finished cluster for each test that wants one: built once in a run, and then copied."""

import pytest

from tests.support.once import copy_into, made_once
from tests.support.scenarios import apply_template


@pytest.fixture(scope="session")
def built_once(tmp_path_factory):
    """The original, with its sandbox stopped. Only read it."""
    return made_once(tmp_path_factory, "built", apply_template)


@pytest.fixture
def stored(azkube, built_once):
    """As `built`, but the sandbox is not started, which suits commands that only read state."""
    return copy_into(azkube, built_once)


@pytest.fixture
def built(stored):
    """Upstream's default template, Ready, in a home and a sandbox of this test's own."""
    stored.start_sandbox()
    return stored
