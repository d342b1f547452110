import pytest

from tests.plane.trio import copy_of_trio
from tests.support.azkube import azkube

__all__ = ["azkube"]


@pytest.fixture
def trio(azkube, programs, tmp_path_factory):
    return copy_of_trio(azkube, programs, tmp_path_factory)
