import pytest

from tests.support.azkube import azkube, running_azkube
from tests.support.built import built, built_once, stored
from tests.support.yamls import dump_all, load_all

__all__ = ["azkube", "built", "built_once", "stored"]


@pytest.fixture(scope="session")
def _generated(tmp_path_factory):
    with running_azkube(tmp_path_factory.mktemp("generate")) as program:
        arguments = ["demo", "-k", "v1.34.3", "--node-machine-count", "1", "--no-addons"]
        return program.run("generate", *arguments, "--sandbox").stdout


class Manifest:
    """A small cluster's objects, to edit and then pass as text."""

    def __init__(self, text):
        self.objects = load_all(text)

    def find(self, kind, name=None):
        return next(
            each
            for each in self.objects
            if each["kind"] == kind and name in (None, each["metadata"]["name"])
        )

    @property
    def text(self):
        return dump_all(self.objects)


@pytest.fixture
def manifest(_generated):
    return Manifest(_generated)
