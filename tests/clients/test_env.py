"""`azkube sandbox env`."""

import json
import subprocess
import sys

from tests.support.azkube import running_azkube


def test_a_shell_reads_the_values_of_the_json_whatever_the_folder_is_called(tmp_path):
    with running_azkube(tmp_path / 'it\'s a "$(touch ran)" `touch ran`; 100%?#\n\x1b[0m') as azkube:
        lines = azkube("sandbox", "env").stdout
        variables = azkube("sandbox", "env", "-o", "json").json()
    show = "import json, os; print(json.dumps(dict(os.environ)))"
    command = ["/bin/sh", "-c", 'eval "$1"; exec "$2" -c "$3"', "sh", lines, sys.executable, show]
    seen = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert variables.items() <= seen.items()
    assert variables["AZURE_CONFIG_DIR"] == str(azkube.sandbox_home / "az")
    assert not (tmp_path / "ran").exists()


def test_a_file_in_place_of_the_folder_for_az_is_named(azkube):
    azkube.start_sandbox()
    (azkube.sandbox_home / "az").touch()
    refused = azkube("sandbox", "env", status=1)
    assert f"cannot write az's configuration to {azkube.sandbox_home / 'az'}" in refused.stderr
    assert refused.stdout == ""
