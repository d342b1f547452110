"""Microsoft's Python SDKs, set up as the docs say, against what azkube built."""

import json
import subprocess
from pathlib import Path

from tests.support.az import az_python, tool_variables


def test_the_sdks_read_every_resource_and_their_changes_are_drift(estate):
    built = estate.ids()
    done = subprocess.run(
        [az_python(), "-P", Path(__file__).with_name("sdk_script.py")],
        env=tool_variables(estate.azkube),
        capture_output=True,
        text=True,
        timeout=200,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert built - set(json.loads(done.stdout)) == set()

    planned = estate.planned()
    assert all(planned.values()), planned
    assert {name.partition("/")[0] for name in planned} == {
        *("resourceGroups", "userAssignedIdentities", "roleAssignments", "loadBalancers"),
        *("virtualMachines", "virtualNetworkLinks", "agentPools"),
    }
