"""The wheel holds all that a first command needs."""

import subprocess
import sys
import zipfile

import pytest

from tests.support.shared import CHECKOUT


@pytest.mark.thorough
def test_the_wheel_alone_builds_a_cluster_and_starts_its_own_sandbox(azkube, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=CHECKOUT, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    env = azkube.env | {"PYTHONPATH": str(tmp_path / "site")}
    where = [sys.executable, "-c", "import azkube; print(azkube.__file__)"]
    assert subprocess.check_output(where, env=env, text=True).startswith(str(tmp_path))

    result = azkube.run("create", "demo", "--sandbox", "--yes", env=env)

    assert "Cluster demo is Ready" in result.stdout
