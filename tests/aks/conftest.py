import pytest

from tests.aks.helpers import OLD
from tests.support.azkube import running_azkube
from tests.support.once import copy_into, made_once
from tests.support.scenarios import apply_template


def _build(azkube):
    apply_template(azkube, "--timeout", "60s", flavor="aks", **OLD)


@pytest.fixture
def aks(tmp_path, tmp_path_factory):
    with running_azkube(tmp_path) as azkube:
        copy_into(azkube, made_once(tmp_path_factory, "aks", _build)).start_sandbox()
        yield azkube
