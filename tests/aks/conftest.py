import pytest

from tests.aks.helpers import OLD
from tests.support.azkube import running_azkube
from tests.support.scenarios import apply_template


@pytest.fixture
def aks(tmp_path):
    with running_azkube(tmp_path) as azkube:
        apply_template(azkube, "--timeout", "60s", flavor="aks", **OLD)
        yield azkube
