"""Whether a control-plane machine's KubeadmConfig is what its owner asks for."""

import pytest

from azkube.core.succession import is_same_config

NODE = {"nodeRegistration": {"name": "a"}}
CLUSTER = {"apiServer": {"certSANs": ["a"]}}
WANTED = {"clusterConfiguration": CLUSTER, "initConfiguration": NODE, "joinConfiguration": NODE}
FILLED = {"discovery": {"bootstrapToken": {"token": "t"}}, "controlPlane": {}}


@pytest.mark.parametrize(
    ("held", "is_same"),
    [
        ({"clusterConfiguration": CLUSTER, "initConfiguration": NODE}, True),
        ({"joinConfiguration": NODE | FILLED, "format": "cloud-config", "files": []}, True),
        (WANTED | {"clusterConfiguration": CLUSTER | {"dns": {"imageTag": "v1"}}}, True),
        (WANTED | {"clusterConfiguration": {"apiServer": {"certSANs": ["b"]}}}, False),
        ({"joinConfiguration": {"nodeRegistration": {"name": "b"}}}, False),
        ({"joinConfiguration": NODE, "format": "ignition"}, False),
        ({"joinConfiguration": NODE, "preKubeadmCommands": ["true"]}, False),
    ],
)
def test_only_what_upstream_rolls_for_counts(held, is_same):
    assert is_same_config(held, WANTED) is is_same
