import pytest

from azkube.operations.tree import State, state_of


@pytest.mark.parametrize(
    ("conditions", "state"),
    [
        ({"Available": "True"}, State.READY),
        ({"Available": "False"}, State.WAITING),
        ({"Available": "True", "Ready": "False"}, State.WAITING),
    ],
)
def test_upstreams_available_counts_only_where_there_is_no_ready(conditions, state):
    status = {"conditions": [{"type": name, "status": said} for name, said in conditions.items()]}
    assert state_of({"kind": "Cluster", "metadata": {"generation": 1}, "status": status}) is state
